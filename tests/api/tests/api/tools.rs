//! The installation under test, and ways to run programs against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

/// Cargo does not build `cdylib`s for tests, so the first use of this does.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let profile = built.file_name().unwrap().to_str().unwrap().replace("debug", "dev");
    succeed(
        Command::new(env!("CARGO"))
            .args(["build", "--workspace", "--profile", &profile, "--target-dir"])
            .arg(built.parent().unwrap()),
    );
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
    succeed(Command::new(built.join("tandem")).args(["install", "--prefix"]).arg(&prefix));
    prefix
});

pub fn tool(name: &str) -> Command {
    let mut command = Command::new(PREFIX.join("bin").join(name));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn run(command: &mut Command) -> (bool, String) {
    let Output { status, stdout, stderr } = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    (status.success(), String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned())
}

/// Gives all that the command printed.
pub fn succeed(command: &mut Command) -> String {
    let (success, text) = run(command);
    assert!(success, "{command:?} failed:\n{text}");
    text
}

pub fn fail(command: &mut Command) -> String {
    let (success, text) = run(command);
    assert!(!success, "{command:?} should have failed:\n{text}");
    text
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is missing from:\n{text}"));
}

/// A folder with these files, whose name has a space in it.
pub fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("a design").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Runs the calling test again in a process of its own, under `tandem run` with these options, and gives its output.
/// In that process, gives `None`.
pub fn rerun(options: &[&str]) -> Option<String> {
    rerun_with(|run| _ = run.args(options))
}

/// Like [`rerun`], with any change to the command.
pub fn rerun_with(adjust: impl FnOnce(&mut Command)) -> Option<String> {
    const INSIDE: &str = "TANDEM_TEST_RERUN";
    std::env::var_os(INSIDE).is_none().then(|| {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut command = tool("tandem");
        adjust(command.arg("run"));
        command.arg("--").arg(std::env::current_exe().unwrap());
        let text = succeed(command.args(["--exact", &test, "--nocapture"]).env(INSIDE, "1"));
        assert_has(&text, &["1 passed"]);
        text
    })
}

/// Where the loader of this process should look; `None` if `tandem run` has chosen.
pub fn vendors() -> Option<PathBuf> {
    std::env::var_os("TANDEM_TEST_RERUN").is_none().then(|| PREFIX.join("etc/OpenCL/vendors"))
}
