//! Timed runs: what joins the designs of a process to one timeline.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tandem_fpga_model::report::Run;
use tandem_fpga_model::{Board, ChannelSpec, KernelSpec, Pipeline, TimedModule, Timeline};
use tandem_ir::Module;
use tandem_pipes::Ring;
use tandem_runtime::modelled::{self, Span};
use tandem_runtime::{log, os, parallel, settings};

use crate::circuit::{Circuit, Job};
use crate::design::{Target, channel_name};

/// A launch that has run for this long shows its progress.
const PROGRESS_AFTER: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

/// The one that the environment asks for.
static OF_PROCESS: LazyLock<Option<Arc<Timing>>> = LazyLock::new(|| {
    extern "C" fn save_at_exit() {
        _ = os::catch_panic(|| OF_PROCESS.iter().for_each(|timing| timing.save()));
    }
    let board = Board::find(settings::BOARD.get()?)
        .inspect_err(|why| log::report(&format!("warning: the run is not timed: {why}")));
    let timing = Timing::new(board.ok()?);
    os::at_exit(save_at_exit);
    Some(timing)
});

pub struct Timing {
    board: Board,
    pub(crate) timeline: Mutex<Timeline>,
    /// The latest text of each source that was compiled in this process.
    texts: Mutex<FxHashMap<String, String>>,
    process: u32,
    running: AtomicUsize,
    progress: Once,
    shows_progress: Mutex<bool>,
}

/// A circuit's part in a timed run.
pub struct Timed {
    pub timing: Arc<Timing>,
    pub model: TimedModule,
    sources: Vec<(String, String)>,
    /// By kernel and name: the number in the timeline, and the counters.
    enrolled: Mutex<FxHashMap<(usize, String), Enrolled>>,
}

pub type Enrolled = (u32, Arc<[AtomicU64]>);

impl Timing {
    /// Events have modelled times from now on.
    pub fn new(board: Board) -> Arc<Self> {
        modelled::start(board.host_gb_per_s);
        Arc::new(Self {
            timeline: Mutex::new(Timeline::new(board.clone())),
            board,
            texts: Mutex::default(),
            process: process::id(),
            running: AtomicUsize::new(0),
            progress: Once::new(),
            shows_progress: Mutex::new(false),
        })
    }

    pub(crate) fn of_process() -> Option<Arc<Self>> {
        OF_PROCESS.clone()
    }

    /// `None` if no kernel has run.
    pub fn summary(&self) -> Option<Run> {
        self.timeline.lock().summary()
    }

    /// Leaves the summary for `tandem run`.
    pub(crate) fn save(&self) {
        let Some(folder) = settings::RUN_FOLDER.get().filter(|_| self.process == process::id()) else { return };
        let path = PathBuf::from(folder).join(self.process.to_string());
        if let Some(Err(error)) = self.summary().map(|run| fs::write(&path, run.encode())) {
            log::report(&format!("warning: cannot write {}: {error}", path.display()));
        }
    }

    pub(crate) fn remember_source(&self, name: &str, text: &[u8]) {
        self.texts.lock().insert(name.to_owned(), String::from_utf8_lossy(text).into_owned());
    }

    /// Makes the kernels of a module count their cycles. The error is text for the build log.
    pub(crate) fn instrument(self: &Arc<Self>, module: &mut Module) -> Result<Timed, String> {
        let pipelines = parallel::map(&module.kernels, |kernel| Pipeline::new(module, kernel, &self.board));
        let model = TimedModule::new(module, pipelines.into_iter().collect::<Result<_, _>>()?);
        let has_loop =
            |name: &&String| model.kernels.iter().flat_map(|kernel| &kernel.loops).any(|each| each.file == **name);
        let read = |name: &String| {
            // A binary may name anything, such as a device.
            let on_disk = || fs::metadata(name).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(name).ok());
            let text = self
                .texts
                .lock()
                .get(name)
                .cloned()
                .or_else(|| Some(String::from_utf8_lossy(&on_disk()?).into_owned()));
            Some((name.clone(), text?))
        };
        let sources = module.files.values().filter(has_loop).filter_map(read).collect();
        Ok(Timed { timing: self.clone(), model, sources, enrolled: Mutex::default() })
    }

    pub(crate) fn launch(self: &Arc<Self>, kernel: u32, span: Option<&Span>) {
        self.timeline.lock().launch(kernel, span.map_or(0, |span| span.start().cycle));
        self.running.fetch_add(1, Relaxed);
        self.progress.call_once(|| self.show_progress());
    }

    pub(crate) fn finish(&self, kernel: u32, span: Option<&Span>, succeeded: bool) {
        let cycle = self.timeline.lock().finish(kernel, succeeded);
        span.inspect(|span| span.ran(self.board.nanoseconds(cycle.saturating_sub(span.start().cycle)), cycle));
        self.running.fetch_sub(1, Relaxed);
        if std::mem::take(&mut *self.shows_progress.lock()) {
            _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }

    fn show_progress(self: &Arc<Self>) {
        let (timing, start) = (Arc::downgrade(self), Instant::now());
        let show = move || {
            thread::sleep(PROGRESS_AFTER);
            while timing.upgrade().inspect(|timing| timing.draw_progress(start.elapsed())).is_some() {
                thread::sleep(PROGRESS_INTERVAL);
            }
        };
        if io::stderr().is_terminal() {
            _ = thread::Builder::new().name("tandem-progress".to_owned()).spawn(show);
        }
    }

    fn draw_progress(&self, elapsed: Duration) {
        let (cycle, mut is_shown) = (self.timeline.lock().now(), self.shows_progress.lock());
        if let running @ 1.. = self.running.load(Relaxed) {
            let (milliseconds, seconds) = (self.board.nanoseconds(cycle) as f64 / 1e6, elapsed.as_secs());
            let line =
                format!("cycle {cycle} ({milliseconds:.3} ms on the board), {running} running, after {seconds} s");
            *is_shown = io::stderr().write_all(format!("{CLEAR_LINE}tandem: {line}\r").as_bytes()).is_ok();
        }
    }
}

impl Timed {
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
        let (circuit, mut timeline) = (&job.circuit, self.timing.timeline.lock());
        let describe = |ring: Ring, target, end| {
            let is_hosts = |&param: &usize| {
                job.kernel().params[param].hints.iter().any(|hint| hint.name == "intel_host_accessible")
            };
            let (name, channel, is_hosts) = match target {
                Target::Channel(channel, _) => {
                    (channel_name(&circuit.module, channel, circuit.locate(ring).map(|at| at.1)), Some(channel), false)
                }
                Target::Pipe(param) => (job.kernel().params[param].name.clone(), None, is_hosts(&param)),
            };
            let (depth, in_flight) = (circuit.depth_of(ring), self.model.in_flight(channel));
            ChannelSpec {
                name,
                depth,
                in_flight,
                is_elastic: depth < ring.capacity(),
                external: is_hosts || job.outside(ring, end).is_some(),
            }
        };
        for port in circuit.design.ports(unit) {
            for ring in job.rings(port.target) {
                if ring.tag().load(Relaxed) == 0 {
                    ring.tag().store(timeline.add_channel(describe(ring, port.target, port.end)), Relaxed);
                }
                timeline.connect(number, ring.tag().load(Relaxed), port.end);
            }
        }
    }
}
