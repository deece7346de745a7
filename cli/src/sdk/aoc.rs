//! `aoc`: the offline compiler, for the emulator only.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tandem_fpga_emu::Board;
use tandem_ir::Module;
use tandem_runtime::device::Device;
use tandem_runtime::settings::DepthMode;

use super::{VERSION, compile, library, link_to};
use crate::print;
use crate::source::{self, has_extension};

const HELP: &str = "\
Usage: aoc -march=emulator [OPTIONS] FILE.cl...

Compiles OpenCL C into an .aocx file for Tandem's FPGA emulator.

  -o FILE                 Where to write; by default the last source's name with .aocx
  -I DIR, -D NAME[=VALUE] As for any C compiler; also -U, -w, -Werror and -cl-*
  -L DIR, -l NAME.aoclib  Compile in the OpenCL C model of an RTL library
  -c                      Write an object (.aoco) to link later
  -board=NAME             Define AOCL_BOARD_NAME
  -emulator-channel-depth-model=strict|default|ignore-depth
  -list-boards, -version, -help

Options that only tune hardware are accepted and ignored.";

/// Options whose value may also be the next argument, as in `--board de5net`.
const WITH_VALUE: &[&str] = &[
    "o",
    "I",
    "D",
    "U",
    "L",
    "l",
    "march",
    "board",
    "board-package",
    "bsp-flow",
    "emulator-channel-depth-model",
    "seed",
    "fmax",
    "clock",
    "no-interleaving",
    "sw-dimm-partition",
    "const-cache-bytes",
    "parallel",
    "util",
    "num-reorder",
    "library-list",
    "ffp-contract",
    "hyper-optimized-handshaking",
    "max-mem-percent-with-replication",
];

/// Options without a value that only concern hardware, or how much `aoc` says.
const HARDWARE_SWITCHES: &[&str] = &[
    "v",
    "q",
    "g",
    "g0",
    "report",
    "fpc",
    "fp-relaxed",
    "ffp-reassociate",
    "ffp-reassoc",
    "profile",
    "profile-shared-counters",
    "legacy-emulator",
    "fast-emulator",
    "fast-compile",
    "high-effort",
    "incremental",
    "global-ring",
    "duplicate-ring",
    "force-single-store-ring",
    "dont-error-if-large-area-est",
    "no-hardware-kernel-invocation-queue",
    "ecc",
    "ghdl",
    "save-temps",
    "time",
    "O3",
    "auto-pipeline",
    "daz",
    "rounding",
    "dsp-mode",
    "optimize",
    "W",
];

#[derive(Default)]
struct Invocation {
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    options: String,
    library_folders: Vec<PathBuf>,
    libraries: Vec<String>,
    architecture: Option<String>,
    depth_mode: Option<DepthMode>,
    /// The extension of the output, if the work stops before a whole design.
    partial: Option<&'static str>,
    /// The answer to a question, which takes the place of compiling.
    answer: Option<String>,
}

impl Invocation {
    fn parse(args: Vec<String>) -> Result<Self> {
        let (mut invocation, mut args) = (Self::default(), args.into_iter().peekable());
        while let Some(arg) = args.next() {
            let Some(option) = arg.strip_prefix("--").or(arg.strip_prefix('-')) else {
                invocation.inputs.push(arg.into());
                continue;
            };
            let (name, value) = split(option);
            let is_source =
                |next: &String| !matches!(name, "o" | "I" | "D" | "U") && has_extension(Path::new(next), &["cl"]);
            let takes_next = |next: &String| WITH_VALUE.contains(&name) && !next.starts_with('-') && !is_source(next);
            invocation.apply(name, value.map(str::to_owned).or_else(|| args.next_if(takes_next)))?;
        }
        Ok(invocation)
    }

