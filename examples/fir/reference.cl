// The same filter with one work-item for each output.
kernel void convolve(global const float *taps, global const float *signal, global float *result) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < TAPS && k <= i; k++)
        sum += taps[k] * signal[i - k];
    result[i] = sum;
}
