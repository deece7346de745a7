// Kernels that get their pipes as arguments.
#pragma OPENCL EXTENSION cl_intel_fpga_host_pipe : enable

kernel void square_items(global const float *restrict in, write_only pipe float __attribute__((blocking)) squares) {
    float square = in[get_global_id(0)] * in[get_global_id(0)];
    write_pipe(squares, &square);
}

kernel void piped_range(global float *restrict out, read_only pipe float __attribute__((blocking)) squares) {
    float square;
    read_pipe(squares, &square);
    out[get_global_id(0)] = sqrt(square + 1);
}

kernel void host_fed(global uint *restrict out, read_only pipe uint __attribute__((blocking, intel_host_accessible)) words, int n) {
    uint sum = 0, word;
    for (int i = 0; i < n; i++) {
        read_pipe(words, &word);
        out[i] = sum += word;
    }
}
