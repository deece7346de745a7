//! Calls into machine code: the launch block, and the sharing of work between threads.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tandem_opt::abi::{self, ALIGNMENT, MARGIN, word};
use tandem_runtime::device::{Arg, Launch};
use tandem_runtime::{os, parallel};
use tandem_services::{Batching, take_failure};

use crate::arena::Arena;
use crate::jobs::{Dealer, Grid, Job};
use crate::tune::Sampler;
use crate::variant::Part;
use crate::version::Version;
use crate::{CompiledKernel, Image, totals};

/// Less work than this per thread is not worth telling another thread about.
const LEAST_SHARE: Duration = Duration::from_micros(5);

/// Less work than this is not worth a turn at the shared counter.
const LEAST_PIECE: Duration = Duration::from_micros(2);

/// Everything that the threads of one launch share.
pub(crate) struct Call {
    parts: SmallVec<[Part; 1]>,
    block: SmallVec<[u8; 256]>,
    arena_bytes: u64,
    /// The part of an arena that lies before the pointer that code gets.
    private_bytes: u64,
    /// Each with the offset of its address in the block.
    totals: Vec<(usize, totals::Buffer)>,
    flushes_denormals: bool,
    _image: Arc<Image>,
}

impl Call {
    pub fn new(
        code: &CompiledKernel,
        launch: &Launch,
        local: [u64; 3],
        parts: SmallVec<[Part; 1]>,
        state: u64,
    ) -> Self {
        let offsets = abi::argument_offsets(code.kernel());
        let mut block: SmallVec<_> = smallvec::smallvec![0; offsets[launch.args.len()]];
        let mut put = |offset: usize, bytes: &[u8]| block[offset..][..bytes.len()].copy_from_slice(bytes);
        let arenas = || parts.iter().flat_map(Part::versions).map(|version| version.arena);
        let mut local_bytes = arenas().map(|arena| arena.local_bytes).max().unwrap_or(0);
        for (arg, &offset) in launch.args.iter().zip(&offsets) {
            match *arg {
                Arg::Bytes(ref bytes) => put(offset, bytes),
                Arg::Memory { address, .. } | Arg::Pipe(address) => put(offset, &address.to_le_bytes()),
                Arg::Local(size) => {
                    put(offset, &local_bytes.to_le_bytes());
                    local_bytes += size.next_multiple_of(ALIGNMENT) + MARGIN;
                }
            }
        }
        let mut set = |word: usize, value: u64| put(8 * word, &value.to_le_bytes());
        for (at, size) in launch.range.global.into_iter().enumerate() {
            set(word::GLOBAL_SIZE + at, size);
            set(word::NUM_GROUPS + at, size.div_ceil(local[at]));
            set(word::GLOBAL_OFFSET + at, launch.range.offset[at]);
        }
        set(word::WORK_DIM, launch.range.dimensions.into());
        set(word::DEVICE_STATE, state);
        set(word::SYMBOLS, code.image.symbol_table() as u64);
        set(word::LOCAL_BYTES, local_bytes);
        set(word::MEMMOVE, libc::memmove as *const () as u64);
        set(word::MEMSET, libc::memset as *const () as u64);
        let private_bytes = arenas().map(|arena| arena.private_bytes).max().unwrap_or(0);
        let private_bytes = private_bytes.next_multiple_of(ALIGNMENT) + MARGIN;
        let arena_bytes = private_bytes.saturating_add(local_bytes);
        let totals = code.copied_totals(launch).map(|buffer| (offsets[buffer.total.param], buffer)).collect();
        // Serial kernels take turns on one thread, which has one floating-point mode for all.
        let flushes_denormals = code.kernel().may_flush_denormals && !code.is_serial;
        Self { parts, block, arena_bytes, private_bytes, totals, flushes_denormals, _image: code.image.clone() }
    }

