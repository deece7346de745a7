//! Messages for the person who runs the host program.

use std::fs::OpenOptions;
use std::io::{self, Write};

/// Names the file that receives the reason for each failed call, or is `stderr`.
pub const VARIABLE: &str = "TANDEM_LOG";

/// Prints what the user must see. A closed stderr is no reason to disturb the host.
pub fn report(text: &str) {
    _ = io::stderr().write_all(format!("tandem: {}\n", text.trim_end()).as_bytes());
}

/// Records what is only of interest on request: programs probe with calls that fail.
pub fn note(text: &str) {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else { return };
    let line = format!("tandem: {}\n", text.trim_end());
    let append = || OpenOptions::new().append(true).create(true).open(&path)?.write_all(line.as_bytes());
    if path.eq_ignore_ascii_case("stderr") || path == "1" || append().is_err() {
        report(text);
    }
}
