//! What runs kernels.

use tandem_codegen::{Ceiling, Generator, Tuning};
use tandem_opt::{Target, Tile, VectorUnit};
use tandem_runtime::settings::{self, Architecture};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The unoptimised IR on one thread: slow, and the measure of what is right.
    Interpreter,
    /// Machine code. A tile overrides the cost model.
    Compiler(Generator, Option<Tile>),
    /// Machine code that is tuned at every launch, as if each had been long. For tests.
    Restless(Generator),
}

impl Engine {
    /// Those that this processor runs, fastest first.
    pub fn supported() -> Vec<Self> {
        let compilers = generators().map(|generator| Self::Compiler(generator, None));
        compilers.chain([Self::Interpreter]).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Restless(generator) => Self::Compiler(generator, None).name(),
            Self::Compiler(Generator::Cranelift, _) => "cranelift",
            Self::Compiler(Generator::Avx2, _) => "avx2",
            Self::Compiler(Generator::Avx512, _) => "avx512",
        }
    }

    pub(crate) fn from_environment() -> Result<Self, String> {
        let supported = Self::supported();
        let Some(wanted) = settings::ENGINE.read() else { return Ok(supported[0]) };
        let (variable, wanted) = (settings::ENGINE.name(), wanted.to_lowercase());
        let (name, tile) = wanted.split_once(':').map_or((&*wanted, None), |(name, tile)| (name, Some(tile)));
        let tile = tile
            .map(|text| parse_tile(text).ok_or(format!("{variable}: `{text}` is not a tile such as 16x2")))
            .transpose()?;
        let with_tile =
            |engine| if let Self::Compiler(generator, _) = engine { Self::Compiler(generator, tile) } else { engine };
        supported.iter().copied().find(|engine| engine.name() == name).map(with_tile).ok_or_else(|| {
            let names: Vec<_> = supported.iter().map(|engine| engine.name()).collect();
            format!("{variable} is `{name}`, but this processor runs only {}", names.join(", "))
        })
    }

    /// The generator for code that cannot be interpreted, and the processor as the optimiser should see it.
    pub(crate) fn target(self, across_items: bool) -> (Generator, Tuning, Target) {
        let (generator, forced) = match self {
            Self::Interpreter => (Generator::Cranelift, None),
            Self::Compiler(generator, forced) => (generator, forced),
            Self::Restless(generator) => (generator, None),
        };
        let width = if settings::USE_VECTORIZER.is_on() { settings::CPU_VECTORIZER_MODE.get() } else { Some(&1) };
        let forced = forced.or(width.filter(|&&lanes| lanes > 1).map(|&lanes| Tile { lanes, rows: 1 }));
        let vector_unit = match generator {
            _ if width == Some(&1) => None,
            Generator::Cranelift => None,
            Generator::Avx2 => Some(VectorUnit { register_bytes: 32, registers: 16, converts_longs: false, forced }),
            Generator::Avx512 => Some(VectorUnit { register_bytes: 64, registers: 32, converts_longs: true, forced }),
        };
        let has_fma = cfg!(target_arch = "aarch64") || generators().any(|generator| generator == Generator::Avx2);
        let unroll = settings::CPU_RT_LOOP_UNROLL_FACTOR.get().map(|&factor| factor as u32);
        let ceiling = match architecture() {
            Architecture::Sse42 => Ceiling::Sse42,
            Architecture::Avx => Ceiling::Avx,
            _ => Ceiling::Host,
        };
        let target =
            Target { vector_unit, across_items, has_fma, has_exponents: generator == Generator::Avx512, unroll };
        (generator, Tuning { ceiling, ..Tuning::host() }, target)
    }
}

fn architecture() -> Architecture {
    settings::CPU_TARGET_ARCH.get().copied().unwrap_or(Architecture::Host)
}

/// Those that both the processor and the user allow.
fn generators() -> impl Iterator<Item = Generator> {
    Generator::supported().into_iter().filter(|generator| match generator {
        Generator::Cranelift => true,
        Generator::Avx2 => architecture() >= Architecture::Avx2,
        Generator::Avx512 => architecture() >= Architecture::Avx512,
    })
}

fn parse_tile(text: &str) -> Option<Tile> {
    let (lanes, rows) = text.split_once('x')?;
    let number =
        |text: &str, most| text.parse().ok().filter(|number: &u16| number.is_power_of_two() && *number <= most);
    Some(Tile { lanes: number(lanes, 64)?, rows: number(rows, 4)? })
}
