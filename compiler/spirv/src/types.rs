//! Types, their layout in memory, and the scalars that their values are made of.

use std::rc::Rc;

use smallvec::SmallVec;
use spirv::{AccessQualifier, Dim, Op, StorageClass};
use tandem_clc::emit::{Number, Shape};
use tandem_ir::{Access, ImageKind, Space, Type};

use crate::limits::{INTEGER_BITS, LEAVES, OBJECT_BYTES, TYPE_NESTING, VECTOR_LANES};
use crate::words::{first, split};
use crate::{Id, Result, ensure};

pub enum Kind {
    /// Also what has no values: functions and opaque structures.
    Void,
    Bool,
    Int(u32),
    Float(Number),
    Vector(Rc<Ty>, u64),
    Array(Rc<Ty>, u64),
    /// Each member with its offset.
    Struct(Vec<(Rc<Ty>, u64)>),
    Pointer(Space, Id),
    Image(ImageKind, Access),
    /// An image and a sampler.
    SampledImage(ImageKind),
    Sampler,
    Pipe(Access),
    /// An event, or the storage of a pipe: an address that is only passed on.
    Handle,
}

pub struct Ty {
    pub kind: Kind,
    pub size: u64,
    pub align: u32,
    pub leaf_count: u64,
    nesting: u32,
}

/// One scalar of a value.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
    /// How many of its bits count. Those of the last limb of a wide integer may be fewer than 64.
    pub bits: u32,
}

pub fn space(class: u32) -> Result<Space> {
    use StorageClass as S;
    Ok(match S::from_u32(class) {
        Some(S::Function) => Space::Private,
        Some(S::CrossWorkgroup | S::DeviceOnlyALTERA | S::HostOnlyALTERA) => Space::Global,
        Some(S::UniformConstant | S::CodeSectionINTEL) => Space::Constant,
        Some(S::Workgroup) => Space::Local,
        Some(S::Generic | S::Input) => Space::Generic,
        _ => return Err(format!("storage class {class} is not supported")),
    })
}

fn access(qualifier: Option<&u32>) -> Access {
    match qualifier.copied().and_then(AccessQualifier::from_u32) {
        Some(AccessQualifier::WriteOnly) => Access::WriteOnly,
        Some(AccessQualifier::ReadWrite) => Access::ReadWrite,
        _ => Access::ReadOnly,
    }
}

fn image(operands: &[u32]) -> Result<Kind> {
    let ([_, dim, depth, arrayed, multisampled, _, _], rest) = split(operands)?;
    let kind = match (Dim::from_u32(dim), depth == 1, arrayed == 1) {
        _ if multisampled == 1 => return Err("multisampled images are not supported".into()),
        (Some(Dim::Dim1D), _, false) => ImageKind::Line,
        (Some(Dim::Dim1D), _, true) => ImageKind::LineArray,
        (Some(Dim::DimBuffer), ..) => ImageKind::Buffer,
        (Some(Dim::Dim2D), false, false) => ImageKind::Plane,
        (Some(Dim::Dim2D), false, true) => ImageKind::PlaneArray,
        (Some(Dim::Dim2D), true, false) => ImageKind::Depth,
        (Some(Dim::Dim2D), true, true) => ImageKind::DepthArray,
        (Some(Dim::Dim3D), ..) => ImageKind::Volume,
        _ => return Err(format!("dimensionality {dim} is not supported")),
    };
    Ok(Kind::Image(kind, access(rest.first())))
}

