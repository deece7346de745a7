//! Memory that kernels and commands use. All devices share the host's, so nothing ever migrates.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tandem_pipes::Pipe;

use crate::description::{BUFFER_ALIGNMENT, max_allocation};
use crate::os::Allocation;
use crate::{Finalizers, Result, ensure, error, settings};

pub struct Memory {
    /// First, so that they run before the bytes go.
    pub finalizers: Finalizers,
    bytes: Span,
    backing: Backing,
}

enum Backing {
    Allocated { _bytes: Allocation, _share: Option<Share> },
    Borrowed,
    Pipe { pipe: Arc<Pipe>, _share: Option<Share> },
}

/// A part of global memory, which is only counted if the user has set its size.
struct Share(u64);

static IN_USE: AtomicU64 = AtomicU64::new(0);

impl Share {
    fn take(size: u64) -> Result<Option<Self>> {
        let Some(&total) = settings::CPU_FORCE_GLOBAL_MEM_SIZE.get() else { return Ok(None) };
        let taken = IN_USE.fetch_update(Relaxed, Relaxed, |used| used.checked_add(size).filter(|&sum| sum <= total));
        taken.map(|_| Some(Self(size))).map_err(|used| {
            let name = settings::CPU_FORCE_GLOBAL_MEM_SIZE.name();
            error!(
                MemObjectAllocationFailure,
                "no memory for {size} bytes: {name} allows {total}, and {used} are in use"
            )
        })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.0, Relaxed);
    }
}

impl Memory {
    pub fn allocate(size: usize, align: usize) -> Result<Arc<Self>> {
        Self::check_size(size)?;
        let _share = Share::take(size as u64)?;
        // Kernels look up a small table faster if it lies in one page.
        let bytes = Allocation::new(size, align.max(BUFFER_ALIGNMENT).max(size.min(512).next_power_of_two()));
        let bytes = bytes.ok_or_else(|| error!(MemObjectAllocationFailure, "no memory for {size} bytes"))?;
        Ok(Self::new(
            Span { address: bytes.address(), size, _owner: None },
            Backing::Allocated { _bytes: bytes, _share },
        ))
    }

    pub fn check_size(size: usize) -> Result {
        let limit = max_allocation();
        ensure!((1..=limit).contains(&(size as u64)), InvalidBufferSize, "the size is {size}, not 1 to {limit} bytes");
        Ok(())
    }

    /// Uses memory of the application, or a part of other memory, in place.
    pub fn borrow(bytes: Span) -> Arc<Self> {
        Self::new(bytes, Backing::Borrowed)
    }

    /// A pipe is `shared` if the host or more than one device may use it.
    pub fn new_pipe(packet_size: u32, capacity: u32, shared: bool) -> Result<Arc<Self>> {
        let size = u64::from(packet_size) * u64::from(capacity);
        ensure!(
            (1..=max_allocation()).contains(&size),
            InvalidPipeSize,
            "a pipe of {capacity} packets of {packet_size} bytes"
        );
        let _share = Share::take(size)?;
        let pipe = Pipe::new(capacity, packet_size, shared);
        let pipe = pipe.ok_or_else(|| error!(MemObjectAllocationFailure, "no memory for a pipe of {size} bytes"))?;
        Ok(Self::new(Span { address: pipe.ring().address(), size: 0, _owner: None }, Backing::Pipe { pipe, _share }))
    }

    fn new(bytes: Span, backing: Backing) -> Arc<Self> {
        Arc::new(Self { finalizers: Finalizers::default(), bytes, backing })
    }

    pub fn address(&self) -> usize {
        self.bytes.address
    }

    /// Zero for a pipe, whose bytes commands cannot reach.
    pub fn size(&self) -> usize {
        self.bytes.size
    }

    pub fn pipe(&self) -> Option<&Pipe> {
        match &self.backing {
            Backing::Pipe { pipe, .. } => Some(pipe),
            _ => None,
        }
    }

    pub fn span(self: &Arc<Self>, offset: usize, size: usize) -> Result<Span> {
        let total = self.size();
        let inside = offset.checked_add(size).is_some_and(|end| end <= total);
        ensure!(inside, InvalidValue, "{size} bytes at offset {offset} reach past the end of {total} bytes");
        Ok(Span { address: self.address() + offset, size, _owner: Some(self.clone()) })
    }

    pub fn whole(self: &Arc<Self>) -> Span {
        Span { address: self.address(), size: self.size(), _owner: Some(self.clone()) }
    }
}

/// Bytes that stay valid while a command uses them.
#[derive(Clone)]
pub struct Span {
    pub(crate) address: usize,
    pub(crate) size: usize,
    /// Keeps the bytes, unless they are the application's or somebody else does.
    pub(crate) _owner: Option<Arc<Memory>>,
}

impl Span {
    /// # Safety
    /// The bytes stay valid until every use of the span has ended, and are writable if it is written to.
    pub unsafe fn of_host(address: usize, size: usize) -> Self {
        Self { address, size, _owner: None }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.address < other.address + other.size && other.address < self.address + self.size
    }

    /// Fills the start of the span from `bytes`, now.
    pub fn write(&self, bytes: &[u8]) {
        // SAFETY: the span is valid, and so is `bytes` for as long as this copy takes.
        crate::transfer::copy(self, &unsafe { Self::of_host(bytes.as_ptr() as usize, bytes.len()) });
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        // SAFETY: `bytes` is writable, and lasts for as long as this copy takes.
        crate::transfer::copy(&unsafe { Self::of_host(bytes.as_mut_ptr() as usize, bytes.len()) }, self);
        bytes
    }

    /// Copies `from` to the start of the span, now.
    pub fn copy_from(&self, from: &Self) {
        crate::transfer::copy(self, from);
    }
}
