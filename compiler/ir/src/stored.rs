//! Serde forms of the fields whose types have none. They serve the cache, and may change with any build.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub mod values {
    use smallvec::SmallVec;

    use super::{Deserialize, Deserializer, Serialize, Serializer};
    use crate::Value;

    pub fn serialize<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
        values.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SmallVec<[Value; 4]>, D::Error> {
        Vec::deserialize(deserializer).map(|values| SmallVec::from_slice(&values))
    }
}

pub mod flags {
    use super::{Deserialize, Deserializer, Serialize, Serializer};
    use crate::Flags;

    pub fn serialize<S: Serializer>(flags: &Flags, serializer: S) -> Result<S::Ok, S::Error> {
        flags.bits().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Flags, D::Error> {
        Deserialize::deserialize(deserializer).map(Flags::from_bits_retain)
    }
}

/// In a fixed order, so that equal functions have equal digests.
pub mod floating {
    use super::{Deserialize, Deserializer, Serialize, Serializer};
    use crate::function::Floating;
    use crate::{Op, Type, Value};

    pub fn serialize<S: Serializer>(floating: &Floating, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries: Vec<_> = floating.iter().map(|((op, ty, args), value)| (value, op, ty, &args[..])).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Floating, D::Error> {
        let entries = Vec::<(Value, Op, Type, Vec<Value>)>::deserialize(deserializer)?;
        Ok(entries.into_iter().map(|(value, op, ty, args)| ((op, ty, args.into()), value)).collect())
    }
}
