//! Calls into machine code: the launch block, each thread's arena, and the sharing of work between threads.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tandem_opt::abi::{self, ALIGNMENT, MARGIN, word};
use tandem_runtime::device::{Arg, Launch};
use tandem_runtime::os::Allocation;
use tandem_runtime::parallel;
use tandem_services::take_failure;

use crate::jobs::{Dealer, Grid, Job};
use crate::kernel::Part;
use crate::{CompiledKernel, Image};

/// Less work than this per thread is not worth telling another thread about.
const LEAST_SHARE: Duration = Duration::from_micros(5);

/// Less work than this is not worth a turn at the shared counter.
const LEAST_PIECE: Duration = Duration::from_micros(2);

/// A thread keeps an arena up to this size for its next launch.
const MAX_KEPT_ARENA: u64 = 16 << 20;

/// Everything that the threads of one launch share.
pub(crate) struct Call {
    parts: SmallVec<[Part; 1]>,
    block: SmallVec<[u8; 256]>,
    /// The bytes of an arena before and after its pointer.
    arena_bytes: [u64; 2],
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
        let arenas = || parts.iter().map(|part| part.variant.arena);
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
        let arena_bytes = [private_bytes.next_multiple_of(ALIGNMENT) + MARGIN, local_bytes];
        Self { parts, block, arena_bytes, _image: code.image.clone() }
    }

    /// An arena that is large enough: `spare`, if it is.
    fn arena(&self, spare: Option<Arena>) -> Result<Arena, String> {
        let size = self.arena_bytes[0].saturating_add(self.arena_bytes[1]);
        let fresh = || Allocation::new(size as usize, ALIGNMENT as usize).map(|memory| Arena { memory, size });
        let arena = spare.filter(|spare| spare.size >= size).or_else(fresh);
        arena.ok_or_else(|| format!("no memory for {size} bytes of private and local variables"))
    }

    /// # Safety
    /// The launch's addresses are valid, `job` lies in `part`, and no other thread uses `arena`, which is this call's.
    unsafe fn enter(&self, part: &Part, job: &Job, arena: &Arena) {
        type Entry = unsafe extern "C" fn(*const u8, *const Job, usize);
        // SAFETY: the variant is code with this signature, and gets what its assumptions say.
        unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(part.variant.code.entry());
            entry(self.block.as_ptr(), job, arena.memory.address() + self.arena_bytes[0] as usize);
        }
    }

    /// Runs the launch on this thread and on as many others as pay off.
    ///
    /// # Safety
    /// The launch's addresses are valid.
    pub unsafe fn run_in_parallel(&self) -> Result<(), String> {
        let (arena, mut failure) = (self.arena(Arena::take_spare())?, None);
        for part in &self.parts {
            let (grid, estimate) =
                (Grid::new(part.job, part.variant.steps, part.variant.order), part.variant.estimate(part.items));
            let worth = estimate.map_or(u64::MAX, |time| time.div_duration_f32(LEAST_SHARE) as u64);
            let threads = worth.min(grid.cells()).clamp(1, parallel::cores() as u64);
            let start = Instant::now();
            if threads == 1 {
                // SAFETY: the caller vouches for the addresses, and the arena was just taken.
                unsafe { self.enter(part, &part.job, &arena) };
            } else {
                let least_piece =
                    estimate.map_or(1, |time| (LEAST_PIECE.div_duration_f64(time) * grid.cells() as f64) as u64);
                // SAFETY: as above.
                failure = failure.or(unsafe {
                    self.share(part, &grid, &Dealer::new(grid.cells(), threads, least_piece), threads, &arena)
                });
            }
            part.variant.record(part.items, start.elapsed() * threads as u32);
        }
        arena.keep();
        take_failure().or(failure).map_or(Ok(()), Err)
    }

    /// Gives the failure that a kernel reported on another thread, if any.
    ///
    /// # Safety
    /// As for [`Self::enter`].
    unsafe fn share(&self, part: &Part, grid: &Grid, dealer: &Dealer, threads: u64, own: &Arena) -> Option<String> {
        let work = |arena: &Arena| {
            // SAFETY: the dealer gives each cell to one thread, and each thread has its own arena.
            dealer.take().flat_map(|cells| grid.boxes(cells)).for_each(|job| unsafe { self.enter(part, &job, arena) });
        };
        let (caller, failure) = (std::thread::current().id(), OnceLock::new());
        parallel::share(threads as usize, &|| {
            if std::thread::current().id() == caller {
                work(own);
            } else if let Ok(arena) = self.arena(Arena::take_spare()) {
                // A helper that gets no memory leaves the work to the others.
                work(&arena);
                arena.keep();
                _ = take_failure().map(|reason| failure.set(reason));
            }
        });
        failure.into_inner()
    }
}

struct Arena {
    memory: Allocation,
    size: u64,
}

thread_local!(static SPARE: Cell<Option<Arena>> = const { Cell::new(None) });

impl Arena {
    fn take_spare() -> Option<Self> {
        SPARE.try_with(Cell::take).ok().flatten()
    }

    fn keep(self) {
        if self.size <= MAX_KEPT_ARENA {
            _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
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
        Ok(Self { arena: call.arena(None)?, call })
    }

    /// # Safety
    /// The launch's addresses are valid.
    pub unsafe fn run(&mut self) {
        // SAFETY: the caller vouches for the addresses, and the arena is borrowed exclusively.
        self.call.parts.iter().for_each(|part| unsafe { self.call.enter(part, &part.job, &self.arena) });
    }
}
