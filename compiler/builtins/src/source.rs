//! Cuts one function and its helpers out of the library's files.
//!
//! An item starts at each line that has a letter or `#` in its first column. Those that begin with `static`,
//! `extern`, `typedef`, `constant` or `#define` are helpers, which come along wherever their names are used.
//! The others are built-ins, which reach one another as any program does. Some functions exist for
//! the library alone: `__builtin_host("name", ...)` calls the host process, `__builtin_polynomial(x, ...)` evaluates a
//! polynomial whose coefficients are listed from the constant term up, and `__builtin_exponent`,
//! `__builtin_significand` and `__builtin_scale` are the IR's operations of those names.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tandem_clc::emit::{Number, Shape};

use crate::GROUP_SCRATCH_ITEMS;

/// The name that the wanted function gets, so that it does not hide the built-in's versions for other types.
pub const ENTRY: &str = "entry";

struct File {
    text: &'static str,
    index: OnceLock<Index>,
}

#[derive(Default)]
struct Index {
    functions: FxHashMap<&'static str, &'static str>,
    helpers: FxHashMap<&'static str, &'static str>,
}

macro_rules! files {
    ($($name:ident = $path:literal;)*) => {
        $(static $name: File = File { text: include_str!(concat!("../", $path)), index: OnceLock::new() };)*
    };
}

files! {
    INTEGER = "integer.cl";
    FLOAT = "float.cl";
    DOUBLE = "double.cl";
    MATHS = "maths.cl";
    COMMON = "common.cl";
    GROUP = "group.cl";
    IMAGE = "image.cl";
    PIPE = "pipe.cl";
}

/// The files that serve a generic type. The first that has a name wins.
fn files(shape: Option<Shape>) -> Vec<&'static File> {
    match shape.map(|shape| shape.number) {
        None => vec![&GROUP, &IMAGE, &PIPE],
        Some(Number::Float) => vec![&FLOAT, &MATHS, &COMMON, &GROUP],
        Some(Number::Double) => vec![&DOUBLE, &MATHS, &COMMON, &GROUP],
        Some(Number::Half) => vec![&COMMON],
        Some(_) => vec![&INTEGER, &GROUP],
    }
}

/// The names in some text. That of a function includes its `(`, which tells it from a variable's.
fn names(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_separator = |next: char| !(next.is_ascii_alphanumeric() || next == '_');
    let pieces = text.split_inclusive(is_separator).filter(|piece| piece.starts_with(char::is_alphabetic));
    pieces.map(move |piece| piece.trim_end_matches(|last| last != '(' && is_separator(last)))
}

impl File {
    /// A file starts with a comment, so its first line starts no item.
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let text = self.text;
            let line_starts = text.match_indices('\n').map(|(newline, _)| newline + 1);
            let mut starts = line_starts.filter(|&start| !text[start..].starts_with([' ', '}', '\n'])).peekable();
            let mut index = Index::default();
            while let Some(start) = starts.next() {
                index.add(&text[start..starts.peek().copied().unwrap_or(text.len())]);
            }
            index
        })
    }
}

impl Index {
    fn add(&mut self, item: &'static str) {
        let declared = || names(item.split_inclusive(['(', '[', '=']).next()?).next_back();
        let (name, table) = match item.split(' ').next() {
            Some("//") => return,
            Some("#define") => (names(item).nth(1), &mut self.helpers),
            Some("typedef") => (names(item).next_back(), &mut self.helpers),
            Some("static" | "extern" | "constant") => (declared(), &mut self.helpers),
            _ => (declared().and_then(|name| name.strip_suffix('(')), &mut self.functions),
        };
        table.extend(name.map(|name| (name, item)));
    }
}

/// A program that defines the built-in `name` under the name [`ENTRY`].
pub fn assemble(name: &str, shape: Option<Shape>) -> Option<String> {
    let files = files(shape);
    let function = files.iter().find_map(|file| file.index().functions.get(name))?;
    let mut source = format!("#pragma OPENCL FP_CONTRACT OFF\n#define GROUP_SCRATCH_ITEMS {GROUP_SCRATCH_ITEMS}\n");
    source.extend(shape.map(prelude));
    let function = function.replacen(&format!("{name}("), &format!("{ENTRY}("), 1);
    append(&function, &files, &mut Vec::new(), &mut source);
    Some(source)
}

/// Appends an item after the helpers that it needs.
fn append<'t>(item: &'t str, files: &[&'static File], included: &mut Vec<&'t str>, source: &mut String) {
    // No helper has a name of one letter, as most variables do.
    for word in names(item).filter(|word| word.len() > 1) {
        if let Some(helper) = files.iter().find_map(|file| file.index().helpers.get(word))
            && !included.contains(&word)
        {
            included.push(word);
            if *helper != item {
                append(helper, files, included, source);
            }
        }
    }
    *source += item;
}

/// Names the generic type `T`, its element `E`, and the signed and unsigned integers `S` and `U` of that size.
/// `BITS`, `LEAST` and `MOST` describe `E`.
fn prelude(Shape { number, lanes }: Shape) -> String {
    let (signed, unsigned, bits) = (number.integer(true), number.integer(false), number.ir().bits());
    let lanes = if lanes == 1 { String::new() } else { lanes.to_string() };
    let (least, most) = match number.is_float() {
        true => ("-INFINITY".to_owned(), "INFINITY".to_owned()),
        false => (format!("{}U", number.range().0 as u64), format!("{}U", number.range().1)),
    };
    format!(
        "typedef {number}{lanes} T; typedef {number} E; typedef {signed} S; typedef {unsigned} U;\n\
         #define BITS {bits}\n#define LEAST ((E){least})\n#define MOST ((E){most})\n"
    )
}

#[cfg(test)]
pub fn functions(shape: Option<Shape>) -> impl Iterator<Item = &'static str> {
    files(shape).into_iter().flat_map(|file| file.index().functions.keys().copied())
}
