//! What is timed. Every workload has one output, which is its first buffer that is not an input.

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    Cpu,
    Fpga,
}

/// An argument; a buffer with its number of 32-bit words.
#[derive(Clone, Copy)]
pub enum Arg {
    Floats(usize),
    Words(usize),
    Sorted(usize),
    FloatOutput(usize),
    WordOutput(usize),
    Int(usize),
}

pub struct Launch {
    pub kernel: &'static str,
    pub global: Vec<usize>,
    /// Empty to leave the choice to the runtime.
    pub local: Vec<usize>,
    pub args: Vec<Arg>,
}

/// Launches that run together, each on a queue of its own. The last gives the name.
pub type Workload = Vec<Launch>;

fn grouped(kernel: &'static str, global: &[usize], local: &[usize], args: &[Arg]) -> Launch {
    Launch { kernel, global: global.to_vec(), local: local.to_vec(), args: args.to_vec() }
}

impl Suite {
    pub fn source(self) -> &'static str {
        match self {
            Self::Cpu => include_str!("../kernels/cpu.cl"),
            Self::Fpga => include_str!("../kernels/fpga.cl"),
        }
    }

    /// `side` is a multiple of 64; most workloads handle about its square in elements.
    pub fn workloads(self, side: usize) -> Vec<Workload> {
        use Arg::{FloatOutput, Floats, Int, Sorted, WordOutput, Words};
        let (n, few, half, quarter) = (side * side, side * side / 16, side / 2, side / 4);
        let cube = (n as f64).cbrt() as usize;
        let range = |kernel, global: &[usize], args: &[Arg]| vec![grouped(kernel, global, &[], args)];
        let task = |kernel, args: &[Arg]| grouped(kernel, &[1], &[1], args);
        match self {
            Self::Cpu => vec![
                range("scale4", &[n / 4], &[FloatOutput(n), Floats(n), Floats(n)]),
                range("row_dots", &[side], &[FloatOutput(side), Floats(n), Floats(side), Int(side)]),
                range("gram", &[half, half], &[FloatOutput(n / 4), Floats(n / 4), Int(half)]),
                range("column_major", &[side, side], &[FloatOutput(n), Floats(n), Int(side)]),
                range("sobel", &[side - 2, side - 2], &[WordOutput(n / 4), Words(n / 4), Int(side - 2)]),
                range("brighten", &[4 * n], &[WordOutput(n), Words(n), Words(n)]),
                range("grey", &[4 * n], &[WordOutput(n), Words(3 * n)]),
                range("scramble64", &[n / 2], &[WordOutput(n)]),
                range("double_maths", &[n / 2], &[FloatOutput(n / 2), Floats(n / 2)]),
                vec![grouped("strided_sum", &[4096], &[256], &[FloatOutput(16), Floats(4 * n), Int(4 * n)])],
                range("nearest_centre", &[few], &[FloatOutput(few), Floats(n), Floats(256), Int(16)]),
                range("bisect", &[n / 4], &[WordOutput(n / 4), Sorted(n / 4), Words(n / 4), Int(n / 4)]),
                range("median16", &[few], &[WordOutput(few), Words(n)]),
                range("diffuse3d", &[cube - 2; 3], &[FloatOutput(n), Floats(n), Int(cube)]),
                range("iterate16", &[few], &[FloatOutput(n), Floats(n)]),
                range("count_multiples", &[n], &[WordOutput(1), Words(n)]),
                range("palette", &[n / 4], &[FloatOutput(n), Floats(4096), Words(n / 4)]),
                range("softmax", &[side], &[FloatOutput(n), Floats(n), Int(side)]),
                vec![grouped("tiled_blur", &[side, side], &[8, 8], &[FloatOutput(n), Floats(n), Int(side)])],
                vec![grouped("chunk_sums", &[64], &[1], &[WordOutput(64), Words(4 * n), Int(few)])],
            ],
            Self::Fpga => vec![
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
            ],
        }
    }
}
