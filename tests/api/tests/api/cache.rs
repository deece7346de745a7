//! The kernel cache, as processes that come one after another see it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::tools::{PREFIX, folder, succeed};

/// The sum is long enough for the front end's result to be worth keeping.
const KERNELS: &str = r#"
#include <value.h>
#define TEN(x) x + x + x + x + x + x + x + x + x + x
kernel void plain(global int *out) { out[0] = VALUE + OFFSET + TEN(TEN(TEN(out[1] + out[1] + out[1]))); }
#ifdef cl_intel_channels
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int first, second;
kernel void put() { write_channel_intel(first, VALUE); write_channel_intel(second, OFFSET); }
kernel void take(global int *out) { out[2] = read_channel_intel(first) + read_channel_intel(second); }
#endif"#;

const BENCH: &str = r#"(
    source: "k.cl",
    options: "-I near -I far -DOFFSET=0",
    buffers: { "out": (type: int, data: Zeros(3)) },
    launches: [(kernel: "plain", device: Cpu, args: ["out"]), (kernel: "put"), (kernel: "take", args: ["out"])],
    outputs: [Print("out")],
)"#;

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(folder(&[("k.cl", KERNELS), ("k.ron", BENCH), ("far/value.h", "#define VALUE 1"), ("near/other.h", "")]))
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// `preamble` is for the shell that starts the simulation.
    #[track_caller]
    fn gives(&self, value: i32, preamble: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{preamble} exec \"$0\" sim k.ron")]).arg(PREFIX.join("bin/tandem"));
        let text = succeed(shell.current_dir(&self.0).env("XDG_CACHE_HOME", self.0.path().join("cache")));
        assert_eq!(text, format!("out = [{value}, 0, {value}]\n"));
    }

    /// Each with its size and inode, which changes when it is written again.
    fn entries(&self) -> BTreeMap<PathBuf, (u64, u64)> {
        let files = fs::read_dir(self.0.path().join("cache/tandem/kernels")).into_iter().flatten().flatten();
        files.map(|file| (file.path(), file.metadata().map(|facts| (facts.len(), facts.ino())).unwrap())).collect()
    }
}

#[test]
fn a_second_run_generates_no_code_on_either_device() {
    let project = Project::new();
    project.gives(1, "");
    let first = project.entries();
    assert!(first.len() >= 6, "{first:?}");
    // A quick step is stored when it happens to be slow, so one run in several must add nothing.
    let adds_nothing = |_| {
        let before = project.entries();
        project.gives(1, "");
        project.entries() == before
    };
    assert!((0..20).any(adds_nothing));
    assert!(first.iter().all(|(path, facts)| project.entries()[path] == *facts));
}

#[test]
fn changes_to_headers_options_and_settings_take_effect() {
    let project = Project::new();
    project.gives(1, "");
    project.write("far/value.h", "#define VALUE 2");
    project.gives(2, "");
    project.write("near/value.h", "#define VALUE 3");
    project.gives(3, "");
    project.write("k.ron", &BENCH.replace("OFFSET=0", "OFFSET=4"));
    project.gives(7, "");
    let listing = |preamble| {
        project.gives(7, &format!("export CL_CONFIG_DUMP_DISASSEMBLY=1 {preamble};"));
        fs::read(project.0.path().join("plain.0.asm")).unwrap()
    };
    assert_eq!(listing("TANDEM_ENGINE=cranelift"), listing("TANDEM_ENGINE=cranelift TANDEM_CACHE_SIZE=0"));
}

#[test]
fn damaged_entries_are_made_again_while_processes_share_the_cache() {
    let project = Project::new();
    project.gives(1, "");
    for (index, path) in project.entries().into_keys().enumerate() {
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        if index % 2 == 0 {
            bytes[middle] ^= 1
        } else {
            bytes.truncate(middle)
        }
        fs::write(path, bytes).unwrap();
    }
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| project.gives(1, ""))));
    project.gives(1, "");
}

#[test]
fn the_cache_keeps_to_its_size_and_to_what_can_be_written() {
    let project = Project::new();
    for preamble in ["export TANDEM_CACHE_SIZE=0;", "ulimit -f 0;", "export XDG_CACHE_HOME=\"$PWD/k.cl\";"] {
        project.gives(1, preamble);
        assert!(project.entries().is_empty(), "{preamble}");
    }
    for value in 2..5 {
        project.write("far/value.h", &format!("#define VALUE {value}"));
        project.gives(value, "export TANDEM_CACHE_SIZE=16KB;");
        assert!((2..=5).contains(&project.entries().len()));
    }
}
