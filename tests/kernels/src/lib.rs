//! Runs one kernel on the interpreter and on every generator, and compares what they leave in memory.

mod fenced;

use std::sync::Arc;

use tandem_clc::{Dialect, Input};
use tandem_codegen::Generator;
use tandem_cpu::{CpuDevice, Engine};
use tandem_ir::{Module, Space};
use tandem_opt::Tile;
use tandem_runtime::device::{Arg, Device, DeviceProgram, Launch, NdRange};
use tandem_runtime::{description, os};

use crate::fenced::Fenced;

/// The first tries the arguments as constants, and each later one another tile.
const RESTLESS_LAUNCHES: usize = 2;

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Vec<u8>),
    Buffer(Vec<u8>),
    /// The same buffer as an earlier argument.
    SameAs(usize),
    Local(u64),
}

/// The first kernel of a source, and how to launch it.
pub struct Case {
    pub source: String,
    pub range: NdRange,
    pub arguments: Vec<Argument>,
}

impl Case {
    /// Gives the bytes of each argument afterwards, or the first engine that disagrees with the interpreter.
    /// The vector generators run with the tile that they choose, with each of `tiles`, and while being tuned.
    pub fn run_everywhere(&self, tiles: &[Tile]) -> Result<Vec<Vec<u8>>, String> {
        let module = self.compile()?;
        let load = |engine| CpuDevice { engine: Some(engine) }.load(module.clone());
        let expected = self.run(&*load(Engine::Interpreter)?)?;
        for generator in Generator::supported() {
            let forced = tiles.iter().copied().filter(|_| generator != Generator::Cranelift);
            let compilers =
                [None].into_iter().chain(forced.map(Some)).map(|tile| (Engine::Compiler(generator, tile), 1));
            // A second launch would find the program's variables changed.
            let is_repeatable = module.globals.values().all(|global| global.space != Space::Global);
            let restless = (Engine::Restless(generator), if is_repeatable { RESTLESS_LAUNCHES } else { 1 });
            for (engine, launches) in compilers.chain((generator != Generator::Cranelift).then_some(restless)) {
                let program = load(engine)?;
                let agrees = |_| compare(&self.run(&*program)?, &expected);
                (0..launches).try_for_each(agrees).map_err(|reason| format!("{engine:?}: {reason}"))?;
            }
        }
        Ok(expected)
    }

    /// Launches cases of one source in turn on one program, which is tuned at every launch.
    pub fn run_in_turn(cases: &[Self]) -> Result<(), String> {
        let module = cases[0].compile()?;
        let load = |engine| CpuDevice { engine: Some(engine) }.load(module.clone());
        let oracle = load(Engine::Interpreter)?;
        Generator::supported().into_iter().try_for_each(|generator| {
            let program = load(Engine::Restless(generator))?;
            let agrees = |(launch, case): (usize, &Self)| {
                compare(&case.run(&*program)?, &case.run(&*oracle)?)
                    .map_err(|reason| format!("{generator:?}, launch {launch}: {reason}"))
            };
            cases.iter().enumerate().try_for_each(agrees)
        })
    }

    fn compile(&self) -> Result<Arc<Module>, String> {
        let capabilities: Vec<_> = description::CPU.capabilities().chain(["cl_khr_fp16"]).collect();
        let (source, dialect) = (self.source.as_bytes(), Dialect::Standard);
        let input = Input {
            name: "test.cl",
            source,
            options: "-cl-std=CL3.0",
            headers: &[],
            dialect,
            capabilities: &capabilities,
        };
        let mut module = tandem_clc::compile(&input).map_err(|error| format!("{error:?}").replace("\\n", "\n"))?.module;
        tandem_builtins::link(&mut module);
        tandem_ir::verify(&module).map_err(|error| error.to_string())?;
        Ok(Arc::new(module))
    }

    fn run(&self, program: &dyn DeviceProgram) -> Result<Vec<Vec<u8>>, String> {
        let contents =
            |argument: &Argument| Fenced::new(if let Argument::Buffer(bytes) = argument { bytes } else { &[] });
        let buffers: Vec<_> = self.arguments.iter().map(contents).collect();
        let memory = |buffer: &Fenced| Arg::Memory {
            address: buffer.address(),
            size: buffer.bytes().len() as u64,
            read_only: false,
            starts_object: true,
        };
        let args = self.arguments.iter().zip(&buffers).map(|(argument, buffer)| match argument {
            Argument::Value(bytes) => Arg::Bytes(bytes[..].into()),
            Argument::Buffer(_) => memory(buffer),
            Argument::SameAs(index) => memory(&buffers[*index]),
            Argument::Local(size) => Arg::Local(*size),
        });
        let launch = Launch { kernel: 0, range: self.range, args: args.collect() };
        // SAFETY: the buffers outlive the launch.
        os::guarded(|| unsafe { program.launch(&launch) })?;
        Ok(buffers.iter().map(|buffer| buffer.bytes().to_vec()).collect())
    }
}

fn compare(results: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<(), String> {
    for (index, (got, want)) in results.iter().zip(expected).enumerate() {
        if let Some(at) = got.iter().zip(want).position(|(got, want)| got != want) {
            return Err(format!("byte {at} of argument {index} is {}, not {}", got[at], want[at]));
        }
    }
    Ok(())
}
