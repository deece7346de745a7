//! How loaders find the platform and its devices.

use std::fs;
use std::process::Command;

use opencl_sys as cl;

use crate::host::{self, Arg, Host};
use crate::tools::{PREFIX, assert_has, folder, rerun, succeed, tool};

/// Runs `clinfo` under each loader, with these shims registered.
fn clinfo(shims: &[&str], args: &[&str]) -> Vec<String> {
    let vendors = folder(&[]);
    for (index, shim) in shims.iter().enumerate() {
        fs::copy(
            PREFIX.join(format!("etc/OpenCL/vendors/tandem-{shim}.icd")),
            vendors.path().join(format!("{index}.icd")),
        )
        .unwrap();
    }
    let others = std::env::var_os("TANDEM_TEST_LOADERS").unwrap_or_default();
    let others = std::env::split_paths(&others).filter(|folder| !folder.as_os_str().is_empty());
    let run = |loader: Option<_>| {
        let mut command = Command::new("clinfo");
        succeed(
            command
                .args(args)
                .env("OCL_ICD_VENDORS", vendors.path())
                .envs(loader.map(|folder| ("LD_LIBRARY_PATH", folder))),
        )
    };
    [None].into_iter().chain(others.map(Some)).map(run).collect()
}

#[test]
fn each_set_of_icd_files_gives_one_platform_with_its_devices_and_no_error() {
    let both = ["CL_DEVICE_TYPE_CPU", "CL_DEVICE_TYPE_ACCELERATOR"];
    let cases: [(&[_], _); 4] = [
        (&["cpu"], &both[..1]),
        (&["fpga_emu"], &both[1..]),
        (&["cpu", "fpga_emu"], &both),
        (&["fpga_emu", "cpu"], &both),
    ];
    for (shims, expected) in cases {
        for text in clinfo(shims, &["--raw"]) {
            let values = |name| Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once(name)?.1.trim())));
            assert_eq!(values("#PLATFORMS "), ["1"], "{shims:?}");
            assert_eq!(values(" CL_DEVICE_TYPE "), expected, "{shims:?}");
            assert!(!text.contains(": error") && !text.contains("mismatch"), "{text}");
        }
    }
}

#[test]
fn intel_identities_have_the_names_that_hosts_search_for() {
    let list = |option| succeed(tool("tandem").args(["run", option, "--", "clinfo", "--raw"]));
    assert_has(
        &list("--as-intel"),
        &["Intel(R) OpenCL\n", "Intel(R) FPGA Emulation Platform for OpenCL(TM)\n", "0x1172", "0x8086"],
    );
    assert_has(&list("--as-intel=board"), &[" Intel(R) FPGA SDK for OpenCL(TM)\n", "Tandem"]);
}

#[test]
fn the_emulator_can_stand_alone_under_any_name() {
    let list =
        succeed(tool("tandem").args(["run", "--only", "FPGA", "--platform-name", "Altera SDK", "--", "clinfo", "-l"]));
    assert_eq!(list, "Platform #0: Altera SDK\n `-- Device #0: Tandem FPGA Emulator\n");
}

#[test]
fn devices_come_in_the_order_asked_for_and_intels_fpga_platform_first() {
    let types = |options: &[&str], setting: Option<&str>| {
        let mut command = tool("tandem");
        command.arg("run").args(options).args(["--", "clinfo", "--raw"]);
        let text = succeed(command.envs(setting.map(|devices| ("CL_CONFIG_DEVICES", devices))));
        Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once(" CL_DEVICE_TYPE ")?.1.trim().to_owned())))
    };
    let [cpu, fpga] = ["CL_DEVICE_TYPE_CPU", "CL_DEVICE_TYPE_ACCELERATOR"];
    assert_eq!(types(&["--as-intel"], None), [fpga, cpu]);
    assert_eq!(types(&["--as-intel=board"], Some("fpga-emu")), [fpga]);
    assert_eq!(types(&["--as-intel"], Some("cpu")), [cpu]);
    assert_eq!(types(&[], Some("FPGA-EMU, cpu")), [fpga, cpu]);
}

#[test]
fn run_passes_on_the_exit_status() {
    let status = |command: &[&str]| tool("tandem").args(["run", "--"]).args(command).output().unwrap().status.code();
    assert_eq!(status(&["sh", "-c", "exit 7"]), Some(7));
    assert_eq!(status(&["no such program"]), Some(127));
}

#[test]
fn one_context_shares_buffers_and_events_between_both_devices() {
    let devices = host::devices(cl::CL_DEVICE_TYPE_ALL);
    let host = Host::new(&devices);
    let program = host.build("kernel void step(global int *x, int k) { x[0] = 10 * x[0] + k; }");
    let (x, mut last) = (host.buffer(&[0]), create!(clCreateUserEvent(host.context)).unwrap());
    let gate = last;
    for k in 1..=4 {
        let queue = create!(clCreateCommandQueue(host.context, devices[k % 2], 0)).unwrap();
        let step = host::kernel(program, "step", &[Arg::Object(x), Arg::Int(k as i32)]);
        last = enqueue!(clEnqueueTask(queue, step) after [last]).unwrap();
    }
    check!(clSetUserEventStatus(gate, 0));
    assert_eq!(host::wait(last), 0);
    assert_eq!(host.read(x), [1234]);
}

#[test]
fn each_board_has_its_own_channels() {
    if rerun(&["--boards", "2"]).is_some() {
        return;
    }
    let boards = host::devices(cl::CL_DEVICE_TYPE_ACCELERATOR);
    let mut host = Host::new(&boards);
    let program = host.design(
        "channel int c;
         kernel void put(int x) { write_channel_intel(c, x); }
         kernel void take(global int *out) { *out = read_channel_intel(c); }",
    );
    for (index, &board) in boards.iter().enumerate() {
        host.device = board;
        host::wait(host.start(program, "put", &[Arg::Int(index as i32)]));
    }
    assert_eq!(host.result(program, "take", 1, &[]), [1]);
    host.device = boards[0];
    assert_eq!(host.result(program, "take", 1, &[]), [0]);
}

#[test]
fn a_sub_device_runs_a_program_that_was_built_for_its_parent() {
    let mut host = Host::cpu();
    let cores = query!(clGetDeviceInfo(host.device, cl::CL_DEVICE_MAX_COMPUTE_UNITS) as u32)[0];
    let mut parts = vec![std::ptr::null_mut(); cores as usize];
    let properties = [cl::CL_DEVICE_PARTITION_EQUALLY, 1, 0];
    let code =
        call!(clCreateSubDevices(host.device, properties.as_ptr(), cores, parts.as_mut_ptr(), std::ptr::null_mut()));
    assert_eq!(code, if cores > 1 { 0 } else { cl::CL_INVALID_VALUE });
    let program = host.build("kernel void one(global int *out) { *out = 1; }");
    host.device = *parts.get(1).unwrap_or(&host.device);
    assert_eq!(query!(clGetDeviceInfo(host.device, cl::CL_DEVICE_MAX_COMPUTE_UNITS) as u32), [1]);
    assert_eq!(host.result(program, "one", 1, &[]), [1]);
}
