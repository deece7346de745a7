// A FIR filter as a pipeline: load -> filter -> store.
#pragma OPENCL EXTENSION cl_intel_channels : enable

channel float coefficients __attribute__((depth(TAPS)));
channel float samples __attribute__((depth(8)));
channel float filtered __attribute__((depth(8)));

kernel void load(global const float *restrict taps, global const float *restrict signal, int count) {
    for (int k = 0; k < TAPS; k++)
        write_channel_intel(coefficients, taps[k]);
    for (int i = 0; i < count; i++)
        write_channel_intel(samples, signal[i]);
}

// Runs from power-on: it takes its coefficients, and then filters whatever comes.
__attribute__((max_global_work_dim(0), autorun))
kernel void filter() {
    float taps[TAPS], history[TAPS] = {0};
    #pragma unroll
    for (int k = 0; k < TAPS; k++)
        taps[k] = read_channel_intel(coefficients);

    while (true) {
        #pragma unroll
        for (int k = TAPS - 1; k > 0; k--)
            history[k] = history[k - 1];
        history[0] = read_channel_intel(samples);

        float sum = 0;
        #pragma unroll
        for (int k = 0; k < TAPS; k++)
            sum += taps[k] * history[k];
        write_channel_intel(filtered, sum);
    }
}

kernel void store(global float *restrict result, int count) {
    for (int i = 0; i < count; i++)
        result[i] = read_channel_intel(filtered);
}
