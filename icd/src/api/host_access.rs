//! Intel's calls with which SYCL reaches the host pipes and the variables of a program.

use opencl_sys as cl;
use tandem_pipes::End;
use tandem_runtime::{Command, Executable, Result, Span};

use super::device::{self, Device};
use super::program::Program;
use super::queue::{Queue, Request};
use crate::ffi::{Address, Out, Text};
use crate::handle::{Handle, Raw};

const COMMAND_READ_GLOBAL_VARIABLE: u32 = 0x418e;
const COMMAND_WRITE_GLOBAL_VARIABLE: u32 = 0x418f;

pub type VariableCall =
    Option<unsafe extern "C" fn(Raw, Raw, *const u8, u32, usize, usize, Raw, u32, *const Raw, *mut Raw) -> i32>;
pub type VariablePointerCall = Option<unsafe extern "C" fn(Raw, Raw, *const u8, *mut usize, *mut Raw) -> i32>;

fn executable_for(queue: Handle<Queue>, program: Handle<Program>) -> Result<Executable> {
    let (queue, program) = (queue.get()?, program.get()?);
    queue.context.check_owns(&program.context, "program")?;
    program.inner.executable(&queue.device.driver)
}

pub fn read_pipe(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: bool,
    to: Address,
    size: usize,
) -> Result<Request> {
    let command =
        executable_for(queue, program)?.host_pipe(&name.required("name")?, End::Read, to.span(0, size)?, blocking)?;
    Ok(queue.get()?.request(cl::CL_COMMAND_READ_HOST_PIPE_INTEL, command).blocking(blocking))
}

pub fn write_pipe(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: bool,
    from: Address,
    size: usize,
) -> Result<Request> {
    let command = executable_for(queue, program)?.host_pipe(
        &name.required("name")?,
        End::Write,
        from.span(0, size)?,
        blocking,
    )?;
    Ok(queue.get()?.request(cl::CL_COMMAND_WRITE_HOST_PIPE_INTEL, command).blocking(blocking))
}

fn variable(queue: Handle<Queue>, program: Handle<Program>, name: Text, offset: usize, size: usize) -> Result<Span> {
    executable_for(queue, program)?.variable(&name.required("name")?)?.span(offset, size)
}

pub fn read_variable(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: bool,
    size: usize,
    offset: usize,
    to: Address,
) -> Result<Request> {
    let command = Command::Copy { from: variable(queue, program, name, offset, size)?, to: to.span(0, size)? };
    Ok(queue.get()?.request(COMMAND_READ_GLOBAL_VARIABLE, command).blocking(blocking))
}

pub fn write_variable(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: Text,
    blocking: bool,
    size: usize,
    offset: usize,
    from: Address,
) -> Result<Request> {
    let command = Command::Copy { to: variable(queue, program, name, offset, size)?, from: from.span(0, size)? };
    Ok(queue.get()?.request(COMMAND_WRITE_GLOBAL_VARIABLE, command).blocking(blocking))
}

pub fn variable_pointer(
    device: Handle<Device>,
    program: Handle<Program>,
    name: Text,
    size: Out<usize>,
    address: Out<usize>,
) -> Result {
    let program = program.get()?;
    let device = device::one_among(device, &program.devices, "program")?;
    let variable = program.inner.executable(&device.driver)?.variable(&name.required("name")?)?;
    size.set(variable.size());
    address.set(variable.address());
    Ok(())
}
