//! Times kernels and FPGA designs on any OpenCL runtimes, side by side, each workload in a fresh process.

mod chain;
mod host_pipe;
mod measure;
mod workloads;

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};

use crate::measure::{Measurement, measure};
use crate::workloads::Suite;

/// Runtimes may round floats differently.
const TOLERANCE: f64 = 1e-5;

/// Tells a child's results from what its kernels print.
const RESULTS: &str = "measured";

#[derive(Parser)]
#[command(about)]
struct Options {
    suite: Suite,
    /// For each runtime, the variables that select it, such as OCL_ICD_VENDORS=DIR,LD_LIBRARY_PATH=DIR.
    /// The first is compared with the best of the others
    #[arg(required_unless_present = "child")]
    runtimes: Vec<String>,
    /// Workloads handle about the square of this many elements; powers of two from 128 on
    #[arg(long, value_delimiter = ',', default_values_t = [128, 1024])]
    side: Vec<usize>,
    /// Run only the workloads whose name contains one of these
    #[arg(long, value_delimiter = ',', default_value = "")]
    only: Vec<String>,
    /// The seconds that a workload may take. A peer that fails or needs longer is left out of that row
    #[arg(long, default_value_t = 20)]
    limit: u64,
    #[arg(long, hide = true)]
    child: Option<usize>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.side.iter().all(|&side| side >= 128 && side.is_power_of_two()), "a side is 128, 256, 512, ...");
    if let Some(index) = options.child {
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(options.limit));
            eprintln!("over {} s", options.limit);
            std::process::abort();
        });
        let Measurement { first, seconds, digest, memory } =
            measure(options.suite, &options.suite.workloads(options.side[0])[index])?;
        println!("\n{RESULTS} {first} {seconds} {digest} {memory}");
        return Ok(());
    }
    options.side.iter().try_for_each(|&side| compare(&options, side))
}

fn compare(options: &Options, side: usize) -> Result<()> {
    println!("side {side}");
    let names = options.suite.workloads(side).into_iter().map(|workload| workload.name()).enumerate();
    let mut ratios = Vec::new();
    for (index, name) in names.filter(|(_, name)| options.only.iter().any(|part| name.contains(part))) {
        let mut results = options.runtimes.iter().map(|runtime| in_child(options, side, index, runtime));
        let own = &results.next().context("no runtime")?.context(name)?;
        let peers: Vec<_> =
            results.map(|result| result.inspect_err(|error| eprintln!("{name}: {error}")).ok()).collect();
        let others: Vec<_> = peers.iter().flatten().collect();
        let agrees = |other: &&Measurement| (other.digest - own.digest).abs() <= TOLERANCE * own.digest.abs();
        ensure!(others.iter().all(agrees), "{name}: the runtimes' results differ");
        let ratio =
            |cost: fn(&Measurement) -> f64| Some(others.iter().map(|other| cost(other)).reduce(f64::min)? / cost(own));
        let row = [ratio(|result| result.seconds), ratio(|result| result.first), ratio(|result| result.memory)];
        let time = |result: Option<&Measurement>| {
            result.map_or(format!("{:>10}", "-"), |result| format!("{:10.4}", result.seconds * 1e3))
        };
        let times: String = [Some(own)].into_iter().chain(peers.iter().map(Option::as_ref)).map(time).collect();
        let speed_up = row[0].map_or(String::new(), |ratio| format!("{ratio:.2}x"));
        println!("{name:18}{times} ms{speed_up:>9}   first {:.1} ms", own.first * 1e3);
        if let [Some(speed), Some(first), Some(memory)] = row {
            ratios.push([speed, first, memory]);
        }
        if let Some((stages, words)) = workloads::fpga::chain(name, side) {
            let [own, by_hand] = [own.seconds, chain::seconds(stages, words)]
                .map(|time| time * 1e9 / (words as f64 * f64::from(stages + 1)));
            println!("{:18}{own:10.2} ns per word and channel; Rust state machines take {by_hand:.2}", "");
        }
    }
    if ratios.is_empty() {
        return Ok(());
    }
    let [speed, first, memory] =
        [0, 1, 2].map(|at| (ratios.iter().map(|ratios| ratios[at].ln()).sum::<f64>() / ratios.len() as f64).exp());
    println!("geometric mean {speed:.2}x; from source to first result {first:.0}x; {memory:.1}x less memory");
    Ok(())
}

fn in_child(options: &Options, side: usize, index: usize, runtime: &str) -> Result<Measurement> {
    let suite = options.suite.to_possible_value().context("suites have names")?;
    let settings = runtime.split(',').map(|setting| setting.split_once('=').context("a setting is NAME=VALUE"));
    let cache = tempfile::tempdir()?;
    let output = Command::new(std::env::current_exe()?)
        .args([suite.get_name(), "--side", &side.to_string(), "--child", &index.to_string()])
        .args(["--limit", &options.limit.to_string()])
        .env("XDG_CACHE_HOME", cache.path())
        .envs(settings.collect::<Result<Vec<_>>>()?)
        .output()?;

    let stdout = String::from_utf8_lossy(&output.stdout);
    let numbers: Vec<_> = stdout
        .lines()
        .find_map(|line| line.strip_prefix(RESULTS))
        .unwrap_or("")
        .split_whitespace()
        .flat_map(str::parse)
        .collect();
    match numbers[..] {
        [first, seconds, digest, memory] => Ok(Measurement { first, seconds, digest, memory }),
        _ => bail!("{runtime}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)),
    }
}
