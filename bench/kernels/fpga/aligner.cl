// Local sequence alignment on a row of cells, each of which holds one letter of the query.
#pragma OPENCL EXTENSION cl_intel_channels : enable
#define CELLS 12

typedef struct { uchar letter; short score, best; } Column;
channel Column between[CELLS + 1] __attribute__((depth(2)));

kernel void read_letters(global const uchar *restrict in, int n) {
    for (int i = 0; i < n; i++) write_channel_intel(between[0], ((Column){in[i] & 3, 0, 0}));
}

__attribute__((max_global_work_dim(0))) __attribute__((autorun)) __attribute__((num_compute_units(CELLS)))
kernel void cell() {
    const int me = get_compute_id(0), letter = me * 7 / 3 & 3;
    int left = 0, diagonal = 0;
    while (1) {
        Column column = read_channel_intel(between[me]);
        left = max(max(diagonal + (column.letter == letter ? 2 : -1), 0), max(left, (int)column.score) - 1);
        diagonal = column.score;
        column.score = left;
        column.best = max((int)column.best, left);
        write_channel_intel(between[me + 1], column);
    }
}

kernel void aligner(global short *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(between[CELLS]).best;
}
