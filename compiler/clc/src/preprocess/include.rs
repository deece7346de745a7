//! Finds and reads included files.

use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::{OpenFile, Preprocessor, predefined, spell};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Lexer, Token};
use crate::limits;
use crate::source::Span;

const C_HEADERS: [&str; 10] = [
    "assert.h",
    "float.h",
    "limits.h",
    "math.h",
    "stdbool.h",
    "stddef.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
];

/// Where an included file is.
enum Origin<'a> {
    Memory(Cow<'a, [u8]>),
    Disk,
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn include(&mut self, directive: Span, tokens: &[Token<'a>]) -> Result<()> {
        let span = tokens.first().map_or(directive, |token| token.span);
        let name = self.header_name(span, tokens)?;
        self.spent.includes += 1;
        if self.includers.len() >= limits::INCLUDE_DEPTH {
            return Err(self.log.fatal(span, format!("includes nest more than {} deep", limits::INCLUDE_DEPTH)));
        }
        if self.spent.includes > limits::INCLUDES {
            return Err(self.log.fatal(span, format!("the program has more than {} includes", limits::INCLUDES)));
        }
        let Some((path, origin)) = self.search(&name) else {
            let advice =
                if C_HEADERS.contains(&&*name) { "OpenCL C has no C library" } else { "name its directory with `-I`" };
            return Err(self.log.fatal(span, format!("cannot find `{name}`; {advice}")));
        };
        if !self.included_once.is_empty() && self.included_once.contains(&identity(&path)) {
            return Ok(());
        }
        let room = limits::SOURCE_BYTES.saturating_sub(self.sources.size());
        let bytes = match origin {
            Origin::Memory(bytes) => bytes,
            Origin::Disk => self
                .read_once(&path, room + 1)
                .map_err(|error| self.log.fatal(span, format!("cannot read `{}`: {error}", path.display())))?
                .into(),
        };
        if bytes.len() > room {
            return Err(self.log.fatal(span, format!("the source is over {} MiB", limits::SOURCE_BYTES >> 20)));
        }
        self.enter(&path, &bytes);
        Ok(())
    }

    fn read_once(&mut self, path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
        Ok(match self.sources.consulted.read.entry(path.to_owned()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(read(path, most)?).clone(),
        })
    }

    /// Goes on reading in another file.
    pub(super) fn enter(&mut self, path: &Path, bytes: &[u8]) {
        let name = &*self.arena.alloc_str(&path.to_string_lossy());
        let (text, base) = self.sources.add(self.arena, name, bytes);
        let file = OpenFile::new(Lexer::new(text, base), Path::new(name));
        self.includers.push(std::mem::replace(&mut self.file, file));
    }

    pub(super) fn include_once(&mut self) {
        self.included_once.insert(identity(self.file.path));
    }

    pub(super) fn can_include(&mut self, span: Span, tokens: &[Token<'a>]) -> Result<bool> {
        let name = self.header_name(span, tokens)?;
        Ok(self.search(&name).is_some())
    }

    fn header_name(&mut self, span: Span, tokens: &[Token<'a>]) -> Result<String> {
        let tokens = match tokens.first() {
            Some(first) if first.kind == Kind::Word => self.expand_list(tokens, span)?,
            _ => tokens.to_vec(),
        };
        let close = tokens.iter().position(|token| token.text == ">");
        let name = match (tokens.first(), close) {
            (Some(first), _) if first.kind == Kind::String => first.text[1..first.text.len() - 1].to_owned(),
            (Some(first), Some(close)) if first.text == "<" => spell(&tokens[1..close]),
            _ => return Err(self.log.fatal(span, "expected a file name in quotes or angle brackets")),
        };
        Ok(name.replace('\\', "/"))
    }

    /// Looks among the headers in memory, beside the including file, in the `-I` directories, in the working
    /// directory, and among the compiler's own headers.
    fn search(&mut self, name: &str) -> Option<(PathBuf, Origin<'a>)> {
        let beside = self.file.path.with_file_name(name);
        let in_memory = [normalize(&beside), normalize(name.as_ref())].into_iter().find_map(|path| {
            let (_, bytes) = self.input.headers.iter().find(|(known, _)| normalize(known.as_ref()) == path)?;
            Some((path, Origin::Memory(bytes.into())))
        });
        let on_disk = || {
            let in_dirs = self.options.include_dirs.iter().map(|dir| dir.join(name));
            let mut candidates = [beside.clone()].into_iter().chain(in_dirs).chain([name.into()]);
            let probed = &mut self.sources.consulted.probed;
            Some((candidates.find(|path| *probed.entry(path.clone()).or_insert_with(|| path.is_file()))?, Origin::Disk))
        };
        let own = || Some((name.into(), Origin::Memory(predefined::header(name)?.into_bytes().into())));
        in_memory.or_else(on_disk).or_else(own)
    }
}

fn read(path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Resolves `.` and `..` in the name of a header that is on no disk.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}
