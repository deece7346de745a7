//! Each file in `files/` is a kernel with its launch and its results in comments:
//!
//! ```text
//! // run: global=19x2 local=19x1 offset=0x0 out=int[20]{-1} in=float[8]{index} n=int{3} scratch=local[64] twin=out
//! // expect: out[18] == 36, out[19] == -1
//! ```
//!
//! Arguments stand in the kernel's order. The expectations hold on the interpreter, and every generator must match it
//! in every byte.

use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use tandem_kernel_tests::{Argument, Case};
use tandem_opt::Tile;
use tandem_runtime::device::NdRange;

const TILES: [Tile; 4] =
    [Tile::SCALAR, Tile { lanes: 8, rows: 1 }, Tile { lanes: 16, rows: 2 }, Tile { lanes: 64, rows: 1 }];

fn main() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("files")).unwrap();
    let trials = files.map(|file| file.unwrap().path()).map(|path| {
        Trial::test(path.file_stem().unwrap().to_string_lossy().into_owned(), move || {
            check(std::fs::read_to_string(path)?)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn encode(ty: &str, number: &str) -> Vec<u8> {
    let size = match ty {
        "float" => return number.parse::<f32>().unwrap().to_le_bytes().into(),
        "double" => return number.parse::<f64>().unwrap().to_le_bytes().into(),
        "char" => 1,
        "short" => 2,
        "int" => 4,
        "long" => 8,
        _ => panic!("`{ty}` is not a type"),
    };
    number.parse::<i128>().unwrap().to_le_bytes()[..size].into()
}

fn sizes(text: &str, missing: u64) -> [u64; 3] {
    let mut sizes = text.split('x').map(|size| size.parse().unwrap());
    [(); 3].map(|()| sizes.next().unwrap_or(missing))
}

fn check(source: String) -> Result<(), Failed> {
    let directives = |name: &'static str| source.lines().filter_map(move |line| line.strip_prefix(name));
    let mut range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: None };
    let (mut names, mut arguments) = (Vec::<(&str, &str)>::new(), Vec::new());
    for (name, value) in directives("// run:").flat_map(str::split_whitespace).map(|word| word.split_once('=').unwrap())
    {
        let parts: Vec<_> = value.split(['[', ']', '{', '}']).filter(|part| !part.is_empty()).collect();
        match name {
            "global" => (range.global, range.dimensions) = (sizes(value, 1), value.split('x').count() as u32),
            "local" => range.local = Some(sizes(value, 1)),
            "offset" => range.offset = sizes(value, 0),
            _ => {
                arguments.push(argument(&parts, &names));
                names.push((name, parts[0]));
            }
        }
    }
    let results = Case { source: source.clone(), range, arguments }.run_everywhere(&TILES)?;
    let expectations: Vec<_> = directives("// expect:").flat_map(|line| line.split(',')).collect();
    assert!(!expectations.is_empty(), "the file expects nothing");
    for expectation in expectations {
        let parts: Vec<_> = expectation.split(['[', ']', '=', ' ']).filter(|part| !part.is_empty()).collect();
        let index = names.iter().position(|(name, _)| *name == parts[0]).unwrap();
        let want = encode(names[index].1, parts[2]);
        let got = results[index].chunks(want.len()).nth(parts[1].parse()?).unwrap();
        if got != want {
            return Err(format!("{expectation}: the bytes are {got:?}, not {want:?}").into());
        }
    }
    Ok(())
}

fn argument(parts: &[&str], earlier: &[(&str, &str)]) -> Argument {
    match *parts {
        ["local", size] => Argument::Local(size.parse().unwrap()),
        [ty, value] => Argument::Value(encode(ty, value)),
        [ty, count, fill] => {
            let element = |index: usize| encode(ty, &fill.replace("index", &index.to_string()));
            Argument::Buffer((0..count.parse().unwrap()).flat_map(element).collect())
        }
        _ => Argument::SameAs(earlier.iter().position(|(name, _)| *name == parts[0]).unwrap()),
    }
}
