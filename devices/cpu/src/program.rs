//! A program whose kernels run to their end on the calling thread and the pool.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tandem_ir::{Function, GlobalId, Op};
use tandem_runtime::device::{DeviceProgram, Launch};

use crate::{CompiledKernel, Engine, Image, interpreter};

pub struct CpuProgram {
    image: Arc<Image>,
    /// Each kernel is flattened when it is first launched.
    kernels: Vec<OnceLock<Result<Prepared, String>>>,
}

struct Prepared {
    code: CompiledKernel,
    may_wait: bool,
}

impl CpuProgram {
    pub fn new(image: Arc<Image>) -> Self {
        Self { kernels: image.module().kernels.iter().map(|_| OnceLock::new()).collect(), image }
    }

    fn prepare(&self, index: usize) -> Result<Prepared, String> {
        let module = self.image.module();
        let mut func = crate::flatten(module, self.image.key(), index)?;
        if let Some(inst) = func.instructions().find(|&inst| matches!(func[inst].op, Op::Channel(_))) {
            return Err(format!(
                "{}: only the FPGA emulator runs kernels that use channels or SYCL pipes",
                module.locate(func[inst].pos)
            ));
        }
        let may_wait = may_wait(&func);
        tandem_pipes::lower_for_cpu(&mut func);
        Ok(Prepared { code: CompiledKernel::parallel(&self.image, index, func), may_wait })
    }
}

/// Whether a kernel could spin until the host or another kernel acts, however short its last run was.
fn may_wait(func: &Function) -> bool {
    let observes = |op: Op| match op {
        Op::Load(mem) => mem.volatile,
        op => matches!(op, Op::Atomic(..) | Op::PipeRead { .. } | Op::PipeWrite { .. }),
    };
    let observers: Vec<_> = func.instructions().filter(|&inst| observes(func[inst].op)).collect();
    func.instructions().any(|inst| func[inst].args.iter().any(|arg| observers.contains(arg)))
        || observers.iter().any(|&inst| !matches!(func[inst].op, Op::Atomic(..)))
}

impl DeviceProgram for CpuProgram {
    fn estimate(&self, launch: &Launch) -> Option<Duration> {
        self.kernels[launch.kernel].get()?.as_ref().ok().filter(|kernel| !kernel.may_wait)?.code.estimate(launch)
    }

    fn address_of(&self, global: GlobalId) -> usize {
        self.image.address_of(global)
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<(), String> {
        if self.image.engine == Engine::Interpreter {
            // SAFETY: the caller vouches for the addresses.
            return unsafe { interpreter::run(&self.image, launch) };
        }
        let kernel = self.kernels[launch.kernel].get_or_init(|| self.prepare(launch.kernel)).as_ref()?;
        // SAFETY: as above.
        unsafe { kernel.code.call(launch, 0)?.run_in_parallel() }
    }
}
