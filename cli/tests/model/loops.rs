//! The static report, and boards.

use serde_json::Value;

use crate::{Project, own_file};

pub fn loops(project: &Project, board: &str) -> Vec<Value> {
    let (succeeded, stdout, stderr) = project.tandem(&["report", "k.cl", "--board", board, "--json"]);
    assert!(succeeded, "{stderr}");
    serde_json::from_str::<Value>(&stdout).unwrap()["loops"].as_array().unwrap().clone()
}

/// Checks each `board field=value field~part` in the comments of a source, against the slowest loop of its line.
/// Gives how many there are.
fn check_comments(source: &str, is_close: fn(f64, f64) -> bool) -> usize {
    let project = Project::of(source);
    let reports = ["a10", "s10", "agilex7"].map(|board| (board, loops(&project, board)));
    let (text, mut count, mut faults) = (project.read("k.cl"), 0, Vec::new());
    for (line, claims) in (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.split_once(" // ")?.1))) {
        for claim in claims.split(';') {
            let mut words = claim.split_whitespace().skip_while(|word| word.starts_with('L'));
            let board = words.next().unwrap();
            let (_, loops) = reports.iter().find(|report| report.0 == board).unwrap();
            let each = loops
                .iter()
                .filter(|each| each["line"] == line)
                .max_by_key(|each| each["ii"].as_u64())
                .unwrap_or(&Value::Null);
            let holds = |word: &str| match word.split_once(['=', '~']).unwrap() {
                (field, part) if word.contains('~') => each[field].to_string().contains(part),
                ("ii", number) => each["ii"].as_f64().is_some_and(|ii| is_close(ii, number.parse().unwrap())),
                (field, value) => !each.is_null() && each[field] == value.parse::<Value>().unwrap(),
            };
            faults.extend((!words.all(holds)).then(|| format!("{source}:{line}: {claim}: {each}")));
            count += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    count
}

#[test]
fn published_intervals_are_met_within_a_tenth() {
    assert_eq!(check_comments("published.cl", |got, published| (got - published).abs() <= published / 10.0), 26);
}

#[test]
fn the_vendors_rules_hold() {
    assert!(check_comments("rules.cl", |got, expected| got == expected) > 40);
}

pub const SUM: &str = "kernel void sum(global const double *restrict in, global double *restrict out, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += in[i] * SCALE;
    *out = sum;
}";

#[test]
fn the_text_names_the_recurrence_and_a_limit_fails_the_command() {
    let project = Project::with(SUM);
    let (succeeded, stdout, stderr) = project.tandem(&["report", "k.cl", "-DSCALE=2", "--max-ii", "11"]);
    for part in ["Estimates for a10", "k.cl:4  double add, 12 cycles\n", "help: keep 12 or more partial results"] {
        assert!(stdout.contains(part), "{stdout}");
    }
    assert!(!succeeded && stderr.contains("k.cl:3: a loop of `sum` has an estimated II of 12, above 11"), "{stderr}");
    assert!(project.tandem(&["report", "k.cl", "-D", "SCALE=2", "--max-ii", "12"]).0);
    assert!(project.tandem(&["report", "k.cl", "-DSCALE=2", "--board", "S10"]).1.contains("(a guess)"));
}

#[test]
fn spirv_and_binaries_are_read() {
    let samples = own_file("../../../tests/api/samples");
    for (file, part) in [("sycl/dataflow.spv", "kernel Consumer"), ("format-1/channels.aocx", "Estimates")] {
        let (succeeded, stdout, stderr) = Project::with("").tandem(&["report", samples.join(file).to_str().unwrap()]);
        assert!(succeeded && stdout.contains(part), "{stdout}{stderr}");
    }
}

#[test]
fn a_bad_board_is_refused_with_its_reason() {
    let project = Project::with("");
    let boards = [
        ("(version: 2, colour: 1)", "has version 2"),
        ("(\nclock: 3)", "board.ron:2"),
        ("(clock_mhz: 0)", "`clock_mhz` is 0"),
        ("(latencies: {add: -1})", "`add` is -1"),
        ("(base: \"v7\")", "the base `v7`"),
    ];
    for (text, reason) in boards {
        project.write("board.ron", text);
        let (succeeded, _, stderr) = project.tandem(&["report", "k.cl", "--board", "board.ron"]);
        assert!(!succeeded && stderr.contains(reason), "{stderr}");
    }
    assert!(project.tandem(&["report", "k.cl", "--board", "a11"]).2.contains("not a built-in board"));
}
