//! Everything that is particular to the operating system or the processor.

mod affinity;
mod allocation;
mod fork;
mod host;
mod library;
mod streaming;
mod threads;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;

pub(crate) use self::affinity::{Pinned, unpin};
pub use self::allocation::Allocation;
pub(crate) use self::fork::PerProcess;
pub use self::fork::{before_any_fork, process_generation};
pub use self::host::{Host, Processor, host, processor};
pub(crate) use self::library::{build_id, own_path};
pub(crate) use self::streaming::copy_past_caches;
pub use self::threads::{now, thread_time};
pub(crate) use self::threads::{others_are_at_work, process_time};

/// The stack of every thread that compiles or runs kernels. Only the pages that are touched cost memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Whether the process has memory at an address.
pub fn is_mapped(address: usize) -> bool {
    // SAFETY: neither call touches the memory, and an asynchronous `msync` only looks for its mapping.
    unsafe {
        let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        libc::msync(page as *mut libc::c_void, 1, libc::MS_ASYNC) == 0
    }
}

/// Waits briefly for `ready` without going to sleep, from which waking takes tens of microseconds.
pub fn linger(limit: Duration, mut ready: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    loop {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        // Yielding would hand a whole time slice to other processes. With one core, waiting only holds things up.
        if start.elapsed() > limit || host().cores == 1 {
            return false;
        }
    }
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
    // SAFETY: both addresses are of locals, and the caller restores the mode that it found.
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
    // SAFETY: the caller restores the mode that it found.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack)) };
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_float_mode(mode: u64) -> u64 {
    mode
}

pub(crate) fn user() -> u32 {
    // SAFETY: the call has no arguments, and cannot fail.
    unsafe { libc::geteuid() }
}

/// Writing past this would kill the process.
pub(crate) fn max_file_bytes() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(function) };
}
