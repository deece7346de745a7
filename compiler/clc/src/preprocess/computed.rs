//! The names whose value the preprocessor works out at each use: `__LINE__`, `defined`, `_Pragma` and the like.

use super::shorthands;
use super::{Preprocessor, spell};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::literal;
use crate::{Dialect, check, hints};

/// What may follow `__has_`.
const TESTS: [&str; 9] = [
    "include",
    "attribute",
    "builtin",
    "feature",
    "extension",
    "c_attribute",
    "cpp_attribute",
    "declspec_attribute",
    "warning",
];

const FEATURES: [&str; 6] = [
    "c_static_assert",
    "c_alignas",
    "c_alignof",
    "c_generic_selections",
    "attribute_overloadable",
    "attribute_ext_vector_type",
];

pub fn is_computed(name: &str) -> bool {
    matches!(name, "__LINE__" | "__FILE__" | "__COUNTER__" | "_Pragma")
        || name.strip_prefix("__has_").is_some_and(|test| TESTS.contains(&test))
}

/// Answers a test such as `__has_builtin`.
fn has(test: &str, name: &str, dialect: Dialect) -> bool {
    match test {
        "__has_attribute" => hints::attribute(hints::plain_name(name), dialect).is_some(),
        "__has_builtin" => check::is_compiler_builtin(name) || shorthands::find(name).is_some(),
        "__has_feature" | "__has_extension" => FEATURES.contains(&name),
        _ => false,
    }
}

impl<'a> Preprocessor<'a, '_> {
    /// Puts the value of `name` in front of the input, if it has one.
    pub(super) fn expand_computed(&mut self, name: Token<'a>) -> Result<bool> {
        let (kind, text) = match name.text {
            "defined" if self.in_condition => (Kind::Number, u8::from(self.defined_operator(name)?).to_string()),
            other if !is_computed(other) => return Ok(false),
            "__LINE__" => (Kind::Number, self.sources.pos(name.span.at).line.to_string()),
            "__FILE__" => (Kind::String, literal::quote(self.sources.excerpt(name.span.at).file)),
            "__COUNTER__" => {
                self.counter += 1;
                (Kind::Number, (self.counter - 1).to_string())
            }
            // An argument's pragma takes effect where the argument ends up, and may yet be turned into a string.
            "_Pragma" if self.depth > 0 => return Ok(false),
            "_Pragma" => return self.pragma_operator(name).map(|()| true),
            test => {
                let operand = self.operand(name)?;
                let holds = match test {
                    "__has_include" => self.can_include(name.span, &operand)?,
                    _ => has(test, &spell(&operand), self.input.dialect),
                };
                (Kind::Number, u8::from(holds).to_string())
            }
        };
        let text = self.new_text(&text, name.span)?;
        self.pending.push(Token { kind, text, ..name });
        Ok(true)
    }

    fn operand(&mut self, operator: Token<'a>) -> Result<Vec<Token<'a>>> {
        if self.next_raw()?.text != "(" {
            return Err(self.log.fatal(operator.span, format!("`{}` needs an operand in brackets", operator.text)));
        }
        Ok(self.arguments(operator, 1, true)?.remove(0))
    }

    fn defined_operator(&mut self, operator: Token<'a>) -> Result<bool> {
        let next = self.next_raw()?;
        let operand = if next.text == "(" { self.arguments(operator, 1, false)?.remove(0) } else { vec![next] };
        let name = self.macro_name(operator.span, &operand)?;
        Ok(self.is_defined(name.text))
    }

    fn pragma_operator(&mut self, operator: Token<'a>) -> Result<()> {
        let operand = self.operand(operator)?;
        let [Token { kind: Kind::String, text, .. }] = self.expand_list(&operand, operator.span)?[..] else {
            return Err(self.log.fatal(operator.span, "`_Pragma` needs one string"));
        };
        let text = self.new_text(&String::from_utf8_lossy(&literal::unescape(text)), operator.span)?;
        self.pragma(operator.span, &self.tokens_of(text, operator.span))
    }
}
