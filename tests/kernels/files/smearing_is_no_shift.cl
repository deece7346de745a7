// run: global=1 in=int[64]{index} at=int{63}
// expect: in[63] == 5
kernel void smear(global int *in, int at) {
    int cells[64];
    for (int k = 0; k < 64; k++) cells[k] = in[k] + 5;
    for (int k = 1; k < 64; k++) cells[k] = cells[k - 1];
    in[at] = cells[at];
}
