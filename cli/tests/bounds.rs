//! Random loops and indices, each of which counts its own stray loads: no proof or hoisted test may hide one, and none
//! may be made up.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use fastrand::Rng;

const KERNELS: usize = 150;
const LENGTH: usize = 48;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Known when compiling, at the launch, or only to the kernel.
fn amount(rng: &mut Rng, most: usize) -> String {
    let number = rng.usize(..=most);
    [format!("{number}"), format!("(zero + {number})"), format!("ramp[{number}]")][rng.usize(..3)].clone()
}

fn index(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return pick(rng, &["i", "j", "j", "k", "wheel", "id"]).to_owned();
    }
    let (a, b, number) = (index(rng, depth - 1), index(rng, depth - 1), amount(rng, 6));
    match rng.u8(..10) {
        0 | 1 => format!("({a} + {b})"),
        2 => format!("({a} - {b})"),
        3 | 4 => format!("({a} {} {number})", pick(rng, &["+", "-", "*", "|"])),
        5 => format!("({a} {} ({number} + 1))", pick(rng, &["/", "%", "&", ">>"])),
        6 => format!("({}){a}", pick(rng, &["uchar", "char", "uint", "int"])),
        7 => format!("({a} < {number} ? {a} : {b})"),
        8 => format!("min((int){a}, {})", amount(rng, LENGTH)),
        _ => a,
    }
}

fn header(rng: &mut Rng, name: &str, also: &str) -> String {
    let (ty, step) = (pick(rng, &["int", "int", "uint", "long", "size_t", "short"]), rng.usize(1..5));
    let (low, high) = (amount(rng, 3), amount(rng, LENGTH));
    let (first, test, sign) = match rng.u8(..4) {
        0 => (format!("{high} + 4"), format!("> {low} + 4"), '-'),
        1 => (low.clone(), format!("!= {low} + {step} * ({high} / {step})"), '+'),
        _ => (low, format!("{} {high}", pick(rng, &["<", "<="])), '+'),
    };
    format!("for ({ty} {name} = {first}; {name} {test}; {name} {sign}= {step}{also})")
}

fn kernel(rng: &mut Rng, number: usize) -> String {
    let (outer, inner) = (header(rng, "i", ""), header(rng, "j", ", k++"));
    let (depth, wheel) = (rng.u32(..3), amount(rng, LENGTH));
    let guard = format!("{} {} {}", index(rng, depth.min(1)), pick(rng, &["<", ">=", "!="]), amount(rng, LENGTH));
    let (guard, index) = (if rng.bool() { "1" } else { &guard }, index(rng, depth));
    format!(
        "kernel void k{number}(global int *strays, global int *in, global int *ramp, int zero) {{
            int id = get_global_id(0), wheel = 0, count = 0, sum = 0;
            {outer} {{
                int k = 0;
                {inner} {{
                    long at = {index};
                    if ({guard}) sum += in[at], count += at < 0 || at >= {LENGTH};
                    wheel = wheel == {wheel} ? 0 : wheel + 1;
                }}
            }}
            atomic_or(strays + {number}, count > 0 | sum == INT_MIN);
        }}\n"
    )
}

#[test]
fn stray_loads_are_reported_and_no_others() {
    let rounds = std::env::var("TANDEM_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let kernels: Vec<_> = (0..KERNELS).map(|number| kernel(&mut rng, number)).collect();
        let mut bench = format!(
            "(source: \"k.cl\", outputs: [Save(buffer: \"strays\", file: \"strays.bin\")], buffers: {{
                \"strays\": (type: int, data: Zeros({KERNELS})),
                \"in\": (type: int, data: Ramp(count: {LENGTH})),
                \"ramp\": (type: int, data: Ramp(count: 64)),
            }}, launches: ["
        );
        for number in 0..KERNELS {
            let items = [1, 1, 3, 16][number % 4];
            _ = write!(
                bench,
                "(kernel: \"k{number}\", global: [{items}], queue: \"q\", args: [\"strays\", \"in\", \"ramp\", 0]),"
            );
        }
        fs::write(folder.path().join("k.cl"), kernels.concat()).unwrap();
        fs::write(folder.path().join("bench.ron"), bench + "])").unwrap();
        let mut sim = Command::new(env!("CARGO_BIN_EXE_tandem"));
        sim.env("TANDEM_CACHE_SIZE", "0").env("TANDEM_CHECK", "bounds").arg("sim").arg(folder.path().join("bench.ron"));
        let output = sim.output().unwrap();
        let reports = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{reports}");
        let strays = fs::read(folder.path().join("strays.bin")).unwrap();
        let strays: Vec<_> = strays.chunks(4).map(|word| word[0] != 0).collect();
        assert!(strays.contains(&true) && strays.contains(&false));
        for (number, source) in kernels.iter().enumerate() {
            assert_eq!(reports.contains(&format!("`k{number}`")), strays[number], "seed {seed}: {source}");
        }
    }
}
