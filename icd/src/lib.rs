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

/// The `tandem` command, of type [`tandem_shim::Main`]. The C library gives every library the process's arguments.
#[cfg(feature = "command")]
#[unsafe(no_mangle)]
extern "C" fn tandem_main() -> u8 {
    let status = std::panic::catch_unwind(tandem::main).ok();
    _ = std::io::Write::flush(&mut std::io::stdout());
    // An `ExitCode` does not tell its number, and can only be compared.
    (0..=u8::MAX).find(|&number| status == Some(number.into())).unwrap_or(u8::MAX)
}
