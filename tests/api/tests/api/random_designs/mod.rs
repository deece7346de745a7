//! Random designs end as a plain simulator says: with the same values or in a deadlock, and after the same cycles.
//! `TANDEM_TEST_DESIGNS` sets how many are tried.

mod design;
mod reference;

use std::fs;

use serde_json::Value;

use self::design::{BOARD, Design};
use self::reference::{Ending, Simulator};
use crate::host::{Arg, Host, in_dialect, wait};
use crate::tools::{assert_has, folder, rerun, tool};

fn count(default: u64) -> u64 {
    std::env::var("TANDEM_TEST_DESIGNS").map_or(default, |count| count.parse().unwrap())
}

#[test]
fn the_emulator_agrees_with_the_reference() {
    // A kernel that waits for one that has ended is only stalled, as the host could launch that again.
    if rerun(&["--stall-timeout", "0.01"]).is_some() {
        return;
    }
    let (host, count, mut deadlocks) = (Host::fpga(), count(60), 0);
    for design in (0..count).map(|seed| Design::random(seed, false)) {
        let (program, out) = (host.design(&design.source()), host.buffer(&vec![0; design.kernels.len()]));
        let start = |index| host.start(program, &format!("k{index}"), &[Arg::Object(out), Arg::Int(1)]);
        let events: Vec<_> = (0..design.kernels.len()).map(start).collect();
        let succeeded = events.into_iter().map(wait).max_by_key(|code| code.abs()) == Some(0);
        let results = succeeded.then(|| host.read(out).into_iter().map(i32::cast_unsigned).collect());
        assert_eq!(results, Simulator::results(&design), "{}", design.source());
        if !succeeded {
            assert_has(&host.messages(), &["deadlock"]);
            deadlocks += 1;
        }
    }
    assert!((1..count).contains(&deadlocks), "the designs should end both ways");
}

/// Gives what each kernel ended with, and the report.
fn time(design: &Design) -> (Option<Vec<Ending>>, Value) {
    let kernels = design.kernels.len();
    let launches: String = (0..kernels).map(|index| format!("(kernel: \"k{index}\", args: [\"out\", 1]),")).collect();
    let bench = format!(
        "(source: \"k.cl\", buffers: {{\"out\": (type: uint, data: Zeros({kernels}))}}, launches: [{launches}], outputs: [Print(\"out\")])"
    );
    let files = folder(&[("k.cl", &in_dialect(&design.source())), ("bench.ron", &bench), ("board.ron", BOARD)]);
    let output = tool("tandem")
        .args(["sim", "bench.ron", "--board", "board.ron", "--report", "."])
        .current_dir(&files)
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&fs::read(files.path().join("report.json")).unwrap_or_else(|_| panic!("{output:?}")))
            .unwrap();
    let results = String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .find_map(|line| serde_json::from_str::<Vec<u32>>(line.strip_prefix("out = ")?).ok());
    assert_eq!(results.is_none(), report["deadlock"].is_object());
    let ending = |(result, kernel): (u32, &Value)| Ending {
        result,
        cycles: kernel["cycles"].as_u64().unwrap(),
        stalls: kernel["stall_cycles"].as_u64().unwrap(),
    };
    (
        results.map(|results| results.into_iter().zip(report["kernels"].as_array().unwrap()).map(ending).collect()),
        report,
    )
}

fn check_depths(design: &Design, report: &Value) {
    assert_eq!(report["depths_are_exact"], true);
    for channel in report["channels"].as_array().unwrap() {
        let index = channel["name"].as_str().unwrap()[1..].parse().unwrap();
        let [least, best] = ["min_depth", "best_depth"].map(|field| channel[field].as_u64().unwrap() as usize);
        let cycles =
            |depth| Simulator::timed(&design.with_depth(index, depth))?.iter().map(|ending| ending.cycles).max();
        let context = format!("{channel}\n{}", design.source());
        assert!(cycles(least).is_some() && (least == 1 || cycles(least - 1).is_none()), "{context}");
        assert!(cycles(best) == cycles(usize::MAX / 2) && (best == 1 || cycles(best - 1) != cycles(best)), "{context}");
    }
}

/// Only designs that finish count, but the others must deadlock in both.
fn compare_cycles(polls: bool) {
    let mut left = count(100) / 2;
    for design in (0..).map(|seed| Design::random(seed, polls)) {
        let (endings, report) = time(&design);
        assert_eq!(endings, Simulator::timed(&design), "{}", design.source());
        if endings.is_some() && !polls {
            check_depths(&design, &report);
        }
        left -= u64::from(endings.is_some());
        if left == 0 {
            break;
        }
    }
}

#[test]
fn cycles_and_depths_of_blocking_designs_are_those_of_the_reference() {
    compare_cycles(false);
}

#[test]
fn cycles_of_polling_designs_are_those_of_the_reference() {
    compare_cycles(true);
}
