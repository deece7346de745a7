//! NumPy's `.npy` files, as flat arrays.

use anyhow::{Context, Result, ensure};

use super::array::{Array, Element};

const MAGIC: &[u8] = b"\x93NUMPY";

pub fn encode(array: &Array) -> Vec<u8> {
    let (kind, size, count) = (array.element.kind, array.element.bytes(), array.len());
    // With the ten bytes before it, the header fills 128.
    let header =
        format!("{:117}\n", format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({count},), }}"));
    [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), &array.bytes].concat()
}

pub fn decode(file: &[u8]) -> Result<Array> {
    let split = || match file.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => rest.split_at_checked(u16::from_le_bytes([*a, *b]).into()),
        [2 | 3, _, a, b, c, d, rest @ ..] => rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ => None,
    };
    let (header, data) = split().context("this is not a .npy file")?;
    let header = String::from_utf8_lossy(header).replace([' ', '\'', '"'], "");
    let field = |start: &str, end: &[char]| header.split_once(start)?.1.split(end).next();
    let name = field("descr:", &[',', '}']).context("the header names no type")?;
    let element = || Element::find(name.get(1..2)?.replace('b', "u").parse().ok()?, name.get(2..)?.parse().ok()?);
    let element = element().with_context(|| format!("the elements are of type `{name}`, not plain numbers"))?;
    let shape =
        field("shape:(", &[')']).context("the header has no shape")?.split_terminator(',').map(str::parse::<usize>);
    let shape = shape.collect::<Result<Vec<_>, _>>().context("the shape is not a list of numbers")?;
    let is_flat = shape.iter().filter(|&&length| length > 1).count() <= 1;
    ensure!(
        is_flat || !header.contains("fortran_order:True"),
        "the array is in Fortran order; save `numpy.ascontiguousarray(a)`"
    );
    let size = shape.into_iter().fold(element.bytes(), usize::saturating_mul);
    let mut bytes = data.get(..size).context("the file is shorter than its header says")?.to_vec();
    if name.starts_with('>') {
        bytes.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
    }
    Ok(Array { element, bytes })
}
