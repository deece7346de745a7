//! The generators against the interpreter, on seeded random functions.
//!
//! `TANDEM_TEST_ROUNDS` repeats the tests with further seeds.

mod check;
mod memory;
mod statements;
mod values;

use tandem_codegen::{Generator, Tuning, compile};
use tandem_ir::{Op, Space, Type, UnaryOp};

use crate::check::{call, check, compile_all, function, inputs};
use crate::memory::Memory;
use crate::values::{INPUT_BYTES, INTEGERS, NUMBERS, Writer, recipes};

const LANES: [u16; 7] = [1, 2, 4, 8, 16, 32, 64];

/// Checks what `write` writes for each of some cases, each with a seed of its own.
fn check_each<T: Copy>(cases: impl IntoIterator<Item = (u16, T)>, write: impl Fn(&mut Writer, T)) {
    let rounds = std::env::var("TANDEM_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let cases: Vec<_> = cases.into_iter().collect();
    for (seed, &(lanes, case)) in (0..).zip(cases.iter().cycle().take(rounds * cases.len())) {
        check(seed, &function(seed, lanes, |writer| write(writer, case)));
    }
}

fn vector_types() -> impl Iterator<Item = (u16, Type)> {
    LANES[1..].iter().flat_map(|&lanes| NUMBERS.map(|lane| (lanes, lane.with_lanes(lanes))))
}

#[test]
fn every_operation_on_every_type() {
    let types = LANES
        .into_iter()
        .flat_map(|lanes| NUMBERS.into_iter().chain([Type::BOOL]).map(move |lane| lane.with_lanes(lanes)));
    let cases = types.flat_map(|ty| recipes(ty, false).into_iter().map(move |recipe| (ty.lanes, (ty, recipe))));
    check_each(cases, |writer, (ty, recipe)| {
        for _ in 0..if ty.is_vector() { 2 } else { 12 } {
            let value = writer.make(recipe, ty, 0);
            writer.observe(value);
        }
    });
}

#[test]
fn scalars_from_vectors() {
    check_each(
        LANES[1..].iter().flat_map(|&lanes| NUMBERS.into_iter().chain([Type::BOOL]).map(move |ty| (lanes, ty))),
        |writer, ty| {
            let recipes = recipes(ty, true)
                .into_iter()
                .filter(|recipe| matches!(recipe, values::Recipe::Extract | values::Recipe::Reduce(_)));
            for recipe in recipes.collect::<Vec<_>>().repeat(6) {
                let value = writer.make(recipe, ty, 1);
                writer.observe(value);
            }
        },
    );
}

#[test]
fn masked_stores_and_scatters() {
    check_each(vector_types(), |writer, ty| {
        for index in [Type::I32, Type::I64] {
            writer.masked_store(ty);
            writer.scatter(ty, index, false);
            writer.scatter(ty, index, true);
        }
    });
}

#[test]
fn atomics() {
    let cases = INTEGERS.into_iter().flat_map(|ty| statements::integer_atomics().map(move |op| (1, (op, ty))));
    check_each(cases, |writer, (op, ty)| (0..4).for_each(|_| writer.atomic(op, ty)));
}

#[test]
fn arrays_of_structures_are_split_and_joined() {
    let cases = vector_types().flat_map(|(lanes, ty)| [2u64, 3, 4, 8, 16].map(|fields| (lanes, (ty, fields))));
    check_each(cases.filter(|&(_, (ty, fields))| u64::from(ty.bytes()) * fields <= 1024), |writer, (ty, fields)| {
        let lanes = u64::from(ty.lanes);
        let wide = ty.with_lanes(ty.lanes * fields.next_power_of_two() as u16);
        let address = writer.input_address(ty);
        let array = writer.b.load(Space::Global, wide, address);
        let mut joined = vec![writer.b.func.constant_lanes(
            Type::I32,
            (0..wide.lanes.into()).map(|at: u64| at % fields * lanes + at / fields % lanes),
        )];
        for field in 0..fields {
            let pattern = writer.b.func.constant_lanes(Type::I32, (0..lanes).map(|lane| lane * fields + field));
            joined.push(writer.b.push(Op::Shuffle, ty, &[pattern, array]));
        }
        joined[1..].reverse();
        let array = writer.b.push(Op::Shuffle, wide, &joined);
        joined[1..].iter().chain([&array]).for_each(|&value| writer.observe(value));
    });
}

#[test]
fn programs() {
    check_each([1, 1].into_iter().chain(LANES).map(|lanes| (lanes, ())).cycle().take(90), |writer, ()| {
        writer.statements(6, 2)
    });
}

#[test]
fn reciprocal_roots_are_within_two_ulp() {
    for (table, lane) in [(4, Type::F32), (5, Type::F64)] {
        for ty in [1, 4, 64].map(|lanes| lane.with_lanes(lanes)) {
            let range = table * INPUT_BYTES..(table + 1) * INPUT_BYTES;
            let func = function(0, 1, |writer| {
                for offset in range.clone().step_by(ty.bytes() as usize) {
                    let address = writer.at(offset);
                    let x = writer.b.load(Space::Global, ty, address);
                    let root = writer.b.unary(UnaryOp::Rsqrt, x);
                    writer.b.store(Space::Global, address, root);
                }
            });
            let lanes = |bytes: &[u8]| -> Vec<u64> {
                let bits = tandem_ir::eval::little_endian;
                bytes[range.clone()].chunks(lane.bytes() as usize).map(bits).collect()
            };
            let (mut memory, inputs) = (Memory::new(), inputs(&mut fastrand::Rng::with_seed(1)));
            for (generator, code) in compile_all(&func, Tuning::host()) {
                memory.bytes().copy_from_slice(&inputs);
                call(&code, [memory.address(), 0]);
                for (x, actual) in lanes(&inputs).into_iter().zip(lanes(memory.bytes())) {
                    let exact = 1.0 / lane.float_from_bits(x).sqrt();
                    let is_near = actual.abs_diff(lane.float_to_bits(exact)) <= 1;
                    assert!(
                        if exact.is_nan() { lane.float_from_bits(actual).is_nan() } else { is_near },
                        "{generator:?}: {x:#x} gave {actual:#x}"
                    );
                }
            }
        }
    }
}

#[test]
fn what_is_not_legal_is_refused() {
    let barrier = function(0, 1, |writer| _ = writer.b.push(Op::Barrier, Type::VOID, &[]));
    let odd_width = function(0, 1, |writer| _ = writer.b.load(Space::Global, Type::int(24), writer.memory));
    for generator in [Generator::Cranelift, Generator::Avx2, Generator::Avx512] {
        for func in [&barrier, &odd_width] {
            assert!(
                compile(func, generator, Tuning::host()).is_err_and(|error| error.to_string().contains("is not legal"))
            );
        }
    }
}
