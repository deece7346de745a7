// With one buffer behind both pointers, the load must be repeated after each store.
// run: global=1 a=int[4]{1} b=a n=int{5}
// expect: a[0] == 32
kernel void accumulate(global int *a, global const int *b, int n) {
    for (int i = 0; i < n; i++) a[0] += b[0];
}
