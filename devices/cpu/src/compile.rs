//! The compiler's steps from a module to loaded code, each of which the cache may have taken already.

use serde::{Deserialize, Serialize};
use tandem_codegen::Code;
use tandem_ir::{Function, Module};
use tandem_jit::Executable;
use tandem_opt::{ArenaSize, Assumptions, Estimate, Geometry, Lowered, Tailoring};
use tandem_runtime::cache::Key;
use tandem_runtime::os::before_any_fork;

use crate::version::Version;
use crate::{Image, inspect};

/// What running a version of a kernel takes. See [`Lowered`].
#[derive(Serialize, Deserialize)]
struct Compiled {
    code: Code,
    arena: ArenaSize,
    steps: [u64; 3],
    order: [u8; 3],
    tiles: Vec<Vec<Estimate>>,
}

/// [`tandem_opt::flatten`] for the kernel with this index. `key` is that of the module.
pub fn flatten(module: &Module, key: Key, kernel: usize) -> Result<Function, String> {
    Key::of(&("flatten", key, kernel)).remember(|| tandem_opt::flatten(module, &module.kernels[kernel]))
}

/// Makes version `number` of the kernel with this index from its flattened function.
pub(crate) fn compile(
    image: &Image,
    [index, number]: [usize; 2],
    func: &Function,
    assumptions: &Assumptions,
    tailoring: Tailoring,
    across_items: bool,
) -> Result<Version, String> {
    let (kernel, (generator, tuning, target)) = (&image.module().kernels[index], image.engine.target(across_items));
    let failed = |reason: &dyn std::fmt::Display| format!("cannot compile kernel `{}`: {reason}", kernel.name);
    let choices =
        format!("{assumptions:?} {tailoring:?} {target:?} {}", tandem_codegen::fingerprint(generator, tuning));
    let key = Key::of(&("machine code", image.key(), index, func, choices));
    let generate = || {
        let Lowered { func, arena, steps, order, tiles } =
            tandem_opt::lower(image.module(), kernel, func.clone(), assumptions, &tailoring, target);
        inspect::dump_function(kernel, number, &func);
        let code = tandem_codegen::compile(&func, generator, tuning).map_err(|error| failed(&error))?;
        let compiled = Compiled { code, arena, steps, order, tiles };
        if !compiled.code.holds_addresses {
            key.store(&compiled);
        }
        Ok::<_, String>(compiled)
    };
    let compiled = key.load().filter(|_| !inspect::wants_functions()).map_or_else(|| before_any_fork(generate), Ok)?;
    let executable = Executable::load(&compiled.code).map_err(|error| failed(&error))?;
    inspect::show_code(kernel, number, &compiled.code, &executable);
    let Compiled { arena, steps, order, tiles, .. } = compiled;
    let multiple = [0, 1, 2].map(|at| match assumptions.geometry {
        Geometry::Items { multiple, .. } if u64::from(multiple[at]).is_multiple_of(steps[at]) => steps[at],
        _ => 1,
    });
    Ok(Version { code: executable, arena, steps, order, tiles, constants: tailoring.constants, multiple })
}
