//! The library that registers the FPGA emulator.