impl Ty {
    /// A type that refers to no other but by a pointer. `operands` follow its id.
    pub fn simple(op: Op, operands: &[u32]) -> Result<Option<Self>> {
        Ok(Some(Self::scalar(match op {
            Op::TypeVoid | Op::TypeOpaque | Op::TypeFunction => Kind::Void,
            Op::TypeBool => Kind::Bool,
            Op::TypeInt => match first(operands)? {
                [bits @ 1..=INTEGER_BITS] => Kind::Int(bits),
                [bits] => return Err(format!("an integer has {bits} bits, not 1 to {INTEGER_BITS}")),
            },
            Op::TypeFloat => Kind::Float(match operands {
                [16] => Number::Half,
                [32] => Number::Float,
                [64] => Number::Double,
                _ => return Err("only IEEE floats of 16, 32 and 64 bits are supported".into()),
            }),
            Op::TypePointer | Op::TypeForwardPointer => {
                Kind::Pointer(space(first::<1>(operands)?[0])?, operands.get(1).copied().unwrap_or(0))
            }
            Op::TypeImage => image(operands)?,
            Op::TypeReserveId => Kind::Int(64),
            Op::TypeSampler => Kind::Sampler,
            Op::TypePipe => Kind::Pipe(access(operands.first())),
            Op::TypeEvent | Op::TypePipeStorage => Kind::Handle,
            _ => return Ok(None),
        })))
    }

    pub fn scalar(kind: Kind) -> Self {
        let (size, leaf_count) = match kind {
            Kind::Void => (0, 0),
            Kind::Bool => (1, 1),
            Kind::Int(bits) => (Type::int(bits as u16).lane_bytes().into(), bits.div_ceil(64).into()),
            Kind::Float(number) => (number.bytes(), 1),
            Kind::Sampler => (4, 1),
            Kind::SampledImage(_) => (16, 2),
            _ => (8, 1),
        };
        Self { kind, size, align: size.clamp(1, 8) as u32, leaf_count, nesting: 0 }
    }

    fn composite(kind: Kind, size: u64, align: u32, leaf_count: u64, inner_nesting: u32) -> Result<Self> {
        ensure!(size <= OBJECT_BYTES, "a type is larger than {OBJECT_BYTES} bytes");
        ensure!(inner_nesting < TYPE_NESTING, "types are nested more than {TYPE_NESTING} deep");
        Ok(Self { kind, size, align, leaf_count, nesting: inner_nesting + 1 })
    }

    pub fn vector(element: Rc<Self>, count: u32) -> Result<Self> {
        ensure!(
            element.nesting == 0 && element.size > 0 && (1..=VECTOR_LANES).contains(&count),
            "this is no kind of vector"
        );
        let size = (element.size * u64::from(count)).next_power_of_two();
        let leaves = element.leaf_count * u64::from(count);
        Self::composite(Kind::Vector(element, count.into()), size, size as u32, leaves, 0)
    }

    pub fn array(element: Rc<Self>, count: u64) -> Result<Self> {
        let Self { size, align, leaf_count, nesting, .. } = *element;
        let count = if size == 0 { 0 } else { count };
        let (size, leaves) = (size.saturating_mul(count), leaf_count.saturating_mul(count));
        Self::composite(Kind::Array(element, count), size, align, leaves, nesting)
    }

    pub fn structure(types: Vec<Rc<Self>>, is_packed: bool) -> Result<Self> {
        let (mut size, mut align, mut leaves, mut nesting) = (0u64, 1, 0u64, 0);
        let mut members = Vec::with_capacity(types.len());
        for member in types {
            let own = if is_packed { 1 } else { member.align };
            let offset = size.next_multiple_of(own.into());
            (size, align) = ((offset + member.size).min(2 * OBJECT_BYTES), align.max(own));
            (leaves, nesting) = (leaves.saturating_add(member.leaf_count), nesting.max(member.nesting));
            members.push((member, offset));
        }
        Self::composite(Kind::Struct(members), size.next_multiple_of(align.into()), align, leaves, nesting)
    }

    /// A member's type and its offset in bytes.
    pub fn member(&self, index: u64) -> Result<(&Rc<Self>, u64)> {
        let found = match &self.kind {
            Kind::Vector(element, count) | Kind::Array(element, count) => {
                (index < *count).then(|| (element, index * element.size))
            }
            Kind::Struct(members) => members.get(index as usize).map(|(member, offset)| (member, *offset)),
            _ => None,
        };
        found.ok_or_else(|| format!("the type has no member {index}"))
    }

