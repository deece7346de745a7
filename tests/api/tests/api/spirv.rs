//! Modules that DPC++ compiled from the sources in `samples/sycl`, whose comments say what to run and expect.

use std::path::{Path, PathBuf};

use opencl_sys as cl;

use crate::host::Arg::Object;
use crate::host::{Handle, Host, kernel, launch, text, wait};
use crate::tools::assert_has;

fn sample(name: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/sycl").join(name).with_extension(extension)
}

fn build(host: &Host, module: &[u8]) -> Result<Handle, String> {
    let program = create!(clCreateProgramWithIL(host.context, module.as_ptr().cast(), module.len()));
    host.try_build(program.map_err(|_| host.messages())?, "").map_err(|(_, log)| log)
}

fn run(host: &Host, name: &str) {
    run_program(host, name, build(host, &std::fs::read(sample(name, "spv")).unwrap()).unwrap());
}

/// Does to a program what the comments of its source say.
pub fn run_program(host: &Host, name: &str, program: Handle) {
    let source = std::fs::read_to_string(sample(name, "cpp")).unwrap();
    let comments = |prefix: &'static str| source.lines().filter_map(move |line| line.strip_prefix(prefix));
    let names = text(query!(clGetProgramInfo(program, cl::CL_PROGRAM_KERNEL_NAMES) as u8));
    let buffer = host.buffer(&(0..64).flat_map(|number| [number, 0]).collect::<Vec<_>>());
    let start = |line: &str| {
        let [label, global, local] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let kernel = kernel(program, names.split(';').find(|name| name.ends_with(label)).unwrap(), &[Object(buffer)]);
        launch(host.queue(), kernel, &[global.parse().unwrap()], &[local.parse().unwrap()]).unwrap()
    };
    let events: Vec<_> = comments("// launch: ").map(start).collect();
    let (statuses, failures): (Vec<_>, Vec<_>) =
        (events.into_iter().map(wait).collect(), comments("// fails: ").collect());
    let messages = host.messages();
    assert!(statuses.iter().all(|&status| (status == 0) == failures.is_empty()), "{name}: {statuses:?} {messages}");
    assert_has(&messages, &failures);
    let expected: Vec<i64> =
        comments("// expect: ").flat_map(str::split_whitespace).map(|x| x.parse().unwrap()).collect();
    let halves = host.read(buffer);
    let actual = halves.chunks(2).map(|pair| i64::from(pair[1]) << 32 | i64::from(pair[0] as u32));
    assert_eq!(actual.take(expected.len()).collect::<Vec<_>>(), expected, "{name}");
}

#[test]
fn kernels_give_their_results_on_both_devices() {
    for name in ["arbitrary", "assertion", "groups", "integers"] {
        run(&Host::cpu(), name);
        run(&Host::fpga(), name);
    }
}

#[test]
fn pipes_and_tasks_run_on_the_emulator() {
    run(&Host::fpga(), "dataflow");
}

#[test]
fn a_deadlock_names_the_users_lines_kernels_and_pipes() {
    run(&Host::fpga(), "deadlock");
}

#[test]
fn an_overrun_names_the_users_line_and_variable() {
    run(&Host::fpga(), "overrun");
}

#[test]
fn a_capability_that_is_not_supported_is_named_with_its_place() {
    const SHADER: u8 = 1;
    let mut module = std::fs::read(sample("groups", "spv")).unwrap();
    module[6 * 4] = SHADER;
    assert_has(&build(&Host::cpu(), &module).unwrap_err(), &["word 5", "capability Shader is not supported"]);
}
