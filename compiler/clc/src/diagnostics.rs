//! Errors and warnings, and the build log that shows them.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::lexer::Lexer;
use crate::limits;
use crate::options::Options;
use crate::source::{Sources, Span};

/// Stands for an error that is already in the log.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Result<T> = std::result::Result<T, Reported>;

struct Diagnostic {
    is_error: bool,
    span: Span,
    message: String,
    note: Option<(Span, &'static str)>,
}

pub struct Diagnostics {
    list: Vec<Diagnostic>,
    errors: usize,
    /// With those that are not shown.
    warnings: usize,
    stopped: bool,
    hide_warnings: bool,
    warnings_are_errors: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    length: usize,
    errors: usize,
    warnings: usize,
    stopped: bool,
}

impl Diagnostics {
    pub fn new(options: &Options) -> Self {
        let Options { hide_warnings, warnings_are_errors, .. } = *options;
        Self { list: Vec::new(), errors: 0, warnings: 0, stopped: false, hide_warnings, warnings_are_errors }
    }

    fn add_error(&mut self, span: Span, message: String, note: Option<(Span, &'static str)>) -> Reported {
        if !self.stopped {
            self.list.push(Diagnostic { is_error: true, span, message, note });
            self.errors += 1;
            self.stopped = self.errors == limits::MESSAGES;
        }
        Reported
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.add_error(span, message.into(), None)
    }

    /// An error that also points at an earlier declaration.
    pub fn conflict(&mut self, span: Span, message: String, earlier: Span) -> Reported {
        self.add_error(span, message, Some((earlier, "the earlier one is here")))
    }

    /// An error after which the rest of the source is not worth reading.
    pub fn fatal(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.error(span, message);
        self.stopped = true;
        Reported
    }

    pub fn warn(&mut self, span: Span, message: impl Into<String>) {
        self.warnings += 1;
        if self.hide_warnings {
            return;
        }
        if self.warnings_are_errors {
            self.error(span, message);
        } else if self.warnings <= limits::MESSAGES {
            self.list.push(Diagnostic { is_error: false, span, message: message.into(), note: None });
        }
    }

    /// What [`Self::retract`] goes back to.
    pub fn mark(&self) -> Mark {
        Mark { length: self.list.len(), errors: self.errors, warnings: self.warnings, stopped: self.stopped }
    }

    /// Forgets the messages of an attempt that is given up.
    pub fn retract(&mut self, mark: Mark) {
        self.list.truncate(mark.length);
        (self.errors, self.warnings, self.stopped) = (mark.errors, mark.warnings, mark.stopped);
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub fn has_stopped(&self) -> bool {
        self.stopped
    }

    pub fn render(&self, sources: &Sources) -> String {
        let render = |diagnostic| Renderer::plain().render(&groups(sources, diagnostic)) + "\n";
        let mut messages: Vec<_> = self.list.iter().map(render).collect();
        if self.errors == limits::MESSAGES {
            messages.push(format!("note: stopped after {} errors\n", self.errors));
        }
        messages.join("\n")
    }
}

fn groups<'a>(sources: &Sources<'a>, diagnostic: &'a Diagnostic) -> Vec<Group<'a>> {
    let Diagnostic { span, message, .. } = diagnostic;
    let level = if diagnostic.is_error { Level::ERROR } else { Level::WARNING };
    let note = |title, offset| Level::NOTE.secondary_title(title).element(snippet(sources, offset));
    let mut groups = vec![level.primary_title(message).element(snippet(sources, span.at))];
    if span.spelled != span.at {
        groups.push(note("it comes from this macro", span.spelled));
    }
    groups.extend(diagnostic.note.map(|(earlier, title)| note(title, earlier.at)));
    groups
}

/// The line at `offset`, with the token there underlined.
fn snippet<'a>(sources: &Sources<'a>, offset: u32) -> Snippet<'a, Annotation<'a>> {
    let line = sources.excerpt(offset);
    let start = line.offset.min(line.text.len());
    let token = Lexer::new(&line.text[start..], 0).next_token();
    let length = if token.span.at == 0 { token.text.len() } else { 0 };
    let caret = AnnotationKind::Primary.span(start..start + length);
    Snippet::source(line.text).line_start(line.number as usize).path(line.file).fold(false).annotation(caret)
}

/// The message for a call with too many or too few arguments.
pub fn wrong_count(name: &str, expected: usize, given: usize) -> String {
    format!("`{name}` takes {expected} argument{}, not {given}", if expected == 1 { "" } else { "s" })
}
