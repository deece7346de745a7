//! The work flow of projects for Intel's SDK.

use std::fs;

use crate::host::Host;
use crate::programs::load;
use crate::tools::{assert_has, fail, folder, succeed, tool};

const HOST: &str = r#"
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/opencl.h>
#include <stdio.h>
int main(void) {
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ACCELERATOR, NULL, NULL, NULL);
    cl_int error;
    clCreateBuffer(context, CL_MEM_READ_ONLY | CL_CHANNEL_2_INTELFPGA, 4, NULL, &error);
    printf("created with %d\n", error);
}
"#;

#[test]
fn a_host_builds_with_the_flags_of_aocl() {
    let project = folder(&[("host.c", HOST)]);
    let script = "cc host.c $(aocl compile-config) $(aocl link-config) -o host && ./host";
    assert_has(&succeed(tool("tandem").args(["run", "sh", "-c", script]).current_dir(&project)), &["created with 0"]);
}

#[test]
fn the_flags_of_aocl_work_though_its_path_has_a_space() {
    let (project, cache) = (folder(&[("host.c", HOST)]), tempfile::tempdir().unwrap());
    let script = "tandem install --prefix . && cc host.c $(bin/aocl compile-config) $(bin/aocl link-config)";
    succeed(tool("tandem").args(["run", "sh", "-c", script]).current_dir(&project).env("XDG_CACHE_HOME", cache.path()));
}

#[test]
fn aoc_takes_the_options_of_real_projects_and_compiles_in_a_library() {
    let project = folder(&[
        (
            "device/top.cl",
            "#include \"size.h\"\nint triple(int);\nkernel void k(global int *out) { *out = triple(SIZE + EXTRA) * AOCL_BOARD_a10gx; }",
        ),
        ("inc/size.h", "#define SIZE 4\n"),
        (
            "rtl/lib.xml",
            "<RTL_SPEC><FUNCTION name='triple'><C_MODEL><FILE name='model.cl'/></C_MODEL></FUNCTION></RTL_SPEC>",
        ),
        ("rtl/model.cl", "int triple(int x) { return 3 * x; }"),
    ]);
    let run = |name, args: &str| succeed(tool(name).args(args.split(' ')).current_dir(&project));
    let check = |args: &str| {
        assert_eq!(
            run(
                "aoc",
                &format!("-march=emulator -v --report -fp-relaxed -no-interleaving=default -Iinc -D EXTRA=1 {args}")
            ),
            ""
        );
        let (host, aocx) = (Host::fpga(), project.path().join("bin/top.aocx"));
        assert_eq!(host.result(load(&host, &fs::read(&aocx).unwrap()).unwrap(), "k", 1, &[]), [15]);
        fs::remove_file(aocx).unwrap();
    };
    check("--board a10gx device/top.cl -L rtl -l lib.aoclib -o bin/top.aocx");
    run("aocl", "library hdl-comp-pkg rtl/lib.xml -o packed.aoco");
    run("aocl", "library create -name other packed.aoco");
    check("-board=a10gx -legacy-emulator -lother.aoclib -o bin/top device/top.cl");
}

#[test]
fn aoc_refuses_hardware_and_shows_mistakes() {
    let project = folder(&[("k.cl", "kernel void k() {\n  oops;\n}")]);
    assert_has(
        &fail(tool("aoc").args(["-board=a10gx", "k.cl"]).current_dir(&project)),
        &["cannot make hardware", "-march=emulator"],
    );
    assert_has(&fail(tool("aoc").args(["-march=emulator", "k.cl"]).current_dir(&project)), &["k.cl:2", "oops"]);
    assert!(!project.path().join("k.aocx").exists());
    assert_has(&succeed(tool("aoc").arg("--version")), &["\nVersion 20.3", "Tandem"]);
}
