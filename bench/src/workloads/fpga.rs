//! The designs for the FPGA emulator.

use super::Arg::{FloatOutput, Floats, HostPipe, Int, Pipe, WordOutput, Words};
use super::{Arg, Launch, Workload, grouped};

macro_rules! design {
    ($file:literal, $options:literal, $launches:expr) => {
        Workload {
            source: include_str!(concat!("../../kernels/fpga/", $file, ".cl")),
            options: $options,
            launches: $launches.into(),
        }
    };
}

fn task(kernel: &'static str, args: &[Arg]) -> Launch {
    grouped(kernel, &[1], &[1], args)
}

/// A reader and a writer of `count` elements, which take up `words`.
fn stream(reader: &'static str, writer: &'static str, words: usize, count: usize) -> [Launch; 2] {
    [task(reader, &[Words(words), Int(count)]), task(writer, &[WordOutput(words), Int(count)])]
}

/// The stages and the words of the workloads that are chains. Both move the same number of words through channels.
pub fn chain(name: &str, side: usize) -> Option<(u32, usize)> {
    let stages = name.strip_prefix("chain_")?.parse().ok()?;
    Some((stages, 8 * side * side / (stages as usize + 1)))
}

pub fn workloads(side: usize) -> Vec<Workload> {
    let (n, few, quarter) = (side * side, side * side / 16, side / 4);
    let chain =
        |name| chain(name, side).map_or(Vec::new(), |(_, words)| stream("read_words", name, words, words).into());
    let [read_pixels, edges] = stream("read_pixels", "edges", few, 4 * few);
    vec![
        design!("basics", "", [task("triad", &[FloatOutput(n), Floats(n), Floats(n), Int(n)])]),
        design!("basics", "", [task("byte_dot", &[WordOutput(1), Words(n), Words(n), Int(4 * n)])]),
        design!("basics", "", [task("block_product", &[FloatOutput(few), Floats(few), Floats(few), Int(quarter)])]),
        design!("basics", "", [task("echo", &[FloatOutput(n / 4), Floats(n / 4), Int(n / 4)])]),
        design!(
            "basics",
            "",
            [
                task("fork", &[Words(few), Int(few)]),
                task("detour", &[Int(few)]),
                task("join", &[WordOutput(few), Int(few)])
            ]
        ),
        design!(
            "basics",
            "",
            [task("stream_in", &[Floats(n), Int(n / 8)]), task("stream_sums", &[FloatOutput(n), Int(n / 8)])]
        ),
        design!("edges", "", [read_pixels, task("detect", &[Int(4 * few)]), edges]),
        design!("sorter", "", stream("read_keys", "sorter", n, few)),
        design!("aligner", "", stream("read_letters", "aligner", few / 8, few / 4)),
        design!(
            "packets",
            "",
            [
                task("port_0", &[Words(few), Int(few)]),
                task("port_1", &[Words(few), Int(few)]),
                task("arbiter", &[Int(2 * few)]),
                task("packets", &[WordOutput(256), Int(2 * few)]),
            ]
        ),
        design!(
            "butterflies",
            "",
            [task("read_blocks", &[Floats(n), Int(n / 64)]), task("butterflies", &[FloatOutput(n), Int(n / 64)])]
        ),
        design!(
            "stretcher",
            "-DROUNDS=200 -DDEPTH=64 -DNAME=stretcher",
            stream("read_seeds", "stretcher", few / 4, few / 4)
        ),
        design!(
            "stretcher",
            "-DROUNDS=4000 -DDEPTH=1 -DNAME=slow_stretcher",
            stream("read_seeds", "slow_stretcher", side, side)
        ),
        design!(
            "twins",
            "",
            [stream("read_first", "check_first", n, n), stream("read_second", "twins", n, n)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
        ),
        design!(
            "pipes",
            "",
            [
                grouped("square_items", &[n / 4], &[64], &[Floats(n / 4), Pipe(64)]),
                grouped("piped_range", &[n / 4], &[64], &[FloatOutput(n / 4), Pipe(64)]),
            ]
        ),
        design!("pipes", "", [task("host_fed", &[WordOutput(few), HostPipe(few), Int(few)])]),
        design!("chain", "-DSTAGES=8 -DNAME=chain_8", chain("chain_8")),
        design!("chain", "-DSTAGES=800 -DNAME=chain_800", chain("chain_800")),
    ]
}
