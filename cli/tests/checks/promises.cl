// run: global: [8], args: ["out", "out"]
kernel void halves(global int *restrict to, global const int *restrict from) { // finds: overlapping `restrict` arguments: kernel `halves` writes through `to` to 4 bytes that it also reaches through `from`
    to[get_global_id(0) + 8 - FAULT] = from[get_global_id(0)];
}

// run: global: [16], args: ["out", "in", "in"]
kernel void shared_input_is_no_fault(global int *restrict out, global int *restrict a, global int *restrict b) {
    out[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
}

#ifdef INTELFPGA_CL
// fpga: args: ["out", 1]
kernel void running_sum(global int *out, int back) {
    #pragma ivdep
    for (int i = 1; i < 16; i++)
        out[i] = out[i - back * FAULT] + 1; // finds: false `ivdep`: work-item 0 of kernel `running_sum` reads offset 4 of buffer `out`, which was stored 1 iteration earlier; the loop at
}

// fpga: args: ["out", 4]
kernel void rows(global int *out, int width) {
    int totals[4] = {0};
    #pragma ivdep safelen(4 + FAULT)
    for (int i = 0; i < 16; i++)
        totals[i % width] += i; // finds: false `ivdep safelen`: work-item 0 of kernel `rows` reads offset 0 of private variable `totals`, which was stored 4 iterations earlier
    *out = totals[1];
}

// fpga: args: ["out", "in", 0]
kernel void one_array(global int *out, global int *in, int zero) {
#if FAULT
    #pragma ivdep array(out)
#else
    #pragma ivdep array(in)
#endif
    for (int i = 0; i < 16; i++)
        out[i * zero] += in[i]++; // finds: false `ivdep`: work-item 0 of kernel `one_array` reads offset 0 of buffer `out`
}

// fpga: args: ["out", 2]
kernel void idle_iterations(global int *out, int width) {
    #pragma ivdep safelen(4)
    for (int i = 0; i < 16; i++) {
        int next = out[i % width] + 1; // finds: false `ivdep safelen`: work-item 0 of kernel `idle_iterations` reads offset 0 of buffer `out`, which was stored 2 iterations earlier
        if (i % 4 < width + FAULT) out[i % width] = next;
    }
}

// fpga: args: ["out", "big", 40]
kernel void line_buffer(global int *out, global const int *in, int width) {
    int above[64] = {0};
    #pragma loop_coalesce 2
    #pragma ivdep array(above)
    for (int y = 0; y < 16; y++)
        for (int x = 0; x < (FAULT ? width / 10 : width); x++) {
            out[y] = above[x]; // finds: false `ivdep`: work-item 0 of kernel `line_buffer` reads offset 0 of private variable `above`
            above[x] = in[y * width + x];
        }
}

// fpga: args: ["out", "in", 16]
kernel void outer_loops_and_registers_are_no_fault(global int *out, global int *in, int n) {
    int delay[100] = {0};
    for (int pass = 0; pass < n; pass++) {
        #pragma ivdep
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int k = 0; k < 99; k++) delay[k] = delay[k + 1];
            delay[99] = in[i] + delay[98];
            out[i] += delay[97];
        }
    }
}
#endif
