//! The arithmetic of modelled time, which a run and its replays share.
//!
//! A kernel makes its transfers in program order, at the cycle in which their iteration enters the pipeline. A packet
//! can be read one cycle after the stages that lie before its write. Until then it is in the writer's pipeline, which
//! holds such packets as the channel itself does.

use tandem_pipes::End;

/// What a kernel logs. Generated code writes these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Step {
    /// Since the kernel's last step, if it does not stall.
    pub cycles: u64,
    /// An action, and above it an amount.
    pub detail: u64,
    pub kernel: u32,
    /// A channel, or a register of the kernel.
    pub operand: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Action {
    Read,
    /// The amount is the stages before it.
    Write,
    /// The amount is bytes of global memory.
    Memory,
    /// Registers hold cycles, which lets loops overlap: the clock goes on to one, or back to one.
    Wait,
    Restore,
    /// The register gets the clock plus the amount, or the later of the two.
    Save,
    Raise,
    /// Only in traces. The amount numbers the launch.
    Launch,
    Finish,
}

impl Action {
    pub const BITS: u64 = 8;

    pub fn detail(self, amount: u64) -> u64 {
        self as u64 | amount << Self::BITS
    }
}

impl Step {
    pub(super) fn of_memory(kernel: u32, cycles: u64, bytes: u64) -> Self {
        Self { cycles, detail: Action::Memory.detail(bytes), kernel, operand: 0 }
    }

    #[inline]
    pub(super) fn action(&self) -> Action {
        Action::from_repr(self.detail as u8).unwrap_or(Action::Memory)
    }

    #[inline]
    pub(super) fn amount(&self) -> u64 {
        self.detail >> Action::BITS
    }
}

#[derive(Clone, Default)]
pub struct Clock {
    pub now: u64,
    pub registers: Vec<u64>,
}

/// Makes a number grow by as much again as it has, so many times.
pub fn project(now: &mut u64, then: u64, times: u64) {
    *now += times * now.saturating_sub(then);
}

impl Clock {
    /// Whether it is as `before`, only later. Registers that are out of use stay behind.
    pub fn repeats(&self, before: &Self) -> bool {
        let fits =
            |(&now, &then): (&u64, &u64)| now == then || now.wrapping_sub(then) == self.now.wrapping_sub(before.now);
        self.now >= before.now
            && self.registers.len() == before.registers.len()
            && self.registers.iter().zip(&before.registers).all(fits)
    }

    /// Repeats what has happened since `before`.
    pub fn project(&mut self, before: &Self, times: u64) {
        project(&mut self.now, before.now, times);
        self.registers.iter_mut().zip(&before.registers).for_each(|(now, &then)| project(now, then, times));
    }

    /// Takes a step on a register.
    pub fn apply(&mut self, step: &Step) {
        let index = step.operand as usize;
        self.registers.resize(self.registers.len().max(index + 1), 0);
        let register = &mut self.registers[index];
        match step.action() {
            Action::Wait => self.now = self.now.max(*register),
            Action::Restore => self.now = *register,
            Action::Save => *register = self.now + step.amount(),
            _ => *register = self.now.max(*register),
        }
    }
}

#[derive(Clone, Default)]
pub struct Fifo {
    /// For packet `n`, at `n` modulo the length: when it can be read, and once it is, when that was.
    pub stamps: Vec<u64>,
    /// By [`End`]: the packets that have passed, and the first cycle in which another can.
    pub counts: [u64; 2],
    pub next: [u64; 2],
    /// The depth, and the packets in the writer's pipeline.
    pub room: u64,
}

impl Fifo {
    /// The stamps of at least the last `kept` packets stay.
    pub fn new(room: u64, kept: u64) -> Self {
        Self { stamps: vec![0; kept.next_power_of_two() as usize], room, ..Self::default() }
    }

    #[inline]
    pub fn fill(&self) -> u64 {
        self.counts[End::Write as usize] - self.counts[End::Read as usize]
    }

    /// Whether the transfer that the next one at this end waits for has been made.
    #[inline]
    pub fn is_decided(&self, end: End) -> bool {
        if end == End::Read { self.fill() > 0 } else { self.fill() < self.room }
    }

    #[inline]
    pub fn stamp(&self, packet: u64) -> u64 {
        self.stamps[packet as usize & (self.stamps.len() - 1)]
    }

    /// When the other end allows the next transfer. A place is free in the very cycle in which it is read.
    #[inline]
    pub fn allowed(&self, end: End) -> u64 {
        self.stamp(self.counts[end as usize].wrapping_sub(if end == End::Write { self.room } else { 0 }))
    }

    /// How many transfers at this end the other end allows, if one were made in each cycle from `cycle` on.
    #[inline]
    pub fn due(&self, end: End, cycle: u64) -> u64 {
        let [read, written] = self.counts;
        let (first, decided) = match end {
            End::Read => (read, self.fill()),
            End::Write => (written.wrapping_sub(self.room), self.room - self.fill()),
        };
        (0..decided).find(|&ahead| self.stamp(first.wrapping_add(ahead)) > cycle + ahead).unwrap_or(decided)
    }

    /// By [`End`], how much later it is than `before`.
    pub fn shifts(&self, before: &Self) -> [u64; 2] {
        [0, 1].map(|end| self.next[end] - before.next[end])
    }

    /// Whether it is as full as `before`, and the stamps of the last `packets` have moved on as the writer has.
    pub fn has_shifted(&self, before: &Self, packets: u64) -> bool {
        let stamp = |fifo: &Self, back| fifo.stamp(fifo.counts[End::Write as usize].wrapping_sub(back));
        let shift = self.shifts(before)[End::Write as usize];
        self.fill() == before.fill() && (1..=packets).rev().all(|back| stamp(self, back) == stamp(before, back) + shift)
    }

    /// Whether it is as `before`, only later.
    pub fn repeats(&self, before: &Self) -> bool {
        let [read, write] = self.shifts(before);
        self.counts == before.counts || read == write && self.has_shifted(before, self.room)
    }

    /// Repeats what has happened since `before`.
    pub fn project(&mut self, before: &Self, times: u64) {
        let (shift, packets) = (self.shifts(before)[End::Write as usize], self.counts[0] - before.counts[0]);
        self.stamps.iter_mut().for_each(|stamp| *stamp += times * shift);
        let turn = (times * packets) as usize % self.stamps.len();
        self.stamps.rotate_right(turn);
        for end in [0, 1] {
            project(&mut self.next[end], before.next[end], times);
            project(&mut self.counts[end], before.counts[end], times);
        }
    }

    /// Makes a transfer in the first cycle from `earliest` on in which this end is free, and gives that cycle.
    #[inline]
    pub fn transfer(&mut self, end: End, earliest: u64, stages: u64) -> u64 {
        let cycle = earliest.max(self.next[end as usize]);
        let slot = self.counts[end as usize] as usize & (self.stamps.len() - 1);
        self.stamps[slot] = if end == End::Write { cycle + stages + 1 } else { cycle };
        self.counts[end as usize] += 1;
        self.next[end as usize] = cycle + 1;
        cycle
    }
}
