//! The processors that a thread may run on.

use std::sync::OnceLock;

/// What the process had before any thread was pinned. Compute unit `n` is the `n`th of these.
static ALLOWED: OnceLock<libc::cpu_set_t> = OnceLock::new();

/// Keeps this thread to some compute units, until it is dropped.
pub(crate) struct Pinned(libc::cpu_set_t);

impl Pinned {
    pub fn to(units: &[usize]) -> Self {
        let all = ALLOWED.get_or_init(|| of_thread(std::process::id() as libc::pid_t));
        // SAFETY: the numbers are below the size of a set.
        let allowed = (0..libc::CPU_SETSIZE as usize).filter(|&processor| unsafe { libc::CPU_ISSET(processor, all) });
        let mut chosen = empty_set();
        for (_, processor) in allowed.enumerate().filter(|(unit, _)| units.contains(unit)) {
            // SAFETY: as above.
            unsafe { libc::CPU_SET(processor, &mut chosen) };
        }
        let before = of_thread(0);
        set(&chosen);
        Self(before)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        set(&self.0);
    }
}

/// Lets this thread run on all compute units again.
pub(super) fn unpin() {
    if let Some(all) = ALLOWED.get() {
        set(all);
    }
}

fn empty_set() -> libc::cpu_set_t {
    // SAFETY: a set is an array of bits.
    unsafe { std::mem::zeroed() }
}

/// Empty if the system does not tell, which [`set`] then refuses.
fn of_thread(thread: libc::pid_t) -> libc::cpu_set_t {
    let mut processors = empty_set();
    // SAFETY: the set is writable, and has this size.
    unsafe { libc::sched_getaffinity(thread, size_of_val(&processors), &mut processors) };
    processors
}

fn set(processors: &libc::cpu_set_t) {
    // SAFETY: the set has this size.
    unsafe { libc::sched_setaffinity(0, size_of_val(processors), processors) };
}
