//! Blocks, phis and branches.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op as Spv;
use tandem_ir::{Block, Edge, Pos, Space, Terminator};

use super::{Translated, Writer};
use crate::debug::Cursor;
use crate::declarations::Declarations;
use crate::symbols::FunctionInfo;
use crate::words::{Instruction, first, split};
use crate::{Error, Id, Output, Result, ensure, hints};

/// A block of the source, and the one in which its translation starts.
struct Source<'w> {
    block: Block,
    /// Its place among the blocks.
    number: usize,
    /// Between its label and its last instruction.
    instructions: &'w [Instruction<'w>],
    last: &'w Instruction<'w>,
}

type Sources<'w> = FxHashMap<Id, Source<'w>>;

pub fn translate(declarations: &Declarations, info: &FunctionInfo, output: &mut Output) -> Result<(), Error> {
    let mut func = output.module.functions[info.id].clone();
    let mut writer = Writer::new(declarations, &mut func, output);
    let sources = writer.blocks(info.body)?;
    let entry = info.body[0].operands[0];
    writer.receive(info);
    writer.emit.code.jump(sources[&entry].block, &[]);

    // Branches wait until all blocks are translated, as the values that phis take may come later.
    let (mut work, mut seen) = (vec![entry], FxHashSet::default());
    let (mut ends, mut incoming) = (Vec::new(), Incoming::default());
    while let Some(label) = work.pop() {
        let source = &sources[&label];
        if seen.insert(label) {
            writer.block(label, source, &sources, &mut incoming)?;
            ends.push((label, writer.emit.code.block, writer.cursor.pos()));
            let targets = writer.targets(source.last, &sources).map_err(|reason| source.last.fail(reason))?;
            work.extend(targets.into_iter().rev().map(|(_, target)| target));
        }
    }
    for (label, block, pos) in ends {
        (writer.emit.code.block, writer.emit.code.pos) = (block, pos);
        let last = sources[&label].last;
        writer.terminate(label, last, &sources, &incoming).map_err(|reason| last.fail(reason))?;
    }
    func.pos = func.values.values().map(|node| node.pos).find(|pos| !pos.is_none()).unwrap_or(Pos::NONE);
    output.module.functions[info.id] = func;
    Ok(())
}

fn ends_block(op: Spv) -> bool {
    matches!(op, Spv::Branch | Spv::BranchConditional | Spv::Switch | Spv::Return | Spv::ReturnValue | Spv::Unreachable)
}

/// By the labels of an edge's two ends: what each phi takes along it.
type Incoming = FxHashMap<(Id, Id), Vec<(Id, Id)>>;

