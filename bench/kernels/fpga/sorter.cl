// A bitonic network that sorts sixteen keys per cycle.
#pragma OPENCL EXTENSION cl_intel_channels : enable

typedef struct { uint key[16]; } Keys;
channel Keys unsorted __attribute__((depth(4))), sorted __attribute__((depth(4)));

kernel void read_keys(global const Keys *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(unsorted, in[i]);
}

__attribute__((max_global_work_dim(0))) __attribute__((autorun))
kernel void network() {
    while (1) {
        Keys keys = read_channel_intel(unsorted);
        #pragma unroll
        for (int run = 2; run <= 16; run *= 2)
            #pragma unroll
            for (int gap = run / 2; gap > 0; gap /= 2)
                #pragma unroll
                for (int i = 0; i < 16; i++) {
                    uint a = keys.key[i], b = keys.key[i ^ gap];
                    if ((i ^ gap) > i && (a > b) == ((i & run) == 0)) {
                        keys.key[i] = b;
                        keys.key[i ^ gap] = a;
                    }
                }
        write_channel_intel(sorted, keys);
    }
}

kernel void sorter(global Keys *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(sorted);
}
