//! Runs a function on the interpreter and on each generator.

use fastrand::Rng;
use iced_x86::{CpuidFeature, EncodingKind};
use tandem_codegen::{Code, Generator, Tuning};
use tandem_ir::{Builder, Function, Op, Type, interpret, verify_function};
use tandem_jit::Executable;

use crate::memory::{Memory, SIZE};
use crate::values::{INPUT_BYTES, NUMBERS, Writer, interesting};

/// Builds a function of the memory's address and a small number, in which `write` observes some values.
pub fn function(seed: u64, lanes: u16, write: impl FnOnce(&mut Writer)) -> Function {
    let mut func = Function::new(format!("seed {seed}"), &[Type::PTR, Type::I64], &[Type::I64]);
    let (memory, small) = (func.params()[0], func.params()[1]);
    let (b, rng) = (Builder::new(&mut func, Function::ENTRY), Rng::with_seed(seed));
    let mut writer = Writer { b, rng, memory, small, known: Vec::new(), lanes, output: NUMBERS.len() * INPUT_BYTES };
    write(&mut writer);
    let result = writer.value(Type::I64, 0);
    writer.b.push(Op::Fence, Type::VOID, &[]);
    writer.b.ret(&[result]);
    func
}

pub fn inputs(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(SIZE);
    for ty in NUMBERS {
        for _ in 0..INPUT_BYTES / ty.bytes() as usize {
            bytes.extend(&interesting(rng, ty).to_le_bytes()[..ty.bytes() as usize]);
        }
    }
    bytes.resize(SIZE, 0x5a);
    bytes
}

/// The code of every generator that takes the function and that this processor runs. The rest only has to compile.
pub fn compile_all(func: &Function, tuning: Tuning) -> Vec<(Generator, Code)> {
    let is_scalar = func.values.values().all(|node| !node.ty.is_vector());
    let generators = [Generator::Avx2, Generator::Avx512].into_iter().chain(is_scalar.then_some(Generator::Cranelift));
    let compile = |generator| match tandem_codegen::compile(func, generator, tuning) {
        Ok(code) => (generator, code),
        Err(error) => panic!("{generator:?}: {error}\n{func}"),
    };
    let mut all: Vec<_> = generators.map(compile).collect();
    all.iter()
        .filter(|(generator, _)| *generator != Generator::Cranelift)
        .for_each(|(generator, code)| check_features(*generator, code));
    all.retain(|(generator, _)| Generator::supported().contains(generator));
    all
}

/// Every instruction must be valid, and part of x86-64-v3 or of what v4 adds to it.
fn check_features(generator: Generator, code: &Code) {
    use CpuidFeature as F;
    let v3 = [F::INTEL8086, F::INTEL186, F::INTEL386, F::INTEL486, F::X64, F::CMOV, F::MULTIBYTENOP, F::SSE, F::POPCNT];
    let v3 = [&v3[..], &[F::LZCNT, F::BMI1, F::BMI2, F::AVX, F::AVX2, F::FMA, F::F16C]].concat();
    let v4 = [F::AVX512F, F::AVX512VL, F::AVX512BW, F::AVX512DQ, F::AVX512CD];
    for instruction in code.instructions() {
        let is_allowed = |feature| v3.contains(feature) || (generator == Generator::Avx512 && v4.contains(feature));
        let is_valid = !instruction.is_invalid()
            && (generator == Generator::Avx512 || instruction.encoding() != EncodingKind::EVEX);
        assert!(
            is_valid && instruction.cpuid_features().iter().all(is_allowed),
            "{instruction} in {generator:?}:\n{}",
            code.listing()
        );
    }
}

pub fn call(code: &Code, args: [u64; 2]) -> u64 {
    let executable = Executable::load(code).unwrap();
    // SAFETY: every test function has this signature, and the interpreter has shown that it stays in its memory.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn(u64, u64) -> u64>(executable.entry())(args[0], args[1]) }
}

pub fn check(seed: u64, func: &Function) {
    verify_function(func).unwrap_or_else(|error| panic!("{error}\n{func}"));
    let (mut rng, mut memory) = (Rng::with_seed(seed), Memory::new());
    let (inputs, args) = (inputs(&mut rng), [memory.address(), rng.u64(..8)]);
    memory.bytes().copy_from_slice(&inputs);
    let result = interpret::run(func, &args, &mut memory).unwrap()[0][0];
    let expected = memory.bytes().to_vec();
    for (generator, code) in
        compile_all(func, Tuning { fast_gather: rng.bool(), fast_masked_store: rng.bool(), ..Tuning::host() })
    {
        memory.bytes().copy_from_slice(&inputs);
        let returned = call(&code, args);
        let actual = memory.bytes();
        if actual != expected {
            let at = actual.iter().zip(&expected).position(|(a, b)| a != b).unwrap();
            let [actual, expected] = [&*actual, &expected].map(|bytes| &bytes[at..SIZE.min(at + 16)]);
            panic!(
                "{func}\n{}\n{generator:?}, {}: {actual:02x?} at {at}, not {expected:02x?}",
                code.listing(),
                func.name
            );
        }
        assert_eq!(returned, result, "{generator:?}\n{func}");
    }
}
