//! `tandem install`, `uninstall`, `env` and `doctor`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{PREFIX, assert_has, fail, folder, succeed, tool};

const INTEL_ICD: (&str, &str) = ("etc/OpenCL/vendors/intel-cpu.icd", "/opt/intel/libintelocl.so\n");

/// Every file and folder, with its permissions and contents.
fn snapshot(path: &Path) -> BTreeMap<PathBuf, (fs::Permissions, Vec<u8>)> {
    let own = (path.to_owned(), (path.symlink_metadata().unwrap().permissions(), fs::read(path).unwrap_or_default()));
    fs::read_dir(path).into_iter().flatten().flat_map(|entry| snapshot(&entry.unwrap().path())).chain([own]).collect()
}

fn tandem(command: &str, prefix: &Path) -> Command {
    let mut tandem = tool("tandem");
    tandem.args([command, "--prefix"]).arg(prefix);
    tandem
}

fn shell(script: &str, prefix: &Path) -> String {
    succeed(Command::new("sh").args(["-euc", script, "sh"]).arg(prefix).env_remove("OCL_ICD_VENDORS"))
}

#[test]
fn uninstalling_leaves_a_folder_as_it_was() {
    let home = folder(&[INTEL_ICD, ("bin/aoc", "Intel's"), ("lib/python3.11/site-packages/x", ""), ("pyvenv.cfg", "")]);
    let before = snapshot(home.path());
    for prefix in [home.path(), &home.path().join("it's/new")] {
        succeed(tandem("install", prefix).args(["--as-intel", "--force"]));
        succeed(Command::new(prefix.join("bin/tandem")).args(["install", "--only", "cpu", "--prefix"]).arg(prefix));
        let listing = shell(r#"eval "$("$1/bin/tandem" env)"; clinfo -l; aoc -version"#, prefix);
        assert!(listing.contains("#0: Tandem\n") && !listing.contains("Emulator"), "{listing}");
        succeed(&mut tandem("uninstall", prefix));
        assert!(snapshot(home.path()) == before);
    }
    assert_has(&fail(&mut tandem("uninstall", home.path())), &["has put nothing into"]);
}

#[test]
fn another_vendors_file_is_only_replaced_on_request_and_then_kept() {
    let prefix = folder(&[INTEL_ICD]);
    let (before, icd) = (snapshot(prefix.path()), prefix.path().join(INTEL_ICD.0));
    assert_has(&fail(tandem("install", prefix.path()).arg("--as-intel")), &["intel-cpu.icd", "--force"]);
    assert!(snapshot(prefix.path()) == before);
    succeed(tandem("install", prefix.path()).args(["--as-intel", "--force"]));
    assert_eq!(fs::read_to_string(icd.with_added_extension("before-tandem")).unwrap(), INTEL_ICD.1);
    fs::write(&icd, "a later one").unwrap();
    assert_has(&succeed(&mut tandem("uninstall", prefix.path())), &["has changed since"]);
    assert_eq!(fs::read_to_string(icd).unwrap(), "a later one");
}

#[test]
fn a_failed_installation_is_undone() {
    let home = folder(&[("a file", "")]);
    let before = snapshot(home.path());
    let mut install = tandem("install", &home.path().join("new"));
    assert_has(
        &fail(install.args(["--system", "--vendors"]).arg(home.path().join("a file/vendors"))),
        &["cannot write"],
    );
    assert!(snapshot(home.path()) == before);
}

#[test]
fn a_folder_that_is_no_virtual_environment_is_not_taken_for_one() {
    let home = folder(&[]);
    assert_has(&fail(tool("tandem").args(["install", "--venv"]).arg(home.path())), &["not a virtual environment"]);
    assert_eq!(snapshot(home.path()).len(), 1);
}

#[test]
fn commands_need_neither_a_path_nor_a_reader() {
    assert_has(&succeed(tool("tandem").args(["run", "--", "clinfo", "-l"]).env_remove("PATH")), &["Tandem"]);
    for args in [&["run", "--", "tandem", "doctor"][..], &["config"], &["aoc", "-help"], &["aocl", "version"]] {
        let (_, nobody) = std::io::pipe().unwrap();
        assert_eq!(succeed(tool("tandem").args(args).stdout(nobody)), "");
    }
}

#[test]
fn conda_scripts_save_and_restore_the_variables() {
    let prefix = folder(&[("conda-meta/history", "")]);
    succeed(tool("tandem").arg("install").env("CONDA_PREFIX", prefix.path()).env_remove("VIRTUAL_ENV"));
    let script = r#"
        show() { echo "${OCL_ICD_VENDORS-unset}, ${OCL_ICD_FILENAMES-unset}"; }
        export OCL_ICD_FILENAMES='a b.so'
        for twice in 1 2; do . "$1/etc/conda/activate.d/tandem.sh"; done
        show; clinfo -l | head -1
        for twice in 1 2; do . "$1/etc/conda/deactivate.d/tandem.sh"; done
        show; env | grep TANDEM_SAVED || true"#;
    let vendors = prefix.path().canonicalize().unwrap().join("etc/OpenCL/vendors");
    let expected = format!("{}, unset\nPlatform #0: Tandem\nunset, a b.so\n", vendors.display());
    assert_eq!(shell(script, prefix.path()), expected);
}

#[test]
fn env_speaks_to_other_shells() {
    let text = |shell| succeed(tool("tandem").args(["env", "--as-intel", "--shell", shell]));
    assert_has(&text("fish"), &["set -gx OCL_ICD_VENDORS '/", "set -e OCL_ICD_FILENAMES;"]);
    assert_has(&text("csh"), &["setenv INTELFPGAOCLSDKROOT '/", "unsetenv OCL_ICD_FILENAMES;"]);
    assert_has(&text("github"), &["\nCL_CONFIG_DEVICES=fpga-emu,cpu\n"]);
}

#[test]
fn a_program_without_its_libraries_simulates_and_says_how_to_get_them() {
    let home = folder(&[("bin/other", "")]);
    let program = home.path().join("bin/tandem");
    succeed(Command::new("cp").arg(PREFIX.join("bin/tandem")).arg(&program));
    succeed(Command::new(&program).args(["sim", "../../examples/fork-join/cured.ron"]));
    assert_has(&fail(Command::new(&program).args(["run", "--", "clinfo"])), &["run `tandem add-libraries`"]);
}

#[test]
fn doctor_runs_a_kernel_on_each_device() {
    let text = succeed(tool("tandem").args(["run", "--", "tandem", "doctor"]));
    assert_has(&text, &["libOpenCL.so.1", "tandem-cpu.icd: /", "Tandem FPGA Emulator: ran a kernel", "No problems."]);
    assert_eq!(text.matches("ran a kernel").count(), 2);
}

#[test]
fn doctor_names_what_hides_tandem() {
    let allow_list = ("sycl.conf", "SYCL_DEVICE_ALLOWLIST=BackendName:opencl,DeviceVendorId:0x8086\n");
    let vendors = folder(&[("gone.icd", "/nowhere/libgone.so\n"), ("windows.icd", "libm.so.6\r\n"), allow_list]);
    let mut doctor = tool("tandem");
    doctor.arg("doctor").envs(["OCL_ICD_VENDORS", "LD_LIBRARY_PATH"].map(|name| (name, vendors.path())));
    assert_has(
        &fail(doctor.env("CL_CONFIG_USE_VTUNE", "perhaps")),
        &[
            "gone.icd names /nowhere/libgone.so, which is missing",
            "windows.icd holds \"libm.so.6\\r\"",
            "OCL_ICD_VENDORS hides Tandem's registration",
            "CL_CONFIG_USE_VTUNE is `perhaps`",
            "sycl.conf hides Tandem from SYCL programs",
            "Emulator: ran a kernel",
            "5 problems.",
        ],
    );
}

#[test]
fn doctor_reads_the_selector_of_sycl() {
    let hides = |selector| {
        let mut doctor = tool("tandem");
        doctor.args(["run", "--", "env", "-u", "SYCL_DEVICE_ALLOWLIST", "tandem", "doctor"]);
        let output = doctor.env("ONEAPI_DEVICE_SELECTOR", selector).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains("hides all OpenCL devices")
    };
    assert_eq!(["level_zero:*", "cuda:*;OpenCL:cpu", "*:fpga"].map(hides), [true, false, false]);
}
