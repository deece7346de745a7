// Sums of whole numbers are exact in any order. Each way to write the loop, on shared and on separate addresses.
// run: global=76 local=19 sums=float[9]{1} wide=double[2]{0} tickets=int[76]{0}
// expect: sums[0] == 2851, sums[1] == -37, sums[2] == 77, sums[3] == 77, sums[5] == 39, sums[8] == 39
// expect: wide[1] == 1444, tickets[0] == 1, tickets[75] == 1
#define ADD(name, space) \
    float name(volatile space float *cell, float term) { \
        uint seen = as_uint(*cell), expected; \
        do { \
            expected = seen; \
            seen = atomic_cmpxchg((volatile space uint *)cell, expected, as_uint(as_float(expected) + term)); \
        } while (seen != expected); \
        return as_float(seen); \
    }
ADD(add, global)
ADD(add_in_group, local)

void subtract(volatile global float *cell, float term) {
    union { uint bits; float number; } old, next;
    do {
        old.number = *cell;
        next.number = old.number - term;
    } while (atomic_cmpxchg((volatile global uint *)cell, old.bits, next.bits) != old.bits);
}

void add_wide(volatile global double *cell, double term) {
    double old = *cell, expected;
    do {
        expected = old;
        old = as_double(atom_cmpxchg((volatile global long *)cell, as_long(old), as_long(term + old)));
    } while (old != expected);
}

kernel void sum(global float *sums, global double *wide, global int *tickets) {
    int id = get_global_id(0);
    local float own;
    if (get_local_id(0) == 0) own = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    add(sums, id);
    if (id % 2) subtract(sums + 1, 1);
    tickets[(int)add(sums + 2, 1) - 1] = 1;
    add(sums + 5 + id % 4, 2);
    add_wide(wide + id % 2, id);
    add_in_group(&own, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) add(sums + 3, own);
}
