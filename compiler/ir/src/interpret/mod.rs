//! The interpreter: the plainest reading of the IR, against which passes and generators are tested.

mod sandbox;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub use sandbox::Sandbox;

use crate::{Block, Edge, Function, Mem, Module, Node, Op, Slot, Terminator, Type, Value, Var, eval};

/// The bits of each lane of a value, zero-extended.
pub type Lanes = SmallVec<[u64; 2]>;

/// What went wrong, in words.
pub type Fault = String;

/// Everything outside the function that runs.
pub trait Machine {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Fault>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// Private memory that lasts as long as the thread that asks for it.
    fn allocate(&mut self, size: u64, align: u32) -> Result<u64, Fault>;

    /// Carries out `Global`, `IsSpace`, `Host`, `CallIndirect`, `Query`, `Channel`, `PipeRead` or `PipeWrite`.
    fn external(&mut self, op: Op, args: &[u64]) -> Result<u64, Fault>;
}

/// A thread pauses after this many atomics and volatile loads in one go.
const MAX_POLLS: u32 = 256;

/// Why a thread is not running.
#[derive(Debug, PartialEq, Eq)]
pub enum Pause {
    Barrier,
    SubGroupBarrier,
    /// It has looked at shared memory so often that it may be waiting for another thread.
    Polling,
    Finished(Vec<Lanes>),
}

/// Runs a function that neither calls nor waits, and gives its results.
pub fn run(func: &Function, args: &[u64], machine: &mut impl Machine) -> Result<Vec<Lanes>, Fault> {
    let module = Module::default();
    let mut thread = Thread::new(&module, func, args);
    loop {
        match thread.resume(machine)? {
            Pause::Finished(results) => return Ok(results),
            Pause::Barrier | Pause::SubGroupBarrier => return Err("a barrier outside a work-group".into()),
            Pause::Polling => {}
        }
    }
}

/// One work-item.
pub struct Thread<'m> {
    module: &'m Module,
    frames: Vec<Frame<'m>>,
    /// Nothing recurses, so each slot needs one address, however often its function is called.
    slots: FxHashMap<(*const Function, Slot), u64>,
}

struct Frame<'m> {
    func: &'m Function,
    block: Block,
    next: usize,
    values: SecondaryMap<Value, Lanes>,
    vars: SecondaryMap<Var, Lanes>,
    returned: FxHashMap<Value, Vec<Lanes>>,
}

impl<'m> Frame<'m> {
    fn new(func: &'m Function, args: impl IntoIterator<Item = Lanes>) -> Self {
        let (values, vars, returned) = Default::default();
        let mut frame = Self { func, block: Function::ENTRY, next: 0, values, vars, returned };
        frame.enter(Function::ENTRY, args);
        frame
    }

    fn enter(&mut self, block: Block, args: impl IntoIterator<Item = Lanes>) {
        (self.block, self.next) = (block, 0);
        for (&param, arg) in self.func[block].params.iter().zip(args) {
            self.values[param] = arg;
        }
    }
}

impl<'m> Thread<'m> {
    pub fn new(module: &'m Module, func: &'m Function, args: &[u64]) -> Self {
        let frame = Frame::new(func, args.iter().map(|&arg| smallvec![arg]));
        Self { module, frames: vec![frame], slots: FxHashMap::default() }
    }

    /// How far the thread has got in each function that it is in. Of two threads, the one that is behind has the lesser,
    /// unless a loop has come between them.
    pub fn position(&self) -> Vec<(Option<usize>, usize)> {
        let rank = |frame: &Frame| frame.func.reverse_postorder().iter().position(|&block| block == frame.block);
        self.frames.iter().map(|frame| (rank(frame), frame.next)).collect()
    }

