//! The processors that a thread may run on.

use std::mem::zeroed;
use std::sync::OnceLock;

/// What the process had before any thread was pinned. Compute unit `n` is the `n`th of these.
static ALLOWED: OnceLock<libc::cpu_set_t> = OnceLock::new();

/// Keeps this thread to some compute units, until it is dropped.
pub(crate) struct Pinned(libc::cpu_set_t);

impl Pinned {
    pub fn to(units: &[usize]) -> Self {
        let all = ALLOWED.get_or_init(|| of_thread(std::process::id() as libc::pid_t));
        // SAFETY: all zeros is the empty set, and the numbers are below the size of a set.
        let chosen = unsafe {
            let allowed = (0..libc::CPU_SETSIZE as usize).filter(|&processor| libc::CPU_ISSET(processor, all));
            let mut chosen = zeroed();
            allowed
                .enumerate()
                .filter(|(unit, _)| units.contains(unit))
                .for_each(|(_, cpu)| libc::CPU_SET(cpu, &mut chosen));
            chosen
        };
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

/// For a new thread, which has the processors of whichever one started it.
pub(crate) fn unpin() {
    ALLOWED.get().inspect(|all| set(all));
}

/// Empty if the system does not tell, which [`set`] then refuses.
fn of_thread(thread: libc::pid_t) -> libc::cpu_set_t {
    // SAFETY: the set is writable, and has this size.
    unsafe {
        let mut processors = zeroed();
        libc::sched_getaffinity(thread, size_of::<libc::cpu_set_t>(), &mut processors);
        processors
    }
}

fn set(processors: &libc::cpu_set_t) {
    // SAFETY: the set has this size.
    unsafe { libc::sched_setaffinity(0, size_of_val(processors), processors) };
}
