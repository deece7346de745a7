//! Gathers and scatters: by instruction where that is possible and fast, else lane by lane.

use regalloc2::VReg;
use smallvec::smallvec;
use tandem_ir::{BinaryOp, Cast, Mem, Op, Type, Value};

use super::{Selector, size_index};
use crate::x64::machine::{Address, Arg, Base, GENERAL, Parts, VECTOR};
use crate::x64::opcode::{self, scalar, vector};

/// The address of each lane: `base + index * scale`.
struct Places {
    base: Address,
    ty: Type,
    indices: Parts,
    scale: u32,
    /// Each lane's distance from the base, where the indices are small constants.
    offsets: Option<Vec<u32>>,
    /// Where the indices lie in memory, their size there, and what widens one.
    stored: Option<(Address, u32, opcode::Op)>,
}

/// What one gather or scatter instruction takes.
struct Group {
    address: Address,
    mask: VReg,
    /// The length of the instruction, and how much of it is data.
    length: u32,
    bytes: u32,
}

impl Selector<'_> {
    fn places(&mut self, base: Value, indices: Value, scale: u8) -> Places {
        let narrow = self.operands(indices, Op::Cast(Cast::SExt)).filter(|&[x]| self.func.ty(x).bits() == 32);
        let (indices, base) = (narrow.map_or(indices, |[x]| x), self.address(base));
        let offset = |index: u64| (index < 1 << 24).then(|| index as u32 * u32::from(scale));
        Places {
            stored: self.as_loaded(indices),
            offsets: self.func.as_const_lanes(indices).and_then(|lanes| lanes.into_iter().map(offset).collect()),
            base: self.unindexed(base),
            ty: self.func.ty(indices),
            indices: self.parts(indices),
            scale: scale.into(),
        }
    }

    /// Indices that were just loaded are cheapest to take one by one from where they came.
    fn as_loaded(&mut self, indices: Value) -> Option<(Address, u32, opcode::Op)> {
        let unsigned = self.operands(indices, Op::Cast(Cast::ZExt)).filter(|&[x]| !self.func.ty(x).is_bool());
        let (loaded, widen) = unsigned.map_or((indices, scalar::SIGN_EXTEND), |[x]| (x, scalar::ZERO_EXTEND));
        let ty = self.func.ty(loaded);
        let parts = matches!(self.func[loaded].op, Op::Load(_)).then(|| self.parts(loaded))?;
        let bytes = self.part_type(ty).bytes();
        let is_unchanged = parts.iter().all(|&part| self.origin(part, 0, bytes).is_some());
        Some((self.origin(parts[0], 0, bytes).filter(|_| is_unchanged)?, ty.lane_bytes(), widen))
    }

    pub(super) fn gather(
        &mut self,
        ty: Type,
        base: Value,
        indices: Value,
        scale: u8,
        mask: Option<Value>,
        mem: Mem,
    ) -> Parts {
        let places = self.places(base, indices, scale);
        let before = self.current().insts.len();
        let is_fast = self.target.tuning.fast_gather || self.part_type(ty).bytes() == 64;
        let parts = if fits_instruction(ty, &places) && (is_fast || mask.is_some()) {
            let op = vector::GATHER[usize::from(places.ty.bits() == 64)][usize::from(ty.bits() == 64)];
            let groups = self.groups(ty, &places, mask);
            let pieces = groups.iter().map(|group| {
                let (result, left) = (self.fresh(VECTOR), self.fresh(group.mask.class()));
                let bytes = group.bytes as u8;
                let mask = if self.target.avx512 {
                    Arg::Consumed(left, group.mask)
                } else {
                    Arg::Tied(left, group.mask, bytes)
                };
                self.vector(op, group.length, &[Arg::EarlyDef(result, bytes), Arg::Memory(0), mask]).address =
                    group.address;
                result
            });
            let pieces = pieces.collect();
            self.join(pieces, groups[0].bytes)
        } else {
            let places = self.staged(places, mask);
            let lane = ty.lane_type().as_int();
            self.build_with(ty, |this, index| {
                let address = this.lane_address(&places, index);
                this.load_scalar(lane, address)
            })
        };
        if mem.volatile {
            self.pin_loads(before);
        }
        parts
    }

    pub(super) fn scatter(&mut self, base: Value, indices: Value, scale: u8, value: Value, mask: Option<Value>) {
        let places = self.places(base, indices, scale);
        let (ty, parts) = (self.func.ty(value), self.parts(value));
        if self.target.avx512 && fits_instruction(ty, &places) && (self.target.tuning.fast_gather || mask.is_some()) {
            let op = vector::SCATTER[usize::from(places.ty.bits() == 64)][usize::from(ty.bits() == 64)];
            let groups = self.groups(ty, &places, mask);
            for (group, data) in groups.iter().zip(self.pieces(ty, &parts, groups[0].bytes)) {
                let mask = Arg::Consumed(self.fresh(group.mask.class()), group.mask);
                self.vector(op, group.length, &[Arg::Memory(0), Arg::Use(data, group.bytes as u8), mask]);
                self.stores_to(group.address);
            }
            return;
        }
        // Its own stores may overwrite the place that the indices came from.
        let (places, chunks) = (Places { stored: None, ..places }, self.pieces(ty, &parts, ty.bytes().min(16)));
        let (places, per_chunk) = (self.staged(places, mask), 16 / ty.lane_bytes());
        for index in 0..u32::from(ty.lanes) {
            let (address, chunk) = (self.lane_address(&places, index), chunks[(index / per_chunk) as usize]);
            if index % per_chunk == 0 {
                self.store_part(ty.lane_bytes(), address, chunk);
            } else {
                let args = [Arg::Memory(0), Arg::Use(chunk, 16), Arg::byte(index % per_chunk)];
                self.vector(vector::EXTRACT[size_index(ty)], 16, &args);
                self.stores_to(address);
            }
        }
    }

    fn groups(&mut self, ty: Type, places: &Places, mask: Option<Value>) -> Vec<Group> {
        let wider = self.part_type(if places.ty.bits() > ty.bits() { places.ty } else { ty.as_int() });
        let [bytes, index_bytes] = [ty, places.ty].map(|ty| ty.lane_bytes() * u32::from(wider.lanes));
        let indices = self.pieces(places.ty, &places.indices, index_bytes);
        let masks = match mask {
            None => indices.iter().map(|_| self.fixed_mask(wider, u64::MAX)).collect(),
            Some(mask) if self.target.avx512 => self.plain_mask(mask, wider.lane_bytes()),
            Some(mask) => {
                let parts = self.plain_mask(mask, ty.lane_bytes());
                self.pieces(ty, &parts, bytes)
            }
        };
        let group = |(index, mask): (VReg, VReg)| {
            // The instruction faults if its mask and its indices are one register.
            let mask = if mask == index { self.binary(vector::OR[0], bytes, mask, mask) } else { mask };
            let address = Address { index_bytes: index_bytes as u8, ..places.base.indexed(index, places.scale) };
            Group { address, mask, length: wider.bytes(), bytes }
        };
        indices.into_iter().zip(masks).map(group).collect()
    }

    /// Puts the indices into scratch space, from where they are cheapest to take one by one. Lanes that are off are
    /// pointed at the space after them, which spares a branch for each.
    fn staged(&mut self, mut places: Places, mask: Option<Value>) -> Places {
        if mask.is_some() {
            (places.offsets, places.stored) = (None, None);
        }
        if places.offsets.is_some() || places.stored.is_some() {
            return places;
        }
        let pointers = places.ty.with_lane_type(Type::I64);
        let scratch = self.scratch(pointers.bytes() + 8);
        if let Some(mask) = mask {
            let part = self.part_type(pointers);
            let [base, spare] = [places.base, scratch.plus(pointers.bytes())].map(|address| {
                let address = self.lea(8, address);
                self.splat(part, address)
            });
            if places.ty != pointers {
                places.indices = self.convert(Cast::SExt, places.ty, pointers, &places.indices);
            }
            for (index, mask) in places.indices.iter_mut().zip(self.plain_mask(mask, 8)) {
                let offset = self.shift(BinaryOp::Shl, part, *index, places.scale.ilog2());
                let pointer = self.integer(BinaryOp::Add, part, base, offset);
                *index = self.blend(part, mask, pointer, spare);
            }
            places = Places { base: Address::of(Base::None), ty: pointers, scale: 1, ..places };
        }
        self.store_whole(places.ty, scratch, &places.indices);
        Places { indices: smallvec![], stored: Some((scratch, places.ty.lane_bytes(), scalar::SIGN_EXTEND)), ..places }
    }

    /// The address of one lane, once the indices are staged.
    fn lane_address(&mut self, places: &Places, lane: u32) -> Address {
        if let Some(offsets) = &places.offsets {
            return places.base.plus(offsets[lane as usize]);
        }
        let (index, (start, bytes, widen)) = (self.fresh(GENERAL), places.stored.expect("the indices are staged"));
        let width = if widen.plain == scalar::SIGN_EXTEND.plain { 8 } else { 4 };
        self.general(widen, bytes, &[Arg::Def(index, width), Arg::Memory(bytes as u8)]).address =
            start.plus(lane * bytes);
        match places.base.base {
            Base::None if places.scale == 1 => Address { base: Base::Register(index), ..places.base },
            _ => places.base.indexed(index, places.scale),
        }
    }
}

/// Whether the lanes are wide enough for a gather instruction, and fill one.
fn fits_instruction(ty: Type, places: &Places) -> bool {
    ty.bits() >= 32 && ty.bytes().max(places.ty.bytes()) >= 16
}
