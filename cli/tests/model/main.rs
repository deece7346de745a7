//! The pipeline model, through `tandem report`, `tandem graph` and timed runs of `tandem sim`.

mod formats;
mod loops;
mod page;
mod timed;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

fn own_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/model").join(name)
}

/// A folder in which commands run.
struct Project(tempfile::TempDir);

impl Project {
    /// With one of the sources beside this file as `k.cl`.
    fn of(source: &str) -> Self {
        Self::with(&fs::read_to_string(own_file(source)).unwrap())
    }

    fn with(source: &str) -> Self {
        let project = Self(tempfile::Builder::new().prefix("a model").tempdir().unwrap());
        project.write("k.cl", source);
        project
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Whether it succeeded, its stdout and its stderr.
    fn tandem(&self, args: &[&str]) -> (bool, String, String) {
        let Output { status, stdout, stderr } =
            Command::new(env!("CARGO_BIN_EXE_tandem")).args(args).current_dir(&self.0).output().unwrap();
        (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    /// Launches may use the buffers `in`, `out` and `one`, which is printed. Gives the report, and all that was printed.
    fn time(&self, board: &str, options: &str, launches: &str) -> (Value, String) {
        let buffers = r#""in": (type: uint, data: Ramp(count: 262144)), "out": (type: uint, data: Zeros(262144)), "one": (type: uint, data: Zeros(1))"#;
        self.write("bench.ron", &format!(r#"(source: "k.cl", options: "{options}", buffers: {{{buffers}}}, launches: [{launches}], outputs: [Print("one")])"#));
        let (_, stdout, stderr) = self.tandem(&["sim", "bench.ron", "--board", board, "--report", "out"]);
        assert!(stdout.contains("estimate"), "{stdout}{stderr}");
        (serde_json::from_str(&self.read("out/report.json")).unwrap(), stdout + &stderr)
    }
}

/// The kernel or channel of this name.
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap_or_else(|| panic!("no `{name}` in {list}"))
}

#[track_caller]
fn assert_near(got: f64, expected: f64, share: f64) {
    assert!((got / expected - 1.0).abs() <= share, "{got} is not within {share} of {expected}");
}
