//! Random kernels without races: a work-item writes only its own outputs, and its own cell of local memory between two
//! barriers.

use fastrand::Rng;

use crate::expressions::INTEGERS;

/// The `ulong`s of input, and those of output for each work-item.
pub const INPUTS: usize = 65536;
pub const OUTPUTS: usize = 24;

pub struct Writer {
    pub rng: Rng,
    pub variables: Vec<&'static str>,
    /// The counters of the loops around the current statement.
    pub counters: Vec<String>,
    pub sees_groups: bool,
    pub may_read_local: bool,
    statements_left: u32,
    names: u32,
}

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Scope {
    depth: u32,
    /// The whole group gets here together.
    is_uniform: bool,
    may_break: bool,
}

impl Writer {
    pub fn new(mut rng: Rng) -> Self {
        let variables = (0..5).map(|_| INTEGERS[rng.usize(..INTEGERS.len())]).collect();
        let (sees_groups, statements_left) = (rng.bool(), rng.u32(3..30));
        Self { rng, variables, counters: Vec::new(), sees_groups, may_read_local: false, statements_left, names: 0 }
    }

    pub fn kernel(mut self) -> String {
        let mut text = String::from(PROLOGUE);
        for (number, ty) in self.variables.iter().enumerate() {
            text += &format!("{ty} v{number} = in[id + {number}];\n");
        }
        if self.sees_groups {
            text += GROUP_PROLOGUE;
        }
        if self.sees_groups && self.rng.u8(..4) > 0 {
            text += "shared[me] = v0;\nbarrier(CLK_LOCAL_MEM_FENCE);\n";
            self.may_read_local = true;
        }
        while self.statements_left > 0 {
            text += &self.statement(Scope { depth: 0, is_uniform: true, may_break: false });
        }
        for number in 0..self.variables.len() {
            text += &format!("out[{} * items + id] ^= v{number};\n", number + 4);
        }
        text + "out[9 * items + id] = isnan(f + d) ? 0 : as_ulong(f + d);\n}\n"
    }

    fn block(&mut self, scope: Scope) -> String {
        let statements: String =
            (0..self.rng.u8(1..4)).map(|_| self.statement(Scope { depth: scope.depth + 1, ..scope })).collect();
        format!("{{\n{statements}}}\n")
    }

    fn statement(&mut self, scope: Scope) -> String {
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = scope.depth < 4 && self.statements_left > 0;
        let divergent = Scope { is_uniform: false, ..scope };
        self.names += 1;
        let name = self.names;
        match self.rng.u8(..if may_nest { 24 } else { 13 }) {
            3 => self.walk(),
            4 if scope.is_uniform && self.may_read_local => self.together(),
            5 => format!("{} = {};\n", self.pick(&["f", "d"]), self.float(2)),
            6 => format!("own[{} & 7] = {};\n", self.index(), self.integer("int", 1)),
            7 => self.store(),
            8 => format!(
                "for (int k = 19; k > 0; k--) window[k] = window[k - 1];\nwindow[0] = {};\n",
                self.integer("int", 1)
            ),
            9 => format!("{}, {});\n", self.pick(&ATOMICS), self.integer("uint", 1)),
            10 if scope.may_break => format!("if {} {};\n", self.condition(1), self.pick(&["break", "continue"])),
            11 if self.rng.u8(..3) == 0 && !self.may_read_local => format!("if {} return;\n", self.condition(1)),
            10..=12 if scope.is_uniform && self.may_read_local => format!(
                "{{ uint next = {};\nbarrier(CLK_LOCAL_MEM_FENCE);\nshared[me] = next;\nbarrier(CLK_LOCAL_MEM_FENCE); }}\n",
                self.integer("uint", 2)
            ),
            13..=14 => format!("if {} {}", self.condition(2), self.block(divergent)),
            15 => format!("if {} {}else {}", self.condition(1), self.block(divergent), self.block(divergent)),
            16 => {
                format!("if ({} < {}) {}else {}", self.uniform(), self.uniform(), self.block(scope), self.block(scope))
            }
            17..=20 if self.counters.len() < 3 => self.repetition(scope, format!("i{name}")),
            21 => {
                let [a, b, c] = [(); 3].map(|()| self.block(divergent));
                format!("switch ({} & 3) {{\ncase 0: {a}case 2: {b}break;\ndefault: {c}}}\n", self.integer("int", 1))
            }
            22 => {
                let [test, other] = [(); 2].map(|()| self.condition(1));
                format!(
                    "if {test} goto l{name};\n{}if {other} {{ l{name}: {} }}\n",
                    self.block(divergent),
                    self.block(divergent)
                )
            }
            _ => {
                let number = self.rng.usize(..self.variables.len());
                format!("v{number} = {};\n", self.integer(self.variables[number], 3))
            }
        }
    }

