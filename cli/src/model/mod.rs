//! The pipeline model's commands: `tandem report`, `tandem graph`, and the options that time a run.

mod design;
mod diagram;
mod layout;
mod page;
mod picture;
mod text;
mod timed;
mod trace;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use tandem_fpga_model::report::{self, Loops};
use tandem_fpga_model::{Board, Pipeline};
use tandem_runtime::{os, parallel};

use self::design::Design;
use self::diagram::Diagram;
pub use self::timed::TimingOptions;

const DEFAULT_BOARD: &str = "a10";

/// Whoever reads our output may have seen enough.
fn print(text: &str) {
    _ = io::stdout().write_all(text.as_bytes());
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

#[derive(clap::Args)]
pub struct ReportOptions {
    #[command(flatten)]
    design: Design,
    /// a10, s10, agilex7, or the path of a board file
    #[arg(long, default_value = DEFAULT_BOARD)]
    board: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Fail if a loop's initiation interval is above this
    #[arg(long, value_name = "N")]
    max_ii: Option<u64>,
}

pub fn report(options: &ReportOptions) -> Result<ExitCode> {
    let (board, module) = (Board::find(&options.board).map_err(Error::msg)?, options.design.build()?);
    let schedule = |kernel: &_| os::guarded(|| Pipeline::new(&module, kernel, &board)).map(|pipeline| pipeline.loops);
    let loops =
        parallel::map(&module.kernels, schedule).into_iter().collect::<Result<Vec<_>, _>>().map_err(Error::msg)?;
    let report =
        Loops { version: report::VERSION, board: board.name, clock_mhz: board.clock_mhz, loops: loops.concat() };
    print(&if options.json { serde_json::to_string_pretty(&report)? + "\n" } else { text::loops(&report) });
    let most = options.max_ii.unwrap_or(u64::MAX);
    let slow: Vec<_> = report.loops.iter().filter(|each| each.ii > most && !each.fully_unrolled).collect();
    for each in &slow {
        eprintln!(
            "tandem: error: {}: a loop of `{}` has an estimated II of {}, above {most}",
            report::place(&each.file, each.line),
            each.kernel,
            each.ii
        );
    }
    Ok(if slow.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Svg,
    Dot,
}

#[derive(clap::Args)]
pub struct GraphOptions {
    #[command(flatten)]
    design: Design,
    /// By default, dot if the output file ends in .dot or .gv, and else svg
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn graph(options: &GraphOptions) -> Result<ExitCode> {
    let module = options.design.build()?;
    let outline = os::guarded(|| tandem_fpga_emu::outline(&module)).map_err(Error::msg)?;
    let extension = options.output.as_deref().and_then(Path::extension).unwrap_or_default();
    let is_dot = options
        .format
        .map_or(["dot", "gv"].iter().any(|dot| extension.eq_ignore_ascii_case(dot)), |format| format == Format::Dot);
    let text =
        if is_dot { picture::dot(&Diagram::in_full(&outline)) } else { picture::svg(&Diagram::to_fit(&outline)) };
    match &options.output {
        Some(path) => write(path, &text)?,
        None => print(&text),
    }
    Ok(ExitCode::SUCCESS)
}
