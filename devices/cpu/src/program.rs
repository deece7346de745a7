//! A program whose kernels run to their end on the calling thread and the pool.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tandem_ir::{Builder, Cast, Function, GlobalId, Op, Query, Type, Value};
use tandem_runtime::device::{DeviceProgram, Launch};
use tandem_services::check::{self, Checked, Checker, Level};

use crate::jobs::local_size;
use crate::{CompiledKernel, Engine, Image, interpreter};

pub struct CpuProgram {
    image: Arc<Image>,
    checks: Level,
    /// Each kernel is flattened when it is first launched.
    kernels: Vec<OnceLock<Result<Prepared, String>>>,
}

struct Prepared {
    checker: Checker<CompiledKernel>,
    may_wait: bool,
}

impl CpuProgram {
    /// The image's module has been prepared for these checks.
    pub fn new(image: Arc<Image>, checks: Level) -> Self {
        Self { kernels: image.module().kernels.iter().map(|_| OnceLock::new()).collect(), image, checks }
    }

    fn prepare(&self, index: usize) -> Result<Prepared, String> {
        let module = self.image.module();
        let func = crate::flatten(module, self.image.key(), index)?;
        if let Some(inst) = func.instructions().find(|&inst| matches!(func[inst].op, Op::Channel(_))) {
            return Err(format!(
                "{}: only the FPGA emulator runs kernels that use channels or SYCL pipes",
                module.locate(func[inst].pos)
            ));
        }
        Ok(Prepared { may_wait: may_wait(&func), checker: Checker::new(module, index, func, self.checks) })
    }

    fn choose_code(&self, kernel: &Prepared, launch: &Launch) -> Checked<CompiledKernel> {
        let local = || local_size(&self.image.module().kernels[launch.kernel], &launch.range);
        let device = check::Device { state: &device_state, on_stop: &|_| {}, adds_barriers: false };
        kernel.checker.check(launch, local, &device, |mut func| {
            tandem_pipes::lower_for_cpu(&mut func);
            CompiledKernel::parallel(&self.image, launch.kernel, func)
        })
    }
}

fn device_state(b: &mut Builder) -> Value {
    let state = b.query(Query::DeviceState, 0);
    b.cast(Cast::Bitcast, Type::PTR, state)
}

/// Whether a kernel could spin until the host or another kernel acts, however short its last run was.
fn may_wait(func: &Function) -> bool {
    let uses = tandem_opt::analysis::use_counts(func);
    func.instructions().any(|inst| match func[inst].op {
        Op::Load(mem) => mem.volatile,
        Op::Atomic(..) => uses[inst] > 0,
        op => matches!(op, Op::PipeRead { .. } | Op::PipeWrite { .. }),
    })
}

impl DeviceProgram for CpuProgram {
    fn estimate(&self, launch: &Launch) -> Option<Duration> {
        let kernel = self.kernels[launch.kernel].get()?.as_ref().ok().filter(|kernel| !kernel.may_wait)?;
        kernel.checker.latest()?.estimate(launch)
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
        let Checked { code, launch, state } = self.choose_code(kernel, launch);
        // SAFETY: as above.
        unsafe { code.call(&launch, state.address())?.run_in_parallel() }
    }
}
