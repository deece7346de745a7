//! The functions that kernels call.
//!
//! They run on the kernel's stack, which may be dropped while they are suspended, so they own nothing at that time.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::os;

use super::stopwatch::{flush, poll};
use super::task::Task;
use crate::job::Outside;
use crate::lower::{Site, SiteKind};

/// The outside may never make a kernel wait, so it gives way after this many transfers.
const TRANSFERS_PER_TURN: u64 = 256;
const GATHERING_PER_PACKET: Duration = Duration::from_nanos(100);
const LARGEST_BATCH: u64 = 200;

/// Kernels find hooks in a table in their task, so that their code holds no address and can be cached.
#[derive(Clone, Copy)]
pub enum Hook {
    Block,
    CheckIndex,
    GiveWay,
    Shuffle,
    Transfer,
    Finish,
    Flush,
    Poll,
}

/// In the order of [`Hook`].
pub type Table = [*const (); 8];

pub const TABLE: Table =
    [block as _, check_index as _, give_way as _, shuffle as _, transfer as _, finish as _, flush as _, poll as _];

/// What a kernel did since it last gave way.
pub mod did {
    pub const MOVE: u64 = 1;
    pub const FAIL_TO_READ: u64 = 1 << 1;
    pub const FAIL_TO_WRITE: u64 = 1 << 2;
    /// To memory that others can see.
    pub const STORE: u64 = 1 << 3;
    /// In a way that the hash of its state does not show.
    pub const CHANGE_STATE: u64 = 1 << 4;
}

/// Waits until the other end of a ring has moved a packet. The caller looks again.
pub extern "C" fn block(task: &Task, ring: Ring, site: usize) {
    task.waits_at(site, ring.address());
    if task.has_cut_rings.get() || ring.capacity() == 0 || !ring.waiter().load(Relaxed).is_null() {
        return block_with_care(task, ring, site);
    }
    await_wake(task, ring);
}

#[inline(always)]
fn await_wake(task: &Task, ring: Ring) {
    task.block_on(ring);
    task.engine().pass(task);
}

/// A ring has room for one waiter. If several kernels share an end, the others poll.
#[cold]
#[inline(never)]
extern "C" fn block_with_care(task: &Task, ring: Ring, site: usize) {
    check_index(task, ring, site);
    if task.cut_rings.borrow().contains(&ring.address()) {
        task.engine().wait_afar(task);
        task.engine().pass(task);
    } else if ring.waiter().load(Relaxed).is_null() {
        await_wake(task, ring);
    } else {
        wait_in_vain(task, ring);
    }
}

pub extern "C" fn check_index(task: &Task, ring: Ring, site: usize) {
    if ring.capacity() == 0 {
        task.fail(site, task.job.circuit.describe_stray_index(ring));
    }
}

/// The first pause at a transfer counts as progress, because the kernel may have worked on its way there.
fn wait_in_vain(task: &Task, ring: Ring) {
    let arrival = (ring.address(), ring.traffic() + task.works.get());
    let fresh = task.arrival.replace(arrival) != arrival;
    pause(task, fresh, Some(0));
}

/// The back edge of a loop that polls. `state` is the hash of what steers the kernel.
pub extern "C" fn give_way(task: &Task, site: usize, actions: u64, state: u64) {
    let worked = task.is_early.take() | (actions & (did::MOVE | did::STORE) != 0);
    task.works.set(task.works.get() + u64::from(worked));
    task.waits_at(site, 0);
    pause(task, worked, (actions & did::CHANGE_STATE == 0).then_some(state.wrapping_add(site as u64)));
}

fn pause(task: &Task, worked: bool, state: Option<u64>) {
    let engine = task.engine();
    let progress = engine.progress() + u64::from(worked);
    if !worked {
        engine.count_as_vain();
    }
    engine.rouse_after(progress);
    if task.goes_in_circles(progress, state) {
        engine.rest(task);
    } else {
        engine.push(task);
    }
    engine.pass(task);
}

