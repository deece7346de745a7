//! Runs the commands of the manual, page by page, as a newcomer would.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::tools::{PREFIX, folder, succeed};

/// Commands with these words need a network, a full build, root, another vendor's tools or the reader's own project.
const OUT_OF_REACH: [&str; 10] =
    ["cargo ", "pip ", "package.py", "tests/run", "fuzz/run", "sudo ", "icpx", "make ", " ./", "mamba "];

/// The lines of a page's `sh` blocks, and of the `run:` keys of its workflows.
fn commands(page: &str) -> String {
    let blocks = |language| page.split(language).skip(1).filter_map(|rest: &str| rest.split("```").next());
    let steps = blocks("```yaml\n").flat_map(str::lines).filter_map(|line| Some(line.split_once(" run: ")?.1));
    let script = blocks("```sh\n").map(|block| block.replace("\\\n", "")).chain(steps.map(|step| format!("{step}\n")));
    let is_within_reach = |line: &&str| !OUT_OF_REACH.iter().any(|word| line.contains(word));
    script.collect::<String>().lines().filter(is_within_reach).map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_commands_of_each_page_succeed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path()).chain([root.join("README.md")]);
    let mut count = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let script = commands(&fs::read_to_string(&page).unwrap());
        let home = tempfile::tempdir().unwrap();
        let checkout = folder(&[("target/.keep", "")]);
        succeed(Command::new("cp").arg("-r").arg(root.join("examples")).arg(checkout.path()));
        symlink(root.join("tests"), checkout.path().join("tests")).unwrap();
        symlink(PREFIX.join("bin"), checkout.path().join("target/release")).unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", &format!("PATH=\"$0:$PATH\"\nset -x\n{script}")]).arg(PREFIX.join("bin"));
        shell
            .current_dir(&checkout)
            .env("HOME", home.path())
            .envs(["GITHUB_ENV", "GITHUB_PATH"].map(|name| (name, home.path().join(name))));
        succeed(shell.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX").env_remove("OCL_ICD_VENDORS"));
        count += script.lines().count();
    }
    assert!(count >= 15, "only {count} commands were found");
}

#[test]
fn links_between_pages_lead_somewhere() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    for page in fs::read_dir(&docs).unwrap().map(|page| page.unwrap().path()).chain([docs.join("../README.md")]) {
        let text = fs::read_to_string(&page).unwrap_or_default();
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains(':'))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |line: &str| {
                let title = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_anchor = || fs::read_to_string(&target).unwrap().lines().any(|line| slug(line) == anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{}: {link}", page.display());
        }
    }
}
