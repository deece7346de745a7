//! Random expressions whose value the language defines: signed arithmetic is done unsigned, and indices stay in range.

use crate::statements::{INPUTS, Writer};

pub const INTEGERS: [&str; 10] = ["char", "uchar", "short", "ushort", "int", "uint", "int", "uint", "long", "ulong"];

impl Writer {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Something that all work-items of a group agree on.
    pub fn uniform(&mut self) -> String {
        match self.rng.u8(..5) {
            0 => "n".into(),
            1 if self.sees_groups => "(int)get_group_id(0)".into(),
            2 if !self.counters.is_empty() => self.counters[self.rng.usize(..self.counters.len())].clone(),
            3 => format!("(int)(in[{}] & 15)", self.rng.usize(..INPUTS)),
            _ => self.rng.i32(0..20).to_string(),
        }
    }

    /// A small number that is linear across work-items, or nearly so.
    pub fn index(&mut self) -> String {
        let ids: &[_] =
            if self.sees_groups { &["x", "y", "me", "(int)get_local_id(0)"] } else { &["x", "x", "y", "(int)id"] };
        let (id, uniform) = (self.pick(ids), self.uniform());
        match self.rng.u8(..17) {
            0 => format!("({id} + {uniform})"),
            1 => format!("({id} * {} + {uniform})", self.rng.u8(2..6)),
            2 => format!("(2000 - {id})"),
            3 => format!("clamp({id} - 3, 0, n)"),
            4 => format!("({id} % n)"),
            5 => format!("({id} / n + y)"),
            6 => format!("({id} & (n - 1))"),
            7 => format!("(uchar)({id} + 240)"),
            8 => format!("({id} > {uniform} ? {id} - 1 : 0)"),
            9 => format!("(y * 7 + {uniform})"),
            10 => format!("({id} {} {uniform})", self.pick(&["^", "|"])),
            11 => format!("({id} {} {uniform} ? {id} + 2 : {id})", self.pick(&["==", "<", "!="])),
            12 => format!("({id} % 64 * n)"),
            13 => format!("({id} * {} / {})", self.rng.u8(1..8), self.rng.u8(2..6)),
            14 => format!("(int)({id} * {}.25f + {uniform})", self.rng.u8(..3)),
            _ => id.into(),
        }
    }

    fn load(&mut self, ty: &str, depth: u32) -> String {
        let index = match self.pick(&[15, 100, 511]) {
            most if self.rng.u8(..3) == 0 => format!("{} & {most}", self.integer("uint", depth)),
            _ => self.index(),
        };
        match self.rng.u8(..8) {
            0 if self.sees_groups && self.may_read_local => format!("shared[({index}) % size]"),
            1 => format!("own[({index}) & 7]"),
            2 => format!("window[{}]", self.rng.u8(..20)),
            3 => format!("vload4({index}, (global const {ty} *)in).s{}", self.rng.u8(..4)),
            4 => format!("mixed(vload4({index}, (global const {}*)in))", self.pick(&["uchar", "short", "uint"])),
            _ => format!("((global const {ty} *)in)[{index}]"),
        }
    }

    pub fn integer(&mut self, ty: &str, depth: u32) -> String {
        let wide = if ty.ends_with("long") { "ulong" } else { "uint" };
        let text = match self.rng.u8(..if depth == 0 { 5 } else { 17 }) {
            0..=1 => format!("v{}", self.rng.usize(..self.variables.len())),
            2 => self.index(),
            3 => self.uniform(),
            4 => format!("{}UL", self.rng.u64(..) >> self.pick(&[0, 32, 56, 60, 62])),
            5..=6 => self.load(ty, depth - 1),
            7 => format!("convert_{ty}_sat({})", self.float(depth - 1)),
            8 => format!("{}({})", self.pick(&["abs", "clz", "ctz", "popcount"]), self.integer(ty, depth - 1)),
            9 => {
                let other = self.pick(&INTEGERS);
                self.integer(other, depth - 1)
            }
            kind => {
                let [a, b] = [(); 2].map(|()| self.integer(ty, depth - 1));
                match kind {
                    10 => format!("{}({a}, {b})", self.pick(&["min", "max", "rotate", "mul_hi", "add_sat", "hadd"])),
                    11 => format!("{} ? {a} : {b}", self.condition(depth - 1)),
                    12 if self.rng.bool() => format!("{a} {} ({ty}){}", self.pick(&["/", "%"]), self.rng.i8(..) | 2),
                    12 => format!("{a} {} ({b} | (n > 99))", self.pick(&["/", "%"])),
                    13 => format!("{a} {} {b}", self.pick(&[">>", "&", "|", "^"])),
                    _ => format!("({wide}){a} {} ({wide}){b}", self.pick(&["+", "-", "*", "<<"])),
                }
            }
        };
        format!("(({ty})({text}))")
    }

    pub fn float(&mut self, depth: u32) -> String {
        let text = match self.rng.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => "f".into(),
            1 => "d".into(),
            2 => format!("{}.25f", self.rng.i8(..)),
            3 => {
                let ty = self.pick(&INTEGERS);
                self.integer(ty, depth - 1)
            }
            4 => format!(
                "{}({})",
                self.pick(&["fabs", "floor", "rint", "sqrt", "exp", "log", "-"]),
                self.float(depth - 1)
            ),
            5 => format!("(half){}", self.float(depth - 1)),
            _ => format!("{} {} {}", self.float(depth - 1), self.pick(&["+", "-", "*", "/"]), self.float(depth - 1)),
        };
        format!("(({})({text}))", self.pick(&["float", "float", "double"]))
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let (ty, test) = (self.pick(&INTEGERS), self.pick(&["<", "<=", ">", ">=", "==", "!="]));
        match self.rng.u8(..if depth == 0 { 5 } else { 8 }) {
            0..=1 => format!("({} {test} {})", self.index(), self.uniform()),
            2 => format!("({} {test} {})", self.uniform(), self.uniform()),
            3 => format!("({} & 1)", self.integer(ty, depth)),
            4 => format!("({} {test} {})", self.integer(ty, depth), self.integer(ty, depth)),
            5 => format!("({} {test} {})", self.float(depth - 1), self.float(depth - 1)),
            _ => format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth - 1)),
        }
    }
}
