//! Samplers.

use std::sync::Arc;

use opencl_sys as cl;
use tandem_runtime::{self as runtime, Code, Result, bail, ensure};

use super::context::Context;
use crate::ffi::{self, In};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

pub struct Sampler {
    context: Ref<Context>,
    normalized: bool,
    addressing: u32,
    filter: u32,
    properties: Vec<u64>,
}

impl Kind for Sampler {
    const NAME: &str = "sampler";
    const INVALID: Code = Code::InvalidSampler;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.context.inner)
    }
}

impl Sampler {
    /// As OpenCL C's `CLK_` constants spell it.
    pub fn bits(&self) -> u32 {
        u32::from(self.normalized)
            | (self.addressing - cl::CL_ADDRESS_NONE) << 1
            | 0x10 << (self.filter - cl::CL_FILTER_NEAREST)
    }

    fn publish(self) -> Result<Raw> {
        let Self { addressing, filter, .. } = self;
        ensure!(
            (cl::CL_ADDRESS_NONE..=cl::CL_ADDRESS_MIRRORED_REPEAT).contains(&addressing),
            InvalidValue,
            "{addressing:#x} is no addressing mode"
        );
        ensure!(
            matches!(filter, cl::CL_FILTER_NEAREST | cl::CL_FILTER_LINEAR),
            InvalidValue,
            "{filter:#x} is no filter"
        );
        Object::create(self)
    }
}

pub fn create(context: Handle<Context>, normalized: bool, addressing: u32, filter: u32) -> Result<Raw> {
    Sampler { context: context.get()?.share(), normalized, addressing, filter, properties: Vec::new() }.publish()
}

pub fn create_with_properties(context: Handle<Context>, properties: In<u64>) -> Result<Raw> {
    let (context, properties) = (context.get()?.share(), properties.terminated(2).to_vec());
    let pairs = ffi::properties(&properties, Code::InvalidValue)?;
    let mut sampler = Sampler {
        context,
        normalized: true,
        addressing: cl::CL_ADDRESS_CLAMP,
        filter: cl::CL_FILTER_NEAREST,
        properties,
    };
    for (name, value) in pairs {
        match (u32::try_from(name), u32::try_from(value)) {
            (Ok(cl::CL_SAMPLER_NORMALIZED_COORDS), Ok(value @ (0 | 1))) => sampler.normalized = value == 1,
            (Ok(cl::CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => sampler.addressing = value,
            (Ok(cl::CL_SAMPLER_FILTER_MODE), Ok(value)) => sampler.filter = value,
            _ => bail!(InvalidValue, "property {name:#x} with the value {value:#x} is not supported"),
        }
    }
    sampler.publish()
}

pub fn info(sampler: Handle<Sampler>, name: u32) -> Result<Info> {
    let sampler = sampler.get()?;
    Ok(match name {
        cl::CL_SAMPLER_REFERENCE_COUNT => sampler.references().into(),
        cl::CL_SAMPLER_CONTEXT => sampler.context.raw().into(),
        cl::CL_SAMPLER_NORMALIZED_COORDS => sampler.normalized.into(),
        cl::CL_SAMPLER_ADDRESSING_MODE => sampler.addressing.into(),
        cl::CL_SAMPLER_FILTER_MODE => sampler.filter.into(),
        cl::CL_SAMPLER_PROPERTIES => Info::list(sampler.properties.iter().copied()),
        _ => return Info::unknown(name),
    })
}
