// Two ports send packets. An arbiter polls them and forwards whole packets, and a parser sums each flow.
#pragma OPENCL EXTENSION cl_intel_channels : enable

typedef struct { uint data; bool first, last; } Beat;
channel Beat ports[2] __attribute__((depth(16))), merged __attribute__((depth(16)));

// `left` counts the beats that the packet still has.
Beat frame(uint word, int *left, bool is_final) {
    Beat beat = {word, *left == 0, false};
    *left = beat.first ? 1 + word % 16 : *left - 1;
    beat.last = *left == 0 || is_final;
    return beat;
}

kernel void port_0(global const uint *restrict in, int n) {
    for (int i = 0, left = 0; i < n; i++) write_channel_intel(ports[0], frame(in[i], &left, i == n - 1));
}

kernel void port_1(global const uint *restrict in, int n) {
    for (int i = 0, left = 0; i < n; i++) write_channel_intel(ports[1], frame(in[i], &left, i == n - 1));
}

kernel void arbiter(int n) {
    bool turn = false, inside = false;
    while (n > 0) {
        bool valid;
        Beat beat = turn ? read_channel_nb_intel(ports[1], &valid) : read_channel_nb_intel(ports[0], &valid);
        if (valid) {
            write_channel_intel(merged, beat);
            inside = !beat.last;
            n--;
        }
        turn ^= !inside;
    }
}

kernel void packets(global uint *restrict out, int n) {
    uint sums[256] = {0}, flow = 0;
    for (int i = 0; i < n; i++) {
        Beat beat = read_channel_intel(merged);
        if (beat.first) flow = beat.data >> 24;
        else sums[flow] += beat.data;
    }
    for (int i = 0; i < 256; i++) out[i] = sums[i];
}
