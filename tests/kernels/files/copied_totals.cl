// Threads count in copies of their own, which are merged with what the buffers held. `seen` is read, so it is shared.
// run: global=4000 bins=int[5]{100} least=long[2]{7} mask=int[1]{-1} seen=int[1]{3}
// expect: bins[0] == 900, bins[1] == 100, bins[4] == -3100, least[0] == -3998, least[1] == -3999, mask[0] == -16
kernel void totals(global int *bins, global long *least, global uint *mask, global const int *seen) {
    int i = get_global_id(0);
    if (i % 5 == 0) atomic_inc(bins);
    else atomic_sub(bins + 4, 1);
    atom_min(least + i % 2, -(long)i);
    atomic_and(mask, ~(1u << i % (*seen + 1)));
}
