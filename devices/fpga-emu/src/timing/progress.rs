//! The line on a terminal that shows how far a long timed run has come.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Timing;

const SHOW_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Default)]
pub struct Progress {
    running: AtomicUsize,
    /// Set by the first launch, which starts the thread that draws.
    start: OnceLock<Instant>,
    is_shown: Mutex<bool>,
}

impl Progress {
    pub fn launched(&self, timing: &Arc<Timing>) {
        self.running.fetch_add(1, Relaxed);
        let start = Instant::now();
        if self.start.set(start).is_err() || !io::stderr().is_terminal() {
            return;
        }
        let timing = Arc::downgrade(timing);
        _ = thread::Builder::new().name("tandem-progress".to_owned()).spawn(move || {
            thread::sleep(SHOW_AFTER);
            while timing.upgrade().inspect(|timing| timing.progress.draw(timing, start.elapsed())).is_some() {
                thread::sleep(INTERVAL);
            }
        });
    }

    pub fn finished(&self) {
        self.running.fetch_sub(1, Relaxed);
        if std::mem::take(&mut *self.is_shown.lock()) {
            _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }

    fn draw(&self, timing: &Timing, elapsed: Duration) {
        let cycle = timing.timeline.lock().now();
        let mut is_shown = self.is_shown.lock();
        if let running @ 1.. = self.running.load(Relaxed) {
            let (milliseconds, seconds) = (timing.board.nanoseconds(cycle) as f64 / 1e6, elapsed.as_secs());
            let line =
                format!("cycle {cycle} ({milliseconds:.3} ms on the board), {running} running, after {seconds} s");
            *is_shown = io::stderr().write_all(format!("{CLEAR_LINE}tandem: {line}\r").as_bytes()).is_ok();
        }
    }
}
