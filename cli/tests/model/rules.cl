// One loop for each of the vendor's rules. A comment on a loop gives the board and what the report must say.
#pragma OPENCL EXTENSION cl_intel_channels : enable

kernel void accumulators(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    float plain = 0, dot = 0, started = 1, picked = 0, masked = 0, unrolled = 0;
    for (int i = 0; i < n; i++) plain += a[i]; // a10 ii=1; s10 ii=4
    for (int i = 0; i < n; i++) dot += a[i] * b[i] + a[i + 1] * b[i + 1]; // a10 ii=1
    for (int i = 0; i < n; i++) started += a[i]; // a10 ii=3 cure~shift
    for (int i = 0; i < n; i++) // a10 ii=3
        if (b[i] > 0) picked += a[i];
    for (int i = 0; i < n; i++) masked += b[i] > 0 ? a[i] : 0; // a10 ii=1
    #pragma unroll 4
    for (int i = 0; i < n; i++) unrolled += a[i]; // a10 ii=12 unroll=4
    float cleared = 0;
    for (int i = 0; i < n; i++) { // a10 ii=1
        cleared += a[i];
        if (i % 64 == 63) out[i / 64] = cleared, cleared = 0;
    }
    float either = 0;
    for (int i = 0; i < n; i++) // a10 ii=1
        if (i % 64 == 63) out[i / 64] = either += a[i];
        else either += b[i];
    *out = plain + dot + started + picked + masked + unrolled + either;
}

kernel void integers(global const uint *restrict in, global uint *restrict out, int n) {
    uint hash = 0, sum = 0, quotient = in[0];
    for (int i = 0; i < n; i++) hash = hash * 33 + in[i]; // a10 ii=1; s10 ii=1 notes~clock
    #pragma unroll 16
    for (int i = 0; i < n; i++) sum += in[i]; // a10 ii=1 unroll=16
    for (int i = 0; i < n; i++) quotient = quotient / in[i] + 9999; // a10 ii=32 recurrence~divide
    *out = hash + sum + quotient;
}

kernel void choices(global const uint *restrict in, global uint *restrict out, int n) {
    uint picked = 0;
    for (int i = 0; i < n; i++) { // a10 ii=1 notes=[]
        #pragma unroll
        for (int k = 0; k < 32; k++) picked = in[32 * i + k] > n ? i + k : picked;
    }
    *out = picked;
}

__attribute__((scheduler_target_fmax_mhz(480)))
kernel void forced_clock(global const uint *restrict in, global uint *restrict out, int n) {
    uint hash = 0;
    for (int i = 0; i < n; i++) hash = hash * in[i] + 1; // a10 ii=4
    *out = hash;
}

kernel void shift_registers(global const float *restrict in, global float *restrict out, int n) {
    float line[4099] = {0};
    for (int i = 0; i < n; i++) { // a10 ii=1
        #pragma unroll
        for (int k = 4098; k > 0; k--) line[k] = line[k - 1]; // a10 unroll=4098 fully_unrolled=true
        line[0] = in[i] + line[2048] * line[4098];
        out[i] = line[0];
    }
    for (int i = 0; i < n; i++) { // a10 ii=3
        #pragma unroll
        for (int k = 4098; k > 0; k--) line[k] = line[k - 1];
        line[0] = in[i] + line[3] * line[4098];
        out[i] = line[0];
    }
}

kernel void distances(global float *restrict data, global const int *restrict where, int n) {
    for (int i = 0; i < n; i++) data[i] *= 2; // a10 ii=1
    for (int i = 0; i < n; i++) data[i] = data[i + 1]; // a10 ii=1
    for (int i = 1; i < n; i++) data[i] = data[i - 1]; // a10 ii=187 cause~`data`
    for (int i = 64; i < n; i++) data[i] = data[i - 64]; // a10 ii=3
    for (int i = 0; i < n; i++) data[2 * i] = data[2 * i - 1]; // a10 ii=1
    for (int i = 0; i < n; i++) data[where[i]] += 1; // a10 ii=190 cure~ivdep
    #pragma ivdep
    for (int i = 0; i < n; i++) data[where[i]] += 1; // a10 ii=1
    for (int row = 0; row < n; row++) // a10 serial=false
        for (int i = 0; i < n; i++) data[row * n + i] += 1; // a10 ii=1
}

kernel void named_promise(global int *restrict a, global int *restrict b, global const int *restrict where, int n) {
    #pragma ivdep array(a)
    for (int i = 0; i < n; i++) a[where[i]]++, b[where[i]]++; // a10 ii=187 cause~`b`
}

kernel void overlapping(global const int *in, global int *out, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] + 1; // a10 cure~restrict recurrence~`in`
}

kernel void small_and_large(global const uint *restrict in, global uint *restrict out, int n) {
    uint small[16] = {0}, large[17] = {0};
    for (int i = 0; i < n; i++) small[in[i] % 16]++; // a10 ii=1
    for (int i = 0; i < n; i++) large[in[i] % 17]++; // a10 ii=2
    for (int i = 0; i < n; i++) large[n % 17] += in[i]; // a10 ii=1
    *out = small[n % 16] + large[n % 17];
}

kernel void members(global const uint *restrict in, global uint *restrict out, int n) {
    struct { uint table[256], last; } state = {{0}, 0};
    for (int i = 0; i < n; i++) { // s10 ii=1
        state.table[in[i] % 256] = state.last;
        state.last += in[i];
    }
    *out = state.table[n % 256];
}

