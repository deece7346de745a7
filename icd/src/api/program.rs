//! Program objects: their creation and queries.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use opencl_sys as cl;
use tandem_runtime::{self as runtime, Code, Origin, Result, Spirv, bail, binary, ensure, error};

use super::context::Context;
use super::device::{self, Device};
use crate::ffi::{Address, In, Out, Text};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

pub struct Program {
    pub inner: Arc<runtime::Program>,
    pub context: Ref<Context>,
    pub devices: Vec<Ref<Device>>,
    /// It was built from source, with options that do not ask for argument info.
    pub hides_arguments: AtomicBool,
}

impl Kind for Program {
    const NAME: &str = "program";
    const INVALID: Code = Code::InvalidProgram;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.context.inner)
    }
}

impl Program {
    pub fn new(context: &Object<Context>, origin: Origin, devices: Vec<Ref<Device>>) -> Ref<Self> {
        let inner = runtime::Program::in_family(
            origin,
            devices.iter().map(|device| device.driver.clone()),
            context.raw() as usize,
        );
        Object::new(Self { inner, context: context.share(), devices, hides_arguments: false.into() })
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.inner.origin {
            Origin::Source { text, .. } => Some(text),
            _ => None,
        }
    }

    fn spirv(&self) -> Option<&Spirv> {
        match &self.inner.origin {
            Origin::Spirv(spirv) => Some(spirv),
            _ => None,
        }
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let encode = |device: &Ref<Device>| {
            let code = self.inner.state(&device.driver)?.code;
            Ok(code.map(|(stage, module)| binary::encode(stage, &module)).unwrap_or_default())
        };
        self.devices.iter().map(encode).collect()
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.inner.executables()?[0].module.kernels.iter().map(|kernel| kernel.name.clone()).collect())
    }
}

pub fn create_with_source(context: Handle<Context>, count: u32, strings: In<Text>, lengths: In<usize>) -> Result<Raw> {
    let context = context.get()?;
    let mut text = Vec::new();
    for (index, string) in strings.list(count, "strings")?.iter().enumerate() {
        let length = lengths.slice(count as usize).get(index).copied().unwrap_or(0);
        let bytes = string.bytes(length).ok_or_else(|| error!(InvalidValue, "string {index} is null"))?;
        // Hosts often count the terminator, or the whole of a larger array.
        text.extend(&bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]);
    }
    Ok(Program::new(context, Origin::Source { name: "<source>".to_owned(), text }, context.devices.clone()).publish())
}

pub fn create_with_il(context: Handle<Context>, il: Address, length: usize) -> Result<Raw> {
    let context = context.get()?;
    Ok(Program::new(context, Origin::Spirv(Spirv::new(il.bytes(length)?.to_vec())?), context.devices.clone()).publish())
}

pub fn specialize(program: Handle<Program>, id: u32, size: usize, value: Address) -> Result {
    let spirv =
        program.get()?.spirv().ok_or_else(|| error!(InvalidProgram, "the program was not created from SPIR-V"))?;
    spirv.specialize(id, value.bytes(size)?)
}

pub fn create_with_binary(
    context: Handle<Context>,
    count: u32,
    devices: In<Handle<Device>>,
    lengths: In<usize>,
    binaries: In<Address>,
    statuses: Out<i32>,
) -> Result<Raw> {
    let context = context.get()?;
    let devices = device::among(devices.list(count, "devices")?, &context.devices, "context")?;
    let (lengths, binaries) = (lengths.list(count, "lengths")?, binaries.list(count, "binaries")?);
    let program = Program::new(context, Origin::Modules, devices);
    let adopt = |index: usize| {
        ensure!(lengths[index] > 0, InvalidValue, "binary {index} is empty");
        let (stage, module) = binary::decode(binaries[index].bytes(lengths[index])?)?;
        program.inner.adopt(&program.devices[index].driver, stage, module)
    };
    let outcomes: Vec<_> = (0..count as usize).map(adopt).collect();
    statuses
        .fill(count, outcomes.iter().map(|outcome| outcome.as_ref().map_or_else(|error| error.code as i32, |()| 0)));
    outcomes.into_iter().collect::<Result>()?;
    Ok(program.publish())
}

pub fn create_with_built_in_kernels(
    context: Handle<Context>,
    count: u32,
    devices: In<Handle<Device>>,
    _names: Text,
) -> Result<Raw> {
    let context = context.get()?;
    device::among(devices.list(count, "devices")?, &context.devices, "context")?;
    bail!(InvalidValue, "the devices have no built-in kernels")
}

pub fn info(program: Handle<Program>, name: u32) -> Result<Info> {
    let program = program.get()?;
    Ok(match name {
        cl::CL_PROGRAM_REFERENCE_COUNT => program.references().into(),
        cl::CL_PROGRAM_CONTEXT => program.context.raw().into(),
        cl::CL_PROGRAM_NUM_DEVICES => (program.devices.len() as u32).into(),
        cl::CL_PROGRAM_DEVICES => Info::list(program.devices.iter().map(|device| device.raw())),
        cl::CL_PROGRAM_SOURCE => Info::text(program.source().unwrap_or_default()),
        cl::CL_PROGRAM_IL => program.spirv().map_or(Info::EMPTY, |spirv| Info::Bytes(spirv.bytes.clone())),
        cl::CL_PROGRAM_BINARY_SIZES => Info::list(program.binaries()?.iter().map(Vec::len)),
        cl::CL_PROGRAM_BINARIES => Info::Scattered(program.binaries()?),
        cl::CL_PROGRAM_NUM_KERNELS => program.kernel_names()?.len().into(),
        cl::CL_PROGRAM_KERNEL_NAMES => program.kernel_names()?.join(";").into(),
        cl::CL_PROGRAM_NUM_HOST_PIPES_INTEL => program.inner.executables()?[0].host_pipe_names().count().into(),
        cl::CL_PROGRAM_HOST_PIPE_NAMES_INTEL => {
            Vec::from_iter(program.inner.executables()?[0].host_pipe_names()).join(";").into()
        }
        cl::CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | cl::CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            program.inner.executables().map(|_| false)?.into()
        }
        _ => return Info::unknown(name),
    })
}
