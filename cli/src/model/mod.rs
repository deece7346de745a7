//! The pipeline model's commands: `tandem report`, `tandem graph`, and the options that time a run.

mod diagram;
mod layout;
mod page;
mod picture;
mod text;
mod trace;

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use tandem_cpu::CpuDevice;
use tandem_fpga_emu::Timing;
use tandem_fpga_model::report::{self, Loops, Run};
use tandem_fpga_model::{Board, Pipeline};
use tandem_ir::Module;
use tandem_runtime::description::{self, Description};
use tandem_runtime::device::{Device, DeviceProgram};
use tandem_runtime::{os, parallel, settings};

use self::diagram::Diagram;
use crate::source;

const DEFAULT_BOARD: &str = "a10";

#[derive(clap::Args)]
struct Design {
    /// OpenCL C, SPIR-V or an .aocx
    file: PathBuf,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for headers here
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<String>,
    /// Other build options
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    options: String,
}

/// Takes the emulator's dialect, but prepares nothing for a run.
struct Reader;

impl Device for Reader {
    fn description(&self) -> &'static Description {
        &description::FPGA_EMULATOR
    }

    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        CpuDevice::default().load(module)
    }
}

impl Design {
    fn build(&self) -> Result<Arc<Module>> {
        let device: Arc<dyn Device> = Arc::new(Reader);
        let lists = [("-D", &self.defines), ("-I", &self.includes)];
        let listed: String =
            lists.iter().flat_map(|(name, values)| values.iter().map(|value| source::option(name, value))).collect();
        let program = source::program(&self.file, &device)?;
        // As the FPGA compiler defines them.
        let macros = "-DINTELFPGA_CL=1 -DALTERA_CL=1";
        program
            .build(&device, &format!("{macros} {}{listed}{}", self.options, source::include_folder_of(&self.file)))?;
        eprint!("{}", program.state(&device)?.log);
        Ok(program.executables()?[0].module.clone())
    }
}

/// Whoever reads our output may have seen enough.
fn print(text: &str) {
    _ = io::stdout().write_all(text.as_bytes());
}

fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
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

/// Any of these has a run timed.
#[derive(clap::Args)]
pub struct TimingOptions {
    /// Estimate the cycles that FPGA kernels take on this board: a10, s10, agilex7, or the path of a board file
    #[arg(long)]
    board: Option<String>,
    /// Write report.json, report.html and trace.json to this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Fail if the run takes more cycles than this
    #[arg(long, value_name = "N")]
    max_cycles: Option<u64>,
}

impl TimingOptions {
    pub fn are_given(&self) -> bool {
        self.board.is_some() || self.report.is_some() || self.max_cycles.is_some()
    }

    /// Finds every mistake in the options before the run, which may be long.
    fn prepare(&self) -> Result<(&str, Board)> {
        let name = self.board.as_deref().unwrap_or(DEFAULT_BOARD);
        let board = Board::find(name).map_err(Error::msg)?;
        self.report.as_deref().map(make_folder).transpose()?;
        Ok((name, board))
    }

    /// For a run in this process.
    pub fn timing(&self) -> Result<Option<Arc<Timing>>> {
        self.are_given().then(|| Ok(Timing::new(self.prepare()?.1))).transpose()
    }

    /// Times what `run` makes of a command, and fails if that did or the limit is passed.
    /// The inner error says that the command could not be started.
    pub fn supervise(
        &self,
        command: &mut Command,
        run: impl FnOnce(&mut Command) -> Result<io::Result<ExitCode>>,
    ) -> Result<io::Result<ExitCode>> {
        let ((name, _), folder) =
            (self.prepare()?, tempfile::tempdir().context("cannot make a folder for the results")?);
        // The host may change its directory.
        let board = if Board::is_built_in(name) { name.into() } else { std::path::absolute(name)? };
        let code =
            match run(command.env(settings::BOARD.name(), board).env(settings::RUN_FOLDER.name(), folder.path()))? {
                Ok(code) => code,
                failure => return Ok(failure),
            };
        let read = |entry: io::Result<fs::DirEntry>| Ok(serde_json::from_slice::<Run>(&fs::read(entry?.path())?)?);
        let runs = fs::read_dir(folder.path())?.map(read).collect::<Result<Vec<_>>>()?;
        if runs.len() > 1 {
            eprintln!("tandem: {} processes ran FPGA kernels; this is the one with the most cycles", runs.len());
        }
        let passed =
            self.deliver(runs.into_iter().max_by_key(|run| run.report.cycles), None, |text| eprintln!("{text}"))?;
        Ok(Ok(if passed || code != ExitCode::SUCCESS { code } else { ExitCode::FAILURE }))
    }

    /// Shows and writes the reports, and says whether the run is within the limit.
    pub fn deliver(&self, run: Option<Run>, subfolder: Option<&OsStr>, say: impl Fn(&str)) -> Result<bool> {
        let Some(run) = run else {
            say("tandem: there is no report: no kernel ran on the FPGA emulator, or its process did not exit normally");
            return Ok(self.max_cycles.is_none());
        };
        say(text::run(&run.report).trim_end());
        if let Some(folder) = self.report.as_ref().map(|folder| folder.join(subfolder.unwrap_or_default())) {
            make_folder(&folder)?;
            write(&folder.join("report.json"), &(serde_json::to_string_pretty(&run.report)? + "\n"))?;
            write(&folder.join("report.html"), &page::page(&run))?;
            write(&folder.join("trace.json"), &trace::trace(&run).to_string())?;
            say(&format!("report: {}", folder.join("report.html").display()));
        }
        let passed_limit = self.max_cycles.filter(|&most| run.report.cycles > most);
        passed_limit.inspect(|most| {
            say(&format!("FAILED: the run takes an estimated {} cycles, above {most}", run.report.cycles))
        });
        Ok(passed_limit.is_none())
    }
}
