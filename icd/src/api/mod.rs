//! The API's functions, by the object that they concern.

// The lists of arguments are OpenCL's.
#![allow(clippy::too_many_arguments)]

pub mod build;
pub mod context;
pub mod device;
pub mod device_info;
pub mod event;
pub mod host_access;
pub mod image;
pub mod image_creation;
pub mod image_transfer;
pub mod kernel;
pub mod kernel_info;
pub mod launch;
pub mod memory;
pub mod partition;
pub mod pipe;
pub mod platform;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod svm;
pub mod texel;
pub mod transfer;
pub mod usm;
