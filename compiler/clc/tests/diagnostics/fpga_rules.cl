channel int c[2] __attribute__((depth(-1))); //~ warning: a negative depth is ignored
channel int started = 1; //~ error: a channel cannot be initialised

__attribute__((max_global_work_dim(0), autorun)) kernel void a(int x) {} //~ error: an autorun kernel cannot have parameters
__attribute__((autorun)) kernel void b() {} //~ error: an autorun kernel needs `max_global_work_dim(0)` or `reqd_work_group_size`
__attribute__((autorun, reqd_work_group_size(3, 1, 1))) kernel void d() {} //~ error: the work-group sizes of an autorun kernel must be powers of two
__attribute__((max_global_work_dim(0), reqd_work_group_size(4, 1, 1))) kernel void e() {} //~ error: `reqd_work_group_size` uses more dimensions than `max_global_work_dim` allows
__attribute__((num_simd_work_items(4), reqd_work_group_size(6, 1, 1))) kernel void f() {} //~ error: `num_simd_work_items` must divide the first size of `reqd_work_group_size`
__attribute__((num_compute_units(20000))) kernel void g() {} //~ error: `num_compute_units` needs a value of at most 16384, not 20000
kernel void h(channel int x) {} //~ error: a kernel cannot have a parameter of type `channel int`

void helper(channel int out, int channel) {
    local int buffer[4]; //~ warning: other compilers allow `local` variables in kernels only
    write_channel_altera(out, channel);
}

kernel void k(read_only pipe int in) {
    channel int inner; //~ error: a channel must be declared outside all functions
    int __attribute__((numbanks(3))) banks[4]; //~ error: `numbanks` needs a power of two, not 3
    int __attribute__((singlepump, doublepump)) pumps[4]; //~ error: `doublepump` contradicts `singlepump`
    int __attribute__((register, numbanks(2))) both[4]; //~ error: `numbanks` contradicts `register`
    int __attribute__((memory("FLASH"))) flash[4]; //~ error: `memory` needs "MLAB" or "BLOCK_RAM", not "FLASH"
    int __attribute__((autorun)) x; //~ warning: `autorun` has no effect here
    ap_uint<65> wide; //~ error: an integer has 1 to 64 bits, not 65
    #pragma ii 0 //~ error: `ii` needs a value of at least 1, not 0
    #pragma unroll 0 //~ error: `unroll` needs a value of at least 1, not 0
    while (x) helper(c[2], 0); //~ warning: the index 2 is outside the 2 channels of `c`
    read_channel_intel(c); //~ error: expected a channel, found `channel int[2]`
    c[0] = c[1]; //~ error: only a variable, an element or a member can be changed
    write_pipe(in, &x); //~ error: expected a `write_only` pipe, found `read_only pipe int`
}
