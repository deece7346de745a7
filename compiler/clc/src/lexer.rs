//! Splits text into preprocessing tokens.

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or a keyword.
    Word,
    Number,
    Char,
    String,
    Punctuator,
    /// A character that starts no token, such as `@`, or the rest of a line from a quote that is never closed.
    Stray,
    /// A comment that is never closed.
    OpenComment,
    Newline,
    /// Starts a pragma for the parser. Its tokens follow, up to a `Newline`.
    Pragma,
    /// Marks where the expansion of the macro named by the token's text ends.
    MacroEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As written, quotes included, so that the text alone tells a keyword or a punctuator.
    pub text: &'a str,
    pub span: Span,
    pub follows_space: bool,
    /// A macro's name that turned up in its own expansion, and is never expanded again.
    pub painted: bool,
}

impl Token<'_> {
    pub fn marker(kind: Kind, span: Span) -> Self {
        Self { kind, text: "", span, follows_space: false, painted: false }
    }

    /// For "found ..." in a message.
    pub fn describe(&self) -> String {
        match self.kind {
            Kind::End => "the end of the source".to_owned(),
            Kind::Newline => "the end of the line".to_owned(),
            Kind::Pragma => "a pragma".to_owned(),
            // Typographic quotes and dashes look like the plain ones.
            Kind::Stray if let Some(stray @ '\u{80}'..) = self.text.chars().next() => {
                format!("`{stray}` (U+{:04X})", u32::from(stray))
            }
            _ => format!("`{}`", self.text),
        }
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    index: usize,
    base: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, base: u32) -> Self {
        Self { text, index: 0, base }
    }

    pub fn next_token(&mut self) -> Token<'a> {
        let before = self.index;
        self.skip_space();
        let (rest, at) = (&self.text[self.index..], self.base + self.index as u32);
        let follows_space = self.index != before;
        let (kind, length) = classify(rest);
        self.index += length;
        let text = match kind {
            Kind::Punctuator => without_digraph(&rest[..length]),
            Kind::Newline | Kind::OpenComment => "",
            _ => &rest[..length],
        };
        Token { kind, text, span: Span { at, spelled: at }, follows_space, painted: false }
    }

    /// The remaining tokens of this line, whose end is left unread.
    pub fn line(&mut self) -> impl Iterator<Item = Token<'a>> {
        std::iter::from_fn(|| {
            let before = self.index;
            let token = self.next_token();
            let ends = matches!(token.kind, Kind::Newline | Kind::OpenComment | Kind::End);
            if ends {
                self.index = before;
            }
            (!ends).then_some(token)
        })
    }

    pub fn offset(&self) -> u32 {
        self.base + self.index as u32
    }

    fn skip_space(&mut self) {
        loop {
            let rest = &self.text[self.index..];
            self.index += match rest.as_bytes() {
                // Hosts pass a final zero along, and DOS ended files with Ctrl-Z.
                [b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\0' | b'\x1a', ..] => 1,
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => match rest[2..].find("*/") {
                    Some(length) => length + 4,
                    None => return,
                },
                [0x80..=0xff, ..] => match rest.chars().next() {
                    Some(space) if space.is_whitespace() || space == '\u{feff}' => space.len_utf8(),
                    _ => return,
                },
                _ => return,
            };
        }
    }
}

/// The kind and length of the token that starts `text`.
fn classify(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let length = match bytes {
        [] => return (Kind::End, 0),
        [b'\n', ..] => return (Kind::Newline, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return (Kind::Number, number_length(bytes)),
        [b'"', ..] => return quoted(bytes, Kind::String),
        [b'\'', ..] => return quoted(bytes, Kind::Char),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..=0xff, ..] => return word(text),
        [b'/', b'*', ..] => return (Kind::OpenComment, bytes.len()),
        [b'%', b':', b'%', b':', ..] => 4,
        [b'.', b'.', b'.', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => 3,
        [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => 2,
        [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b'#'), second, ..] if first == second => 2,
        [b'-' | b':' | b'%', b'>', ..] | [b'<' | b'%', b':', ..] | [b'<', b'%', ..] => 2,
        [b'@' | b'`' | b'\\' | 0..=0x1f | 0x7f, ..] => return (Kind::Stray, 1),
        _ => 1,
    };
    (Kind::Punctuator, length)
}

fn word(text: &str) -> (Kind, usize) {
    match text.find(|next: char| !(next.is_alphanumeric() || next == '_' || next == '$')) {
        Some(0) => (Kind::Stray, text.chars().next().map_or(1, char::len_utf8)),
        length => (Kind::Word, length.unwrap_or(text.len())),
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let continues = |pair: &[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
        _ => pair[1].is_ascii_alphanumeric() || matches!(pair[1], b'.' | b'_'),
    };
    1 + bytes.windows(2).take_while(|pair| continues(pair)).count()
}

fn quoted(bytes: &[u8], kind: Kind) -> (Kind, usize) {
    let mut index = 1;
    loop {
        match bytes.get(index) {
            None | Some(b'\n') => return (Kind::Stray, index.min(bytes.len())),
            Some(b'\\') if bytes.get(index + 1) != Some(&b'\n') => index += 2,
            Some(&quote) if quote == bytes[0] => return (kind, index + 1),
            Some(_) => index += 1,
        }
    }
}

fn without_digraph(text: &str) -> &str {
    match text {
        "<:" => "[",
        ":>" => "]",
        "<%" => "{",
        "%>" => "}",
        "%:" => "#",
        "%:%:" => "##",
        _ => text,
    }
}
