// Blocks of 32 complex numbers, 256 bytes each, pass through three stages of butterflies.
#pragma OPENCL EXTENSION cl_intel_channels : enable

typedef struct { float2 at[32]; } Block;
channel Block blocks[4] __attribute__((depth(8)));

kernel void read_blocks(global const Block *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(blocks[0], in[i]);
}

__attribute__((max_global_work_dim(0))) __attribute__((autorun)) __attribute__((num_compute_units(3)))
kernel void shuffle_stage() {
    while (1) {
        Block in = read_channel_intel(blocks[get_compute_id(0)]), out;
        #pragma unroll
        for (int i = 0; i < 16; i++) {
            out.at[2 * i] = in.at[i] + in.at[i + 16];
            out.at[2 * i + 1] = in.at[i] - 0.5f * in.at[i + 16];
        }
        write_channel_intel(blocks[get_compute_id(0) + 1], out);
    }
}

kernel void butterflies(global Block *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(blocks[3]);
}
