//! Where each variable lives in hardware, and which accesses must wait for which.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{BinaryOp, Block, Hint, HintArg, Op, ParamKind, Pos, Space, Value};
use tandem_opt::analysis::memory::{Object, Place, places};
use tandem_pipes::{End, Transfer};

use super::graph::{Delay, Edge, Reason};
use super::region::Region;
use super::scope::{Address, Motion, Scope};
use super::written::{Written, find_hint, hint_number, number_of};
use crate::board::{Board, Operator};

/// A private array up to this size is registers even if it is indexed.
const REGISTER_BYTES: u64 = 64;
/// The word of global memory, which a scattered access pays for in full.
const BURST_BYTES: u64 = 64;
/// Accesses at unknown indices are in different rows if this many elements lie between them.
const LEAST_ROW: i64 = 16;
/// Further accesses to one object, which are copies of these, add no new dependence.
const MAX_COMPARED: usize = 384;
/// No recurrence through a longer shift register can matter.
const MAX_DISTANCE: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Registers,
    OnChip,
    Global,
}

pub struct Access {
    pub node: usize,
    pub inst: Value,
    pub block: Block,
    pub object: Object,
    pub home: Home,
    pub address: Address,
    pub bytes: i64,
    /// With those of the accesses that differ only by constants, and so are coalesced with it.
    span: i64,
    pub is_write: bool,
    /// To a register that only shares its variable with an array.
    is_member: bool,
    is_volatile: bool,
    is_conditional: bool,
}

