// A 3 x 3 edge detector on a line buffer, between a reader and a writer.
#pragma OPENCL EXTENSION cl_intel_channels : enable
#define WIDTH 512

channel uchar pixels __attribute__((depth(16))), strengths __attribute__((depth(16)));

kernel void read_pixels(global const uchar *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(pixels, in[i]);
}

kernel void detect(int n) {
    const int across[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    uchar rows[2 * WIDTH + 3] = {0};
    for (int i = 0; i < n; i++) {
        #pragma unroll
        for (int k = 2 * WIDTH + 2; k > 0; k--) rows[k] = rows[k - 1];
        rows[0] = read_channel_intel(pixels);
        int dx = 0, dy = 0;
        #pragma unroll
        for (int y = 0; y < 3; y++)
            #pragma unroll
            for (int x = 0; x < 3; x++) {
                dx += rows[y * WIDTH + x] * across[y][x];
                dy += rows[y * WIDTH + x] * across[x][y];
            }
        write_channel_intel(strengths, min(abs(dx) + abs(dy), 255u));
    }
}

kernel void edges(global uchar *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(strengths);
}
