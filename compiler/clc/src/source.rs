//! The text of every file, in one range of offsets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bumpalo::Bump;
use rustc_hash::FxHashMap;
use tandem_ir::{FileId, Pos};

/// Where a token is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The token itself, or the use of the outermost macro that produced it.
    pub at: u32,
    /// The token itself, even inside a macro's definition.
    pub spelled: u32,
}

struct File<'a> {
    name: FileId,
    text: &'a str,
    base: u32,
    line_starts: Vec<u32>,
    renumberings: Vec<Renumbering>,
}

/// The effect of a `#line` directive.
struct Renumbering {
    first_index: usize,
    number: u32,
    name: FileId,
}

/// A line of source and a place in it.
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub number: u32,
    pub text: &'a str,
    pub offset: usize,
}

#[derive(Default)]
pub struct Sources<'a> {
    files: Vec<File<'a>>,
    names: Vec<&'a str>,
    ids: FxHashMap<&'a str, FileId>,
    pub consulted: Consulted,
}

/// What a build learnt from the file system.
#[derive(Default)]
pub struct Consulted {
    /// Whether each path is a file.
    pub probed: BTreeMap<PathBuf, bool>,
    pub read: BTreeMap<PathBuf, Vec<u8>>,
}

impl<'a> Sources<'a> {
    /// Gives the text, ready for the lexer, and its first offset.
    pub fn add(&mut self, arena: &'a Bump, name: &'a str, bytes: &[u8]) -> (&'a str, u32) {
        let (text, line_starts) = clean(&String::from_utf8_lossy(bytes));
        let (text, base) = (&*arena.alloc_str(&text), self.size() as u32);
        let name = self.name_id(name);
        self.files.push(File { name, text, base, line_starts, renumberings: Vec::new() });
        (text, base)
    }

    pub fn size(&self) -> usize {
        self.files.last().map_or(0, |file| file.base as usize + file.text.len() + 1)
    }

    pub fn names(&self) -> &[&'a str] {
        &self.names
    }

    fn name_id(&mut self, name: &'a str) -> FileId {
        *self.ids.entry(name).or_insert_with(|| {
            self.names.push(name);
            FileId::from_u32(self.names.len() as u32 - 1)
        })
    }

    /// The indices of the file and the line that hold an offset.
    fn find(&self, offset: u32) -> (usize, usize) {
        let index = self.files.partition_point(|file| file.base <= offset) - 1;
        let file = &self.files[index];
        (index, file.line_starts.partition_point(|&start| start <= offset - file.base) - 1)
    }

    /// Gives the line after the one at `offset` a number, and perhaps another file name.
    pub fn renumber(&mut self, offset: u32, number: u32, name: Option<&'a str>) {
        let name = match name {
            Some(name) => self.name_id(name),
            None => self.pos(offset).file,
        };
        let (file, line) = self.find(offset);
        self.files[file].renumberings.push(Renumbering { first_index: line + 1, number, name });
    }

    pub fn pos(&self, offset: u32) -> Pos {
        let (file, index) = self.find(offset);
        let file = &self.files[file];
        let column = offset - file.base - file.line_starts[index] + 1;
        let in_force = file.renumberings.partition_point(|change| change.first_index <= index);
        match file.renumberings[..in_force].last() {
            Some(change) => {
                Pos { file: change.name, line: change.number + (index - change.first_index) as u32, column }
            }
            None => Pos { file: file.name, line: index as u32 + 1, column },
        }
    }

    pub fn excerpt(&self, offset: u32) -> Excerpt<'a> {
        let (pos, (file, index)) = (self.pos(offset), self.find(offset));
        let file = &self.files[file];
        let end = file.line_starts.get(index + 1).map_or(file.text.len(), |&end| end as usize);
        Excerpt {
            file: self.names[pos.file.as_u32() as usize],
            number: pos.line,
            text: file.text[file.line_starts[index] as usize..end].trim_end_matches('\n'),
            offset: pos.column as usize - 1,
        }
    }
}

/// The first two phases of translation: line ends, trigraphs and spliced lines. Also finds where each line starts.
fn clean(raw: &str) -> (String, Vec<u32>) {
    let mut rest = raw.trim_start_matches('\u{feff}');
    let (mut text, mut line_starts) = (String::with_capacity(rest.len() + 1), vec![0]);
    while let Some(index) = rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r' | b'?')) {
        text.push_str(&rest[..index]);
        rest = &rest[index..];
        if rest.starts_with('?') {
            let replacement = trigraph(rest.as_bytes());
            text.push(replacement.unwrap_or('?'));
            rest = &rest[if replacement.is_some() { 3 } else { 1 }..];
            continue;
        }
        rest = rest.strip_prefix("\r\n").unwrap_or(&rest[1..]);
        let start = line_starts[line_starts.len() - 1] as usize;
        match text[start..].trim_end_matches([' ', '\t']).strip_suffix('\\') {
            Some(spliced) => text.truncate(start + spliced.len()),
            None => text.push('\n'),
        }
        line_starts.push(text.len() as u32);
    }
    text.push_str(rest);
    (text, line_starts)
}

fn trigraph(text: &[u8]) -> Option<char> {
    let [b'?', b'?', third, ..] = text else { return None };
    b"=(/)'<!>-".iter().position(|known| known == third).map(|index| b"#[\\]^{|}~"[index].into())
}
