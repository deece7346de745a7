//! The dispatch table and the extension functions.
//!
//! Neither holds an exported symbol, which the dynamic linker might bind to the loader's function of the same name.

use opencl_sys::cl_icd::_cl_icd_dispatch;

use crate::api::{
    build, context, device, device_info, event, host_access, image, image_creation, image_transfer, kernel,
    kernel_info, launch, memory, partition, pipe, platform, program, queue, sampler, svm, transfer, usm,
};
use crate::export::export;
use crate::handle::{Raw, release, retain};
use crate::registration;

macro_rules! table {
    ($($name:ident: $ending:ident $(, $function:expr)?;)*) => {
        _cl_icd_dispatch { $($name: Some(export!($name, $ending $(, $function)?)),)* clGetKernelSuggestedLocalWorkSize: 0 }
    };
}

/// Loaders call through every slot unchecked.
pub fn table() -> &'static _cl_icd_dispatch {
    static TABLE: std::sync::LazyLock<_cl_icd_dispatch> = std::sync::LazyLock::new(|| {
        table! {
            clBuildProgram: Status, build::build;
            clGetProgramBuildInfo: Query, build::info;
            clCompileProgram: Status, build::compile;
            clLinkProgram: Attempt, build::link;
            clCreateContext: Create, context::create;
            clCreateContextFromType: Create, context::create_from_type;
            clRetainContext: Status, retain::<context::Context>;
            clReleaseContext: Status, release::<context::Context>;
            clGetContextInfo: Query, context::info;
            clSetContextDestructorCallback: Status, context::set_destructor;
            clRetainDeviceEXT: Status, device::retain;
            clReleaseDeviceEXT: Status, device::release;
            clCreateSubDevices: Status, partition::create;
            clCreateSubDevicesEXT: Status, partition::create_ext;
            clRetainDevice: Status, device::retain;
            clReleaseDevice: Status, device::release;
            clGetDeviceAndHostTimer: Status, device::timers;
            clGetHostTimer: Status, device::host_timer;
            clGetDeviceInfo: Query, device_info::info;
            clWaitForEvents: Status, event::wait;
            clGetEventInfo: Query, event::info;
            clRetainEvent: Status, retain::<event::Event>;
            clReleaseEvent: Status, release::<event::Event>;
            clGetEventProfilingInfo: Query, event::profiling_info;
            clSetEventCallback: Status, event::set_callback;
            clCreateUserEvent: Create, event::create_user;
            clSetUserEventStatus: Status, event::set_user_status;
            clGetSupportedImageFormats: Status, image::supported_formats;
            clCreateImage: Create, image_creation::create;
            clCreateImage2D: Create, image_creation::create_plane;
            clCreateImage3D: Create, image_creation::create_volume;
            clCreateImageWithProperties: Create, image_creation::create_with_properties;
            clGetImageInfo: Query, image::info;
            clEnqueueReadImage: Enqueue, image_transfer::read;
            clEnqueueWriteImage: Enqueue, image_transfer::write;
            clEnqueueCopyImage: Enqueue, image_transfer::copy;
            clEnqueueCopyImageToBuffer: Enqueue, image_transfer::copy_to_buffer;
            clEnqueueCopyBufferToImage: Enqueue, image_transfer::copy_from_buffer;
            clEnqueueFillImage: Enqueue, image_transfer::fill;
            clEnqueueMapImage: Create, image_transfer::map;
            clCreateSampler: Create, sampler::create;
            clCreateSamplerWithProperties: Create, sampler::create_with_properties;
            clRetainSampler: Status, retain::<sampler::Sampler>;
            clReleaseSampler: Status, release::<sampler::Sampler>;
            clGetSamplerInfo: Query, sampler::info;
            clGetKernelSubGroupInfo: Status, kernel_info::sub_group_info;
            clGetKernelSubGroupInfoKHR: Status, kernel_info::sub_group_info;
            clCreateKernel: Create, kernel::create;
            clCreateKernelsInProgram: Status, kernel::create_all;
            clRetainKernel: Status, retain::<kernel::Kernel>;
            clReleaseKernel: Status, release::<kernel::Kernel>;
            clSetKernelArg: Status, kernel::set_arg;
            clGetKernelInfo: Query, kernel_info::info;
            clGetKernelWorkGroupInfo: Query, kernel_info::group_info;
            clGetKernelArgInfo: Query, kernel_info::arg_info;
            clSetKernelArgSVMPointer: Status, kernel::set_pointer_arg;
            clSetKernelExecInfo: Status, kernel::set_exec_info;
            clCloneKernel: Create, kernel::clone;
            clEnqueueNDRangeKernel: Enqueue, launch::nd_range;
            clEnqueueTask: Enqueue, launch::task;
            clEnqueueNativeKernel: Enqueue, launch::native;
            clCreateBuffer: Create, memory::create_buffer;
            clRetainMemObject: Status, retain::<memory::Memory>;
            clReleaseMemObject: Status, release::<memory::Memory>;
            clGetMemObjectInfo: Query, memory::info;
            clCreateSubBuffer: Create, memory::create_sub_buffer;
            clSetMemObjectDestructorCallback: Status, memory::set_destructor;
            clCreateBufferWithProperties: Create, memory::create_buffer_with_properties;
            clCreatePipe: Create, pipe::create;
            clGetPipeInfo: Query, pipe::info;
            clGetPlatformInfo: Query, platform::info;
            clGetDeviceIDs: Status, platform::device_ids;
            clGetExtensionFunctionAddress: Pointer, platform::any_extension_function;
            clUnloadPlatformCompiler: Status, platform::unload_compiler;
            clGetExtensionFunctionAddressForPlatform: Pointer, platform::extension_function;
            clCreateProgramWithSource: Create, program::create_with_source;
            clCreateProgramWithIL: Create, program::create_with_il;
            clSetProgramSpecializationConstant: Status, program::specialize;
            clCreateProgramWithBinary: Create, program::create_with_binary;
            clRetainProgram: Status, retain::<program::Program>;
            clReleaseProgram: Status, release::<program::Program>;
            clGetProgramInfo: Query, program::info;
            clCreateProgramWithBuiltInKernels: Create, program::create_with_built_in_kernels;
            clCreateCommandQueue: Create, queue::create;
            clRetainCommandQueue: Status, retain::<queue::Queue>;
            clReleaseCommandQueue: Status, release::<queue::Queue>;
            clGetCommandQueueInfo: Query, queue::info;
            clFlush: Status, queue::flush;
            clFinish: Status, queue::finish;
            clEnqueueMarker: Status, queue::old_marker;
            clEnqueueWaitForEvents: Status, queue::old_wait;
            clEnqueueBarrier: Status, queue::old_barrier;
            clEnqueueMarkerWithWaitList: Enqueue, queue::marker;
            clEnqueueBarrierWithWaitList: Enqueue, queue::barrier;
            clCreateCommandQueueWithProperties: Create, queue::create_with_properties;
            clGetPlatformIDs: Status, registration::platform_ids::<{ registration::CORE }>;
            clSVMAlloc: Pointer, svm::allocate;
            clSVMFree: Silent, svm::free;
            clEnqueueSVMFree: Enqueue, svm::enqueue_free;
            clEnqueueSVMMemcpy: Enqueue, svm::copy;
            clEnqueueSVMMemFill: Enqueue, svm::fill;
            clEnqueueSVMMap: Enqueue, svm::map;
            clEnqueueSVMUnmap: Enqueue, svm::unmap;
            clEnqueueSVMMigrateMem: Enqueue, svm::migrate;
            clEnqueueReadBuffer: Enqueue, transfer::read;
            clEnqueueWriteBuffer: Enqueue, transfer::write;
            clEnqueueCopyBuffer: Enqueue, transfer::copy;
            clEnqueueMapBuffer: Create, transfer::map;
            clEnqueueUnmapMemObject: Status, transfer::unmap;
            clEnqueueReadBufferRect: Enqueue, transfer::read_rect;
            clEnqueueWriteBufferRect: Enqueue, transfer::write_rect;
            clEnqueueCopyBufferRect: Enqueue, transfer::copy_rect;
            clEnqueueFillBuffer: Enqueue, transfer::fill;
            clEnqueueMigrateMemObjects: Enqueue, transfer::migrate;
            clUnloadCompiler: Status, || Ok(());
            clSetCommandQueueProperty: Absent;
            clCreateFromGLBuffer: Absent;
            clCreateFromGLTexture2D: Absent;
            clCreateFromGLTexture3D: Absent;
            clCreateFromGLRenderbuffer: Absent;
            clGetGLObjectInfo: Absent;
            clGetGLTextureInfo: Absent;
            clEnqueueAcquireGLObjects: Absent;
            clEnqueueReleaseGLObjects: Absent;
            clGetGLContextInfoKHR: Absent;
            clGetDeviceIDsFromD3D10KHR: Absent;
            clCreateFromD3D10BufferKHR: Absent;
            clCreateFromD3D10Texture2DKHR: Absent;
            clCreateFromD3D10Texture3DKHR: Absent;
            clEnqueueAcquireD3D10ObjectsKHR: Absent;
            clEnqueueReleaseD3D10ObjectsKHR: Absent;
            clCreateEventFromGLsyncKHR: Absent;
            clCreateFromGLTexture: Absent;
            clGetDeviceIDsFromD3D11KHR: Absent;
            clCreateFromD3D11BufferKHR: Absent;
            clCreateFromD3D11Texture2DKHR: Absent;
            clCreateFromD3D11Texture3DKHR: Absent;
            clCreateFromDX9MediaSurfaceKHR: Absent;
            clEnqueueAcquireD3D11ObjectsKHR: Absent;
            clEnqueueReleaseD3D11ObjectsKHR: Absent;
            clGetDeviceIDsFromDX9MediaAdapterKHR: Absent;
            clEnqueueAcquireDX9MediaSurfacesKHR: Absent;
            clEnqueueReleaseDX9MediaSurfacesKHR: Absent;
            clCreateFromEGLImageKHR: Absent;
            clEnqueueAcquireEGLObjectsKHR: Absent;
            clEnqueueReleaseEGLObjectsKHR: Absent;
            clCreateEventFromEGLSyncKHR: Absent;
            clSetDefaultDeviceCommandQueue: Absent;
            clSetProgramReleaseCallback: Absent;
        }
    });
    &TABLE
}

