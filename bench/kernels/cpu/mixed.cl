// NDRange kernels of many shapes, written with no thought for a CPU.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void scale4(global float4 *out, global const float4 *a, global const float4 *b) {
    size_t i = get_global_id(0);
    out[i] = a[i] * b[i] + 1.0f;
}

kernel void row_dots(global float *out, global const float *matrix, global const float *x, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += matrix[row * n + j] * x[j];
    out[row] = sum;
}

kernel void gram(global float *out, global const float *a, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    out[i * n + j] = 0;
    for (int k = 0; k < n; k++) out[i * n + j] += a[k * n + i] * a[k * n + j];
}

kernel void column_major(global float *out, global const float *a, int n) {
    int i = get_global_id(0), j = get_global_id(1);
    out[i * n + j] = 2 * a[i * n + j];
}

kernel void sobel(global uchar *out, global const uchar *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    global const uchar *above = in + (y - 1) * n + x, *here = above + n, *below = here + n;
    int across = above[1] + 2 * here[1] + below[1] - above[-1] - 2 * here[-1] - below[-1];
    int down = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
    out[y * n + x] = min(255u, abs(across) + abs(down));
}

kernel void brighten(global uchar *out, global const uchar *a, global const uchar *b) {
    size_t i = get_global_id(0);
    out[i] = add_sat(a[i], b[i]) ^ (a[i] >> 1);
}

kernel void grey(global uchar *out, global const uchar *rgb) {
    int i = get_global_id(0);
    out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

kernel void scramble64(global ulong *out) {
    ulong z = get_global_id(0);
    for (int round = 0; round < 16; round++) z = (z ^ z >> 29) * 0xd1342543de82ef95UL + round;
    out[get_global_id(0)] = z;
}

kernel void double_maths(global float *out, global const float *in) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = exp(-x) * sin(7 * x) + log(x + 1) * pow(x, 1.5);
}

kernel void strided_sum(global float *out, global const float *in, int n) {
    local float sums[256];
    int me = get_local_id(0);
    float sum = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += in[i];
    sums[me] = sum;
    for (int reach = 128; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) sums[me] += sums[me + reach];
    }
    if (me == 0) out[get_group_id(0)] = sums[0];
}

kernel void nearest_centre(global float *out, global const float *points, global const float *centres, int count) {
    int i = get_global_id(0);
    float best = INFINITY;
    for (int centre = 0; centre < count; centre++) {
        float distance = 0;
        for (int k = 0; k < count; k++) {
            float step = points[i * count + k] - centres[centre * count + k];
            distance += step * step;
        }
        if (distance < best) best = distance;
    }
    out[i] = best;
}

kernel void bisect(global uint *out, global const uint *sorted, global const uint *wanted, int n) {
    uint key = wanted[get_global_id(0)];
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    out[get_global_id(0)] = low;
}

kernel void median16(global uint *out, global const uint *in) {
    uint sorted[16];
    for (int count = 0; count < 16; count++) {
        uint next = in[16 * get_global_id(0) + count];
        int at = count;
        for (; at > 0 && sorted[at - 1] > next; at--) sorted[at] = sorted[at - 1];
        sorted[at] = next;
    }
    out[get_global_id(0)] = sorted[8];
}

kernel void diffuse3d(global float *out, global const float *in, int n) {
    size_t i = ((get_global_id(2) + 1) * n + get_global_id(1) + 1) * n + get_global_id(0) + 1;
    out[i] = 0.4f * in[i] + 0.1f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
}

kernel void iterate16(global float16 *out, global const float16 *in) {
    float16 x = in[get_global_id(0)], y = 0.5f * x;
    for (int round = 0; round < 32; round++) {
        x = 0.5f * mad(x, y, 0.3f);
        y = 0.5f * mad(x, y, x);
    }
    out[get_global_id(0)] = y;
}

kernel void count_multiples(global uint *out, global const uint *in) {
    uint word = in[get_global_id(0)];
    if (word % 5 == 0) atomic_add(out, word & 15);
}

kernel void palette(global float4 *out, global const float4 *colours, global const uint *codes) {
    uint code = codes[get_global_id(0)];
    out[get_global_id(0)] = colours[code & 1023] + colours[code >> 10 & 1023];
}

kernel void softmax(global float *out, global const float *in, int n) {
    int start = get_global_id(0) * n;
    float most = -INFINITY, sum = 0;
    for (int j = 0; j < n; j++) most = fmax(most, in[start + j]);
    for (int j = 0; j < n; j++) sum += exp(in[start + j] - most);
    for (int j = 0; j < n; j++) out[start + j] = exp(in[start + j] - most) / sum;
}

kernel void tiled_blur(global float *out, global const float *in, int n) {
    local float tile[10][10];
    int x = get_local_id(0), y = get_local_id(1), left = 8 * get_group_id(0), top = 8 * get_group_id(1);
    for (int k = 8 * y + x; k < 100; k += 64)
        tile[k / 10][k % 10] = in[min(top + k / 10, n - 1) * n + min(left + k % 10, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < 9; k++) sum += tile[y + k / 3][x + k % 3];
    out[(top + y) * n + left + x] = sum;
}

kernel void chunk_sums(global uint *out, global const uint *in, int length) {
    int chunk = get_global_id(0);
    uint sum = 0;
    for (int i = chunk * length; i < (chunk + 1) * length; i++) sum += in[i] & 7;
    out[chunk] = sum;
}
