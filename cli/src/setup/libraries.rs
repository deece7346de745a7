//! Where this program's libraries are, and `tandem add-libraries`, for when `cargo install` has left them behind.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::layout::{Content, libraries};
use crate::print;

#[derive(clap::Args)]
pub struct Options {
    /// Tandem's source, of the same release [default: where this program was built]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

/// Cargo leaves the libraries beside the program; an installation has them in `lib`.
pub fn folder() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let folders = [program.with_file_name(""), installed_folder(&program)];
    let found = folders.into_iter().find(|folder| libraries().all(|library| folder.join(library).exists()));
    found
        .with_context(|| format!("{} came without its OpenCL libraries; run `tandem add-libraries`", program.display()))
}

fn installed_folder(program: &Path) -> PathBuf {
    program.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib")
}

pub fn add(Options { source }: Options) -> Result<ExitCode> {
    let source = source.unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""));
    let manifest = source.join("Cargo.toml");
    ensure!(manifest.exists(), "Tandem's source is not in {}; name a checkout with --source", source.display());
    let scratch = tempfile::tempdir()?;
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| scratch.path().to_owned(), PathBuf::from);
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--locked", "--lib", "--manifest-path"]).arg(manifest);
    let status = cargo.arg("--target-dir").arg(&target).status().context("cannot run cargo")?;
    ensure!(status.success(), "the libraries did not build");
    let folder = installed_folder(&env::current_exe()?);
    for library in libraries() {
        Content::Copy(target.join("release").join(library)).put(&folder.join(library))?;
    }
    print(format!("Added the libraries to {}", folder.display()));
    Ok(ExitCode::SUCCESS)
}
