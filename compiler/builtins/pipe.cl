// Reservations and queries on pipes. A reservation is one more than the number of its first packet, or 0 if it failed.

// The start of a ring's header. It is volatile, which tells devices that a loop around these functions may be waiting.
typedef volatile global struct { ulong read, written; } *counters;

uint pipe_fill(global void *handle) {
    // In this order, packets that move meanwhile cannot make it more than the capacity.
    ulong written = ((counters)handle)->written;
    return sub_sat(written, ((counters)handle)->read);
}

uint pipe_capacity(global void *handle) { return __builtin_host("pipe_capacity", handle); }

extern uint pipe_fill(global void *handle);
extern uint pipe_capacity(global void *handle);

ulong pipe_reserve(global void *handle, uint count, int writes) {
    uint fill = pipe_fill(handle);
    if (count > (writes ? pipe_capacity(handle) - fill : fill)) return 0;
    return __builtin_host("pipe_reserve", handle, count, writes);
}

void pipe_commit(global void *handle, ulong reservation, int writes) {
    __builtin_host("pipe_commit", handle, reservation, writes);
}

int pipe_access(global void *handle, ulong reservation, uint index, void *packet, ulong size, int writes) {
    if (reservation == 0) return -1;
    global void *slot = (global void *)__builtin_host("pipe_slot", handle, reservation - 1 + index);
    if (writes) __builtin_memcpy(slot, packet, size);
    else __builtin_memcpy(packet, slot, size);
    return 0;
}

extern ulong pipe_reserve(global void *handle, uint count, int writes);
extern void pipe_commit(global void *handle, ulong reservation, int writes);

ulong work_group_pipe_reserve(global void *handle, uint count, int writes) {
    local ulong reservation;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_linear_id() == 0) reservation = pipe_reserve(handle, count, writes);
    barrier(CLK_LOCAL_MEM_FENCE);
    return reservation;
}

void work_group_pipe_commit(global void *handle, ulong reservation, int writes) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_linear_id() == 0) pipe_commit(handle, reservation, writes);
}

ulong sub_group_pipe_reserve(global void *handle, uint count, int writes) {
    return sub_group_broadcast_first(get_sub_group_local_id() == 0 ? pipe_reserve(handle, count, writes) : 0);
}

void sub_group_pipe_commit(global void *handle, ulong reservation, int writes) {
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_sub_group_local_id() == 0) pipe_commit(handle, reservation, writes);
}
