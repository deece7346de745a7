//! The library that registers the CPU device.
