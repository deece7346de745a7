//! Whole builds: options, included files, the look of the log, what kernels report, and the limits.

use tandem_clc::{Compiled, Dialect, Error, Input};
use tandem_ir::{Hint, HintArg, ParamKind, Space, Unroll};

fn input<'a>(source: &'a str, options: &'a str) -> Input<'a> {
    let (name, source) = ("k.cl", source.as_bytes());
    Input { name, source, options, headers: &[], dialect: Dialect::IntelFpga, capabilities: &["cl_khr_fp64"] }
}

fn built(input: &Input) -> Compiled {
    let compiled = tandem_clc::compile(input).unwrap_or_else(|error| panic!("{error:?}"));
    tandem_ir::verify(&compiled.module).unwrap();
    compiled
}

fn refusal(source: &str, options: &str) -> String {
    match tandem_clc::compile(&input(source, options)) {
        Ok(_) => panic!("it builds"),
        Err(Error::Source(log)) => log,
        Err(Error::Options(log)) => format!("options {log}"),
    }
}

#[test]
fn the_log_shows_the_line_and_the_macro() {
    let log = refusal("#define SCALE(x) ((x) * factor)\nkernel void k(global int *p) {\n\t*p = SCALE(2);\n}", "");
    let expected = "\
error: `factor` is not declared
 --> k.cl:3:7
  |
3 |     *p = SCALE(2);
  |          ^^^^^
  |
note: it comes from this macro
 --> k.cl:1:25
  |
1 | #define SCALE(x) ((x) * factor)
  |                         ^^^^^^
";
    assert_eq!(log, expected);
}

#[test]
fn options_define_macros_and_choose_the_version() {
    let source = "_Static_assert(A + B + F(2) == 10 && C == 'c' && sizeof S == 4 && __OPENCL_C_VERSION__ == 300);
                  _Static_assert(sizeof 1.0 == 4 && cl_khr_fp64 && __FAST_RELAXED_MATH__); int GONE;";
    let options = r#"-DA -D B="2 + 3" -DF(x)=x*x -DC='c' -DS=\"a\ b\" -DGONE=1 -U GONE -cl-std=CL3.0
                     -cl-single-precision-constant -cl-fast-relaxed-math"#;
    assert_eq!(built(&input(source, options)).log, "");
    assert_eq!(built(&input("", "-g -s k.cl -profiling -Wshadow -Werror=unused")).log, "");
    assert_eq!(refusal("", "-fast"), "options error: unknown build option `-fast`\n");
    assert_eq!(refusal("", "-I"), "options error: the build option `-I` needs a value\n");
    assert_eq!(built(&input("#warning hm", "-w")).log, "");
    assert!(refusal("#warning hm", "-Werror").starts_with("error: #warning hm"));
}

#[test]
fn headers_come_from_memory_and_from_directories() {
    let directory = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    std::fs::write(directory.path().join("outer.h"), "#pragma once\n#include \"inner.h\"").unwrap();
    std::fs::write(directory.path().join("inner.h"), "enum { DISK = 1 };").unwrap();
    let headers = [("lib/a.h", "#include \"../b.h\""), ("b.h", "enum { MEMORY = 2 };")];
    let headers = headers.map(|(name, text)| (name.to_owned(), text.into()));
    let source = "#define NAME <outer.h>\n#include NAME\n#include \"outer.h\"\n#include \"lib/a.h\"
                  _Static_assert(DISK + MEMORY == 3);";
    built(&Input { headers: &headers, ..input(source, &format!("-I \"{}\"", directory.path().display())) });
}

#[test]
fn files_as_editors_save_them_give_the_same_module() {
    let clean = "#define TWO \\\n 2\n// cafe\nkernel void k(global int *p) {\n *p = TWO;\n}\n";
    let expected = built(&input(clean, "")).module.to_string();
    let saved: [&[u8]; 2] = [
        b"\xef\xbb\xbf#define TWO \\ \r\n 2\r\n// caf\xe9\r\nkernel void k(global int *p) {\r\n *p = TWO;\r\n}\x1a",
        b"#define TWO \\\r 2\r/* \xff\0 */\rkernel void k(global int *p) {\r *p = TWO;\r}\0",
    ];
    for source in saved {
        assert_eq!(built(&Input { source, ..input("", "") }).module.to_string(), expected);
    }
}

