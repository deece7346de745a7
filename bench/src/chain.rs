//! The chain of `kernels/fpga/chain.cl` as Rust state machines, which is the least that its channels could cost.

use std::hint::black_box;
use std::time::Instant;

/// A channel of depth 1.
type Hop = Option<u32>;

/// Whatever it cannot finish now, a machine takes up again at its next turn.
enum Machine<'a> {
    Source(&'a [u32]),
    Stage { id: u32, result: Option<u32> },
    Sink(&'a mut Vec<u32>),
}

impl Machine<'_> {
    /// Runs until a channel is full or empty.
    fn resume(&mut self, input: &mut Hop, output: &mut Hop) {
        match self {
            Self::Source(words) if output.is_none() => *output = words.split_off_first().copied(),
            Self::Source(_) => {}
            Self::Stage { id, result } => loop {
                if result.is_none() {
                    let Some(word) = input.take() else { return };
                    *result = Some(word.wrapping_mul(5) ^ *id);
                }
                if output.is_some() {
                    return;
                }
                *output = result.take();
            },
            Self::Sink(words) => words.extend(input.take()),
        }
    }
}

fn run(stages: u32, words: &[u32], results: &mut Vec<u32>) {
    let middle = (0..stages).map(|id| Machine::Stage { id, result: None });
    let mut machines: Vec<_> =
        [Machine::Source(words)].into_iter().chain(middle).chain([Machine::Sink(results)]).collect();
    let mut hops = vec![None; machines.len() + 1];
    while !matches!(machines.last(), Some(Machine::Sink(results)) if results.len() == words.len()) {
        for (index, machine) in machines.iter_mut().enumerate() {
            if let [input, output, ..] = &mut hops[index..] {
                machine.resume(input, output);
            }
        }
    }
}

/// The median time for `count` words, in seconds.
pub fn seconds(stages: u32, count: usize) -> f64 {
    let words: Vec<_> = (0..count).map(|_| fastrand::u32(..)).collect();
    let expected: Vec<_> =
        words.iter().map(|&word| (0..stages).fold(word, |word, id| word.wrapping_mul(5) ^ id)).collect();
    let mut results = Vec::with_capacity(count);
    let mut times = [(); 9].map(|()| {
        results.clear();
        let start = Instant::now();
        run(black_box(stages), &words, &mut results);
        start.elapsed().as_secs_f64()
    });
    assert_eq!(results, expected);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
