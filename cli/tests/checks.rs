//! The checks on kernels. Each kernel in `checks/` has a mistake when `FAULT` is 1, and none when it is 0:
//!
//! ```text
//! // run: global: [8], args: ["out"]
//! kernel void name(global int *out) { out[FAULT * 99] = 0; } // finds: what is said about this line
//! ```
//!
//! `run` has the fields of a testbench's launch. `cpu` or `fpga` in its place is for one device.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const BUFFERS: &str = r#"{
    "out": (type: int, data: Zeros(16)),
    "in": (type: int, data: Ramp(count: 16)),
    "big": (type: int, data: Ramp(count: 4096)),
}"#;

struct Case<'a> {
    file: &'a Path,
    kernel: &'a str,
    launch: &'a str,
    devices: &'a [&'a str],
    /// The starts of the lines that must be printed, and no others.
    findings: Vec<String>,
    /// What `out` begins with after the mistake.
    leaves: Option<&'a str>,
}

fn cases<'a>(file: &'a Path, source: &'a str) -> Vec<Case<'a>> {
    let mut cases = Vec::<Case>::new();
    for (line, number) in source.lines().zip(1..) {
        let (code, comment) = line.split_once("// ").unwrap_or((line, ""));
        let case = |launch, devices| Case { file, kernel: "", launch, devices, findings: Vec::new(), leaves: None };
        match (comment.split_once(": "), cases.last_mut()) {
            (Some(("run", launch)), _) => cases.push(case(launch, &["Cpu", "Fpga"])),
            (Some(("cpu", launch)), _) => cases.push(case(launch, &["Cpu"])),
            (Some(("fpga", launch)), _) => cases.push(case(launch, &["Fpga"])),
            (Some(("finds", text)), Some(case)) => case.findings.push(format!(".cl:{number}: {text}")),
            (Some(("leaves", values)), Some(case)) => case.leaves = Some(values),
            _ => {}
        }
        if let Some((rest, case)) = code.strip_prefix("kernel void ").zip(cases.last_mut()) {
            case.kernel = rest.split('(').next().unwrap();
        }
    }
    cases
}

impl Case<'_> {
    /// Whether it passed, and what it printed to stdout and to stderr.
    fn run(&self, device: &str, fault: u8, flags: &[&str]) -> (bool, String, String) {
        let Self { file, kernel, launch, .. } = self;
        let mut bench = tempfile::NamedTempFile::new().unwrap();
        let text = format!(
            "(source: {file:?}, options: \"-cl-std=CL3.0 -DFAULT={fault}\", device: {device}, buffers: {BUFFERS},
              launches: [(kernel: {kernel:?}, {launch})], outputs: [Print(\"out\")])"
        );
        std::io::Write::write_all(&mut bench, text.as_bytes()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tandem"));
        command.env("TANDEM_CACHE_SIZE", "0").env("CL_CONFIG_CPU_TBB_NUM_WORKERS", "1").env_remove("TANDEM_CHECK");
        let Output { status, stdout, stderr } = command.arg("sim").arg(bench.path()).args(flags).output().unwrap();
        (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    fn check(&self, device: &str, flags: &[&str]) {
        let name = format!("`{}` on {device} with {flags:?}", self.kernel);
        let (passed, results, reports) = self.run(device, 0, flags);
        assert!(passed && reports.is_empty(), "the correct {name}:\n{reports}");
        if !flags.is_empty() {
            assert_eq!(results, self.run(device, 0, &[]).1, "the results of {name}");
        }
        if self.findings.is_empty() {
            return;
        }
        let (passed, results, reports) = self.run(device, 1, flags);
        let is_reported = |finding: &String| reports.contains(finding);
        assert!(self.findings.iter().all(is_reported), "{name} should find {:#?}, but says:\n{reports}", self.findings);
        assert_eq!(reports.lines().count(), self.findings.len(), "{name} says too much:\n{reports}");
        assert_eq!(passed, flags.is_empty() && !reports.contains("error: "), "the exit status of {name}");
        assert!(self.leaves.is_none_or(|values| results.contains(values)), "{name} leaves {results}");
    }
}

fn check_file(name: &str, is_on_by_default: bool) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checks").join(name);
    let source = fs::read_to_string(&file).unwrap();
    for case in cases(&file, &source) {
        case.devices.iter().for_each(|device| case.check(device, &["--check"]));
        if is_on_by_default {
            case.check("Fpga", &[]);
        }
    }
}

#[test]
fn stray_stores_stop_the_kernel() {
    check_file("stores.cl", true);
}

#[test]
fn stray_loads_give_zero() {
    check_file("loads.cl", true);
}

#[test]
fn uninitialized_values_are_found_where_they_are_used() {
    check_file("uninitialized.cl", false);
}

#[test]
fn races_and_divergent_barriers_are_found() {
    check_file("groups.cl", false);
}

#[test]
fn false_promises_are_found() {
    check_file("promises.cl", false);
}
