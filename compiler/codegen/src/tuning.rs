//! Choices that depend on how fast a processor's instructions are. Any of them gives code that every processor runs.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// Whether gather and scatter instructions beat moving lanes one by one. Gathers of 64 bytes always do.
    pub fast_gather: bool,
    /// Whether AVX2's masked store is so fast that a full mask needs no path of its own.
    pub fast_masked_store: bool,
    pub ceiling: Ceiling,
}

/// The newest of the host's instructions that Cranelift may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ceiling {
    Sse42,
    Avx,
    Host,
}

impl Tuning {
    /// AMD's processors run gathers and AVX2's masked stores from microcode.
    pub fn host() -> Self {
        static IS_INTEL: LazyLock<bool> = LazyLock::new(is_intel);
        Self { fast_gather: *IS_INTEL, fast_masked_store: *IS_INTEL, ceiling: Ceiling::Host }
    }
}

#[cfg(target_arch = "x86_64")]
fn is_intel() -> bool {
    std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu"
}

#[cfg(not(target_arch = "x86_64"))]
fn is_intel() -> bool {
    false
}
