//! The state of one checked launch, and the functions that its code calls.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use tandem_check::abi::{Extent, HEADER_WORDS, word};
use tandem_check::{Fault, Level, Sites};
use tandem_runtime::device::Launch;

use super::extents;
use super::findings::{Findings, note};
use super::message::Report;
use crate::failure;

/// Each thread keeps an answer for each of this many pages.
const CACHED_PAGES: usize = 64;
const PAGE_BYTES: u64 = 4096;

pub struct Watch {
    words: Vec<u64>,
    /// Differs from that of every other watch.
    serial: u64,
    level: Level,
    findings: Arc<Findings>,
    sites: Arc<Sites>,
    launch: Launch,
    local: [u64; 3],
    /// By site.
    has_reported: Vec<AtomicBool>,
    /// What follows a fatal fault is only its consequence.
    has_failed: AtomicBool,
    /// The extents whose addresses code has been given.
    found: Mutex<HashMap<Extent, Box<Extent>>>,
}

/// Addresses that lead to an extent of a watch.
#[derive(Clone, Copy)]
struct Answer {
    serial: u64,
    start: u64,
    end: u64,
    extent: *const Extent,
}

thread_local! {
    static ANSWERS: [Cell<Option<Answer>>; CACHED_PAGES] = const { [const { Cell::new(None) }; CACHED_PAGES] };
}

impl Watch {
    pub fn new(
        findings: &Arc<Findings>,
        sites: &Arc<Sites>,
        launch: &Launch,
        local: [u64; 3],
        inputs: &[Extent],
        level: Level,
    ) -> Box<Self> {
        static WATCHES: AtomicU64 = AtomicU64::new(0);
        let mut watch = Box::new(Self {
            words: [0; HEADER_WORDS].into_iter().chain(inputs.iter().flat_map(|extent| extent.words())).collect(),
            serial: WATCHES.fetch_add(1, Relaxed),
            level,
            findings: findings.clone(),
            sites: sites.clone(),
            launch: launch.clone(),
            local,
            has_reported: sites.all.iter().map(|_| AtomicBool::new(false)).collect(),
            has_failed: AtomicBool::new(false),
            found: Mutex::default(),
        });
        watch.words[word::OWNER] = &raw const *watch as u64;
        watch.words[word::REPORT] = Self::report as *const () as u64;
        watch.words[word::FIND] = Self::find as *const () as u64;
        watch
    }

    pub fn state(&self) -> u64 {
        self.words.as_ptr() as u64
    }

    extern "C" fn report(&self, site_and_object: u64, item: u64, a: u64, b: u64, c: u64) {
        let (index, object) = (site_and_object as u32 as usize, (site_and_object >> 32) as usize);
        if self.has_reported[index].load(Relaxed) || self.has_failed.load(Relaxed) {
            return;
        }
        self.has_reported[index].store(true, Relaxed);
        let (site, object) = (&self.sites.all[index], self.sites.objects.get(object).map(String::as_str));
        let (findings, range) = (&*self.findings, &self.launch.range);
        let report = Report { findings, site, object, range, local: self.local, item, numbers: [a, b, c] };
        if !matches!(site.fault, Fault::Store | Fault::ChannelIndex(_)) {
            return findings.warn_once(site, || report.to_string());
        }
        if !self.has_failed.swap(true, Relaxed) {
            let text = report.to_string();
            note(&text);
            failure::record(|| text);
        }
    }

    extern "C" fn find(&self, address: u64) -> *const Extent {
        let look_up = |cached: &Cell<Option<Answer>>| {
            let fits = |answer: &Answer| answer.serial == self.serial && (answer.start..answer.end).contains(&address);
            let answer = cached.get().filter(fits).unwrap_or_else(|| self.answer(address));
            cached.set(Some(answer));
            answer.extent
        };
        ANSWERS.with(|answers| look_up(&answers[(address / PAGE_BYTES) as usize % CACHED_PAGES]))
    }

    fn answer(&self, address: u64) -> Answer {
        let extent = extents::around(address, &self.launch.args, self.level);
        let Range { start, end } = match extent.size {
            0 => address..address.saturating_add(1),
            // An allocation that shares the page goes unchecked for a while.
            _ if extent == Extent::UNLIMITED => {
                address & !(PAGE_BYTES - 1)..(address | (PAGE_BYTES - 1)).saturating_add(1)
            }
            // At the very start, another object may end.
            size => address.min(extent.start + 1)..extent.start + size,
        };
        let extent = &raw const **self.found.lock().entry(extent).or_insert_with(|| Box::new(extent));
        Answer { serial: self.serial, start, end, extent }
    }
}
