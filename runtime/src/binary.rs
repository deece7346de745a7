//! Program binaries, which `.aocx` files are too.
//!
//! One line of header, `tandem-program VERSION STAGE LENGTH CRC32`, is followed by the text form of the IR. Built-in
//! functions are still imports there, so a binary suits any device and gains from later releases.

use tandem_ir::Module;

use crate::cache::Key;
use crate::{Result, bail, ensure, error};

const MAGIC: &str = "tandem-program";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Object,
    Library,
    Executable,
}

pub fn encode(stage: Stage, module: &Module) -> Vec<u8> {
    let text = module.to_string();
    format!("{MAGIC} {VERSION} {stage} {} {:08x}\n{text}", text.len(), crc32fast::hash(text.as_bytes())).into_bytes()
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

pub fn decode(bytes: &[u8]) -> Result<(Stage, Module)> {
    const CURE: &str = "rebuild it from its source with Tandem (`aoc -march=emulator`, or relink a SYCL program)";
    ensure!(!bytes.starts_with(b"\x7fELF"), InvalidBinary, "the binary was made by another vendor's tools: {CURE}");
    ensure!(is_binary(bytes), InvalidBinary, "the binary is not one of Tandem's: {CURE}");
    let damaged = || error!(InvalidBinary, "the binary is truncated or damaged: {CURE}");
    let (header, body) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)? + 1);
    let header = String::from_utf8_lossy(header);
    let fields: Vec<_> = header.split_whitespace().collect();
    if let Some(version) = fields.get(1).and_then(|version| version.parse::<u32>().ok()).filter(|&v| v > VERSION) {
        bail!(InvalidBinary, "the binary has format {version}, from a later release: {CURE}");
    }
    let checked = || {
        let [_, _, stage, length, checksum] = fields[..] else { return None };
        // Hosts pad what they read from a file, so the length is ours.
        let text = body.get(..length.parse().ok()?)?;
        (u32::from_str_radix(checksum, 16).ok()? == crc32fast::hash(text)).then_some((stage.parse().ok()?, text))
    };
    let (stage, text) = checked().ok_or_else(damaged)?;
    let parse = || {
        let module = tandem_ir::parse(&String::from_utf8_lossy(text)).map_err(|why| why.to_string())?;
        tandem_ir::verify(&module).map_err(|why| why.to_string())?;
        Ok(module)
    };
    let module = crate::os::guarded(|| Key::of(&("binary", text)).remember(parse));
    Ok((stage, module.map_err(|why| error!(InvalidBinary, "the binary is not valid ({why}): {CURE}"))?))
}
