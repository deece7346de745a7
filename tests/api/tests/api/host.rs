//! A small OpenCL host. Objects are raw handles, which tests release only if that is their point.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use libloading::Library;
use opencl_sys::cl_icd::_cl_icd_dispatch;
use opencl_sys::{self as cl, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU};

pub type Handle = *mut c_void;

/// What [`wait`] gives for a command that failed.
pub const FAILED: i32 = cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

static LOADER: LazyLock<Library> = LazyLock::new(|| {
    let vendors = crate::tools::vendors();
    // SAFETY: only the loader reads the variable from C, and nothing calls it before this is done.
    unsafe {
        vendors.inspect(|vendors| std::env::set_var("OCL_ICD_VENDORS", vendors));
        Library::new("libOpenCL.so.1").expect("the tests need an ICD loader")
    }
});

/// The loader's function of this name, with the type of a slot of the dispatch table.
pub fn function<F: Copy>(name: &str, _slot: fn(&_cl_icd_dispatch) -> Option<F>) -> F {
    // SAFETY: the macro passes the slot of the same name.
    unsafe { *LOADER.get(name.as_bytes()).unwrap() }
}

/// Calls an OpenCL function.
macro_rules! call {
    ($name:ident($($arg:expr),*)) => {{
        let function = $crate::host::function(stringify!($name), |table| table.$name);
        // SAFETY: tests pass what OpenCL asks for, or something that it must refuse.
        unsafe { function($($arg),*) }
    }};
}

/// Calls one that must succeed.
macro_rules! check {
    ($name:ident($($arg:expr),*)) => {
        assert_eq!(call!($name($($arg),*)), 0, stringify!($name))
    };
}

/// Calls one that ends with `errcode_ret`, and gives the handle or the code.
macro_rules! create {
    ($name:ident($($arg:expr),*)) => {{
        let mut code = 0;
        let handle = call!($name($($arg,)* &mut code));
        if code == 0 { Ok(handle) } else { Err(code) }
    }};
}

/// Calls a `clEnqueue*` function with a wait list, and gives the event or the code.
macro_rules! enqueue {
    ($name:ident($($arg:expr),*) $(after $events:expr)?) => {{
        let (mut event, events): (_, &[&[$crate::host::Handle]]) = (std::ptr::null_mut(), &[$(&$events)?]);
        let (count, list) = events.first().map_or((0, std::ptr::null()), |list| (list.len() as u32, list.as_ptr()));
        let code = call!($name($($arg,)* count, list, &mut event));
        if code == 0 { Ok(event) } else { Err(code) }
    }};
}

/// Calls a `clGet*Info` function, and gives a vector of the answer's elements.
macro_rules! query {
    ($name:ident($($arg:expr),*) as $ty:ty) => {{
        let mut size = 0;
        check!($name($($arg,)* 0, std::ptr::null_mut(), &mut size));
        let mut answer = vec![<$ty>::default(); size / size_of::<$ty>()];
        check!($name($($arg,)* size, answer.as_mut_ptr().cast(), std::ptr::null_mut()));
        answer
    }};
}

pub fn text(bytes: Vec<u8>) -> String {
    CStr::from_bytes_with_nul(&bytes).unwrap().to_str().unwrap().to_owned()
}

pub fn devices(types: u64) -> Vec<Handle> {
    let (mut platforms, mut count) = ([null_mut(); 4], 0);
    check!(clGetPlatformIDs(4, platforms.as_mut_ptr(), &mut count));
    let of = |&platform: &Handle| {
        let (mut devices, mut count) = ([null_mut(); 8], 0);
        call!(clGetDeviceIDs(platform, types, 8, devices.as_mut_ptr(), &mut count));
        devices[..count as usize].to_vec()
    };
    platforms[..count as usize].iter().flat_map(of).collect()
}

/// A kernel argument.
#[derive(Clone, Copy)]
pub enum Arg {
    Int(i32),
    Object(Handle),
}

pub struct Host {
    pub context: Handle,
    pub device: Handle,
    messages: &'static Mutex<String>,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Sync for Host {}

impl Host {
    pub fn cpu() -> Self {
        Self::new(&devices(CL_DEVICE_TYPE_CPU))
    }

    pub fn fpga() -> Self {
        Self::new(&devices(CL_DEVICE_TYPE_ACCELERATOR)[..1])
    }

    pub fn new(devices: &[Handle]) -> Self {
        unsafe extern "C" fn listen(text: *const c_char, _: *const c_void, _: usize, messages: Handle) {
            // SAFETY: the text is a C string, and the other pointer is the one from below.
            unsafe { *(*messages.cast::<Mutex<String>>()).lock().unwrap() += &CStr::from_ptr(text).to_string_lossy() }
        }
        let messages: &Mutex<String> = Box::leak(Box::default());
        let data = std::ptr::from_ref(messages) as Handle;
        let context = create!(clCreateContext(null(), devices.len() as u32, devices.as_ptr(), Some(listen), data));
        Self { context: context.unwrap(), device: devices[0], messages }
    }

