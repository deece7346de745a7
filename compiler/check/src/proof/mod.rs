//! Proves, once a launch is known, that accesses stay inside their objects.

mod counters;
mod derive;
mod formula;

use std::ops::Range as Bytes;

use smallvec::SmallVec;
use tandem_ir::{Cfg, Function, Kernel, Module, Op, Space};
use tandem_opt::{Range, split_offset};

use self::derive::Deriver;
pub use self::derive::operand_behind;
use self::formula::{Formulas, Id};
use crate::Level;
use crate::abi::Extent;
use crate::access::{self, Access, accesses, channel_access};
use crate::origins::{Kind, Origins};

/// What a launch tells.
pub struct Given<'a> {
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    /// The bytes of each argument that is passed by value.
    pub argument: &'a dyn Fn(usize) -> &'a [u8],
    /// One for each input.
    pub extents: &'a [Extent],
}

/// The accesses that need a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubts(SmallVec<[u32; 4]>);

impl Doubts {
    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|claim| self.0.binary_search(claim).is_ok())
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
        self.0.sort_unstable();
        self.0.dedup();
    }
}

/// Counted from an input's pointer.
#[derive(Clone, Default)]
pub struct Reach {
    pub read: Option<Bytes<i64>>,
    pub written: Option<Bytes<i64>>,
}

/// That an access lies inside its object.
struct Claim {
    access: Access,
    /// `None` if no launch can settle it.
    terms: Option<Terms>,
}

#[derive(Clone, Copy)]
struct Terms {
    offset: Id,
    bytes: Id,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    Size(u64),
    Input(usize),
}

#[derive(Default)]
pub struct Proof {
    formulas: Formulas,
    /// Those that the program alone does not settle.
    claims: Vec<Claim>,
}

impl Proof {
    pub fn new(module: &Module, kernel: &Kernel, func: &Function, origins: &Origins, level: Level) -> Self {
        let cfg = Cfg::new(func);
        let (mut deriver, mut claims) = (Deriver::new(kernel, func, &cfg), Vec::new());
        for (block, inst) in
            cfg.order.iter().flat_map(|&block| func[block].insts.iter().map(move |&inst| (block, inst)))
        {
            let in_memory = accesses(func, inst).into_iter().filter(|access| can_be_checked(origins, access));
            let in_memory = in_memory.map(|access| (access, Limit::of(origins, &access, level)));
            let index =
                channel_access(func, inst).map(|(id, access)| (access, Some(Limit::Size(module.channels[id].count()))));
            for (access, limit) in in_memory.chain(index) {
                if limit.is_some_and(|limit| is_plainly_inside(func, &access, limit)) {
                    continue;
                }
                let terms = limit.map(|limit| {
                    let (offset, bytes) = deriver.access(block, &access);
                    Terms { offset, bytes, limit }
                });
                if !terms.is_some_and(|terms| terms.always_hold(&deriver.formulas)) {
                    claims.push(Claim { access, terms });
                }
            }
        }
        let mut formulas = deriver.formulas;
        formulas.keep(
            claims
                .iter_mut()
                .filter_map(|claim| claim.terms.as_mut())
                .flat_map(|terms| [&mut terms.offset, &mut terms.bytes]),
        );
        Self { formulas, claims }
    }

    pub fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    pub fn doubts(&self, given: &Given) -> Doubts {
        let ranges = self.formulas.evaluate(given);
        let holds = |claim: &Claim| {
            claim.terms.is_some_and(|terms| {
                let room = terms.limit.room(given.extents, claim.access.is_written);
                touched(ranges[terms.offset], ranges[terms.bytes]).is_none_or(|bytes| is_within(bytes, room))
            })
        };
        Doubts((0..).zip(&self.claims).filter(|(_, claim)| !holds(claim)).map(|(index, _)| index).collect())
    }

    pub fn accesses(&self, doubts: &Doubts) -> impl Iterator<Item = Access> {
        doubts.0.iter().map(|&index| self.claims[index as usize].access)
    }

    pub fn reach(&self, given: &Given) -> Vec<Reach> {
        let (ranges, mut all) = (self.formulas.evaluate(given), vec![Reach::default(); given.extents.len()]);
        for claim in &self.claims {
            let Some(Terms { offset, bytes, limit: limit @ Limit::Input(input) }) = claim.terms else { continue };
            let Some(bytes) = touched(ranges[offset], ranges[bytes]) else { continue };
            let room = limit.room(given.extents, false);
            let [start, end] = [bytes.start, bytes.end].map(|at| at.clamp(room.start, room.end) as i64);
            let hull = if claim.access.is_written { &mut all[input].written } else { &mut all[input].read };
            *hull = Some(hull.take().map_or(start..end, |hull| hull.start.min(start)..hull.end.max(end)));
        }
        all
    }
}

fn can_be_checked(origins: &Origins, access: &Access) -> bool {
    match origins.certain(access.address).map(|object| object.kind) {
        Some(Kind::Trusted) => false,
        // The host does not know where private and local variables are.
        Some(Kind::Found(_)) => !matches!(access.space, Space::Private | Space::Local),
        _ => true,
    }
}

/// Spares the commonest accesses a formula.
fn is_plainly_inside(func: &Function, access: &Access, limit: Limit) -> bool {
    let (base, offset) = split_offset(func, access.address);
    let (access::Bytes::Fixed(bytes), Limit::Size(size)) = (access.bytes, limit) else { return false };
    matches!(func[base].op, Op::Slot(_) | Op::Global(_))
        && is_within(offset.into()..i128::from(offset) + i128::from(bytes), 0..size.into())
}

/// `None` if the access never runs.
fn touched(offset: Option<Range>, bytes: Option<Range>) -> Option<Bytes<i128>> {
    let (offset, bytes) = offset.zip(bytes)?;
    Some(offset.min..offset.max + if bytes.is_natural() { bytes.max } else { u64::MAX.into() })
}

fn is_within(inner: Bytes<i128>, outer: Bytes<i128>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Terms {
    fn always_hold(self, formulas: &Formulas) -> bool {
        match (formulas.fixed(self.offset), formulas.fixed(self.bytes), self.limit) {
            (Some(offset), Some(bytes), Limit::Size(size)) => {
                touched(offset, bytes).is_none_or(|bytes| is_within(bytes, 0..size.into()))
            }
            _ => false,
        }
    }
}

impl Limit {
    /// `None` if only the running kernel can tell.
    fn of(origins: &Origins, access: &Access, level: Level) -> Option<Self> {
        let object = origins.certain(access.address)?;
        match object.kind {
            Kind::Input(input) => Some(Self::Input(input)),
            _ if object.space == Space::Constant && access.is_written && level == Level::All => None,
            _ => object.size.map(Self::Size),
        }
    }

    /// The offsets that may be touched.
    fn room(self, extents: &[Extent], is_written: bool) -> Bytes<i128> {
        match self {
            Self::Size(size) => 0..size.into(),
            Self::Input(input) => {
                let Extent { start, size, writable, .. } = extents[input];
                let start = i128::from(start as i64);
                start..start + i128::from(if is_written { writable } else { size })
            }
        }
    }
}
