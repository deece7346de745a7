//! Random designs whose schedule is known by construction: on [`BOARD`] only a division takes any time.

use std::fmt::Write;

pub const DIVISION: u64 = 3;
pub const BOARD: &str = "(latencies: {
    divide: 3, add: 0, compare: 0, logic: 0, select: 0, shift: 0, multiply: 0, global_store: 0,
})";

/// An iteration passes one value along its steps, and adds it to the kernel's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Read(usize),
    Write(usize),
    Divide,
}

#[derive(Clone)]
pub struct Loop {
    pub trips: u32,
    /// At least this.
    pub ii: u64,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Channel {
    pub depth: usize,
    pub polls_to_read: bool,
    pub polls_to_write: bool,
}

#[derive(Clone)]
pub struct Design {
    pub channels: Vec<Channel>,
    pub kernels: Vec<Vec<Loop>>,
}

impl Design {
    /// Starts from an order that works, and then moves a few steps, so that depths decide the outcome. Channels join
    /// any two kernels, so many designs have feedback.
    pub fn random(seed: u64, polls: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let channel = |_| {
            let mode = if polls { random.u8(..6) } else { 5 };
            Channel { depth: random.usize(1..=8), polls_to_read: mode < 3, polls_to_write: matches!(mode, 1..4) }
        };
        let channels: Vec<_> = (0..2 + seed % 5).map(channel).collect();
        let mut kernels = vec![Vec::new(); random.usize(2..=4)];
        let ends: Vec<_> = channels.iter().map(|_| [(); 2].map(|()| random.usize(..kernels.len()))).collect();
        for phase in 0..random.usize(1..=2) {
            // Some runs are long enough for the timeline and its replays to skip periods.
            let trips = if random.u8(..6) == 0 { random.u32(400..1500) } else { random.u32(2..12) };
            kernels.iter_mut().for_each(|loops| {
                loops.push(Loop { trips, ii: 1 + random.u64(..5) / 3 * random.u64(1..4), steps: Vec::new() })
            });
            for (index, (channel, &[writer, reader])) in channels.iter().zip(&ends).enumerate() {
                let most = if channel.polls_to_read || channel.polls_to_write { 1 } else { 3 };
                for _ in 0..random.usize(..=most + 1).min(most) {
                    kernels[writer][phase]
                        .steps
                        .extend([Step::Divide; 2].into_iter().take(random.usize(..5) / 2).chain([Step::Write(index)]));
                    kernels[reader][phase].steps.push(Step::Read(index));
                }
            }
        }
        for _ in 0..random.usize(..5) {
            let loops = &mut kernels[ends[random.usize(..ends.len())][1]];
            let (from, to) = (random.usize(..loops.len()), random.usize(..loops.len()));
            let steps = &mut loops[from].steps;
            if !steps.is_empty() {
                let step = steps.remove(random.usize(..steps.len()));
                // Most steps stay in their loop. One that polls always does, as two polls of a channel would share a cycle.
                let steps = &mut loops[if polls || random.u8(..3) > 0 { from } else { to }].steps;
                steps.insert(random.usize(..=steps.len()), step);
            }
        }
        Self { channels, kernels }
    }

    pub fn with_depth(&self, channel: usize, depth: usize) -> Self {
        let mut design = self.clone();
        design.channels[channel].depth = depth;
        design
    }

    /// Kernel `kN` takes a buffer and the number 1, and stores its result at index `N`.
    pub fn source(&self) -> String {
        let mut text = String::new();
        for (index, channel) in self.channels.iter().enumerate() {
            writeln!(text, "channel uint c{index} __attribute__((depth({})));", channel.depth).unwrap();
        }
        let statement = |step: &Step| match *step {
            Step::Divide => "x = x / one + 1;".to_owned(),
            Step::Read(c) if self.channels[c].polls_to_read => {
                format!("{{ bool ok; uint y = read_channel_nb_intel(c{c}, &ok); x = 5 * x + (ok ? y : 7); }}")
            }
            Step::Read(c) => format!("x = 5 * x + read_channel_intel(c{c});"),
            Step::Write(c) if self.channels[c].polls_to_write => format!("sum += write_channel_nb_intel(c{c}, x);"),
            Step::Write(c) => format!("write_channel_intel(c{c}, x);"),
        };
        for (index, loops) in self.kernels.iter().enumerate() {
            writeln!(text, "kernel void k{index}(global uint *out, uint one) {{ uint sum = {index};").unwrap();
            for Loop { trips, ii, steps } in loops {
                let body: String = steps.iter().map(statement).collect();
                writeln!(
                    text,
                    "#pragma ii {ii}\nfor (uint i = 0; i < {trips}; i++) {{ uint x = i; {body} sum = 31 * sum + x; }}"
                )
                .unwrap();
            }
            writeln!(text, "out[{index}] = sum; }}").unwrap();
        }
        text
    }
}
