//! The text form, the verifier, the linker and the interpreter, on small modules.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use tandem_ir::interpret::{Pause, Sandbox, Thread};
use tandem_ir::{Block, Builder, Cfg, Function, Module, Type, link, parse, verify};

const SUM: &str = r#"function (name:"sum",linkage:Export,pos:(file:0,line:0,column:0))
result i32
b0 v0:ptr v1:i64
  jump b1 0:i64 0:i32
b1 v2:i64 v3:i32
  loop (pos:(file:0,line:2,column:5),unroll:By(4),hints:[])
  v4:i1 = ult v2 v1 @0:2:20
  branch v4 b2 b3
b2
  v5:ptr = ptradd v0 v2
  v6:i8 = load.global! v5
  v7:i32 = sext v6
  v8:i32 = add nsw v3 v7
  v9:i64 = add v2 1:i64
  jump b1 v9 v8
b3 cold
  return v3
"#;

const CALLER: &str = r#"function (name:"caller")
result f32
b0 v0:ptr v1:i64
  v2:void = call.fn1 v0 v1
  v3:i32 = result.0 v2
  v4:f32 = stof v3
  v5:f32 = fmul v4 0.5:f32
  return v5
function (name:"sum",linkage:Import)
result i32
b0 v0:ptr v1:i64
"#;

fn call_first(module: &Module, bytes: &[u8], count: u64) -> Result<Pause, String> {
    let mut memory = Sandbox::default();
    let address = memory.add(bytes.to_vec());
    Thread::new(module, module.functions.values().next().unwrap(), &[address, count]).resume(&mut memory)
}

#[test]
fn text_survives_a_round_trip() {
    assert_eq!(parse(SUM).unwrap().to_string(), SUM);
}

#[test]
fn a_linked_call_runs() {
    let module = link([CALLER, SUM].map(|text| parse(text).unwrap())).unwrap();
    verify(&module).unwrap();
    let expected = vec![[u64::from(3.5f32.to_bits())][..].into()];
    assert_eq!(call_first(&module, &[3, 255, 5], 3), Ok(Pause::Finished(expected)));
}

#[test]
fn two_definitions_do_not_link() {
    assert_eq!(link([SUM, SUM].map(|text| parse(text).unwrap())).unwrap_err(), "`sum` is defined twice");
}

#[test]
fn the_sandbox_catches_an_overrun() {
    assert!(call_first(&parse(SUM).unwrap(), &[1, 2], 3).unwrap_err().contains("out of bounds"));
}

#[test]
fn the_verifier_names_each_kind_of_fault() {
    for (right, wrong, complaint) in [
        ("add nsw v3 v7", "add nsw v3 v6", "has the wrong types"),
        ("return v3", "return v8", "not available"),
        ("jump b1 v9 v8", "jump b1 v9", "has the wrong types"),
        ("jump b1 v9 v8", "jump b0 v0 v1", "jumps to the entry"),
        ("ptradd v0", "ptradd global7", "global7 does not exist"),
    ] {
        let error = verify(&parse(&SUM.replace(right, wrong)).unwrap()).unwrap_err();
        assert!(error.message.contains(complaint), "{wrong}: {error}");
    }
}

#[test]
fn a_parse_error_has_its_line() {
    assert_eq!(
        parse(&SUM.replace("sext", "stretch")).unwrap_err().to_string(),
        "line 12: `stretch` is not an operation"
    );
}

#[test]
fn dominators_agree_with_petgraph_on_random_graphs() {
    let mut rng = fastrand::Rng::with_seed(1);
    for count in (2..40).cycle().take(400) {
        let mut func = Function::new("graph", &[Type::BOOL], &[]);
        (1..count).for_each(|_| _ = func.add_block());
        let (condition, mut edges) = (func.params()[0], Vec::new());
        for from in 0..count {
            let targets = [rng.u32(1..count), rng.u32(1..count)];
            let [yes, no] = targets.map(Block::from_u32);
            Builder::new(&mut func, Block::from_u32(from)).branch(condition, yes, no);
            edges.extend(targets.map(|to| (from, to)));
        }
        let expected = dominators::simple_fast(&DiGraph::<(), ()>::from_edges(edges), NodeIndex::new(0));
        let cfg = Cfg::new(&func);
        for &below in &cfg.order {
            let above: Vec<_> = expected.dominators(below.as_u32().into()).unwrap().collect();
            assert!(
                cfg.order.iter().all(|&block| cfg.dominates(block, below) == above.contains(&block.as_u32().into()))
            );
        }
    }
}
