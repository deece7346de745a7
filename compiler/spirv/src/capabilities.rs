//! The capabilities that a module may declare.

use spirv::Capability as C;

use crate::Result;

/// `GlobalVariableDecorationsINTEL`, which DPC++ declares but Khronos never registered.
const GLOBAL_VARIABLE_DECORATIONS: u32 = 6146;

#[rustfmt::skip]
const SUPPORTED: &[C] = &[
    // The core.
    C::Addresses, C::Linkage, C::Kernel, C::Vector16, C::Float16Buffer, C::Float16, C::Float64, C::Int8, C::Int16,
    C::Int64, C::Int64Atomics, C::GenericPointer, C::Groups, C::Pipes, C::PipeStorage, C::SubgroupDispatch,
    C::ImageBasic, C::ImageReadWrite, C::LiteralSampler, C::Sampled1D, C::Image1D, C::SampledBuffer, C::ImageBuffer,
    C::GroupNonUniform, C::GroupNonUniformVote, C::GroupNonUniformArithmetic, C::GroupNonUniformBallot,
    C::GroupNonUniformShuffle, C::GroupNonUniformShuffleRelative,
    // Extensions with instructions.
    C::AtomicFloat16AddEXT, C::AtomicFloat32AddEXT, C::AtomicFloat64AddEXT, C::AtomicFloat16MinMaxEXT,
    C::AtomicFloat32MinMaxEXT, C::AtomicFloat64MinMaxEXT, C::BitInstructions, C::ExpectAssumeKHR,
    C::GroupUniformArithmeticKHR, C::SubgroupShuffleINTEL, C::SubgroupBufferBlockIOINTEL, C::VectorAnyINTEL,
    C::LongCompositesINTEL, C::BlockingPipesALTERA, C::IOPipesALTERA, C::FPGARegALTERA, C::USMStorageClassesALTERA,
    C::ArbitraryPrecisionIntegersALTERA, C::ArbitraryPrecisionFixedPointALTERA,
    C::ArbitraryPrecisionFloatingPointALTERA, C::TaskSequenceALTERA, C::FunctionPointersINTEL,
    C::IndirectReferencesINTEL, C::GlobalVariableHostAccessINTEL,
    // Hints.
    C::OptNoneEXT, C::FPFastMathModeINTEL, C::FPMaxErrorINTEL, C::MemoryAccessAliasingINTEL, C::DebugInfoModuleINTEL,
    C::CacheControlsINTEL, C::RegisterLimitsINTEL, C::RuntimeAlignedAttributeALTERA, C::UnstructuredLoopControlsINTEL,
    C::KernelAttributesINTEL, C::FPGAKernelAttributesINTEL, C::FPGAKernelAttributesv2INTEL, C::LoopFuseALTERA,
    C::FPGALoopControlsALTERA, C::FPGAMemoryAttributesALTERA, C::FPGAMemoryAccessesALTERA, C::FPGADSPControlALTERA,
    C::FPGAClusterAttributesALTERA, C::FPGAClusterAttributesV2ALTERA, C::FPGAInvocationPipeliningAttributesALTERA,
    C::FPGABufferLocationALTERA, C::FPGALatencyControlALTERA, C::FPGAArgumentInterfacesALTERA,
    C::GlobalVariableFPGADecorationsALTERA,
];

pub fn check(number: u32) -> Result {
    match C::from_u32(number) {
        Some(capability) if SUPPORTED.contains(&capability) => Ok(()),
        Some(capability) => Err(format!("capability {capability:?} is not supported")),
        None if number == GLOBAL_VARIABLE_DECORATIONS => Ok(()),
        None => Err(format!("capability {number} is unknown")),
    }
}
