//! Finds the object that a pointer points into.

use tandem_check::abi::Extent;
use tandem_check::{Input, Level};
use tandem_runtime::device::Arg;
use tandem_runtime::{allocations, os};

/// Counted from each input's pointer.
pub fn of_inputs(inputs: &[Input], args: &[Arg], level: Level) -> Vec<Extent> {
    let extent = |(index, input): (usize, &Input)| {
        let (pointer, extent) = match (&args[input.param], input.field) {
            (Arg::Bytes(bytes), Some(field)) => {
                let address = bytes[field..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
                (address, around(address, args, level))
            }
            (Arg::Bytes(bytes), None) => (0, Extent::new(0, bytes.len() as u64)),
            (&Arg::Local(size), _) => (0, Extent::new(0, size)),
            (arg @ &Arg::Memory { address, .. }, _) => {
                (address as u64, of_argument(arg, level).unwrap_or_else(|| elsewhere(address as u64)))
            }
            (Arg::Pipe(_), _) => (0, Extent::UNLIMITED),
        };
        Extent { start: extent.start.wrapping_sub(pointer), object: index as u64, ..extent }
    };
    inputs.iter().enumerate().map(extent).collect()
}

/// `None` for anything but a buffer or an allocation.
fn of_argument(arg: &Arg, level: Level) -> Option<Extent> {
    let &Arg::Memory { address, size: size @ 1..Extent::MAX_SIZE, read_only, .. } = arg else { return None };
    let end = address + size as usize;
    let start = allocations::around(address).filter(|whole| whole.end == end).map_or(address, |whole| whole.start);
    let extent = Extent::new(start as u64, (end - start) as u64);
    Some(if read_only && level == Level::All { Extent { writable: 0, ..extent } } else { extent })
}

/// The object of a pointer that was found in memory.
pub fn around(address: u64, args: &[Arg], level: Level) -> Extent {
    let known = |address: u64| {
        let named = |(index, arg)| Some(Extent { object: index as u64, ..of_argument(arg, level)? });
        let allocated =
            || allocations::around(address as usize).map(|whole| Extent::new(whole.start as u64, whole.len() as u64));
        // Sub-buffers may overlap, and the pointer may have come from any.
        let buffers = args.iter().enumerate().filter_map(named).filter(|extent| extent.contains(address));
        buffers.reduce(|_, _| Extent::UNLIMITED).or_else(allocated)
    };
    // A pointer may also stand just behind its object.
    match (known(address), known(address.wrapping_sub(1))) {
        (Some(here), Some(before)) if here != before => Extent::UNLIMITED,
        (Some(extent), _) => extent,
        (None, _) => elsewhere(address),
    }
}

/// Kernels may use any memory of the host.
fn elsewhere(address: u64) -> Extent {
    let is_valid = address != 0 && [address, address - 1].iter().any(|&address| os::is_mapped(address as usize));
    if is_valid { Extent::UNLIMITED } else { Extent::new(address, 0) }
}
