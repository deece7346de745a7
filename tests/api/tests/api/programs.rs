//! Building, linking, binaries and kernel objects.

use std::ffi::{CStr, c_char};
use std::ptr::{from_ref, null, null_mut};

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, kernel, launch, task, text, wait};
use crate::tools::assert_has;

pub fn binary(program: Handle) -> Vec<u8> {
    let mut bytes = vec![0; query!(clGetProgramInfo(program, cl::CL_PROGRAM_BINARY_SIZES) as usize)[0]];
    let mut pointer = bytes.as_mut_ptr();
    check!(clGetProgramInfo(program, cl::CL_PROGRAM_BINARIES, 8, (&raw mut pointer).cast(), null_mut()));
    bytes
}

pub fn load(host: &Host, bytes: &[u8]) -> Result<Handle, i32> {
    create!(clCreateProgramWithBinary(host.context, 1, &host.device, &bytes.len(), &mut bytes.as_ptr(), null_mut()))
}

pub fn link(host: &Host, options: &CStr, inputs: &[Handle]) -> Result<Handle, i32> {
    let (count, options) = (inputs.len() as u32, options.as_ptr());
    create!(clLinkProgram(host.context, 0, null(), options, count, inputs.as_ptr(), None, null_mut()))
}

#[test]
fn a_failed_build_has_its_code_and_a_log_with_the_place() {
    let host = Host::cpu();
    let failure = |source, options| host.try_build(host.source(source), options).unwrap_err();
    let (code, log) = failure("kernel void k() {\n  nothing = 1;\n}", "");
    assert_eq!(code, cl::CL_BUILD_PROGRAM_FAILURE);
    assert_has(&log, &[":2:", "nothing = 1;", "^"]);
    assert_has(
        &failure("int missing(void);\nkernel void k(global int *x) { *x = missing(); }", "").1,
        &[":2", "`missing`"],
    );
    assert_eq!(failure("kernel void k() {}", "-no-such-option").0, cl::CL_INVALID_BUILD_OPTIONS);
}

#[test]
fn objects_with_embedded_headers_link_through_a_library() {
    let host = Host::cpu();
    let header = host.source("int twice(int x);");
    let compile = |source| {
        let program = host.source(source);
        check!(clCompileProgram(program, 0, null(), null(), 1, &header, &mut c"twice.h".as_ptr(), None, null_mut()));
        program
    };
    let link = |options, inputs: &[Handle]| link(&host, options, inputs);
    let library = link(c"-create-library", &[compile("int twice(int x) { return 2 * x; }")]).unwrap();
    let main = compile("#include \"twice.h\"\nkernel void k(global int *out) { *out = twice(21); }");
    assert_eq!(link(c"", &[main]), Err(cl::CL_LINK_PROGRAM_FAILURE));
    let program = link(c"", &[main, load(&host, &binary(library)).unwrap()]).unwrap();
    assert_eq!(host.result(program, "k", 1, &[]), [42]);
}

#[test]
fn a_binary_loads_unless_it_is_damaged_or_foreign() {
    let host = Host::cpu();
    let bytes = binary(
        host.build("constant int table[] = {3, 5}; kernel void k(global int *out, int i) { *out = max(table[i], 4); }"),
    );
    let program = host.try_build(load(&host, &bytes).unwrap(), "").unwrap();
    assert_eq!(host.result(program, "k", 1, &[Arg::Int(1)]), [5]);
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    for bad in [&bytes[..bytes.len() - 1], &bytes[..20], &flipped, b"\x7fELF\x02\x01\x01"] {
        assert_eq!(load(&host, bad), Err(cl::CL_INVALID_BINARY));
        assert_has(&host.messages(), &["rebuild"]);
    }
}

#[test]
fn arguments_are_described_checked_and_cloned() {
    let host = Host::cpu();
    let source =
        host.source("kernel void k(global volatile int *restrict out, int x, local float *scratch) { *out = x; }");
    let program = host.try_build(source, "-cl-kernel-arg-info").unwrap();
    let (queue, out) = (host.queue(), host.buffer(&[0]));
    let original = kernel(program, "k", &[Arg::Object(out), Arg::Int(1)]);
    assert_eq!(text(query!(clGetKernelArgInfo(original, 2, cl::CL_KERNEL_ARG_TYPE_NAME) as u8)), "float*");
    assert_eq!(query!(clGetKernelArgInfo(original, 0, cl::CL_KERNEL_ARG_TYPE_QUALIFIER) as u64), [6]);
    assert_eq!(launch(queue, original, &[1], &[]), Err(cl::CL_INVALID_KERNEL_ARGS));
    assert_has(&host.messages(), &["argument 2 (`float* scratch`) of kernel `k` is not set"]);
    let set = |kernel, index, size, value: *const i64| call!(clSetKernelArg(kernel, index, size, value.cast()));
    assert_eq!(set(original, 3, 4, &0), cl::CL_INVALID_ARG_INDEX);
    assert_eq!(set(original, 1, 8, &0), cl::CL_INVALID_ARG_SIZE);
    assert_eq!(set(original, 2, 8, &0), cl::CL_INVALID_ARG_VALUE);
    assert_eq!(set(original, 0, 8, from_ref(&queue).cast()), cl::CL_INVALID_MEM_OBJECT);
    assert_eq!(set(original, 2, 64, null()), 0);
    let clone = create!(clCloneKernel(original)).unwrap();
    set(original, 1, 4, &2);
    wait(task(queue, clone));
    assert_eq!(host.read(out), [1]);
    assert_eq!(host.try_build(program, "").unwrap_err().0, cl::CL_INVALID_OPERATION);
}

