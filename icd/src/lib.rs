//! The OpenCL API: the core library behind both shims.
//!
//! The functions in [`api`] validate and delegate to the runtime. They are safe Rust: [`export`] wraps each in a C
//! function that converts its arguments to the types of [`ffi`] and [`handle`], catches panics and reports errors.

mod api;
mod dispatch;
mod export;
mod ffi;
mod handle;
mod identity;
mod info;
mod registration;
