//! `tandem config`: every setting with its value, in the form of a `cl.cfg`.

use std::process::ExitCode;

use tandem_runtime::settings::{self, About};

#[derive(clap::Args)]
pub struct Options {
    /// Print the names, defaults and meanings as a Markdown table instead
    #[arg(long)]
    table: bool,
}

pub fn run(options: &Options) -> ExitCode {
    crate::print(if options.table { table() } else { values() }.trim_end());
    settings::check();
    if settings::faults().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn table() -> String {
    let row = |About { name, default, meaning }: &About| format!("| `{name}` | {default} | {meaning} |\n");
    let rows: String = settings::ALL.iter().map(|each| row(each.about())).collect();
    format!("| Name | Default | Meaning |\n|---|---|---|\n{rows}")
}

fn values() -> String {
    let mut text = String::new();
    if let Some(path) = settings::file_path() {
        let state = if path.exists() { "" } else { ", which does not exist" };
        text += &format!("# Settings come from the environment, and else from {}{state}.\n", path.display());
    }
    for About { name, default, meaning } in settings::ALL.iter().map(|row| row.about()) {
        let line = match settings::lookup(name) {
            Some((value, source)) => format!("{name} = {value}  # from {source}"),
            None => format!("#{name} = {default}"),
        };
        text += &format!("\n# {meaning}.\n{}\n", line.trim_end());
    }
    text
}
