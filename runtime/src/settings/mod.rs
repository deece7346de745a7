//! What users may set, in the environment or else in a `cl.cfg` beside the library.

mod depth;
mod file;
mod parse;
mod table;

use std::sync::{Once, OnceLock};

pub use self::depth::DepthMode;
pub use self::file::{path as file_path, use_file_in};
pub use self::parse::{Architecture, Checks, DeviceKind};
pub use self::table::*;
use crate::log;

/// A row of the table.
pub struct Setting<T> {
    about: About,
    parse: fn(&str) -> Result<T, String>,
    value: OnceLock<Option<T>>,
}

pub struct About {
    pub name: &'static str,
    /// Empty if [`Self::meaning`] tells.
    pub default: &'static str,
    pub meaning: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Source {
    #[strum(to_string = "the environment")]
    Environment,
    #[strum(to_string = "cl.cfg")]
    File,
}

/// A setting of any type.
pub trait Row: Sync {
    fn about(&self) -> &About;

    /// Why the value that the user gave is of no use.
    fn fault(&self) -> Option<String>;
}

/// The text that the user gave for a name, as it is now.
pub fn lookup(name: &str) -> Option<(String, Source)> {
    let set = std::env::var_os(name).map(|text| text.to_string_lossy().trim().to_owned());
    let set = set.filter(|text| !text.is_empty()).map(|text| (text, Source::Environment));
    set.or_else(|| Some((file::get(name)?.to_owned(), Source::File)))
}

/// What is wrong with the user's settings.
pub fn faults() -> Vec<String> {
    file::faults().iter().cloned().chain(ALL.iter().filter_map(|row| row.fault())).collect()
}

/// Warns of [`faults`], once.
pub fn check() {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| faults().iter().for_each(|fault| log::report(&format!("warning: {fault}"))));
}

impl<T> Setting<T> {
    pub fn name(&self) -> &'static str {
        self.about.name
    }

    /// Reads a value from elsewhere, such as a command line.
    pub fn parse(&self, text: &str) -> Result<T, String> {
        (self.parse)(text.trim()).map_err(|what| format!("expected {what}"))
    }

    /// The value as it was first asked for. A bad one counts as none, which leaves the default if there is one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get_or_init(|| self.read()).as_ref()
    }

    /// Like [`Self::get`], but sees what the host program has changed in its environment.
    pub fn read(&self) -> Option<T> {
        let default = Some(self.about.default).filter(|text| !text.is_empty());
        self.given().or_else(|| self.parse(default?).ok())
    }

    /// Like [`Self::read`], but without the default.
    pub fn given(&self) -> Option<T> {
        self.parse(&lookup(self.name())?.0).ok()
    }
}

impl Setting<bool> {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.get() == Some(&true)
    }
}

impl<T: Send + Sync> Row for Setting<T> {
    fn about(&self) -> &About {
        &self.about
    }

    fn fault(&self) -> Option<String> {
        let (text, source) = lookup(self.name())?;
        let why = self.parse(&text).err()?;
        Some(format!("{} is `{text}` in {source}, which is ignored: {why}", self.name()))
    }
}
