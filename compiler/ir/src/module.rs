//! A whole program: its functions, kernels, variables and channels.

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::{Function, ImageKind, Space};

macro_rules! id {
    ($name:ident, $prefix:literal) => {
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    };
}

id!(FuncId, "fn");
id!(GlobalId, "global");
id!(ChannelId, "channel");
id!(HostFn, "host");
id!(FileId, "file");

/// A place in the user's source. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pos {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

impl Pos {
    /// For built-in and generated code, which takes the position of its caller when it is inlined.
    pub const NONE: Self = Self { file: FileId(0), line: 0, column: 0 };

    pub fn is_none(self) -> bool {
        self.line == 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    Internal,
    Export,
    /// Exported; of several definitions, any one serves.
    Shared,
    /// Declared here, and defined by another module or the built-in library.
    Import,
}

/// An attribute or pragma that describes hardware and changes no result, such as `numbanks(4)` or `ii 2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    pub name: String,
    pub args: Vec<HintArg>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HintArg {
    Int(i64),
    Text(String),
}

/// A variable that outlives function calls: one per program and device, or in `Local` space one per work-group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero. Local memory starts undefined.
    pub init: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The name by which the host reads and writes it.
    pub host_name: Option<String>,
    pub pos: Pos,
    pub hints: Vec<Hint>,
}

impl Default for Global {
    fn default() -> Self {
        Self {
            name: String::new(),
            linkage: Linkage::Internal,
            space: Space::Constant,
            size: 0,
            align: 1,
            init: Vec::new(),
            relocations: Vec::new(),
            host_name: None,
            pos: Pos::NONE,
            hints: Vec::new(),
        }
    }
}

/// The address of `target` is added to the eight bytes at `offset` of an initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub target: GlobalId,
}

/// A FIFO between two kernels, or an array of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub name: String,
    /// Empty for a lone channel.
    pub dimensions: Vec<u32>,
    pub packet_size: u32,
    /// As declared; 0 if it was not.
    pub depth: u32,
    /// The file that stands at the other end.
    pub io: Option<String>,
    /// The name by which the host reads and writes it, if no kernel is at one end.
    pub host_name: Option<String>,
    /// Programs of one context share the channels that have the same symbol.
    pub symbol: Option<String>,
    pub pos: Pos,
}

impl Channel {
    pub fn count(&self) -> u64 {
        self.dimensions.iter().map(|&length| u64::from(length)).product()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// What the host passes for a kernel parameter, and what the kernel's function receives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ParamKind {
    /// An integer or float, received as itself.
    #[default]
    Scalar,
    /// A vector, struct or union, received as the address of its bytes in `Constant` space.
    Bytes { size: u32, align: u32 },
    /// Memory in `Global`, `Constant` or `Local` space, received as its address.
    Pointer(Space),
    /// Received as a pointer, the handle of [`crate::Op::PipeRead`] and [`crate::Op::PipeWrite`].
    Pipe { access: Access, packet_size: u32 },
    /// Received as the address of an [`crate::ImageDescriptor`].
    Image { kind: ImageKind, access: Access },
    /// Received as an i32 of OpenCL C's `CLK_` bits: 1 for normalised coordinates; 0, 2, 4, 6 or 8 for the addressing
    /// modes none, clamp to edge, clamp, repeat and mirrored repeat; 0x10 for the nearest texel or 0x20 for linear.
    Sampler,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Param {
    pub name: String,
    /// As `CL_KERNEL_ARG_TYPE_NAME` reports it.
    pub type_name: String,
    pub kind: ParamKind,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    pub pos: Pos,
    pub hints: Vec<Hint>,
}

/// An entry point. Its function has one parameter for each of `params` and no results, and nothing calls it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    pub name: String,
    /// A readable name, if the real one is mangled.
    pub label: Option<String>,
    pub function: FuncId,
    pub params: Vec<Param>,
    /// As `CL_KERNEL_ATTRIBUTES` reports them.
    pub attributes: String,
    pub required_group_size: Option<[u32; 3]>,
    pub max_group_size: Option<[u32; 3]>,
    pub max_work_dim: Option<u32>,
    pub refuses_global_offset: bool,
    /// The global size need not be a multiple of the local size.
    pub allows_non_uniform_groups: bool,
    /// Denormal operands and results may count as zero.
    pub may_flush_denormals: bool,
    /// The work-items in a sub-group, if the kernel asks for a number.
    pub sub_group_size: Option<u32>,
    pub autorun: bool,
    pub compute_units: Option<[u32; 3]>,
    pub pos: Pos,
    pub hints: Vec<Hint>,
}

impl Kernel {
    /// What reports call it.
    pub fn title(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.name)
    }

    /// The size of each sub-group but the last. Programs count on one sub-group being able to add up the results of
    /// all those in a group of 256.
    pub fn full_sub_group(&self) -> u32 {
        self.sub_group_size.unwrap_or(16)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub functions: PrimaryMap<FuncId, Function>,
    pub kernels: Vec<Kernel>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub channels: PrimaryMap<ChannelId, Channel>,
    /// The names behind [`crate::Op::Host`].
    pub host_functions: PrimaryMap<HostFn, String>,
    /// The names of the source files.
    pub files: PrimaryMap<FileId, String>,
}

impl Module {
    pub fn host_function(&mut self, name: &str) -> HostFn {
        let known = self.host_functions.iter().find(|(_, known)| *known == name).map(|(id, _)| id);
        known.unwrap_or_else(|| self.host_functions.push(name.to_owned()))
    }

    /// `file:line`, for messages.
    pub fn locate(&self, pos: Pos) -> String {
        match self.files.get(pos.file) {
            Some(file) if !pos.is_none() => format!("{file}:{}", pos.line),
            _ => "<unknown>".to_owned(),
        }
    }
}
