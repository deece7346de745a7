//! Reading modules, sound and damaged. The API's tests run them.

use tandem_ir::{Op, Value};
use tandem_spirv::{specialization_sizes, translate};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../tests/api/samples/sycl/{name}.spv", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn assemble(instructions: &[(spirv::Op, &[u32])]) -> Vec<u8> {
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0100, 0, 100, 0];
    for (op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | *op as u32);
        words.extend(*operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn either_byte_order_gives_the_same_module() {
    let module = sample("dataflow");
    let swapped: Vec<u8> = module.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    assert_eq!(translate(&swapped, &[]).unwrap().to_string(), translate(&module, &[]).unwrap().to_string());
}

#[test]
fn specialization_constants_reach_expressions_and_array_lengths() {
    use spirv::Op as S;
    let module = assemble(&[
        (S::Decorate, &[2, spirv::Decoration::SpecId as u32, 7]),
        (S::TypeInt, &[1, 32, 0]),
        (S::SpecConstant, &[1, 2, 3]),
        (S::SpecConstantOp, &[1, 3, S::IMul as u32, 2, 2]),
        (S::TypeArray, &[4, 1, 3]),
        (S::TypePointer, &[5, spirv::StorageClass::CrossWorkgroup as u32, 4]),
        (S::Variable, &[5, 6, spirv::StorageClass::CrossWorkgroup as u32]),
        (S::TypeFunction, &[7, 1]),
        (S::Function, &[1, 8, 0, 7]),
        (S::Label, &[9]),
        (S::ReturnValue, &[3]),
        (S::FunctionEnd, &[]),
    ]);
    assert_eq!(specialization_sizes(&module).unwrap(), [(7, 4)]);
    for (chosen, square) in [(vec![], 9), (vec![(7, 5u32.to_le_bytes().to_vec())], 25)] {
        let module = translate(&module, &chosen).unwrap();
        assert_eq!(module.globals.values().next().unwrap().size, 4 * square);
        let func = module.functions.values().next().unwrap();
        let results: Vec<Value> = func.blocks.values().flat_map(|block| block.term.uses()).collect();
        assert_eq!(func[results[0]].op, Op::Const(square));
    }
}

#[test]
fn a_constant_step_counts_in_the_type_of_its_result() {
    use spirv::Op as S;
    let global = spirv::StorageClass::CrossWorkgroup as u32;
    let module = assemble(&[
        (S::TypeInt, &[1, 8, 0]),
        (S::Constant, &[1, 2, 24]),
        (S::TypeArray, &[3, 1, 2]),
        (S::TypePointer, &[4, global, 3]),
        (S::TypePointer, &[5, global, 1]),
        (S::TypePointer, &[6, global, 5]),
        (S::Variable, &[4, 7, global]),
        (S::SpecConstantOp, &[5, 8, S::PtrAccessChain as u32, 7, 2]),
        (S::Variable, &[6, 9, global, 8]),
    ]);
    let module = translate(&module, &[]).unwrap();
    let pointer = module.globals.values().last().unwrap();
    assert_eq!((&pointer.init[..], pointer.relocations.len()), (&24u64.to_le_bytes()[..], 1));
}

#[test]
fn damage_is_reported_at_a_place_in_the_module() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rounds = std::env::var("TANDEM_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for name in ["arbitrary", "assertion", "dataflow", "deadlock", "groups"] {
        let module = sample(name);
        let mut refused = 0;
        for _ in 0..200 * rounds {
            let mut damaged = module.clone();
            // The low byte of a word is most often an id or an opcode.
            let place = rng.usize(..module.len()) & if rng.u8(..4) == 0 { !0 } else { !3 };
            damaged[place] = if rng.bool() { rng.u8(..) } else { module[rng.usize(..module.len()) & !3] };
            if let Err(error) = translate(&damaged, &[]) {
                assert!(error.offset <= module.len() / 4, "{error}");
                refused += 1;
            }
        }
        assert!(refused > 0 && translate(&module[..module.len() - 4], &[]).is_err());
    }
}

#[test]
fn modules_beyond_the_limits_are_refused() {
    use spirv::Op as S;
    let refusal = |module: &[u8]| translate(module, &[]).err().unwrap().reason;
    let mut many_ids = assemble(&[]);
    many_ids[12..16].copy_from_slice(&(1u32 << 22).to_le_bytes());
    assert_eq!(refusal(&many_ids), "the bound on ids is 4194304, above 4194303");
    assert_eq!(
        refusal(&assemble(&[(S::TypeInt, &[1, 32769, 0])])),
        "OpTypeInt: an integer has 32769 bits, not 1 to 32768"
    );

    let mut wide: Vec<(S, &[u32])> = vec![
        (S::TypeInt, &[1, 32, 0]),
        (S::Constant, &[1, 2, 65536]),
        (S::TypeArray, &[3, 1, 2]),
        (S::TypeFunction, &[4, 1]),
        (S::Function, &[1, 5, 0, 4]),
        (S::Label, &[6]),
        (S::Undef, &[3, 7]),
    ];
    wide.extend([(S::CopyObject, &[3, 8, 7][..]); 200]);
    wide.extend([(S::ReturnValue, &[2][..]), (S::FunctionEnd, &[])]);
    assert!(refusal(&assemble(&wide)).ends_with("over 8388608 operations on scalars"));
}

/// Each is a few kilobytes that stand for billions of numbers.
#[test]
fn small_modules_that_ask_for_much_are_refused() {
    use spirv::Op as S;
    let refusal = |module: &[(S, Vec<u32>)]| {
        let module = assemble(&Vec::from_iter(module.iter().map(|(op, operands)| (*op, &operands[..]))));
        translate(&module, &[]).err().unwrap().reason
    };
    let global = spirv::StorageClass::CrossWorkgroup as u32;
    let mut doubling = vec![(S::TypeInt, vec![1, 8, 0]), (S::Constant, vec![1, 2, 0])];
    for ty in (3..80).step_by(2) {
        doubling.push((S::TypeStruct, vec![ty, ty - 2, ty - 2]));
        doubling.push((S::ConstantComposite, vec![ty, ty + 1, ty - 1, ty - 1]));
    }
    doubling.extend([(S::TypePointer, vec![81, global, 79]), (S::Variable, vec![81, 82, global, 80])]);
    assert!(refusal(&doubling).ends_with("over 8388608 operations on scalars"));

    let mut parameters = vec![(S::TypeInt, vec![1, 32, 0]), (S::Constant, vec![1, 2, 65536])];
    parameters.extend([(S::TypeArray, vec![3, 1, 2]), (S::Function, vec![1, 4, 0, 0])]);
    parameters.extend(vec![(S::FunctionParameter, vec![3, 5]); 10_000]);
    parameters.push((S::FunctionEnd, vec![]));
    assert!(refusal(&parameters).ends_with("over 8388608 operations on scalars"));
}

#[test]
fn a_group_shares_its_decorations_without_copying_them() {
    use spirv::Op as S;
    let specialized = [1, spirv::Decoration::SpecId as u32, 7];
    let mut module: Vec<(S, &[u32])> = vec![(S::Decorate, &specialized), (S::DecorationGroup, &[1])];
    module.extend([(S::GroupDecorate, &[1, 2][..]), (S::GroupDecorate, &[2, 1])].repeat(100));
    module.extend([(S::TypeInt, &[3, 16, 0][..]), (S::SpecConstant, &[3, 2, 0])]);
    assert_eq!(specialization_sizes(&assemble(&module)).unwrap(), [(7, 2)]);
}
