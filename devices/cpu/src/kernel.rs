//! Works out what a launch lets code assume, and finds or compiles the variant for that.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};
use tandem_ir::{Function, Kernel};
use tandem_opt::{Assumptions, Geometry, Number, SMALL_OBJECT, SMALL_RANGE, Tailoring, Total};
use tandem_runtime::device::{Arg, Launch};
use tandem_runtime::{os, parallel, settings};

use crate::call::{Call, Frame};
use crate::compile::compile;
use crate::jobs::{Job, groups_by_size, local_size};
use crate::variant::{Part, Variant};
use crate::version::{Given, Version};
use crate::{Engine, Image, totals};

/// Ranges at least this long in a dimension all get the same code.
const LONG: [u64; 3] = [64, 32, 32];

/// No range counts as shorter than this for the sake of other cores.
const NARROW: u64 = 8;

/// A flattened kernel without channel or pipe operations, which is compiled as launches need it.
pub struct CompiledKernel {
    pub(crate) image: Arc<Image>,
    index: usize,
    func: Function,
    pub(crate) is_serial: bool,
    keeps_groups: bool,
    totals: Vec<Total>,
    numbers: OnceLock<Vec<Number>>,
    bytes_per_item: OnceLock<Vec<u64>>,
    variants: Mutex<Vec<Arc<Variant>>>,
    /// How many have been compiled.
    versions: AtomicUsize,
}

/// What a box's code may assume, the box, and its number of work-items.
type Need = (Assumptions, Job, u64);

impl CompiledKernel {
    /// Work-items run in any order, side by side in vectors.
    pub(crate) fn parallel(image: &Arc<Image>, index: usize, func: Function) -> Self {
        let keeps_groups = tandem_opt::sees_groups(image.module(), &image.module().kernels[index], &func);
        Self { is_serial: false, keeps_groups, totals: tandem_opt::totals(&func), ..Self::serial(image, index, func) }
    }

    /// Groups run in order, and in each the work-items run in order from barrier to barrier.
    pub fn serial(image: &Arc<Image>, index: usize, func: Function) -> Self {
        let (totals, numbers, bytes_per_item, variants, versions) = Default::default();
        Self {
            image: image.clone(),
            index,
            func,
            is_serial: true,
            keeps_groups: true,
            totals,
            numbers,
            bytes_per_item,
            variants,
            versions,
        }
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        &self.image.module().kernels[self.index]
    }

    /// Compiles what a launch needs and gives it memory of its own. Kernel code reads `device_state` by a query.
    pub fn prepare(&self, launch: &Launch, device_state: u64) -> Result<Frame, String> {
        Frame::new(self.call(launch, device_state)?)
    }

    pub(crate) fn call(&self, launch: &Launch, device_state: u64) -> Result<Call, String> {
        let local = self.local_size(launch);
        let part = |need| self.part(launch, local, need);
        let parts = self.needs(launch, local).into_iter().map(part).collect::<Result<_, String>>()?;
        Ok(Call::new(self, launch, local, parts, device_state))
    }

    /// How long a launch would keep one thread, going by the last one of its kind.
    pub(crate) fn estimate(&self, launch: &Launch) -> Option<Duration> {
        let variants = self.variants.try_lock()?;
        let time =
            |(needed, _, items): (_, _, u64)| variants.iter().find(|variant| variant.serves(&needed))?.estimate(items);
        self.needs(launch, self.local_size(launch)).into_iter().map(time).sum()
    }

    fn local_size(&self, launch: &Launch) -> [u64; 3] {
        if self.keeps_groups { local_size(self.kernel(), &launch.range) } else { [1; 3] }
    }

    fn needs(&self, launch @ Launch { range, args, .. }: &Launch, local: [u64; 3]) -> SmallVec<[Need; 1]> {
        let ends = [0, 1, 2].map(|at| range.offset[at].saturating_add(range.global[at]));
        let small_range = ends.iter().all(|&end| end <= SMALL_RANGE);
        let small_buffers = args.iter().all(|arg| !matches!(arg, Arg::Memory { size, .. } if *size >= SMALL_OBJECT));
        let exclusive = exclusive_buffers(args);
        let copied_totals = self.copied_totals(launch).fold(0, |bits, buffer| bits | 1 << buffer.total.param);
        let outgrows_caches = !self.is_serial && self.outgrows_caches(args, product(range.global));
        let assume =
            |geometry| Assumptions { geometry, small_range, small_buffers, exclusive, outgrows_caches, copied_totals };
        if !self.keeps_groups {
            // Few work-items may each take long, so their tiles must leave every core some.
            let share = (product(range.global) / (2 * parallel::cores() as u64)).max(NARROW);
            let about = [0, 1, 2].map(|at| range.global[at].min(LONG[at]).min(share).next_power_of_two() as u32);
            let multiple = range.global.map(|size| 1 << size.trailing_zeros().min(6));
            let job = Job { start: range.offset, end: ends };
            return smallvec![(assume(Geometry::Items { about, multiple }), job, product(range.global))];
        }
        let part = |(size, job): ([u64; 3], Job)| {
            let items = product(job.size()).saturating_mul(product(size));
            let [size, enqueued] = [size, local].map(|sizes| sizes.map(|size| size as u32));
            (assume(Geometry::Groups { size, enqueued }), job, items)
        };
        groups_by_size(range.global, local).into_iter().map(part).collect()
    }