    /// What the context's callback has received since the last call.
    pub fn messages(&self) -> String {
        std::mem::take(&mut self.messages.lock().unwrap())
    }

    pub fn queue(&self) -> Handle {
        self.queue_with(0)
    }

    pub fn queue_with(&self, properties: u64) -> Handle {
        create!(clCreateCommandQueue(self.context, self.device, properties)).unwrap()
    }

    pub fn source(&self, source: &str) -> Handle {
        create!(clCreateProgramWithSource(self.context, 1, &mut source.as_ptr().cast(), &source.len())).unwrap()
    }

    /// The error is the code with the log.
    pub fn try_build(&self, program: Handle, options: &str) -> Result<Handle, (i32, String)> {
        let options = CString::new(options).unwrap();
        let code = call!(clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut()));
        if code == 0 { Ok(program) } else { Err((code, self.log(program))) }
    }

    pub fn log(&self, program: Handle) -> String {
        text(query!(clGetProgramBuildInfo(program, self.device, cl::CL_PROGRAM_BUILD_LOG) as u8))
    }

    pub fn build(&self, source: &str) -> Handle {
        self.try_build(self.source(source), "").unwrap_or_else(|(_, log)| panic!("{log}"))
    }

    /// Builds FPGA source, in which `AUTORUN` makes a single-work-item autorun kernel. Its lines keep their numbers.
    pub fn design(&self, source: &str) -> Handle {
        self.build(&in_dialect(source))
    }

    pub fn buffer(&self, values: &[i32]) -> Handle {
        create!(clCreateBuffer(self.context, cl::CL_MEM_COPY_HOST_PTR, size_of_val(values), values.as_ptr() as Handle))
            .unwrap()
    }

    pub fn pipe(&self, flags: u64, packets: u32) -> Handle {
        create!(clCreatePipe(self.context, flags, 4, packets, null())).unwrap()
    }

    pub fn read(&self, buffer: Handle) -> Vec<i32> {
        let size = query!(clGetMemObjectInfo(buffer, cl::CL_MEM_SIZE) as usize)[0];
        let mut values = vec![0; size / 4];
        enqueue!(clEnqueueReadBuffer(self.queue(), buffer, 1, 0, size, values.as_mut_ptr().cast())).unwrap();
        values
    }

    /// Enqueues one work-item on a queue of its own.
    pub fn start(&self, program: Handle, name: &str, args: &[Arg]) -> Handle {
        task(self.queue(), kernel(program, name, args))
    }

    /// Runs a kernel whose first argument is an output of `count` ints, and gives those.
    pub fn result(&self, program: Handle, name: &str, count: usize, args: &[Arg]) -> Vec<i32> {
        let out = self.buffer(&vec![-1; count]);
        assert_eq!(wait(self.start(program, name, &[&[Arg::Object(out)], args].concat())), 0, "{}", self.messages());
        self.read(out)
    }

    /// An extension function, of the type that the caller must get right.
    pub fn extension<F: Copy>(&self, name: &CStr) -> F {
        let platform = query!(clGetDeviceInfo(self.device, cl::CL_DEVICE_PLATFORM) as Handle)[0];
        let address = call!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
        assert!(!address.is_null(), "{name:?}");
        // SAFETY: `F` is a function pointer.
        unsafe { std::mem::transmute_copy(&address) }
    }
}

pub fn in_dialect(source: &str) -> String {
    let source = source.replace("AUTORUN", "__attribute__((max_global_work_dim(0), autorun))");
    format!("#pragma OPENCL EXTENSION cl_intel_channels : enable\n#line 1\n{source}")
}

pub fn kernel(program: Handle, name: &str, args: &[Arg]) -> Handle {
    let name = CString::new(name).unwrap();
    let kernel = create!(clCreateKernel(program, name.as_ptr())).unwrap();
    for (arg, index) in args.iter().zip(0..) {
        match arg {
            Arg::Int(value) => check!(clSetKernelArg(kernel, index, 4, std::ptr::from_ref(value).cast())),
            Arg::Object(handle) => check!(clSetKernelArg(kernel, index, 8, std::ptr::from_ref(handle).cast())),
        }
    }
    kernel
}

pub fn task(queue: Handle, kernel: Handle) -> Handle {
    enqueue!(clEnqueueTask(queue, kernel)).unwrap()
}

/// An empty `local` leaves the choice to the device.
pub fn launch(queue: Handle, kernel: Handle, global: &[usize], local: &[usize]) -> Result<Handle, i32> {
    let local = local.first().map_or(null(), std::ptr::from_ref);
    enqueue!(clEnqueueNDRangeKernel(queue, kernel, global.len() as u32, null(), global.as_ptr(), local))
}

pub fn wait(event: Handle) -> i32 {
    call!(clWaitForEvents(1, &event))
}

pub fn status(event: Handle) -> i32 {
    query!(clGetEventInfo(event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS) as i32)[0]
}

/// Polls, so that the runtime never sees the host wait.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
