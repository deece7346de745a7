// Scales each point to unit length. The length takes many cycles, and the points wait for it in `bypass`, which is
// too shallow to keep the pipeline full.
#pragma OPENCL EXTENSION cl_intel_channels : enable

channel float2 points, bypass __attribute__((depth(8)));
channel float lengths;

kernel void load(global const float2 *restrict in, int count) {
    for (int i = 0; i < count; i++) {
        write_channel_intel(points, in[i]);
        write_channel_intel(bypass, in[i]);
    }
}

__attribute__((max_global_work_dim(0), autorun))
kernel void measure() {
    while (1) {
        float2 point = read_channel_intel(points);
        write_channel_intel(lengths, sqrt(point.x * point.x + point.y * point.y));
    }
}

kernel void scale(global float2 *restrict out, global float *restrict longest, int count) {
    float most = 1;
    for (int i = 0; i < count; i++) {
        float length = read_channel_intel(lengths);
        out[i] = read_channel_intel(bypass) / length;
        most = fmax(most, length);
    }
    *longest = most;
}
