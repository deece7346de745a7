//! How deep channels are. Exact depths show the deadlocks that hardware may have; deeper channels hide them.

use std::str::FromStr;

use tandem_ir::Module;

/// What Intel's emulator gives a channel whose depth it may choose.
const DEEP: u32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum DepthMode {
    #[default]
    Strict,
    /// Deepens the channels that declare no depth.
    Default,
    IgnoreDepth,
}

impl FromStr for DepthMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "strict" | "" => Ok(Self::Strict),
            "default" => Ok(Self::Default),
            "ignoredepth" => Ok(Self::IgnoreDepth),
            _ => Err(format!("`{name}` is no depth mode: use strict, default or ignore-depth")),
        }
    }
}

impl DepthMode {
    pub fn from_environment() -> Self {
        super::CHANNEL_DEPTH_EMULATION_MODE.read().unwrap_or_default()
    }

    /// Only ever deepens, so a binary that was compiled in one mode can be loaded in another.
    pub fn deepen(self, depth: u32) -> u32 {
        match self {
            Self::Default if depth == 0 => DEEP,
            Self::IgnoreDepth => depth.max(DEEP),
            _ => depth,
        }
    }

    pub fn deepen_pipe(self, capacity: u32) -> u32 {
        if capacity == 0 { 0 } else { self.deepen(capacity) }
    }

    pub fn apply(self, module: &mut Module) {
        module.channels.values_mut().for_each(|channel| channel.depth = self.deepen(channel.depth));
    }
}
