//! Times kernels and FPGA designs on any OpenCL runtimes, side by side, each workload in a fresh process.

mod measure;
mod workloads;

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};

use crate::measure::{Measurement, measure};
use crate::workloads::Suite;

/// Runtimes may round floats differently.
const TOLERANCE: f64 = 1e-5;

#[derive(Parser)]
#[command(about)]
struct Options {
    suite: Suite,
    /// For each runtime, the variables that select it, such as OCL_ICD_VENDORS=DIR,LD_LIBRARY_PATH=DIR.
    /// The first is compared with the best of the others
    #[arg(required_unless_present = "child")]
    runtimes: Vec<String>,
    /// Workloads handle about the square of this many elements; a multiple of 64
    #[arg(long, default_value_t = 1024)]
    side: usize,
    /// Run only the workloads whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    #[arg(long, hide = true)]
    child: Option<usize>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.side > 0 && options.side.is_multiple_of(64), "--side must be a multiple of 64");
    let workloads = options.suite.workloads(options.side);
    if let Some(index) = options.child {
        let Measurement { first, seconds, digest } = measure(options.suite, &workloads[index])?;
        println!("{first} {seconds} {digest}");
        return Ok(());
    }
    let names = workloads.iter().filter_map(|launches| launches.last()).map(|launch| launch.kernel).enumerate();
    let mut ratios = Vec::new();
    for (index, name) in names.filter(|(_, name)| name.contains(&options.only)) {
        let results = options.runtimes.iter().map(|runtime| in_child(&options, index, runtime));
        let results = results.collect::<Result<Vec<_>>>().with_context(|| name)?;
        let (own, others) = results.split_first().context("no runtime")?;
        let agrees = |other: &Measurement| (other.digest - own.digest).abs() <= TOLERANCE * own.digest.abs();
        ensure!(others.iter().all(agrees), "{name}: the runtimes' results differ");
        let ratio =
            |time: fn(&Measurement) -> f64| others.iter().map(time).reduce(f64::min).unwrap_or(time(own)) / time(own);
        ratios.push([ratio(|result| result.seconds), ratio(|result| result.first)]);
        let times: String = results.iter().map(|result| format!("{:10.3}", result.seconds * 1e3)).collect();
        println!("{name:16}{times} ms{:8.2}x", ratios[ratios.len() - 1][0]);
    }
    let mean = |at: usize| (ratios.iter().map(|ratios| ratios[at].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("geometric mean {:.2}x; from source to first result {:.0}x", mean(0), mean(1));
    Ok(())
}

fn in_child(options: &Options, index: usize, runtime: &str) -> Result<Measurement> {
    let suite = options.suite.to_possible_value().context("suites have names")?;
    let settings = runtime.split(',').map(|setting| setting.split_once('=').context("a setting is NAME=VALUE"));
    let cache = tempfile::tempdir()?;
    let output = Command::new(std::env::current_exe()?)
        .args([suite.get_name(), "--side", &options.side.to_string(), "--child", &index.to_string()])
        .env("XDG_CACHE_HOME", cache.path())
        .envs(settings.collect::<Result<Vec<_>>>()?)
        .output()?;
    let numbers: Vec<_> = String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect();
    match numbers[..] {
        [first, seconds, digest] => Ok(Measurement { first, seconds, digest }),
        _ => bail!("{runtime}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)),
    }
}
