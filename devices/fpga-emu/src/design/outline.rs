//! The design graph in the terms of a report, for drawing it before it has run.

use std::collections::BTreeMap;

use tandem_fpga_model::report::{Channel, Kernel, Report};
use tandem_ir::Module;
use tandem_pipes::End;

use super::{Design, Target, channel_name};

/// Only the host knows which pipe arguments are one pipe, so those of one name are taken to be.
/// The error is text for a build log.
pub fn outline(module: &Module) -> Result<Report, String> {
    let (design, mut kernels, mut channels) = (Design::new(module)?, Vec::new(), BTreeMap::new());
    for (index, kernel) in module.kernels.iter().enumerate() {
        let names = design.units_of(index).map(|unit| design.unit_name(module, unit));
        let lone = design.stages[index].is_none().then(|| kernel.title().to_owned());
        kernels.extend(names.chain(lone).map(|name| Kernel { name, autorun: kernel.autorun, ..Kernel::default() }));
    }
    for (unit, port) in (0..design.units.len()).flat_map(|unit| design.ports(unit).map(move |port| (unit, port))) {
        let (place, name, depth) = match port.target {
            Target::Channel(channel, index) => {
                (Some((channel, index)), channel_name(module, channel, index), module.channels[channel].depth)
            }
            Target::Pipe(param) => (None, module.kernels[design.units[unit].kernel].params[param].name.clone(), 0),
        };
        let channel = channels.entry((place, name.clone())).or_insert(Channel {
            name,
            depth: depth.into(),
            ..Channel::default()
        });
        let users = if port.end == End::Read { &mut channel.readers } else { &mut channel.writers };
        users.push(design.unit_name(module, unit));
        users.dedup();
    }
    Ok(Report { kernels, channels: channels.into_values().collect(), ..Report::default() })
}
