//! Getting programs to find Tandem: installing it, the variables for a shell, and finding out what is wrong.

pub mod config;
pub mod doctor;
pub mod install;
pub mod layout;
mod ledger;
pub mod libraries;
mod loader;
pub mod shell;
mod sycl;
mod trial;
mod vendors;

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
