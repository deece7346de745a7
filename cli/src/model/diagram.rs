//! What a picture of a design shows: kernels and channels as boxes, and arrows between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tandem_fpga_model::report::{Bottleneck, Channel, Kernel, Limiter, Report};

use super::text::count;

/// Among more kernels than this, the copies of one share a box. So do more channels than this between the same boxes.
const MAX_KERNELS: usize = 32;
const MAX_PARALLEL: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    #[default]
    None,
    Bottleneck,
    Deadlock,
}

pub struct Item {
    pub is_kernel: bool,
    pub name: String,
    pub detail: String,
    pub mark: Mark,
}

#[derive(Default)]
pub struct Diagram {
    pub items: Vec<Item>,
    pub arrows: BTreeSet<(usize, usize)>,
}

impl Mark {
    pub fn of(report: &Report, name: &String, is_kernel: bool) -> Self {
        let mut stuck =
            report.deadlock.iter().flat_map(|found| if is_kernel { &found.kernels } else { &found.channels });
        let limits = |found: &Bottleneck| found.name == *name && (found.kind != Limiter::Channel) == is_kernel;
        match &report.bottleneck {
            _ if stuck.any(|stuck| stuck == name) => Self::Deadlock,
            Some(found) if limits(found) => Self::Bottleneck,
            _ => Self::None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Bottleneck => "bottleneck",
            Self::Deadlock => "deadlock",
        }
    }
}

/// A name without its copy's id or its indices.
fn stem(name: &str, opening: char) -> &str {
    let is_index = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || "()[],".contains(c));
    name.split_once(opening).filter(|(_, rest)| is_index(rest)).map_or(name, |(stem, _)| stem)
}

fn group_name<'a>(mut names: impl ExactSizeIterator<Item = &'a String> + Clone, opening: char) -> String {
    let (size, first) = (names.len(), names.clone().next().map_or("", String::as_str));
    match names.all(|name| stem(name, opening) == stem(first, opening)) {
        _ if size == 1 => first.to_owned(),
        true => format!("{} × {size}", stem(first, opening)),
        false => format!("{first} and {} more", size - 1),
    }
}

impl Diagram {
    pub fn in_full(report: &Report) -> Self {
        Self::new(report, false, usize::MAX)
    }

    pub fn to_fit(report: &Report) -> Self {
        Self::new(report, report.kernels.len() > MAX_KERNELS, MAX_PARALLEL)
    }

    fn new(report: &Report, joins_copies: bool, max_parallel: usize) -> Self {
        let (mut diagram, mut boxes) = (Self::default(), HashMap::new());
        for copies in report.kernels.chunk_by(|a, b| joins_copies && stem(&a.name, '(') == stem(&b.name, '(')) {
            boxes.extend(copies.iter().map(|kernel| (&kernel.name, diagram.items.len())));
            diagram.items.push(kernel_item(report, copies));
        }
        let mut bundles = BTreeMap::<_, Vec<_>>::new();
        for channel in &report.channels {
            let ends = [&channel.writers, &channel.readers]
                .map(|names| BTreeSet::from_iter(names.iter().filter_map(|name| boxes.get(name).copied())));
            bundles.entry(ends).or_default().push(channel);
        }
        for ([writers, readers], channels) in &bundles {
            for channels in channels.chunks(if channels.len() > max_parallel { channels.len() } else { 1 }) {
                let own = diagram.items.len();
                diagram.arrows.extend(
                    writers.iter().map(|&writer| (writer, own)).chain(readers.iter().map(|&reader| (own, reader))),
                );
                diagram.items.push(channel_item(report, channels));
            }
        }
        diagram
    }
}

fn kernel_item(report: &Report, copies: &[Kernel]) -> Item {
    let busiest = copies.iter().max_by_key(|kernel| kernel.cycles - kernel.stall_cycles).unwrap_or(&copies[0]);
    let ii = busiest.loops.iter().map(|each| each.ii).max().map(|ii| format!("II {ii}"));
    let occupancy = (busiest.launches > 0).then(|| format!("{:.0}% busy", 100.0 * busiest.occupancy));
    let kind = (busiest.autorun && busiest.launches == 0).then(|| "autorun".to_owned());
    Item {
        is_kernel: true,
        name: group_name(copies.iter().map(|kernel| &kernel.name), '('),
        detail: Vec::from_iter([kind, ii, occupancy].into_iter().flatten()).join(" · "),
        mark: copies.iter().map(|kernel| Mark::of(report, &kernel.name, true)).max().unwrap_or_default(),
    }
}

fn channel_item(report: &Report, channels: &[&Channel]) -> Item {
    let worst = channels.iter().max_by_key(|channel| (channel.cycles_saved, channel.peak)).unwrap_or(&channels[0]);
    let detail = match worst.best_depth {
        Some(best) if best > worst.depth => format!("depth {}, best {}", count(worst.depth), count(best)),
        _ if worst.external => "external".to_owned(),
        _ if worst.depth == 0 => String::new(),
        _ => format!("depth {}", count(worst.depth)),
    };
    Item {
        is_kernel: false,
        name: group_name(channels.iter().map(|channel| &channel.name), '['),
        detail,
        mark: channels.iter().map(|channel| Mark::of(report, &channel.name, false)).max().unwrap_or_default(),
    }
}
