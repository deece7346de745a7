//! Everything that is particular to the operating system or the processor.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{alloc, fs, io, thread};

use corosensei::stack::DefaultStack;

/// The stack of every thread that compiles or runs kernels. Only the pages that are touched cost memory.
pub const STACK_BYTES: usize = 64 << 20;

const HUGE_PAGE: usize = 2 << 20;

/// What this process may use of the machine, within its affinity mask and container limits.
pub struct Host {
    pub cores: usize,
    pub memory: u64,
    pub last_cache_bytes: u64,
}

pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
        let limits = limits.into_iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
        // The C library would give the sum over a whole package, of which a core reaches only a part.
        let cache = fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok();
        let cache_kilobytes = cache.and_then(|size| size.trim().strip_suffix('K')?.parse().ok());
        let installed = setting(libc::_SC_PHYS_PAGES) * setting(libc::_SC_PAGESIZE);
        Host {
            cores: thread::available_parallelism().map_or(1, usize::from),
            memory: limits.fold(installed, u64::min),
            last_cache_bytes: cache_kilobytes.unwrap_or(8192) << 10,
        }
    });
    &HOST
}

fn setting(name: libc::c_int) -> u64 {
    // SAFETY: sysconf takes any number.
    unsafe { libc::sysconf(name) }.max(0) as u64
}

pub struct Processor {
    pub name: String,
    pub megahertz: u32,
    pub cache_bytes: u64,
    pub vector_bytes: u32,
}

pub fn processor() -> &'static Processor {
    static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
        // The first core's paragraph is enough, and the kernel takes long to write the others.
        let lines =
            fs::File::open("/proc/cpuinfo").into_iter().flat_map(|file| io::BufRead::lines(io::BufReader::new(file)));
        let lines: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let field =
            |name| lines.iter().find(|line| line.starts_with(name))?.split_once(':').map(|(_, value)| value.trim());
        let number = |name| field(name)?.split([' ', '.']).next()?.parse::<u32>().ok();
        let has = |flag| field("flags").is_some_and(|flags| flags.split(' ').any(|known| known == flag));
        Processor {
            name: field("model name").unwrap_or(std::env::consts::ARCH).to_owned(),
            megahertz: number("cpu MHz").unwrap_or(1000),
            cache_bytes: u64::from(number("cache size").unwrap_or(1024)) << 10,
            vector_bytes: [("avx512bw", 64), ("avx2", 32)].into_iter().find(|row| has(row.0)).map_or(16, |row| row.1),
        }
    });
    &PROCESSOR
}

/// Nanoseconds on the clock of event profiling and the timer queries.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Waits briefly for `ready` without going to sleep, from which waking takes tens of microseconds.
pub fn linger(limit: Duration, mut ready: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    loop {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        // Yielding would hand a whole time slice to other processes. With one core, waiting only holds things up.
        if start.elapsed() > limit || host().cores == 1 {
            return false;
        }
    }
}

/// Runs `work` safely on a thread that may be the application's: on a large stack, in the default floating-point
/// mode, and with a panic turned into its message.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    thread_local!(static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) });
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let mut stack =
        spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok).map_err(|error| format!("no stack: {error}"))?;
    let mode = swap_float_mode(DEFAULT_FLOAT_MODE);
    let outcome = corosensei::on_stack(&mut stack, || catch_panic(work));
    swap_float_mode(mode);
    _ = SPARE.try_with(|spare| spare.set(Some(stack)));
    outcome?
}

pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("internal error in Tandem: {}", text.unwrap_or("a panic without a message"))
    })
}

const DEFAULT_FLOAT_MODE: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

#[cfg(target_arch = "x86_64")]
fn swap_float_mode(mode: u64) -> u64 {
    const STATUS_FLAGS: u32 = 0x3f;
    let (mut old, new) = (0u32, mode as u32);
    // SAFETY: both addresses are of locals, and the caller restores the mode that it found.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", in(reg) &mut old, options(nostack));
        if (old ^ new) & !STATUS_FLAGS != 0 {
            std::arch::asm!("ldmxcsr [{}]", in(reg) &new, options(nostack));
        }
    }
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap_float_mode(mode: u64) -> u64 {
    let old;
    // SAFETY: the caller restores the mode that it found.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack)) };
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_float_mode(mode: u64) -> u64 {
    mode
}

/// Zeroed memory for kernels.
pub struct Allocation {
    start: NonNull<u8>,
    layout: alloc::Layout,
}

// SAFETY: the memory is owned, and only its address is handed out.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// `None` if there is not enough memory.
    pub fn new(size: usize, align: usize) -> Option<Self> {
        let align = if size >= HUGE_PAGE { align.max(HUGE_PAGE) } else { align };
        let layout = alloc::Layout::from_size_align(size.max(1), align).ok()?.pad_to_align();
        if layout.size() < HUGE_PAGE {
            // SAFETY: the size is not zero.
            return Some(Self { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout });
        }
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping and only touches that. The slack around the aligned part goes back.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), layout.size() + align, access, kind, -1, 0);
            if mapping == libc::MAP_FAILED {
                return None;
            }
            let slack = mapping.align_offset(align);
            let start = mapping.add(slack);
            libc::munmap(mapping, slack);
            libc::munmap(start.add(layout.size()), align - slack);
            libc::madvise(start, layout.size(), libc::MADV_HUGEPAGE);
            Some(Self { start: NonNull::new(start.cast())?, layout })
        }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the size tells which way `new` took.
        unsafe {
            if self.layout.size() < HUGE_PAGE {
                alloc::dealloc(self.start.as_ptr(), self.layout);
            } else {
                libc::munmap(self.start.as_ptr().cast(), self.layout.size());
            }
        }
    }
}

/// Changes in the child of a fork, which inherits our memory but none of our threads.
pub fn process_generation() -> u64 {
    static GENERATION: AtomicU64 = AtomicU64::new(0);
    static WATCH: Once = Once::new();
    extern "C" fn forked() {
        GENERATION.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler is async-signal-safe, and the C library forgets it if this library is unloaded.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forked)) });
    GENERATION.load(Relaxed)
}

/// A global that is made on first use, and again in the child of a fork.
pub(crate) struct PerProcess<T> {
    current: AtomicPtr<(u64, T)>,
    make: fn() -> T,
}

impl<T: Sync> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), make }
    }

    pub fn get(&self) -> &'static T {
        loop {
            let seen = self.current.load(Acquire);
            // SAFETY: values are never freed.
            match unsafe { seen.as_ref() } {
                Some((generation, value)) if *generation == process_generation() => return value,
                _ => {
                    let fresh = Box::leak(Box::new((process_generation(), (self.make)())));
                    _ = self.current.compare_exchange(seen, fresh, AcqRel, Acquire);
                }
            }
        }
    }
}
