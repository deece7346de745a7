//! Reports for the terminal.

use tandem_fpga_model::report::{Channel, Hop, Kernel, Loop, Loops, Report, place};

/// Of more kernels or channels than this, the table shows those that matter most.
const MAX_ROWS: usize = 12;

/// With its digits in groups of three.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

fn duration(seconds: f64) -> String {
    let (scale, unit) =
        [(1.0, "s"), (1e3, "ms")].into_iter().find(|unit| seconds * unit.0 >= 1.0).unwrap_or((1e6, "µs"));
    format!("{:.3} {unit}", seconds * scale)
}

pub fn headline(report: &Report) -> String {
    format!(
        "{} cycles, {} on {} at {} MHz",
        count(report.cycles),
        duration(report.seconds),
        report.board,
        report.clock_mhz
    )
}

/// What is remarkable about a loop, in a few words each.
pub fn traits(each: &Loop) -> Vec<String> {
    let flags = [
        (each.fully_unrolled, "fully unrolled"),
        (!each.fully_unrolled && !each.pipelined, "not pipelined"),
        (each.ndrange && !each.fully_unrolled, "pipelined across work-items"),
        (each.serial, "serial"),
        (each.fused, "fused"),
    ];
    let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
    flags.chain(each.interleaving.map(|ways| format!("interleaves {ways}"))).collect()
}

fn operation(hop: &Hop) -> String {
    let times = if hop.count > 1 { format!("{} x ", hop.count) } else { String::new() };
    match hop.cycles {
        0.0 => format!("{times}{}", hop.operation),
        cycles => format!(
            "{times}{}, {cycles} cycle{}{}",
            hop.operation,
            if cycles == 1.0 { "" } else { "s" },
            if hop.guessed { " (a guess)" } else { "" }
        ),
    }
}

/// The lines that say why a loop is slow, and what to do.
pub fn explanation(each: &Loop) -> Vec<String> {
    let hops = each.recurrence.iter().map(|hop| format!("  {}  {}", place(&hop.file, hop.line), operation(hop)));
    let notes = each.notes.iter().map(|note| format!("note: {note}"));
    let cause = each.cause.iter().map(|cause| format!("II {}: {cause}", each.ii));
    cause.chain(hops).chain(notes).chain(each.cure.iter().map(|cure| format!("help: {cure}"))).collect()
}

/// The first column is aligned left, and the others right.
fn align(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let numbers = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("  {:1$}{2}", row[0], widths[0], numbers.collect::<String>())
    };
    rows.iter().map(line).collect()
}

fn with_heading(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    align(&Vec::from_iter([heading.iter().map(|&name| name.to_owned()).collect()].into_iter().chain(rows)))
}

pub fn loops(report: &Loops) -> String {
    let mut lines = vec![format!("Estimates for {} at {} MHz", report.board, report.clock_mhz)];
    for loops in report.loops.chunk_by(|a, b| a.kernel == b.kernel) {
        let row = |each: &Loop| {
            let figure = |number: u64| if each.fully_unrolled { "-".to_owned() } else { number.to_string() };
            vec![
                "  ".repeat(each.depth as usize) + &place(&each.file, each.line),
                each.unroll.to_string(),
                figure(each.ii),
                figure(each.latency),
            ]
        };
        let table = with_heading(&["loop", "unroll", "II", "latency"], loops.iter().map(row));
        lines.extend([format!("\nkernel {}", loops[0].kernel), table[0].clone()]);
        for (each, row) in loops.iter().zip(&table[1..]) {
            lines.push(format!("{row}  {}", traits(each).join(", ")).trim_end().to_owned());
            lines
                .extend(explanation(each).iter().map(|line| format!("{}{line}", "  ".repeat(each.depth as usize + 3))));
        }
    }
    lines.extend(report.loops.is_empty().then(|| "No kernel has a loop.".to_owned()));
    lines.join("\n") + "\n"
}

pub const KERNEL_HEADING: [&str; 5] = ["kernel", "cycles", "stalled", "occupancy", "worst II"];
pub const CHANNEL_HEADING: [&str; 7] =
    ["channel", "depth", "peak", "min depth", "best depth", "write stalls", "read stalls"];

fn optional(number: Option<u64>) -> String {
    number.map_or("-".to_owned(), count)
}

pub fn kernel_row(kernel: &Kernel) -> Vec<String> {
    let worst = optional(kernel.loops.iter().map(|each| each.ii).max());
    vec![
        kernel.name.clone(),
        count(kernel.cycles),
        count(kernel.stall_cycles),
        format!("{:.0}%", 100.0 * kernel.occupancy),
        worst,
    ]
}

pub fn channel_row(channel: &Channel) -> Vec<String> {
    let Channel { depth, peak, min_depth, best_depth, write_stall_cycles, read_stall_cycles, .. } = *channel;
    let figures = [Some(depth), Some(peak), min_depth, best_depth, Some(write_stall_cycles), Some(read_stall_cycles)];
    [channel.name.clone()].into_iter().chain(figures.map(optional)).collect()
}

/// The indices of the kernels, with those first that a long list should show.
pub fn ranked_kernels(report: &Report, all_in_order: usize) -> Vec<usize> {
    let is_named = |name: &String| report.bottleneck.iter().any(|found| found.name == *name);
    ranked(&report.kernels, all_in_order, |kernel| (is_named(&kernel.name).into(), kernel.cycles - kernel.stall_cycles))
}

pub fn ranked_channels(report: &Report, all_in_order: usize) -> Vec<usize> {
    ranked(&report.channels, all_in_order, |channel| (channel.cycles_saved, channel.write_stall_cycles))
}

fn ranked<T>(items: &[T], all_in_order: usize, weight: impl Fn(&T) -> (u64, u64)) -> Vec<usize> {
    let mut order = Vec::from_iter(0..items.len());
    if items.len() > all_in_order {
        order.sort_by_key(|&index| std::cmp::Reverse(weight(&items[index])));
    }
    order
}

pub const INEXACT_DEPTHS: &str =
    "min and best depths are approximate, as the design polls or its run is too irregular to replay in full";

pub fn has_inexact_depths(report: &Report) -> bool {
    !report.depths_are_exact && report.channels.iter().any(|channel| channel.min_depth.is_some())
}

pub fn run(report: &Report) -> String {
    let section = |heading: &[&str], order: Vec<usize>, row: &dyn Fn(usize) -> Vec<String>| {
        let mut lines = with_heading(heading, order.iter().take(MAX_ROWS).map(|&index| row(index)));
        lines.extend((order.len() > MAX_ROWS).then(|| format!("  ... and {} more", order.len() - MAX_ROWS)));
        if order.is_empty() { Vec::new() } else { lines }
    };
    let mut lines = vec![format!("estimate: {}", headline(report))];
    lines.extend(section(&KERNEL_HEADING, ranked_kernels(report, MAX_ROWS), &|index| {
        kernel_row(&report.kernels[index])
    }));
    lines.extend(section(&CHANNEL_HEADING, ranked_channels(report, MAX_ROWS), &|index| {
        channel_row(&report.channels[index])
    }));
    lines.extend(has_inexact_depths(report).then(|| format!("note: {INEXACT_DEPTHS}")));
    lines.extend(report.bottleneck.iter().map(|found| format!("bottleneck: {}", found.reason)));
    lines.join("\n") + "\n"
}
