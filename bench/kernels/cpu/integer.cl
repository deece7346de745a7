// Pixels, text, hashes and sorting.

kernel void blend_pixels(global uchar4 *out, global const uchar4 *top, global const uchar4 *under) {
    size_t i = get_global_id(0);
    float4 a = convert_float4(top[i]), b = convert_float4(under[i]);
    out[i] = convert_uchar4_sat_rte((a * a.w + b * (256 - a.w)) * (1.0f / 256));
}

kernel void from_yuv(global uchar *out, global const uchar *luma, global const uchar *chroma, int n) {
    int x = get_global_id(0), y = get_global_id(1), at = y / 2 * n + (x & ~1);
    int c = 298 * (luma[y * n + x] - 16), d = chroma[at] - 128, e = chroma[at + 1] - 128;
    int3 rgb = (int3)(c + 409 * e, c - 100 * d - 208 * e, c + 516 * d) + 128 >> 8;
    vstore3(convert_uchar3_sat(rgb), y * n + x, out);
}

#define ORDER(a, b) { uchar low = min(v[a], v[b]); v[b] = max(v[a], v[b]); v[a] = low; }

kernel void median9(global uchar *out, global const uchar *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    uchar v[9];
    for (int k = 0; k < 9; k++) v[k] = in[clamp(y + k / 3 - 1, 0, n - 1) * n + clamp(x + k % 3 - 1, 0, n - 1)];
    for (int pass = 0; pass < 5; pass++)
        for (int k = pass + 1; k < 9; k++) ORDER(pass, k)
    out[y * n + x] = v[4];
}

kernel void box_blur(global uchar *out, global const uchar *in, int n, int radius) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0, count = 0;
    for (int v = max(y - radius, 0); v <= min(y + radius, n - 1); v++)
        for (int u = max(x - radius, 0); u <= min(x + radius, n - 1); u++) sum += in[v * n + u], count++;
    out[y * n + x] = sum / count;
}

kernel void life(global uchar *out, global const uchar *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), around = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) around += in[(y + dy + n) % n * n + (x + dx + n) % n] & 1;
    out[y * n + x] = around == 3 || (around == 2 && (in[y * n + x] & 1));
}

kernel void block_match(global uint *out, global const uchar *now, global const uchar *before, int n) {
    int block = get_global_id(1), shift = get_global_id(0), start = block / (n / 16) * 16 * n + block % (n / 16) * 16;
    uint sum = 0;
    for (int y = 0; y < 16; y++)
        for (int x = 0; x < 16; x++) sum += abs_diff(now[start + y * n + x], before[start + (y + shift / 4) * n + x + shift % 4]);
    out[16 * block + shift] = sum;
}

kernel void mix_audio(global short *out, global const short *a, global const short *b, int gain) {
    size_t i = get_global_id(0);
    out[i] = clamp((a[i] * gain >> 8) + b[i], -32768, 32767);
}

kernel void recode(global uchar *out, global const uchar *in, constant uchar *table) {
    out[get_global_id(0)] = table[in[get_global_id(0)]];
}

kernel void find_pattern(global uint *out, global const uchar *text, global const uchar *pattern, int length) {
    int i = get_global_id(0), k = 0;
    while (k < length && (text[i + k] & 7) == (pattern[k] & 7)) k++;
    if (k == length) atomic_inc(out);
}

kernel void record_checksums(global uint *out, global const uchar *in, global const uint *table, int length) {
    uint sum = ~0u;
    for (int k = 0; k < length; k++) sum = table[(sum ^ in[get_global_id(0) * length + k]) & 255] ^ sum >> 8;
    out[get_global_id(0)] = sum;
}

kernel void hash_blocks(global uint *out, global const uint *in) {
    uint w[64], s[8];
    for (int k = 0; k < 16; k++) w[k] = in[16 * get_global_id(0) + k];
    for (int k = 16; k < 64; k++)
        w[k] = w[k - 16] + w[k - 7] + (rotate(w[k - 15], 25u) ^ w[k - 15] >> 3) + (rotate(w[k - 2], 15u) ^ w[k - 2] >> 10);
    for (int k = 0; k < 8; k++) s[k] = 0x9e3779b9u * (k + 1);
    for (int k = 0; k < 64; k++) {
        uint t = s[7] + (rotate(s[4], 26u) ^ rotate(s[4], 7u)) + bitselect(s[6], s[5], s[4]) + w[k];
        uint u = (rotate(s[0], 30u) ^ rotate(s[0], 10u)) + (s[0] & s[1] ^ s[0] & s[2] ^ s[1] & s[2]);
        for (int j = 7; j > 0; j--) s[j] = s[j - 1];
        s[4] += t, s[0] = t + u;
    }
    for (int k = 0; k < 8; k++) out[8 * get_global_id(0) + k] = s[k];
}

