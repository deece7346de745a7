// Tables that fit into registers. The buffers end at a page that faults, short of what their indices could reach.
// run: global=70x3 out=int[210]{0} bytes=char[100]{index} words=int[37]{index} halves=short[250]{index}
// expect: out[0] == 11, out[1] == 56, out[209] == 256
constant int NIBBLES[16] = {9, 4, 10, 11, 13, 1, 8, 5, 6, 2, 0, 3, 12, 14, 15, 7};
constant char LETTERS[] = "neither a power of two nor a whole word";
constant float ROWS[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}};
constant struct { short key, other; int value; } PAIRS[4] = {{-1, 2, 3}, {4, 5, -6}, {7, 8, 9}, {10, 11, 12}};

kernel void tables(global int *out, global const uchar *bytes, global const int *words, global const short *halves) {
    uint x = get_global_id(0), y = get_global_id(1), mixed = x * x * 7 + y;
    int sum = NIBBLES[mixed & 15] + (x ? LETTERS[mixed % 39] : 0) + (int)ROWS[y][mixed >> 1 & 3];
    sum += PAIRS[mixed & 3].key + 2 * PAIRS[mixed >> 2 & 3].value - 4;
    if ((uchar)mixed < 100) sum += bytes[(uchar)mixed];
    if ((mixed & 63) < 37) sum += words[mixed & 63];
    out[y * 70 + x] = sum + halves[200 + mixed % 50] - 200 + halves[mixed & 127] * (x > 60);
}
