//! The testbench file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Result, anyhow, ensure};
use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::{Deserialize, Deserializer, de};
use tandem_runtime::settings::DepthMode;

use super::array::{Element, Number};
use crate::source;
use crate::versioned::{self, Version};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Testbench<'a> {
    #[serde(default, rename = "version")]
    _version: Version<VERSION>,
    #[serde(borrow)]
    pub source: Text<'a>,
    #[serde(default)]
    pub options: String,
    #[serde(default)]
    pub device: Word<DeviceKind>,
    pub depth: Option<Word<DepthMode>>,
    #[serde(default, deserialize_with = "unique_names")]
    pub buffers: BTreeMap<Text<'a>, Buffer<'a>>,
    #[serde(default, deserialize_with = "unique_names")]
    pub pipes: BTreeMap<Text<'a>, Pipe>,
    pub launches: Vec<Launch<'a>>,
    #[serde(default)]
    pub outputs: Vec<Output<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum DeviceKind {
    Cpu,
    #[default]
    Fpga,
}

impl FromStr for DeviceKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "fpga" => Ok(Self::Fpga),
            _ => Err(format!("`{name}` is no device: use Cpu or Fpga")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer<'a> {
    #[serde(rename = "type")]
    pub element: Word<Element>,
    #[serde(borrow)]
    pub data: Data<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Data<'a> {
    Values(Vec<Number>),
    Zeros(usize),
    Fill {
        count: usize,
        value: Number,
    },
    Ramp {
        count: usize,
        start: Option<Number>,
        step: Option<Number>,
    },
    Random {
        count: usize,
        min: Option<Number>,
        max: Option<Number>,
        seed: Option<u64>,
    },
    #[serde(borrow)]
    File(Text<'a>),
    /// Only as what an output is compared with.
    Buffer(Text<'a>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipe {
    pub packet_size: u32,
    pub depth: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch<'a> {
    #[serde(borrow)]
    pub kernel: Text<'a>,
    #[serde(default)]
    pub args: Vec<Argument<'a>>,
    pub global: Option<Vec<u64>>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
    pub device: Option<Word<DeviceKind>>,
    pub source: Option<Text<'a>>,
    pub options: Option<String>,
    pub queue: Option<String>,
    #[serde(default)]
    pub after: Vec<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected the name of a buffer or pipe in quotes, a number, or a list of numbers")]
pub enum Argument<'a> {
    #[serde(borrow)]
    Name(Text<'a>),
    Number(Number),
    Numbers(Vec<Number>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Output<'a> {
    #[serde(borrow)]
    Print(Text<'a>),
    Save {
        buffer: Text<'a>,
        file: Text<'a>,
    },
    Compare {
        buffer: Text<'a>,
        with: Data<'a>,
        #[serde(default)]
        tolerance: f64,
    },
}

/// A string that still points into the file, so that a message can show where it stands.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One of a few names, in any letter case, with or without quotes.
#[derive(Clone, Copy, Default)]
pub struct Word<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = <&RawValue>::deserialize(deserializer)?.trim().get_ron();
        word.trim_matches('"').parse().map(Self).map_err(de::Error::custom)
    }
}

/// A plain map would let a second entry silently replace the first.
fn unique_names<'de: 'a, 'a, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Text<'a>, T>, D::Error> {
    struct Entries<'a, T>(BTreeMap<Text<'a>, T>);

    impl<'de: 'a, 'a, T: Deserialize<'de>> de::Visitor<'de> for Entries<'a, T> {
        type Value = BTreeMap<Text<'a>, T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a map from names")
        }

        fn visit_map<A: de::MapAccess<'de>>(mut self, mut entries: A) -> Result<Self::Value, A::Error> {
            while let Some(name) = entries.next_key::<Text>()? {
                if self.0.contains_key(&name) {
                    return Err(de::Error::custom(format!("`{name}` is defined twice")));
                }
                self.0.insert(name, entries.next_value()?);
            }
            Ok(self.0)
        }
    }

    deserializer.deserialize_map(Entries(BTreeMap::new()))
}

pub struct File {
    path: PathBuf,
    text: String,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, name) = (source::read(path)?, path.display());
        let is_design = source::has_extension(path, &["cl", "spv", "aocx"]);
        ensure!(!is_design, "{name} is a design, not a testbench: write a .ron file that names it as its `source`");
        ensure!(!bytes.contains(&0), "{name} is not UTF-8 text; save it as that");
        Ok(Self::new(path, &bytes))
    }

    pub fn new(path: &Path, bytes: &[u8]) -> Self {
        let text =
            String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { path: path.to_owned(), text }
    }

    pub fn parse(&self) -> Result<Testbench<'_>> {
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        versioned::parse::<_, VERSION>(&options, &self.text).map_err(|error| {
            let (start, end) = (self.offset(error.span.start), self.offset(error.span.end));
            let after_blanks = end - self.text[start.min(end)..end].trim_start().len();
            self.error_in(after_blanks..end, &error.code.to_string())
        })
    }

    fn offset(&self, position: ron::error::Position) -> usize {
        let line: usize = self.text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        line + self.text[line..].chars().take(position.col - 1).map(char::len_utf8).sum::<usize>()
    }

    /// Paths in a testbench are relative to its folder.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// An error that shows the line of `place`.
    pub fn error(&self, place: &Text, message: impl Display) -> anyhow::Error {
        let start = (place.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        // A string with escapes is a copy.
        if start > self.text.len() {
            return anyhow!("{}: at {:?}: {message:#}", self.path.display(), &**place);
        }
        self.error_in(start..start + place.len(), &format!("{message:#}"))
    }

    fn error_in(&self, span: Range<usize>, message: &str) -> anyhow::Error {
        let snippet = Snippet::source(&self.text)
            .path(self.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(span));
        anyhow!(Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)]))
    }
}
