// Two designs that share nothing but the chip: each checks a stream of its own.
#pragma OPENCL EXTENSION cl_intel_channels : enable

channel uint streams[2] __attribute__((depth(32)));

uint checksum(uint sum, uint word) {
    sum ^= word;
    #pragma unroll
    for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320u : 0);
    return sum;
}

#define TWIN(index, reader, checker)                                                       \
    kernel void reader(global const uint *restrict in, int n) {                            \
        for (int i = 0; i < n; i++) write_channel_intel(streams[index], in[i]);            \
    }                                                                                      \
    kernel void checker(global uint *restrict out, int n) {                                \
        uint sum = 0;                                                                      \
        for (int i = 0; i < n; i++) out[i] = sum = checksum(sum, read_channel_intel(streams[index])); \
    }

TWIN(0, read_first, check_first)
TWIN(1, read_second, twins)
