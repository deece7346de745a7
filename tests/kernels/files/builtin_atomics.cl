// Atomics in their old and new forms, from many groups at once.
// run: global=96 local=12 ints=int[6]{0} longs=long[1]{0} floats=float[2]{0}
// expect: ints[0] == 96, ints[1] == -95, ints[2] == 192, ints[3] == 1, ints[4] == -1, ints[5] == 96
// expect: longs[0] == 412316860416, floats[0] == 48, floats[1] == 95
kernel void atomics(global atomic_int *ints, global long *longs, global atomic_float *floats) {
    int id = get_global_id(0);
    local int members;
    if (get_local_id(0) == 0) atomic_init(&members, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&members);
    atomic_fetch_add_explicit(ints, 1, memory_order_relaxed, memory_scope_device);
    atomic_min(ints + 1, -id);
    int seen = atomic_load(ints + 2);
    while (!atomic_compare_exchange_weak(ints + 2, &seen, seen + 2)) {}
    atomic_flag_test_and_set(ints + 3);
    atomic_max((global uint *)ints + 4, id - 1);
    atom_add(longs, 1L << 32);
    atomic_fetch_add(floats, 0.5f);
    atomic_fetch_max(floats + 1, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(ints + 5, members);
}
