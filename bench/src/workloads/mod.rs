//! What is timed. Every workload has one output, which is its first buffer that is not an input.

mod cpu;
pub mod fpga;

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
    Local(usize),
    /// A square of random RGBA bytes with this side.
    Image(usize),
    /// The one pipe of the workload, which holds this many words.
    Pipe(u32),
    /// A pipe to which the host writes this many words.
    HostPipe(usize),
}

pub struct Launch {
    pub kernel: &'static str,
    pub global: Vec<usize>,
    /// Empty to leave the choice to the runtime.
    pub local: Vec<usize>,
    pub args: Vec<Arg>,
}

pub struct Workload {
    pub source: &'static str,
    pub options: &'static str,
    /// They run together, each on a queue of its own. The last gives the name.
    pub launches: Vec<Launch>,
}

impl Workload {
    pub fn name(&self) -> &'static str {
        self.launches.last().map_or("", |launch| launch.kernel)
    }
}

fn grouped(kernel: &'static str, global: &[usize], local: &[usize], args: &[Arg]) -> Launch {
    Launch { kernel, global: global.to_vec(), local: local.to_vec(), args: args.to_vec() }
}

impl Suite {
    /// `side` is a power of two from 128 on; most workloads handle about its square in elements.
    pub fn workloads(self, side: usize) -> Vec<Workload> {
        match self {
            Self::Cpu => cpu::workloads(side),
            Self::Fpga => fpga::workloads(side),
        }
    }
}
