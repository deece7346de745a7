//! The options that time a run, and the reports that it leaves.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Error, Result};
use tandem_fpga_emu::Timing;
use tandem_fpga_model::Board;
use tandem_fpga_model::report::Run;
use tandem_runtime::settings;

use super::{DEFAULT_BOARD, page, text, trace, write};

fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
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
