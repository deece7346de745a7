//! What the checks on kernels mean for a host. The command's own tests have each kind of mistake.

use std::ptr::null_mut;

use opencl_sys as cl;

use crate::host::Arg::{Int, Object};
use crate::host::{FAILED, Host, kernel, task, wait};
use crate::tools::{assert_has, fail, folder, rerun_with, succeed, tool};

#[test]
fn a_stray_store_fails_its_kernel_and_those_that_wait_but_not_the_context() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c;
         kernel void put(global int *out, int at) { out[at] = 1; out[0] = 2; write_channel_intel(c, 3); }
         kernel void take(global int *out) { out[1] = read_channel_intel(c); }",
    );
    let out = host.buffer(&[0; 3]);
    let run = |at| {
        [host.start(program, "take", &[Object(out)]), host.start(program, "put", &[Object(out), Int(at)])].map(wait)
    };
    assert_eq!((run(1 << 30), host.read(out)), ([FAILED; 2], vec![0; 3]));
    assert_has(&host.messages(), &[":2: store out of bounds", "offset 4294967296 of buffer `out`", "that has failed"]);
    assert_eq!((run(2), host.read(out)), ([0; 2], vec![2, 3, 1]));
}

#[test]
fn shared_memory_is_checked_however_its_pointers_arrive() {
    let host = Host::fpga();
    let program = host.build(
        "typedef struct { long n; global int *p; } holder;
         kernel void argument(int at, global int *p) { p[at] = 1; }
         kernel void field(int at, holder h) { h.p[at] = 2; }
         kernel void loaded(int at, global holder *h) { h->p[at] = 3; }",
    );
    let allocate = |bytes| call!(clSVMAlloc(host.context, cl::CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0));
    let (cells, holder) = (allocate(40).cast::<i32>(), allocate(16));
    let contents = [0, cells.wrapping_add(4) as usize];
    // SAFETY: the allocation has room for it.
    unsafe { holder.cast::<[usize; 2]>().write(contents) };
    for (name, value) in [("argument", 1), ("field", 2), ("loaded", 3)] {
        let run = |at| {
            let kernel = kernel(program, name, &[Int(at)]);
            match name {
                "field" => check!(clSetKernelArg(kernel, 1, 16, contents.as_ptr().cast())),
                "loaded" => check!(clSetKernelArgSVMPointer(kernel, 1, holder)),
                _ => check!(clSetKernelArgSVMPointer(kernel, 1, contents[1] as *const _)),
            }
            wait(task(host.queue(), kernel))
        };
        assert_eq!(([-4, 5].map(run), host.messages()), ([0; 2], String::new()));
        // SAFETY: both lie in the allocation, and no kernel runs.
        assert_eq!(unsafe { [*cells, *cells.add(9)] }, [value; 2]);
        assert_eq!([-5, 6].map(run), [FAILED; 2]);
        assert_has(&host.messages(), &["at offset -4 of", "at offset 40 of", "which has 40 bytes"]);
    }
}

#[test]
fn stores_to_read_only_buffers_are_found_on_request() {
    let Some(output) = rerun_with(|run| _ = run.env("TANDEM_CHECK", "all")) else {
        for host in [Host::cpu(), Host::fpga()] {
            let program = host.build("kernel void k(global int *p, int n) { if (n) p[1] = p[0]; }");
            let buffer = create!(clCreateBuffer(host.context, cl::CL_MEM_READ_ONLY, 8, null_mut())).unwrap();
            assert_eq!([0, 1].map(|n| wait(host.start(program, "k", &[Object(buffer), Int(n)]))), [0, FAILED]);
        }
        return;
    };
    let report = ":1: store to read-only memory: work-item 0 of kernel `k` writes 4 bytes at offset 4 of buffer `p`";
    assert_eq!(output.matches(report).count(), 2, "{output}");
}

#[test]
fn a_finding_in_any_process_of_a_command_fails_it() {
    let bench = |at: u8| {
        format!(
            r#"(source: "k.cl", device: Cpu, buffers: {{"p": (type: int, data: Zeros(2))}},
                launches: [(kernel: "k", args: ["p", {at}])])"#
        )
    };
    let source = "kernel void k(global int *p, int at) { p[0] = p[at]; }";
    let project = folder(&[("k.cl", source), ("right.ron", &bench(1)), ("wrong.ron", &bench(2))]);
    let run = |script: &str| {
        let mut command = tool("tandem");
        command.args(["run", "--check", "--", "sh", "-c", script]).current_dir(&project);
        command
    };
    assert_eq!(succeed(&mut run("tandem sim right.ron")), "");
    assert_has(&fail(&mut run("tandem sim wrong.ron; true")), &["load out of bounds", "the checks made 1 finding"]);
    assert_eq!(run("exit 7").status().unwrap().code(), Some(7));
}
