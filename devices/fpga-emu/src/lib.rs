//! The FPGA emulator: kernels as coroutines on bounded channels.
