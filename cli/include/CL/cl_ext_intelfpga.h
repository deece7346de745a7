/* The host-side extensions of Intel's FPGA SDK for OpenCL, as Tandem implements them. */
#ifndef TANDEM_CL_EXT_INTELFPGA_H
#define TANDEM_CL_EXT_INTELFPGA_H

#include <CL/cl.h>

/* Where a board would place a buffer. Tandem accepts these flags and reports them back. */
#define CL_CHANNEL_AUTO_INTELFPGA (0 << 16)
#define CL_CHANNEL_1_INTELFPGA (1 << 16)
#define CL_CHANNEL_2_INTELFPGA (2 << 16)
#define CL_CHANNEL_3_INTELFPGA (3 << 16)
#define CL_CHANNEL_4_INTELFPGA (4 << 16)
#define CL_CHANNEL_5_INTELFPGA (5 << 16)
#define CL_CHANNEL_6_INTELFPGA (6 << 16)
#define CL_CHANNEL_7_INTELFPGA (7 << 16)
#define CL_MEM_HETEROGENEOUS_INTELFPGA (1 << 19)

/* Their names in older releases of the SDK. */
#define CL_MEM_BANK_AUTO_ALTERA CL_CHANNEL_AUTO_INTELFPGA
#define CL_MEM_BANK_1_ALTERA CL_CHANNEL_1_INTELFPGA
#define CL_MEM_BANK_2_ALTERA CL_CHANNEL_2_INTELFPGA
#define CL_MEM_BANK_3_ALTERA CL_CHANNEL_3_INTELFPGA
#define CL_MEM_BANK_4_ALTERA CL_CHANNEL_4_INTELFPGA
#define CL_MEM_BANK_5_ALTERA CL_CHANNEL_5_INTELFPGA
#define CL_MEM_BANK_6_ALTERA CL_CHANNEL_6_INTELFPGA
#define CL_MEM_BANK_7_ALTERA CL_CHANNEL_7_INTELFPGA
#define CL_MEM_HETEROGENEOUS_ALTERA CL_MEM_HETEROGENEOUS_INTELFPGA

/* Context properties that say how to program a board. Tandem accepts and ignores them. */
#define CL_CONTEXT_COMPILER_MODE_INTELFPGA 0x40F0
#define CL_CONTEXT_PROGRAM_EXE_LIBRARY_ROOT_INTELFPGA 0x40F1
#define CL_CONTEXT_COMPILER_MODE_OFFLINE_INTELFPGA 0
#define CL_CONTEXT_COMPILER_MODE_OFFLINE_CREATE_EXE_LIBRARY_INTELFPGA 1
#define CL_CONTEXT_COMPILER_MODE_OFFLINE_USE_EXE_LIBRARY_INTELFPGA 2
#define CL_CONTEXT_COMPILER_MODE_PRELOADED_BINARY_ONLY_INTELFPGA 3

/* Host pipes. Get the functions from clGetExtensionFunctionAddressForPlatform. */
#define CL_PIPE_FULL (-1111)
#define CL_PIPE_EMPTY (-1112)

typedef cl_int(CL_API_CALL *clReadPipeIntelFPGA_fn)(cl_mem pipe, void *packet);
typedef cl_int(CL_API_CALL *clWritePipeIntelFPGA_fn)(cl_mem pipe, const void *packet);
typedef void *(CL_API_CALL *clMapHostPipeIntelFPGA_fn)(cl_mem pipe, cl_map_flags flags, size_t size, size_t *mapped,
                                                       cl_int *error);
typedef cl_int(CL_API_CALL *clUnmapHostPipeIntelFPGA_fn)(cl_mem pipe, void *mapping, size_t size, size_t *unmapped);

#endif
