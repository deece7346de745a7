//! The effect of each setting.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Duration;

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, eventually, kernel, launch, wait};
use crate::programs::link;
use crate::tools::{assert_has, fail, folder, rerun_with, succeed, tool};

const KERNEL: &str = "
kernel void scale(global float *restrict out, global const float *restrict in, int n) {
    float x = in[get_global_id(0)];
    for (int i = 0; i < n; i++) x = x * 3 + 1;
#ifdef __FAST_RELAXED_MATH__
    x = -1;
#endif
    out[get_global_id(0)] = x;
}";

const BENCH: &str = r#"(
    source: "k.cl",
    device: Cpu,
    buffers: { "in": (type: float, data: Zeros(4096)), "out": (type: float, data: Zeros(4096)) },
    launches: [(kernel: "scale", global: [4096], args: ["out", "in", 2])],
    outputs: [Compare(buffer: "out", with: Fill(count: 4096, value: 4))],
)"#;

/// Takes `NAME=value` pairs, whose names lack `CL_CONFIG_`.
fn configure<'a>(command: &'a mut Command, settings: &str) -> &'a mut Command {
    let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
    command.envs(pairs.map(|(name, value)| (format!("CL_CONFIG_{name}"), value)))
}

/// Runs the calling test under these settings in a process of its own, and gives its output and its folder.
/// In that process, gives `None`.
fn under(settings: &str) -> Option<(String, tempfile::TempDir)> {
    let place = folder(&[]);
    rerun_with(|command| _ = configure(command, settings).current_dir(&place)).map(|text| (text, place))
}

/// Simulates [`BENCH`], and gives the file with this ending that it leaves.
fn dump(settings: &str, ending: &str) -> String {
    let project = folder(&[("k.cl", KERNEL), ("k.ron", BENCH)]);
    let mut sim = tool("tandem");
    sim.args(["sim", "k.ron"]).current_dir(&project).envs((ending == "ir").then_some(("TANDEM_DUMP", ".")));
    succeed(configure(&mut sim, settings));
    String::from_utf8_lossy(&fs::read(project.path().join("scale.0").with_added_extension(ending)).unwrap()).into()
}

fn listing(settings: &str) -> String {
    dump(&format!("DUMP_DISASSEMBLY=True {settings}"), "asm")
}

/// What `clinfo` says of the CPU device.
fn reported(settings: &str, name: &str) -> u64 {
    let text = succeed(configure(tool("tandem").args(["run", "--", "clinfo", "--raw"]), settings));
    text.lines().find_map(|line| line.split_once(&format!(" {name} "))?.1.trim().parse().ok()).unwrap()
}

/// The state of each of our helper threads: `R` for running, `S` for sleeping.
fn helpers() -> Vec<char> {
    let state = |task: fs::DirEntry| {
        fs::read_to_string(task.path().join("stat")).ok()?.split_once("(tandem-helper) ")?.1.chars().next()
    };
    fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(state).collect()
}

fn has_vectors() -> bool {
    reported("", "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT") >= 8
}

fn fill_a_large_buffer(host: &Host) {
    let (buffer, pattern) = (host.buffer(&vec![0; 4 << 20]), std::ptr::from_ref(&7).cast());
    wait(enqueue!(clEnqueueFillBuffer(host.queue(), buffer, pattern, 4, 0, 16 << 20)).unwrap());
    assert!(host.read(buffer).iter().all(|&value| value == 7));
}

#[test]
fn one_worker_runs_groups_in_sequence() {
    if under("CPU_TBB_NUM_WORKERS=1").is_some() {
        let units = |settings| reported(settings, "CL_DEVICE_MAX_COMPUTE_UNITS");
        return assert_eq!([units("CPU_TBB_NUM_WORKERS=-3"), units("CPU_TBB_NUM_WORKERS=100000")], [1, units("")]);
    }
    let host = Host::cpu();
    let program = host.build("kernel void k(global int *x) { x[1 + get_group_id(0)] = atomic_inc(x); }");
    let order = host.buffer(&vec![0; 100_001]);
    wait(launch(host.queue(), kernel(program, "k", &[Arg::Object(order)]), &[100_000], &[1]).unwrap());
    assert!(host.read(order)[1..].iter().copied().eq(0..100_000));
    assert_eq!(helpers(), []);
}

#[test]
fn vectors_can_be_turned_off_or_given_a_width() {
    for settings in ["USE_VECTORIZER=false CPU_VECTORIZER_MODE=8", "CPU_VECTORIZER_MODE=1"] {
        assert!(!dump(settings, "ir").contains("f32x"), "{settings}");
    }
    for width in [4, 8, 16, 32, 64].into_iter().filter(|_| has_vectors()) {
        let text = dump(&format!("CPU_VECTORIZER_MODE={width}"), "ir");
        assert!(text.contains(&format!("f32x{width} ")) && !text.contains(&format!("f32x{}", 2 * width)), "{text}");
    }
}