    fn part(&self, launch: &Launch, local: [u64; 3], (assumptions, job, items): Need) -> Result<Part, String> {
        let variant = self.variant(assumptions)?;
        let (mut version, mut rival) = (variant.plain.clone(), None);
        let is_eager = matches!(self.image.engine, Engine::Restless(_));
        let is_tuned = !self.is_serial && settings::TUNING.is_on();
        // Another thread may be compiling for it.
        if let Some(mut tuner) = is_tuned.then(|| variant.tuner.try_lock()).flatten() {
            let given =
                Given::new(self.numbers.get_or_init(|| tandem_opt::numbers(self.kernel(), &self.func)), launch, local);
            let compile = |tailoring| os::catch_panic(|| self.compile(&assumptions, tailoring)).ok()?.ok();
            (version, rival) = tuner.versions(&given, is_eager, compile);
        }
        Ok(Part { variant, version, rival, job, items })
    }

    fn variant(&self, assumptions: Assumptions) -> Result<Arc<Variant>, String> {
        let mut variants = self.variants.lock();
        if let Some(known) = variants.iter().find(|variant| variant.serves(&assumptions)) {
            return Ok(known.clone());
        }
        let start = Instant::now();
        let plain = self.compile(&assumptions, Tailoring::default())?;
        let variant = Arc::new(Variant::new(assumptions, plain, start.elapsed()));
        variants.push(variant.clone());
        Ok(variant)
    }

    fn compile(&self, assumptions: &Assumptions, tailoring: Tailoring) -> Result<Version, String> {
        let number = self.versions.fetch_add(1, Relaxed);
        compile(&self.image, [self.index, number], &self.func, assumptions, tailoring, !self.is_serial)
    }

    fn outgrows_caches(&self, args: &[Arg], items: u64) -> bool {
        let sizes = || args.iter().map(|arg| if let Arg::Memory { size, .. } = *arg { size } else { 0 });
        let is_too_much =
            |bytes: &mut dyn Iterator<Item = u64>| bytes.fold(0, u64::saturating_add) > os::host().last_cache_bytes;
        let each = || self.bytes_per_item.get_or_init(|| tandem_opt::bytes_per_item(&self.func));
        settings::CPU_STREAMING_ALWAYS.is_on()
            || is_too_much(&mut sizes())
                && is_too_much(&mut sizes().zip(each()).map(|(size, &each)| size.min(items.saturating_mul(each))))
    }

    /// The totals that each thread gets a copy of.
    pub(crate) fn copied_totals(&self, Launch { range, args, .. }: &Launch) -> impl Iterator<Item = totals::Buffer> {
        self.totals.iter().filter_map(|&total| {
            let Arg::Memory { address, size, starts_object: true, .. } = args[total.param] else { return None };
            let (buffer, items) = (totals::Buffer { total, address, size }, product(range.global));
            let is_alone = exclusive_buffers(args) >> total.param & 1 == 1;
            (is_alone && buffer.is_worth_copies(items, parallel::cores() as u64)).then_some(buffer)
        })
    }
}

fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

/// A bit for each of the first arguments that is a buffer which overlaps no other.
fn exclusive_buffers(args: &[Arg]) -> u64 {
    let span = |(index, arg): (usize, &Arg)| match *arg {
        Arg::Memory { address, size, .. } => Some((index, address as u64, (address as u64).saturating_add(size))),
        _ => None,
    };
    let spans: SmallVec<[_; 16]> = args.iter().enumerate().filter_map(span).collect();
    let is_alone = |&&(index, start, end): &&(usize, u64, u64)| {
        index < 64 && spans.iter().all(|other| other.0 == index || other.2 <= start || end <= other.1)
    };
    spans.iter().filter(is_alone).fold(0, |bits, (index, ..)| bits | 1 << index)
}
