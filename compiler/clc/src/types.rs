//! The types of OpenCL C.

use std::cell::Cell;
use std::fmt;

use tandem_ir::{Access, ImageKind, Space};

use crate::emit::{Number, Shape};

const IMAGES: [(ImageKind, &str); 8] = [
    (ImageKind::Line, "image1d_t"),
    (ImageKind::Buffer, "image1d_buffer_t"),
    (ImageKind::LineArray, "image1d_array_t"),
    (ImageKind::Plane, "image2d_t"),
    (ImageKind::PlaneArray, "image2d_array_t"),
    (ImageKind::Depth, "image2d_depth_t"),
    (ImageKind::DepthArray, "image2d_array_depth_t"),
    (ImageKind::Volume, "image3d_t"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Type<'a> {
    Void,
    Scalar(Number),
    Vector(Number, u8),
    /// The target's address space is always set.
    Pointer(&'a Qualified<'a>),
    /// The qualifiers of the elements are those of the array.
    Array(&'a Type<'a>, Option<u64>),
    Record(&'a Record<'a>),
    Channel(&'a Type<'a>),
    Pipe {
        packet: &'a Type<'a>,
        access: Access,
        blocking: bool,
    },
    Image(ImageKind, Access),
    Sampler,
    Event,
    Reservation,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Qualifiers {
    pub space: Option<Space>,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// What `aligned` attributes put in place of the type's own alignment.
    pub align: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Qualified<'a> {
    pub ty: Type<'a>,
    pub qualifiers: Qualifiers,
}

/// A struct or a union.
pub struct Record<'a> {
    pub is_union: bool,
    /// The tag, or else the first typedef name.
    pub name: Cell<&'a str>,
    pub layout: Cell<Option<&'a Layout<'a>>>,
}

pub struct Layout<'a> {
    pub fields: &'a [Field<'a>],
    /// The indices of the fields in the order of their names, so with the anonymous ones first.
    pub by_name: &'a [usize],
    pub size: u64,
    pub align: u32,
    pub depth: u32,
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// Empty for a struct or union whose members count as the parent's.
    pub name: &'a str,
    pub ty: Qualified<'a>,
    pub offset: u64,
}

impl PartialEq for Record<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<'a> Record<'a> {
    pub fn fields(&self) -> &'a [Field<'a>] {
        self.layout.get().map_or(&[], |layout| layout.fields)
    }

    /// The index of the field that is, or anonymously holds, the member `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        let Layout { fields, by_name, .. } = *self.layout.get()?;
        if let Ok(place) = by_name.binary_search_by_key(&name, |&index| fields[index].name) {
            return Some(by_name[place]);
        }
        let mut anonymous = by_name.iter().copied().take_while(|&index| fields[index].name.is_empty());
        anonymous.find(|&index| matches!(fields[index].ty.ty, Type::Record(inner) if inner.find(name).is_some()))
    }
}

impl Qualifiers {
    pub fn of(space: Space) -> Self {
        Self { space: Some(space), ..Self::default() }
    }

    pub fn space(self) -> Space {
        self.space.unwrap_or(Space::Private)
    }

    pub fn is_read_only(self) -> bool {
        self.is_const || self.space == Some(Space::Constant)
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            space: self.space.or(other.space),
            is_const: self.is_const || other.is_const,
            is_volatile: self.is_volatile || other.is_volatile,
            is_restrict: self.is_restrict || other.is_restrict,
            align: self.align.max(other.align),
        }
    }
}

impl Qualified<'_> {
    pub fn align(&self) -> u32 {
        self.qualifiers.align.unwrap_or_else(|| self.ty.align())
    }
}

impl<'a> From<Type<'a>> for Qualified<'a> {
    fn from(ty: Type<'a>) -> Self {
        Self { ty, qualifiers: Qualifiers::default() }
    }
}

impl From<Shape> for Type<'_> {
    fn from(Shape { number, lanes }: Shape) -> Self {
        if lanes == 1 { Self::Scalar(number) } else { Self::Vector(number, lanes) }
    }
}

impl<'a> Type<'a> {
    pub const BOOL: Self = Self::Scalar(Number::Bool);
    pub const CHAR: Self = Self::Scalar(Number::CHAR);
    pub const INT: Self = Self::Scalar(Number::INT);
    pub const UINT: Self = Self::Scalar(Number::UINT);
    pub const LONG: Self = Self::Scalar(Number::LONG);
    pub const ULONG: Self = Self::Scalar(Number::ULONG);

