//! Runs a launch on the IR interpreter, as the front end left it, with a thread of the interpreter per work-item.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tandem_ir::eval::little_endian;
use tandem_ir::interpret::{Fault, Machine, Pause, Thread};
use tandem_ir::{GlobalId, Kernel, Module, Op, Param, ParamKind, Query, Space};
use tandem_runtime::device::{Arg, Launch, NdRange};
use tandem_runtime::os::Allocation;
use tandem_services::HostFunction;

use crate::Image;
use crate::jobs::{Job, local_size};

/// # Safety
/// The launch's addresses are valid, and the kernel keeps within its objects.
pub unsafe fn run(image: &Image, launch: &Launch) -> Result<(), String> {
    let mut module: Module = Module::clone(image.module());
    module.functions.values_mut().for_each(tandem_pipes::lower_for_cpu);
    let (kernel, range) = (&module.kernels[launch.kernel], launch.range);
    let enqueued = local_size(kernel, &range);
    for id in points([0, 1, 2].map(|at| range.global[at].div_ceil(enqueued[at]))) {
        let size = [0, 1, 2].map(|at| enqueued[at].min(range.global[at] - id[at] * enqueued[at]));
        let (memory, locals) = Default::default();
        let mut group = Group { image, kernel, range, enqueued, size, id, item: [0; 3], memory, locals };
        let argument = |(arg, param): (&Arg, &Param)| match *arg {
            Arg::Bytes(ref bytes) if !matches!(param.kind, ParamKind::Bytes { .. }) => Ok(little_endian(bytes)),
            Arg::Bytes(ref bytes) => Ok(bytes.as_ptr() as u64),
            Arg::Memory { address, .. } | Arg::Pipe(address) => Ok(address as u64),
            Arg::Local(size) => group.reserve(Space::Local, size, 128),
        };
        let args = launch.args.iter().zip(&kernel.params).map(argument).collect::<Result<Vec<_>, _>>()?;
        let start = |item| (item, Thread::new(&module, &module.functions[kernel.function], &args));
        let mut waiting: Vec<_> = points(size).map(start).collect();
        while !waiting.is_empty() {
            let mut sub_groups = BTreeMap::<_, SubGroup>::new();
            for member @ ([x, y, z], _) in std::mem::take(&mut waiting) {
                let number = ((z * size[1] + y) * size[0] + x) / u64::from(kernel.full_sub_group());
                sub_groups.entry(number).or_default().ready.push(member);
            }
            while !sub_groups.is_empty() {
                sub_groups.values_mut().try_for_each(|sub_group| sub_group.take_turn(&mut group, &mut waiting))?;
                sub_groups.retain(|_, sub_group| !sub_group.ready.is_empty());
            }
        }
    }
    tandem_services::take_failure().map_or(Ok(()), Err)
}

/// A local id and its thread.
type Member<'m> = ([u64; 3], Thread<'m>);

#[derive(Default)]
struct SubGroup<'m> {
    ready: Vec<Member<'m>>,
    /// Those at a barrier of the sub-group, by how far they have got.
    meeting: BTreeMap<Vec<(Option<usize>, usize)>, Vec<Member<'m>>>,
}

impl<'m> SubGroup<'m> {
    /// Runs until a member polls, or all have ended or joined `waiting` at a barrier of the group.
    fn take_turn(&mut self, group: &mut Group, waiting: &mut Vec<Member<'m>>) -> Result<(), Fault> {
        loop {
            for (item, mut thread) in std::mem::take(&mut self.ready) {
                group.item = item;
                match thread.resume(group)? {
                    Pause::Barrier => waiting.push((item, thread)),
                    Pause::SubGroupBarrier => self.meeting.entry(thread.position()).or_default().push((item, thread)),
                    Pause::Polling => self.ready.push((item, thread)),
                    Pause::Finished(_) => {}
                }
            }
            // Members that have gone ahead wait for the others.
            let Some((_, last)) = self.ready.is_empty().then(|| self.meeting.pop_first()).flatten() else {
                return Ok(());
            };
            self.ready = last;
        }
    }
}

fn points(size: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    Job { start: [0; 3], end: size }.points()
}

/// Exists only within [`run`], whose caller vouches for every address.
struct Group<'a> {
    image: &'a Image,
    kernel: &'a Kernel,
    range: NdRange,
    enqueued: [u64; 3],
    size: [u64; 3],
    id: [u64; 3],
    /// The local id of the work-item that runs.
    item: [u64; 3],
    memory: Vec<(Space, Range<u64>, Allocation)>,
    locals: FxHashMap<GlobalId, u64>,
}

impl Group<'_> {
    fn reserve(&mut self, space: Space, size: u64, align: u32) -> Result<u64, Fault> {
        let memory = Allocation::new(size as usize, align.max(1) as usize).ok_or("out of memory")?;
        let address = memory.address() as u64;
        self.memory.push((space, address..address + size, memory));
        Ok(address)
    }

    fn global(&mut self, id: GlobalId) -> Result<u64, Fault> {
        let global = &self.image.module().globals[id];
        if global.space != Space::Local {
            return Ok(self.image.address_of(id) as u64);
        }
        if !self.locals.contains_key(&id) {
            let address = self.reserve(Space::Local, global.size, global.align)?;
            self.locals.insert(id, address);
        }
        Ok(self.locals[&id])
    }

    fn query(&self, query: Query, at: usize) -> u64 {
        match query {
            Query::GlobalId => self.range.offset[at] + self.id[at] * self.enqueued[at] + self.item[at],
            Query::LocalId => self.item[at],
            Query::GroupId => self.id[at],
            Query::GlobalSize => self.range.global[at],
            Query::LocalSize => self.size[at],
            Query::EnqueuedLocalSize => self.enqueued[at],
            Query::NumGroups => self.range.global[at].div_ceil(self.enqueued[at]),
            Query::GlobalOffset => self.range.offset[at],
            Query::WorkDim => self.range.dimensions.into(),
            Query::SubGroupSize => self.kernel.full_sub_group().into(),
            Query::ComputeId | Query::DeviceState | Query::Lane | Query::LockStep | Query::SubGroupLane => 0,
        }
    }
}

fn call(address: usize, args: &[u64]) -> u64 {
    let [a, b, c, d, e, f] = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
    // SAFETY: the IR calls only C functions of up to six words, which ignore any further ones.
    unsafe { std::mem::transmute::<usize, HostFunction>(address)(a, b, c, d, e, f) }
}

impl Machine for Group<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: see the type.
        unsafe { into.as_mut_ptr().copy_from(address as *const u8, into.len()) };
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        // SAFETY: see the type.
        unsafe { bytes.as_ptr().copy_to(address as *mut u8, bytes.len()) };
        Ok(())
    }

    fn allocate(&mut self, size: u64, align: u32) -> Result<u64, Fault> {
        self.reserve(Space::Private, size, align)
    }

    fn external(&mut self, op: Op, args: &[u64]) -> Result<u64, Fault> {
        Ok(match op {
            Op::Global(id) => self.global(id)?,
            Op::Query(query, dimension) => self.query(query, dimension.into()),
            Op::Host { function, .. } => call(self.image.host_function(function), args),
            Op::CallIndirect => call(args[0] as usize, &args[1..]),
            Op::IsSpace(space) => {
                let owner = self.memory.iter().find(|(_, span, _)| span.contains(&args[0]));
                (owner.map_or(Space::Global, |(space, ..)| *space) == space).into()
            }
            _ => return Err(format!("`{op}` needs the FPGA emulator")),
        })
    }
}
