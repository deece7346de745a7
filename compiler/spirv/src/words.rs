//! The binary form: a header, then instructions that each start with their length and opcode.

use spirv::Op;

use crate::limits::{ID_BOUND, MODULE_BYTES};
use crate::{Error, Fault, Result, VERSIONS};

const HEADER_WORDS: usize = 5;
/// Places in the header.
const VERSION: usize = 1;
const BOUND: usize = 3;

/// How to read a word of these bytes, if they are SPIR-V.
pub fn byte_order(bytes: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    let first = *bytes.first_chunk()?;
    [u32::from_le_bytes, u32::from_be_bytes].into_iter().find(|read| read(first) == spirv::MAGIC_NUMBER)
}

pub struct Words(Vec<u32>);

#[derive(Clone, Copy)]
pub struct Instruction<'w> {
    pub op: Op,
    pub offset: usize,
    pub operands: &'w [u32],
}

impl Words {
    pub fn new(bytes: &[u8]) -> Result<Self, Error> {
        let fail = |offset, reason: &str| Error { offset, reason: reason.to_owned() };
        let read = byte_order(bytes).ok_or_else(|| fail(0, "this is not SPIR-V's magic number"))?;
        let (words, rest) = bytes.as_chunks();
        if !rest.is_empty() || words.len() < HEADER_WORDS {
            return Err(fail(words.len(), "the module is cut short"));
        }
        let [_, minor, major, _] = read(words[VERSION]).to_le_bytes();
        if !VERSIONS.contains(&(major, minor)) {
            return Err(fail(VERSION, &format!("version {major}.{minor} is not supported; use 1.0 to 1.4")));
        }
        if bytes.len() > MODULE_BYTES {
            return Err(fail(MODULE_BYTES / 4, &format!("the module is over {} MiB", MODULE_BYTES >> 20)));
        }
        if read(words[BOUND]) > ID_BOUND {
            return Err(fail(BOUND, &format!("the bound on ids is {}, above {ID_BOUND}", read(words[BOUND]))));
        }
        Ok(Self(words.iter().copied().map(read).collect()))
    }

    pub fn instructions(&self) -> Result<Vec<Instruction<'_>>, Error> {
        let (mut instructions, mut offset) = (Vec::new(), HEADER_WORDS);
        while let Some(first) = self.0.get(offset) {
            let (opcode, length) = (first & 0xffff, (first >> 16) as usize);
            let fail = |reason| Error { offset, reason };
            let op = Op::from_u32(opcode).ok_or_else(|| fail(format!("opcode {opcode} is unknown")))?;
            // DPC++ 2024 gives this instruction a length that is one word short.
            let length = if op == Op::TaskSequenceGetALTERA && length == 6 { 7 } else { length };
            let operands = self.0.get(offset + 1..offset + length);
            let operands = operands.ok_or_else(|| fail(format!("Op{op:?} cannot be {length} words long here")))?;
            instructions.push(Instruction { op, offset, operands });
            offset += length;
        }
        Ok(instructions)
    }
}

impl Instruction<'_> {
    pub fn fail(&self, reason: Fault) -> Error {
        Error { offset: self.offset, reason: format!("Op{:?}: {reason}", self.op) }
    }
}

/// The first operands, and the rest.
pub fn split<const N: usize>(operands: &[u32]) -> Result<([u32; N], &[u32])> {
    operands.split_first_chunk().map(|(first, rest)| (*first, rest)).ok_or_else(|| "an operand is missing".to_owned())
}

pub fn first<const N: usize>(operands: &[u32]) -> Result<[u32; N]> {
    Ok(split(operands)?.0)
}

/// A string at the start of some operands, and those that follow it.
pub fn string(operands: &[u32]) -> Result<(String, &[u32])> {
    let bytes: Vec<u8> = operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    let rest = operands.get(bytes.len() / 4 + 1..).ok_or("a string has no end")?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), rest))
}

pub fn strings(operands: &[u32]) -> impl Iterator<Item = String> {
    std::iter::successors(string(operands).ok(), |(_, rest)| string(rest).ok()).map(|(text, _)| text)
}
