//! What passes may assume about a kernel's surroundings.

use tandem_ir::{Kernel, Module, ParamKind, Space};

/// Objects below this size are reached with 32-bit offsets.
pub const SMALL_OBJECT: u64 = 1 << 30;

/// Global ids and sizes up to this are computed with in 32 bits. The slack covers the idle lanes of a last vector.
pub const SMALL_RANGE: u64 = (1 << 31) - 1024;

/// What is known about a pointer parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pointee {
    pub space: Option<Space>,
    /// Whatever is written through this parameter or another is reached through only one of the two.
    pub exclusive: bool,
    /// The object is smaller than [`SMALL_OBJECT`].
    pub small: bool,
}

pub struct Facts<'m> {
    pub module: &'m Module,
    /// One for each entry parameter, as far as anything is known.
    pub pointees: Vec<Pointee>,
    /// Local ids are below these.
    pub local_id_limits: [u64; 3],
    /// Global ids and sizes are at most [`SMALL_RANGE`].
    pub small_range: bool,
    /// Results will have left the caches before anything reads them.
    pub outgrows_caches: bool,
    /// A store that may lie outside its array stays even if nothing reads the array, so that a check can find it.
    pub keeps_stray_stores: bool,
}

impl<'m> Facts<'m> {
    /// What holds in any function.
    pub fn general(module: &'m Module) -> Self {
        Self {
            module,
            pointees: Vec::new(),
            local_id_limits: [SMALL_RANGE; 3],
            small_range: false,
            outgrows_caches: false,
            keeps_stray_stores: false,
        }
    }

    /// What holds in every launch of a kernel.
    pub fn of_kernel(module: &'m Module, kernel: &Kernel) -> Self {
        let pointees = kernel.params.iter().map(|param| {
            let (space, is_own) = match param.kind {
                ParamKind::Pointer(space) => (Some(space), space == Space::Local),
                ParamKind::Bytes { .. } => (Some(Space::Constant), true),
                _ => (None, false),
            };
            Pointee { space, exclusive: is_own || param.is_restrict, small: is_own }
        });
        Self { pointees: pointees.collect(), ..Self::general(module) }
    }

    pub fn pointee(&self, param: usize) -> Pointee {
        self.pointees.get(param).copied().unwrap_or_default()
    }
}