/// Null for a name that we do not know.
pub fn extension_function(name: &str) -> Raw {
    macro_rules! find {
        ($($name:ident as $ty:ty: $ending:ident, $function:expr;)*) => {
            match name {
                $(stringify!($name) => {
                    let function: $ty = Some(export!($name, $ending, $function));
                    function.map_or(Raw::default(), |function| function as Raw)
                })*
                _ => Raw::default(),
            }
        };
    }
    use opencl_sys as cl;
    find! {
        clGetPlatformInfo as cl::cl_icd::clGetPlatformInfo_t: Query, platform::info;
        clCreateCommandQueueWithPropertiesKHR as cl::clCreateCommandQueueWithPropertiesKHR_t: Create, queue::create_with_properties;
        clCreateBufferWithPropertiesINTEL as cl::clCreateBufferWithPropertiesINTEL_t: Create, memory::create_buffer_with_properties;
        clCreateProgramWithILKHR as cl::clCreateProgramWithILKHR_t: Create, program::create_with_il;
        clSetProgramSpecializationConstant as cl::cl_icd::clSetProgramSpecializationConstant_t: Status, program::specialize;
        clGetKernelSubGroupInfoKHR as cl::cl_icd::clGetKernelSubGroupInfo_t: Status, kernel_info::sub_group_info;

        clCreateSubDevicesEXT as partition::ExtensionCall: Status, partition::create_ext;
        clRetainDeviceEXT as cl::cl_icd::clRetainDevice_t: Status, device::retain;
        clReleaseDeviceEXT as cl::cl_icd::clReleaseDevice_t: Status, device::release;

        clHostMemAllocINTEL as cl::clHostMemAllocINTEL_t: Create, usm::allocate_host;
        clDeviceMemAllocINTEL as cl::clDeviceMemAllocINTEL_t: Create, usm::allocate_device;
        clSharedMemAllocINTEL as cl::clSharedMemAllocINTEL_t: Create, usm::allocate_shared;
        clMemFreeINTEL as cl::clMemFreeINTEL_t: Status, svm::free;
        clMemBlockingFreeINTEL as cl::clMemBlockingFreeINTEL_t: Status, usm::blocking_free;
        clGetMemAllocInfoINTEL as cl::clGetMemAllocInfoINTEL_t: Query, usm::info;
        clSetKernelArgMemPointerINTEL as cl::clSetKernelArgMemPointerINTEL_t: Status, kernel::set_pointer_arg;
        clEnqueueMemFillINTEL as cl::clEnqueueMemFillINTEL_t: Enqueue, usm::fill;
        clEnqueueMemsetINTEL as cl::clEnqueueMemsetINTEL_t: Enqueue, usm::set;
        clEnqueueMemcpyINTEL as cl::clEnqueueMemcpyINTEL_t: Enqueue, usm::copy;
        clEnqueueMigrateMemINTEL as cl::clEnqueueMigrateMemINTEL_t: Enqueue, usm::migrate;
        clEnqueueMemAdviseINTEL as cl::clEnqueueMemAdviseINTEL_t: Enqueue, usm::advise;

        clEnqueueReadHostPipeINTEL as cl::clEnqueueReadHostPipeINTEL_t: Enqueue, host_access::read_pipe;
        clEnqueueWriteHostPipeINTEL as cl::clEnqueueWriteHostPipeINTEL_t: Enqueue, host_access::write_pipe;
        clEnqueueReadGlobalVariableINTEL as host_access::VariableCall: Enqueue, host_access::read_variable;
        clEnqueueWriteGlobalVariableINTEL as host_access::VariableCall: Enqueue, host_access::write_variable;
        clGetDeviceGlobalVariablePointerINTEL as host_access::VariablePointerCall: Status, host_access::variable_pointer;

        clReadPipeIntelFPGA as pipe::Transfer: Status, pipe::read;
        clWritePipeIntelFPGA as pipe::Transfer: Status, pipe::write;
        clMapHostPipeIntelFPGA as pipe::Map: Create, pipe::map;
        clUnmapHostPipeIntelFPGA as pipe::Unmap: Status, pipe::unmap;
    }
}
