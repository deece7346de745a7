//! The expressions of `#if`, in which every number has 64 bits.

use super::Preprocessor;
use crate::ast::Operator;
use crate::diagnostics::{Diagnostics, Result};
use crate::emit::Number;
use crate::lexer::{Kind, Token};
use crate::source::Span;
use crate::{limits, literal};

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn condition(&mut self, span: Span, tokens: &[Token<'a>]) -> Result<bool> {
        self.in_condition = true;
        let mut tokens = self.expand_list(tokens, span)?;
        self.in_condition = false;
        tokens.push(Token::marker(Kind::Newline, tokens.last().map_or(span, |last| last.span)));
        let mut evaluator = Evaluator { tokens: &tokens, log: self.log, depth: 0 };
        let value = evaluator.conditional(true)?;
        evaluator.expect("", "an operator")?;
        Ok(value.bits != 0)
    }
}

#[derive(Clone, Copy)]
struct Integer {
    bits: u64,
    unsigned: bool,
}

impl Integer {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u64, unsigned: false }
    }

    fn exact(self) -> i128 {
        if self.unsigned { self.bits.into() } else { (self.bits as i64).into() }
    }
}

struct Evaluator<'e> {
    tokens: &'e [Token<'e>],
    log: &'e mut Diagnostics,
    depth: u32,
}

/// `live` is false in an operand that is skipped, where a division by zero does no harm.
impl<'e> Evaluator<'e> {
    fn next(&mut self) -> Token<'e> {
        let token = self.tokens[0];
        self.tokens = &self.tokens[usize::from(self.tokens.len() > 1)..];
        token
    }

    fn expect(&mut self, text: &str, description: &str) -> Result<()> {
        match self.next() {
            token if token.text == text => Ok(()),
            token => Err(self.log.fatal(token.span, format!("expected {description}, found {}", token.describe()))),
        }
    }

    fn nested(&mut self, parse: fn(&mut Self, bool) -> Result<Integer>, live: bool) -> Result<Integer> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            let message = format!("this condition nests more than {} deep", limits::NESTING);
            return Err(self.log.fatal(self.tokens[0].span, message));
        }
        let value = parse(self, live);
        self.depth -= 1;
        value
    }

    fn conditional(&mut self, live: bool) -> Result<Integer> {
        let condition = self.binary(0, live)?;
        if self.tokens[0].text != "?" {
            return Ok(condition);
        }
        self.next();
        let holds = condition.bits != 0;
        let yes = self.nested(Self::conditional, live && holds)?;
        self.expect(":", "`:`")?;
        let no = self.nested(Self::conditional, live && !holds)?;
        Ok(Integer { bits: if holds { yes.bits } else { no.bits }, unsigned: yes.unsigned || no.unsigned })
    }

    fn binary(&mut self, above: u8, live: bool) -> Result<Integer> {
        let mut left = self.unary(live)?;
        while let Some(operator) = Operator::from_text(self.tokens[0].text).filter(|op| op.precedence() > above) {
            let span = self.next().span;
            let skips = operator.is_logical() && (left.bits != 0) == (operator == Operator::LogicalOr);
            let right = self.binary(operator.precedence(), live && !skips)?;
            left = match apply(operator, left, right) {
                None if live => return Err(self.log.fatal(span, "this condition divides by zero")),
                value => value.unwrap_or(left),
            };
        }
        Ok(left)
    }

    fn unary(&mut self, live: bool) -> Result<Integer> {
        let token = self.next();
        let value = match (token.kind, token.text) {
            (_, "(") => {
                let value = self.nested(Self::conditional, live)?;
                return self.expect(")", "`)`").map(|()| value);
            }
            (_, "+") => return self.nested(Self::unary, live),
            (_, "-") => return self.nested(Self::unary, live).map(|x| Integer { bits: x.bits.wrapping_neg(), ..x }),
            (_, "~") => return self.nested(Self::unary, live).map(|x| Integer { bits: !x.bits, ..x }),
            (_, "!") => return self.nested(Self::unary, live).map(|x| Integer::signed(x.bits == 0)),
            (Kind::Word, word) => Ok(Integer::signed(word == "true")),
            (Kind::Char, text) => literal::character(text).map(Integer::signed),
            (Kind::Number, text) => literal::number(text, Number::Double).and_then(|(number, bits)| match number {
                Number::Int { .. } => Ok(Integer { bits, unsigned: text.contains(['u', 'U']) || bits >> 63 == 1 }),
                _ => Err("`#if` works on integers only".to_owned()),
            }),
            _ => Err(format!("expected a value, found {}", token.describe())),
        };
        value.map_err(|message| self.log.fatal(token.span, message))
    }
}

fn apply(operator: Operator, left: Integer, right: Integer) -> Option<Integer> {
    let unsigned = left.unsigned || (right.unsigned && !operator.is_shift());
    let (a, b) = (Integer { unsigned, ..left }.exact(), Integer { unsigned, ..right }.exact());
    let value = match operator {
        Operator::Mul => a.wrapping_mul(b),
        Operator::Div => a.checked_div(b)?,
        Operator::Rem => a.checked_rem(b)?,
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Shl => a << b.clamp(0, 64),
        Operator::Shr => a >> b.clamp(0, 64),
        Operator::And => a & b,
        Operator::Xor => a ^ b,
        Operator::Or => a | b,
        Operator::Less => return Some(Integer::signed(a < b)),
        Operator::Greater => return Some(Integer::signed(a > b)),
        Operator::LessEqual => return Some(Integer::signed(a <= b)),
        Operator::GreaterEqual => return Some(Integer::signed(a >= b)),
        Operator::Equal => return Some(Integer::signed(a == b)),
        Operator::NotEqual => return Some(Integer::signed(a != b)),
        Operator::LogicalAnd => return Some(Integer::signed(a != 0 && b != 0)),
        Operator::LogicalOr => return Some(Integer::signed(a != 0 || b != 0)),
    };
    Some(Integer { bits: value as u64, unsigned })
}
