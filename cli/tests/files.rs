//! Testbenches and sources as people save them, and several testbenches in one run.

use std::fs;
use std::process::Command;

const FILES: [(&str, &str); 3] = [
    (
        "bench.ron",
        "// COMMENT\n(\n    source: \"k é.cl\", // COMMENT\n    buffers: { \"out\": (type: int, data: Zeros(2)) },\n    launches: [(kernel: \"k\", args: [\"out\"])],\n    outputs: [Compare(buffer: \"out\", with: Values([42, 4]))],\n)\n",
    ),
    (
        "k é.cl",
        "#include \"k.h\"\n/* COMMENT */\nkernel void k(global int *out) {\n    out[0] = VALUE, out[1] = __LINE__;\n}\n",
    ),
    ("k.h", "#define VALUE 6 * \\\n    7 // COMMENT\n"),
];

fn project(save: impl Fn(&str) -> Vec<u8>) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("l'été de \"Zoë\" ").tempdir().unwrap();
    FILES.iter().for_each(|(name, text)| fs::write(folder.path().join(name), save(text)).unwrap());
    folder
}

fn sim() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tandem"));
    command.arg("sim");
    command
}

fn commented(text: &str, comment: &[u8]) -> Vec<u8> {
    Vec::from_iter(text.split("COMMENT").map(str::as_bytes)).join(comment)
}

#[test]
fn the_way_that_files_are_saved_changes_nothing() {
    let ways: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        |text| commented(text, b"caf\xe9 \xb5s"),
        |text| commented(text, "фильтр 滤波器".as_bytes()),
    ];
    for (index, way) in ways.into_iter().enumerate() {
        let output = sim().arg(project(way).path().join("bench.ron")).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(text, "out: all 2 values match the expected ones\n", "way {index}");
    }
}

#[test]
fn a_run_of_several_goes_on_after_a_failure_and_writes_junit() {
    let folder = project(|text| text.into());
    fs::write(folder.path().join("wrong <&>.ron"), FILES[0].1.replace("42", "43")).unwrap();
    fs::write(folder.path().join("broken.ron"), "(source: \u{1})").unwrap();
    let benches = ["wrong <&>.ron", "broken.ron", "bench.ron"];
    let output = sim().args(benches).args(["--junit", "out/results.xml"]).current_dir(&folder).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 of 3 testbenches passed"));

    let xml = fs::read_to_string(folder.path().join("out/results.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suite = document.root_element().first_element_child().unwrap();
    assert_eq!(["tests", "failures", "errors"].map(|name| suite.attribute(name).unwrap()), ["3", "1", "1"]);
    let expected = [("failure", "out[0] is 42, not 43"), ("error", "broken.ron:1"), ("system-out", "all 2 values")];
    for ((case, name), (tag, text)) in suite.children().filter(|node| node.is_element()).zip(benches).zip(expected) {
        let content = case.first_element_child().unwrap();
        assert_eq!((case.attribute("name"), content.tag_name().name()), (Some(name), tag));
        assert!(content.text().unwrap().contains(text), "{xml}");
    }
}

#[test]
fn testbenches_of_one_name_have_a_report_each() {
    let (folders, reports) = ([(); 2].map(|()| project(|text| text.into())), tempfile::tempdir().unwrap());
    let benches = folders.each_ref().map(|folder| folder.path().join("bench.ron"));
    assert!(sim().args(benches).arg("--report").arg(reports.path()).output().unwrap().status.success());
    assert!(["bench-1", "bench-2"].iter().all(|name| reports.path().join(name).join("report.json").exists()));
}
