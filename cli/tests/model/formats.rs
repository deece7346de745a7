//! What users store or parse: board files, and the two kinds of JSON. The samples of a released version never change.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::loops::{SUM, loops};
use crate::timed::fork_join;
use crate::{Project, own_file};

/// Has a value for each field that a run without trouble leaves empty.
const TROUBLED: &str = "#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int unwritten;
kernel void sums(global const double *restrict in, global double *restrict out, int n) {
    for (int row = 0; row < n; row++) {
        double sum = 0;
        #pragma ii 1
        for (int i = 0; i < n; i++) sum += in[row * n + i];
        out[row] = sum;
    }
    read_channel_intel(unwritten);
}";

fn sample(name: &str) -> String {
    fs::read_to_string(own_file("samples").join(name)).unwrap()
}

/// The path of each plain value, with its type. An empty list counts as null.
fn fields(path: &str, value: &Value) -> BTreeSet<(String, &'static str)> {
    let kind = match value {
        Value::Object(all) => {
            return all.iter().flat_map(|(name, value)| fields(&format!("{path}.{name}"), value)).collect();
        }
        Value::Array(all) if !all.is_empty() => {
            return all.iter().flat_map(|item| fields(&format!("{path}[]"), item)).collect();
        }
        Value::Array(_) | Value::Null => "null",
        Value::Bool(_) => "truth",
        Value::Number(number) if number.is_u64() => "count",
        Value::Number(_) => "number",
        Value::String(_) => "text",
    };
    BTreeSet::from([(path.to_owned(), kind)])
}

/// Each output has all the fields of its sample, and the samples together show a value for each of those.
fn assert_like_samples(pairs: &[(Value, &str)]) {
    let mut known = BTreeSet::new();
    for (output, name) in pairs {
        let old = fields("", &serde_json::from_str(&sample(name)).unwrap());
        let lost = Vec::from_iter(old.difference(&fields("", output)).cloned());
        assert!(lost.is_empty() && output["version"] == 1, "{name} has {lost:?}, unlike {output}");
        known.extend(old);
    }
    for (path, _) in &known {
        let is_within =
            |other: &str| other.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        assert!(known.iter().any(|(other, kind)| *kind != "null" && is_within(other)), "no sample shows {path}");
    }
}

#[test]
fn a_report_has_every_field_of_version_1() {
    let (troubled, _) = Project::with(TROUBLED).time("a10", "", r#"(kernel: "sums", args: ["in", "out", 8])"#);
    assert_like_samples(&[(fork_join(4, 100).0, "report-1.json"), (troubled, "report-1-deadlock.json")]);
}

#[test]
fn a_list_of_loops_has_every_field_of_version_1() {
    let (_, stdout, _) = Project::with(TROUBLED).tandem(&["report", "k.cl", "--json"]);
    assert_like_samples(&[(serde_json::from_str(&stdout).unwrap(), "loops-1.json")]);
}

#[test]
fn a_board_file_of_version_1_is_read_however_it_was_saved() {
    let project = Project::with(&SUM.replace("SCALE", "2"));
    let sample = sample("board-1.ron");
    for text in [sample.clone(), format!("\u{feff}{}", sample.replace('\n', "\r\n"))] {
        project.write("my board.ron", &text);
        assert_eq!(loops(&project, "my board.ron")[0]["ii"], 9);
    }
}
