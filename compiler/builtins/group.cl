// Functions in which the work-items of a group take part together.

// One work-item does all the copying; `wait_group_events` is the barrier after it.
void group_copy(char *to, const char *from, size_t count, size_t size, size_t to_stride, size_t from_stride) {
    if (get_local_linear_id() != 0) return;
    if (to_stride == 1 && from_stride == 1) {
        __builtin_memcpy(to, from, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++) __builtin_memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
}
