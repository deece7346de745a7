//! Kernels that are too large get a reason.

use tandem_clc::{Dialect, Input};

#[test]
fn calls_that_multiply_are_refused_before_they_are_inlined() {
    let doubling = (1..=20).map(|level| format!("int f{level}(int x) {{ return f{0}(f{0}(x)); }}\n", level - 1));
    let source = format!(
        "int f0(int x) {{ return (x * x + 1) * (x ^ 3) * (x - 7); }}\n{}kernel void big(global int *x) {{ *x = f20(*x); }}",
        doubling.collect::<String>()
    );
    let (source, dialect) = (source.as_bytes(), Dialect::Standard);
    let input = Input { name: "big.cl", source, options: "", headers: &[], dialect, capabilities: &[] };
    let module = tandem_clc::compile(&input).unwrap().module;
    let refusal = tandem_opt::flatten(&module, &module.kernels[0]).unwrap_err();
    assert!(refusal.contains("over 8000000 operations once its calls are inlined"), "{refusal}");
}
