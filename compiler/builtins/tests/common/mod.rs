//! Runs a function called `f` on the interpreter.

use tandem_clc::{Dialect, Input};
use tandem_ir::interpret::{Fault, Machine, Pause, Sandbox, Thread};
use tandem_ir::{Module, Op};

pub fn compile(source: &str) -> Module {
    let (name, source, dialect) = ("test.cl", source.as_bytes(), Dialect::Standard);
    let input = Input { name, source, options: "", headers: &[], dialect, capabilities: &[] };
    let mut module = tandem_clc::compile(&input).unwrap().module;
    tandem_builtins::link(&mut module);
    module
}

/// Gives the bits of each result.
pub fn call(module: &Module, args: &[u64], memory: &mut Sandbox) -> Vec<u64> {
    let function = module.functions.values().find(|function| function.name == "f").unwrap();
    match Thread::new(module, function, args).resume(&mut Host { module, memory }).unwrap() {
        Pause::Finished(results) => results.iter().map(|lanes| lanes[0]).collect(),
        _ => panic!("a barrier outside a work-group"),
    }
}

/// Memory, constant tables and the pure services.
struct Host<'h> {
    module: &'h Module,
    memory: &'h mut Sandbox,
}

impl Machine for Host<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.memory.read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.memory.write(address, bytes)
    }

    fn allocate(&mut self, size: u64, align: u32) -> Result<u64, Fault> {
        self.memory.allocate(size, align)
    }

    fn external(&mut self, op: Op, args: &[u64]) -> Result<u64, Fault> {
        match op {
            Op::Global(table) => Ok(self.memory.add(self.module.globals[table].init.clone())),
            Op::Host { function, pure: true } => {
                let service =
                    tandem_services::lookup(&self.module.host_functions[function]).ok_or("no such service")?;
                // SAFETY: a pure service reads no memory.
                Ok(unsafe { service(args[0], args[args.len() - 1], 0, 0, 0, 0) })
            }
            _ => self.memory.external(op, args),
        }
    }
}
