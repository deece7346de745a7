//! Lets a kernel fail its launch. The kernel stops by itself, and the device asks afterwards.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use crate::HostFunction;

thread_local! {
    static FAILURE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The first failure of the kernel code that this thread has run since it last asked.
pub fn take_failure() -> Option<String> {
    FAILURE.take()
}

pub fn lookup(name: &str) -> Option<HostFunction> {
    match name {
        "fail" => Some(fail),
        "assert_fail" => Some(assert_fail),
        "unset" => Some(unset),
        _ => None,
    }
}

pub fn record(message: impl FnOnce() -> String) {
    FAILURE.with_borrow_mut(|failure| _ = failure.get_or_insert_with(message));
}

/// # Safety
/// The address is null, or that of a string that ends in a zero.
unsafe fn text(address: u64) -> String {
    // SAFETY: the caller's promise.
    let text = (address != 0).then(|| unsafe { CStr::from_ptr(address as *const c_char) });
    text.map_or("?".into(), CStr::to_string_lossy).into_owned()
}

unsafe extern "C" fn fail(message: u64, _: u64, _: u64, _: u64, _: u64, _: u64) -> u64 {
    // SAFETY: the compiler passes a string.
    record(|| unsafe { text(message) });
    0
}

/// The first value of a variable that the checks follow, where they do not run.
extern "C" fn unset(_: u64, _: u64, _: u64, _: u64, _: u64, _: u64) -> u64 {
    0
}

unsafe extern "C" fn assert_fail(condition: u64, file: u64, line: u64, function: u64, _: u64, _: u64) -> u64 {
    record(|| {
        // SAFETY: `assert` passes strings.
        let [condition, file, function] = [condition, file, function].map(|address| unsafe { text(address) });
        format!("{file}:{line}: assertion `{condition}` failed in `{function}`")
    });
    0
}
