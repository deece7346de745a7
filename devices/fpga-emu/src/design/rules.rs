//! What makes a design fail to build. Errors are text for the build log.

use tandem_ir::Module;
use tandem_pipes::End;

use super::{Design, Target, channel_name, copies};

/// Each compute unit has a stack with two memory mappings, of which Linux allows a process about 65,000.
const MAX_UNITS: u64 = 20_000;
const MAX_CHANNELS: u64 = 1 << 20;
const MAX_ERRORS: usize = 20;

pub fn check_size(module: &Module) -> Result<(), String> {
    let units = module.kernels.iter().map(|kernel| (kernel.pos, copies(kernel).to_vec()));
    let channels =
        module.channels.values().map(|channel| (channel.pos, channel.dimensions.iter().map(|&n| n.into()).collect()));
    for (arrays, most, what) in
        [(Vec::from_iter(units), MAX_UNITS, "compute units"), (Vec::from_iter(channels), MAX_CHANNELS, "channels")]
    {
        let mut total = 0u64;
        for (pos, dimensions) in arrays {
            total = total.saturating_add(dimensions.into_iter().fold(1, u64::saturating_mul));
            if total > most {
                return Err(format!("error: {}: the design has more than {most} {what}\n", module.locate(pos)));
            }
        }
    }
    Ok(())
}

/// In hardware a channel is a wire from one kernel to one other. SYCL's compiler adds arbiters instead.
pub fn check_owners(design: &Design, module: &Module) -> Result<(), String> {
    let mut errors = Vec::new();
    for &target in design.graph.node_weights().flatten() {
        let Target::Channel(channel, index) = target else { continue };
        if module.channels[channel].symbol.is_some() {
            continue;
        }
        let name = channel_name(module, channel, index);
        for (end, verb) in [(End::Write, "writes"), (End::Read, "reads")] {
            let mut users: Vec<_> = design.users(target, end).filter(|(_, port)| port.certain).collect();
            users.sort_by_key(|(unit, _)| *unit);
            let Some(&(first, first_port)) = users.first() else { continue };
            let (at, kernel) = (module.locate(first_port.pos), design.unit_name(module, first));
            if module.channels[channel].io.is_some() && module.kernels[design.units[first].kernel].autorun {
                errors.push(format!("error: {at}: autorun kernel `{kernel}` cannot use the I/O channel `{name}`\n"));
            }
            if let Some(&(second, port)) = users.iter().find(|(unit, _)| *unit != first && index.is_some()) {
                let (here, second) = (module.locate(port.pos), design.unit_name(module, second));
                errors.push(format!(
                    "error: {here}: kernel `{second}` {verb} channel `{name}`, and so does `{kernel}` at {at}; \
                     a channel joins one writing kernel to one reading kernel\n"
                ));
            }
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.into_iter().take(MAX_ERRORS).collect()) }
}
