//! `clGetDeviceInfo`.

use opencl_sys as cl;
use tandem_runtime::description::{
    BUFFER_ALIGNMENT, SUB_GROUP_SIZES, global_memory, max_allocation, reported_local_memory,
};
use tandem_runtime::{Result, Spirv, os};
use tandem_shim::DeviceKind;

use super::device::Device;
use super::platform::{RELEASE, extensions};
use super::{image, partition};
use crate::handle::{Handle, Object};
use crate::info::{Info, version};

/// Of constant buffers, and of images and samplers.
const MAX_ARGUMENTS: u32 = 480;

/// The queries of `cl_ext_float_atomics`, and the bits for those operations on global and local memory.
const SINGLE_FP_ATOMIC_CAPABILITIES: u32 = 0x4231;
const DOUBLE_FP_ATOMIC_CAPABILITIES: u32 = 0x4232;
const HALF_FP_ATOMIC_CAPABILITIES: u32 = 0x4233;
const FP_ATOMIC_ADD_MIN_MAX: u64 = 0b110 << 16 | 0b110;

/// SVM and USM each have four capabilities.
const ALL_SHARING: u64 = 0b1111;

pub fn info(device: Handle<Device>, name: u32) -> Result<Info> {
    let device = device.get()?;
    let topics = [identity, partition::info, execution, arithmetic, memory, images, language];
    topics.into_iter().find_map(|topic| topic(device, name)).map_or_else(|| Info::unknown(name), Ok)
}

fn identity(device: &Object<Device>, name: u32) -> Option<Info> {
    let identity = device.platform.identity;
    Some(match name {
        cl::CL_DEVICE_TYPE => device.device_type().into(),
        cl::CL_DEVICE_NAME if device.kind == DeviceKind::Cpu => os::processor().name.as_str().into(),
        cl::CL_DEVICE_NAME => identity.emulator_name.into(),
        cl::CL_DEVICE_VENDOR => identity.vendor.into(),
        cl::CL_DEVICE_VENDOR_ID => identity.vendor_ids[device.kind as usize].into(),
        cl::CL_DEVICE_PLATFORM => device.platform.raw().into(),
        cl::CL_DRIVER_VERSION if identity.driver_prefix.is_empty() => {
            concat!(env!("CARGO_PKG_VERSION"), " (Tandem)").into()
        }
        cl::CL_DRIVER_VERSION => format!("{}({RELEASE})", identity.driver_prefix).into(),
        cl::CL_DEVICE_PROFILE => "FULL_PROFILE".into(),
        cl::CL_DEVICE_VERSION => format!("OpenCL 3.0 {RELEASE}").into(),
        cl::CL_DEVICE_NUMERIC_VERSION => version(3, 0).into(),
        // The value for a device that is not certified.
        cl::CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => "v0000-01-01-00".into(),
        cl::CL_DEVICE_AVAILABLE | cl::CL_DEVICE_ENDIAN_LITTLE => true.into(),
        cl::CL_DEVICE_MAX_CLOCK_FREQUENCY => os::processor().megahertz.into(),
        _ => return None,
    })
}

/// Work-items run in the lanes of vectors of 32-bit values.
pub fn group_size_multiple() -> usize {
    os::processor().vector_bytes as usize / 4
}

fn execution(device: &Object<Device>, name: u32) -> Option<Info> {
    let group = device.description().max_group_size as usize;
    Some(match name {
        cl::CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        cl::CL_DEVICE_MAX_WORK_GROUP_SIZE => group.into(),
        cl::CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::list([group; 3]),
        cl::CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => group_size_multiple().into(),
        cl::CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT | cl::CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => true.into(),
        cl::CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            (if device.description().has("cl_khr_subgroups") { group as u32 } else { 0 }).into()
        }
        cl::CL_DEVICE_SUB_GROUP_SIZES_INTEL => Info::list(SUB_GROUP_SIZES.iter().map(|&size| size as usize)),
        cl::CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => device.description().has("cl_khr_subgroups").into(),
        cl::CL_DEVICE_MAX_PARAMETER_SIZE => 4096usize.into(),
        cl::CL_DEVICE_PRINTF_BUFFER_SIZE => (1usize << 20).into(),
        cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1usize.into(),
        cl::CL_DEVICE_EXECUTION_CAPABILITIES => (cl::CL_EXEC_KERNEL | cl::CL_EXEC_NATIVE_KERNEL).into(),
        cl::CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => super::queue::supported(device).into(),
        cl::CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES | cl::CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => 0u64.into(),
        cl::CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | cl::CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | cl::CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | cl::CL_DEVICE_MAX_ON_DEVICE_EVENTS => 0u32.into(),
        _ => return None,
    })
}

fn arithmetic(device: &Object<Device>, name: u32) -> Option<Info> {
    let lanes = |bytes: u32| Info::from((os::processor().vector_bytes / bytes).min(16));
    let has_half = device.description().has("cl_khr_fp16");
    let nearest = cl::CL_FP_DENORM | cl::CL_FP_INF_NAN | cl::CL_FP_ROUND_TO_NEAREST | cl::CL_FP_FMA;
    Some(match name {
        // Kernels are vectorized across work-items, so they gain nothing from vector types.
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => 1u32.into(),
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => has_half.into(),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => lanes(1),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => lanes(2),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => lanes(4),
        cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => lanes(8),
        cl::CL_DEVICE_HALF_FP_CONFIG => (if has_half { nearest & !cl::CL_FP_FMA } else { 0 }).into(),
        cl::CL_DEVICE_SINGLE_FP_CONFIG => (nearest | cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT).into(),
        SINGLE_FP_ATOMIC_CAPABILITIES | DOUBLE_FP_ATOMIC_CAPABILITIES => FP_ATOMIC_ADD_MIN_MAX.into(),
        HALF_FP_ATOMIC_CAPABILITIES => 0u64.into(),
        cl::CL_DEVICE_DOUBLE_FP_CONFIG => (nearest | cl::CL_FP_ROUND_TO_ZERO | cl::CL_FP_ROUND_TO_INF).into(),
        _ => return None,
    })
}

