//! Tells the user of each finding once, and tells `tandem run` that there was one.

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tandem_check::{Fault, Reach, Site};
use tandem_ir::{FileId, Kernel, Module};
use tandem_runtime::device::Arg;
use tandem_runtime::{log, settings};

static HAS_FINDINGS: AtomicBool = AtomicBool::new(false);

/// Whether a check has found anything in this process since the last call.
pub fn take_findings() -> bool {
    HAS_FINDINGS.swap(false, Relaxed)
}

/// Records a finding that is shown to the user in some other way.
pub fn note(text: &str) {
    HAS_FINDINGS.store(true, Relaxed);
    let Some(path) = settings::FINDINGS.read() else { return };
    let append = || OpenOptions::new().append(true).create(true).open(&path)?.write_all(format!("{text}\n").as_bytes());
    if let Err(error) = append() {
        log::report(&format!("warning: cannot write to {path}: {error}"));
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Line(FileId, u32, Discriminant<Fault>),
    Arguments(usize, usize),
}

/// Those of one kernel.
pub struct Findings {
    pub module: Arc<Module>,
    kernel: usize,
    told: Mutex<HashSet<Topic>>,
}

impl Findings {
    pub fn new(module: Arc<Module>, kernel: usize) -> Self {
        Self { module, kernel, told: Mutex::default() }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.kernel]
    }

    pub fn warn_once(&self, site: &Site, text: impl FnOnce() -> String) {
        self.warn(Topic::Line(site.pos.file, site.pos.line, discriminant(&site.fault)), text);
    }

    fn warn(&self, topic: Topic, text: impl FnOnce() -> String) {
        if self.told.lock().insert(topic) {
            let text = text();
            log::report(&format!("warning: {text}"));
            note(&text);
        }
    }

    /// Looks for memory that is written through one argument and reached through another, with `restrict` on either.
    pub fn check_restrict(&self, args: &[Arg], reach: &[Reach]) {
        let params = &self.kernel().params;
        let bytes = |param: usize, part: &Option<Range<i64>>| {
            let (&Arg::Memory { address, .. }, Some(part)) = (&args[param], part) else { return None };
            Some(address as i64 + part.start..address as i64 + part.end)
        };
        for (writer, written) in (0..args.len()).filter_map(|param| Some((param, bytes(param, &reach[param].written)?)))
        {
            let rivals = (0..args.len())
                .filter(|&other| other != writer && (params[writer].is_restrict || params[other].is_restrict));
            for other in rivals {
                let reached =
                    [&reach[other].read, &reach[other].written].into_iter().filter_map(|part| bytes(other, part));
                let shared = reached.map(|part| part.end.min(written.end) - part.start.max(written.start)).max();
                let Some(shared @ 1..) = shared else { continue };
                self.warn(Topic::Arguments(writer.min(other), writer.max(other)), || {
                    self.overlap(writer, other, shared)
                });
            }
        }
    }

    fn overlap(&self, writer: usize, other: usize, bytes: i64) -> String {
        let name = |index: usize| match &self.kernel().params[index].name[..] {
            "" => format!("argument {index}"),
            name => format!("`{name}`"),
        };
        format!(
            "{}: overlapping `restrict` arguments: kernel `{}` writes through {} to {bytes} bytes that it also reaches \
             through {}",
            self.module.locate(self.kernel().pos),
            self.kernel().title(),
            name(writer),
            name(other)
        )
    }
}
