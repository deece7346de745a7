//! Messages for the person who runs the host program. One that cannot be written is no reason to disturb the host.

use std::fs::OpenOptions;
use std::io::{self, Write};

use crate::settings;

/// Prints what the user must see.
pub fn report(text: &str) {
    write_to("stderr", text);
    if let Some(path) = log().filter(|place| !is_stderr(place)) {
        _ = append(&path, text);
    }
}

/// Records what is only of interest on request: programs probe with calls that fail.
pub fn note(text: &str) {
    if let Some(place) = log() {
        write_to(&place, text);
    }
}

/// Writes a line to `stderr`, or else to the end of the file of that name.
pub fn write_to(place: &str, text: &str) {
    if is_stderr(place) || append(place, text).is_err() {
        _ = io::stderr().write_all(line(text).as_bytes());
    }
}

fn log() -> Option<String> {
    settings::LOG.read().or_else(|| settings::LOG_FILE.read())
}

fn is_stderr(place: &str) -> bool {
    place.eq_ignore_ascii_case("stderr") || place == "1"
}

fn append(path: &str, text: &str) -> io::Result<()> {
    OpenOptions::new().append(true).create(true).open(path)?.write_all(line(text).as_bytes())
}

fn line(text: &str) -> String {
    format!("tandem: {}\n", text.trim_end())
}
