//! Shuffles, as a choice of bytes from registers.
//!
//! Most of x86's shuffles work within *chunks* of 16 bytes, so a general one moves whole chunks and then bytes within
//! them, or the reverse. Every step is done once per block. The shuffles that split one array into its fields, or
//! join them, thus share their steps and come out as a transposition.

use regalloc2::VReg;
use smallvec::SmallVec;
use tandem_ir::Type;

use super::Selector;
use super::build::source;
use crate::x64::machine::{Arg, Parts, VECTOR};
use crate::x64::opcode::{Op, vector};

/// The index for which `vpshufb` gives zero.
const ZERO: u8 = 0x80;

/// Where a byte comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pick {
    from: VReg,
    byte: u32,
}

impl Pick {
    pub fn new(from: VReg, byte: u32) -> Self {
        Self { from, byte }
    }

    /// The start of its chunk.
    fn chunk(self) -> Self {
        Self::new(self.from, self.byte / 16 * 16)
    }

    fn run(self, bytes: u32) -> impl Iterator<Item = Self> {
        (0..bytes).map(move |step| Self::new(self.from, self.byte + step))
    }
}

type Picks = SmallVec<[Pick; 64]>;

/// The greatest power of two such that the bytes move in aligned runs of that length.
fn granularity(picks: &[Pick]) -> usize {
    let joins = |low: Pick, high: Pick, size: u32| {
        low.byte.is_multiple_of(2 * size) && high == Pick::new(low.from, low.byte + size)
    };
    let mut size = 1;
    while size < picks.len() && picks.chunks(2 * size).all(|pair| joins(pair[0], pair[size], size as u32)) {
        size *= 2;
    }
    size
}

/// In the order of first appearance.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> SmallVec<[T; 4]> {
    let mut seen = SmallVec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn sources(picks: &[Pick]) -> Parts {
    distinct(picks.iter().map(|pick| pick.from))
}

/// The length of an instruction that reaches every source byte and fills the result.
fn reach(picks: &[Pick]) -> u32 {
    picks.iter().fold(picks.len().max(16) as u32, |reach, pick| reach.max(pick.byte + 1)).next_power_of_two()
}

/// The immediate that takes four elements of `size` bytes from these places.
fn selector(picks: &[Pick], size: u32) -> u32 {
    picks.iter().step_by(size as usize).rev().fold(0, |control, pick| control << 2 | (pick.byte / size))
}

