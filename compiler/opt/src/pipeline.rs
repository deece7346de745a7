//! The order of the passes.

use tandem_ir::{Cfg, Function, Kernel, Module, Op, Query, Rewrite, Terminator, verify_function};

use crate::analysis::loops::Loops;
use crate::edit::copy::compact;
use crate::edit::variables;
use crate::facts::{Facts, Pointee};
use crate::legalize::bind::{ArenaSize, bind};
use crate::legalize::{atomics, block_moves, division, exponents, half, legalize_types};
use crate::scalar::{
    addresses, contract, control, dead_code, float_atomics, guards, hoist, idioms, inline, pack, promote, rotate,
    shift_registers, simplify, sink, unroll, unroll_partly,
};
use crate::simt::group::{Geometry, Order, build_job};
use crate::simt::iterations::vectorize_loops;
use crate::simt::{Estimate, Tile, VectorUnit};
use crate::{Tailoring, totals};

/// Passes that feed each other stop after this many rounds; real kernels need two or three.
const MAX_ROUNDS: usize = 12;

/// A kernel as one optimised function without calls or variables, still for one work-item and any launch.
/// Its entry parameters are the kernel's.
pub fn flatten(module: &Module, kernel: &Kernel) -> Result<Function, String> {
    let general = Facts { keeps_stray_stores: true, ..Facts::general(module) };
    let mut func = inline::inline_all(module, kernel.function, |callee| tidy(callee, &general, true))?;
    func.rewrite(|b, _, node| match node.op {
        Op::Query(Query::SubGroupSize, _) => Rewrite::With(b.constant(node.ty, kernel.full_sub_group().into())),
        _ => Rewrite::Keep,
    });
    improve(&mut func, &Facts { keeps_stray_stores: true, ..Facts::of_kernel(module, kernel) });
    Ok(compact(&func))
}

/// Cleans up after code was added to a flattened kernel: promotes slots, resolves variables and folds.
pub fn optimize(module: &Module, kernel: &Kernel, func: &mut Function) {
    variables::resolve(func);
    tidy(func, &Facts::of_kernel(module, kernel), true);
}

/// Whether a flattened kernel's results may depend on how its work-items are grouped.
pub fn sees_groups(module: &Module, kernel: &Kernel, func: &Function) -> bool {
    crate::simt::group::sees_groups(func, &Facts::of_kernel(module, kernel))
}

/// What a kernel is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Assumptions {
    pub geometry: Geometry,
    /// Global ids and sizes are at most [`crate::SMALL_RANGE`].
    pub small_range: bool,
    /// Every buffer is smaller than [`crate::SMALL_OBJECT`].
    pub small_buffers: bool,
    /// A bit for each of the first parameters, set if its buffer overlaps no other.
    pub exclusive: u64,
    /// The launch goes through more memory than the processor's caches hold.
    pub outgrows_caches: bool,
    /// A bit for each [`crate::Total`] of which each thread has its own copy.
    pub copied_totals: u64,
}

/// The processor that code is for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub vector_unit: Option<VectorUnit>,
    /// Whether work-items may share vectors, rather than run strictly one after another.
    pub across_items: bool,
    pub has_fma: bool,
    /// Whether single instructions take the exponent from a float, and add to it.
    pub has_exponents: bool,
    /// The user's factor for inner loops of unknown trip count.
    pub unroll: Option<u32>,
}

/// A legal function that runs a job, called as [`crate::abi`] describes.
pub struct Lowered {
    pub func: Function,
    pub arena: ArenaSize,
    /// What the bounds of a job of work-items are multiples of, except at the end of the range.
    pub steps: [u64; 3],
    /// The dimensions of a job, from that of its innermost loop outwards.
    pub order: [u8; 3],
    /// For each region, the tile that it got and then the others that it could have.
    pub tiles: Vec<Vec<Estimate>>,
}

