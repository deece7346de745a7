// Loops whose II Intel has published, rebuilt from their descriptions. A comment on a loop names the case, and gives
// the board and the published figure. The last kernels only have published run times.
#pragma OPENCL EXTENSION cl_intel_channels : enable

kernel void double_sum(global const double *restrict in, global double *restrict out, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += in[i]; // L1 a10 ii=12
    *out = sum;
}

kernel void partial_sums(global const double *restrict in, global double *restrict out, int n) {
    double partial[13];
    #pragma unroll
    for (int k = 0; k < 13; k++) partial[k] = 0;
    for (int i = 0; i < n; i++) { // L2 a10 ii=1
        partial[12] = partial[0] + in[i];
        #pragma unroll
        for (int k = 0; k < 12; k++) partial[k] = partial[k + 1];
    }
    double sum = 0;
    #pragma unroll
    for (int k = 0; k < 12; k++) sum += partial[k];
    *out = sum;
}

kernel void product(global const float *restrict in, global float *restrict out, int n) {
    float all = 1, copies[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int i = 0; i < n; i++) all *= in[i]; // L3 a10 ii=6
    for (int i = 0; i < n; i++) { // L3 a10 ii=1
        float next = copies[7] * in[i];
        #pragma unroll
        for (int k = 7; k > 0; k--) copies[k] = copies[k - 1];
        copies[0] = next;
    }
    #pragma unroll
    for (int k = 0; k < 8; k++) out[k] = copies[k] + all;
}

kernel void two_levels(global const double *restrict cells, global const double *restrict edges, global double *restrict out, int n) {
    double sum = 0;
    for (int row = 0; row < n; row++) { // L4 a10 serial=true
        for (int i = 0; i < n; i++) sum += cells[row * n + i]; // L4 a10 ii=12 interleaving=null
        sum += edges[row];
    }
    for (int row = 0; row < n; row++) { // L4 a10 serial=false
        double own = 0;
        for (int i = 0; i < n; i++) own += cells[row * n + i]; // L4 a10 interleaving=12
        sum += own + edges[row];
    }
    *out = sum;
}

// The guide names no chip for this one.
kernel void mirror(global int *restrict words) {
    for (int i = 0; i < 1024; i++) words[1023 - i] = words[i]; // L5 s10 ii=227
    int copy[1024];
    for (int i = 0; i < 1024; i++) copy[i] = words[i];
    for (int i = 0; i < 1024; i++) copy[1023 - i] = copy[i]; // L5 s10 ii=2
    for (int i = 0; i < 1024; i++) words[i] = copy[i];
}

kernel void aliased_copy(global const int *in, global int *out, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i]; // L6 a10 ii=187; L7 agilex7 ii=854
}

kernel void restricted_copy(global const int *restrict in, global int *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i]; // L6 a10 ii=1; L7 agilex7 ii=1
}

#define FOLD_ROWS(promise)                                                                      \
    float given[128][128], sums[128][128];                                                      \
    for (int i = 0; i < 128 * 128; i++) given[i / 128][i % 128] = in[i], sums[i / 128][i % 128] = 0; \
    _Pragma(promise)                                                                            \
    for (int j = 0; j < 128 * 128 * 128; j++) {                                                 \
        _Pragma("unroll")                                                                       \
        for (int i = 0; i < 128; i++) sums[j % 128][i] += given[i][j % 128];                    \
    }                                                                                           \
    for (int i = 0; i < 128 * 128; i++) out[i] = sums[i / 128][i % 128];

kernel void rows_unpromised(global const float *restrict in, global float *restrict out) {
    FOLD_ROWS("ivdep safelen(1)") // L8 a10 ii=5
}

kernel void rows_promised(global const float *restrict in, global float *restrict out) {
    FOLD_ROWS("ivdep safelen(128)") // L8 a10 ii=1
}

kernel void triangle(global uint *restrict values, int n) {
    uint copy[8192];
    for (int i = 0; i < n; i++) copy[i] = values[i];
    for (int x = 0; x < n; x++)
        for (int y = x + 1; y < n; y++) copy[y] += (int)sqrt((float)copy[x]); // L9 a10 ii=30
    for (int i = 0; i < n; i++) values[i] = copy[i];
}

