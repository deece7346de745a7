//! Decides where a launch runs, and compiles it.
//!
//! Kernels that cannot wait for another run as they do on the CPU device: as vector code, on all cores.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tandem_cpu::{CpuProgram, Image};
use tandem_ir::{ChannelId, GlobalId, ParamKind};
use tandem_pipes::{Pipe, Stream};
use tandem_runtime::device::{Completion, Dataflow, DeviceProgram, HostWait, Launch, NdRange, Stall};
use tandem_runtime::modelled::Span;
use tandem_runtime::{os, parallel};
use tandem_services::check::Level;

use crate::circuit::{Circuit, io_attribute};
use crate::design::Stage;
use crate::job::{Job, pipe_ring};
use crate::lower::{Lowering, Variant};
use crate::schedule::{Launched, Mailbox, Order};

/// The largest group that we choose for a launch that leaves the choice to us.
const CHOSEN_GROUP_SIZE: u64 = 1 << 16;

pub struct EmulatedProgram {
    circuit: Arc<Circuit>,
    image: Arc<Image>,
    plain: Arc<CpuProgram>,
    mailbox: Arc<Mailbox>,
    checks: Level,
    compiled: Mutex<FxHashMap<Variant, Arc<Lowering>>>,
    /// Whether the autorun kernels started, which they do at the first launch.
    powered: OnceLock<Result<(), String>>,
}

impl EmulatedProgram {
    pub fn new(circuit: Circuit, mailbox: Arc<Mailbox>, checks: Level) -> Result<Self, String> {
        let image = Image::new(circuit.module.clone()).map_err(|reason| format!("error: {reason}\n"))?;
        let plain = Arc::new(CpuProgram::new(image.clone(), checks));
        Ok(Self {
            circuit: Arc::new(circuit),
            image,
            plain,
            mailbox,
            checks,
            compiled: Mutex::default(),
            powered: OnceLock::new(),
        })
    }

    fn stage(&self, kernel: usize) -> Option<&Stage> {
        self.circuit.design.stages[kernel].as_ref()
    }

    fn is_autorun(&self, kernel: usize) -> bool {
        self.circuit.module.kernels[kernel].autorun
    }

    fn power_on(&self) -> Result<(), String> {
        let start = || {
            let autoruns = (0..self.circuit.module.kernels.len()).filter(|&kernel| self.is_autorun(kernel));
            let jobs = parallel::map(&Vec::from_iter(autoruns), |&kernel| self.prepare(self.autorun_launch(kernel)));
            let jobs = jobs.into_iter().collect::<Result<Vec<_>, _>>()?;
            if jobs.is_empty() { Ok(()) } else { self.mailbox.post(0, Order::Autorun(jobs)) }
        };
        self.powered.get_or_init(start).clone()
    }

    /// Work-items keep coming, so their global ids rise.
    fn autorun_launch(&self, kernel: usize) -> Launch {
        let local = self.circuit.module.kernels[kernel].required_group_size.unwrap_or([1; 3]).map(u64::from);
        let groups = if local == [1; 3] { 1 } else { (1 << 60) / local.iter().product::<u64>() };
        let range = NdRange {
            dimensions: 3,
            offset: [0; 3],
            global: [groups * local[0], local[1], local[2]],
            local: Some(local),
        };
        Launch { kernel, range, args: Arc::new([]) }
    }

    fn prepare(&self, mut launch: Launch) -> Result<Job, String> {
        let stage = self.stage(launch.kernel).expect("the scheduler only takes stages");
        let local = *launch.range.local.get_or_insert(row_major_group(launch.range.global));
        let variant = Variant {
            kernel: launch.kernel,
            single: launch.range.global == [1; 3],
            grouped: local != [1; 3],
            called_pipes: self.called_pipes(&launch),
        };
        let cached = self.compiled.lock().get(&variant).cloned();
        let lowering = cached.map_or_else(|| self.lower(stage, variant), Ok)?;
        let checked = lowering.finish(&self.circuit, &self.image, &launch, self.mailbox.seed.is_some());
        // Machine code is made here, while the scheduler goes on with other kernels.
        checked.code.kernel.prepare(&checked.launch, 0)?;
        Ok(Job::new(&self.circuit, checked, stage.units.start))
    }

    fn called_pipes(&self, launch: &Launch) -> Vec<usize> {
        let params = &self.circuit.module.kernels[launch.kernel].params;
        let needs_calls = |&index: &usize| {
            let (ParamKind::Pipe { packet_size, .. }, Some(ring)) = (&params[index].kind, pipe_ring(launch, index))
            else {
                return false;
            };
            Pipe::shared(ring).is_some()
                || io_attribute(&params[index].hints).is_some()
                || ring.packet_size() != *packet_size as usize
        };
        (0..params.len()).filter(needs_calls).collect()
    }

