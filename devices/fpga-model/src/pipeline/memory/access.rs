//! One read or write, and when it may meet another.

use tandem_ir::{Block, Op, Space, Value};
use tandem_opt::analysis::memory::{Object, Place, places};
use tandem_pipes::{End, Transfer};

use super::{BURST_BYTES, Home, LEAST_ROW};
use crate::board::{Board, Operator};
use crate::pipeline::graph::Delay;
use crate::pipeline::scope::{Address, Motion, Scope, Term};
use crate::pipeline::written::Written;

pub struct Access {
    pub node: usize,
    pub inst: Value,
    pub block: Block,
    pub object: Object,
    pub home: Home,
    pub address: Address,
    pub bytes: i64,
    /// With those of the accesses that differ only by constants, and so are coalesced with it.
    pub span: i64,
    pub is_write: bool,
    /// To a register that only shares its variable with an array.
    pub is_member: bool,
    /// A load or a store, rather than a copy, a fill or a transfer.
    pub is_simple: bool,
    /// In an inner loop.
    pub is_in_child: bool,
    pub is_volatile: bool,
    pub is_conditional: bool,
}

impl Access {
    /// Reads come first.
    pub fn all_of(scope: &Scope, inst: Value, node: usize, is_conditional: bool) -> Vec<Self> {
        let (written, func) = (scope.written, scope.func());
        let (mut all, transfer) = (places(func, &func[inst]).to_vec(), Transfer::of(&func[inst]));
        if let Some(Transfer { packet, bytes, end, .. }) = transfer {
            all.push(Place {
                address: packet,
                bytes: Some(bytes.into()),
                mem: Space::Private.into(),
                is_written: end == End::Read,
            });
        } else if let Op::Atomic(..) = func[inst].op {
            all.push(Place { is_written: false, ..all[0] });
        }
        let describe = |place: Place| {
            let object = written.objects.of(func, place.address);
            Self {
                node,
                inst,
                block: written.homes[inst],
                object,
                home: written.home_of(object, place.mem.space),
                address: scope.address(place.address),
                bytes: place.bytes.unwrap_or(BURST_BYTES).clamp(1, 1 << 30) as i64,
                span: 0,
                is_member: false,
                is_write: place.is_written,
                is_simple: matches!(func[inst].op, Op::Load(_) | Op::Store(_)),
                is_in_child: scope.child(written.homes[inst]).is_some(),
                is_volatile: place.mem.volatile,
                is_conditional: is_conditional || transfer.is_some_and(|transfer| !transfer.blocking),
            }
        };
        all.into_iter().rev().map(describe).collect()
    }

    pub fn label(&self, written: &Written) -> String {
        format!("{} `{}`", if self.is_write { "store to" } else { "load from" }, written.name_of(self.object))
    }

    pub fn delay(&self, board: &Board) -> Delay {
        let least = Delay::of(board, Operator::RamLoadLeast);
        match (self.home, self.is_write) {
            (Home::Registers, _) => Delay::default(),
            (Home::OnChip, false) => {
                Delay { slack: (board.latency(Operator::RamLoad) - least.stages).max(0.0), ..least }
            }
            (Home::OnChip, true) => Delay::of(board, Operator::RamStore),
            (Home::Global, false) => Delay::of(board, Operator::GlobalLoad),
            (Home::Global, true) => Delay::of(board, Operator::GlobalStore),
        }
    }

    pub fn may_alias(&self, other: &Self, written: &Written) -> bool {
        let is_open = |object| match object {
            Object::Param(param) => !written.kernel.params[param].is_restrict,
            other => other == Object::Unknown,
        };
        let is_global = self.home == Home::Global;
        let is_alike = self.is_member == other.is_member && is_global == (other.home == Home::Global);
        is_alike && (self.object == other.object || is_global && is_open(self.object) && is_open(other.object))
    }

    /// Whether they share a byte if `later` starts `offset` bytes after this one.
    pub fn overlaps(&self, later: &Self, offset: i64) -> bool {
        -later.bytes < offset && offset < self.bytes
    }

    /// Whether two accesses to one object never meet, whatever their indices are.
    pub fn is_apart_from(&self, other: &Self, scope: &Scope) -> bool {
        let (own, others) = (&self.address.terms, &other.address.terms);
        let is_free = |term: &&Term| scope.varies(term.value) || !own.contains(term) || !others.contains(term);
        // The two addresses can only move against each other by multiples of this.
        let grid = own.iter().chain(others).filter(is_free).fold(0, |grid, term| gcd(grid, term.factor.abs()));
        let offset = other.address.constant - self.address.constant;
        if grid == 0 {
            return !self.overlaps(other, offset);
        }
        let is_irregular = [self, other]
            .iter()
            .all(|access| access.address.motion == Motion::Irregular && access.address.rises() && !access.is_in_child);
        let in_other_row = self.home == Home::OnChip && is_irregular && offset.abs() >= LEAST_ROW * grid;
        in_other_row || [0, grid].iter().all(|back| !self.overlaps(other, offset.rem_euclid(grid) - back))
    }

    /// Whether `later` may meet this access in the same iteration, and after how many iterations at the earliest.
    pub fn meets(&self, later: &Self, scope: &Scope) -> (bool, Option<u64>) {
        let offset = later.address.constant - self.address.constant;
        let (is_alike, at_once) = (self.address.terms == later.address.terms, self.overlaps(later, offset));
        match self.address.motion {
            Motion::Stride(0) if is_alike => (at_once, at_once.then_some(1)),
            Motion::Stride(stride) if is_alike => {
                let gap = if stride > 0 { -later.bytes - offset } else { offset - self.bytes };
                let distance = (gap.div_euclid(stride.abs()) + 1).max(1);
                (at_once, self.overlaps(later, offset + stride * distance).then_some(distance as u64))
            }
            Motion::Onward if is_alike => (at_once, None),
            _ if self.object == later.object && self.is_apart_from(later, scope) => (false, None),
            _ => (at_once || !is_alike, Some(1)),
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