    /// # Safety
    /// The addresses in `block` are valid, `job` lies in a part that `version` is for, and no other thread uses `arena`,
    /// which is this call's.
    unsafe fn enter(&self, version: &Version, block: &[u8], job: &Job, arena: &Arena) {
        type Entry = unsafe extern "C" fn(*const u8, *const Job, usize);
        // SAFETY: the version is code with this signature, and gets what its assumptions say.
        let run = || unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(version.code.entry());
            entry(block.as_ptr(), job, arena.address() + self.private_bytes as usize);
        };
        if self.flushes_denormals { os::without_denormals(run) } else { run() }
    }

    /// Runs the launch on this thread and on as many others as pay off.
    ///
    /// # Safety
    /// The launch's addresses are valid.
    pub unsafe fn run_in_parallel(&self) -> Result<(), String> {
        let _batching = Batching::start();
        let (arena, mut failure) = (Arena::reused(self.arena_bytes)?, None);
        for part in &self.parts {
            let cell = [0, 1, 2].map(|at| part.versions().map(|version| version.steps[at]).fold(1, u64::max));
            let (grid, estimate) = (Grid::new(part.job, cell, part.version.order), part.variant.estimate(part.items));
            let worth = estimate.map_or(u64::MAX, |time| time.div_duration_f32(LEAST_SHARE) as u64);
            let threads = worth.min(grid.cells()).clamp(1, parallel::cores() as u64);
            let (start, samplers) = (Instant::now(), Mutex::new(Vec::new()));
            if threads == 1 && part.rival.is_none() && self.totals.is_empty() {
                // SAFETY: the caller vouches for the addresses, and the arena was just taken.
                unsafe { self.enter(&part.version, &self.block, &part.job, &arena) };
            } else {
                let least_piece =
                    estimate.map_or(1, |time| (LEAST_PIECE.div_duration_f64(time) * grid.cells() as f64) as u64);
                let dealer = Dealer::new(grid.cells(), threads, least_piece);
                let sampler = part.rival.as_ref().map(|_| part.variant.tuner.lock().sampler());
                failure = failure.or(self.share(threads, &arena, &|arena| {
                    // SAFETY: as above; each thread has its own arena.
                    let sampler = unsafe { self.take_pieces(part, &grid, &dealer, sampler.clone(), arena) };
                    samplers.lock().extend(sampler);
                }));
            }
            let time = start.elapsed();
            part.variant.record(part.items, time * threads as u32);
            if let Some(mut tuner) = part.variant.tuner.try_lock() {
                tuner.record(time, part.rival.as_ref(), samplers.into_inner());
            }
        }
        arena.keep();
        take_failure().or(failure).map_or(Ok(()), Err)
    }

    /// Has threads do `work`, each with an arena. Gives the failure that a kernel reported on another thread, if any.
    fn share(&self, threads: u64, own: &Arena, work: &(dyn Fn(&Arena) + Sync)) -> Option<String> {
        let (caller, failure) = (std::thread::current().id(), OnceLock::new());
        parallel::share(threads as usize, &|| {
            if std::thread::current().id() == caller {
                work(own);
            } else if let Ok(arena) = Arena::reused(self.arena_bytes) {
                // A helper that gets no memory leaves the work to the others.
                let _batching = Batching::start();
                work(&arena);
                arena.keep();
                _ = take_failure().map(|reason| failure.set(reason));
            }
        });
        failure.into_inner()
    }

    /// One thread's work. With a sampler, the rival gets its turns and each piece is timed.
    ///
    /// # Safety
    /// The launch's addresses are valid, and no other thread uses `arena`, which is this call's.
    unsafe fn take_pieces(
        &self,
        part: &Part,
        grid: &Grid,
        dealer: &Dealer,
        mut sampler: Option<Sampler>,
        arena: &Arena,
    ) -> Option<Sampler> {
        let mut block = self.block.clone();
        let mut copies: Vec<_> = self.totals.iter().map(|(_, buffer)| buffer.fresh_copy()).collect();
        for ((offset, _), copy) in self.totals.iter().zip(&mut copies) {
            block[*offset..][..8].copy_from_slice(&(copy.as_mut_ptr() as u64).to_le_bytes());
        }
        for cells in dealer.take() {
            let rival = part.rival.as_ref().filter(|_| sampler.as_ref().is_some_and(Sampler::is_rivals_turn));
            let (version, count, start) =
                (rival.unwrap_or(&part.version), cells.end - cells.start, sampler.as_ref().map(|_| Instant::now()));
            // SAFETY: the dealer gives each cell to one thread, and the copies are as large as their buffers.
            grid.boxes(cells).for_each(|job| unsafe { self.enter(version, &block, &job, arena) });
            if let Some((sampler, start)) = sampler.as_mut().zip(start) {
                sampler.note(rival.is_some(), count, start.elapsed());
            }
        }
        // SAFETY: the kernel uses these buffers only through atomics, and they were found to be aligned.
        self.totals.iter().zip(&copies).for_each(|((_, buffer), copy)| unsafe { buffer.merge(copy) });
        sampler
    }
}

/// A launch that is ready to run on one thread. It owns everything that its code needs, and running it leaves nothing
/// to drop on the stack.
pub struct Frame {
    call: Call,
    arena: Arena,
}

impl Frame {
    pub(crate) fn new(call: Call) -> Result<Self, String> {
        Ok(Self { arena: Arena::new(call.arena_bytes)?, call })
    }

    /// # Safety
    /// The launch's addresses are valid.
    pub unsafe fn run(&mut self) {
        // SAFETY: the caller vouches for the addresses, and the arena is borrowed exclusively.
        self.call
            .parts
            .iter()
            .for_each(|part| unsafe { self.call.enter(&part.version, &self.call.block, &part.job, &self.arena) });
    }
}
