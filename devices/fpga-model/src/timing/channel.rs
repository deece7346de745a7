//! One channel in modelled time, and what it has cost its two ends.

use tandem_pipes::End;

use super::clock::Fifo;
use super::kernel::Kernel;
use super::series::Series;
use crate::report;

#[derive(Default)]
pub struct Channel {
    pub fifo: Fifo,
    /// By [`End`], as are the arrays below.
    pub stalls: [u64; 2],
    /// Of the packets that have passed.
    pub history: [Series<u64>; 2],
    pub failures: [u64; 2],
    /// Polls before this cycle fail without asking.
    pub horizons: [u64; 2],
    pub users: [Vec<u32>; 2],
    pub is_elastic: bool,
    pub report: report::Channel,
}

impl Channel {
    /// With the packets that nobody has read.
    pub fn peak(&self) -> u64 {
        self.report.peak.max(self.report.depth.min(self.fifo.fill()))
    }

    /// Stalls the kernel until the channel lets it make the transfer.
    #[inline(always)]
    pub fn transfer(&mut self, kernel: &mut Kernel, end: End, stages: u64) {
        let now = kernel.clock.now;
        let (packet, fifo) = (self.fifo.counts[end as usize], &mut self.fifo);
        if !fifo.is_decided(end) {
            // The other end is outside, and is taken to keep up.
            fifo.counts[end.other() as usize] += 1;
            self.report.external = true;
        }
        let allowed = fifo.allowed(end);
        // A packet found the channel fuller than ever if the one `peak` before it had not left.
        let peak = &mut self.report.peak;
        if end == End::Read && *peak < self.report.depth && (*peak == 0 || fifo.stamp(packet - *peak) >= allowed) {
            *peak += 1;
        }
        let cycle = fifo.transfer(end, now.max(allowed), stages);
        if cycle > now {
            self.stalls[end as usize] += cycle - now;
            kernel.wait(cycle, end as usize);
        }
        self.history[end as usize].reach(cycle + stages + 1, |_| packet);
    }

    pub fn summary(&self, kernels: &[Kernel]) -> report::Channel {
        let [readers, writers] = self
            .users
            .each_ref()
            .map(|users| users.iter().map(|&user| kernels[user as usize].report.name.clone()).collect());
        let ([read_stall_cycles, write_stall_cycles], [failed_reads, failed_writes]) = (self.stalls, self.failures);
        let peak = if self.report.external { 0 } else { self.peak() };
        let elements = self.fifo.counts[End::Write as usize];
        report::Channel {
            writers,
            readers,
            peak,
            elements,
            read_stall_cycles,
            write_stall_cycles,
            failed_reads,
            failed_writes,
            ..self.report.clone()
        }
    }

    pub fn fill_by_step(&self, step: u64, end: u64) -> Vec<u64> {
        let fill = |cycle| {
            let [read, written] = [0, 1].map(|end| self.history[end].at(cycle).unwrap_or(self.fifo.counts[end]));
            if self.report.external { 0 } else { written.saturating_sub(read).min(self.report.depth) }
        };
        (0..=end).step_by(step as usize).map(fill).collect()
    }
}