impl Selector<'_> {
    /// Gives nothing if an index is out of range.
    pub(super) fn shuffle(&mut self, ty: Type, from: Type, sources: &[VReg], indices: &[u64]) -> Option<Parts> {
        let (size, per_source) = (ty.lane_bytes(), u64::from(self.part_type(from).lanes));
        let per_part = self.part_type(ty).lanes.into();
        let part = |indices: &[u64]| {
            let mut picks = Picks::new();
            for index in indices {
                let source = *sources.get((index / per_source) as usize)?;
                picks.extend(Pick::new(source, (index % per_source) as u32 * size).run(size));
            }
            Some(self.pick(&picks))
        };
        indices.chunks(per_part).map(part).collect()
    }

    /// A register that starts with these bytes, a power of two of them.
    pub(super) fn pick(&mut self, picks: &[Pick]) -> VReg {
        let (length, size) = (picks.len(), granularity(picks));
        if size == length {
            return self.slice(picks[0].from, picks[0].byte, length as u32);
        }
        let is_at_hand = |pick: Pick| pick.byte == 0 || self.origin(pick.from, pick.byte, size as u32).is_some();
        if 2 * size == length && is_at_hand(picks[0]) && is_at_hand(picks[size]) {
            let [low, high] = [picks[0], picks[size]].map(|pick| self.slice(pick.from, pick.byte, size as u32));
            return self.concatenate(low, high, size as u32);
        }
        let filled: Picks = picks.iter().copied().cycle().take(length.max(16)).collect();
        let (first, sources) = (&filled[..16], sources(picks));
        let is_same_in_each_chunk = filled.iter().enumerate().all(|(index, pick)| {
            *pick == Pick::new(first[index % 16].from, first[index % 16].byte % 16 + index as u32 / 16 * 16)
        });
        let permutes = self.target.avx512 && size >= 2;
        if is_same_in_each_chunk && (sources.len() == 1 || !permutes) {
            self.within_chunks(filled.len() as u32, first)
        } else if permutes {
            self.permute(&filled, size.min(8) as u32, &sources)
        } else if length == 32 && size == 16 {
            self.two_chunks(picks[0], picks[16])
        } else if length == 32 && size >= 4 && sources.len() == 1 {
            self.permute(picks, size as u32, &sources)
        } else if length > 16
            && filled.chunks(16).all(|chunk| chunk.iter().all(|pick| pick.byte / 16 == chunk[0].byte / 16))
        {
            self.bytes_then_chunks(picks)
        } else {
            self.chunks_then_bytes(&filled)
        }
    }

    /// For results whose every chunk draws on one position in the sources, as in interleaving.
    fn bytes_then_chunks(&mut self, picks: &[Pick]) -> VReg {
        let (mut moves, length) = (Picks::new(), reach(picks));
        for chunk in picks.chunks(16) {
            let pattern: Picks = chunk.iter().map(|pick| Pick::new(pick.from, pick.byte % 16)).collect();
            moves.extend(Pick::new(self.within_chunks(length, &pattern), chunk[0].chunk().byte).run(16));
        }
        self.pick(&moves)
    }

    /// Lines up the first chunk that each chunk of the result needs in one register, the second in another, and so on.
    fn chunks_then_bytes(&mut self, picks: &[Pick]) -> VReg {
        let needs: Vec<_> = picks.chunks(16).map(|chunk| distinct(chunk.iter().map(|pick| pick.chunk()))).collect();
        let line_up = |rank: usize| {
            let moves: Picks = needs.iter().flat_map(|chunks| chunks[rank.min(chunks.len() - 1)].run(16)).collect();
            self.pick(&moves)
        };
        let lined_up: Parts = (0..needs.iter().map(|chunks| chunks.len()).max().unwrap_or(0)).map(line_up).collect();
        let moved = |(index, pick): (usize, &Pick)| {
            let rank = needs[index / 16].iter().position(|&chunk| chunk == pick.chunk()).unwrap_or(0);
            Pick::new(lined_up[rank], index as u32 / 16 * 16 + pick.byte % 16)
        };
        self.pick(&picks.iter().enumerate().map(moved).collect::<Picks>())
    }

    fn two_chunks(&mut self, low: Pick, high: Pick) -> VReg {
        match (low.byte / 16, high.byte / 16) {
            (0, 1) => self.shared(vector::PBLENDD, 32, low.from, high.from, Some(0xf0)),
            (first, second) => self.shared(vector::PERM2I128, 32, low.from, high.from, Some(first | (2 + second) << 4)),
        }
    }

    /// Moves elements of `size` bytes anywhere, as far as they come from `sources`. Only AVX-512 takes several
    /// sources, or words.
    fn permute(&mut self, picks: &[Pick], size: u32, sources: &[VReg]) -> VReg {
        let length = reach(picks).max(32);
        let elements = || picks.iter().step_by(size as usize).cycle().take((length / size) as usize);
        if sources.len() > 2 {
            let (low, high) = sources.split_at(sources.len().next_power_of_two() / 2);
            let bits = elements().enumerate().map(|(lane, pick)| u64::from(high.contains(&pick.from)) << lane).sum();
            let (low, high) = (self.permute(picks, size, low), self.permute(picks, size, high));
            return self.blend_fixed(Type::int(size as u16 * 8).with_lanes((length / size) as u16), bits, high, low);
        }
        if !self.target.avx512 && size == 8 {
            return self.shared_unary(vector::PERMQ_IMMEDIATE, 32, sources[0], selector(picks, 8));
        }
        // All pairs of sources share one vector of indices.
        let seconds: Parts = self::sources(picks).into_iter().skip(1).step_by(2).collect();
        let index = |pick: &Pick| (pick.byte + if seconds.contains(&pick.from) { length } else { 0 }) / size;
        let bytes = elements().flat_map(|pick| u64::from(index(pick)).to_le_bytes().into_iter().take(size as usize));
        let control = self.intern(&bytes.collect::<SmallVec<[u8; 64]>>());
        let (first, last) = (sources[0], sources[sources.len() - 1]);
        let op = if first == last { vector::PERMUTE } else { vector::PERMUTE_TWO }[size.ilog2() as usize];
        self.once((op, length, [first, last], control), |this| {
            let indices = this.pooled_vector(length, control);
            if first == last {
                this.binary(op, length, indices, first)
            } else {
                this.permute_two(op, length, indices, [first, last])
            }
        })
    }

    pub(super) fn permute_two(&mut self, op: Op, length: u32, indices: VReg, [first, last]: [VReg; 2]) -> VReg {
        let (result, bytes) = (self.fresh(VECTOR), length as u8);
        self.vector(op, length, &[Arg::Tied(result, indices, bytes), Arg::Use(first, bytes), source(op, length, last)]);
        result
    }

    /// Does the same to each chunk of `length` bytes. `pattern` is for the first.
    fn within_chunks(&mut self, length: u32, pattern: &[Pick]) -> VReg {
        let (sources, size) = (sources(pattern), granularity(pattern));
        let only = |source: VReg| {
            std::array::from_fn(|byte| if pattern[byte].from == source { pattern[byte].byte as u8 } else { ZERO })
        };
        let is_split = size >= 4 && pattern[0].from == pattern[4].from && pattern[8].from == pattern[12].from;
        if size == 16 {
            sources[0]
        } else if sources.len() == 1 && size >= 4 {
            self.shared_unary(vector::PSHUFD, length, sources[0], selector(pattern, 4))
        } else if is_split {
            self.shared(vector::SHUFPS, length, pattern[0].from, pattern[8].from, Some(selector(pattern, 4)))
        } else if let Some(result) = self.transposed(length, pattern, &sources, size) {
            result
        } else if size >= 4 && !self.target.avx512 {
            self.blend_doublewords(length, pattern, &sources)
        } else {
            let first = self.shuffle_bytes(length, sources[0], &only(sources[0]));
            sources[1..].iter().fold(first, |merged, &source| {
                let bytes = self.shuffle_bytes(length, source, &only(source));
                self.shared(vector::OR[0], length, merged, bytes, None)
            })
        }
    }

    /// Recognises a slice of the sources interleaved, and every n-th element of n sources.
    fn transposed(&mut self, length: u32, pattern: &[Pick], sources: &[VReg], size: usize) -> Option<VReg> {
        let count = Some(sources.len()).filter(|&count| count > 1 && count.is_power_of_two() && count * size <= 16)?;
        let (share, start) = (16 / count, pattern[0].byte as usize);
        let follows = |place: &dyn Fn(usize) -> (usize, usize)| {
            let expected = |element| Pick::new(sources[place(element).0], (start + place(element).1 * size) as u32);
            pattern.iter().step_by(size).enumerate().all(|(element, &pick)| pick == expected(element))
        };
        if start.is_multiple_of(share) && follows(&|element| (element % count, element / count)) {
            return Some(self.interleave(length, sources, size as u32, start / share));
        }
        let per_source = share / size;
        if start >= count * size || !follows(&|element| (element / per_source, element % per_source * count)) {
            return None;
        }
        // Sorting each source by field makes the rest an interleaving.
        let by_field =
            std::array::from_fn(|byte| ((byte % share / size * count + byte / share) * size + byte % size) as u8);
        let sorted: Parts = sources.iter().map(|&source| self.shuffle_bytes(length, source, &by_field)).collect();
        Some(self.interleave(length, &sorted, share as u32, start / size))
    }

    /// Interleaves elements of `size` bytes. Of as many results as there are sources, gives the one at `index`.
    fn interleave(&mut self, length: u32, sources: &[VReg], size: u32, index: usize) -> VReg {
        if let [only] = sources {
            return *only;
        }
        let (low, high) = sources.split_at(sources.len() / 2);
        let [first, second] = [low, high].map(|half| self.interleave(length, half, size, index / 2));
        self.unpack(index % 2 == 1, size * low.len() as u32, length, first, second)
    }

    fn blend_doublewords(&mut self, length: u32, pattern: &[Pick], sources: &[VReg]) -> VReg {
        let picks = [0, 4, 8, 12].map(|byte| pattern[byte]);
        // If no two come from the same position, they can be blended where they are and then moved together.
        let blends_first = distinct(picks.iter().map(|pick| pick.byte)).len() == 4;
        let mut merged = None;
        for &source in sources {
            let own = || picks.iter().zip(0..).filter(|(pick, _)| pick.from == source);
            let bits: u32 = own().map(|(pick, lane)| 0x11 << if blends_first { pick.byte / 4 } else { lane }).sum();
            let stays = blends_first || own().all(|(pick, lane)| pick.byte / 4 == lane);
            let placed =
                if stays { source } else { self.shared_unary(vector::PSHUFD, length, source, selector(pattern, 4)) };
            merged =
                Some(merged.map_or(placed, |merged| self.shared(vector::PBLENDD, length, merged, placed, Some(bits))));
        }
        let merged = merged.unwrap_or(sources[0]);
        if !blends_first {
            return merged;
        }
        self.within_chunks(length, &pattern.iter().map(|pick| Pick::new(merged, pick.byte)).collect::<Picks>())
    }

    pub(super) fn unpack(&mut self, high: bool, size: u32, length: u32, a: VReg, b: VReg) -> VReg {
        self.shared(vector::UNPACK[usize::from(high)][size.ilog2() as usize], length, a, b, None)
    }

    pub(super) fn shuffle_bytes(&mut self, length: u32, x: VReg, indices: &[u8; 16]) -> VReg {
        let control = self.intern(indices);
        self.once((vector::PSHUFB, length, [x; 2], control), |this| {
            let indices = this.pooled_vector(length, control);
            this.binary(vector::PSHUFB, length, x, indices)
        })
    }

    fn shared(&mut self, op: Op, length: u32, a: VReg, b: VReg, control: Option<u32>) -> VReg {
        self.once((op, length, [a, b], control.unwrap_or(0)), |this| match control {
            Some(control) => this.binary_immediate(op, length, a, b, control),
            None => this.binary(op, length, a, b),
        })
    }

    fn shared_unary(&mut self, op: Op, length: u32, x: VReg, control: u32) -> VReg {
        self.once((op, length, [x; 2], control), |this| {
            this.produce(op, length, &[source(op, length, x), Arg::byte(control)])
        })
    }
}
