//! Tandem in the process of a C host, which exits, forks, unloads it and runs out of memory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::tools::{assert_has, succeed, tool};

static GUEST: LazyLock<PathBuf> = LazyLock::new(|| compile("guest", "guest", &["-lOpenCL", "-lm"]));

fn compile(source: &str, name: &str, options: &[&str]) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("programs/{source}.c"));
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    succeed(Command::new("cc").arg(source).args(["-O1", "-pthread", "-o"]).arg(&program).args(options));
    program
}

/// With an empty cache, so that the compiler runs.
fn run(program: &Path, args: &[&str]) -> String {
    let cache = tempfile::tempdir().unwrap();
    succeed(tool("tandem").args(["run", "--"]).arg(program).args(args).env("XDG_CACHE_HOME", cache.path()))
}

#[test]
fn a_host_may_exit_while_kernels_run() {
    assert_eq!(run(&GUEST, &["exit_while_kernels_run"]), "");
}

#[test]
fn static_destructors_may_use_and_release_objects() {
    assert_eq!(run(&GUEST, &["release_in_a_destructor"]), "released\nreleased\n");
}

#[test]
fn a_forked_child_starts_afresh_and_gets_errors_from_inherited_objects() {
    assert_eq!(run(&GUEST, &["fork_while_busy"]), "");
}

#[test]
fn private_arrays_may_have_hundreds_of_megabytes() {
    assert_eq!(run(&GUEST, &["have_huge_private_arrays"]), "");
}

#[test]
fn running_out_of_memory_is_an_error_after_which_the_context_works() {
    assert_has(&run(&GUEST, &["run_out_of_memory"]), &["no memory for", "private and local variables"]);
}

#[test]
fn the_host_keeps_its_rounding_mode_and_signals() {
    assert_eq!(run(&GUEST, &["keep_own_state"]), "");
}

#[test]
fn kernels_round_to_nearest_on_threads_that_started_in_the_hosts_mode() {
    assert_eq!(run(&GUEST, &["start_helpers_in_own_mode"]), "");
}

#[test]
fn the_loader_may_be_unloaded_while_kernels_run() {
    let plugin = compile("unload", "plugin", &["-DPLUGIN", "-shared", "-fPIC", "-lOpenCL"]);
    assert_eq!(run(&compile("unload", "unload", &["-ldl"]), &[plugin.to_str().unwrap()]), "");
}

#[test]
fn eight_threads_leave_nothing_behind() {
    let text = run(&compile("stress", "stress", &["-lOpenCL"]), &["16000", "160"]);
    assert_has(&text, &["16000 launches and 160 programs without a failure"]);
}
