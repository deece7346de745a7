// Each work-item walks rows of its own, whose length is no multiple of what it fetches at once.
// run: global=70 out=int[1330]{-1} sums=long[70]{0} words=int[1330]{index} bytes=char[1330]{index} longs=long[1330]{index} n=int{19}
// expect: out[0] == 0, out[18] == 171, out[1329] == 25080, sums[0] == 342, sums[69] == 25840
kernel void walk(global int *out, global long *sums, global const int *words, global const uchar *bytes, global const long *longs, int n) {
    int start = get_global_id(0) * n, so_far = 0;
    long sum = 0;
    for (int j = 0; j < n; j++) out[start + j] = so_far += words[start + j];
    for (int j = 0; j < n; j++) sum += bytes[start + j];
    for (int j = 0; j < n; j++) sum += longs[start + j];
    sums[get_global_id(0)] = sum;
}
