// run: global: [16], local: [16], args: ["out"]
kernel void read_too_early(global int *out) {
    local int cells[16];
    int i = get_local_id(0);
    cells[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[i] = i;
    if (!FAULT) barrier(CLK_LOCAL_MEM_FENCE);
    if (i == 9) *out = cells[2]; // finds: data race: work-item 9 of kernel `read_too_early` reads offset 8 of local variable `cells`, which work-item 2 writes with no barrier in between
}

// run: global: [32], local: [16], args: ["out", 16]
kernel void written_too_early(global int *out, local char *cells) {
    int i = get_local_id(0);
    cells[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) == 17) *out = cells[12];
    if (!FAULT) barrier(CLK_LOCAL_MEM_FENCE);
    cells[i] = 0; // finds: data race: work-item 28 of kernel `written_too_early` writes offset 12 of local variable `cells`, which work-item 17 reads
}

// run: global: [8], local: [8], args: ["out"]
kernel void different_values(global int *out) {
    local int flag;
    flag = FAULT * get_local_id(0); // finds: data race: work-item
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_local_id(0)] = flag;
}

// run: global: [8], local: [8], args: ["out"]
kernel void atomic_too_early(global int *out) {
    local int count;
    if (get_local_id(0) == 0) count = 0;
    if (!FAULT) barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&count); // finds: data race: work-item 1 of kernel `atomic_too_early` atomically updates offset 0 of local variable `count`, which work-item 0 writes
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = count;
}

// run: global: [4, 4], local: [4, 4], args: ["out", "in"]
kernel void scan_is_no_fault(global int *out, global int *in) {
    local int first[16], second[16];
    local int *from = first, *to = second;
    int i = get_local_linear_id();
    from[i] = in[i];
    for (int step = 1; step < in[15]; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[i] = from[i] + (i >= step ? from[i - step] : 0);
        local int *other = from;
        from = to, to = other;
    }
    out[i] = from[i];
}

// run: global: [16], local: [8], args: ["out", 13]
kernel void early_return(global int *out, int n) {
    if (FAULT && get_global_id(0) >= n) return;
    barrier(CLK_LOCAL_MEM_FENCE); // finds: barrier divergence: work-item 12 of kernel `early_return` waits at a barrier that work-item 13 does not reach
    out[get_global_id(0)] = 1;
}

// run: global: [8], local: [8], args: ["out", "in"]
kernel void uneven_loop(global int *out, global int *in) {
    for (int i = 0; i < in[3 + (FAULT && get_local_id(0) == 0)]; i++) {
        out[get_local_id(0)]++;
        barrier(CLK_GLOBAL_MEM_FENCE); // finds: barrier divergence: work-item 0 of kernel `uneven_loop` waits at a barrier that work-item 1 does not reach
    }
}

// run: global: [16], local: [8], args: ["out"]
kernel void whole_groups_may_differ(global int *out) {
    if (get_group_id(0) == 1) barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = 1;
}

#ifdef cl_khr_subgroups
// cpu: global: [32], local: [32], args: ["big"]
kernel void within_sub_groups(global int *big) {
    local int cells[32];
    int i = get_local_id(0);
    cells[i] = sub_group_reduce_add(i);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    if (i == 17) *big = cells[16 - FAULT]; // finds: data race: work-item 17 of kernel `within_sub_groups` reads offset 60 of local variable `cells`
}
#endif
