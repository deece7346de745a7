//! Timed runs.

use serde_json::Value;

use crate::{Project, assert_near, named};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Kernels with their arguments. Each waits for the one before it.
fn cycles_in_turn<const N: usize>(board: &str, launches: [(&str, &str); N]) -> [f64; N] {
    let listed: String =
        launches.iter().map(|(kernel, args)| format!(r#"(kernel: "{kernel}", args: [{args}], queue: "q"),"#)).collect();
    let (report, _) = Project::of("published.cl").time(board, "", &listed);
    launches.map(|(kernel, _)| number(&named(&report["kernels"], kernel)["cycles"]))
}

#[test]
fn published_ratios_of_run_times_are_met_within_a_twentieth() {
    let (values, words, digits, count) = (r#""out", 2048"#, r#""in", 27000"#, r#""one", 5"#, r#""one", 200"#);
    let [nest, flat, unpromised, promised, none, some, enough, plain, unspeculated, bounded, unfused, fused, one, two] =
        cycles_in_turn(
            "a10",
            [
                ("triangle", values),
                ("flat_triangle", values),
                ("rows_unpromised", r#""in", "out""#),
                ("rows_promised", r#""in", "out""#),
                ("speculate_0", digits),
                ("speculate_10", digits),
                ("speculate_27", digits),
                ("plain_bursts", words),
                ("unspeculated_bursts", words),
                ("bounded_bursts", words),
                ("unfused_loops", r#""one", 100000"#),
                ("fused_loops", r#""one", 100000"#),
                ("one_copy", count),
                ("two_copies", count),
            ],
        );
    let [uncached, cached] =
        cycles_in_turn("s10", ["histogram", "cached_histogram"].map(|kernel| (kernel, r#""in", "out", 262144"#)));
    let ratios = [
        ("T1", nest / flat, 29.96),
        ("T3", uncached / cached, 2.0),
        ("T4", none / enough, 27.0),
        ("T4", some / enough, 3.0),
        ("T5", unpromised / promised, 4.88),
        ("T7", plain / bounded, 3.311),
        ("T7", unspeculated / bounded, 1.770),
        ("T8", one / two, 2.0),
        ("T10", unfused / fused, 2.0),
    ];
    for (case, got, published) in ratios {
        println!("{case}: {got:.3}, published {published}");
        assert_near(got, published, 0.05);
    }
}

pub fn fork_join(bypass: u64, count: u64) -> (Value, String) {
    let launches = format!(
        r#"(kernel: "fork", args: [{count}]), (kernel: "root", args: [{count}]), (kernel: "join", args: ["one", {count}])"#
    );
    Project::of("timed.cl").time("a10", &format!("-DBYPASS={bypass}"), &launches)
}

/// The run is longer than what is replayed step by step.
#[test]
fn a_shallow_bypass_is_the_bottleneck_until_it_has_its_best_depth() {
    let (report, text) = fork_join(4, 5_000_000);
    let bypass = named(&report["channels"], "bypass");
    assert_eq!([&bypass["depth"], &bypass["peak"], &bypass["min_depth"], &bypass["best_depth"]], [4, 4, 1, 20]);
    assert_eq!([&report["bottleneck"]["kind"], &report["bottleneck"]["name"]], ["channel", "bypass"]);
    assert_eq!(report["depths_are_exact"], true);
    assert_eq!(named(&report["kernels"], "join")["loops"][0]["trip_count"], 5_000_000);
    // Five values are under way at a time: four in the bypass, and one that `fork` holds.
    assert_near(number(&report["cycles"]), 21e6, 0.001);
    assert!(text.contains("one = [5000000]") && text.contains("bottleneck: channel `bypass` is too shallow"), "{text}");
    let [short, enough, ample] = [19, 20, 1000].map(|depth| number(&fork_join(depth, 10_000).0["cycles"]));
    assert!(short > enough && enough == ample && enough < 10_050.0, "{short} {enough} {ample}");
}

#[test]
fn polls_are_answered_in_modelled_time() {
    let project = Project::of("timed.cl");
    let printed = |launches| {
        let (_, text) = project.time("a10", "", launches);
        text.lines().find_map(|line| line.strip_prefix("one = [")?.strip_suffix(']')?.parse().ok()).unwrap()
    };
    assert_near(
        printed(r#"(kernel: "watch", args: ["one"]), (kernel: "worker", args: ["in", 10000])"#),
        120_000.0,
        0.01,
    );
    assert_near(printed(r#"(kernel: "sample", args: ["one", 40000])"#), 10_008.0, 0.0002);
}

#[test]
fn a_kernel_that_polls_in_vain_is_still_reported() {
    let (report, text) = Project::of("timed.cl").time("a10", "", r#"(kernel: "watch", args: ["one"])"#);
    assert!(text.contains("keeps trying to read `done`"), "{text}");
    assert_eq!(report["deadlock"]["kernels"][0], "watch");
}

#[test]
fn kernels_share_the_bandwidth_of_global_memory() {
    let (report, _) = Project::of("timed.cl").time("a10", "", r#"(kernel: "wide_copy", args: ["in", "out", 16384])"#);
    assert_eq!(report["bottleneck"]["kind"], "memory");
    assert_near(2.0 * 64.0 * 16384.0 / number(&report["seconds"]), 20.5e9, 0.02);
}

#[test]
fn work_items_fill_the_pipeline_of_an_ndrange_kernel() {
    let (report, _) =
        Project::of("timed.cl").time("a10", "", r#"(kernel: "row_sums", global: [4096], args: ["in", "out", 100])"#);
    assert_eq!(named(&report["kernels"], "row_sums")["loops"][0]["trip_count"], 409_600);
    assert_near(number(&report["cycles"]), 409_600.0, 0.01);
}

#[test]
fn a_reader_that_starts_late_needs_a_channel_that_holds_everything() {
    let project = Project::with(
        "#pragma OPENCL EXTENSION cl_intel_channels : enable
        channel int all __attribute__((depth(500)));
        kernel void put() { for (int i = 0; i < 300; i++) write_channel_intel(all, i); }
        kernel void get() { for (int i = 0; i < 300; i++) read_channel_intel(all); }",
    );
    let (report, _) = project.time("a10", "", r#"(kernel: "put"), (kernel: "get", after: ["put"])"#);
    assert_eq!(
        [&report["cycles"], &report["channels"][0]["min_depth"], &report["channels"][0]["peak"]],
        [600, 300, 300]
    );
    assert!(project.tandem(&["sim", "bench.ron", "--max-cycles", "600"]).0);
    let (succeeded, stdout, _) = project.tandem(&["sim", "bench.ron", "--max-cycles", "599"]);
    assert!(!succeeded && stdout.contains("an estimated 600 cycles, above 599"), "{stdout}");
}