    /// The type behind a name that needs no declaration.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "size_t" | "uintptr_t" | "atomic_size_t" | "atomic_uintptr_t" => Self::ULONG,
            "ptrdiff_t" | "intptr_t" | "atomic_ptrdiff_t" | "atomic_intptr_t" => Self::LONG,
            "cl_mem_fence_flags" => Self::UINT,
            "memory_order" | "memory_scope" | "atomic_flag" => Self::INT,
            "event_t" => Self::Event,
            "sampler_t" => Self::Sampler,
            "reserve_id_t" => Self::Reservation,
            _ if let Some(plain) = name.strip_prefix("atomic_") => {
                Shape::from_name(plain).filter(|shape| shape.lanes == 1)?.into()
            }
            _ if name.starts_with("image") => {
                Self::Image(IMAGES.iter().find(|image| image.1 == name)?.0, Access::ReadOnly)
            }
            _ => Shape::from_name(name)?.into(),
        })
    }

    pub fn shape(self) -> Option<Shape> {
        match self {
            Self::Scalar(number) => Some(number.into()),
            Self::Vector(number, lanes) => Some(Shape { number, lanes }),
            _ => None,
        }
    }

    pub fn number(self) -> Option<Number> {
        if let Self::Scalar(number) = self { Some(number) } else { None }
    }

    pub fn target(self) -> Option<&'a Qualified<'a>> {
        if let Self::Pointer(target) = self { Some(target) } else { None }
    }

    pub fn is_integer(self) -> bool {
        self.number().is_some_and(|number| !number.is_float())
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// Whether values of this type live in memory only.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Array(..) | Self::Record(_))
    }

    /// Whether a value stands for an object of the host or the design, and so can only be passed on.
    pub fn is_handle(self) -> bool {
        matches!(self, Self::Channel(_) | Self::Pipe { .. } | Self::Image(..))
    }

    /// The elements of an array of any rank, or else the type itself.
    pub fn innermost(self) -> Self {
        if let Self::Array(element, _) = self { element.innermost() } else { self }
    }

    /// `None` for an incomplete type.
    pub fn size(self) -> Option<u64> {
        match self {
            Self::Void => None,
            Self::Array(element, length) => Some(element.size()?.saturating_mul(length?)),
            Self::Record(record) => record.layout.get().map(|layout| layout.size),
            Self::Sampler => Some(4),
            _ => Some(self.shape().map_or(8, Shape::bytes)),
        }
    }

    pub fn align(self) -> u32 {
        match self.innermost() {
            Self::Record(record) => record.layout.get().map_or(1, |layout| layout.align),
            other => other.size().unwrap_or(1) as u32,
        }
    }

    pub fn depth(self) -> u32 {
        match self {
            Self::Pointer(Qualified { ty: inner, .. }) | Self::Array(inner, _) => 1 + inner.depth(),
            Self::Channel(packet) | Self::Pipe { packet, .. } => 1 + packet.depth(),
            Self::Record(record) => record.layout.get().map_or(0, |layout| layout.depth),
            _ => 0,
        }
    }

    /// Equal, but for qualifiers other than address spaces, and for array lengths that one side leaves open.
    pub fn matches(self, other: Self) -> bool {
        match (self, other) {
            (Self::Pointer(a), Self::Pointer(b)) => a.qualifiers.space == b.qualifiers.space && a.ty.matches(b.ty),
            (Self::Array(a, m), Self::Array(b, n)) => a.matches(*b) && m.zip(n).is_none_or(|(m, n)| m == n),
            (Self::Pipe { packet: a, access: x, .. }, Self::Pipe { packet: b, access: y, .. }) => a == b && x == y,
            _ => self == other,
        }
    }

    /// Like [`Self::matches`], but what pointers point to must agree in `const` and `volatile` too.
    pub fn is_same(self, other: Self) -> bool {
        let Some((a, b)) = self.target().zip(other.target()) else { return self.matches(other) };
        let key = |qualifiers: Qualifiers| (qualifiers.space, qualifiers.is_const, qualifiers.is_volatile);
        key(a.qualifiers) == key(b.qualifiers) && a.ty.is_same(b.ty)
    }
}

pub fn access_name(access: Access) -> &'static str {
    match access {
        Access::ReadOnly => "read_only",
        Access::WriteOnly => "write_only",
        Access::ReadWrite => "read_write",
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Void => f.write_str("void"),
            Self::Scalar(number) => write!(f, "{number}"),
            Self::Vector(number, lanes) => write!(f, "{number}{lanes}"),
            Self::Pointer(Qualified { ty: inner @ Self::Pointer(_), qualifiers }) => {
                write!(f, "{inner}{} *", qualifiers.space())
            }
            Self::Pointer(Qualified { ty, qualifiers }) => {
                let constant = if qualifiers.is_const { "const " } else { "" };
                let volatile = if qualifiers.is_volatile { "volatile " } else { "" };
                write!(f, "{} {constant}{volatile}{ty} *", qualifiers.space())
            }
            Self::Array(..) => {
                write!(f, "{}", self.innermost())?;
                let mut ty = *self;
                while let Self::Array(element, length) = ty {
                    write!(f, "[{}]", length.map_or(String::new(), |length| length.to_string()))?;
                    ty = *element;
                }
                Ok(())
            }
            Self::Record(record) => {
                let name = Some(record.name.get()).filter(|name| !name.is_empty()).unwrap_or("{...}");
                write!(f, "{} {name}", if record.is_union { "union" } else { "struct" })
            }
            Self::Channel(packet) => write!(f, "channel {packet}"),
            Self::Pipe { packet, access, .. } => write!(f, "{} pipe {packet}", access_name(access)),
            Self::Image(kind, access) => {
                let name = IMAGES.iter().find(|image| image.0 == kind).map_or("", |image| image.1);
                write!(f, "{} {name}", access_name(access))
            }
            Self::Sampler => f.write_str("sampler_t"),
            Self::Event => f.write_str("event_t"),
            Self::Reservation => f.write_str("reserve_id_t"),
        }
    }
}