// Members that the loop only reads or only writes, on both sides of the array.
kernel void line_buffer(global const uint *restrict in, global uint *restrict out, int n) {
    struct { uint oldest, line[256], at, newest; } state;
    for (int i = 0; i < 256; i++) state.line[i] = in[i];
    state.at = 0;
    for (int i = 0; i < n; i++) { // s10 ii=1
        state.oldest = state.line[state.at];
        state.line[state.at] = state.newest = in[i];
        state.at = (state.at + 1) % 256;
    }
    *out = state.line[n % 256] + state.oldest + state.newest;
    uint table[256] = {0};
    for (int i = 0; i < n; i++) table[in[i] % 256] = table[200] + 1; // s10 ii=2
    out[1] = table[n % 256];
}

typedef struct { uint words[100]; } Block;

kernel void copied_members(global const uint *restrict in, global Block *restrict out, int n) {
    struct { Block oldest, line[64]; uint at; Block newest; } state;
    state.at = 0;
    for (int i = 0; i < n; i++) { // s10 ii=1
        state.oldest = state.line[state.at];
        state.line[state.at] = state.newest;
        state.newest.words[0] = in[i];
        state.at = (state.at + 1) % 64;
    }
    *out = state.oldest;
}

// LLVM writes additions to a multiple of 4 in this way.
kernel void aligned_indices(global uint *restrict out, int n) {
    uint table[1024];
    for (int i = 0; i < n; i += 4) table[i] = table[i | 1] = table[i | 2] = table[i | 3] = i; // s10 ii=1
    for (int i = 0; i < n; i += 2) table[i] = table[i | 1] = table[i | 2] = table[i | 3] = i; // s10 ii=3
    *out = table[n % 1024];
}

kernel void ports(global const uint4 *restrict in, global uint *restrict out, int n) {
    uint table[1024], banked[256][4];
    for (int i = 0; i < n; i++) // a10 ii=2 cause~ports; s10 ii=4
        table[in[i].x % 1024] = table[in[i].y % 1024] = table[in[i].z % 1024] = table[in[i].w % 1024] = i;
    for (int i = 0; i < n; i++) // s10 ii=1
        banked[in[i].x % 256][0] = banked[in[i].y % 256][1] = banked[in[i].z % 256][2] = banked[in[i].w % 256][3] = i;
    for (int i = 0; i < n; i++) // s10 ii=1
        out[i] = table[in[i].x % 1024] + table[in[i].y % 1024] + table[in[i].z % 1024] + banked[i % 256][i % 4];
}

channel int numbers;

kernel void calls(int n) {
    for (int i = 0; i < n; i++) { // a10 ii=2 cause~`numbers`
        write_channel_intel(numbers, i);
        write_channel_intel(numbers, -i);
    }
    for (int i = 0; i < n; i++) // a10 ii=1
        if (i & 1) write_channel_intel(numbers, i);
        else write_channel_intel(numbers, 0);
}

kernel void requests(global const double *restrict in, global double *restrict out, int n) {
    double sum = 0;
    #pragma ii 5
    for (int i = 0; i < n; i++) out[i] = in[i]; // a10 ii=5
    #pragma ii 1
    for (int i = 0; i < n; i++) sum += in[i]; // a10 ii=12 notes~cannot
    #pragma disable_loop_pipelining
    for (int i = 0; i < n; i++) out[i] = in[i] + sum; // a10 ii=18 latency=18 pipelined=false
}

kernel void nests(global const int *restrict in, global int *restrict out, int n) {
    int shared[256];
    for (int i = 0; i < n; i++) { // a10 serial=true cure~inside
        for (int k = 0; k < 256; k++) shared[k] = in[k] + i;
        for (int k = 0; k < 256; k++) out[k] = shared[255 - k];
    }
    for (int i = 0; i < n; i++) { // a10 serial=false ii=1
        int own[256];
        for (int k = 0; k < 256; k++) own[k] = in[k] + i;
        for (int k = 0; k < 256; k++) out[k] = own[255 - k];
    }
    for (int i = 0; i < n; i++) // a10 pipelined=false
        if (in[i]) for (int k = 0; k < n; k++) out[k] = i;
        else for (int k = 0; k < i; k++) out[k + n] = k;
}

// The name of SYCL's `fpga_loop_fuse<1>`.
void _ZN4sycl3_V13ext5intel14fpga_loop_fuseILi1EEEvv(global int *a, global int *b, int n) {
    for (int i = 0; i < n; i++) a[i] = i; // a10 fused=true
    for (int i = 0; i < n + 1; i++) b[i] = i; // a10 fused=true
}

kernel void fusion_by_function(global int *restrict a, global int *restrict b, int n) {
    _ZN4sycl3_V13ext5intel14fpga_loop_fuseILi1EEEvv(a, b, n);
}

kernel void fusion_by_pragma(global int *restrict a, global int *restrict b, int n) {
    #pragma loop_fuse
    {
        for (int i = 0; i < n; i++) a[i] = i; // a10 fused=false
        for (int i = 0; i < n + 1; i++) b[i] = a[n + i]; // a10 fused=false
    }
}

kernel void fusion_by_promise(global int *restrict a, global int *restrict b, int n) {
    #pragma loop_fuse independent
    {
        for (int i = 0; i < n; i++) a[i] = i; // a10 fused=true
        for (int i = 0; i < n + 1; i++) b[i] = a[n + i]; // a10 fused=true
    }
}

kernel void after_a_choice(global const float *restrict in, global float *restrict out, int n) {
    float sum = n > 9 ? in[8] : 0;
    #pragma unroll
    for (int i = 0; i < 8; i++) sum += in[i]; // a10 fully_unrolled=true
    *out = sum;
}

kernel void work_items(global const double *in, global double *out, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += in[i * n + get_global_id(0)]; // a10 ii=1 ndrange=true
    out[get_global_id(0)] = sum;
}
