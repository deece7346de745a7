//! Drives an installation as applications and users do.
//!
//! Needs an ICD loader, `clinfo` and a C compiler with the OpenCL headers. `TANDEM_TEST_LOADERS` may list further
//! folders that hold a `libOpenCL.so.1`, such as the Khronos loader's.

#[macro_use]
mod host;

mod cache;
mod channels;
mod checks;
mod deadlocks;
mod events;
mod extensions;
mod formats;
mod guest;
mod install;
mod manual;
mod memory;
mod programs;
mod random_designs;
mod registration;
mod sdk;
mod settings;
mod spirv;
mod teams;
mod timed;
mod tools;
