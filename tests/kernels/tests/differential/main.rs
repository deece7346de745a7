//! Seeded random kernels must give the same results on the interpreter and on every generator.
//!
//! `TANDEM_SEEDS=1000..2000` runs other seeds than the usual ones.

mod expressions;
mod pipelines;
mod statements;

use fastrand::Rng;
use tandem_kernel_tests::{Argument, Case};
use tandem_opt::Tile;
use tandem_runtime::device::NdRange;

use crate::statements::{INPUTS, OUTPUTS, Writer};

const SHARDS: u64 = 4;

fn range(rng: &mut Rng) -> NdRange {
    let dimensions = [1, 1, 2, 2, 3][rng.usize(..5)];
    let widths: &[u64] = if dimensions == 1 { &[1, 3, 8, 16, 19, 32, 33, 64, 70] } else { &[1, 2, 4, 7, 8, 16, 17] };
    let (mut local, mut global, mut offset) = ([1; 3], [1; 3], [0; 3]);
    for at in 0..dimensions {
        local[at] = if at == 0 { widths[rng.usize(..widths.len())] } else { rng.u64(1..=4 / at as u64) };
        global[at] = local[at] * rng.u64(1..=2) + u64::from(rng.u8(..8) == 0);
        offset[at] = if rng.u8(..4) == 0 { rng.u64(..40) } else { 0 };
    }
    NdRange { dimensions: dimensions as u32, offset, global, local: Some(local) }
}

fn check(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let range = range(&mut rng);
    let items = range.global.iter().product::<u64>() as usize;
    let mut noise = |bytes: usize| Argument::Buffer((0..bytes).map(|_| rng.u8(..)).collect());
    let (inputs, outputs, totals) = (noise(INPUTS * 8), noise(items * OUTPUTS * 8), noise(16));
    let arguments = vec![inputs, outputs, totals, Argument::Value(rng.u32(1..80).to_le_bytes().into())];
    let tiles = [(); 2].map(|()| Tile { lanes: 4 << rng.u16(..4), rows: 1 << rng.u16(..2) });
    let pipeline = pipeline(rng.fork());
    for case in [Case { source: Writer::new(rng).kernel(), range, arguments }, pipeline] {
        if let Err(reason) = case.run_everywhere(&tiles) {
            panic!("{}\n{:?}\nseed {seed}: {reason}", case.source, case.range);
        }
    }
}

fn pipeline(mut rng: Rng) -> Case {
    let bytes = Argument::Buffer((0..=pipelines::ELEMENTS).map(|_| rng.u8(..)).collect());
    let first = Argument::Buffer(vec![0; pipelines::ELEMENTS * 8]);
    let second = if rng.u8(..5) == 0 { Argument::SameAs(1) } else { first.clone() };
    let arguments = vec![bytes, first, second, Argument::Value(rng.u32(1..80).to_le_bytes().into())];
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: None };
    Case { source: pipelines::kernel(rng), range, arguments }
}

fn shard(index: u64) {
    let seeds = std::env::var("TANDEM_SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").expect("TANDEM_SEEDS is FIRST..END");
    (first.parse::<u64>().unwrap()..end.parse().unwrap()).filter(|seed| seed % SHARDS == index).for_each(check);
}

#[test]
fn first_quarter() {
    shard(0);
}

#[test]
fn second_quarter() {
    shard(1);
}

#[test]
fn third_quarter() {
    shard(2);
}

#[test]
fn fourth_quarter() {
    shard(3);
}
