//! Answers non-blocking calls as a board would in the cycle in which they are made.

use tandem_pipes::End;

use super::Timeline;

/// A channel that lacks its other end is polled again at once, until it has been quiet for this many times as long.
const QUIET_SHARE: u64 = 64;

/// To a non-blocking call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// This many transfers at this end will succeed, whenever they are tried. That holds until a kernel is connected.
    Yes(u64),
    /// It will succeed in a later cycle.
    NotYet,
    No,
    /// The other end has yet to reach this cycle.
    Undecided(u64),
}

impl Timeline {
    /// Whether a non-blocking call succeeds, `cycles` after the kernel's last step.
    #[inline]
    pub fn poll(&mut self, number: u32, cycles: u64, channel: u32, end: End) -> Answer {
        self.stop_cruising();
        self.has_polled = true;
        let kernel = &mut self.kernels[number as usize];
        kernel.clock.now += cycles;
        kernel.untraced += cycles;
        let channel = &mut self.channels[channel as usize];
        let cycle = kernel.clock.now.max(channel.fifo.next[end as usize]);
        // A write shows in the next cycle, and a read in its own.
        let is_past = |&peer: &u32| {
            let peer = &self.kernels[peer as usize];
            peer.launch.is_some() && !peer.rewinds && peer.clock.now + u64::from(end == End::Read) > cycle
        };
        let answer = match channel.fifo.is_decided(end) {
            _ if channel.report.external => return Answer::Yes(u64::MAX),
            true if channel.fifo.allowed(end) <= cycle => {
                // Another kernel at this end might make the first transfer sooner.
                let is_alone = channel.users[end as usize].len() == 1;
                return Answer::Yes(if is_alone { channel.fifo.due(end, cycle) } else { 1 });
            }
            true => Answer::NotYet,
            false if cycle < channel.horizons[end as usize] => Answer::No,
            false if matches!(&channel.users[end.other() as usize][..], [peer] if is_past(peer)) => Answer::No,
            false => return Answer::Undecided(cycle),
        };
        channel.failures[end as usize] += 1;
        answer
    }

    /// Has an undecided poll fail, because it is the earliest and no kernel can go on.
    pub fn refuse(&mut self, channel: u32, end: End, cycle: u64) {
        let channel = &mut self.channels[channel as usize];
        let is_absent =
            channel.users[end.other() as usize].iter().all(|&peer| self.kernels[peer as usize].launch.is_none());
        let quiet = if is_absent { cycle.saturating_sub(channel.fifo.next[end as usize]) } else { 0 };
        channel.horizons[end as usize] = cycle + 1 + quiet / QUIET_SHARE;
    }
}