impl Written<'_> {
    pub fn name_of(&self, object: Object) -> &str {
        let name = match object {
            Object::Slot(slot) => &self.func.slots[slot].name,
            Object::Global(global) => &self.module.globals[global].name,
            Object::Param(param) => &self.kernel.params[param].name,
            Object::Unknown => "",
        };
        if name.is_empty() { "(unnamed)" } else { name }
    }

    pub fn hints_of(&self, object: Object) -> &[Hint] {
        match object {
            Object::Slot(slot) => &self.func.slots[slot].hints,
            Object::Global(global) => &self.module.globals[global].hints,
            Object::Param(param) => &self.kernel.params[param].hints,
            Object::Unknown => &[],
        }
    }

    fn home_of(&self, object: Object, space: Space) -> Home {
        let has = |name| find_hint(self.hints_of(object), name).is_some();
        match object {
            _ if has("register") => Home::Registers,
            Object::Slot(slot)
                if !has("memory") && (!self.indexed[slot] || self.func.slots[slot].size <= REGISTER_BYTES) =>
            {
                Home::Registers
            }
            Object::Slot(_) | Object::Global(_) => Home::OnChip,
            Object::Param(param) => match self.kernel.params[param].kind {
                ParamKind::Bytes { .. } => Home::Registers,
                ParamKind::Pointer(Space::Local | Space::Constant) => Home::OnChip,
                _ => Home::Global,
            },
            Object::Unknown if matches!(space, Space::Global | Space::Generic) => Home::Global,
            Object::Unknown => Home::OnChip,
        }
    }

    fn may_alias(&self, a: &Access, b: &Access) -> bool {
        let is_open = |object| match object {
            Object::Param(param) => !self.kernel.params[param].is_restrict,
            other => other == Object::Unknown,
        };
        let is_alike = a.is_member == b.is_member && (a.home == Home::Global) == (b.home == Home::Global);
        is_alike && (a.object == b.object || a.home == Home::Global && is_open(a.object) && is_open(b.object))
    }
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

    fn overlaps(&self, later: &Self, offset: i64) -> bool {
        -later.bytes < offset && offset < self.bytes
    }

    /// Whether two accesses to one object never meet, whatever their indices are.
    fn is_apart_from(&self, other: &Self, scope: &Scope) -> bool {
        let (own, others) = (&self.address.terms, &other.address.terms);
        let free = own
            .iter()
            .chain(others)
            .filter(|term| scope.varies(term.0) || !own.contains(term) || !others.contains(term));
        let grid = free.fold(0, |grid, term| gcd(grid, term.1.abs()));
        let offset = other.address.constant - self.address.constant;
        if grid == 0 {
            return !self.overlaps(other, offset);
        }
        let is_irregular = [self, other].iter().all(|access| {
            let rises = access.address.terms.iter().all(|term| term.1 > 0);
            access.address.motion == Motion::Irregular && rises && scope.child(access.block).is_none()
        });
        let in_other_row = self.home == Home::OnChip && is_irregular && offset.abs() >= LEAST_ROW * grid;
        in_other_row || [0, grid].iter().all(|back| !self.overlaps(other, offset.rem_euclid(grid) - back))
    }

    /// Whether `later` may meet this access in the same iteration, and after how many iterations at the earliest.
    fn meets(&self, later: &Self, scope: &Scope) -> (bool, Option<u64>) {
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

impl Region<'_> {
    /// The indices of the accesses, by object.
    fn by_object(&self) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, access) in self.accesses.iter().enumerate() {
            let key = match access.object {
                Object::Slot(slot) if access.is_member => (4, slot.as_u32()),
                Object::Slot(slot) => (0, slot.as_u32()),
                Object::Global(global) => (1, global.as_u32()),
                Object::Param(param) => (2, param as u32),
                Object::Unknown => (3, u32::from(access.home == Home::Global)),
            };
            groups.entry(key).or_default().push(index);
        }
        groups.into_values().collect()
    }

    pub(super) fn add_memory_dependences(&mut self) {
        self.coalesce();
        self.find_members();
        let (written, groups) = (self.scope.written, self.by_object());
        for group in &groups {
            let first = &self.accesses[group[0]];
            if first.is_member
                || first.home == Home::Registers && matches!(first.object, Object::Slot(slot) if !written.indexed[slot])
            {
                self.follow_registers(group);
                continue;
            }
            let related = groups.iter().filter(|other| written.may_alias(first, &self.accesses[other[0]]));
            let related: Vec<_> = related.flat_map(|other| other.iter().take(MAX_COMPARED).copied()).collect();
            let is_fresh = self.is_fresh(first.object);
            self.choose_units(group, &related);
            for &read in group.iter().take(MAX_COMPARED) {
                for &write in &related {
                    if !self.accesses[read].is_write && self.accesses[write].is_write {
                        self.order(write, read, is_fresh);
                        self.order(read, write, is_fresh);
                    }
                }
            }
        }
    }

    /// A location that stays put is kept in a register, and a global array that is only read in order is prefetched.
    fn choose_units(&mut self, group: &[usize], related: &[usize]) {
        let first = &self.accesses[group[0]].address;
        let is_plain = |access: &Access| !access.is_volatile && self.scope.child(access.block).is_none();
        let related = || related.iter().map(|&index| &self.accesses[index]);
        let stays = self.scope.id.is_some()
            && first.motion == Motion::Stride(0)
            && related().all(|access| is_plain(access) && access.address.terms == first.terms);
        let is_read_only = related().all(|access| !access.is_write);
        for &index in group {
            let access = &self.accesses[index];
            let is_in_order =
                matches!(access.address.motion, Motion::Stride(stride) if (0..=access.span).contains(&stride));
            let is_simple = matches!(self.scope.func()[access.inst].op, Op::Load(_) | Op::Store(_));
            if stays && is_simple {
                self.graph.nodes[access.node].delay = Delay::default();
                self.accesses[index].home = Home::Registers;
            } else if access.home == Home::Global && is_plain(access) && is_read_only && is_in_order {
                self.graph.nodes[access.node].delay = Delay::of(self.board, Operator::GlobalPrefetch);
            }
        }
    }

    /// A structure may hold both an array and plain values. What a loop both reads and writes at a constant place is
    /// taken to be such a value.
    fn find_members(&mut self) {
        let (scope, func) = (self.scope, self.scope.func());
        let place = |access: &Access| match (access.object, &access.address.terms[..]) {
            (Object::Slot(slot), &[(base, _)]) if access.home == Home::OnChip && func[base].op == Op::Slot(slot) => {
                let is_simple =
                    matches!(func[access.inst].op, Op::Load(_) | Op::Store(_)) && scope.child(access.block).is_none();
                is_simple.then_some((slot, access.address.constant))
            }
            _ => None,
        };
        let used: FxHashSet<_> =
            self.accesses.iter().filter_map(|access| Some((place(access)?, access.is_write))).collect();
        for access in &mut self.accesses {
            if place(access).is_some_and(|place| used.contains(&(place, !access.is_write))) {
                (access.is_member, access.home) = (true, Home::Registers);
                self.graph.nodes[access.node].delay = Delay::default();
            }
        }
    }

    fn coalesce(&mut self) {
        let key = |access: &Access| (access.is_write, access.address.terms.clone());
        let mut spans = FxHashMap::<_, i64>::default();
        self.accesses.iter().for_each(|access| *spans.entry(key(access)).or_default() += access.bytes);
        self.accesses.iter_mut().for_each(|access| access.span = spans[&key(access)]);
    }

    fn order(&mut self, earlier: usize, later: usize, is_fresh: bool) {
        let (a, b) = (&self.accesses[earlier], &self.accesses[later]);
        let (at_once, distance) = a.meets(b, self.scope);
        let distance = distance.filter(|_| !is_fresh).and_then(|distance| self.promised(a, b, distance));
        if !at_once && distance.is_none() {
            return;
        }
        let [first, second] = [a, b].map(|access| self.scope.written.name_of(access.object).to_owned());
        let (reason, delay) = match (a.home, a.is_write) {
            (Home::Global, is_write) => {
                let wait = Delay::of(self.board, Operator::GlobalStoreAcknowledged)
                    .then(Delay { stages: 1.0, ..Delay::default() });
                (
                    if a.object == b.object { Reason::Global(first) } else { Reason::Alias(first, second) },
                    is_write.then_some(wait),
                )
            }
            (Home::Registers, is_write) => (Reason::Value, (!is_write).then(Delay::default)),
            (Home::OnChip, is_write) => (Reason::OnChip(first), (!is_write).then(Delay::default)),
        };
        let delay = delay.filter(|_| self.scope.child(a.block).is_none());
        for distance in (at_once && a.node < b.node).then_some(0).into_iter().chain(distance) {
            self.graph.edges.push(Edge { from: a.node, to: b.node, delay, distance, reason: reason.clone() });
        }
    }

    /// The distance that is left of a dependence once `ivdep` is believed.
    fn promised(&self, a: &Access, b: &Access, distance: u64) -> Option<u64> {
        let is_named = |text: &str, access: &Access| {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word == self.scope.written.name_of(access.object))
        };
        let applies = |hint: &&Hint| match hint.args.first() {
            Some(HintArg::Text(name)) if self.accesses.iter().any(|access| is_named(name, access)) => {
                is_named(name, a) || is_named(name, b)
            }
            _ => true,
        };
        let mut promises =
            self.scope.hints().iter().filter(|hint| hint.name == "ivdep" && a.home != Home::Registers).filter(applies);
        promises.try_fold(distance, |distance, hint| {
            number_of(hint).filter(|&length| length > 0).map(|length| length.max(distance))
        })
    }

    /// Whether each iteration has an array of its own. Outside loops nothing is carried either.
    pub fn is_fresh(&self, object: Object) -> bool {
        let (written, Some(source)) = (self.scope.written, self.scope.source) else { return true };
        let Object::Slot(slot) = object else { return false };
        let (declared, at) = (written.func.slots[slot].pos, source.hints.pos);
        let starts = written.module.functions.values().map(|func| func.pos).filter(|&pos| pos <= at);
        let function = starts.max().filter(|pos| pos.file == at.file).unwrap_or(Pos { line: 0, ..at });
        !(function..at).contains(&declared) && written.users[slot].iter().all(|&block| self.scope.contains(block))
    }

    /// Finds the writes that each read of an array of registers may see, through any shifts.
    fn follow_registers(&mut self, group: &[usize]) {
        let writes: Vec<_> = group.iter().copied().filter(|&index| self.accesses[index].is_write).collect();
        let laps = if self.is_fresh(self.accesses[group[0]].object) { 0 } else { MAX_DISTANCE };
        let shift = |write: usize| {
            let (to, from) = (&self.accesses[write], &self.accesses[write.checked_sub(1)?]);
            let is_shift = from.inst == to.inst && from.object == to.object && self.scope.child(to.block).is_none();
            is_shift.then_some(from.address.constant - to.address.constant)
        };
        let mut edges = Vec::new();
        for &index in group.iter().filter(|&&index| !self.accesses[index].is_write) {
            let (read, mut last_shift) = (&self.accesses[index], 0);
            if writes.binary_search(&(index + 1)).is_ok() && shift(index + 1).is_some() {
                continue;
            }
            let (mut at, before) =
                (read.address.constant, writes.partition_point(|&write| self.accesses[write].node < read.node));
            let laps = (0..=laps).flat_map(|lap| {
                writes[..if lap == 0 { before } else { writes.len() }].iter().rev().map(move |&write| (lap, write))
            });
            for (lap, index) in laps {
                let write = &self.accesses[index];
                let offset = at - write.address.constant;
                match shift(index) {
                    _ if lap > last_shift + 1 => break,
                    _ if !write.overlaps(read, offset) => {}
                    Some(by) => (at, last_shift) = (at + by, lap),
                    None => {
                        edges.push((write.node, read.node, lap));
                        if !write.is_conditional && offset >= 0 && offset + read.bytes <= write.bytes {
                            break;
                        }
                    }
                }
            }
        }
        edges.into_iter().for_each(|(from, to, distance)| self.graph.connect(from, to, distance, Reason::Value));
    }

    /// The on-chip memory that is shortest of ports: the cycles that it needs, and the accesses that compete.
    pub fn busiest_memory(&self) -> Option<(u64, Vec<&Access>)> {
        let demand = |group: Vec<usize>| {
            let own = group.iter().map(|&index| &self.accesses[index]).take(MAX_COMPARED);
            let own: Vec<_> =
                own.filter(|access| access.home == Home::OnChip && self.scope.child(access.block).is_none()).collect();
            let hints = self.scope.written.hints_of(own.first()?.object);
            let has = |name| find_hint(hints, name).is_some();
            let write_ports: u64 = if has("singlepump") {
                1
            } else if has("doublepump") {
                3
            } else {
                self.board.write_ports.into()
            };
            let [writes, reads] = [true, false].map(|is_write| self.rivals(&own, is_write));
            // Further reads get copies of the memory, unless the source limits those.
            let read_ports = hint_number(hints, "max_replicates")
                .map(|copies| copies * (write_ports + 1).saturating_sub(writes.0).max(1));
            let reads = read_ports.map(|ports| (reads.0.div_ceil(ports.max(1)), reads.1));
            reads.into_iter().chain([(writes.0.div_ceil(write_ports), writes.1)]).max_by_key(|demand| demand.0)
        };
        self.by_object().into_iter().filter_map(demand).max_by_key(|demand| demand.0)
    }

    /// The most reads or writes that may need the same bank in one iteration. Those that differ only by constants
    /// share a wide port.
    fn rivals<'s>(&self, all: &[&'s Access], is_write: bool) -> (u64, Vec<&'s Access>) {
        let all = || all.iter().copied().filter(|access| access.is_write == is_write);
        let rivals_of = |access: &Access| {
            let mut rivals: Vec<_> = all().filter(|other| !access.is_apart_from(other, self.scope)).collect();
            rivals.sort_by_key(|rival| &rival.address.terms);
            rivals.dedup_by_key(|rival| &rival.address.terms);
            rivals
        };
        let rivals = all().take(16).map(rivals_of).max_by_key(Vec::len).unwrap_or_default();
        let mut weights = FxHashMap::default();
        for rival in &rivals {
            *weights.entry(rival.block).or_default() +=
                if rival.address.motion == Motion::Irregular { self.scope.unroll() } else { 1 };
        }
        (self.most_on_one_path(&weights), rivals)
    }

    /// The bytes of global memory that each access outside inner loops costs.
    pub fn traffic(&self) -> impl Iterator<Item = (&Access, f64)> {
        let own = self
            .accesses
            .iter()
            .filter(|access| access.home == Home::Global && self.scope.child(access.block).is_none());
        own.map(|access| {
            let (span, func) = (access.span as u64, self.scope.func());
            let is_item = |term: &(Value, i64)| matches!(func[term.0].op, Op::Query(..));
            let scattered = span.next_multiple_of(BURST_BYTES);
            let bytes = match access.address.motion {
                // The next work-item follows right behind, and is taken to use the next words.
                _ if self.scope.written.is_ndrange => match access
                    .address
                    .terms
                    .iter()
                    .filter(|term| is_item(term))
                    .map(|term| term.1.unsigned_abs())
                    .min()
                {
                    Some(stride) => stride.clamp(span, scattered),
                    None => span,
                },
                Motion::Stride(0) if !access.is_volatile && !access.is_write && self.scope.id.is_some() => 0,
                Motion::Stride(stride) => stride.unsigned_abs().clamp(span, scattered),
                // An index that the loop itself keeps mostly moves to the next element.
                _ if !access.address.terms.iter().any(|term| self.comes_from_data(term.0, 6)) => span,
                _ => scattered,
            };
            (access, bytes as f64 * access.bytes as f64 / span as f64)
        })
    }

    fn comes_from_data(&self, value: Value, depth: u32) -> bool {
        let node = &self.scope.func()[value];
        let from_operands = || depth > 0 && node.args.iter().any(|&arg| self.comes_from_data(arg, depth - 1));
        self.scope.varies(value)
            && (matches!(node.op, Op::Load(_) | Op::Binary(BinaryOp::Mul | BinaryOp::Xor)) || from_operands())
    }
}
