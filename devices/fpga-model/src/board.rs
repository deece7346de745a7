//! What the model knows about a board, and the RON files that say it.

use std::collections::BTreeMap;

use ron::extensions::Extensions;
use serde::Deserialize;

const VERSION: u32 = 1;
const MAX_LATENCY: f64 = 100_000.0;

const BUILT_IN: [(&str, &str); 3] = [
    ("a10", include_str!("../boards/a10.ron")),
    ("s10", include_str!("../boards/s10.ron")),
    ("agilex7", include_str!("../boards/agilex7.ron")),
];

/// What has a latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Operator {
    Add,
    Compare,
    Logic,
    Select,
    Shift,
    Multiply,
    Divide,
    IntToFloat,
    FloatToInt,
    FloatCompare,
    FloatAdd,
    FloatMultiply,
    FloatDivide,
    FloatSqrt,
    FloatExp,
    FloatLog,
    FloatFunction,
    DoubleAdd,
    DoubleMultiply,
    DoubleDivide,
    DoubleSqrt,
    DoubleFunction,
    RamLoad,
    /// What the compiler cuts a load down to when it lies on a recurrence.
    RamLoadLeast,
    RamStore,
    GlobalLoad,
    GlobalPrefetch,
    GlobalStore,
    GlobalStoreAcknowledged,
}

impl Operator {
    /// Whether it is combinational, so that a slower clock fits more of it into a cycle.
    pub(crate) fn is_logic(self) -> bool {
        self <= Self::Multiply
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board {
    pub name: String,
    pub clock_mhz: f64,
    memory_banks: u32,
    bank_gb_per_s: f64,
    memory_efficiency: f64,
    pub host_gb_per_s: f64,
    pub(crate) float_accumulators: bool,
    pub(crate) write_ports: u32,
    pub(crate) speculated_iterations: u32,
    /// In cycles, and whether that is a guess.
    latencies: BTreeMap<Operator, (f64, bool)>,
}

/// What a file leaves out is as on its base.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Board")]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    name: Option<String>,
    base: Option<String>,
    clock_mhz: Option<f64>,
    memory_banks: Option<u32>,
    bank_gb_per_s: Option<f64>,
    memory_efficiency: Option<f64>,
    host_gb_per_s: Option<f64>,
    float_accumulators: Option<bool>,
    write_ports: Option<u32>,
    speculated_iterations: Option<u32>,
    #[serde(default)]
    latencies: BTreeMap<Operator, f64>,
    #[serde(default)]
    guessed_latencies: BTreeMap<Operator, f64>,
}

/// Read first, so that a later format is refused for what it is and not for its new fields.
#[derive(Deserialize)]
#[serde(rename = "Board")]
struct Version {
    version: Option<u32>,
}

impl Board {
    /// A built-in board, or else the file at this path.
    pub fn find(name: &str) -> Result<Self, String> {
        if let Some(board) = Self::built_in(name) {
            return Ok(board);
        }
        let bytes = std::fs::read(name).map_err(|error| {
            format!("`{name}` is not a built-in board (a10, s10 or agilex7), and cannot be read as a file: {error}")
        })?;
        let load = || {
            let file = parse(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))?;
            let base = file.base.as_deref().unwrap_or(BUILT_IN[0].0);
            let base = Self::built_in(base).ok_or_else(|| format!(" the base `{base}` is not a10, s10 or agilex7"))?;
            Self { name: name.to_owned(), ..base }.with(file).checked()
        };
        load().map_err(|reason| format!("{name}:{reason}"))
    }

    pub fn is_built_in(name: &str) -> bool {
        Self::built_in(name).is_some()
    }

    fn built_in(name: &str) -> Option<Self> {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))?;
        Some(Self::default().with(parse(text).expect("the built-in boards are valid")))
    }

    fn with(mut self, file: File) -> Self {
        let given = [(file.guessed_latencies, true), (file.latencies, false)];
        for (latencies, is_guess) in given {
            self.latencies.extend(latencies.into_iter().map(|(operator, cycles)| (operator, (cycles, is_guess))));
        }
        Self {
            name: file.name.unwrap_or(self.name),
            clock_mhz: file.clock_mhz.unwrap_or(self.clock_mhz),
            memory_banks: file.memory_banks.unwrap_or(self.memory_banks),
            bank_gb_per_s: file.bank_gb_per_s.unwrap_or(self.bank_gb_per_s),
            memory_efficiency: file.memory_efficiency.unwrap_or(self.memory_efficiency),
            host_gb_per_s: file.host_gb_per_s.unwrap_or(self.host_gb_per_s),
            float_accumulators: file.float_accumulators.unwrap_or(self.float_accumulators),
            write_ports: file.write_ports.unwrap_or(self.write_ports),
            speculated_iterations: file.speculated_iterations.unwrap_or(self.speculated_iterations),
            latencies: self.latencies,
        }
    }

    fn checked(self) -> Result<Self, String> {
        let numbers = [
            ("clock_mhz", self.clock_mhz, 1.0..=1e5),
            ("memory_banks", self.memory_banks.into(), 1.0..=1024.0),
            ("bank_gb_per_s", self.bank_gb_per_s, 1e-3..=1e6),
            ("memory_efficiency", self.memory_efficiency, 0.01..=1.0),
            ("host_gb_per_s", self.host_gb_per_s, 1e-3..=1e6),
            ("write_ports", self.write_ports.into(), 1.0..=1024.0),
            ("speculated_iterations", self.speculated_iterations.into(), 0.0..=1024.0),
        ];
        let latencies = self.latencies.iter().map(|(name, latency)| (name.to_string(), latency.0, 0.0..=MAX_LATENCY));
        let mut all = numbers.into_iter().map(|(name, value, range)| (name.to_owned(), value, range)).chain(latencies);
        match all.find(|(_, value, range)| !range.contains(value)) {
            Some((name, value, range)) => {
                Err(format!(" `{name}` is {value}, but must be from {} to {}", range.start(), range.end()))
            }
            None => Ok(self),
        }
    }

    pub(crate) fn latency(&self, operator: Operator) -> f64 {
        self.latencies[&operator].0
    }

    pub(crate) fn is_guess(&self, operator: Operator) -> bool {
        self.latencies[&operator].1
    }

    /// What global memory can move.
    pub(crate) fn bytes_per_cycle(&self) -> f64 {
        f64::from(self.memory_banks) * self.bank_gb_per_s * self.memory_efficiency * 1e3 / self.clock_mhz
    }

    pub fn nanoseconds(&self, cycles: u64) -> u64 {
        (cycles as f64 * 1e3 / self.clock_mhz).ceil() as u64
    }
}

fn parse(text: &str) -> Result<File, String> {
    let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
    if let Ok(Version { version: Some(version) }) = options.from_str(text)
        && version > VERSION
    {
        return Err(format!(" the board file has version {version}, and this release reads up to {VERSION}"));
    }
    options.from_str(text).map_err(|error| error.to_string())
}
