//! Timed runs: what joins the designs of a process to one timeline.

mod circuit;
mod progress;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::{fs, process};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tandem_fpga_model::report::Run;
use tandem_fpga_model::{Board, Timeline};
use tandem_runtime::modelled::{self, Span};
use tandem_runtime::{log, os, settings};

pub use self::circuit::Timed;
use self::progress::Progress;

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
    progress: Progress,
}

impl Timing {
    /// Events have modelled times from now on.
    pub fn new(board: Board) -> Arc<Self> {
        modelled::start(board.host_gb_per_s);
        Arc::new(Self {
            timeline: Mutex::new(Timeline::new(board.clone())),
            board,
            texts: Mutex::default(),
            process: process::id(),
            progress: Progress::default(),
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

    /// The text of a source, from its compilation or else from its file.
    fn source(&self, name: &str) -> Option<String> {
        // A binary may name anything, such as a device.
        let on_disk = || fs::metadata(name).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(name).ok());
        self.texts.lock().get(name).cloned().or_else(|| Some(String::from_utf8_lossy(&on_disk()?).into_owned()))
    }

    pub(crate) fn launch(self: &Arc<Self>, kernel: u32, span: Option<&Span>) {
        self.timeline.lock().launch(kernel, span.map_or(0, |span| span.start().cycle));
        self.progress.launched(self);
    }

    pub(crate) fn finish(&self, kernel: u32, span: Option<&Span>, succeeded: bool) {
        let cycle = self.timeline.lock().finish(kernel, succeeded);
        span.inspect(|span| span.ran(self.board.nanoseconds(cycle.saturating_sub(span.start().cycle)), cycle));
        self.progress.finished();
    }
}