    fn store(&mut self) -> String {
        let ty = self.pick(&INTEGERS);
        let value = self.integer(ty, 2);
        // Each kind of access has its own part of the output, since their elements differ in size.
        match self.rng.u8(..6) {
            0 => format!("vstore2((uint2)({value}, v1), id, (global uint *)out);\n"),
            1 => format!("vstore4((uchar4)({value}, v1, v2, 3), id, (global uchar *)(out + items));\n"),
            2 => format!("((global short *)(out + 2 * items))[items - 1 - id] = {value};\n"),
            3 => format!("((global int *)(out + 3 * items))[id] += (uint){value};\n"),
            4 => format!(
                "vstore4((int4)({value}, v1, v2, v3), 3 * (items - 1 - id), (global int *)(out + 18 * items));\n"
            ),
            _ => format!("out[10 * items + 2 * id + (v2 & 1)] = {value};\n"),
        }
    }

    /// A short loop over neighbouring elements.
    fn walk(&mut self) -> String {
        let (ty, index, length) = (self.pick(&INTEGERS), self.index(), self.pick(&["n", "n % 12", "8"]));
        let element = format!("((global const {ty} *)in)");
        match self.rng.u8(..4) {
            3 => format!("for (int k = {length}; k > 0; k--) v3 = 3ul * v3 + {element}[{index} * 7 + k];\n"),
            0 => format!("for (int k = 0; k < {length}; k++) v3 = 3ul * v3 + {element}[{index} * 7 + k];\n"),
            1 => format!("for (int k = max({index} - 2, 0); k <= min({index} + 2, n); k++) v3 ^= {element}[k];\n"),
            _ => format!(
                "for (int k = 0; k < min({length}, 12); k++) ((global uint *)(out + 12 * items))[12 * id + k] += v3 ^= {element}[k];\n"
            ),
        }
    }

    /// Something that the whole group does.
    fn together(&mut self) -> String {
        let (ty, limit) = (self.pick(&["uint", "ulong"]), self.uniform());
        let (value, member) = (self.integer(ty, 1), self.index());
        match self.rng.u8(..5) {
            0 => format!("v4 = {}_group_{}({value});\n", self.pick(&["sub", "sub", "work"]), self.pick(&COLLECTIVES)),
            1 => format!("v4 = sub_group_shuffle({value}, {member} % get_sub_group_size());\n"),
            2 => format!("v4 ^= sub_group_ballot({}).x;\n", self.condition(1)),
            _ => {
                let test = format!(
                    "{} {} {limit}",
                    self.pick(&["me", "get_local_id(0)", "2 * me"]),
                    self.pick(&["<", "<=", "=="])
                );
                format!("barrier(CLK_LOCAL_MEM_FENCE);\nif ({test}) shared[me] += v4;\nbarrier(CLK_LOCAL_MEM_FENCE);\n")
            }
        }
    }

    fn repetition(&mut self, scope: Scope, counter: String) -> String {
        let is_uniform = self.rng.bool() && scope.is_uniform;
        let bound = match self.rng.u8(..3) {
            0 => self.rng.u8(1..6).to_string(),
            1 if !is_uniform => format!("({} & 3)", self.integer("int", 1)),
            _ => format!("({} & 3)", self.uniform()),
        };
        let may_break = !is_uniform || !self.may_read_local;
        self.counters.push(counter.clone());
        let body = self.block(Scope { is_uniform: is_uniform && !may_break, may_break, ..scope });
        self.counters.pop();
        match self.rng.u8(..8) {
            // Entering a loop in its middle makes the control flow irreducible.
            0 if !is_uniform => format!(
                "{{ int {counter} = 0;\nif (v0 & 1) goto m{counter};\nfor (; {counter} < {bound}; {counter}++) {{ v1 ^= 5; m{counter}: {body} }} }}\n"
            ),
            1 => format!("{{ int {counter} = 0;\ndo {body}while (++{counter} < {bound}); }}\n"),
            _ => format!("for (int {counter} = 0; {counter} < {bound}; {counter}++) {body}"),
        }
    }
}

const COLLECTIVES: [&str; 3] = ["reduce_add", "scan_inclusive_max", "scan_exclusive_min"];

/// Their order does not matter.
const ATOMICS: [&str; 3] = ["atomic_add(totals", "atomic_max(totals + 1", "atomic_xor(totals + 2 + (x & 1)"];

const PROLOGUE: &str = "#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define mixed(v) ((uint)(v).x * 3 + (v).y ^ (uint)(v).z * 5 + (v).w)
kernel void random(global const ulong *in, global ulong *out, global uint *totals, int n) {
int x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
size_t items = get_global_size(0) * get_global_size(1) * get_global_size(2), id = get_global_linear_id();
int own[8] = {1, 2, 3, x, y}, window[20] = {0};
float f = x;
double d = 0.5;
";

const GROUP_PROLOGUE: &str = "local uint shared[256];
int me = get_local_linear_id(), size = get_local_size(0) * get_local_size(1) * get_local_size(2);
";
