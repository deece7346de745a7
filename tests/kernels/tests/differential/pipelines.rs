//! Random single-work-item kernels: loops whose passes may or may not depend on each other, and unrolled bodies.

use fastrand::Rng;

/// The elements of each of the two arrays.
pub const ELEMENTS: usize = 2048;

struct Writer {
    rng: Rng,
    ty: &'static str,
    /// How far the loop's own index moves in a pass.
    stride: u8,
}

pub fn kernel(mut rng: Rng) -> String {
    let ty = rng.choice(["uchar", "ushort", "uint", "uint", "ulong", "float", "double"]).unwrap();
    let mut writer = Writer { rng, ty, stride: 1 };
    let loops: String = (0..writer.rng.u8(1..4)).map(|_| writer.repetition()).collect();
    format!(
        "#pragma OPENCL FP_CONTRACT OFF
typedef {ty} T;
kernel void pipeline(global const uchar *bytes, global T *a, global T *b, int n) {{
T total = 3, window[40] = {{0}}, sums[8] = {{0}};
for (int i = 0; i < {ELEMENTS}; i++) a[i] = bytes[i], b[i] = bytes[{ELEMENTS} - i];
{loops}for (int k = 0; k < 8; k++) b[k] = sums[k];
a[0] = total + window[n % 40];
}}
"
    )
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn repetition(&mut self) -> String {
        let counter = self.pick(&["int", "int", "uint", "size_t", "uchar"]);
        let head = self.pick(&[
            "i = 0; i < 3 * n; i++",
            "i = 2; i <= 2 * n; i += 2",
            "i = 3 * n; i > 0; i--",
            "i = n; i != 3 * n; i++",
            "i = 0; i < 200; i++",
            "i = 0; i != 64; i++",
            "i = n / 32 * 32; i > 0; i--",
        ]);
        self.stride = self.rng.choice([1, 1, 1, 2, 4, 8]).unwrap();
        let body: String = (0..self.rng.u8(1..4)).map(|_| self.statement()).collect();
        format!("for ({counter} {head}) {{\n{body}}}\n")
    }

    fn element(&mut self, arrays: &[&'static str], field: &str) -> String {
        let offset = self.pick(&["40", "40", "40", "40", "39", "41", "32", "48", "0", "80", "n", "n / 4 + 30"]);
        format!("{}[i * {} + {offset} + {field}]", self.pick(arrays), self.stride)
    }

    fn statement(&mut self) -> String {
        let fields = self.stride;
        match self.rng.u8(..13) {
            0 => format!("total = (T)(total {} {});\n", self.pick(&["+", "-"]), self.value(2, "0")),
            1 => format!("total = max(total, {});\n", self.value(1, "0")),
            2 => format!(
                "for (int k = 39; k > 0; k--) window[k] = window[k - 1];\nwindow[0] = {};\n",
                self.value(1, "0")
            ),
            3 => format!(
                "if ({} < {}) {} = {};\n",
                self.value(0, "0"),
                self.value(0, "0"),
                self.element(&["a"], "0"),
                self.value(1, "0")
            ),
            4 => format!("for (int k = 0; k < 8; k++) sums[k] += {};\n", self.value(1, "k")),
            7 => {
                let ([x, y], term) = ([(); 2].map(|()| self.value(0, "0")), self.value(3, "0"));
                format!("if ({x} < {y}) total {}= {term};\n", self.pick(&["+", "-"]))
            }
            8 => format!("total = (T)(total + {} / (T)(i % 7 + 1));\n", self.value(3, "0")),
            5..=6 => format!(
                "{{ T own = 1;\nfor (int k = 0; k < {}; k++) own = own * {} + {};\n{} = own; }}\n",
                self.pick(&["n % 9", "bytes[i] % 9", "n % 9 && own < 99"]),
                if matches!(self.ty, "float" | "double") { "0.5f" } else { "3u" },
                self.value(1, "k"),
                self.element(&["a"], "0")
            ),
            _ => format!(
                "for (int k = 0; k < {fields}; k++) {} = {};\n",
                self.element(&["a", "a", "b"], "k"),
                self.value(2, "k")
            ),
        }
    }

    /// Floats stay finite, since each operation makes an average.
    fn value(&mut self, depth: u32, field: &str) -> String {
        let text = match self.rng.u8(..if depth == 0 { 9 } else { 18 }) {
            0 => "i".into(),
            1 => self.pick(&["n", "total", "7", "a[n + 40]"]).into(),
            2 => format!("window[{}]", self.rng.u8(..40)),
            3 => format!("bytes[i + {field}]"),
            4..=8 => self.element(&["a", "b", "b"], field),
            kind => {
                let [x, y] = [(); 2].map(|()| self.value(depth - 1, field));
                match (kind, matches!(self.ty, "float" | "double")) {
                    (9, _) => format!("{x} < {y} ? {x} : {y}"),
                    (10, true) => format!("log(fabs({x}) + 1) - exp(-fabs({y}))"),
                    (_, true) => format!("({x} + {y} + 1) * 0.25f"),
                    (10, _) => format!("({x} + {y}) >> 1"),
                    (11, _) => format!("{}({x}, {y})", self.pick(&["add_sat", "abs_diff", "min"])),
                    _ => format!("(0u + {x}) {} {y}", self.pick(&["+", "-", "*", "^"])),
                }
            }
        };
        format!("((T)({text}))")
    }
}
