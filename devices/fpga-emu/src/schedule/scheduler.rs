//! The thread that runs tasks: between two slices it obeys the host, looks for deadlocks, or sleeps.
//!
//! Runs repeat although the host's timing does not: a launch is only admitted between two slices, one at a time, and
//! if timing could change a result, the scheduler stands still there until the host has enqueued or begun to wait.

use std::ptr;
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use tandem_runtime::device::HostWait;
use tandem_runtime::{log, os};

use super::mailbox::{Mailbox, Next, Order};
use super::roster::Roster;
use super::slices::Slicer;
use crate::circuit::Circuit;
use crate::diagnose::Waits;

/// Autorun kernels that get nowhere in this many slices are frozen until the next launch.
const BARREN_SLICES: u32 = 4;
/// How long the scheduler stands still for a host that neither enqueues nor waits.
const GRACE: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_micros(50);
/// Nothing announces a change in memory or in a file, so kernels that wait for one look again after growing pauses.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// How often a design that never falls quiet is searched for deadlocks, at most. A large one spends no more than
/// one part in `SEARCH_SHARE` of its time on that.
const SEARCH_INTERVAL: Duration = Duration::from_millis(20);
const SEARCH_SHARE: u32 = 50;

pub struct Scheduler {
    mailbox: Arc<Mailbox>,
    roster: Roster,
    slicer: Slicer,
    /// The slices in a row in which nothing moved.
    barren: u32,
    pause: Duration,
    /// The tasks that had ended when the host let the grace period pass. It may react to the next.
    host_away_at: Option<usize>,
    next_search: Instant,
}

impl Scheduler {
    pub fn serve(mailbox: Arc<Mailbox>) {
        let mut scheduler = Self {
            roster: Roster::new(Waker::from(mailbox.clone()), mailbox.timing.clone()),
            slicer: Slicer::new(mailbox.seed),
            mailbox,
            barren: 0,
            pause: FIRST_PAUSE,
            host_away_at: None,
            next_search: Instant::now() + SEARCH_INTERVAL,
        };
        while let Err(reason) = os::guarded(|| {
            scheduler.run();
            Ok(())
        }) {
            for circuit in scheduler.roster.circuits.clone() {
                scheduler.roster.abandon(&circuit, reason.clone());
            }
        }
    }

    fn run(&mut self) {
        let mut obeyed = true;
        while !(self.roster.circuits.is_empty() && self.mailbox.close()) {
            // Launches that the host enqueues in a row start in the same modelled cycle, so none runs before all are in.
            if !(obeyed && self.roster.stopwatch.is_some()) {
                self.run_slice();
            }
            let quiet = self.is_quiet();
            let order = self.next_order(quiet);
            obeyed = order.is_some();
            match order {
                Some(order) => self.obey(order),
                None if quiet => self.fall_asleep(),
                None => self.search_now_and_then(),
            }
            if !obeyed {
                self.roster.engine.rouse();
            }
        }
    }

    fn run_slice(&mut self) {
        let before = self.roster.engine.progress();
        self.slicer.run(&mut self.roster, &self.mailbox);
        let Roster { engine, stopwatch, circuits, .. } = &self.roster;
        stopwatch.iter().for_each(|stopwatch| stopwatch.flush());
        if circuits.iter().fold(false, |wrote, circuit| circuit.flush_files() | wrote) {
            engine.rouse();
        }
        engine.rouse_after(engine.progress());
        self.roster.watch_pipes();
        if engine.progress() == before {
            self.barren = self.barren.saturating_add(1);
        } else {
            (self.barren, self.pause) = (0, FIRST_PAUSE);
        }
    }

    fn is_quiet(&self) -> bool {
        self.roster.engine.is_idle() && self.roster.undecided_polls().is_none()
            || self.roster.launches.is_empty() && self.barren >= BARREN_SLICES
    }

    /// Blocking transfers alone give the same results in any order, and a design with an outside has no fixed order.
    fn timing_matters(&self) -> bool {
        let traits = self.roster.traits;
        self.mailbox.seed.is_some()
            || self.roster.stopwatch.is_some()
            || traits.polls && !traits.has_files && !traits.has_shared_pipes
    }

    fn next_order(&mut self, quiet: bool) -> Option<Order> {
        let mut deadline = None;
        loop {
            let host_is_away = self.host_away_at == Some(self.roster.ended);
            match self.mailbox.next() {
                Next::Order(order) => return Some(order),
                Next::Nothing if !quiet && !host_is_away && self.timing_matters() => {}
                _ => return None,
            }
            let left = deadline.get_or_insert_with(|| Instant::now() + GRACE).saturating_duration_since(Instant::now());
            if left.is_zero() && !self.mailbox.expects_order() {
                self.host_away_at = Some(self.roster.ended);
            } else if !os::linger(LINGER, || self.mailbox.has_news()) {
                thread::park_timeout(left.max(FIRST_PAUSE));
            }
        }
    }

    fn fall_asleep(&mut self) {
        let news = |mailbox: &Mailbox| mailbox.has_news() || mailbox.was_stirred();
        // Commands that ran on this thread may have used up the token of an earlier `unpark`, so news comes last too.
        if self.answer_questions()
            || self.pause == FIRST_PAUSE && os::linger(LINGER, || news(&self.mailbox))
            || self.search_deadlock()
            || news(&self.mailbox)
        {
            return;
        }
        let traits = self.roster.traits;
        if traits.has_files || traits.watches_memory && !self.roster.launches.is_empty() {
            thread::park_timeout(self.pause);
        } else {
            thread::park();
        }
        self.slicer.coach.start_over();
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
    }

    fn obey(&mut self, order: Order) {
        (self.host_away_at, self.barren) = (None, 0);
        match order {
            Order::Autorun(jobs) => {
                self.roster.start_autoruns(jobs).unwrap_or_else(|reason| log::report(&format!("error: {reason}")));
            }
            Order::Launch(job, launched) => self.roster.admit(job, launched),
            Order::Direct(launch) => launch(),
            Order::Abandon(circuit) => self.roster.abandon(&circuit, String::new()),
            Order::Release(circuit, _done) => self.roster.release(&circuit),
        }
    }

    /// While kernels run. Part of a design may be dead although the rest is not.
    fn search_now_and_then(&mut self) {
        let start = Instant::now();
        if start >= self.next_search {
            if !self.answer_questions() {
                self.search_deadlock();
            }
            self.next_search = start + SEARCH_INTERVAL.max(SEARCH_SHARE * start.elapsed());
        }
    }

    /// Fails the launches that can never go on, whatever the host does. Says whether there were any.
    fn search_deadlock(&mut self) -> bool {
        !self.roster.launches.is_empty() && self.examine(None)
    }

    /// Says whether launches failed.
    fn answer_questions(&mut self) -> bool {
        let questions = self.mailbox.questions();
        questions.iter().fold(false, |failed, (circuit, wait)| self.examine(Some((circuit, wait))) | failed)
    }

    fn examine(&mut self, question: Option<(&Arc<Circuit>, &HostWait)>) -> bool {
        let waits = Waits::new(&self.roster, question);
        let Some((dead, report)) = waits.deadlock() else {
            question.inspect(|(circuit, _)| *circuit.stall.lock() = waits.stall(circuit, self.roster.started));
            return false;
        };
        self.roster.fail(|task| dead.contains(&ptr::from_ref(task)), report);
        true
    }
}
