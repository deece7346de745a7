// Enough shifts for each window to reach the end of its buffer, in both directions, with elements that stay behind.
// run: global=1 out=int[4]{0} n=int{3000}
// expect: out[0] == 2900, out[1] == 2960, out[2] == 77, out[3] == -2960
kernel void delay(global int *out, int n) {
    int up[102] = {0}, rows[2][40];
    up[101] = 77;
    for (int k = 0; k < 40; k++) rows[0][k] = rows[1][k] = 0;
    for (int i = 0; i < n; i++) {
        for (uint k = 99; k > 0; k--) up[k] = up[k - 1];
        up[0] = i;
        for (int k = 0; k < 39; k++)
            for (int row = 0; row < 2; row++) rows[row][k] = rows[row][k + 1];
        rows[0][39] = i;
        rows[1][39] = -i;
    }
    out[0] = up[n % 100 + 99];
    out[1] = rows[0][0];
    out[2] = up[101];
    out[3] = rows[1][0];
}
