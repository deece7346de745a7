// Key stretching: each of four stages hashes every key many times over.
#pragma OPENCL EXTENSION cl_intel_channels : enable

channel uint keys[5] __attribute__((depth(DEPTH)));

kernel void read_seeds(global const uint *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(keys[0], in[i]);
}

__attribute__((max_global_work_dim(0))) __attribute__((autorun)) __attribute__((num_compute_units(4)))
kernel void stretch() {
    while (1) {
        uint key = read_channel_intel(keys[get_compute_id(0)]);
        for (int round = 0; round < ROUNDS; round++) key = (key ^ key >> 15) * 0x2c1b3c6du + round;
        write_channel_intel(keys[get_compute_id(0) + 1], key);
    }
}

kernel void NAME(global uint *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(keys[4]);
}
