//! One run of a testbench's launches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use tandem_cpu::CpuDevice;
use tandem_fpga_emu::{Board, Timing};
use tandem_ir::{ParamKind, Space};
use tandem_runtime::device::{Device, NdRange};
use tandem_runtime::{self as runtime, Command, Context, Event, Kernel, Memory, Order, Program, Queue};

use super::Arrays;
use super::array::{Array, Element, Number};
use super::bench::{Argument, DeviceKind, File, Launch, Testbench, Text};
use crate::source;

/// Without files, nothing but the testbench's own launches could end a stall.
const CLOSED_STALL_TIMEOUT: Duration = Duration::from_millis(20);

pub struct Session<'a> {
    file: &'a File,
    bench: &'a Testbench<'a>,
    /// By [`DeviceKind`].
    devices: [Arc<dyn Device>; 2],
    memory: BTreeMap<&'a str, Arc<Memory>>,
    programs: HashMap<(DeviceKind, &'a str, &'a str), Arc<Program>>,
    has_files: bool,
    shows_warnings: bool,
}

impl<'a> Session<'a> {
    pub fn new(file: &'a File, bench: &'a Testbench<'a>, seed: Option<u64>, timing: Option<Arc<Timing>>) -> Self {
        let devices: [Arc<dyn Device>; 2] =
            [Arc::new(CpuDevice::default()), Arc::new(Board::new(seed, bench.depth.map(|mode| mode.0)).timed(timing))];
        Self {
            file,
            bench,
            devices,
            memory: BTreeMap::new(),
            programs: HashMap::new(),
            has_files: false,
            shows_warnings: false,
        }
    }

    /// Has the compiler's warnings printed.
    pub fn with_warnings(self) -> Self {
        Self { shows_warnings: true, ..self }
    }

