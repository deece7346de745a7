//! Reads the text form. The result has the right shape; only the verifier says whether it makes sense.

use std::str::SplitAsciiWhitespace;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::Heading;
use super::mnemonic::{parse_id, parse_op, parse_type};
use crate::{Block, Edge, FileId, Flags, Function, Module, Node, Op, Pos, Scalar, Terminator, Type, Value};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

type Parsed<T> = Result<T, String>;

/// Lines that start with `;` are comments. A value is defined on an earlier line than its uses.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let mut module = Module::default();
    let mut names = Names::default();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        item(&mut module, &mut names, line).map_err(|message| ParseError { line: index + 1, message })?;
    }
    Ok(module)
}

fn item<'t>(module: &mut Module, names: &mut Names<'t>, line: &'t str) -> Parsed<()> {
    let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
    match keyword {
        "" | ";" => {}
        "file" => drop(module.files.push(description(rest)?)),
        "host" => drop(module.host_functions.push(description(rest)?)),
        "global" => drop(module.globals.push(description(rest)?)),
        "channel" => drop(module.channels.push(description(rest)?)),
        "kernel" => module.kernels.push(description(rest)?),
        "function" => {
            let Heading { name, linkage, pos } = description(rest)?;
            let mut func = Function::new(name, &[], &[]);
            (func.linkage, func.pos) = (linkage, pos);
            module.functions.push(func);
            *names = Names::default();
        }
        _ => {
            let func = module.functions.values_mut().next_back().ok_or("this belongs in a function")?;
            Body { func, names }.line(keyword, rest, line)?;
        }
    }
    Ok(())
}

fn description<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    ron::from_str(text).map_err(|error| error.code.to_string())
}

fn expect<T>(found: Option<T>, what: &str, text: &str) -> Parsed<T> {
    found.ok_or_else(|| format!("`{text}` is not {what}"))
}

fn ty(text: &str) -> Parsed<Type> {
    expect(parse_type(text), "a type", text)
}

/// Splits `name:type`.
fn typed(text: &str) -> Parsed<(&str, Type)> {
    let (name, type_name) = expect(text.split_once(':'), "followed by a type", text)?;
    Ok((name, ty(type_name)?))
}

fn number(ty: Type, text: &str) -> Parsed<u64> {
    let bits = match (text.strip_prefix("0x"), ty.scalar) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, Scalar::F32) => text.parse::<f32>().ok().map(|number| number.to_bits().into()),
        (None, Scalar::F16 | Scalar::F64) => text.parse().ok().map(|number| ty.float_to_bits(number)),
        (None, _) => text.parse::<i128>().ok().map(|number| number as u64),
    };
    expect(bits, "a number", text)
}

fn position(text: &str) -> Option<Pos> {
    let mut parts = text.split(':').map(|part| part.parse().ok().filter(|&part| part < u32::MAX));
    Some(Pos { file: FileId::from_u32(parts.next()??), line: parts.next()??, column: parts.next()?? })
}

fn is_label(word: &str) -> bool {
    parse_id::<Block>(word, "b").is_some()
}

#[derive(Default)]
struct Names<'t> {
    values: FxHashMap<&'t str, Value>,
    blocks: FxHashMap<&'t str, Block>,
    current: Option<Block>,
}

struct Body<'a, 't> {
    func: &'a mut Function,
    names: &'a mut Names<'t>,
}

