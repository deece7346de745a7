/* The system's cl_ext.h, with the FPGA names that hosts expect from it. */
#pragma GCC system_header
#include_next <CL/cl_ext.h>
#include <CL/cl_ext_intelfpga.h>