    /// Gives the buffers as the launches leave them, or `None` if a kernel failed, which has been reported.
    pub fn run(mut self, inputs: &Arrays<'a>, stall_timeout: Duration) -> Result<Option<Arrays<'a>>> {
        self.allocate(inputs)?;
        // Every mistake in the file is found before anything runs.
        let commands = self.bench.launches.iter().map(|launch| self.prepare(launch)).collect::<Result<Vec<_>>>()?;
        let context = Context::new(Some(Box::new(super::suite::transcribe)));
        context.stall_timeout.get_or_init(|| if self.has_files { stall_timeout } else { CLOSED_STALL_TIMEOUT });
        let events = self.enqueue(&context, commands)?;
        let read = |(&name, input): (&&'a str, &Array)| {
            (name, Array { element: input.element, bytes: self.memory[name].whole().to_vec() })
        };
        Ok(Event::wait_for_success(&events).is_ok().then(|| inputs.iter().map(read).collect()))
    }

    fn allocate(&mut self, inputs: &Arrays<'a>) -> Result<()> {
        for name in self.bench.buffers.keys() {
            let bytes = &inputs[&**name].bytes;
            let memory = Memory::allocate(bytes.len(), 1).map_err(|error| self.file.error(name, error))?;
            memory.whole().write(bytes);
            self.memory.insert(name, memory);
        }
        let shared = self.bench.launches.iter().any(|launch| self.device_kind(launch) == DeviceKind::Cpu);
        for (name, pipe) in &self.bench.pipes {
            let pipe =
                Memory::new_pipe(pipe.packet_size, pipe.depth, shared).map_err(|error| self.file.error(name, error))?;
            if self.memory.insert(name, pipe).is_some() {
                return Err(self.file.error(name, "a buffer has this name too"));
            }
        }
        Ok(())
    }

    fn device_kind(&self, launch: &Launch) -> DeviceKind {
        launch.device.unwrap_or(self.bench.device).0
    }

    fn program(&mut self, launch: &'a Launch) -> Result<Arc<Program>> {
        let (kind, name) = (self.device_kind(launch), launch.source.as_ref().unwrap_or(&self.bench.source));
        let options = launch.options.as_deref().unwrap_or(&self.bench.options);
        let key = (kind, &**name, options);
        if let Some(program) = self.programs.get(&key) {
            return Ok(program.clone());
        }
        let (device, path) = (&self.devices[kind as usize], self.file.resolve(name));
        let program = source::program(&path, device).map_err(|error| self.file.error(name, error))?;
        let includes = [&path, &self.file.resolve(".")].map(|file| source::include_folder_of(file)).concat();
        program.build(device, &format!("{options}{includes}"))?;
        if self.shows_warnings {
            eprint!("{}", program.state(device)?.log);
        }
        let module = &program.executables()?[0].module;
        let mut hints = module.kernels.iter().flat_map(|kernel| &kernel.params).flat_map(|param| &param.hints);
        self.has_files |=
            module.channels.values().any(|channel| channel.io.is_some()) || hints.any(|hint| hint.name == "io");
        self.programs.insert(key, program.clone());
        Ok(program)
    }

    fn prepare(&mut self, launch: &'a Launch) -> Result<Command> {
        let program = self.program(launch)?;
        let mistake = |error: anyhow::Error| self.file.error(&launch.kernel, error);
        let kernel = Kernel::new(&program, &launch.kernel).map_err(|error| mistake(error.into()))?;
        let (wanted, given) = (kernel.declaration().params.len(), launch.args.len());
        if wanted != given {
            return Err(self
                .file
                .error(&launch.kernel, format!("the kernel takes {wanted} arguments, but there are {given}")));
        }
        for (index, argument) in launch.args.iter().enumerate() {
            let place = if let Argument::Name(name) = argument { name } else { &launch.kernel };
            self.set_argument(&kernel, index, argument).map_err(|error| self.file.error(place, error))?;
        }
        let device = &self.devices[self.device_kind(launch) as usize];
        range(launch).and_then(|range| Ok(kernel.call(device, range)?)).map_err(mistake)
    }

    fn set_argument(&self, kernel: &Kernel, index: usize, argument: &Argument) -> Result<()> {
        let (param, name) = (kernel.param(index)?, || kernel.describe(index));
        let memory = |name: &str| self.memory.get(name).with_context(|| format!("there is no buffer or pipe `{name}`"));
        let bytes = match (&param.kind, argument) {
            (ParamKind::Pointer(Space::Local), Argument::Number(size)) => {
                return Ok(kernel.set(index, runtime::Argument::Local(size.whole()?.try_into().with_context(name)?))?);
            }
            (ParamKind::Pointer(_) | ParamKind::Pipe { .. }, Argument::Name(name)) => {
                return Ok(kernel.set(index, runtime::Argument::Memory(memory(name)?))?);
            }
            (ParamKind::Pointer(_) | ParamKind::Pipe { .. }, _) => {
                bail!("{} takes the name of a buffer or pipe", name())
            }
            (ParamKind::Scalar, &Argument::Number(number)) => {
                scalar(kernel.param_type(index), &param.type_name, number).with_context(name)?
            }
            (ParamKind::Scalar, _) => bail!("{} takes a number", name()),
            (_, Argument::Name(name)) => memory(name)?.whole().to_vec(),
            (_, Argument::Numbers(lanes)) => vector(&param.type_name, lanes).with_context(name)?,
            (_, Argument::Number(_)) => {
                bail!("{} takes a list of numbers, or the name of a buffer that holds its bytes", name())
            }
        };
        Ok(kernel.set(index, runtime::Argument::Bytes(&bytes))?)
    }

    /// Launches on the emulator each have a queue of their own, and those on the CPU device share one.
    fn enqueue(&self, context: &Arc<Context>, commands: Vec<Command>) -> Result<Vec<Arc<Event>>> {
        // A mistake must not leave the launches before it running.
        let predecessors = (0..commands.len()).map(|index| self.predecessors(index)).collect::<Result<Vec<_>>>()?;
        let new_queue = || Queue::new(context.clone(), true, false, usize::MAX);
        let (mut queues, mut events) = (HashMap::new(), Vec::<Arc<Event>>::new());
        for (index, (launch, command)) in self.bench.launches.iter().zip(commands).enumerate() {
            let own = (launch.queue.is_none() && self.device_kind(launch) == DeviceKind::Fpga).then_some(index);
            let queue = queues.entry((&launch.queue, own)).or_insert_with(new_queue);
            let after: Vec<_> = predecessors[index].iter().map(|&other| events[other].clone()).collect();
            events.push(queue.enqueue(command, &after, Order::default(), false));
        }
        Ok(events)
    }

    /// The launches that one names in its `after`.
    fn predecessors(&self, index: usize) -> Result<Vec<usize>> {
        let find = |name: &Text| {
            let found = self.bench.launches[..index].iter().rposition(|launch| launch.kernel == *name);
            found.ok_or_else(|| self.file.error(name, "no earlier launch runs this kernel"))
        };
        self.bench.launches[index].after.iter().map(find).collect()
    }
}

fn range(launch: &Launch) -> Result<NdRange> {
    let global = launch.global.as_deref().unwrap_or(&[1]);
    ensure!((1..=3).contains(&global.len()), "`global` has one to three sizes");
    let widen = |sizes: &[u64], rest: u64| {
        ensure!(sizes.len() == global.len(), "`local` and `offset` have as many numbers as `global`");
        Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(rest)))
    };
    Ok(NdRange {
        dimensions: global.len() as u32,
        offset: launch.offset.as_ref().map_or(Ok([0; 3]), |offset| widen(offset, 0))?,
        global: widen(global, 1)?,
        local: launch.local.as_ref().map(|local| widen(local, 1)).transpose()?,
    })
}

/// A typedef hides whether an integer is signed, so there the number decides.
fn scalar(ty: tandem_ir::Type, type_name: &str, number: Number) -> Result<Vec<u8>> {
    let kind = match number.float() {
        _ if ty.is_float() => 'f',
        ..0.0 => 'i',
        _ => 'u',
    };
    let size = ty.bytes() as usize;
    let named =
        type_name.parse().ok().filter(|named: &Element| named.bytes() == size && named.is_float() == ty.is_float());
    let element = named.or(Element::find(kind, size)).context("a testbench has no numbers of this type")?;
    Ok(Array::from_numbers(element, [number])?.bytes)
}

fn vector(type_name: &str, lanes: &[Number]) -> Result<Vec<u8>> {
    let element = type_name.strip_suffix(&lanes.len().to_string()).and_then(|name| name.parse().ok());
    let element = element.with_context(|| {
        format!("this is not a vector of {} lanes; pass a struct as the name of a buffer", lanes.len())
    })?;
    let padding = (lanes.len() == 3).then_some(Number::Signed(0));
    Ok(Array::from_numbers(element, lanes.iter().copied().chain(padding))?.bytes)
}
