// run: global: [17], args: ["out", 16]
kernel void one_too_many(global int *out, int n) {
    int i = get_global_id(0);
    if (i < n + FAULT) out[i] = i; // finds: store out of bounds: work-item 16 of kernel `one_too_many` writes 4 bytes at offset 64 of buffer `out`, which has 64 bytes
}

// run: global: [4, 4], offset: [1, 2], args: ["out"]
kernel void before_start(global int *out) {
    out[(get_global_id(1) - 2) * 4 + get_global_id(0) - 1 - FAULT] = 1; // finds: store out of bounds: work-item (1, 2) of kernel `before_start` writes 4 bytes at offset -4 of
}

// run: args: ["out", "in"]
kernel void wild(global int *out, global int *in) {
    out[(long)in[FAULT] << 40] = 1; // finds: store out of bounds: work-item 0 of kernel `wild` writes 4 bytes at offset 4398046511104
}

// run: args: ["out", 16]
kernel void walking_pointer(global int *out, int n) {
    for (uint i = 0; i != n + FAULT; i++) *out++ = i; // finds: store out of bounds: work-item 0 of kernel `walking_pointer` writes 4 bytes at offset 64
}

// run: args: ["out", 15]
kernel void counting_down(global int *out, int n) {
    for (int i = n; i >= -FAULT; i -= 1) out[i] = i; // finds: store out of bounds: work-item 0 of kernel `counting_down` writes 4 bytes at offset -4
}

// run: args: ["big", 120]
kernel void wrapping_counter(global int *big, int n) {
    int k = 0;
    for (char c = 0; c != (char)(n + FAULT * 100); c++, k += 32) big[k] = c; // finds: store out of bounds: work-item 0 of kernel `wrapping_counter` writes 4 bytes at offset 16384
}

// run: args: ["out", "big"]
kernel void wrapping_index(global int *out, global int *big) {
    int passes = big[16 + 256 * FAULT];
    for (int i = 0; i < passes; i++) out[(uchar)i] = i; // finds: store out of bounds: work-item 0 of kernel `wrapping_index` writes 4 bytes at offset 64
}

// run: args: ["out", 3]
kernel void only_forwarded(global int *out, int n) {
    int cells[4];
    cells[n + FAULT] = 7; // finds: store out of bounds: work-item 0 of kernel `only_forwarded` writes 4 bytes at offset 16 of private variable `cells`, which has 16 bytes
    *out = cells[n + FAULT];
}

// run: args: ["out", 5]
kernel void clearing(global int *out, int n) {
    int cells[100];
    for (int i = 0; i < 100 + FAULT; i++)
        cells[i] = 0; // finds: store out of bounds: work-item 0 of kernel `clearing` writes 4 bytes at offset 400 of private variable `cells`
    *out = cells[n];
}

// run: args: ["out", "in", 15]
kernel void shift_register(global int *out, global int *in, int n) {
    int delay[200] = {0};
    for (int i = 0; i <= n; i++) {
        #pragma unroll
        for (int k = 0; k < 199; k++) delay[k] = delay[k + 1];
        delay[184 + in[i] + FAULT] = i; // finds: store out of bounds: work-item 0 of kernel `shift_register` writes 4 bytes at offset 800 of private variable `delay`, which has 800 bytes
        out[i] = delay[190];
    }
}

// run: global: [16], local: [8], args: ["out", 32]
kernel void local_argument(global int *out, local int *cells) {
    cells[get_local_id(0) + FAULT] = 1; // finds: store out of bounds: work-item 7 of kernel `local_argument` writes 4 bytes at offset 32 of local variable `cells`, which has 32 bytes
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = cells[1];
}

// run: global: [16], args: ["out", "in"]
kernel void atomic(global int *out, global int *in) {
    atomic_inc(out + in[get_global_id(0)] + FAULT); // finds: store out of bounds: work-item 15 of kernel `atomic` writes 4 bytes at offset 64
}

// run: args: ["out", "in"]
kernel void whole_vector(global int *out, global int *in) {
    vstore4((int4)1, 0, out + in[12 + FAULT]); // finds: store out of bounds: work-item 0 of kernel `whole_vector` writes 4 bytes at offset 64
}

// run: args: ["big", "out", 3]
kernel void swapped_buffers(global int *a, global int *b, int n) {
    for (int i = 0; i < n; i++) {
        a[15 + FAULT] = b[0]; // finds: store out of bounds: work-item 0 of kernel `swapped_buffers` writes 4 bytes at offset 64 of buffer `b`
        global int *other = a;
        a = b, b = other;
    }
}

// run: args: ["big", "out", "in"]
kernel void through_memory(global int *a, global int *b, global int *in) {
    global int *both[2] = {a, b};
    both[in[1]][15 + FAULT] = 1; // finds: store out of bounds: work-item 0 of kernel `through_memory` writes 4 bytes at offset 64 of buffer `b`
}

// run: args: ["out", "in"]
kernel void null(global int *out, global int *in) {
    global int *p = in[FAULT] ? 0 : out;
    p[2] = 1; // finds: store out of bounds: work-item 0 of kernel `null` writes 4 bytes at offset 8
}

// run: global: [4], local: [4], args: ["out"]
kernel void group_copy(global int *out) {
    local int cells[20];
    for (int i = get_local_id(0); i < 20; i += get_local_size(0)) cells[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(out, cells, 16 + FAULT, 0); // finds: store out of bounds: work-item 0 of kernel `group_copy` writes 68 bytes at offset 0 of buffer `out`
    wait_group_events(1, &done);
}

#ifdef INTELFPGA_CL
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int numbers, spread[2] __attribute__((depth(4)));

// fpga: args: ["out"]
kernel void from_channel(global int *out) {
    for (int i = 0; i < 16; i++) {
        write_channel_intel(numbers, i + FAULT);
        out[read_channel_intel(numbers)] = i; // finds: store out of bounds: work-item 0 of kernel `from_channel` writes 4 bytes at offset 64
    }
}

// fpga: args: ["out", 3]
// leaves: 10, 0
kernel void in_registers(global int *out, int n) {
    int __attribute__((register)) cells[4] = {1, 2, 3, 4};
    cells[n + FAULT] = 0; // finds: store out of bounds: work-item 0 of kernel `in_registers` writes 4 bytes at offset 16 of private variable `cells`, which has 16 bytes; as in hardware
    *out = cells[0] + cells[1] + cells[2] + cells[3];
}

// fpga: args: ["out", "in"]
kernel void channel_index(global int *out, global int *in) {
    write_channel_intel(spread[in[1 + FAULT]], 5); // finds: channel index out of range: work-item 0 of kernel `channel_index` uses index 2, which is out of range for channel `spread[2]`
    *out = read_channel_intel(spread[1]);
}
#endif
