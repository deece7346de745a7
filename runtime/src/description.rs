//! The limits and capabilities of each kind of device.

use std::sync::LazyLock;

use tandem_clc::Dialect;
pub use tandem_clc::SUB_GROUP_SIZES;

use crate::{os, settings};

pub struct Description {
    pub dialect: Dialect,
    pub max_group_size: u64,
    /// The most that a kernel may use.
    pub local_memory: u64,
    /// Extensions and `__opencl_c_*` features beyond those that all devices have.
    own_capabilities: &'static [&'static str],
}

pub static CPU: LazyLock<Description> = LazyLock::new(|| Description {
    dialect: Dialect::Standard,
    max_group_size: *settings::CPU_FORCE_MAX_WORK_GROUP_SIZE.get().expect("it has a default"),
    local_memory: reported_local_memory(),
    own_capabilities: &["cl_ext_device_fission", "cl_intel_device_partition_by_names", "cl_intel_exec_by_local_thread"],
});

/// Designs keep whole frames in on-chip memory and launch a range as one group, so the limits are generous.
pub static FPGA_EMULATOR: LazyLock<Description> = LazyLock::new(|| Description {
    dialect: Dialect::IntelFpga,
    max_group_size: 1 << 20,
    local_memory: reported_local_memory().max(64 << 20),
    own_capabilities: &["cl_intel_channels", "cl_intel_fpga_host_pipe", "cl_intel_program_scope_host_pipe"],
});

/// The compiler names the others.
const API_EXTENSIONS: &[&str] = &[
    "cl_khr_icd",
    "cl_khr_create_command_queue",
    "cl_khr_il_program",
    "cl_khr_image2d_from_buffer",
    "cl_intel_create_buffer_with_properties",
    "cl_intel_mem_channel_property",
    "cl_intel_unified_shared_memory",
];

/// Every buffer starts at a multiple of this: the size of a `long16`.
pub const BUFFER_ALIGNMENT: usize = 128;

/// Hosts size their work by this, so the emulator too reports what Intel's does.
pub fn reported_local_memory() -> u64 {
    *settings::CPU_FORCE_LOCAL_MEM_SIZE.get().expect("it has a default")
}

/// The size of the memory that all devices share.
pub fn global_memory() -> u64 {
    settings::CPU_FORCE_GLOBAL_MEM_SIZE.get().copied().unwrap_or(os::host().memory)
}

/// The size of the largest memory object.
pub fn max_allocation() -> u64 {
    let forced = settings::CPU_FORCE_MAX_MEM_ALLOC_SIZE.get().or(settings::CPU_FORCE_GLOBAL_MEM_SIZE.get());
    forced.copied().unwrap_or(os::host().memory / 2)
}

impl Description {
    /// The names of extensions and language features, each of which is a macro in kernels.
    pub fn capabilities(&self) -> impl Iterator<Item = &'static str> {
        // Functions on whole groups have room for the groups of the CPU device only.
        let fits = |name: &&&str| !self.is_fpga() || !name.contains("group");
        API_EXTENSIONS.iter().chain(tandem_clc::CAPABILITIES.iter().filter(fits)).chain(self.own_capabilities).copied()
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities().any(|name| name == capability)
    }

    pub fn is_fpga(&self) -> bool {
        self.dialect == Dialect::IntelFpga
    }
}
