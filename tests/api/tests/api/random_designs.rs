//! Random designs end as a plain model of bounded channels says: with the same values, or in a deadlock.

use std::collections::VecDeque;
use std::fmt::Write;

use crate::host::{Arg, Host, wait};
use crate::tools::assert_has;

const KERNELS: usize = 3;

#[derive(Clone, Copy)]
enum Step {
    Read(usize),
    Write(usize),
}

struct Design {
    depths: Vec<usize>,
    kernels: [Vec<Step>; KERNELS],
}

impl Design {
    /// Starts from an order that works and then moves a few steps, so that depths decide the outcome.
    fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let depths: Vec<_> = (0..4).map(|_| random.usize(1..=5)).collect();
        let ends: Vec<_> = depths.iter().map(|_| [(); 2].map(|()| random.usize(..KERNELS))).collect();
        let mut kernels: [Vec<_>; KERNELS] = Default::default();
        for _ in 0..6 {
            let channel = random.usize(..depths.len());
            for _ in 0..random.usize(1..=6) {
                kernels[ends[channel][0]].push(Step::Write(channel));
                kernels[ends[channel][1]].push(Step::Read(channel));
            }
        }
        let steps = &mut kernels[ends[0][0]];
        for _ in 0..steps.len().min(2) {
            let step = steps.remove(random.usize(..steps.len()));
            steps.insert(random.usize(..=steps.len()), step);
        }
        Self { depths, kernels }
    }

    fn source(&self) -> String {
        let mut text = String::new();
        for (channel, depth) in self.depths.iter().enumerate() {
            writeln!(text, "channel uint c{channel} __attribute__((depth({depth})));").unwrap();
        }
        for (index, steps) in self.kernels.iter().enumerate() {
            let statement = |step: &Step| match step {
                Step::Read(channel) => format!("x = 31 * x + read_channel_intel(c{channel});"),
                Step::Write(channel) => format!("write_channel_intel(c{channel}, ++x);"),
            };
            let body: String = steps.iter().map(statement).collect();
            writeln!(text, "kernel void k{index}(global uint *out) {{ uint x = {index}; {body} out[{index}] = x; }}")
                .unwrap();
        }
        text
    }

    /// What each kernel ends with; `None` for a deadlock.
    fn model(&self) -> Option<Vec<i32>> {
        let mut channels = vec![VecDeque::new(); self.depths.len()];
        let mut states: Vec<_> = self.kernels.iter().zip(0i32..).map(|(steps, x)| (&steps[..], x)).collect();
        let mut advance = |(steps, x): &mut (&[Step], i32)| {
            match *steps.first()? {
                Step::Read(channel) => *x = x.wrapping_mul(31).wrapping_add(channels[channel].pop_front()?),
                Step::Write(channel) if channels[channel].len() == self.depths[channel] => return None,
                Step::Write(channel) => {
                    *x = x.wrapping_add(1);
                    channels[channel].push_back(*x);
                }
            }
            steps.split_off_first().map(drop)
        };
        while states.iter_mut().any(|state| advance(state).is_some()) {}
        states.iter().map(|(steps, x)| steps.is_empty().then_some(*x)).collect()
    }
}

#[test]
fn the_emulator_agrees_with_the_model() {
    let (host, mut deadlocks) = (Host::fpga(), 0);
    let count = std::env::var("TANDEM_TEST_DESIGNS").map_or(24, |count| count.parse().unwrap());
    for seed in 0..count {
        let design = Design::random(seed);
        let (program, out) = (host.design(&design.source()), host.buffer(&[0; KERNELS]));
        let events: Vec<_> =
            (0..KERNELS).map(|index| host.start(program, &format!("k{index}"), &[Arg::Object(out)])).collect();
        let succeeded = events.into_iter().map(wait).max_by_key(|code| code.abs()) == Some(0);
        assert_eq!(succeeded.then(|| host.read(out)), design.model(), "{}", design.source());
        if !succeeded {
            assert_has(&host.messages(), &["deadlock"]);
            deadlocks += 1;
        }
    }
    assert!((1..count).contains(&deadlocks), "the designs should end both ways");
}
