//! The checks on the index space of a launch.

use tandem_ir::Kernel;

use crate::device::NdRange;
use crate::{Result, ensure};

/// What a device allows the groups of one kernel.
#[derive(Clone, Copy)]
pub(crate) struct GroupLimits {
    /// Work-items along one axis.
    pub extent: u64,
    /// Work-items in all.
    pub items: u64,
}

/// The largest group that a kernel's attributes allow, in each dimension.
pub(crate) fn declared_limits(kernel: &Kernel) -> Option<[u64; 3]> {
    let single = (kernel.max_work_dim == Some(0)).then_some([1; 3]);
    kernel.required_group_size.or(single).or(kernel.max_group_size).map(|size| size.map(u64::from))
}

pub(crate) fn volume(size: [u64; 3]) -> u64 {
    size.into_iter().fold(1, u64::saturating_mul)
}

/// Gives the range, with a group size if the kernel's attributes settle or bound that. It may be empty.
pub(crate) fn check(kernel: &Kernel, limits: GroupLimits, range: NdRange) -> Result<NdRange> {
    check_global(kernel, range)?;
    let local = match kernel.required_group_size.map(|size| size.map(u64::from)) {
        Some(required) => {
            let (name, local) = (&kernel.name, range.local.unwrap_or(required));
            ensure!(
                local == required,
                InvalidWorkGroupSize,
                "kernel `{name}` requires groups of {required:?}, not {local:?}"
            );
            Some(local)
        }
        None => range.local.or_else(|| Some(largest_group(range.global, declared_limits(kernel)?, limits.items))),
    };
    if let Some(local) = local.filter(|_| !range.global.contains(&0)) {
        check_local(kernel, limits, range.global, local)?;
    }
    Ok(NdRange { local, ..range })
}

fn check_global(kernel: &Kernel, NdRange { offset, global, .. }: NdRange) -> Result {
    let name = &kernel.name;
    let fits = offset.iter().zip(global).all(|(offset, size)| offset.checked_add(size).is_some());
    ensure!(fits, InvalidGlobalOffset, "the offset {offset:?} and the size {global:?} overflow");
    let items = global.into_iter().try_fold(1, u64::checked_mul);
    ensure!(items.is_some(), InvalidGlobalWorkSize, "the size {global:?} overflows");
    let no_offset = kernel.refuses_global_offset || kernel.max_work_dim == Some(0);
    ensure!(!no_offset || offset == [0; 3], InvalidGlobalOffset, "the attributes of kernel `{name}` forbid an offset");
    let most = kernel.max_work_dim.unwrap_or(3);
    let within = global.iter().skip(most as usize).all(|&size| size <= 1);
    ensure!(
        within,
        InvalidWorkGroupSize,
        "kernel `{name}` has max_global_work_dim({most}), but the size is {global:?}"
    );
    Ok(())
}

/// Divides `global`, within `declared` and with up to `room` work-items. The first axes get the most.
fn largest_group(global: [u64; 3], declared: [u64; 3], mut room: u64) -> [u64; 3] {
    std::array::from_fn(|axis| {
        let most = declared[axis].min(global[axis]).min(room);
        let size = (1..=most).rev().find(|&size| global[axis].is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

fn check_local(
    kernel: &Kernel,
    GroupLimits { extent, items }: GroupLimits,
    global: [u64; 3],
    local: [u64; 3],
) -> Result {
    ensure!(!local.contains(&0), InvalidWorkGroupSize, "the group size {local:?} is empty");
    ensure!(local.iter().all(|&size| size <= extent), InvalidWorkItemSize, "the group size {local:?} exceeds {extent}");
    ensure!(volume(local) <= items, InvalidWorkGroupSize, "groups of {local:?} have more than {items} work-items");
    if let Some(declared) = declared_limits(kernel) {
        let (name, within) = (&kernel.name, local.iter().zip(declared).all(|(&size, limit)| size <= limit));
        ensure!(within, InvalidWorkGroupSize, "kernel `{name}` allows groups of up to {declared:?}, not {local:?}");
    }
    let is_uniform = global.iter().zip(local).all(|(global, local)| global.is_multiple_of(local));
    ensure!(
        is_uniform || kernel.allows_non_uniform_groups,
        InvalidWorkGroupSize,
        "groups of {local:?} do not divide the size {global:?}"
    );
    Ok(())
}