impl<'t> Body<'_, 't> {
    fn line(&mut self, keyword: &'t str, rest: &'t str, line: &'t str) -> Parsed<()> {
        match keyword {
            "result" => self.func.results.push(ty(rest)?),
            "slot" => drop(self.func.slots.push(description(rest)?)),
            "var" => drop(self.func.vars.push(ty(rest)?)),
            "unset" => self.func.unset.push(description(rest)?),
            label if is_label(label) => self.start_block(label, rest)?,
            _ => {
                let block = self.names.current.ok_or("this belongs in a block")?;
                if keyword == "loop" {
                    self.func[block].loop_hints = Some(description(rest)?);
                    return Ok(());
                }
                let (code, pos) = match line.split_once('@') {
                    Some((code, pos)) => (code, expect(position(pos), "a position", pos)?),
                    None => (line, Pos::NONE),
                };
                if matches!(keyword, "jump" | "branch" | "return" | "stop") {
                    self.func[block].term = self.terminator(code.split_ascii_whitespace())?;
                    self.func[block].term_pos = pos;
                } else {
                    let inst = self.instruction(code, pos)?;
                    self.func[block].insts.push(inst);
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, label: &'t str) -> Block {
        let is_first = self.names.blocks.is_empty();
        *self
            .names
            .blocks
            .entry(label)
            .or_insert_with(|| if is_first { Function::ENTRY } else { self.func.add_block() })
    }

    fn start_block(&mut self, label: &'t str, rest: &'t str) -> Parsed<()> {
        let block = self.block(label);
        self.names.current = Some(block);
        for word in rest.split_ascii_whitespace() {
            if word == "cold" {
                self.func[block].cold = true;
            } else {
                let (name, ty) = typed(word)?;
                self.names.values.insert(name, self.func.add_param(block, ty));
            }
        }
        Ok(())
    }

    fn instruction(&mut self, code: &'t str, pos: Pos) -> Parsed<Value> {
        let (result, code) = match code.split_once(" = ") {
            Some((result, code)) => (Some(typed(result)?), code),
            None => (None, code),
        };
        let mut words = code.split_ascii_whitespace();
        let name = words.next().unwrap_or_default();
        let op = expect(parse_op(name), "an operation", name)?;
        let mut node = Node { pos, ..Node::new(op, result.map_or(Type::VOID, |(_, ty)| ty), &[]) };
        for word in words {
            match Flags::all().iter_names().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                Some((_, flag)) => node.flags |= flag,
                None => node.args.push(self.operand(word)?),
            }
        }
        let inst = self.func.values.push(node);
        self.names.values.extend(result.map(|(name, _)| (name, inst)));
        Ok(inst)
    }

    fn terminator(&mut self, mut words: SplitAsciiWhitespace<'t>) -> Parsed<Terminator> {
        let keyword = words.next().unwrap_or_default();
        let (mut own, mut edges) = (smallvec::SmallVec::new(), Vec::<Edge>::new());
        for word in words {
            if is_label(word) {
                edges.push(self.block(word).into());
            } else {
                edges.last_mut().map_or(&mut own, |edge| &mut edge.args).push(self.operand(word)?);
            }
        }
        Ok(match (keyword, &own[..], &edges[..]) {
            ("jump", [], [edge]) => Terminator::Jump(edge.clone()),
            ("branch", &[condition], [yes, no]) => Terminator::Branch(condition, [yes.clone(), no.clone()]),
            ("return", _, []) => Terminator::Return(own),
            ("stop", [], []) => Terminator::Stop,
            _ => return Err(format!("`{keyword}` has the wrong operands")),
        })
    }

    fn operand(&mut self, word: &str) -> Parsed<Value> {
        if let Some(&value) = self.names.values.get(word) {
            return Ok(value);
        }
        if let Some(op) = parse_id(word, "slot").map(Op::Slot).or(parse_id(word, "global").map(Op::Global)) {
            return Ok(self.func.floating(op, Type::PTR, &[]));
        }
        let (text, ty) = typed(word).map_err(|_| format!("`{word}` is not defined"))?;
        Ok(match text {
            "undef" => self.func.undef(ty),
            _ if text.contains(',') => {
                let lanes: Vec<_> = text.split(',').map(|lane| number(ty, lane)).collect::<Parsed<_>>()?;
                expect((lanes.len() == usize::from(ty.lanes)).then_some(()), "as long as its type", text)?;
                self.func.constant_lanes(ty.lane_type(), lanes)
            }
            _ => self.func.constant(ty, number(ty, text)?),
        })
    }
}