fn memory(_: &Object<Device>, name: u32) -> Option<Info> {
    let orders =
        cl::CL_DEVICE_ATOMIC_ORDER_RELAXED | cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL | cl::CL_DEVICE_ATOMIC_ORDER_SEQ_CST;
    let scopes = cl::CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | cl::CL_DEVICE_ATOMIC_SCOPE_DEVICE
        | cl::CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
    Some(match name {
        cl::CL_DEVICE_ADDRESS_BITS | cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => 64u32.into(),
        cl::CL_DEVICE_GLOBAL_MEM_SIZE => global_memory().into(),
        cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE => max_allocation().into(),
        cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN => (8 * BUFFER_ALIGNMENT as u32).into(),
        cl::CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => (BUFFER_ALIGNMENT as u32).into(),
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => cl::CL_READ_WRITE_CACHE.into(),
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => os::processor().cache_bytes.into(),
        cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => (128u64 << 10).into(),
        cl::CL_DEVICE_MAX_CONSTANT_ARGS => MAX_ARGUMENTS.into(),
        cl::CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | cl::CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            (1usize << 20).into()
        }
        cl::CL_DEVICE_LOCAL_MEM_TYPE => cl::CL_GLOBAL.into(),
        cl::CL_DEVICE_LOCAL_MEM_SIZE => reported_local_memory().into(),
        cl::CL_DEVICE_ERROR_CORRECTION_SUPPORT => false.into(),
        cl::CL_DEVICE_HOST_UNIFIED_MEMORY => true.into(),
        cl::CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => (orders | scopes).into(),
        cl::CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => (orders | scopes | cl::CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM).into(),
        cl::CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT..=cl::CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => {
            0u32.into()
        }
        // Devices use the host's memory as the host does, so every capability of both kinds of sharing holds.
        cl::CL_DEVICE_SVM_CAPABILITIES
        | cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            ALL_SHARING.into()
        }
        cl::CL_DEVICE_PIPE_SUPPORT => true.into(),
        cl::CL_DEVICE_MAX_PIPE_ARGS => MAX_ARGUMENTS.into(),
        cl::CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => 256u32.into(),
        cl::CL_DEVICE_PIPE_MAX_PACKET_SIZE => super::pipe::MAX_PACKET_SIZE.into(),
        _ => return None,
    })
}

fn images(_: &Object<Device>, name: u32) -> Option<Info> {
    Some(match name {
        cl::CL_DEVICE_IMAGE_SUPPORT => true.into(),
        cl::CL_DEVICE_MAX_READ_IMAGE_ARGS
        | cl::CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | cl::CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        | cl::CL_DEVICE_MAX_SAMPLERS => MAX_ARGUMENTS.into(),
        cl::CL_DEVICE_IMAGE_PITCH_ALIGNMENT | cl::CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => 1u32.into(),
        cl::CL_DEVICE_IMAGE2D_MAX_WIDTH | cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT => image::MAX_PLANE.into(),
        cl::CL_DEVICE_IMAGE3D_MAX_WIDTH..=cl::CL_DEVICE_IMAGE3D_MAX_DEPTH | cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => {
            image::MAX_VOLUME.into()
        }
        cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => image::MAX_BUFFER.into(),
        _ => return None,
    })
}

fn language(device: &Object<Device>, name: u32) -> Option<Info> {
    let description = device.description();
    let features = description.capabilities().filter(|name| name.starts_with("__opencl_c_"));
    let extensions = extensions(description.capabilities());
    Some(match name {
        cl::CL_DEVICE_COMPILER_AVAILABLE | cl::CL_DEVICE_LINKER_AVAILABLE => true.into(),
        cl::CL_DEVICE_OPENCL_C_VERSION => format!("OpenCL C 1.2 {RELEASE}").into(),
        cl::CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            Info::versioned([(1, 0), (1, 1), (1, 2), (3, 0)].map(|(major, minor)| ("OpenCL C", version(major, minor))))
        }
        cl::CL_DEVICE_OPENCL_C_FEATURES => Info::versioned(features.map(|name| (name, version(3, 0)))),
        cl::CL_DEVICE_EXTENSIONS => Vec::from_iter(extensions).join(" ").into(),
        cl::CL_DEVICE_EXTENSIONS_WITH_VERSION => Info::versioned(extensions.map(|name| (name, version(1, 0)))),
        cl::CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => description.has("__opencl_c_generic_address_space").into(),
        cl::CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            description.has("__opencl_c_work_group_collective_functions").into()
        }
        cl::CL_DEVICE_IL_VERSION => {
            Spirv::VERSIONS.map(|(major, minor)| format!("SPIR-V_{major}.{minor}")).join(" ").into()
        }
        cl::CL_DEVICE_ILS_WITH_VERSION => {
            Info::versioned(Spirv::VERSIONS.map(|(major, minor)| ("SPIR-V", version(major.into(), minor.into()))))
        }
        cl::CL_DEVICE_BUILT_IN_KERNELS => "".into(),
        cl::CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::EMPTY,
        _ => return None,
    })
}
