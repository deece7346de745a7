//! Runs a kernel on each device of a platform, through its dispatch table, as a loader would.

use std::ptr::{self, null, null_mut};

use opencl_sys as cl;
use opencl_sys::cl_icd::_cl_icd_dispatch;

use super::loader::{Handle, text};

const SOURCE: &str = "kernel void square(global int *x) { int i = get_global_id(0); x[i] = i * i; }";
const COUNT: usize = 1000;

pub struct Platform {
    handle: Handle,
    table: &'static _cl_icd_dispatch,
}

/// Calls a function that every platform has.
macro_rules! call {
    ($platform:expr, $name:ident($($arg:expr),*)) => {{
        let function = $platform.table.$name.expect("OpenCL 1.0 has this function");
        // SAFETY: the callers pass handles of this platform, and pointers with the sizes that go with them.
        unsafe { function($($arg),*) }
    }};
}

impl Platform {
    /// # Safety
    /// `handle` is a platform, and its library stays loaded.
    pub unsafe fn new(handle: Handle) -> Self {
        // SAFETY: every handle starts with its table.
        Self { handle, table: unsafe { *handle.cast() } }
    }

    pub fn ask(&self, name: u32) -> String {
        text(|room, to| call!(self, clGetPlatformInfo(self.handle, name, room, to.cast(), null_mut())))
    }

    /// The name of each device, and the outcome on it.
    pub fn try_devices(&self) -> Vec<(String, Result<(), String>)> {
        let (mut devices, mut count) = ([null_mut(); 256], 0);
        call!(self, clGetDeviceIDs(self.handle, cl::CL_DEVICE_TYPE_ALL, 256, devices.as_mut_ptr(), &mut count));
        let name =
            |id| text(|room, to| call!(self, clGetDeviceInfo(id, cl::CL_DEVICE_NAME, room, to.cast(), null_mut())));
        devices.into_iter().take(count as usize).map(|device| (name(device), self.try_device(device))).collect()
    }

    /// A call that fails leaves a null handle, which makes the next one fail too.
    fn try_device(&self, device: Handle) -> Result<(), String> {
        let (mut squares, size) = ([0i32; COUNT], COUNT * size_of::<i32>());
        let context = call!(self, clCreateContext(null(), 1, &device, None, null_mut(), null_mut()));
        let queue = call!(self, clCreateCommandQueue(context, device, 0, null_mut()));
        let buffer = call!(self, clCreateBuffer(context, 0, size, null_mut(), null_mut()));
        let mut source = SOURCE.as_ptr().cast();
        let program = call!(self, clCreateProgramWithSource(context, 1, &mut source, &SOURCE.len(), null_mut()));
        if call!(self, clBuildProgram(program, 0, null(), null(), None, null_mut())) != 0 {
            let log = cl::CL_PROGRAM_BUILD_LOG;
            let log =
                text(|room, to| call!(self, clGetProgramBuildInfo(program, device, log, room, to.cast(), null_mut())));
            return Err(format!("the build fails: {}", log.trim_end()));
        }
        let (kernel, to) = (call!(self, clCreateKernel(program, c"square".as_ptr(), null_mut())), squares.as_mut_ptr());
        let codes = [
            call!(self, clSetKernelArg(kernel, 0, size_of::<Handle>(), ptr::from_ref(&buffer).cast())),
            call!(self, clEnqueueNDRangeKernel(queue, kernel, 1, null(), &COUNT, null(), 0, null(), null_mut())),
            call!(self, clEnqueueReadBuffer(queue, buffer, cl::CL_TRUE, 0, size, to.cast(), 0, null(), null_mut())),
        ];
        match codes.into_iter().find(|&code| code != 0) {
            Some(code) => Err(format!("a call fails with {code}; TANDEM_LOG=stderr shows why")),
            None if squares.into_iter().zip(0..).all(|(square, i)| square == i * i) => Ok(()),
            None => Err("the kernel's results are wrong".to_owned()),
        }
    }
}
