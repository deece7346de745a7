//! Pipes between a kernel and the host, or a kernel of another program.
//!
//! SYCL programs count on these having no capacity: they write all their input before they launch the reader.

use std::collections::VecDeque;
use std::io::Read;
use std::task::Waker;

use parking_lot::Mutex;

use crate::End;
use crate::watchers::Watchers;

/// A kernel that writes for ever must still come to a stop.
const KERNEL_LIMIT: usize = 32 << 20;

/// Each end has a buffer of its own. The reader takes all that was written at once, so the two seldom meet at a lock.
#[derive(Default)]
pub struct Stream {
    written: Buffer,
    taken: Buffer,
    /// By [`End`].
    watchers: [Watchers; 2],
}

#[derive(Default)]
#[repr(align(128))]
struct Buffer(Mutex<VecDeque<u8>>);

impl Stream {
    /// Moves one packet if it can. If not, `waker` learns when that may have changed.
    /// A write without a waker always succeeds.
    pub fn transfer(&self, end: End, packet: &mut [u8], waker: Option<&Waker>) -> bool {
        self.watchers[end as usize].attempt(waker, || match end {
            End::Read => self.read(packet),
            End::Write => self.write(packet, if waker.is_some() { KERNEL_LIMIT } else { usize::MAX }),
        })
    }

    fn read(&self, packet: &mut [u8]) -> bool {
        let mut taken = self.taken.0.lock();
        let mut made_room = false;
        if taken.len() < packet.len() {
            let mut written = self.written.0.lock();
            made_room = written.len() >= KERNEL_LIMIT;
            if taken.is_empty() { std::mem::swap(&mut *taken, &mut *written) } else { taken.append(&mut written) }
        }
        let moved = taken.len() >= packet.len() && taken.read_exact(packet).is_ok();
        drop(taken);
        if made_room {
            self.watchers[End::Write as usize].wake();
        }
        moved
    }

    fn write(&self, packet: &[u8], limit: usize) -> bool {
        let mut written = self.written.0.lock();
        if written.len() >= limit {
            return false;
        }
        written.extend(packet);
        drop(written);
        self.watchers[End::Read as usize].wake();
        true
    }
}
