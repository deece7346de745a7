//! Pipes between a kernel and the host, or a kernel of another program.
//!
//! SYCL programs count on these having no capacity: they write all their input before they launch the reader.

use std::collections::VecDeque;
use std::io::Read;
use std::task::Waker;

use parking_lot::Mutex;

use crate::End;
use crate::pipe::Watchers;

/// A kernel that writes for ever must still come to a stop.
const KERNEL_LIMIT: usize = 64 << 20;

#[derive(Default)]
pub struct Stream(Mutex<(VecDeque<u8>, Watchers)>);

impl Stream {
    /// Moves one packet if it can. If not, `waker` learns when that may have changed.
    /// A write without a waker always succeeds.
    pub fn transfer(&self, end: End, packet: &mut [u8], waker: Option<&Waker>) -> bool {
        let mut state = self.0.lock();
        let (bytes, watchers) = &mut *state;
        let moved = match end {
            End::Read => bytes.len() >= packet.len() && bytes.read_exact(packet).is_ok(),
            End::Write if waker.is_some() && bytes.len() >= KERNEL_LIMIT => false,
            End::Write => {
                bytes.extend(&*packet);
                true
            }
        };
        let woken = watchers.after_attempt(moved, waker);
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        moved
    }
}