#[test]
fn the_target_architecture_limits_the_instructions() {
    let [old, avx, avx2] =
        ["corei7", "corei7-avx", "Core-AVX2"].map(|name| listing(&format!("CPU_TARGET_ARCH={name}")));
    assert!(old.contains(" mulss") && !old.contains(" v"), "{old}");
    assert!(!avx.contains("fmadd") && !avx2.contains("zmm"));
    assert!(!has_vectors() || avx.contains("vmulss") && avx2.contains("ymm"));
    assert_eq!(listing("CPU_TARGET_ARCH=skx"), listing(""));
    assert_eq!(reported("CPU_TARGET_ARCH=corei7", "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT"), 4);
}

#[test]
fn loops_of_unknown_length_are_unrolled_by_the_factor() {
    let products = |factor| {
        let text = listing(&format!("USE_VECTORIZER=False CPU_RT_LOOP_UNROLL_FACTOR={factor}"));
        text.matches("fmadd").count() + text.matches("mulss").count()
    };
    let [none, once, five, most, beyond] = [0, 1, 5, 16, 99].map(products);
    assert!(none == once && five >= once + 4 && most == five + 11 && beyond == most, "{:?}", [once, five, most]);
}

#[test]
fn stores_can_always_stream() {
    assert!(!listing("CPU_VECTORIZER_MODE=16").contains("movnt"));
    assert_eq!(listing("CPU_VECTORIZER_MODE=16 CPU_STREAMING_ALWAYS=1").contains("movnt"), has_vectors());
}

#[test]
fn code_and_its_listing_go_to_the_current_folder() {
    assert!(dump("DUMP_BIN=True", "bin").len() > 50);
    assert_has(&listing(""), &["ret"]);
}

#[test]
fn all_maths_can_be_relaxed() {
    let project = folder(&[("k.cl", KERNEL), ("k.ron", BENCH)]);
    let text =
        fail(configure(tool("tandem").args(["sim", "k.ron"]).current_dir(&project), "USE_FAST_RELAXED_MATH=True"));
    assert_has(&text, &["out[0] is -1"]);
}

#[test]
fn a_forced_group_size_replaces_the_local_size() {
    if under("CPU_FORCE_WORK_GROUP_SIZE=16,2,-1").is_some() {
        return;
    }
    let host = Host::cpu();
    let (queue, out) = (host.queue(), host.buffer(&[0]));
    let program = host.build("kernel void k(global int *x) { *x = 10 * get_local_size(0) + get_local_size(1); }");
    let run = |global: &[usize], local: &[usize]| {
        launch(queue, kernel(program, "k", &[Arg::Object(out)]), global, local).map(wait).map(|_| host.read(out)[0])
    };
    assert_eq!([run(&[64], &[4]), run(&[64, 8], &[])], [Ok(161), Ok(162)]);
    assert_eq!([run(&[8], &[]), run(&[64, 8, 8], &[])], [Err(cl::CL_INVALID_WORK_GROUP_SIZE); 2]);
}

#[test]
fn groups_can_be_larger() {
    if under("CPU_FORCE_MAX_WORK_GROUP_SIZE=20000").is_some() {
        let most = |size| reported(&format!("CPU_FORCE_MAX_WORK_GROUP_SIZE={size}"), "CL_DEVICE_MAX_WORK_GROUP_SIZE");
        return assert_eq!([most(1u64), most(1 << 40)], [8192, 67_108_864]);
    }
    let host = Host::cpu();
    let source = "kernel void k(global int *x) { atomic_inc(x); barrier(CLK_GLOBAL_MEM_FENCE); x[1] = x[0]; }
                  kernel void sum(global int *x) { *x = work_group_reduce_add(1); }";
    let (program, out) = (host.try_build(host.source(source), "-cl-std=CL2.0").unwrap(), host.buffer(&[0; 2]));
    let run = |name, size| launch(host.queue(), kernel(program, name, &[Arg::Object(out)]), &[size], &[size]).map(wait);
    assert_eq!((run("k", 20_000), host.read(out)), (Ok(0), vec![20_000; 2]));
    assert!(run("k", 20_001).is_err());
    let sum = kernel(program, "sum", &[]);
    let most = query!(clGetKernelWorkGroupInfo(sum, host.device, cl::CL_KERNEL_WORK_GROUP_SIZE) as usize)[0];
    assert_eq!((run("sum", most), host.read(out)[0]), (Ok(0), most as i32));
    assert!(run("sum", most + 1).is_err());
}