kernel void counter_random(global uint4 *out) {
    uint4 c = (uint4)(get_global_id(0), 1, 2, 3);
    uint2 key = (uint2)(7, 11);
    for (int round = 0; round < 10; round++) {
        c = (uint4)(mul_hi(0xcd9e8d57u, c.z) ^ c.y ^ key.x, 0xcd9e8d57u * c.z, mul_hi(0xd2511f53u, c.x) ^ c.w ^ key.y, 0xd2511f53u * c.x);
        key += (uint2)(0x9e3779b9u, 0xbb67ae85u);
    }
    out[get_global_id(0)] = c;
}

kernel void power_mod(global uint *out, global const uint *in, int modulus) {
    ulong base = in[get_global_id(0)] % modulus, power = 1;
    for (uint e = in[get_global_id(0)] >> 16; e; e >>= 1) {
        if (e & 1) power = power * base % modulus;
        base = base * base % modulus;
    }
    out[get_global_id(0)] = power;
}

kernel void hailstones(global uint *out) {
    ulong x = get_global_id(0) + 1;
    uint steps = 0;
    for (; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
    out[get_global_id(0)] = steps;
}

kernel void common_divisors(global uint *out, global const uint2 *pairs) {
    uint a = pairs[get_global_id(0)].x, b = pairs[get_global_id(0)].y;
    while (b) {
        uint rest = a % b;
        a = b, b = rest;
    }
    out[get_global_id(0)] = a;
}

kernel void nearest_code(global uint *out, global const ulong *codes, global const ulong *known, int count) {
    uint best = 64;
    for (int k = 0; k < count; k++) best = min(best, (uint)popcount(codes[get_global_id(0)] ^ known[k]));
    out[get_global_id(0)] = best;
}

kernel void add64(global long *out, global const long *a, global const long *b) {
    size_t i = get_global_id(0);
    out[i] = max(a[i] >> 2, b[i] >> 2) + (a[i] >> 40) * 3;
}

kernel void tree_scan(global uint *out, global const uint *in, local uint *sums) {
    int me = get_local_id(0), n = 2 * get_local_size(0), at = 2 * get_global_id(0), gap = 1;
    sums[2 * me] = in[at], sums[2 * me + 1] = in[at + 1];
    for (int busy = n / 2; busy > 0; busy /= 2, gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < busy) sums[gap * (2 * me + 2) - 1] += sums[gap * (2 * me + 1) - 1];
    }
    if (me == 0) sums[n - 1] = 0;
    for (int busy = 1; busy < n; busy *= 2) {
        gap /= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < busy) {
            int a = gap * (2 * me + 1) - 1, b = a + gap;
            uint left = sums[a];
            sums[a] = sums[b], sums[b] += left;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = sums[2 * me], out[at + 1] = sums[2 * me + 1];
}

kernel void sort_groups(global uint *out, global const uint *in) {
    local uint keys[256];
    int me = get_local_id(0);
    keys[me] = in[get_global_id(0)];
    for (int size = 2; size <= 256; size *= 2)
        for (int gap = size / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint own = keys[me], other = keys[me ^ gap];
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[me] = ((me & gap) == 0) == ((me & size) == 0) ? min(own, other) : max(own, other);
        }
    out[get_global_id(0)] = keys[me];
}

kernel void edit_distances(global uint *out, global const uchar *words, global const uchar *wanted, int length) {
    int row[33];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = 0; i < length; i++) {
        int corner = row[0]++;
        uchar letter = words[get_global_id(0) * length + i] & 3;
        for (int j = 1; j <= length; j++) {
            int best = min(corner + (letter != (wanted[j - 1] & 3)), min(row[j], row[j - 1]) + 1);
            corner = row[j], row[j] = best;
        }
    }
    out[get_global_id(0)] = row[length];
}
