// The source of channels.aocx.
#pragma OPENCL EXTENSION cl_intel_channels : enable

constant float roots[] = {1, 2, 3};
channel float2 question __attribute__((depth(2)));
channel int answer;

__attribute__((max_global_work_dim(0), autorun))
kernel void multiply() {
    float2 factors = read_channel_intel(question);
    write_channel_intel(answer, convert_int(fabs(factors.x * factors.y)));
}

kernel void ask(global int *out) {
    #pragma unroll 1
    for (int i = 0; i < 3; i++) {
        write_channel_intel(question, (float2)(roots[i], -roots[i]));
        out[i] = read_channel_intel(answer);
    }
}
