//! Building, compiling and linking. All are over when the call returns.

use std::sync::atomic::Ordering::Relaxed;

use opencl_sys as cl;
use tandem_ir::Space;
use tandem_runtime::binary::Stage;
use tandem_runtime::{BuildStatus, Code, Origin, Result, bail, ensure, error};

use super::context::{Context, Notify, check_callback};
use super::device::{self, Device, Driver};
use super::program::Program;
use crate::ffi::{Address, In, Text};
use crate::handle::{Handle, Raw, Ref};
use crate::info::Info;

/// An empty list chooses all of `allowed`.
fn choose(count: u32, devices: In<Handle<Device>>, allowed: &[Ref<Device>], owner: &str) -> Result<Vec<Ref<Device>>> {
    match devices.optional_list(count) {
        None => bail!(InvalidValue, "the devices do not match their count of {count}"),
        Some([]) => Ok(allowed.to_vec()),
        Some(handles) => device::among(handles, allowed, owner),
    }
}

/// Runs `step` for each device, even after a failure so that each has its log.
fn for_each(devices: &[Ref<Device>], step: impl Fn(&Driver) -> Result) -> Result {
    devices.iter().map(|device| step(&device.driver)).fold(Ok(()), Result::and)
}

/// Whether a build began at all. One that is refused changes nothing, and calls no callback.
fn began(outcome: &Result) -> bool {
    !outcome.as_ref().is_err_and(|error| error.code == Code::InvalidOperation)
}

fn announce(program: Raw, notify: Notify, data: Address) {
    if let Some(notify) = notify {
        // SAFETY: the application asked for this call.
        unsafe { notify(program, data.raw()) };
    }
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
    check_callback(notify.is_some(), data)?;
    let outcome = for_each(&devices, |driver| program.inner.build(driver, options.as_deref().unwrap_or("")));
    if began(&outcome) {
        // Other runtimes answer programs that pass no options at all, and those count on it.
        let hides = options.is_some_and(|options| !options.contains("-cl-kernel-arg-info"));
        program.hides_arguments.store(hides && program.source().is_some(), Relaxed);
        announce(program.raw(), notify, data);
    }
    outcome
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
    check_callback(notify.is_some(), data)?;
    let outcome = for_each(&devices, |driver| program.inner.compile(driver, &options, &headers));
    if began(&outcome) {
        announce(program.raw(), notify, data);
    }
    outcome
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
) -> Result<(Raw, Result)> {
    let (context, options) = (context.get()?, options.text().unwrap_or_default());
    let inputs = inputs.list(input_count, "programs")?.iter().map(Handle::get).collect::<Result<Vec<_>>>()?;
    let program = Program::new(context, Origin::Modules, choose(count, devices, &context.devices, "context")?);
    check_callback(notify.is_some(), data)?;
    let objects = |driver: &Driver| -> Vec<_> {
        let code = inputs.iter().filter_map(|input| input.inner.state(driver).ok()?.code);
        code.filter(|(stage, _)| *stage != Stage::Executable).map(|(_, module)| module).collect()
    };
    let devices: Vec<_> =
        program.devices.iter().filter(|device| !objects(&device.driver).is_empty()).cloned().collect();
    let complete = !devices.is_empty() && devices.iter().all(|device| objects(&device.driver).len() == inputs.len());
    ensure!(complete, InvalidOperation, "every input must be a compiled object or a library for the same devices");
    match for_each(&devices, |driver| program.inner.link(driver, &options, &objects(driver))) {
        Err(error) if error.code != Code::LinkProgramFailure => Err(error),
        outcome => {
            let program = program.publish();
            announce(program, notify, data);
            Ok((program, outcome))
        }
    }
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
