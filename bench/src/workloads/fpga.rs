//! The designs for the FPGA emulator.

use super::Arg::{FloatOutput, Floats, Int, WordOutput, Words};
use super::{Arg, Launch, Workload, grouped};

fn task(kernel: &'static str, args: &[Arg]) -> Launch {
    grouped(kernel, &[1], &[1], args)
}

pub fn workloads(side: usize) -> Vec<Workload> {
    let (n, few, quarter) = (side * side, side * side / 16, side / 4);
    let designs = [
        vec![task("triad", &[FloatOutput(n), Floats(n), Floats(n), Int(n)])],
        vec![task("byte_dot", &[WordOutput(1), Words(n), Words(n), Int(4 * n)])],
        vec![task("block_product", &[FloatOutput(few), Floats(few), Floats(few), Int(quarter)])],
        vec![task("echo", &[FloatOutput(n / 4), Floats(n / 4), Int(n / 4)])],
        vec![
            task("fork", &[Words(few), Int(few)]),
            task("detour", &[Int(few)]),
            task("join", &[WordOutput(few), Int(few)]),
        ],
        vec![task("stream_in", &[Floats(n), Int(n / 8)]), task("stream_sums", &[FloatOutput(n), Int(n / 8)])],
    ];
    designs.map(|launches| Workload { source: include_str!("../../kernels/fpga.cl"), options: "", launches }).into()
}