#[test]
fn headers_as_editors_save_them_give_the_same_module() {
    let directory = tempfile::Builder::new().prefix("mes en-têtes 日本").tempdir().unwrap();
    let options = format!("-I \"{}\"", directory.path().display());
    let build = |header: &[u8]| {
        std::fs::write(directory.path().join("déjà vu.h"), header).unwrap();
        let compiled = built(&input("#include \"déjà vu.h\"\nkernel void k(global int *p) { *p = two(); }", &options));
        (compiled.module.to_string(), compiled.log)
    };
    let expected = build(b"#ifndef H // x\n#define H \\\n 2\nint two() { return H; }\n#endif // y\n");
    let saved: [&[u8]; 3] = [
        b"\xef\xbb\xbf#ifndef H // x\r\n#define H \\\r\n 2\r\nint two() { return H; }\r\n#endif // y",
        b"#ifndef H // d\xe9j\xe0 l'\xe9t\xe9\n#define H \\\n 2\nint two() { return H; }\n#endif /* \xd6\xd0\xce\xc4*/",
        "#ifndef H // 見出し\n#define H \\\n 2\nint two() { return H; }\n#endif".as_bytes(),
    ];
    saved.into_iter().for_each(|header| assert_eq!(build(header), expected));
}

#[test]
fn kernels_describe_their_parameters_and_keep_their_hints() {
    let source = "
        #include \"ihc_apint.h\"
        #define LATENCY (1 + 1)
        typedef struct { uint5_t a; float2 b; } pair;
        channel pair links[2][3] __attribute__((depth(2 * LATENCY), io(\"eth\")));
        __attribute__((reqd_work_group_size(4, 2, 1), num_compute_units(3)))
        kernel void k(global const unsigned int *restrict in, pair p, local volatile float4 shared[]) {
            int __attribute__((numbanks(2))) ram[8];
            #pragma ii LATENCY
            _Pragma(\"ivdep safelen(4) array(ram)\")
            #pragma unroll LATENCY
            for (int i = 0; i < 8; i++) ram[i] = in[i];
        }";
    let Compiled { module, log, .. } = built(&input(source, ""));
    assert_eq!(log, "");
    let (kernel, channel) = (&module.kernels[0], module.channels.values().next().unwrap());
    assert_eq!((&channel.dimensions[..], channel.packet_size, channel.depth), (&[2, 3][..], 16, 4));
    assert_eq!(channel.io.as_deref(), Some("eth"));
    assert_eq!(kernel.attributes, "reqd_work_group_size(4,2,1) num_compute_units(3)");
    assert_eq!(kernel.compute_units, Some([3, 1, 1]));
    let [input, pair, shared] = &kernel.params[..] else { panic!() };
    assert_eq!([&input.type_name, &pair.type_name, &shared.type_name], ["uint*", "pair", "float4*"]);
    assert!(input.is_const && input.is_restrict && shared.is_volatile && !shared.is_const);
    assert_eq!(
        [&pair.kind, &shared.kind],
        [&ParamKind::Bytes { size: 16, align: 8 }, &ParamKind::Pointer(Space::Local)]
    );

    let hint = |name: &str, args: &[HintArg]| Hint { name: name.to_owned(), args: args.to_vec() };
    let body = module.functions.values().find(|function| function.name == "k").unwrap();
    assert_eq!(body.slots.values().next().unwrap().hints, [hint("numbanks", &[HintArg::Int(2)])]);
    let hints = body.blocks.values().find_map(|block| block.loop_hints.as_ref()).unwrap();
    assert_eq!((hints.unroll, hints.pos.line), (Unroll::By(2), 12));
    let ivdep = hint("ivdep", &[HintArg::Text("ram".to_owned()), HintArg::Int(4)]);
    assert_eq!(hints.hints, [hint("ii", &[HintArg::Int(2)]), ivdep]);
}

/// Sources that nest `depth` deep in each way that there is.
fn nested(depth: usize) -> Vec<String> {
    let wrap = |open: &str, middle: &str, close: &str| open.repeat(depth) + middle + &close.repeat(depth);
    let function = |body: String| format!("int f(int x) {{ {body}; return x; }}");
    vec![
        function(wrap("(", "x", ")")),
        function(wrap("{", "", "}")),
        function(wrap("if (x) ", "x++", "")),
        function(wrap("x = ", "x", "")),
        function(wrap("x ? x : ", "x", "")),
        function(wrap("- ", "x", "")),
        function(wrap("(int)", "x", "")),
        function(wrap("abs(", "x", ")")),
        function(format!("int {}", wrap("*", "p", ""))),
        function(format!("int y = {}", wrap("{", "x", "}"))),
        function(wrap("struct { ", "int a", "; } s")),
        format!("#if {}\n#endif", wrap("(", "1", ")")),
        format!("#define F(x) x\n{}", wrap("F(", "", ")")),
    ]
}

#[test]
fn nesting_is_limited_and_needs_little_of_the_callers_stack() {
    let check = || {
        nested(1000).iter().for_each(|source| drop(built(&input(source, ""))));
        for source in nested(1500) {
            assert!(refusal(&source, "").contains("more than 1024 deep"), "{}", &source[..40]);
        }
        let sum = |terms: usize| format!("int f(int x) {{ return x{}; }}", " + x".repeat(terms));
        built(&input(&sum(19_000), ""));
        assert!(refusal(&sum(21_000), "").contains("more than 20000 operations"));
        built(&input(&format!("int f(int x) {{ {} return 0; }}", "if (x--) return 1; else ".repeat(5000)), ""));
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(check).unwrap().join().unwrap();
}

/// Each would take minutes, or overflow the stack, if its cost were not linear.
#[test]
fn long_lines_are_read_once() {
    assert!(
        refusal(&format!("constant int x = {};", "\"\\".repeat(1 << 20)), "").contains("this quote is never closed")
    );
    assert!(refusal(&format!("{}int x;", "atomic_".repeat(1 << 20)), "").contains("is not a type"));
    let names: Vec<_> = (0..200_000).map(|number| format!("p{number}")).collect();
    built(&input(&format!("#define F({}) {}", names.join(","), names.join(" ")), ""));
}

#[test]
fn endless_expansion_is_refused() {
    let doubling = format!("#define P(x) x##x\n#define D(x) P(x)\n{}1{}", "D(".repeat(40), ")".repeat(40));
    assert!(refusal(&doubling, "").contains("over 64 MiB of text"));
    let tokens: String = (0..40).map(|level| format!("#define A{level} A{0} A{0}\n", level + 1)).collect();
    assert!(refusal(&(tokens + "A0"), "").contains("more than 8388608 tokens"));
    assert_eq!(refusal(&" ".repeat((64 << 20) + 1), ""), "error: the source is over 64 MiB\n");
    assert!(refusal("constant char a[4096][4096] = {[0 ... 4095][0 ... 4095] = 1};", "").contains("8388608 elements"));
    let calls: String =
        (0..60).map(|level| format!("int f{}(int x) {{ return f{level}(f{level}(x)); }}", level + 1)).collect();
    let calls = format!("int f0(int x) {{ return x * x; }} {calls} kernel void k(global int *p) {{ *p = f60(*p); }}");
    assert!(refusal(&calls, "").contains("over 32000000 operations once its calls are inlined"));
    let headers = [("self.h".to_owned(), b"#include \"self.h\"".to_vec())];
    let endless = tandem_clc::compile(&Input { headers: &headers, ..input("#include \"self.h\"", "") });
    assert!(matches!(endless, Err(Error::Source(log)) if log.contains("includes nest more than 200 deep")));
}
