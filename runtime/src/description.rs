//! The limits and capabilities of each kind of device.

use tandem_clc::Dialect;
pub use tandem_clc::SUB_GROUP_SIZES;

use crate::os;

pub struct Description {
    pub dialect: Dialect,
    pub max_group_size: u64,
    pub local_memory: u64,
    /// Extensions and `__opencl_c_*` features beyond those that all devices have.
    own_capabilities: &'static [&'static str],
}

pub static CPU: Description =
    Description { dialect: Dialect::Standard, max_group_size: 8192, local_memory: 256 << 10, own_capabilities: &[] };

/// Designs keep whole frames in on-chip memory and launch a range as one group, so the limits are generous.
pub static FPGA_EMULATOR: Description = Description {
    dialect: Dialect::IntelFpga,
    max_group_size: 1 << 20,
    local_memory: 64 << 20,
    own_capabilities: &["cl_intel_channels", "cl_intel_fpga_host_pipe"],
};

const COMMON_CAPABILITIES: &[&str] = &[
    "cl_khr_icd",
    "cl_khr_byte_addressable_store",
    "cl_khr_create_command_queue",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_intel_create_buffer_with_properties",
    "cl_intel_mem_channel_property",
    "cl_intel_unified_shared_memory",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_int64",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
];

/// Every buffer starts at a multiple of this: the size of a `long16`.
pub const BUFFER_ALIGNMENT: usize = 128;

/// The size of the largest memory object.
pub fn max_allocation() -> u64 {
    os::host().memory / 2
}

impl Description {
    /// The names of extensions and language features, each of which is a macro in kernels.
    pub fn capabilities(&self) -> impl Iterator<Item = &'static str> {
        COMMON_CAPABILITIES.iter().chain(self.own_capabilities).copied()
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities().any(|name| name == capability)
    }

    pub fn is_fpga(&self) -> bool {
        self.dialect == Dialect::IntelFpga
    }
}
