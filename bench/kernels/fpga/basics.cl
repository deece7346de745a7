// Designs for an FPGA: single-work-item kernels, alone or joined by channels.
#pragma OPENCL EXTENSION cl_intel_channels : enable

kernel void triad(global float *restrict out, global const float *restrict a, global const float *restrict b, int n) {
    #pragma unroll 8
    for (int i = 0; i < n; i++) out[i] = a[i] + 3 * b[i];
}

kernel void byte_dot(global uint *restrict out, global const char *restrict a, global const char *restrict b, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    *out = sum;
}

kernel void block_product(global float *restrict out, global const float *restrict a, global const float *restrict b, int n) {
    for (int top = 0; top < n; top += 16)
        for (int left = 0; left < n; left += 16) {
            float block[16][16] = {{0}};
            for (int k = 0; k < n; k++)
                for (int i = 0; i < 16; i++)
                    #pragma unroll
                    for (int j = 0; j < 16; j++) block[i][j] += a[(top + i) * n + k] * b[k * n + left + j];
            for (int i = 0; i < 256; i++) out[(top + i / 16) * n + left + i % 16] = block[i / 16][i % 16];
        }
}

kernel void echo(global float *restrict out, global const float *restrict in, int n) {
    float delay[600] = {0};
    for (int i = 0; i < n; i++) {
        #pragma unroll
        for (int k = 0; k < 599; k++) delay[k] = delay[k + 1];
        delay[599] = in[i] + 0.5f * delay[0] - 0.25f * delay[300];
        out[i] = delay[599];
    }
}

channel uint to_left __attribute__((depth(32))), to_right __attribute__((depth(32)));
channel uint from_left __attribute__((depth(32)));

kernel void fork(global const uint *restrict in, int n) {
    for (int i = 0; i < n; i++) {
        write_channel_intel(to_left, in[i]);
        write_channel_intel(to_right, in[i]);
    }
}

kernel void detour(int n) {
    for (int i = 0; i < n; i++) write_channel_intel(from_left, popcount(read_channel_intel(to_left)));
}

kernel void join(global uint *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(from_left) + read_channel_intel(to_right);
}

channel float8 wide __attribute__((depth(64)));

kernel void stream_in(global const float8 *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(wide, in[i]);
}

kernel void stream_sums(global float8 *restrict out, int n) {
    float8 mean = 0;
    for (int i = 0; i < n; i++) out[i] = mean = 0.75f * mean + 0.25f * read_channel_intel(wide);
}