// No row is shorter than 50 iterations; the added ones do nothing.
kernel void flat_triangle(global uint *restrict values, int n) {
    uint copy[8192];
    for (int i = 0; i < n; i++) copy[i] = values[i];
    int x = 0, y = 1;
    #pragma ivdep safelen(50)
    for (int i = 0; i < n * (n - 1) / 2 + 49 * 50 / 2; i++) { // L9 a10 ii=1
        if (y > x) copy[y] += (int)sqrt((float)copy[x]);
        if (++y == n) y = min(n - 50, ++x + 1);
    }
    for (int i = 0; i < n; i++) values[i] = copy[i];
}

kernel void histogram(global const uint *restrict in, global uint *restrict out, int n) {
    uint bins[64];
    for (int i = 0; i < 64; i++) bins[i] = 0;
    for (int i = 0; i < n; i++) bins[in[i] % 64]++; // L10 s10 ii=2
    for (int i = 0; i < 64; i++) out[i] = bins[i];
}

kernel void cached_histogram(global const uint *restrict in, global uint *restrict out, int n) {
    uint bins[64], recent_bins[4] = {64, 64, 64, 64}, recent_counts[4];
    for (int i = 0; i < 64; i++) bins[i] = 0;
    #pragma ivdep safelen(4)
    for (int i = 0; i < n; i++) { // L10 s10 ii=1
        uint bin = in[i] % 64, count = bins[bin];
        #pragma unroll
        for (int k = 0; k < 4; k++)
            if (recent_bins[k] == bin) count = recent_counts[k];
        #pragma unroll
        for (int k = 0; k < 3; k++) recent_bins[k] = recent_bins[k + 1], recent_counts[k] = recent_counts[k + 1];
        recent_bins[3] = bin;
        bins[bin] = recent_counts[3] = count + 1;
    }
    for (int i = 0; i < 64; i++) out[i] = bins[i];
}

#define COUNT_DIGITS(name, speculation)                      \
    kernel void name(global int *restrict out, float digits) { \
        int count = 1;                                       \
        _Pragma(speculation)                                 \
        while (log10((float)count) < digits) count++;        \
        *out = count;                                        \
    }

COUNT_DIGITS(speculate_0, "speculated_iterations 0") // L11 a10 ii=27; L12 agilex7 ii=39
COUNT_DIGITS(speculate_10, "speculated_iterations 10") // L11 a10 ii=3; L12 agilex7 ii=4
COUNT_DIGITS(speculate_27, "speculated_iterations 27") // L11 a10 ii=1
COUNT_DIGITS(speculate_50, "speculated_iterations 50") // L12 agilex7 ii=1

// Each input asks for as many packets as three dice show a multiple of 3.
channel int bursts[3] __attribute__((depth(4096)));
#define BURSTS(name, index, speculation, bounded)                                  \
    kernel void name(global const uint *restrict in, int n) {                      \
        for (int i = 0; i < n; i++) {                                              \
            int length = (in[i] % 3 == 0) + (in[i] / 3 % 3 == 0) + (in[i] / 9 % 3 == 0); \
            _Pragma(speculation)                                                   \
            for (int k = 0; k < length && (!bounded || k < 3); k++) write_channel_intel(bursts[index], k); \
        }                                                                          \
    }                                                                              \
    __attribute__((max_global_work_dim(0), autorun)) kernel void drain_##name() {  \
        while (1) read_channel_intel(bursts[index]);                               \
    }

BURSTS(plain_bursts, 0, "nounroll", 0)
BURSTS(unspeculated_bursts, 1, "speculated_iterations 0", 0)
BURSTS(bounded_bursts, 2, "speculated_iterations 0", 1)

#define TWO_LOOPS(name, fusion)                              \
    kernel void name(global int *restrict out, int n) {      \
        int first[100], second[100];                         \
        _Pragma(fusion)                                      \
        for (int i = 0; i < n; i++) first[i % 100] = i;      \
        _Pragma(fusion)                                      \
        for (int i = 0; i < n; i++) second[i % 100] = i;     \
        *out = first[n % 7] + second[n % 9];                 \
    }

TWO_LOOPS(fused_loops, "nounroll")
TWO_LOOPS(unfused_loops, "nofusion")

#define REFILL(name, copies)                                                  \
    kernel void name(global int *restrict out, int n) {                       \
        int sum = 0;                                                          \
        for (int i = 0; i < n; i++) {                                         \
            int block[8192] __attribute__((private_copies(copies)));          \
            for (int k = 0; k < 8192; k++) block[k] = i ^ k;                  \
            for (int k = 0; k < 8192; k++) sum += block[k];                   \
        }                                                                     \
        *out = sum;                                                           \
    }

REFILL(one_copy, 1)
REFILL(two_copies, 2)
