//! Runs one kernel on the interpreter and on every generator, and compares what they leave in memory.

mod fenced;

use std::sync::Arc;

use tandem_clc::{Dialect, Input};
use tandem_codegen::Generator;
use tandem_cpu::{CpuDevice, Engine};
use tandem_ir::Module;
use tandem_opt::Tile;
use tandem_runtime::device::{Arg, Device, Launch, NdRange};
use tandem_runtime::{description, os};

use crate::fenced::Fenced;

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
    /// The vector generators run with the tile that they choose and with each of `tiles`.
    pub fn run_everywhere(&self, tiles: &[Tile]) -> Result<Vec<Vec<u8>>, String> {
        let module = self.compile()?;
        let expected = self.run(&module, Engine::Interpreter)?;
        for generator in Generator::supported() {
            let forced = tiles.iter().copied().filter(|_| generator != Generator::Cranelift);
            for engine in [None].into_iter().chain(forced.map(Some)).map(|tile| Engine::Compiler(generator, tile)) {
                let results = self.run(&module, engine).map_err(|reason| format!("{engine:?}: {reason}"))?;
                for (index, (got, want)) in results.iter().zip(&expected).enumerate() {
                    if let Some(at) = got.iter().zip(want).position(|(got, want)| got != want) {
                        return Err(format!(
                            "{engine:?}: byte {at} of argument {index} is {}, not {}",
                            got[at], want[at]
                        ));
                    }
                }
            }
        }
        Ok(expected)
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

    fn run(&self, module: &Arc<Module>, engine: Engine) -> Result<Vec<Vec<u8>>, String> {
        let contents =
            |argument: &Argument| Fenced::new(if let Argument::Buffer(bytes) = argument { bytes } else { &[] });
        let buffers: Vec<_> = self.arguments.iter().map(contents).collect();
        let memory = |buffer: &Fenced| Arg::Memory {
            address: buffer.address(),
            size: buffer.bytes().len() as u64,
            read_only: false,
        };
        let args = self.arguments.iter().zip(&buffers).map(|(argument, buffer)| match argument {
            Argument::Value(bytes) => Arg::Bytes(bytes[..].into()),
            Argument::Buffer(_) => memory(buffer),
            Argument::SameAs(index) => memory(&buffers[*index]),
            Argument::Local(size) => Arg::Local(*size),
        });
        let launch = Launch { kernel: 0, range: self.range, args: args.collect() };
        let program = CpuDevice { engine: Some(engine) }.load(module.clone())?;
        // SAFETY: the buffers outlive the launch.
        os::guarded(|| unsafe { program.launch(&launch) })?;
        Ok(buffers.iter().map(|buffer| buffer.bytes().to_vec()).collect())
    }
}
