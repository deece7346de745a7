// Each loop reads what it stored `back` passes earlier, so it runs in lanes only if that is far enough.
// run: global=1 out=int[12000]{1} n=int{300}
// expect: out[299] == 300, out[4799] == 19, out[9599] == 10, out[11999] == 8
kernel void distances(global int *out, int n) {
    for (int back = 1; back <= 40; back++, out += n)
        for (int i = back; i < n; i++) out[i] += out[i - back];
}
