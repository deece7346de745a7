// run: global=100 steps=int[100]{0}
// expect: steps[0] == 0, steps[26] == 111, steps[96] == 118
kernel void collatz(global int *steps) {
    int count = 0;
    for (ulong x = get_global_id(0) + 1; x != 1; count++) x = x & 1 ? 3 * x + 1 : x / 2;
    steps[get_global_id(0)] = count;
}
