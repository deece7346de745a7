//! Each source in `diagnostics/` says what it expects in comments: `//~ error: TEXT` or `//~ warning: TEXT` on the
//! line that the message is about. Nothing else may be reported. Names that start with `fpga` use that dialect.

use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use tandem_clc::{Dialect, Error, Input};

fn main() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics")).unwrap();
    let trials = files.map(|file| file.unwrap().path()).map(|path| {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        Trial::test(name.clone(), move || check(&name, &std::fs::read_to_string(path)?))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check(name: &str, source: &str) -> Result<(), Failed> {
    let dialect = if name.starts_with("fpga") { Dialect::IntelFpga } else { Dialect::Standard };
    let input = Input { name, source: source.as_bytes(), options: "", headers: &[], dialect, capabilities: &[] };
    let log = match tandem_clc::compile(&input) {
        Ok(compiled) => compiled.log,
        Err(Error::Source(log) | Error::Options(log)) => log,
    };
    let lines: Vec<_> = log.lines().collect();
    let messages = lines.windows(2).filter(|pair| pair[0].starts_with("error") || pair[0].starts_with("warning"));
    let found: Vec<_> = messages.map(|pair| format!("{}: {}", pair[1].split(':').nth(1).unwrap(), pair[0])).collect();
    let annotations = source.lines().zip(1..).flat_map(|(line, number)| {
        line.split("//~ ").skip(1).map(move |message| format!("{number}: {}", message.trim_end()))
    });
    let expected: Vec<_> = annotations.collect();
    let missing: Vec<_> = expected.iter().filter(|message| !found.contains(message)).collect();
    let surplus: Vec<_> = found.iter().filter(|message| !expected.contains(message)).collect();
    if missing.is_empty() && surplus.is_empty() {
        return Ok(());
    }
    Err(format!("missing: {missing:#?}\nsurplus: {surplus:#?}").into())
}
