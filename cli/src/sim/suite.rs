//! Runs several testbenches in turn, and writes their results as JUnit XML.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, mem};

use anyhow::{Context, Result};

use crate::print;

/// What the running testbench has reported.
static TRANSCRIPT: Mutex<String> = Mutex::new(String::new());

struct Case<'a> {
    path: &'a Path,
    time: Duration,
    /// `failure` for a wrong result, and `error` for a testbench that could not run.
    fault: Option<&'static str>,
    transcript: String,
}

pub fn transcribe(text: &str) {
    _ = TRANSCRIPT.lock().map(|mut transcript| transcript.extend([text.trim_end(), "\n"]));
}

/// Prints a line, and keeps it for the XML.
pub fn say(text: &str) {
    transcribe(text);
    print(text);
}

/// `simulate` says whether the testbench with an index passes, and this whether all do.
pub fn run(paths: &[PathBuf], junit: Option<&Path>, simulate: impl Fn(usize) -> Result<bool>) -> Result<bool> {
    let mut cases = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        if paths.len() > 1 {
            print(format!("{}:", path.display()));
        }
        let start = Instant::now();
        let outcome = simulate(index).inspect_err(|error| transcribe(&crate::complain("tandem", error)));
        let fault = outcome.map_or(Some("error"), |passed| (!passed).then_some("failure"));
        let transcript = TRANSCRIPT.lock().map(|mut transcript| mem::take(&mut *transcript)).unwrap_or_default();
        cases.push(Case { path, time: start.elapsed(), fault, transcript });
    }
    let failed = Vec::from_iter(cases.iter().filter(|case| case.fault.is_some()));
    if paths.len() > 1 {
        print(format!("{} of {} testbenches passed", cases.len() - failed.len(), cases.len()));
        failed.iter().for_each(|case| print(format!("FAILED: {}", case.path.display())));
    }
    if let Some(path) = junit {
        let write = || path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, to_xml(&cases)));
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(failed.is_empty())
}

fn to_xml(cases: &[Case]) -> String {
    let [failures, errors] =
        ["failure", "error"].map(|kind| cases.iter().filter(|case| case.fault == Some(kind)).count());
    let time = cases.iter().map(|case| case.time).sum::<Duration>().as_secs_f64();
    let totals = format!(r#"tests="{}" failures="{failures}" errors="{errors}" time="{time:.3}""#, cases.len());
    let cases: String = cases.iter().map(Case::to_xml).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"tandem sim\" {totals}>\n\
         {cases}  </testsuite>\n</testsuites>\n"
    )
}

impl Case<'_> {
    fn to_xml(&self) -> String {
        let (name, text, time) =
            (escape(&self.path.to_string_lossy()), escape(&self.transcript), self.time.as_secs_f64());
        let reason = text.lines().find(|line| line.contains("FAILED") || line.contains("error")).unwrap_or("failed");
        let content = match self.fault {
            Some(kind) => format!("<{kind} message=\"{reason}\">{text}</{kind}>"),
            None => format!("<system-out>{text}</system-out>"),
        };
        format!("    <testcase classname=\"tandem\" name=\"{name}\" time=\"{time:.3}\">{content}</testcase>\n")
    }
}

/// XML cannot hold most control characters at all.
fn escape(text: &str) -> String {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_forbidden, "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
