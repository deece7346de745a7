//! What selection needs to know of values beyond their definitions.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Block, Cast, Flags, Function, Op, Type, Value};

/// How far back the searches for known bits look.
const DEPTH: u32 = 4;

/// There are only seven mask registers, so the mask of a longer vector is kept whole in one.
const MAX_SPLIT_BYTES: u32 = 128;

pub(super) struct Facts {
    uses: SecondaryMap<Value, u32>,
    /// The lane size in bytes that each mask is laid out for; 0 for other values.
    mask_widths: SecondaryMap<Value, u8>,
    /// Whether the function has streaming stores.
    pub streams: bool,
}

fn is_mask(ty: Type) -> bool {
    ty.is_bool() && ty.is_vector()
}

impl Facts {
    pub fn new(func: &Function, order: &[Block], has_mask_registers: bool) -> Self {
        let uses = SecondaryMap::with_capacity(func.values.len());
        let mut facts = Self { uses, mask_widths: SecondaryMap::new(), streams: false };
        let (mut masks, mut by_width) = (Vec::new(), [0u32; 9]);
        for data in order.iter().map(|&block| &func[block]) {
            for &value in data.params.iter().chain(&data.insts) {
                let node = &func[value];
                node.args.iter().for_each(|&arg| facts.uses[arg] += 1);
                facts.streams |= node.flags.contains(Flags::STREAMING);
                if is_mask(node.ty) {
                    masks.push(value);
                } else if node.ty.is_vector() && !data.cold {
                    by_width[node.ty.lane_bytes().min(8) as usize] += 1;
                }
            }
            data.term.uses().for_each(|value| facts.uses[value] += 1);
        }
        if !masks.is_empty() {
            let usual = [1, 2, 8, 4].into_iter().max_by_key(|&width| by_width[usize::from(width)]).unwrap_or(4);
            facts.choose_mask_widths(func, order, usual);
            for mask in masks {
                let is_long = u32::from(func.ty(mask).lanes) * u32::from(usual) > MAX_SPLIT_BYTES;
                if has_mask_registers && is_long && !facts.is_fleeting(func, mask) {
                    facts.mask_widths[mask] = 1;
                } else if facts.mask_widths[mask] == 0 {
                    facts.mask_widths[mask] = usual;
                }
            }
        }
        facts
    }

    /// A comparison keeps its operands' width. Where masks meet, the function's usual width wins, else the narrowest.
    fn choose_mask_widths(&mut self, func: &Function, order: &[Block], usual: u8) {
        let widths = &mut self.mask_widths;
        let meet = |a: u8, b: u8| [a, b].into_iter().min_by_key(|&width| (width == 0, width != usual, width));
        // The second sweep carries widths round loops.
        for &block in order.iter().chain(order) {
            for &inst in func[block].insts.iter().filter(|&&inst| is_mask(func.ty(inst))) {
                widths[inst] = match func[inst].op {
                    Op::Compare(_) => func.ty(func[inst].args[0]).lane_bytes() as u8,
                    _ => func[inst].args.iter().try_fold(0, |width, &arg| meet(width, widths[arg])).unwrap_or(0),
                };
            }
            for (arg, param) in func.passed_from(block).filter(|&(_, param)| is_mask(func.ty(param))) {
                widths[param] = meet(widths[param], widths[arg]).unwrap_or(0);
            }
        }
    }

    /// Whether a mask goes straight from a comparison to its only use.
    fn is_fleeting(&self, func: &Function, mask: Value) -> bool {
        let is_compared = |value: Value| matches!(func[value].op, Op::Compare(_)) && self.uses[value] == 1;
        match (func[mask].op, &func[mask].args[..]) {
            (Op::Binary(BinaryOp::Xor), &[x, ones]) => func.as_const(ones).is_some() && is_compared(x),
            _ => is_compared(mask),
        }
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value]
    }

    /// Set for every mask but the floating ones, which fit any width.
    pub fn mask_width(&self, value: Value) -> Option<u32> {
        Some(self.mask_widths[value].into()).filter(|&width| width != 0)
    }
}

/// How many low bits may be set in a lane of an integer.
pub(super) fn unsigned_bits(func: &Function, value: Value) -> u32 {
    unsigned_bits_within(func, value, DEPTH)
}

fn unsigned_bits_within(func: &Function, value: Value, depth: u32) -> u32 {
    let (node, all) = (&func[value], func.ty(value).bits());
    let of = |index: usize| unsigned_bits_within(func, node.args[index], depth - 1);
    let bits = match node.op {
        Op::Const(bits) => 64 - bits.leading_zeros(),
        _ if depth == 0 => all,
        Op::ConstLanes => (0..node.args.len()).map(of).max().unwrap_or(all),
        Op::Splat | Op::Cast(Cast::ZExt | Cast::Trunc) => of(0),
        Op::Binary(BinaryOp::And | BinaryOp::UMin) => of(0).min(of(1)),
        Op::Binary(BinaryOp::Or | BinaryOp::Xor | BinaryOp::UMax) => of(0).max(of(1)),
        Op::Binary(BinaryOp::Add) => of(0).max(of(1)) + 1,
        Op::Binary(BinaryOp::Mul) => of(0) + of(1),
        Op::Binary(BinaryOp::UDiv) => of(0),
        Op::Binary(BinaryOp::URem) => of(1),
        Op::Binary(BinaryOp::LShr) => {
            of(0).saturating_sub(func.as_const(node.args[1]).map_or(0, |count| count as u32 % all))
        }
        Op::Select => of(1).max(of(2)),
        _ => all,
    };
    bits.min(all)
}

/// How many low bits of a lane of an integer, read as signed, give its value.
pub(super) fn signed_bits(func: &Function, value: Value) -> u32 {
    let (node, all) = (&func[value], func.ty(value).bits());
    let bits = match node.op {
        Op::Const(bits) => {
            let signed = node.ty.signed(bits);
            65 - (signed ^ (signed >> 63)).leading_zeros()
        }
        Op::Splat => signed_bits(func, node.args[0]),
        Op::Cast(Cast::SExt) => func.ty(node.args[0]).bits(),
        Op::Binary(BinaryOp::AShr) => all - func.as_const(node.args[1]).map_or(0, |count| count as u32 % all),
        _ => unsigned_bits(func, value) + 1,
    };
    bits.min(all)
}

pub(super) fn is_non_negative(func: &Function, value: Value) -> bool {
    unsigned_bits(func, value) < func.ty(value).bits()
}
