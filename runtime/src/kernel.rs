//! Kernel objects: their arguments, and what they need of a device.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tandem_ir::{Module, Op, Param, ParamKind, Space};

use crate::command::{KeptMemory, KernelCall};
use crate::device::{Arg, Device, Launch, NdRange};
use crate::range::{self, GroupLimits};
use crate::{Command, Executable, Memory, Program, Result, bail, ensure, error, settings};

/// What the host passes for a parameter.
pub enum Argument<'a> {
    Bytes(&'a [u8]),
    /// A buffer, a pipe, or the descriptor of an image.
    Memory(&'a Arc<Memory>),
    /// A buffer that kernels must not write.
    ReadOnly(&'a Arc<Memory>),
    /// Any address, with the allocation that it points into if that is known.
    Address(usize, Option<&'a Arc<Memory>>),
    Local(u64),
}

pub struct Kernel {
    program: Arc<Program>,
    entries: Vec<Entry>,
    arguments: Mutex<Arguments>,
}

/// The kernel on one device.
#[derive(Clone)]
struct Entry {
    executable: Executable,
    index: usize,
    needs: Needs,
}

/// What a kernel and the functions that it calls ask of a device.
#[derive(Clone, Copy, Default)]
struct Needs {
    local_bytes: u64,
    private_bytes: u64,
    exchanges_values: bool,
}

#[derive(Clone, Default)]
struct Arguments {
    /// OpenCL forbids a kernel to keep the memory of its arguments alive.
    values: Vec<Option<(Arg, Option<Weak<Memory>>)>>,
    /// Launches share this until an argument changes.
    frozen: Option<Arc<[Arg]>>,
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Self> {
        let executables = program.executables()?;
        let entries: Vec<_> = executables.iter().filter_map(|executable| Entry::find(executable, name)).collect();
        let Some(first) = entries.first() else {
            let names: Vec<_> = executables[0].module.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
            bail!(InvalidKernelName, "the program has no kernel `{name}`; it has: {}", names.join(", "));
        };
        let alike =
            entries.len() == executables.len() && entries.iter().all(|entry| entry.signature().eq(first.signature()));
        ensure!(alike, InvalidKernelDefinition, "kernel `{name}` differs between the program's devices");
        let arguments = Arguments { values: vec![None; first.kernel().params.len()], frozen: None };
        Ok(Self::attach(program, entries, arguments))
    }

    fn attach(program: &Arc<Program>, entries: Vec<Entry>, arguments: Arguments) -> Self {
        program.kernels.fetch_add(1, SeqCst);
        Self { program: program.clone(), entries, arguments: Mutex::new(arguments) }
    }

    pub fn declaration(&self) -> &tandem_ir::Kernel {
        self.entries[0].kernel()
    }

    pub fn param(&self, index: usize) -> Result<&Param> {
        let tandem_ir::Kernel { name, params, .. } = self.declaration();
        params.get(index).ok_or_else(|| {
            error!(InvalidArgIndex, "kernel `{name}` has {} arguments, so none numbered {index}", params.len())
        })
    }

    /// How messages name an argument.
    pub fn describe(&self, index: usize) -> String {
        let kernel = self.declaration();
        format!(
            "argument {index} (`{} {}`) of kernel `{}`",
            kernel.params[index].type_name, kernel.params[index].name, kernel.name
        )
    }

    /// The type in which the kernel's function receives an argument.
    pub fn param_type(&self, index: usize) -> tandem_ir::Type {
        let function = &self.entries[0].executable.module.functions[self.declaration().function];
        function.ty(function.params()[index])
    }

    pub fn set(&self, index: usize, argument: Argument) -> Result {
        let value = self.convert(index, &argument)?;
        let owner = match argument {
            Argument::Memory(memory) | Argument::ReadOnly(memory) | Argument::Address(_, Some(memory)) => {
                Some(Arc::downgrade(memory))
            }
            _ => None,
        };
        let mut arguments = self.arguments.lock();
        arguments.values[index] = Some((value, owner));
        arguments.frozen = None;
        Ok(())
    }

    fn convert(&self, index: usize, argument: &Argument) -> Result<Arg> {
        let name = || self.describe(index);
        let sized = |bytes: &[u8], size: u32| {
            ensure!(bytes.len() == size as usize, InvalidArgSize, "{} takes {size} bytes, not {}", name(), bytes.len());
            Ok(Arg::Bytes(bytes.into()))
        };
        match (&self.param(index)?.kind, argument) {
            (ParamKind::Scalar | ParamKind::Sampler, Argument::Bytes(bytes)) => {
                sized(bytes, self.param_type(index).bytes())
            }
            (ParamKind::Bytes { size, .. }, Argument::Bytes(bytes)) => sized(bytes, *size),
            (ParamKind::Pointer(Space::Local), &Argument::Local(size)) => {
                ensure!(size > 0, InvalidArgSize, "{} needs a size", name());
                Ok(Arg::Local(size))
            }
            (ParamKind::Pointer(Space::Local), _) => bail!(InvalidArgValue, "{} takes a size and no value", name()),
            (
                ParamKind::Pointer(_) | ParamKind::Image { .. },
                Argument::Memory(memory) | Argument::ReadOnly(memory),
            ) => {
                ensure!(memory.pipe().is_none(), InvalidMemObject, "{} takes a buffer, not a pipe", name());
                let read_only = matches!(argument, Argument::ReadOnly(_));
                Ok(Arg::Memory {
                    address: memory.address(),
                    size: memory.size() as u64,
                    read_only,
                    starts_object: true,
                })
            }
            (ParamKind::Pointer(_), &Argument::Address(address, memory)) => {
                // Memory of the host's own has no end that we know of.
                let unknown_end = if address == 0 { 0 } else { isize::MAX as usize };
                let end = memory.map_or(unknown_end, |memory| memory.address() + memory.size());
                let starts_object = memory.is_some_and(|memory| memory.address() == address);
                Ok(Arg::Memory { address, size: end.saturating_sub(address) as u64, read_only: false, starts_object })
            }
            (&ParamKind::Pipe { packet_size, .. }, Argument::Memory(memory)) => {
                self.convert_pipe(index, memory, packet_size)
            }
            _ => bail!(InvalidArgValue, "{} does not take this kind of value", name()),
        }
    }

    fn convert_pipe(&self, index: usize, memory: &Memory, packet_size: u32) -> Result<Arg> {
        let name = || self.describe(index);
        let pipe = memory.pipe().ok_or_else(|| error!(InvalidMemObject, "{} takes a pipe", name()))?;
        let size = pipe.ring().packet_size();
        ensure!(
            size >= packet_size as usize,
            InvalidArgValue,
            "{} moves packets of {packet_size} bytes, but the pipe's have {size}",
            name()
        );
        // Reservations go through the pipe's lock, which every other user must then take too.
        if self.entries[0].executable.module.host_functions.values().any(|name| name == "pipe_reserve") {
            pipe.share();
        }
        Ok(Arg::Pipe(pipe.ring().address()))
    }

    fn entry(&self, device: &Arc<dyn Device>) -> Result<&Entry> {
        let found = self.entries.iter().find(|entry| Arc::ptr_eq(&entry.executable.device, device));
        found.ok_or_else(crate::program::not_built)
    }

    /// With the `local` arguments that are set.
    pub fn local_bytes(&self, device: &Arc<dyn Device>) -> Result<u64> {
        let arguments = self.arguments.lock();
        Ok(self.entry(device)?.local_bytes_with(arguments.values.iter().flatten().map(|(arg, _)| arg)))
    }

    pub fn private_bytes(&self, device: &Arc<dyn Device>) -> Result<u64> {
        Ok(self.entry(device)?.needs.private_bytes)
    }

    pub fn max_group_size(&self, device: &Arc<dyn Device>) -> Result<u64> {
        let entry = self.entry(device)?;
        let declared = range::declared_limits(entry.kernel()).map(range::volume);
        // Hosts launch groups of the size that they are told, so the emulator's huge ones are only for those who ask.
        Ok(declared.unwrap_or(crate::description::CPU.max_group_size).min(entry.max_group_size()))
    }

    /// The command that runs the kernel with its present arguments. `range` may be empty, and is checked here.
    pub fn call(&self, device: &Arc<dyn Device>, range: NdRange) -> Result<Command> {
        let entry = self.entry(device)?;
        let (args, memory) = self.freeze()?;
        let limits = GroupLimits { extent: device.description().max_group_size, items: entry.max_group_size() };
        let range = range::check(entry.kernel(), limits, range)?;
        let (needed, limit) = (entry.local_bytes_with(args.iter()), device.description().local_memory);
        ensure!(
            needed <= limit,
            OutOfResources,
            "kernel `{}` needs {needed} bytes of local memory; the device has {limit}",
            entry.kernel().name
        );
        if range.global.contains(&0) {
            return Ok(Command::Marker);
        }
        let launch = Launch { kernel: entry.index, range, args };
        let name = settings::USE_ITT_API.is_on().then(|| entry.kernel().name.as_str().into());
        Ok(Command::Kernel(KernelCall {
            program: entry.executable.loaded.clone(),
            launch,
            units: None,
            name,
            _memory: memory,
        }))
    }

    fn freeze(&self) -> Result<(Arc<[Arg]>, KeptMemory)> {
        let Arguments { values, frozen } = &mut *self.arguments.lock();
        let mut kept = KeptMemory::new();
        for (index, value) in values.iter().enumerate() {
            let Some((_, owner)) = value else { bail!(InvalidKernelArgs, "{} is not set", self.describe(index)) };
            if let Some(owner) = owner {
                let released = || error!(InvalidKernelArgs, "the memory of {} was released", self.describe(index));
                kept.push(owner.upgrade().ok_or_else(released)?);
            }
        }
        Ok((frozen.get_or_insert_with(|| values.iter().flatten().map(|(arg, _)| arg.clone()).collect()).clone(), kept))
    }
}

impl Clone for Kernel {
    fn clone(&self) -> Self {
        Self::attach(&self.program, self.entries.clone(), self.arguments.lock().clone())
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernels.fetch_sub(1, SeqCst);
    }
}

impl Entry {
    fn find(executable: &Executable, name: &str) -> Option<Self> {
        let index = executable.module.kernels.iter().position(|kernel| kernel.name == name)?;
        let needs = needs(&executable.module, &executable.module.kernels[index]);
        Some(Self { executable: executable.clone(), index, needs })
    }

    fn kernel(&self) -> &tandem_ir::Kernel {
        &self.executable.module.kernels[self.index]
    }

    fn max_group_size(&self) -> u64 {
        let room = if self.needs.exchanges_values { tandem_builtins::GROUP_SCRATCH_ITEMS } else { u64::MAX };
        room.min(self.executable.device.description().max_group_size)
    }

    fn signature(&self) -> impl Iterator<Item = &ParamKind> {
        self.kernel().params.iter().map(|param| &param.kind)
    }

    fn local_bytes_with<'a>(&self, args: impl Iterator<Item = &'a Arg>) -> u64 {
        args.map(|arg| if let Arg::Local(size) = arg { *size } else { 0 })
            .fold(self.needs.local_bytes, u64::saturating_add)
    }
}

fn needs(module: &Module, kernel: &tandem_ir::Kernel) -> Needs {
    let mut needs = Needs::default();
    let (mut seen, mut unvisited) = (HashSet::new(), vec![kernel.function]);
    while let Some(function) = unvisited.pop() {
        let function = &module.functions[function];
        // Its local memory is ours, and does not count against the user's.
        if function.name == tandem_builtins::GROUP_SCRATCH {
            needs.exchanges_values = true;
            continue;
        }
        needs.private_bytes =
            function.slots.values().map(|slot| slot.size).fold(needs.private_bytes, u64::saturating_add);
        for node in function.values.values() {
            match node.op {
                Op::Call(callee) if seen.insert(node.op) => unvisited.push(callee),
                Op::Global(global) if module.globals[global].space == Space::Local && seen.insert(node.op) => {
                    needs.local_bytes = needs.local_bytes.saturating_add(module.globals[global].size);
                }
                _ => {}
            }
        }
    }
    needs
}