#[test]
fn forced_memory_sizes_are_reported_and_enforced() {
    let settings = "CPU_FORCE_GLOBAL_MEM_SIZE=3MB CPU_FORCE_MAX_MEM_ALLOC_SIZE=2048k CPU_FORCE_LOCAL_MEM_SIZE=1M";
    if under(settings).is_some() {
        let sizes = ["GLOBAL_MEM_SIZE", "MAX_MEM_ALLOC_SIZE", "LOCAL_MEM_SIZE"].map(|name| format!("CL_DEVICE_{name}"));
        assert_eq!(sizes.each_ref().map(|name| reported(settings, name)), [3 << 20, 2 << 20, 1 << 20]);
        return assert_eq!(
            sizes.map(|name| reported("CPU_FORCE_GLOBAL_MEM_SIZE=1G", &name)),
            [1 << 30, 1 << 30, 256 << 10]
        );
    }
    let host = Host::cpu();
    let allocate = |size| create!(clCreateBuffer(host.context, 0, size, null_mut()));
    let first = allocate(2 << 20).unwrap();
    assert_eq!([allocate(2 << 20 | 1), allocate(2 << 20)], [cl::CL_INVALID_BUFFER_SIZE, -4].map(Err));
    assert_eq!(create!(clCreatePipe(host.context, 0, 1024, 2048, null())), Err(cl::CL_MEM_OBJECT_ALLOCATION_FAILURE));
    let on_host: extern "C" fn(Handle, *const u64, usize, u32, &mut i32) -> Handle =
        host.extension(c"clHostMemAllocINTEL");
    let on_device: extern "C" fn(Handle, Handle, *const u64, usize, u32, &mut i32) -> Handle =
        host.extension(c"clDeviceMemAllocINTEL");
    let mut codes = [0; 2];
    on_host(host.context, null(), 2 << 20, 0, &mut codes[0]);
    on_device(host.context, host.device, null(), 2 << 20, 0, &mut codes[1]);
    assert_eq!(codes, [cl::CL_OUT_OF_HOST_MEMORY, cl::CL_OUT_OF_RESOURCES]);
    check!(clReleaseMemObject(first));
    assert!(allocate(2 << 20).is_ok());
    let uses = kernel(host.build("kernel void k(local char *x) { x[(1 << 20) - 1] = 1; }"), "k", &[]);
    for (size, outcome) in [(1 << 20, Ok(0)), (1 << 20 | 1, Err(cl::CL_OUT_OF_RESOURCES))] {
        check!(clSetKernelArg(uses, 0, size, null()));
        assert_eq!(launch(host.queue(), uses, &[1], &[1]).map(wait), outcome);
    }
}

#[test]
fn copies_can_stay_on_one_thread() {
    if under("ENABLE_PARALLEL_COPY=False").is_none() {
        fill_a_large_buffer(&Host::cpu());
        assert_eq!(helpers(), []);
    }
}

#[test]
fn trapped_workers_never_sleep() {
    if under("USE_TRAPPING=True").is_none() && std::thread::available_parallelism().unwrap().get() > 1 {
        fill_a_large_buffer(&Host::cpu());
        eventually(|| !helpers().is_empty());
        std::thread::sleep(Duration::from_millis(100));
        assert!(helpers().contains(&'R'));
    }
}

fn run_one_and_make_a_mistake() {
    let host = Host::cpu();
    assert_eq!(host.result(host.build("kernel void seven(global int *x) { *x = 7; }"), "seven", 1, &[]), [7]);
    assert!(create!(clCreateBuffer(host.context, 0, 0, null_mut())).is_err());
    assert!(link(&host, c"", &[]).is_err());
}

#[test]
fn calls_and_their_failures_are_logged() {
    let Some((text, place)) = under("USER_LOGGER=stderr LOG_FILE=cl.log") else { return run_one_and_make_a_mistake() };
    assert_has(
        &text,
        &["clEnqueueTask(0x", ") = CL_SUCCESS in ", ", 0x0, 0x0, 0x0) = CL_INVALID_BUFFER_SIZE (the size"],
    );
    assert_eq!(text.matches("clLinkProgram(").count(), 1, "{text}");
    let log = fs::read_to_string(place.path().join("cl.log")).unwrap();
    assert!(log.contains("clCreateBuffer: CL_INVALID_BUFFER_SIZE: the size is 0") && !log.contains("CL_SUCCESS"));
    succeed(configure(tool("tandem").args(["run", "--", "clinfo", "-l"]).current_dir(&place), "USER_LOGGER=calls.log"));
    assert_has(&fs::read_to_string(place.path().join("calls.log")).unwrap(), &["clGetDeviceIDs("]);
}