    /// Runs up to the next barrier or the end.
    pub fn resume(&mut self, machine: &mut impl Machine) -> Result<Pause, Fault> {
        let mut polls = 0;
        while let Some(frame) = self.frames.last_mut() {
            let (func, block) = (frame.func, frame.block);
            let Some(&inst) = func[block].insts.get(frame.next) else {
                match self.leave(&func[block].term, machine)? {
                    Some(results) => return Ok(Pause::Finished(results)),
                    None => continue,
                }
            };
            frame.next += 1;
            let node = &func[inst];
            let args = self.operands(&node.args, machine)?;
            let frame = self.frames.last_mut().expect("a function is running");
            match node.op {
                Op::Barrier => return Ok(if args.is_empty() { Pause::Barrier } else { Pause::SubGroupBarrier }),
                Op::Call(callee) => self.frames.push(Frame::new(&self.module.functions[callee], args)),
                Op::Result(index) => frame.values[inst] = frame.returned[&node.args[0]][index as usize].clone(),
                Op::Set(var) => frame.vars[var] = args[0].clone(),
                Op::Get(var) => {
                    frame.values[inst] = frame.vars[var].clone();
                    frame.values[inst].resize(node.ty.lanes.into(), 0);
                }
                _ => {
                    let place = |fault| format!("{}: {fault}", self.module.locate(node.pos));
                    frame.values[inst] = execute(func, node, &args, machine).map_err(place)?;
                    polls += u32::from(matches!(node.op, Op::Atomic(..) | Op::Load(Mem { volatile: true, .. })));
                    if polls == MAX_POLLS {
                        return Ok(Pause::Polling);
                    }
                }
            }
        }
        Ok(Pause::Finished(Vec::new()))
    }

    /// Follows a terminator. Gives the thread's results if that ends it.
    fn leave(&mut self, term: &Terminator, machine: &mut impl Machine) -> Result<Option<Vec<Lanes>>, Fault> {
        let edge: &Edge = match term {
            Terminator::Jump(edge) => edge,
            Terminator::Branch(condition, edges) => &edges[usize::from(self.operand(*condition, machine)?[0] == 0)],
            Terminator::Return(results) => {
                let results = self.operands(results, machine)?.into_vec();
                self.frames.pop();
                let Some(caller) = self.frames.last_mut() else { return Ok(Some(results)) };
                caller.returned.insert(caller.func[caller.block].insts[caller.next - 1], results);
                return Ok(None);
            }
            Terminator::Stop => {
                self.frames.clear();
                return Ok(Some(Vec::new()));
            }
        };
        let args = self.operands(&edge.args, machine)?;
        self.frames.last_mut().expect("a function is running").enter(edge.to, args);
        Ok(None)
    }

    fn operands(&mut self, values: &[Value], machine: &mut impl Machine) -> Result<SmallVec<[Lanes; 4]>, Fault> {
        values.iter().map(|&value| self.operand(value, machine)).collect()
    }

    fn operand(&mut self, value: Value, machine: &mut impl Machine) -> Result<Lanes, Fault> {
        let frame = self.frames.last().expect("a function is running");
        let (func, node) = (frame.func, &frame.func[value]);
        Ok(match node.op {
            Op::Const(bits) => smallvec![bits; node.ty.lanes.into()],
            Op::ConstLanes => func.as_const_lanes(value).unwrap_or_default().into(),
            Op::Undef => smallvec![0; node.ty.lanes.into()],
            Op::Global(_) => smallvec![machine.external(node.op, &[])?],
            Op::Slot(slot) => {
                let address = self.slots.entry((func, slot)).or_default();
                if *address == 0 {
                    *address = machine.allocate(func.slots[slot].size, func.slots[slot].align)?;
                }
                smallvec![*address]
            }
            _ => frame.values[value].clone(),
        })
    }
}