    /// The leaves of the member that a path of indices leads to.
    pub fn leaf_range(&self, path: &[u32]) -> Result<std::ops::Range<usize>> {
        let (mut ty, mut start) = (self, 0);
        for &index in path {
            let member = ty.member(index.into())?.0;
            start += match &ty.kind {
                Kind::Struct(members) => members[..index as usize].iter().map(|(member, _)| member.leaf_count).sum(),
                _ => u64::from(index) * member.leaf_count,
            };
            ty = member;
        }
        Ok(start as usize..(start + ty.leaf_count) as usize)
    }

    pub fn leaves(&self) -> Result<SmallVec<[Leaf; 4]>> {
        ensure!(self.leaf_count <= LEAVES, "a value holds more than {LEAVES} numbers");
        let mut leaves = SmallVec::new();
        self.add_leaves(0, &mut leaves);
        Ok(leaves)
    }

    pub fn leaf_types(&self) -> Result<SmallVec<[Type; 4]>> {
        Ok(self.leaves()?.iter().map(|leaf| leaf.ty).collect())
    }

    fn add_leaves(&self, offset: u64, leaves: &mut SmallVec<[Leaf; 4]>) {
        let whole = |ty: Type, offset| Leaf { ty, offset, bits: ty.bits() };
        match &self.kind {
            _ if self.leaf_count == 0 => {}
            Kind::Bool => leaves.push(whole(Type::BOOL, offset)),
            &Kind::Int(bits @ ..=64) => leaves.push(whole(Type::int(bits as u16), offset)),
            &Kind::Int(bits) => leaves.extend((0..bits).step_by(64).map(|low| Leaf {
                ty: Type::I64,
                offset: offset + u64::from(low / 8),
                bits: 64.min(bits - low),
            })),
            Kind::Float(number) => leaves.push(whole(number.ir(), offset)),
            Kind::Vector(element, count) | Kind::Array(element, count) => {
                (0..*count).for_each(|index| element.add_leaves(offset + index * element.size, leaves));
            }
            Kind::Struct(members) => {
                members.iter().for_each(|(member, start)| member.add_leaves(offset + start, leaves))
            }
            Kind::Sampler => leaves.push(whole(Type::I32, offset)),
            Kind::SampledImage(_) => leaves.extend([whole(Type::PTR, offset), whole(Type::I32, offset + 8)]),
            _ => leaves.push(whole(Type::PTR, offset)),
        }
    }

    /// The type of a vector's lanes, or the type itself.
    pub fn element(&self) -> &Self {
        if let Kind::Vector(element, _) = &self.kind { element } else { self }
    }

    pub fn lanes(&self) -> u64 {
        if let Kind::Vector(_, count) = self.kind { count } else { 1 }
    }

    /// The width of an integer, or of the lanes of a vector of them.
    pub fn integer_bits(&self) -> Result<u32> {
        match self.element().kind {
            Kind::Int(bits) => Ok(bits),
            Kind::Bool => Ok(1),
            _ => Err("an integer is needed".into()),
        }
    }

    /// The type of the elements as the built-ins know it.
    pub fn number(&self, signed: bool) -> Result<Number> {
        Ok(match self.element().kind {
            Kind::Bool | Kind::Int(1) => Number::Bool,
            Kind::Int(bits @ (8 | 16 | 32 | 64)) => Number::Int { bits: bits as u16, signed },
            Kind::Int(bits @ ..64) => Number::Narrow { bits: bits as u16, signed },
            Kind::Float(number) => number,
            _ => return Err("a number of at most 64 bits is needed".into()),
        })
    }

    pub fn shape(&self, signed: bool) -> Result<Shape> {
        ensure!(self.lanes() <= 16, "a built-in takes at most 16 lanes");
        Ok(Shape { number: self.number(signed)?, lanes: self.lanes() as u8 })
    }
}