#[test]
fn profilers_get_the_names_of_kernels_and_a_trace() {
    if under("USE_VTUNE=True USE_ITT_API=True").is_some() {
        return;
    }
    run_one_and_make_a_mistake();
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let [start, _, "seven\n"] = map.split(' ').collect::<Vec<_>>()[..] else { panic!("{map}") };
    assert_has(&fs::read_to_string("/proc/self/maps").unwrap(), &[&format!("{start}-")]);
    let trace = fs::read_to_string(format!("tandem-trace-{}.json", std::process::id())).unwrap();
    assert!(trace.starts_with("[\n{") && trace.ends_with("}\n]\n"), "{trace}");
    assert_has(&trace, &["\"seven\"", "\"copy\"", "\"queued\"", "\"submitted\"", "\"running\"", "\"complete\""]);
}

#[test]
fn a_file_beside_the_library_gives_way_to_the_environment() {
    let text = "\u{feff}# From Windows\r\nCL_CONFIG_DEVICES = fpga-emu\r\nCL_GPA_CONFIG_SHOW_QUEUED_MARKER = True\r\n\
                CL_CONFIG_STACK_DEFAULT_SIZE = 4MB\r\nCL_CONFIG_STACK_EXTRA_SIZE = 1MB\r\nCL_CONFIG_TBB_DLL_PATH =\r\n\
                CL_CONFIG_CPU_FORCE_PRIVATE_MEM_SIZE = 7648KB\r\nCL_CONFIG_CPU_EXPENSIVE_MEM_OPT = 0x0001\r\n\
                CL_CONFIG_TBB_VERSION = 2021.11.0";
    let prefix = folder(&[("lib/cl.cfg", text)]);
    succeed(tool("tandem").args(["install", "--prefix"]).arg(prefix.path()));
    let list = |settings| {
        let mut clinfo = Command::new("clinfo");
        succeed(configure(clinfo.arg("-l").env("OCL_ICD_VENDORS", prefix.path().join("etc/OpenCL/vendors")), settings))
    };
    assert_eq!(list(""), "Platform #0: Tandem\n `-- Device #0: Tandem FPGA Emulator\n");
    assert!(!list("DEVICES=cpu").contains("Emulator"));
    let config = succeed(Command::new(prefix.path().join("bin/tandem")).arg("config"));
    assert_has(&config, &["\nCL_CONFIG_DEVICES = fpga-emu  # from cl.cfg\n", "\n#CL_CONFIG_USE_VTUNE = False\n"]);
}

#[test]
fn a_bad_value_is_named_and_ignored() {
    let settings = "CPU_FORCE_LOCAL_MEM_SIZE=lots DEVICES=gpu";
    let complaints =
        ["CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE is `lots`", "CL_CONFIG_DEVICES is `gpu`", "one of cpu, fpga-emu"];
    assert_has(&fail(configure(tool("tandem").arg("config"), settings)), &complaints);
    assert_has(&succeed(configure(tool("tandem").args(["run", "--", "clinfo", "-l"]), settings)), &complaints);
    assert_eq!(reported(settings, "CL_DEVICE_LOCAL_MEM_SIZE"), 256 << 10);
}

#[test]
fn the_emulators_settings_are_checked_like_the_others() {
    let mut config = tool("tandem");
    configure(
        config.arg("config").env("TANDEM_SEED", "-1"),
        "CPU_EMULATE_DEVICES=two CHANNEL_DEPTH_EMULATION_MODE=deep",
    );
    assert_has(&fail(&mut config), &["TANDEM_SEED is `-1`", "DEVICES is `two`", "MODE is `deep`"]);
}

#[test]
fn run_takes_its_stall_timeout_from_its_option_the_settings_or_its_default() {
    let prefix = folder(&[]);
    succeed(tool("tandem").args(["install", "--prefix"]).arg(prefix.path()));
    let timeout = |options: &[&str]| {
        let mut run = Command::new(prefix.path().join("bin/tandem"));
        run.arg("run").args(options).env("XDG_CACHE_HOME", prefix.path());
        succeed(run.args(["--", "printenv", "TANDEM_STALL_TIMEOUT"]))
    };
    assert_eq!(timeout(&[]), "30\n");
    fs::write(prefix.path().join("lib/cl.cfg"), "TANDEM_STALL_TIMEOUT = 7s").unwrap();
    assert_eq!([timeout(&[]), timeout(&["--stall-timeout", "0.5"])], ["7\n", "0.5\n"]);
}

#[test]
fn the_manual_has_the_table_of_the_code() {
    let manual = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.md")).unwrap();
    let table = succeed(tool("tandem").args(["config", "--table"]));
    assert!(manual.contains(&format!("\n\n{table}\n")), "docs/settings.md needs the output of `tandem config --table`");
}
