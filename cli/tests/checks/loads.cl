// run: global: [16], args: ["out", "in"]
// leaves: 14, 15, 0
kernel void past_the_edge(global int *out, global int *in) {
    int i = get_global_id(0);
    out[i] = in[i + FAULT]; // finds: load out of bounds: work-item 15 of kernel `past_the_edge` reads 4 bytes at offset 64 of buffer `in`, which has 64 bytes, and gets zero
}

// run: args: ["out", "in", 16]
// leaves: 0, 0, 0, 1, 3, 5
kernel void once_for_each_line(global int *out, global int *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i - 2 * FAULT] + in[i - 3 * FAULT]; // finds: load out of bounds: work-item 0 of kernel `once_for_each_line` reads
}

// run: args: ["out", "in"]
// leaves: 14, 15, 0, 0
kernel void half_a_vector(global int4 *out, global int *in) {
    *out = vload4(0, in + in[12 + 2 * FAULT]); // finds: load out of bounds: work-item 0 of kernel `half_a_vector` reads 4 bytes at offset 64
}

constant int squares[] = {0, 1, 4, 9};

// run: args: ["out", 3]
kernel void table(global int *out, int n) {
    *out = squares[n + FAULT]; // finds: load out of bounds: work-item 0 of kernel `table` reads 4 bytes at offset 16 of program variable `squares`, which has 16 bytes
}

// run: args: ["out", "in", 16]
// leaves: 0, 0, 1, 2, 3
kernel void long_shift(global int *out, global int *in, int n) {
    int delay[100] = {0};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 99 + FAULT; k++)
            delay[k] = delay[k + 1]; // finds: load out of bounds: work-item 0 of kernel `long_shift` reads 400 bytes at offset 4 of private variable `delay`
        delay[99] += in[i];
        out[i] = delay[98];
    }
}

// run: args: ["out", "in"]
kernel void bounds_from_memory(global int *out, global int *in) {
    int sum = 0;
    for (int i = in[2]; i <= in[15] + FAULT; i++) sum += in[i]; // finds: load out of bounds: work-item 0 of kernel `bounds_from_memory` reads 4 bytes at offset 64
    *out = sum;
}

// run: args: ["out", "in", "big"]
// leaves: 45, 0
kernel void striding_down(global int *out, global int *in, global int *big) {
    for (uint i = big[18 + 3 * FAULT]; i > big[2]; i -= 3) out[0] += in[i - 3]; // finds: load out of bounds: work-item 0 of kernel `striding_down` reads 4 bytes at offset 72
}
