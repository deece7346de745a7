//! `tandem sim`, on the examples and on testbenches with mistakes.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const KERNELS: &str = "
#pragma OPENCL EXTENSION cl_intel_channels : enable
kernel void scale(global const short *in, global float *out, float3 by, local int *scratch) {
    out[get_global_id(0)] = in[get_global_id(0)] * by.z;
}
channel int port[2];
kernel void left() { for (int i = 0; i < 8; i++) write_channel_intel(port[0], i); }
kernel void right() { for (int i = 0; i < 8; i++) write_channel_intel(port[1], -i); }
kernel void merge(global int *out) {
    for (int n = 0, p = 0; n < 16; p ^= 1) {
        bool valid;
        int x = read_channel_nb_intel(port[p], &valid);
        if (valid) out[n++] = x;
    }
}";

const SCALE: &str = r#"(
    source: "k.cl",
    buffers: {
        "in": (type: short, data: Ramp(count: 4, start: -1)),
        "out": (type: float, data: Zeros(4)),
    },
    launches: [(kernel: "scale", global: [4], args: ["in", "out", [0, 0, 0.5], 16])],
    outputs: [Compare(buffer: "out", with: Values([-0.5, 0, 0.5, 1]))],
)"#;

/// Whether it passed, and what it printed.
fn sim(bench: &Path, options: &[&str]) -> (bool, String) {
    let Output { status, stdout, stderr } =
        Command::new(env!("CARGO_BIN_EXE_tandem")).arg("sim").arg(bench).args(options).output().unwrap();
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("mon café").tempdir().unwrap();
        fs::write(folder.path().join("k.cl"), KERNELS).unwrap();
        Self(folder)
    }

    fn sim(&self, bench: impl AsRef<[u8]>, options: &[&str]) -> (bool, String) {
        fs::write(self.0.path().join("bench.ron"), bench).unwrap();
        sim(&self.0.path().join("bench.ron"), options)
    }
}

#[track_caller]
fn expect((passed, text): (bool, String), should_pass: bool, parts: &[&str]) {
    assert!(passed == should_pass && parts.iter().all(|part| text.contains(part)), "wanted {parts:?} in:\n{text}");
}

#[test]
fn the_examples_do_what_they_say() {
    let example = |name, options| sim(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name), options);
    expect(example("fir/fir.ron", &[]), true, &["all 100000 values match"]);
    expect(example("fork-join/cured.ron", &["--schedules", "8"]), true, &["all 8 schedules give the same"]);
    let report = [
        "deadlock",
        "center.cl:12",
        "`bypass` (full, holds 4 of depth 4)",
        "make `bypass` deeper",
        "hardware might hide",
    ];
    expect(example("fork-join/deadlock.ron", &[]), false, &report);
}

#[test]
fn a_mismatch_shows_the_first_differences_unless_it_is_tolerated() {
    let project = Project::new();
    expect(
        project.sim(SCALE.replace("0.5, 1])", "0.51, 1])"), &[]),
        false,
        &["1 of 4 values differ", "out[2] is 0.5, not 0.51"],
    );
    expect(project.sim(SCALE.replace("0.5, 1])", "0.51, 1]), tolerance: 0.02"), &[]), true, &["match"]);
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let bench = SCALE.replace('\n', "\r\n").replace("short", "\"Short\"").replace("source", "device: CPU, source");
    let project = Project::new();
    fs::write(project.0.path().join("k.cl"), KERNELS.split("channel int").next().unwrap().replace("#pragma", "//"))
        .unwrap();
    expect(project.sim([b"\xef\xbb\xbf// caf\xe9\r\n", bench.as_bytes()].concat(), &[]), true, &["all 4 values match"]);
}

#[test]
fn saved_buffers_load_again() {
    let project = Project::new();
    for name in ["in.npy", "in.bin"] {
        let save =
            SCALE.replace("outputs: [", &format!("outputs: [Save(buffer: \"in\", file: \"{name}\"), Print(\"in\"), "));
        expect(project.sim(save, &[]), true, &["in = [-1, 0, 1, 2]"]);
        expect(
            project.sim(SCALE.replace("Ramp(count: 4, start: -1)", &format!("File(\"{name}\")")), &[]),
            true,
            &["match"],
        );
    }
    let wrong_type = SCALE.replace("Zeros(4)", "File(\"in.npy\")");
    expect(project.sim(wrong_type, &[]), false, &["values of `short`, not of `float`"]);
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    let project = Project::new();
    let cases = [
        ("\"k.cl\"", "\"lost.cl\"", ":2:", "cannot read"),
        ("source", "version: 2, source", ":2:", "version 1"),
        ("source", "novelty: New(x: [1]), version: 2, source", ":2:", "later release"),
        ("short", "shrot", ":4:", "no element type"),
        ("start: -1", "start: 32766", ":4:", "32768 does not fit in `short`"),
        ("\"out\": (", "\"in\": (", ":5:", "defined twice"),
        ("Zeros(4)", "Zeros(99999999999999)", ":5:", "more than"),
        ("Zeros(4)", "Fill(count: 4, value: 1e40)", ":5:", "1e40 does not fit in `float`"),
        ("global", "globl", ":7:", "globl"),
        ("\"scale\"", "\"scal\"", ":7:", "it has: scale, left"),
        ("[\"in\",", "[\"inn\",", ":7:", "no buffer or pipe `inn`"),
        (", 16]", "]", ":7:", "takes 4 arguments"),
        ("global: [4]", "global: [4], local: [3]", ":7:", "do not divide"),
        ("0.5, 1]", "0.5]", ":8:", "compared with 3"),
        ("0.5, 1])", "0.5, 1]), tolerance: -1", ":8:", "a tolerance is 0 or more"),
    ];
    for (right, wrong, line, message) in cases {
        expect(project.sim(SCALE.replacen(right, wrong, 1), &[]), false, &[&format!("bench.ron{line}"), message]);
    }
}

#[test]
fn a_file_that_is_no_testbench_is_named_for_what_it_is() {
    let project = Project::new();
    expect(sim(&project.0.path().join("k.cl"), &[]), false, &["k.cl is a design, not a testbench"]);
    let utf16 = Vec::from_iter(SCALE.encode_utf16().flat_map(u16::to_le_bytes));
    expect(project.sim(utf16, &[]), false, &["not UTF-8 text"]);
}

#[test]
fn schedules_expose_a_race_and_each_seed_repeats() {
    let bench = r#"(source: "k.cl", buffers: {"out": (type: int, data: Zeros(16))},
        launches: [(kernel: "left"), (kernel: "right"), (kernel: "merge", args: ["out"])], outputs: [Print("out")])"#;
    let project = Project::new();
    expect(project.sim(bench, &["--schedules", "10"]), false, &["with --seed", "depends on timing"]);
    assert_eq!(project.sim(bench, &["--seed", "3"]), project.sim(bench, &["--seed", "3"]));
    expect(
        project.sim(bench.replace("(kernel: \"right\"), ", ""), &[]),
        false,
        &["deadlock", "which only `right` writes, and that is not running"],
    );
}
