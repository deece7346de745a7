//! The trace of commands, in Chrome's JSON format. Each command is a span with one inside for each status.

use std::fs::File;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;

use crate::os::PerProcess;
use crate::{Status, log};

const END: &str = "\n]\n";

/// With the offset of [`END`], which each record overwrites, so that the file is complete whenever the host ends.
static FILE: PerProcess<Mutex<Option<(File, u64)>>> = PerProcess::new(|| {
    let name = format!("tandem-trace-{}.json", std::process::id());
    let file = File::create(&name).inspect_err(|error| log::report(&format!("warning: cannot write {name}: {error}")));
    Mutex::new(file.ok().map(|file| (file, 0)))
});

/// What the trace calls a command.
pub struct Label {
    pub name: String,
    pub queue: u64,
}

/// `times` are when the command was queued, submitted, running and complete.
pub fn record(Label { name, queue }: &Label, order: u64, times: [u64; 4], status: Status) {
    let name: String = name.chars().map(|c| if c.is_control() || matches!(c, '"' | '\\') { '_' } else { c }).collect();
    let event = |phase: &str, kind: char, time: u64| {
        let (process, microseconds) = (std::process::id(), time as f64 / 1e3);
        format!(
            r#"{{"name": "{phase}", "cat": "queue {queue}", "ph": "{kind}", "id": {order}, "ts": {microseconds:.3}, "pid": {process}, "tid": {queue}, "args": {{"status": {}}}}}"#,
            status.0
        )
    };
    let mut events = vec![event(&name, 'b', times[0])];
    for (phase, span) in ["queued", "submitted", "running"].into_iter().zip(times.windows(2)) {
        events.extend([event(phase, 'b', span[0]), event(phase, 'e', span[1])]);
    }
    events.extend([event("complete", 'n', times[3]), event(&name, 'e', times[3])]);
    if let Some((file, end)) = &mut *FILE.get().lock() {
        let text = format!("{}\n{}{END}", if *end == 0 { '[' } else { ',' }, events.join(",\n"));
        if file.write_all_at(text.as_bytes(), *end).is_ok() {
            *end += (text.len() - END.len()) as u64;
        }
    }
}
