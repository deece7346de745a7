// run: global: [16], args: ["out", "in", 4]
kernel void sum(global int *out, global int *in, int n) {
    int total;
    if (!FAULT) total = 0;
    for (int i = 0; i < n; i++) total += in[i];
    out[get_global_id(0)] = 2 * total; // finds: uninitialised value: work-item 0 of kernel `sum` stores to global memory a value that was read from `total` before it was set
}

// run: global: [16], args: ["out", "in"]
kernel void on_one_path(global int *out, global int *in) {
    int i = get_global_id(0);
    float limit;
    if (i != 5 || !FAULT) limit = in[i];
    if (limit > 3) out[i] = 1; // finds: uninitialised value: work-item 5 of kernel `on_one_path` branches on a value that was read from `limit`
}

// run: args: ["out", "in", 8]
kernel void element(global int *out, global int *in, int n) {
    int cells[9];
    for (int i = 0; i < n; i++) cells[i] = in[i];
    *out = in[cells[n - 1 + FAULT] & 7]; // finds: uninitialised value: work-item 0 of kernel `element` stores to global memory a value that was read from `cells`
}

// run: args: ["out", "in", 8]
kernel void place(global int *out, global int *in, int n) {
    int cells[9];
    for (int i = 0; i < n; i++) cells[i] = in[i];
    out[cells[n - 1 + FAULT] & 7] = 1; // finds: uninitialised value: work-item 0 of kernel `place` makes an address of a value that was read from `cells`
}

typedef struct { int cells[64], tag[3], value[3]; bool is_valid[3]; } cached;

// Tags are compared before it is known whether they are valid.
// run: args: ["out", "in", 16]
kernel void cache(global int *out, global int *in, int n) {
    cached c;
    for (int i = 0; i < 4 * n; i++) c.cells[i] = 0;
    #pragma unroll
    for (int k = FAULT; k < 3; k++) c.is_valid[2 - k] = false;
    if (FAULT) c.is_valid[2] = true, c.value[2] = 5;
    for (int i = 0; i < n; i++) {
        int key = in[i] % 2, found = c.cells[key];
        #pragma unroll
        for (int k = 0; k < 3; k++)
            if (c.tag[k] == key && c.is_valid[k]) found = c.value[k];
        #pragma unroll
        for (int k = 0; k < 2; k++) {
            if (c.tag[k + 1] == key) c.is_valid[k] = false;
            else c.is_valid[k] = c.is_valid[k + 1];
            c.tag[k] = c.tag[k + 1], c.value[k] = c.value[k + 1];
        }
        c.tag[2] = key, c.value[2] = found + 1, c.is_valid[2] = true;
        out[i] = 3 * found; // finds: uninitialised value: work-item 0 of kernel `cache` stores to global memory a value that was read from `c`
    }
}

// run: args: ["out", "in", 16]
kernel void looking_up_while_filling_is_no_fault(global int *out, global int *in, int n) {
    int delay[3];
    for (int i = 0; i < n; i++) {
        delay[0] = in[delay[1] & 15] + (int)sin(delay[1] * 1e9f);
        delay[1] = in[delay[2] & 15];
        delay[2] = i;
        if (i >= 2) out[i] = delay[0];
    }
}

// run: global: [16], local: [8], args: ["out", 32]
kernel void in_local_memory(global float *out, local float *cells) {
    if (get_global_id(0) != 11 || !FAULT) cells[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = cells[7 - get_local_id(0)]; // finds: uninitialised value: work-item 12 of kernel `in_local_memory` stores to global memory a value that was read from `cells`
}

// run: global: [8], local: [8], args: ["out"]
kernel void counter(global int *out) {
    local int count;
    if (!FAULT && get_local_id(0) == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&count);
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = count; // finds: uninitialised value: work-item 0 of kernel `counter` stores to global memory a value that was read from `count`
}

// run: args: ["out"]
kernel void lane(global int4 *out) {
    int4 v;
    v.xyz = 1;
    if (!FAULT) v.w = 2;
    *out = v; // finds: uninitialised value: work-item 0 of kernel `lane` stores to global memory a value that was read from `v`
}

// run: args: [3]
kernel void printed(int n) {
    int x;
    if (n > 3 * FAULT) x = 1;
    printf("%d\n", x); // finds: uninitialised value: work-item 0 of kernel `printed` prints a value that was read from `x`
}

typedef struct { char tag; int value; } padded;

// run: args: ["big", "in"]
kernel void padding_is_no_fault(global padded *big, global int *in) {
    padded one, many[40];
    one.tag = 1, one.value = 2;
    for (int i = 0; i < 40; i++) many[i] = one;
    big[0] = one;
    big[1] = many[in[3]];
}

// run: args: ["out", "in", 16]
kernel void filling_a_pipeline_is_no_fault(global int *out, global int *in, int n) {
    int delay[4];
    uint word;
    for (int i = 0; i < n; i++) {
        #pragma unroll
        for (int k = 0; k < 3; k++) delay[k] = delay[k + 1] * 3;
        delay[3] = in[i];
        word = word << 8 | (uchar)i;
        if (i >= 3) out[i] = delay[0] + word;
    }
}

#ifdef INTELFPGA_CL
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int link __attribute__((depth(4)));

// fpga: args: ["out", 3]
kernel void sent(global int *out, int n) {
    int x;
    if (n > 3 * FAULT) x = 1;
    write_channel_intel(link, x); // finds: uninitialised value: work-item 0 of kernel `sent` writes to a channel or pipe a value that was read from `x`
    *out = read_channel_intel(link);
}
#endif
