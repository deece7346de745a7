//! Keeps the host's threads and our work from harming each other: stacks, panics and the floating-point mode.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use corosensei::stack::DefaultStack;

/// The stack of every thread that compiles or runs kernels. Only the pages that are touched cost memory.
pub const STACK_BYTES: usize = 64 << 20;

/// For a thread of ours, which inherits the processors and the floating-point mode of whichever one started it.
pub(crate) fn reset_new_thread() {
    super::affinity::unpin();
    swap_float_mode(DEFAULT_FLOAT_MODE);
}

/// Runs `work` safely on a thread that may be the application's: on a large stack, in the default floating-point
/// mode, and with a panic turned into its message.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    thread_local!(static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) });
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let mut stack =
        spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok).map_err(|error| format!("no stack: {error}"))?;
    let mode = swap_float_mode(DEFAULT_FLOAT_MODE);
    let outcome = corosensei::on_stack(&mut stack, || catch_panic(work));
    swap_float_mode(mode);
    _ = SPARE.try_with(|spare| spare.set(Some(stack)));
    outcome?
}

/// Has the processor take denormal operands and results for zero, which spares it slow steps. `work` must not unwind.
pub fn without_denormals(work: impl FnOnce()) {
    let mode = swap_float_mode(DEFAULT_FLOAT_MODE | FLUSH_DENORMALS);
    work();
    swap_float_mode(mode);
}

pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("internal error in Tandem: {}", text.unwrap_or("a panic without a message"))
    })
}

const DEFAULT_FLOAT_MODE: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };
const FLUSH_DENORMALS: u64 = if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };

#[cfg(target_arch = "x86_64")]
fn swap_float_mode(mode: u64) -> u64 {
    const STATUS_FLAGS: u32 = 0x3f;
    let (mut old, new) = (0u32, mode as u32);
    // SAFETY: both addresses are of locals, and the new mode is the default, or the caller restores the old one.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", in(reg) &mut old, options(nostack));
        if (old ^ new) & !STATUS_FLAGS != 0 {
            std::arch::asm!("ldmxcsr [{}]", in(reg) &new, options(nostack));
        }
    }
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap_float_mode(mode: u64) -> u64 {
    let old;
    // SAFETY: the new mode is the default, or the caller restores the old one.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack)) };
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_float_mode(mode: u64) -> u64 {
    mode
}
