// Designs for timed runs.
#pragma OPENCL EXTENSION cl_intel_channels : enable
#ifndef BYPASS
#define BYPASS 4
#endif

// One way from `fork` to `join` takes a square root, and the other must hold what passes meanwhile.
channel float to_root, from_root;
channel float bypass __attribute__((depth(BYPASS)));

kernel void fork(long n) {
    for (long i = 0; i < n; i++) {
        write_channel_intel(to_root, 4);
        write_channel_intel(bypass, 1);
    }
}

kernel void root(long n) {
    for (long i = 0; i < n; i++) write_channel_intel(from_root, sqrt(read_channel_intel(to_root)));
}

kernel void join(global uint *restrict out, long n) {
    uint count = 0;
    for (long i = 0; i < n; i++) count += read_channel_intel(from_root) > read_channel_intel(bypass);
    *out = count;
}

// `watch` counts the cycles until `worker` is done.
channel int done;

kernel void worker(global const double *restrict in, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += in[i % 2];
    write_channel_intel(done, sum > 0);
}

kernel void watch(global uint *restrict out) {
    uint polls = 0;
    for (bool valid = false; !valid; polls++) read_channel_nb_intel(done, &valid);
    *out = polls;
}

// `sample` offers a value in each cycle, and `digest` takes one in four.
channel int samples __attribute__((depth(8)));

kernel void sample(global uint *restrict out, int n) {
    uint taken = 0;
    for (int i = 0; i < n; i++) taken += write_channel_nb_intel(samples, i);
    *out = taken;
}

__attribute__((max_global_work_dim(0), autorun))
kernel void digest() {
    #pragma ii 4
    while (1) read_channel_intel(samples);
}

kernel void wide_copy(global const uint16 *restrict in, global uint16 *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i];
}

kernel void row_sums(global const uint *restrict in, global uint *restrict out, int n) {
    uint sum = 0;
    for (int i = 0; i < n; i++) sum += in[i] * get_global_id(0);
    out[get_global_id(0)] = sum;
}
