//! What the threads of this process are doing.

use std::fs;
use std::time::Duration;

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Nanoseconds on the clock of event profiling and the timer queries.
pub fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).as_nanos() as u64
}

/// The processor time that the calling thread has had.
pub fn thread_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The processor time that all threads have had.
pub(crate) fn process_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Whether a thread besides the caller runs, or only waits for a processor or a disk.
pub(crate) fn others_are_at_work() -> bool {
    let is_at_work = |thread: &fs::DirEntry| {
        let status = fs::read(thread.path().join("stat")).unwrap_or_default();
        // The state follows the name, which is in parentheses and may hold any byte.
        matches!(status.rsplit(|&byte| byte == b')').next(), Some([b' ', b'R' | b'D', ..]))
    };
    fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter(is_at_work).nth(1).is_some()
}