    fn apply(&mut self, name: &str, value: Option<String>) -> Result<()> {
        let value = value.with_context(|| format!("-{name} needs a value"));
        match name {
            "o" => self.output = Some(value?.into()),
            "I" | "D" | "U" => self.options += &source::option(&format!("-{name}"), &value?),
            "L" => self.library_folders.push(value?.into()),
            "l" => self.libraries.push(value?),
            "march" => self.architecture = Some(value?),
            "board" => {
                self.options += &format!(" -DAOCL_BOARD_{}", value?.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
            }
            "emulator-channel-depth-model" => {
                self.depth_mode = Some(value?.parse().map_err(|why: String| anyhow!(why))?)
            }
            "c" => self.partial = Some("aoco"),
            "rtl" => self.partial = Some("aocr"),
            "w" | "Werror" => self.options += &format!(" -{name}"),
            "h" | "help" => self.answer = Some(HELP.to_owned()),
            "version" | "V" => {
                self.answer = Some(format!(
                    "Offline compiler of Tandem, in place of that of the Intel(R) FPGA SDK for OpenCL(TM)\n{VERSION}"
                ))
            }
            "list-boards" => {
                self.answer = Some("Board list:\n  emulator\n     Tandem emulates a board of any name.".to_owned())
            }
            _ if name.starts_with("cl-") => {
                self.options += &format!(" -{name}{}", value.map_or(String::new(), |value| format!("={value}")))
            }
            _ if WITH_VALUE.contains(&name) || HARDWARE_SWITCHES.contains(&name) => {}
            _ => eprintln!("aoc: warning: ignoring the unknown option -{name}"),
        }
        Ok(())
    }

    /// Packing a library, and linking objects, need no `-march`.
    fn is_for_emulator(&self, last: &Path) -> bool {
        let packs_library = self.partial == Some("aoco") && has_extension(last, &["xml"]);
        packs_library
            || match &self.architecture {
                Some(name) => name.eq_ignore_ascii_case("emulator"),
                None => self.inputs.iter().all(|input| has_extension(input, &["aoco", "aocr"])),
            }
    }

    fn modules(&self, device: &Arc<dyn Device>) -> Result<Vec<Arc<Module>>> {
        let is_object = |input: &&Path| has_extension(input, &["aoco", "aocr", "aoclib", "xml"]);
        let (objects, sources): (Vec<_>, Vec<_>) = self.inputs.iter().map(PathBuf::as_path).partition(is_object);
        let mut modules = Vec::new();
        if !sources.is_empty() {
            modules.push(compile(&sources, &self.options, device)?);
        }
        for object in objects {
            modules.extend(library::load(object, &self.options, device)?);
        }
        for name in &self.libraries {
            modules.extend(library::find(name, &self.library_folders, &self.options, device)?);
        }
        Ok(modules)
    }

    fn output(&self, last: &Path) -> PathBuf {
        let extension = self.partial.unwrap_or("aocx");
        match &self.output {
            Some(path) if has_extension(path, &["aocx", "aoco", "aocr"]) => path.clone(),
            Some(path) => path.with_added_extension(extension),
            None => Path::new(last.file_name().unwrap_or_default()).with_extension(extension),
        }
    }
}

/// An option's name, and its value if that is attached.
fn split(option: &str) -> (&str, Option<&str>) {
    let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
    let is_word = WITH_VALUE.contains(&name) || HARDWARE_SWITCHES.contains(&name) || name == "list-boards";
    match option.split_at_checked(1) {
        Some((letter @ ("I" | "D" | "U" | "L" | "l" | "o"), rest)) if !is_word => (letter, Some(rest)),
        _ => (name, value),
    }
}

pub fn run(args: Vec<String>) -> Result<()> {
    let invocation = Invocation::parse(args)?;
    if let Some(answer) = invocation.answer {
        print(answer);
        return Ok(());
    }
    let Some(last) = invocation.inputs.last() else { bail!("no input file\n\n{HELP}") };
    ensure!(
        invocation.is_for_emulator(last),
        "Tandem cannot make hardware, a simulation of it or its reports; pass -march=emulator"
    );
    let device: Arc<dyn Device> = Arc::new(Board::new(None, invocation.depth_mode));
    link_to(&invocation.output(last), &invocation.modules(&device)?, invocation.partial.is_some(), &device)
}
