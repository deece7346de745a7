// Scaled indices lie near each other, except where they leap or fall. The last ones are next to a page that faults.
// run: global=150x4 out=int[600]{0} words=int[1100]{index} bytes=char[120]{index} seven=int{7}
// expect: out[0] == 2125, out[149] == 2641, out[599] == 3140
constant float STEPS[] = {0.3f, 1, 2.1f, -1.5f};

kernel void scale(global int *out, global const int *words, global const uchar *bytes, int seven) {
    int x = get_global_id(0), y = get_global_id(1);
    int sum = words[1025 + x / 2] + bytes[min(x * seven / 8, 119)] + words[(int)(600 + x * STEPS[y])];
    sum += words[500 + (x >> 1)];
    if (x % 5 != 0 && x >= 3) sum += words[(x - 3) * seven / (4 - y) + 1] - 51;
    out[y * 150 + x] = sum;
}
