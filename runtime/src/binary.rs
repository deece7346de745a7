//! Program binaries, which `.aocx` files are too.
//!
//! One line of header, `tandem-program VERSION STAGE LENGTH CRC32`, is followed by the text form of the IR. Built-in
//! functions are still imports there, so a binary suits any device and gains from later releases.
//!
//! Every release reads all earlier versions. The samples in `tests/api/samples/format-1` hold what that takes.

use tandem_ir::Module;

use crate::cache::Key;
use crate::{Result, bail, ensure, error, os};

const MAGIC: &str = "tandem-program";
const VERSION: u32 = 1;

const CURE: &str = "rebuild it from its source with Tandem (`aoc -march=emulator`, or relink a SYCL program)";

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

/// Intel's tools, like most, write ELF files.
pub fn is_foreign(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

pub fn decode(bytes: &[u8]) -> Result<(Stage, Module)> {
    ensure!(!is_foreign(bytes), InvalidBinary, "the binary was made by another vendor's tools: {CURE}");
    ensure!(is_binary(bytes), InvalidBinary, "the binary is not one of Tandem's: {CURE}");
    // Git takes a binary for text, and may check it out with the line ends of Windows.
    let contents = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let version = contents.split_whitespace().nth(1).and_then(|version| version.parse::<u32>().ok());
    if let Some(version) = version.filter(|&version| version > VERSION) {
        bail!(InvalidBinary, "the binary has format {version}, from a later release: upgrade Tandem, or {CURE}");
    }
    let Some((stage, text)) = unwrap(&contents) else {
        bail!(InvalidBinary, "the binary is truncated or damaged: {CURE}");
    };
    let module = os::guarded(|| Key::of(&("binary", text)).remember(|| parse(text)));
    Ok((stage, module.map_err(|why| error!(InvalidBinary, "the binary is not valid ({why}): {CURE}"))?))
}

/// Gives the text, if it is what the header says.
fn unwrap(contents: &str) -> Option<(Stage, &str)> {
    let (header, body) = contents.split_once('\n')?;
    let [MAGIC, version, stage, length, checksum] = Vec::from_iter(header.split(' '))[..] else { return None };
    // Hosts pad what they read from a file, so the length is ours.
    let text = body.get(..length.parse().ok()?)?;
    let is_intact = u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(text.as_bytes()));
    (is_intact && version.parse() == Ok(VERSION)).then_some((stage.parse().ok()?, text))
}

fn parse(text: &str) -> std::result::Result<Module, String> {
    let module = tandem_ir::parse(text).map_err(|why| why.to_string())?;
    tandem_ir::verify(&module).map_err(|why| why.to_string())?;
    Ok(module)
}