/// Takes a flattened kernel without channel or pipe operations.
pub fn lower(
    module: &Module,
    kernel: &Kernel,
    mut func: Function,
    assumptions: &Assumptions,
    tailoring: &Tailoring,
    target: Target,
) -> Lowered {
    let &Assumptions { small_range, outgrows_caches, .. } = assumptions;
    let mut facts = Facts { small_range, outgrows_caches, ..Facts::of_kernel(module, kernel) };
    for (index, Pointee { exclusive, small, .. }) in facts.pointees.iter_mut().enumerate() {
        *exclusive |= index < 64 && assumptions.exclusive >> index & 1 == 1;
        *small |= assumptions.small_buffers;
    }
    for block in func.blocks.values_mut().filter(|block| block.term == Terminator::Stop) {
        block.term = Terminator::Return(Default::default());
    }
    // Until here each array had the size that the source gave it, as checks need.
    if shift_registers::slide_shift_registers(&mut func) | float_atomics::replace_retry_loops(&mut func) {
        tidy(&mut func, &facts, true);
    }
    // Hints tell the kernel's own loops from those that are about to be put around it.
    for body in Loops::new(&Cfg::new(&func)).all.values() {
        func[body.header].loop_hints.get_or_insert_default();
    }
    legalize_types(&mut func);
    if target.vector_unit.is_none() {
        half::expand_conversions(&mut func);
    }
    if !target.has_exponents {
        exponents::expand_exponents(&mut func);
    }
    if target.has_fma {
        contract::fuse_multiply_add(&mut func);
    }
    // Only now, so that the same operations are fused with and without them.
    if !tailoring.constants.is_empty() {
        tailoring.insert_constants(kernel, &mut func);
        tidy(&mut func, &facts, true);
        reshape_loops(&mut func, &facts);
    }
    totals::keep_to_thread(&mut func, assumptions.copied_totals);
    let order = Order {
        geometry: assumptions.geometry,
        unit: target.vector_unit.filter(|_| target.across_items),
        sub_group_size: kernel.full_sub_group(),
        tiles: &tailoring.tiles,
    };
    let job = build_job(func, &mut facts, &order);
    let (has_scalar_code, has_rows) = (job.has_tile(|tile| tile == Tile::SCALAR), job.has_tile(|tile| tile.rows > 1));
    let mut func = checked(job.func);
    if has_scalar_code {
        dead_code::remove_overwritten_stores(&mut func, &facts);
    }
    block_moves::expand_short_moves(&mut func, target.vector_unit.map_or(8, |unit| unit.register_bytes));
    if let Some(unit) = target.vector_unit.filter(|_| has_scalar_code) {
        tidy(&mut func, &facts, true);
        vectorize_loops(&mut func, &facts, unit);
        tidy(&mut func, &facts, true);
        pack::pack_scalars(&mut func, &facts, unit.register_bytes);
        func = checked(func);
    }
    atomics::legalize_atomics(&mut func);
    division::legalize_divisions(&mut func, target.vector_unit.is_some_and(|unit| unit.converts_longs));
    tidy(&mut func, &facts, true);
    if has_rows | unroll_partly::unroll_short_loops(&mut func, target.unroll) {
        // Rows and passes differ by constants, and the loops over work-items have come to light.
        polish(&mut func, &facts, false);
    }
    hoist::hoist_invariants(&mut func, &facts);
    let arena = bind(&mut func, module, kernel);
    // Arguments and slots have become plain addresses, about which nothing is known.
    let general = Facts::general(module);
    hoist::hoist_invariants(&mut func, &general);
    tidy(&mut func, &general, false);
    guards::split_index_tests(&mut func);
    sink::sink_to_uses(&mut func);
    sink::delay_loads(&mut func);
    Lowered { func: checked(func), arena, steps: job.steps, order: job.order, tiles: job.tiles }
}

fn checked(func: Function) -> Function {
    if cfg!(debug_assertions)
        && let Err(error) = verify_function(&func)
    {
        panic!("{error}\n{func}");
    }
    func
}

/// Everything that needs no knowledge of the launch.
fn improve(func: &mut Function, facts: &Facts) {
    tidy(func, facts, true);
    if rotate::rotate_loops(func) {
        tidy(func, facts, true);
    }
    reshape_loops(func, facts);
}

/// Shifts are recognised before unrolling would scatter them.
pub(crate) fn reshape_loops(func: &mut Function, facts: &Facts) {
    for _ in 0..MAX_ROUNDS {
        if !(idioms::replace_idioms(func) | unroll::unroll_loops(func)) {
            break;
        }
        tidy(func, facts, true);
    }
}

/// Prepares addresses and loops for code generation.
pub(crate) fn polish(func: &mut Function, facts: &Facts, for_lanes: bool) {
    if for_lanes {
        let cfg = Cfg::new(func);
        control::simplify_control(func, &cfg, control::MAX_SPECULATION_FOR_LANES);
    }
    tidy(func, facts, false);
    hoist::hoist_invariants(func, facts);
    addresses::normalize_addresses(func, facts, for_lanes);
    tidy(func, facts, false);
    hoist::hoist_invariants(func, facts);
}

/// Runs the cheap passes until they find nothing more. Slots are promoted only if this function is their only user.
pub(crate) fn tidy(func: &mut Function, facts: &Facts, owns_slots: bool) {
    let mut cfg = Cfg::new(func);
    for _ in 0..MAX_ROUNDS {
        let removed_edge = simplify::simplify(func, &cfg, facts);
        if removed_edge {
            cfg = Cfg::new(func);
        }
        dead_code::remove_dead_code(func, &cfg);
        let promoted = owns_slots && promote::promote_slots(func, &cfg, facts);
        let reshaped = !promoted && control::simplify_control(func, &cfg, control::MAX_SPECULATION);
        if reshaped {
            cfg = Cfg::new(func);
        }
        if !(removed_edge || promoted || reshaped) {
            break;
        }
    }
}