/// Comes before each transfer if there is a seed.
pub extern "C" fn shuffle(task: &Task) {
    let engine = task.engine();
    if engine.burst.replace(engine.burst.get().saturating_sub(1)) == 0 {
        engine.count_as_vain();
        engine.push(task);
        engine.pass(task);
    }
}

/// A transfer that may involve a file or another thread. Gives whether the packet moved.
///
/// # Safety
/// `packet` has the size of the site's transfer.
pub unsafe extern "C" fn transfer(task: &Task, ring: Ring, site: usize, packet: *mut u8) -> u64 {
    let SiteKind::Transfer { end, bytes, blocking } = task.job.code.sites[site].kind else { return 0 };
    // SAFETY: as the caller promises.
    let packet = unsafe { std::slice::from_raw_parts_mut(packet, bytes as usize) };
    check_index(task, ring, site);
    loop {
        let outside = transfer_outside(task, ring, end, packet).unwrap_or_else(|reason| task.fail(site, reason));
        if outside.unwrap_or_else(|| transfer_inside(task, ring, end, packet)) {
            task.works.set(task.works.get() + 1);
            if task.works.get().is_multiple_of(TRANSFERS_PER_TURN) {
                pause(task, true, None);
            }
            return 1;
        }
        if !blocking {
            return 0;
        }
        if outside.is_none() {
            block(task, ring, site);
        } else if !let_packets_gather(task) {
            task.waits_at(site, ring.address());
            wait_in_vain(task, ring);
        }
    }
}

/// A kernel that follows another thread packet by packet slows both, as each packet takes cache lines from one core to
/// the other. So it stays away for about twice as long as its last batch took to come. Says whether it did.
fn let_packets_gather(task: &Task) -> bool {
    let batch = task.works.get() - task.works_at_miss.replace(task.works.get());
    let gathers = batch > 1 && task.engine().is_idle();
    if gathers {
        os::linger(GATHERING_PER_PACKET * batch.min(LARGEST_BATCH) as u32, || false);
    }
    gathers
}

/// `None` if both ends of the ring are kernels of this scheduler.
fn transfer_outside(task: &Task, ring: Ring, end: End, packet: &mut [u8]) -> Result<Option<bool>, String> {
    let waker = task.engine().waker.as_ref();
    Ok(match task.job.outside(ring, end) {
        Some(Outside::File(file)) => {
            let attempt = |packet: &mut [u8]| file.lock().transfer(packet);
            // The design may be reading a file that it writes.
            Some(attempt(packet)? || end == End::Read && task.job.circuit.flush_files() && attempt(packet)?)
        }
        Some(Outside::Stream(stream)) => Some(stream.transfer(end, packet, waker)),
        None => Pipe::shared(ring).map(|pipe| pipe.transfer_or_watch(end, packet, waker)),
    })
}

fn transfer_inside(task: &Task, ring: Ring, end: End, packet: &mut [u8]) -> bool {
    // SAFETY: only this scheduler uses a ring that is not shared, and then one thread has each end.
    let moved = unsafe { ring.transfer(end, packet) };
    if moved {
        // SAFETY: a task is unblocked before it is dropped.
        let waiter = unsafe { ring.waiter().swap(ptr::null_mut(), Relaxed).cast::<Task>().as_ref() };
        waiter.inspect(|waiter| task.engine().push(waiter));
    }
    moved
}

/// Ends a task whose kernel has returned or stopped.
pub extern "C" fn finish(task: &Task) -> ! {
    task.failure.set(tandem_services::take_failure());
    flush_files(task);
    task.engine().leave(task)
}

/// The output files of a kernel are complete when its event is.
fn flush_files(task: &Task) {
    for link in task.job.links.iter().filter(|link| link.end == End::Write) {
        let Outside::File(file) = &link.outside else { continue };
        let writes = |site: &Site| matches!(site.kind, SiteKind::Transfer { end: End::Write, .. });
        let Some(site) = task.job.code.sites.iter().position(writes) else { return };
        task.waits_at(site, link.rings.start);
        loop {
            let flushed = file.lock().flush();
            if flushed.unwrap_or_else(|reason| task.fail(site, reason)) {
                break;
            }
            pause(task, false, Some(0));
        }
    }
}