#[test]
fn launches_outside_the_limits_of_a_kernel_are_refused() {
    let host = Host::fpga();
    let program = host.build(
        "kernel void any() {}
         __attribute__((reqd_work_group_size(4, 1, 1))) kernel void fixed() {}
         __attribute__((max_work_group_size(4, 1, 1))) kernel void small() {}
         __attribute__((max_work_group_size(2048, 2048, 1))) kernel void wide() {}
         __attribute__((max_global_work_dim(0))) kernel void single() {}",
    );
    let refused = Some(cl::CL_INVALID_WORK_GROUP_SIZE);
    let cases: [(_, &[_], &[_], _); 9] = [
        ("any", &[], &[], Some(cl::CL_INVALID_WORK_DIMENSION)),
        ("any", &[0], &[], None),
        ("any", &[10], &[4], refused),
        ("fixed", &[8], &[2], refused),
        ("fixed", &[8], &[], None),
        ("small", &[8], &[8], refused),
        ("small", &[9], &[], None),
        ("wide", &[2048, 2048], &[], None),
        ("single", &[2], &[1], refused),
    ];
    for (name, global, local, code) in cases {
        assert_eq!(
            launch(host.queue(), kernel(program, name, &[]), global, local).err(),
            code,
            "{name} {global:?} {local:?}"
        );
    }
}

#[test]
fn argument_info_needs_its_option_unless_there_are_none() {
    let host = Host::cpu();
    let asks = |options: *const c_char| {
        let program = host.source("kernel void k(int count) {}");
        check!(clBuildProgram(program, 0, null(), options, None, null_mut()));
        call!(clGetKernelArgInfo(kernel(program, "k", &[]), 0, cl::CL_KERNEL_ARG_NAME, 0, null_mut(), null_mut()))
    };
    let codes = [c"-w -cl-kernel-arg-info".as_ptr(), null(), c"-w".as_ptr()].map(asks);
    assert_eq!(codes, [0, 0, cl::CL_KERNEL_ARG_INFO_NOT_AVAILABLE]);
}

#[test]
fn a_build_that_is_refused_changes_nothing() {
    let host = Host::cpu();
    let program = host.try_build(host.source("kernel void k(int count) {}"), "-cl-kernel-arg-info").unwrap();
    let kernel = kernel(program, "k", &[]);
    assert_eq!(host.try_build(program, "").unwrap_err().0, cl::CL_INVALID_OPERATION);
    assert_eq!(text(query!(clGetKernelArgInfo(kernel, 0, cl::CL_KERNEL_ARG_NAME) as u8)), "count");
}

#[test]
fn the_callback_of_a_link_gets_a_program_that_the_host_holds_even_if_it_failed() {
    unsafe extern "C" fn count_references(program: Handle, count: Handle) {
        let references = query!(clGetProgramInfo(program, cl::CL_PROGRAM_REFERENCE_COUNT) as u32)[0];
        // SAFETY: the address is that of the count below.
        unsafe { count.cast::<Option<u32>>().write(Some(references)) };
    }
    let host = Host::cpu();
    let object = host.source("void missing(void); kernel void k() { missing(); }");
    check!(clCompileProgram(object, 0, null(), null(), 0, null(), null_mut(), None, null_mut()));
    let link = |options: &CStr| {
        let (mut count, mut code) = (None::<u32>, 0);
        let (options, notify, data) = (options.as_ptr(), Some(count_references as _), (&raw mut count).cast());
        let program = call!(clLinkProgram(host.context, 0, null(), options, 1, &object, notify, data, &mut code));
        (code, count, (!program.is_null()).then(|| host.log(program).contains("`missing`")))
    };
    assert_eq!(link(c"-create-library"), (0, Some(1), Some(false)));
    assert_eq!(link(c""), (cl::CL_LINK_PROGRAM_FAILURE, Some(1), Some(true)));
    assert_eq!(link(c"-nonsense"), (cl::CL_INVALID_LINKER_OPTIONS, None, None));
}

#[test]
fn arguments_may_lie_in_a_packed_struct_and_have_any_size() {
    let host = Host::cpu();
    let (program, out) = (host.build("kernel void k(global int *out, int x) { *out = x; }"), host.buffer(&[0]));
    let (kernel, packed) =
        (kernel(program, "k", &[]), [&[0][..], &(out as usize).to_ne_bytes(), &[7, 0, 0, 0]].concat());
    check!(clSetKernelArg(kernel, 0, 8, packed[1..].as_ptr().cast()));
    check!(clSetKernelArg(kernel, 1, 4, packed[9..].as_ptr().cast()));
    assert_eq!(call!(clSetKernelArg(kernel, 1, usize::MAX, packed.as_ptr().cast())), cl::CL_INVALID_ARG_SIZE);
    wait(task(host.queue(), kernel));
    assert_eq!(host.read(out), [7]);
}

#[test]
fn only_what_a_kernel_can_reach_must_be_defined() {
    const HEADER: &str = "int lost(int); extern constant int gone; constant int *constant link = &gone;\n";
    for host in [Host::cpu(), Host::fpga()] {
        let source =
            |body| format!("{HEADER}int f() {{ return lost(gone); }}\nkernel void k(global int *x) {{ {body} }}");
        for body in ["*x = 1;", "while (0) lost(2); *x = 1; return; f();"] {
            assert_eq!(host.result(host.build(&source(body)), "k", 1, &[]), [1]);
        }
        let log = |body| host.try_build(host.source(&source(body)), "").unwrap_err().1;
        assert_has(&log("*x = f();"), &[":2: `gone` is used but never defined", ":2: `lost` is used"]);
        assert_has(&log("*x = *link;"), &[":1: `gone` is used"]);
    }
}
