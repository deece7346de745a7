//! A plain simulator of a random design, which goes cycle by cycle.

use std::collections::VecDeque;

use super::design::{DIVISION, Design, Loop, Step};

#[derive(Clone, Copy)]
enum Op {
    Begin(u32),
    Step(Step),
    /// A write whose packet has this many stages to pass.
    Write(usize, u64),
    End,
    Sleep(u64),
}

#[derive(Default)]
struct Kernel {
    ops: VecDeque<Op>,
    x: u32,
    sum: u32,
    cycles: u64,
    stalls: u64,
}

#[derive(Default)]
struct Fifo {
    /// Each packet, with the cycles until it can be read.
    packets: VecDeque<(u32, u64)>,
    room: usize,
    was_read: bool,
    was_written: bool,
}

pub struct Simulator<'a> {
    design: &'a Design,
    kernels: Vec<Kernel>,
    fifos: Vec<Fifo>,
}

/// What each kernel ends with.
#[derive(Debug, PartialEq)]
pub struct Ending {
    pub result: u32,
    pub cycles: u64,
    pub stalls: u64,
}

impl<'a> Simulator<'a> {
    fn new(design: &'a Design, is_timed: bool) -> Self {
        let fifos = design.channels.iter().map(|channel| Fifo { room: channel.depth, ..Fifo::default() }).collect();
        let mut simulator = Self { design, kernels: Vec::new(), fifos };
        for (loops, sum) in design.kernels.iter().zip(0..) {
            let ops = loops.iter().flat_map(|each| simulator.unfold(each, is_timed)).collect();
            simulator.kernels.push(Kernel { ops, sum, ..Kernel::default() });
        }
        simulator
    }

    /// All the operations of a loop. Its channels get room for the packets in its pipeline.
    fn unfold(&mut self, Loop { trips, ii, steps }: &Loop, is_timed: bool) -> Vec<Op> {
        let calls = |step: &Step| steps.iter().filter(|&other| other == step && *step != Step::Divide).count() as u64;
        let ii = steps.iter().map(calls).fold(*ii, u64::max);
        let (mut stage, mut first_read, mut lead, mut body) = (0, None, 0, Vec::new());
        for &step in steps {
            match step {
                Step::Divide => stage += DIVISION,
                Step::Read(_) => first_read = first_read.or(Some(stage)),
                Step::Write(index) => {
                    let (channel, anchor) = (&self.design.channels[index], first_read.unwrap_or(stage));
                    let stages = if is_timed && !channel.polls_to_write { stage - anchor } else { 0 };
                    self.fifos[index].room = self.fifos[index].room.max(channel.depth + stages.div_ceil(ii) as usize);
                    lead = lead.max(anchor);
                    body.push(Op::Write(index, stages));
                    continue;
                }
            }
            body.push(Op::Step(step));
        }
        let iteration = |i| {
            [Op::Sleep(if i == 0 { lead } else { ii }), Op::Begin(i)].into_iter().chain(body.clone()).chain([Op::End])
        };
        (0..*trips).flat_map(iteration).chain([Op::Sleep((stage - lead).max(1))]).collect()
    }

    /// Carries out a kernel's next operation if it can in this cycle. A poll to write only fails if it `must`.
    fn advance(&mut self, index: usize, must: bool) -> bool {
        let kernel = &mut self.kernels[index];
        match kernel.ops.front().copied() {
            None | Some(Op::Sleep(1..)) => return false,
            Some(Op::Begin(i)) => kernel.x = i,
            Some(Op::End) => kernel.sum = kernel.sum.wrapping_mul(31).wrapping_add(kernel.x),
            Some(Op::Step(Step::Divide)) => kernel.x = kernel.x.wrapping_add(1),
            Some(Op::Step(Step::Read(channel))) => {
                let fifo = &mut self.fifos[channel];
                let packet = fifo.packets.pop_front_if(|packet| packet.1 == 0 && !fifo.was_read);
                fifo.was_read |= packet.is_some();
                let Some((value, _)) = packet.or(self.design.channels[channel].polls_to_read.then_some((7, 0))) else {
                    return false;
                };
                kernel.x = kernel.x.wrapping_mul(5).wrapping_add(value);
            }
            Some(Op::Write(channel, stages)) => {
                let (fifo, polls) = (&mut self.fifos[channel], self.design.channels[channel].polls_to_write);
                if fifo.packets.len() < fifo.room && !fifo.was_written {
                    fifo.packets.push_back((kernel.x, stages + 1));
                    (fifo.was_written, kernel.sum) = (true, kernel.sum.wrapping_add(polls.into()));
                } else if !(polls && must) {
                    return false;
                }
            }
            Some(_) => {}
        }
        kernel.ops.pop_front().is_some()
    }

    /// Says whether anything happened, or is under way.
    fn tick(&mut self) -> bool {
        let mut is_alive = false;
        // A read makes room within its cycle, so a poll to write fails only once all else has settled.
        while [false, true].into_iter().any(|must| (0..self.kernels.len()).any(|index| self.advance(index, must))) {
            is_alive = true;
        }
        for kernel in self.kernels.iter_mut().filter(|kernel| !kernel.ops.is_empty()) {
            kernel.cycles += 1;
            match &mut kernel.ops[0] {
                Op::Sleep(left) => (*left, is_alive) = (*left - 1, true),
                _ => kernel.stalls += 1,
            }
        }
        for fifo in &mut self.fifos {
            (fifo.was_read, fifo.was_written) = (false, false);
            fifo.packets
                .iter_mut()
                .filter(|packet| packet.1 > 0)
                .for_each(|packet| (packet.1, is_alive) = (packet.1 - 1, true));
        }
        is_alive
    }

    fn run(mut self) -> Option<Vec<Ending>> {
        while self.tick() {}
        let ending = |kernel: &Kernel| {
            kernel.ops.is_empty().then_some(Ending { result: kernel.sum, cycles: kernel.cycles, stalls: kernel.stalls })
        };
        self.kernels.iter().map(ending).collect()
    }

    /// The results of a design that only blocks, whose channels hold their depth and no more. `None` for a deadlock.
    pub fn results(design: &'a Design) -> Option<Vec<u32>> {
        Some(Self::new(design, false).run()?.iter().map(|ending| ending.result).collect())
    }

    /// A design that only blocks must get by with its declared depths here too.
    pub fn timed(design: &'a Design) -> Option<Vec<Ending>> {
        let polls = |step: &Step| match *step {
            Step::Read(channel) => design.channels[channel].polls_to_read,
            Step::Write(channel) => design.channels[channel].polls_to_write,
            Step::Divide => false,
        };
        let any_polls = design.kernels.iter().flatten().flat_map(|each| &each.steps).any(polls);
        Self::new(design, true).run().filter(|_| any_polls || Self::results(design).is_some())
    }
}
