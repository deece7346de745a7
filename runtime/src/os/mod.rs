//! Everything that is particular to the operating system or the processor.

mod affinity;
mod allocation;
mod fork;
mod guard;
mod host;
mod library;
mod streaming;
mod threads;

use std::time::{Duration, Instant};

pub(crate) use self::affinity::Pinned;
pub use self::allocation::Allocation;
pub(crate) use self::fork::PerProcess;
pub use self::fork::{before_any_fork, process_generation};
pub(crate) use self::guard::reset_new_thread;
pub use self::guard::{STACK_BYTES, catch_panic, guarded, without_denormals};
pub use self::host::{Host, Processor, host, processor};
pub(crate) use self::library::{build_id, own_path};
pub(crate) use self::streaming::copy_past_caches;
pub use self::threads::{now, thread_time};
pub(crate) use self::threads::{others_are_at_work, process_time};

/// Whether the process has memory at an address.
pub fn is_mapped(address: usize) -> bool {
    let page = address & !(host::sysconf(libc::_SC_PAGESIZE) as usize - 1);
    // SAFETY: an asynchronous `msync` only looks for the mapping, and touches no memory.
    unsafe { libc::msync(page as *mut libc::c_void, 1, libc::MS_ASYNC) == 0 }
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
