//! `report.html` as Chromium shows it, the trace, and `tandem graph`.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Project, own_file};

const CHANNELS: &str = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n";

/// What `probe.js` finds on the page of the last run. Whatever the design is, the page must be readable.
fn look(project: &Project) -> Value {
    project.write(
        "probed.html",
        &format!("{}<script>{{{}}}</script>", project.read("out/report.html"), include_str!("probe.js")),
    );
    let mut browser = Command::new("chromium");
    // The sandbox cannot start in most containers.
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1280,900",
    ]);
    let output = browser
        .args(["--user-data-dir=profile", "--dump-dom", "probed.html"])
        .current_dir(&project.0)
        .output()
        .expect("the test needs Chromium");
    let page = String::from_utf8_lossy(&output.stdout);
    let bytes =
        page.split("SEEN ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap_or_else(|| panic!("{output:?}"));
    let seen: Value =
        serde_json::from_slice(&Vec::from_iter(bytes.split(',').map(|byte| byte.parse().unwrap()))).unwrap();
    assert_eq!([&seen["overlaps"], &seen["spills"], &seen["foreign_elements"]], [0; 3], "{seen}");
    assert_eq!([&seen["scrolls_sideways"], &seen["marked_in_view"]], [false, true], "{seen}");
    assert!(seen["least_text_height"].as_f64().unwrap() >= 11.0, "{seen}");
    seen
}

#[test]
fn a_small_design_shows_its_bottleneck_and_its_source() {
    let project = Project::of("timed.cl");
    project.time(
        "a10",
        "",
        r#"(kernel: "fork", args: [999]), (kernel: "root", args: [999]), (kernel: "join", args: ["one", 999])"#,
    );
    let seen = look(&project);
    assert_eq!(seen["bottlenecks"], json!(["bypass"]));
    assert_eq!(seen["badges"], json!(["II 1", "II 1", "II 1", "II 4"]));
    assert_eq!(seen["charts"], 8);
    assert!(seen["source"].as_str().unwrap().contains("for (long i = 0; i < n; i++)"));

    let trace: Value = serde_json::from_str(&project.read("out/trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let has = |phase: &str, name: &str| {
        events.iter().any(|event| event["ph"] == phase && event["name"] == name && event["ts"].is_number())
    };
    assert!(has("X", "stalled on a write") && has("C", "bypass"), "{trace}");
}

#[test]
fn a_deadlock_is_marked() {
    let (project, bench) = (Project::with(""), own_file("../../../examples/fork-join/deadlock.ron"));
    assert!(!project.tandem(&["sim", bench.to_str().unwrap(), "--report", "out"]).0);
    let mut stuck = look(&project)["deadlocked"].as_array().unwrap().clone();
    stuck.sort_by_key(Value::to_string);
    assert_eq!(stuck, ["average", "bypass", "join", "means", "split", "to_average"]);
}

#[test]
fn three_hundred_kernels_stay_readable() {
    let step = |n| {
        let ii = if n == 250 { 3 } else { 1 };
        format!(
            "__attribute__((max_global_work_dim(0), autorun)) kernel void step_{n}() {{\n#pragma ii {ii}
            while (1) write_channel_intel(link[{n} + 1], read_channel_intel(link[{n}]) + 1); }}\n"
        )
    };
    let project = Project::with(&format!(
        "{CHANNELS}channel int link[299];\n{}
        kernel void put() {{ for (int i = 0; i < 500; i++) write_channel_intel(link[0], i); }}
        kernel void get() {{ for (int i = 0; i < 500; i++) read_channel_intel(link[298]); }}",
        String::from_iter((0..298).map(step))
    ));
    project.time("a10", "", r#"(kernel: "put"), (kernel: "get")"#);
    let seen = look(&project);
    assert_eq!((&seen["bottlenecks"], &seen["charts"]), (&json!(["step_250"]), &json!(599)));
    assert_eq!(seen["filtered"].as_array().unwrap().len(), 11);
}

/// SYCL's names are those of templates, and a SPIR-V module's may be any text.
#[test]
fn names_stay_text() {
    const NAME: &str = "<img src=x>&amp;\"'";

    let source = format!(
        "{CHANNELS}channel int words; // </td><img src=x>
        kernel void put() {{ for (int i = 0; i < 9; i++) write_channel_intel(words, i); }}
        kernel void get() {{ for (int i = 0; i < 9; i++) read_channel_intel(words); }}"
    );
    let project = Project::with(&source);
    let device: std::sync::Arc<dyn tandem_runtime::device::Device> =
        std::sync::Arc::new(tandem_fpga_emu::Board::default());
    let origin = tandem_runtime::Origin::Source { name: "k.cl".to_owned(), text: source.into_bytes() };
    let program = tandem_runtime::Program::new(origin, [device.clone()]);
    program.build(&device, "").unwrap();
    let mut module = (*program.executables().unwrap()[0].module).clone();
    module.channels.values_mut().for_each(|channel| channel.name = NAME.to_owned());
    module.kernels[0].label = Some(NAME.to_owned());
    module.kernels[1].label = Some("get\0\u{ffff}".to_owned());
    std::fs::write(
        project.0.path().join("k.aocx"),
        tandem_runtime::binary::encode(tandem_runtime::binary::Stage::Executable, &module),
    )
    .unwrap();

    let (report, _) =
        project.time("a10", "", r#"(kernel: "put", source: "k.aocx"), (kernel: "get", source: "k.aocx")"#);
    assert_eq!([&report["kernels"][0]["name"], &report["channels"][0]["name"]], [NAME; 2]);
    let seen = look(&project);
    assert_eq!(seen["names"], json!([NAME, "get\u{fffd}\u{fffd}", NAME]));
    assert!(seen["source"].as_str().unwrap().contains("</td><img src=x>"));

    let svg = project.tandem(&["graph", "k.aocx"]).1;
    let picture = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(picture.descendants().filter(|node| node.has_tag_name("text") && node.text() == Some(NAME)).count(), 2);
    assert!(project.tandem(&["graph", "k.aocx", "-o", "k.dot"]).0);
    assert!(
        project.read("k.dot").contains("n0 [label=\"<img src=x>&amp;amp;\\\"'\", shape=box];"),
        "{}",
        project.read("k.dot")
    );
}

#[test]
fn a_graph_has_an_arrow_for_each_end_of_a_channel() {
    let (succeeded, dot, _) = Project::of("timed.cl").tandem(&["graph", "k.cl", "--format", "dot"]);
    assert!(succeeded && dot.contains("bypass\\ndepth 4") && dot.contains("row_sums"), "{dot}");
    assert_eq!(dot.matches("->").count(), 10);
}