impl<'w> Writer<'w> {
    fn blocks(&mut self, body: &'w [Instruction<'w>]) -> Result<Sources<'w>, Error> {
        let mut sources = Sources::default();
        for (number, all) in body.chunk_by(|_, next| next.op != Spv::Label).enumerate() {
            let [label] = first(all[0].operands).map_err(|reason| all[0].fail(reason))?;
            let end = all.iter().position(|inst| ends_block(inst.op));
            let end = end.ok_or_else(|| all[0].fail("the block has no end".into()))?;
            let block = self.emit.code.func.add_block();
            sources.insert(label, Source { block, number, instructions: &all[1..end], last: &all[end] });
        }
        Ok(sources)
    }

    fn receive(&mut self, info: &FunctionInfo) {
        let mut leaves = self.emit.code.func.params().to_vec().into_iter();
        for param in &info.params {
            let lanes = leaves.by_ref().take(param.ty.leaf_count as usize).collect();
            let mut value = Translated::new(param.ty.clone(), lanes);
            if let Some(object) = &param.by_value {
                let copy = self.temporary(object);
                self.emit.code.copy((Space::Private, copy), (Space::Generic, value.lanes[0]), object.size);
                (value.lanes[0], value.space) = (copy, Space::Private);
            }
            self.values.insert(param.id, value);
        }
    }

    fn block(
        &mut self,
        label: Id,
        source: &Source<'w>,
        sources: &Sources,
        incoming: &mut Incoming,
    ) -> Result<(), Error> {
        (self.emit.code.block, self.cursor) = (source.block, Cursor::default());
        for inst in source.instructions {
            let done = self.counted(inst, |this| match inst.op {
                Spv::Phi => this.phi(label, source.block, inst.operands, incoming),
                Spv::LoopMerge | Spv::LoopControlINTEL => this.loop_control(inst, source, sources),
                _ => this.instruction(inst),
            });
            done.map_err(|reason| inst.fail(reason))?;
        }
        Ok(())
    }

    fn phi(&mut self, label: Id, block: Block, operands: &[u32], incoming: &mut Incoming) -> Result {
        let ([ty, id], pairs) = split(operands)?;
        let ty = self.declarations.ty(ty)?;
        let lanes = ty.leaf_types()?.into_iter().map(|leaf| self.emit.code.func.add_param(block, leaf)).collect();
        self.values.insert(id, Translated::new(ty, lanes));
        for &[value, from] in pairs.as_chunks().0 {
            // A switch with two cases for one block is listed twice.
            let taken = incoming.entry((from, label)).or_default();
            if taken.last().is_none_or(|&(phi, _)| phi != id) {
                taken.push((id, value));
            }
        }
        Ok(())
    }

    /// `OpLoopMerge` is in the loop's header. `OpLoopControlINTEL` may also be in the block that jumps back to it.
    fn loop_control(&mut self, inst: &Instruction, source: &Source, sources: &Sources) -> Result {
        let after_labels = if inst.op == Spv::LoopMerge { split::<2>(inst.operands)?.1 } else { inst.operands };
        let ([control], operands) = split(after_labels)?;
        let targets = self.targets(source.last, sources)?.into_iter().map(|(_, label)| &sources[&label]);
        let earlier = targets.filter(|target| inst.op != Spv::LoopMerge && target.number < source.number);
        let header = earlier.max_by_key(|target| target.number).unwrap_or(source);
        let mut hints = hints::of_loop(control, operands, &self.declarations.names);
        hints.pos = self.cursor.pos();
        self.emit.code.func[header.block].loop_hints = Some(Box::new(hints));
        Ok(())
    }

    /// The labels that a block's last instruction may go to. After the first, those of a switch have their keys.
    fn targets(&mut self, last: &Instruction, sources: &Sources) -> Result<Vec<(u64, Id)>> {
        let targets = match (last.op, last.operands) {
            (Spv::Branch, &[to]) => vec![(0, to)],
            (Spv::BranchConditional, &[_, taken, other, ..]) => vec![(0, taken), (0, other)],
            (Spv::Switch, &[selector, default, ref cases @ ..]) => {
                let words = self.value(selector)?.ty.integer_bits()?.div_ceil(32) as usize;
                let key = |words: &[u32]| words.iter().rev().fold(0, |key, &word| key << 32 | u64::from(word));
                let cases = cases.chunks_exact(words + 1).map(|case| (key(&case[..words]), case[words]));
                std::iter::once((0, default)).chain(cases).collect()
            }
            (Spv::Return | Spv::ReturnValue | Spv::Unreachable, _) => Vec::new(),
            _ => return Err("an operand is missing".into()),
        };
        match targets.iter().find(|(_, label)| !sources.contains_key(label)) {
            Some((_, label)) => Err(format!("%{label} is not a label of this function")),
            None => Ok(targets),
        }
    }

    fn terminate(&mut self, label: Id, last: &Instruction, sources: &Sources, incoming: &Incoming) -> Result {
        let mut edges = Vec::new();
        for (key, target) in self.targets(last, sources)? {
            let values: Vec<_> =
                incoming.get(&(label, target)).into_iter().flatten().map(|&(_, value)| value).collect();
            let edge = Edge::new(sources[&target].block, &self.concatenated(&values)?);
            let params = self.emit.code.func[edge.to].params.len();
            ensure!(edge.args.len() == params, "a phi of %{target} does not fit this edge");
            self.budget.spend(params)?;
            edges.push((key, edge));
        }
        match last.op {
            Spv::Branch => self.emit.code.terminate(Terminator::Jump(edges.remove(0).1)),
            Spv::BranchConditional => {
                let condition = self.scalar(last.operands[0])?;
                self.emit.code.branch(condition, edges.remove(0).1, edges.remove(0).1);
            }
            Spv::Switch => {
                let (selector, default) = (self.scalar(last.operands[0])?, edges.remove(0).1);
                self.emit.code.switch(selector, edges, &default);
            }
            Spv::Unreachable => self.emit.code.terminate(Terminator::Stop),
            _ => {
                let results = self.concatenated(last.operands)?;
                self.budget.spend(results.len())?;
                self.emit.code.ret(&results);
            }
        }
        Ok(())
    }
}