/// Carries out an instruction that leaves control flow and variables alone.
fn execute(func: &Function, node: &Node, args: &[Lanes], machine: &mut impl Machine) -> Result<Lanes, Fault> {
    let operand_type = |index: usize| func.ty(node.args[index]);
    let scalars = || args.iter().map(|arg| arg[0]).collect::<Lanes>();
    let lanes = 0..usize::from(node.ty.lanes);
    Ok(match node.op {
        Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select | Op::Cast(_) | Op::PtrAdd => {
            let lane = |lane: usize| {
                let bits: SmallVec<[u64; 3]> = args.iter().map(|arg| arg[lane % arg.len()]).collect();
                eval::lane(node.op, node.ty, operand_type(0), &bits).ok_or("an integer is wider than 64 bits")
            };
            lanes.map(lane).collect::<Result<_, _>>()?
        }
        Op::Load(_) => {
            let step = u64::from(node.ty.lane_bytes());
            load_lanes(machine, node.ty, args.get(1), |lane| args[0][0].wrapping_add(lane as u64 * step))?
        }
        Op::Store(_) => {
            let step = u64::from(operand_type(1).lane_bytes());
            store_lanes(machine, operand_type(1), &args[1..], |lane| args[0][0].wrapping_add(lane as u64 * step))?
        }
        Op::Gather { scale, .. } => load_lanes(machine, node.ty, args.get(2), indexed(args, operand_type(1), scale))?,
        Op::Scatter { scale, .. } => {
            store_lanes(machine, operand_type(2), &args[2..], indexed(args, operand_type(1), scale))?
        }
        Op::Copy(..) | Op::Fill(_) => {
            let mut bytes = vec![args[1][0] as u8; args[2][0] as usize];
            if matches!(node.op, Op::Copy(..)) {
                machine.read(args[1][0], &mut bytes)?;
            }
            machine.write(args[0][0], &bytes)?;
            Lanes::new()
        }
        Op::Atomic(op, _) => {
            let old = load_lanes(machine, node.ty, None, |_| args[0][0])?;
            let new = eval::atomic(op, node.ty, old[0], &scalars()[1..]);
            store_lanes(machine, node.ty, &[smallvec![new]], |_| args[0][0])?;
            old
        }
        Op::Fence => Lanes::new(),
        Op::Splat => lanes.map(|_| args[0][0]).collect(),
        Op::Build => scalars(),
        Op::Extract(lane) => smallvec![args[0][usize::from(lane)]],
        Op::Shuffle => {
            let width = args[1].len();
            args[0].iter().map(|&index| args[1 + index as usize / width][index as usize % width]).collect()
        }
        Op::Lookup => args[0].iter().map(|&index| args[1][index as usize % args[1].len()]).collect(),
        Op::MaskBits => smallvec![args[0].iter().rev().fold(0, |bits, lane| bits << 1 | lane)],
        Op::Any => smallvec![args[0].contains(&1).into()],
        Op::All => smallvec![(!args[0].contains(&0)).into()],
        op => smallvec![machine.external(op, &scalars())? & node.ty.mask()],
    })
}

fn indexed(args: &[Lanes], index: Type, scale: u8) -> impl Fn(usize) -> u64 {
    move |lane| args[0][0].wrapping_add_signed(index.signed(args[1][lane]).wrapping_mul(scale.into()))
}

fn load_lanes(
    machine: &mut impl Machine,
    ty: Type,
    mask: Option<&Lanes>,
    address: impl Fn(usize) -> u64,
) -> Result<Lanes, Fault> {
    let load = |lane: usize| {
        let mut bytes = [0; 8];
        if mask.is_none_or(|mask| mask[lane] != 0) {
            machine.read(address(lane), &mut bytes[..ty.lane_bytes() as usize])?;
        }
        Ok(u64::from_le_bytes(bytes) & ty.mask())
    };
    (0..ty.lanes.into()).map(load).collect()
}

/// `operands` are the value and, if there is one, the mask.
fn store_lanes(
    machine: &mut impl Machine,
    ty: Type,
    operands: &[Lanes],
    address: impl Fn(usize) -> u64,
) -> Result<Lanes, Fault> {
    for (lane, bits) in operands[0].iter().enumerate() {
        if operands.get(1).is_none_or(|mask| mask[lane] != 0) {
            machine.write(address(lane), &bits.to_le_bytes()[..ty.lane_bytes() as usize])?;
        }
    }
    Ok(Lanes::new())
}
