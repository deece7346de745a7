//! Puts the kernels and channels of one circuit on the timeline.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tandem_fpga_model::{ChannelSpec, KernelSpec, Pipeline, TimedModule};
use tandem_ir::Module;
use tandem_pipes::Ring;
use tandem_runtime::parallel;

use super::Timing;
use crate::circuit::Circuit;
use crate::design::{Port, Target, channel_name};
use crate::job::Job;

/// A circuit's part in a timed run.
pub struct Timed {
    pub timing: Arc<Timing>,
    pub model: TimedModule,
    sources: Vec<(String, String)>,
    /// By kernel and name: the number in the timeline, and the counters.
    enrolled: Mutex<FxHashMap<(usize, String), Enrolled>>,
}

pub type Enrolled = (u32, Arc<[AtomicU64]>);

impl Timed {
    /// Makes the kernels of a module count their cycles. The error is text for the build log.
    pub fn new(timing: &Arc<Timing>, module: &mut Module) -> Result<Self, String> {
        let pipelines = parallel::map(&module.kernels, |kernel| Pipeline::new(module, kernel, &timing.board));
        let model = TimedModule::new(module, pipelines.into_iter().collect::<Result<_, _>>()?);
        let has_loop =
            |name: &&String| model.kernels.iter().flat_map(|kernel| &kernel.loops).any(|each| each.file == **name);
        let with_text = |name: &String| Some((name.clone(), timing.source(name)?));
        let sources = module.files.values().filter(has_loop).filter_map(with_text).collect();
        Ok(Self { timing: timing.clone(), model, sources, enrolled: Mutex::default() })
    }

    /// Adds a kernel, or one copy of it, to the timeline unless it is there.
    pub fn enrol(&self, circuit: &Circuit, kernel: usize, name: String) -> Enrolled {
        let (autorun, code) = (circuit.module.kernels[kernel].autorun, &self.model.kernels[kernel]);
        let add = |(_, name): &(_, String)| {
            self.timing.timeline.lock().add_kernel(KernelSpec {
                name: name.clone(),
                autorun,
                code,
                sources: &self.sources,
            })
        };
        self.enrolled.lock().entry((kernel, name)).or_insert_with_key(add).clone()
    }

    /// Adds the channels and pipes of a unit likewise. Each ring keeps its number as its tag.
    pub fn connect(&self, job: &Job, unit: usize, number: u32) {
        let mut timeline = self.timing.timeline.lock();
        for port in job.circuit.design.ports(unit) {
            for ring in job.rings(port.target) {
                if ring.tag().load(Relaxed) == 0 {
                    ring.tag().store(timeline.add_channel(self.describe(job, port, ring)), Relaxed);
                }
                timeline.connect(number, ring.tag().load(Relaxed), port.end);
            }
        }
    }

    fn describe(&self, job: &Job, port: &Port, ring: Ring) -> ChannelSpec {
        let circuit = &job.circuit;
        let (name, channel, is_hosts) = match port.target {
            Target::Channel(channel, _) => {
                let index = circuit.locate(ring).map(|(_, index)| index);
                (channel_name(&circuit.module, channel, index), Some(channel), false)
            }
            Target::Pipe(param) => {
                let param = &job.kernel().params[param];
                (param.name.clone(), None, param.hints.iter().any(|hint| hint.name == "intel_host_accessible"))
            }
        };
        let depth = circuit.depth_of(ring);
        ChannelSpec {
            name,
            depth,
            in_flight: self.model.in_flight(channel),
            is_elastic: depth < ring.capacity(),
            external: is_hosts || job.outside(ring, port.end).is_some(),
        }
    }
}
