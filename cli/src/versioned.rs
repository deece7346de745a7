//! RON files that users keep, and whose `version` field says which format they have.

use ron::error::SpannedResult;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Reads as any version from 1 to `LATEST`, and is written as that.
#[derive(Default)]
pub struct Version<const LATEST: u32>;

impl<'de, const LATEST: u32> Deserialize<'de> for Version<LATEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            0 => Err(de::Error::custom("versions start at 1")),
            version if version <= LATEST => Ok(Self),
            version => Err(de::Error::custom(format!(
                "version {version} is from a later release, and this one reads up to version {LATEST}: upgrade Tandem"
            ))),
        }
    }
}

impl<const LATEST: u32> Serialize for Version<LATEST> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        LATEST.serialize(serializer)
    }
}

/// In a file of a later version, that is the error, even if a field that is new comes before it.
pub fn parse<'a, T: Deserialize<'a>, const LATEST: u32>(options: &ron::Options, text: &'a str) -> SpannedResult<T> {
    #[derive(Deserialize)]
    struct Heading<const LATEST: u32> {
        #[serde(default, rename = "version")]
        _version: Version<LATEST>,
    }

    options.from_str(text).map_err(|error| match options.from_str::<Heading<LATEST>>(text) {
        Err(refusal) if matches!(refusal.code, ron::Error::Message(_)) => refusal,
        _ => error,
    })
}
