// Subtracts from each value the mean of its block. The values take two ways from `split` to `join`: through
// `average`, which answers only when it has seen a whole block, and past it. So the bypass must hold a block.
#pragma OPENCL EXTENSION cl_intel_channels : enable
#define BLOCK 8

channel int to_average;
channel int means;
channel int bypass __attribute__((depth(BYPASS_DEPTH)));

kernel void split(global const int *restrict values, int count) {
    for (int i = 0; i < count; i++) {
        write_channel_intel(bypass, values[i]);
        write_channel_intel(to_average, values[i]);
    }
}

__attribute__((max_global_work_dim(0), autorun))
kernel void average() {
    int sum = 0;
    for (int i = 0; i < BLOCK; i++)
        sum += read_channel_intel(to_average);
    write_channel_intel(means, sum / BLOCK);
}

kernel void join(global int *restrict centered, int count) {
    for (int start = 0; start < count; start += BLOCK) {
        int mean = read_channel_intel(means);
        for (int i = 0; i < BLOCK; i++)
            centered[start + i] = read_channel_intel(bypass) - mean;
    }
}
