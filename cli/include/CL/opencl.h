/* The system's opencl.h, with the FPGA names that hosts expect from it. */
#pragma GCC system_header
#include_next <CL/opencl.h>
#include <CL/cl_ext_intelfpga.h>
