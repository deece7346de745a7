// The source of design.aocx. It has every attribute and pragma that leaves a hint.
#pragma OPENCL EXTENSION cl_intel_channels : enable
#pragma OPENCL EXTENSION cl_intel_fpga_host_pipe : enable

channel int links[2][3] __attribute__((depth(2)));
channel int narrow __attribute__((depth(3)));
channel char wire __attribute__((io("wire")));

__attribute__((max_global_work_dim(0), autorun, num_compute_units(2, 2)))
kernel void stage() {
    int row = get_compute_id(0), column = get_compute_id(1);
    write_channel_intel(links[row][column + 1], 10 * read_channel_intel(links[row][column]) + 2 * row + column);
}

kernel void ask(global int *out) {
    write_channel_intel(links[0][0], 4);
    write_channel_intel(links[1][0], 5);
    out[0] = read_channel_intel(links[0][2]);
    out[1] = read_channel_intel(links[1][2]);
    bool valid;
    read_channel_nb_intel(narrow, &valid);
    out[2] = valid;
    for (out[3] = 0; write_channel_nb_intel(narrow, 0); out[3]++) {}
    for (int i = 0; i < out[3]; i++) read_channel_intel(narrow);
}

kernel void add_one(global int *out) { out[0]++; }

__attribute__((reqd_work_group_size(4, 1, 1), work_group_size_hint(4, 1, 1), vec_type_hint(float4)))
__attribute__((num_simd_work_items(2), scheduler_target_fmax_mhz(300), uses_global_work_offset(0)))
kernel void parameters(global int *restrict __attribute__((buffer_location("DDR"))) data,
                       __attribute__((local_mem_size(1024))) local int *scratch) {}

__attribute__((max_work_group_size(8, 1, 1), stall_free, max_concurrency(2), cluster("a")))
kernel void pipes(read_only pipe int __attribute__((blocking, intel_host_accessible)) from_host,
                  write_only pipe int __attribute__((depth(4), io("pins"))) to_pins) {
    write_channel_intel(wire, 0);
}

__attribute__((task, use_stall_enable_clusters))
kernel void memories(global int *data, int n) {
    int a[4] __attribute__((register));
    local int b[64] __attribute__((memory("MLAB"), numbanks(4), bankwidth(4), bank_bits(1, 0), singlepump));
    int c[64] __attribute__((doublepump, max_replicates(2), private_copies(3), force_pow2_depth(0)));
    int d[64] __attribute__((simple_dual_port, merge("pair", "depth"), numreadports(1), numwriteports(1)));
    #pragma ii 2
    #pragma ivdep array(data) safelen(8)
    #pragma max_concurrency 3
    #pragma speculated_iterations 1
    for (int i = 0; i < n; i++) data[i] = a[i & 3] = b[i & 63] = c[i & 63] = d[i & 63] = i;
    #pragma loop_coalesce 2
    #pragma disable_loop_pipelining
    for (int i = 0; i < n; i++) {
        #pragma max_interleaving 1
        #pragma nofusion
        #pragma unroll 2
        for (int j = 0; j < n; j++) {}
    }
    #pragma loop_fuse depth(2) independent
    {
        #pragma unroll
        for (int i = 0; i < 2; i++) {}
    }
}
