//! What the model has found. [`Loops`] and [`Report`] are stored as JSON: fields may be added, but none changed.

use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

pub fn place(file: &str, line: u32) -> String {
    if line == 0 { "<unknown>".to_owned() } else { format!("{file}:{line}") }
}

/// The static report.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loops {
    pub version: u32,
    pub board: String,
    pub clock_mhz: f64,
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loop {
    pub kernel: String,
    pub file: String,
    pub line: u32,
    /// The number of loops around it.
    pub depth: u32,
    pub unroll: u64,
    /// Such a loop is part of the one around it, whose II it shows.
    pub fully_unrolled: bool,
    pub ii: u64,
    pub latency: u64,
    pub pipelined: bool,
    /// Work-items fill its pipeline, rather than iterations.
    pub ndrange: bool,
    /// An iteration cannot enter an inner loop before the last has left it.
    pub serial: bool,
    pub fused: bool,
    pub speculated_iterations: u64,
    /// How many iterations of the loop around it share its pipeline.
    pub interleaving: Option<u64>,
    pub cause: Option<String>,
    pub recurrence: Vec<Hop>,
    pub cure: Option<String>,
    pub notes: Vec<String>,
    /// In a timed run: the iterations of the source, over all the times that it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invocations: Option<u64>,
}

/// Equal operations in a row on a recurrence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hop {
    pub file: String,
    pub line: u32,
    pub operation: String,
    pub count: u32,
    pub cycles: f64,
    /// No published figure stands behind `cycles`.
    pub guessed: bool,
}

/// The report of a timed run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub board: String,
    pub clock_mhz: f64,
    /// Until the last launch ended.
    pub cycles: u64,
    pub seconds: f64,
    pub bottleneck: Option<Bottleneck>,
    pub deadlock: Option<Deadlock>,
    /// Otherwise `min_depth` and `best_depth` come from part of the run, or from polls that are taken to end alike.
    pub depths_are_exact: bool,
    pub kernels: Vec<Kernel>,
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub autorun: bool,
    pub launches: u64,
    pub cycles: u64,
    pub stall_cycles: u64,
    pub read_stall_cycles: u64,
    pub write_stall_cycles: u64,
    pub memory_stall_cycles: u64,
    /// The share of its cycles in which it did not stall.
    pub occupancy: f64,
    pub memory_bytes: u64,
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Channel {
    pub name: String,
    pub writers: Vec<String>,
    pub readers: Vec<String>,
    /// The host or a file has one end.
    pub external: bool,
    pub depth: u64,
    pub peak: u64,
    pub elements: u64,
    pub write_stall_cycles: u64,
    pub read_stall_cycles: u64,
    pub failed_writes: u64,
    pub failed_reads: u64,
    pub min_depth: Option<u64>,
    pub best_depth: Option<u64>,
    /// What the run would gain at `best_depth`.
    pub cycles_saved: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limiter {
    Kernel,
    Channel,
    Memory,
    /// Kernels mostly wait for each other's answers.
    Latency,
    Deadlock,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bottleneck {
    pub kind: Limiter,
    /// Of the channel, or else of the kernel.
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deadlock {
    pub message: String,
    pub kernels: Vec<String>,
    pub channels: Vec<String>,
}

/// A report with what its pictures need. It only passes from the library to the command of the same release.
#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub report: Report,
    /// The cycles between two samples.
    pub step: u64,
    /// For each kernel and step, the cycles in which it waited to read, to write, for memory, and for a launch.
    pub waits: Vec<Vec<[u64; 4]>>,
    /// For each channel, what it held at each sample.
    pub fills: Vec<Vec<u64>>,
    /// The name and text of each file.
    pub sources: Vec<(String, String)>,
}

impl Run {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a run has no map")
    }
}
