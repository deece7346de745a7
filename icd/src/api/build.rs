//! Building, compiling and linking. All are over when the call returns.

use std::sync::atomic::Ordering::Relaxed;

use opencl_sys as cl;
use tandem_ir::Space;
use tandem_runtime::binary::Stage;
use tandem_runtime::{BuildStatus, Code, Origin, Result, ensure, error};

use super::context::{Context, Notify, check_callback};
use super::device::{self, Device, Driver};
use super::program::Program;
use crate::ffi::{Address, FromC, In, Out, Text};
use crate::handle::{Handle, Object, Raw, Ref};
use crate::info::Info;

/// An empty list chooses all of `allowed`.
fn choose(count: u32, devices: In<Handle<Device>>, allowed: &[Ref<Device>], owner: &str) -> Result<Vec<Ref<Device>>> {
    match devices
        .optional_list(count)
        .ok_or_else(|| error!(InvalidValue, "the devices do not match their count of {count}"))?
    {
        [] => Ok(allowed.to_vec()),
        handles => device::among(handles, allowed, owner),
    }
}

/// Runs `step` for each device, even after a failure so that each has its log, and then tells the application.
fn for_each(
    program: &Object<Program>,
    devices: &[Ref<Device>],
    notify: Notify,
    data: Address,
    step: impl Fn(&Driver) -> Result,
) -> Result {
    check_callback(notify.is_some(), data)?;
    let outcomes: Vec<_> = devices.iter().map(|device| step(&device.driver)).collect();
    let outcome = outcomes.into_iter().collect::<Result>();
    if let Some(notify) = notify.filter(|_| !outcome.as_ref().is_err_and(|error| error.code == Code::InvalidOperation))
    {
        // SAFETY: the application asked for this call.
        unsafe { notify(program.raw(), data.raw()) };
    }
    outcome
}

pub fn build(
    program: Handle<Program>,
    count: u32,
    devices: In<Handle<Device>>,
    options: Text,
    notify: Notify,
    data: Address,
) -> Result {
    let (program, options) = (program.get()?, options.text());
    let devices = choose(count, devices, &program.devices, "program")?;
    // Other runtimes answer programs that pass no options at all, and those count on it.
    let hides = options.as_ref().is_some_and(|options| !options.contains("-cl-kernel-arg-info"));
    program.hides_arguments.store(hides && program.source().is_some(), Relaxed);
    for_each(program, &devices, notify, data, |driver| program.inner.build(driver, options.as_deref().unwrap_or("")))
}

pub fn compile(
    program: Handle<Program>,
    count: u32,
    devices: In<Handle<Device>>,
    options: Text,
    header_count: u32,
    headers: In<Handle<Program>>,
    names: In<Text>,
    notify: Notify,
    data: Address,
) -> Result {
    let (program, options) = (program.get()?, options.text().unwrap_or_default());
    let devices = choose(count, devices, &program.devices, "program")?;
    let lists = headers.optional_list(header_count).zip(names.optional_list(header_count));
    let (headers, names) =
        lists.ok_or_else(|| error!(InvalidValue, "the headers do not match their count of {header_count}"))?;
    let header = |(header, name): (&Handle<Program>, &Text)| {
        let source = header.get()?.source().ok_or_else(|| error!(InvalidOperation, "a header has no source"))?;
        Ok((name.required("name of a header")?.into_owned(), source.to_vec()))
    };
    let headers = headers.iter().zip(names).map(header).collect::<Result<Vec<_>>>()?;
    for_each(program, &devices, notify, data, |driver| program.inner.compile(driver, &options, &headers))
}

/// A link that fails still gives a program, which has the log.
pub fn link(
    context: Handle<Context>,
    count: u32,
    devices: In<Handle<Device>>,
    options: Text,
    input_count: u32,
    inputs: In<Handle<Program>>,
    notify: Notify,
    data: Address,
    code: Out<i32>,
) -> Result<Raw> {
    let args = [context.word(), count.into(), input_count.into()];
    let mut made = None;
    let mut link = || {
        let (context, options) = (context.get()?, options.text().unwrap_or_default());
        let inputs = inputs.list(input_count, "programs")?.iter().map(Handle::get).collect::<Result<Vec<_>>>()?;
        let program =
            made.insert(Program::new(context, Origin::Modules, choose(count, devices, &context.devices, "context")?));
        let objects = |driver: &Driver| -> Vec<_> {
            let code = inputs.iter().filter_map(|input| input.inner.state(driver).ok()?.code);
            code.filter(|(stage, _)| *stage != Stage::Executable).map(|(_, module)| module).collect()
        };
        let devices: Vec<_> =
            program.devices.iter().filter(|device| !objects(&device.driver).is_empty()).cloned().collect();
        let complete =
            !devices.is_empty() && devices.iter().all(|device| objects(&device.driver).len() == inputs.len());
        ensure!(complete, InvalidOperation, "every input must be a compiled object or a library for the same devices");
        for_each(program, &devices, notify, data, |driver| program.inner.link(driver, &options, &objects(driver)))
    };
    let status = crate::export::call("clLinkProgram", &args, &mut link, || Some(context.get().ok()?.inner.clone()))
        .err()
        .unwrap_or(0);
    code.set(status);
    Ok(made
        .filter(|_| status == 0 || status == Code::LinkProgramFailure as i32)
        .map_or(Raw::default(), Object::publish))
}

pub fn info(program: Handle<Program>, device: Handle<Device>, name: u32) -> Result<Info> {
    let program = program.get()?;
    let build = program.inner.state(&device::one_among(device, &program.devices, "program")?.driver)?;
    Ok(match name {
        cl::CL_PROGRAM_BUILD_STATUS => match build.status {
            BuildStatus::None => cl::CL_BUILD_NONE,
            BuildStatus::InProgress => cl::CL_BUILD_IN_PROGRESS,
            BuildStatus::Failed => cl::CL_BUILD_ERROR,
            BuildStatus::Succeeded => cl::CL_BUILD_SUCCESS,
        }
        .into(),
        cl::CL_PROGRAM_BUILD_OPTIONS => build.options.into(),
        cl::CL_PROGRAM_BUILD_LOG => build.log.into(),
        cl::CL_PROGRAM_BINARY_TYPE => match build.code {
            None => cl::CL_PROGRAM_BINARY_TYPE_NONE,
            Some((Stage::Object, _)) => cl::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some((Stage::Library, _)) => cl::CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some((Stage::Executable, _)) => cl::CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }
        .into(),
        cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            let globals = build.code.iter().flat_map(|(_, module)| module.globals.values());
            globals
                .filter(|global| global.space == Space::Global)
                .map(|global| global.size as usize)
                .sum::<usize>()
                .into()
        }
        _ => return Info::unknown(name),
    })
}