    /// In a timed run, a launch whose work-items run on all cores, and only add up their iterations.
    ///
    /// # Safety
    /// Every address in `launch` stays valid until it is done.
    unsafe fn tallied(&self, launch: Launch, Launched { span, done, .. }: Launched, tallies: GlobalId) -> Order {
        let (circuit, plain, address) = (self.circuit.clone(), self.plain.clone(), self.image.address_of(tallies));
        Order::Direct(Box::new(move || {
            let timed = circuit.timed.as_ref().expect("only timed kernels tally");
            let name = circuit.module.kernels[launch.kernel].title().to_owned();
            let (number, _) = timed.enrol(&circuit, launch.kernel, name);
            timed.timing.launch(number, span.as_deref());
            // SAFETY: as the caller promises.
            let outcome = os::guarded(|| unsafe { plain.launch(&launch) });
            let words = circuit.module.globals[tallies].size as usize / size_of::<u64>();
            // SAFETY: the tallies are aligned words of the image, which `plain` keeps. Only this kernel uses them, and
            // the scheduler makes its launches one at a time.
            let rows = unsafe { std::slice::from_raw_parts_mut(address as *mut u64, words) };
            let items = launch.range.global.iter().product();
            timed.timing.timeline.lock().run_items(number, &timed.model.kernels[launch.kernel], items, rows);
            rows.fill(0);
            timed.timing.finish(number, span.as_deref(), outcome.is_ok());
            done(outcome);
        }))
    }

    fn lower(&self, stage: &Stage, variant: Variant) -> Result<Arc<Lowering>, String> {
        let lowering = Arc::new(Lowering::new(&self.circuit, stage, variant.clone(), self.checks)?);
        self.compiled.lock().insert(variant, lowering.clone());
        Ok(lowering)
    }
}

/// A large group whose work-items are consecutive in the order of global ids.
fn row_major_group(global: [u64; 3]) -> [u64; 3] {
    let mut room = CHOSEN_GROUP_SIZE;
    global.map(|size| {
        let part = (1..=size.min(room)).rev().find(|&part| size.is_multiple_of(part)).unwrap_or(1);
        room = if part == size { room / part } else { 1 };
        part
    })
}

impl DeviceProgram for EmulatedProgram {
    fn estimate(&self, launch: &Launch) -> Option<Duration> {
        self.plain.estimate(launch)
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<(), String> {
        self.power_on()?;
        // Hosts that launch every kernel of a program also launch those that are running already.
        // SAFETY: as the caller promises.
        if self.is_autorun(launch.kernel) { Ok(()) } else { unsafe { self.plain.launch(launch) } }
    }

    fn address_of(&self, global: GlobalId) -> usize {
        self.image.address_of(global)
    }

    fn dataflow(&self) -> Option<&dyn Dataflow> {
        Some(self)
    }
}

impl Dataflow for EmulatedProgram {
    fn takes(&self, launch: &Launch) -> bool {
        let may_wait = |stage: &Stage| stage.has_ports || stage.may_spin && launch.range.global == [1; 3];
        !self.is_autorun(launch.kernel)
            && (self.circuit.timed.is_some() || self.stage(launch.kernel).is_some_and(may_wait))
    }

    unsafe fn start(
        &self,
        launch: &Launch,
        order: u64,
        span: Option<Arc<Span>>,
        done: Completion,
    ) -> Result<(), String> {
        let _announced = self.mailbox.announce();
        self.power_on()?;
        let (launch, launched) = (launch.clone(), Launched { order, span, done });
        match self.circuit.timed.as_ref().and_then(|timed| timed.model.kernels[launch.kernel].tallies) {
            // SAFETY: as the caller promises.
            Some(tallies) => self.mailbox.post(order, unsafe { self.tallied(launch, launched, tallies) }),
            None => self.mailbox.post(order, Order::Launch(self.prepare(launch)?, launched)),
        }
    }

    fn host_blocks(&self, waiting: Box<dyn Fn() -> bool + Send>) {
        self.mailbox.host_blocks(waiting);
    }

    fn examine(&self, wait: HostWait) -> Option<Stall> {
        let answer = self.circuit.stall.lock().take();
        self.mailbox.ask(&self.circuit, wait);
        answer
    }

    fn abandon(&self) {
        _ = self.mailbox.post(u64::MAX, Order::Abandon(self.circuit.clone()));
    }

    fn stream(&self, channel: ChannelId) -> Option<Arc<Stream>> {
        self.circuit.streams[channel].clone()
    }
}

impl Drop for EmulatedProgram {
    fn drop(&mut self) {
        self.mailbox.release(&self.circuit);
    }
}
