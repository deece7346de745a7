//! `report.html`: one page that needs nothing else.

use std::collections::BTreeMap;

use tandem_fpga_model::report::{Loop, Report, Run};

use super::diagram::{Diagram, Mark};
use super::picture::{self, escape};
use super::text::{self, count};
use super::trace::WAITS;

/// Longer tables put the rows first that matter most.
const ROWS_IN_ORDER: usize = 24;
/// The heights that a chart tells apart.
const LEVELS: u64 = 20;
/// Of a longer source, only the lines near loops are shown.
const WHOLE_SOURCE: usize = 400;
const CONTEXT: u32 = 12;

pub fn page(run: &Run) -> String {
    let report = &run.report;
    let finding = match (&report.deadlock, &report.bottleneck) {
        (Some(deadlock), _) => format!("<pre class=\"finding deadlock\">{}</pre>", escape(&deadlock.message)),
        (_, Some(found)) => {
            format!("<p class=\"finding bottleneck\"><b>Bottleneck:</b> {}</p>", with_code(&found.reason))
        }
        _ => String::new(),
    };
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>Tandem: estimate for {board}</title>\n<style>{style}</style>\n<body>\n<h1>{headline}</h1>\n\
         <p class=\"aside\">Every figure is an estimate by Tandem's pipeline model, not a measurement.</p>\n{finding}\n\
         <h2>Dataflow</h2>\n<div class=\"pane\" id=\"graph\">{graph}</div>\n\
         {kernels}{channels}{sources}<script>{script}</script>\n</body></html>\n",
        board = escape(&report.board),
        style = include_str!("page.css"),
        headline = escape(&text::headline(report)),
        graph = picture::svg(&Diagram::to_fit(report)),
        kernels = kernels(run),
        channels = channels(run),
        sources = sources(run),
        script = include_str!("page.js"),
    )
}

/// Sets what is between backquotes as code.
fn with_code(text: &str) -> String {
    let part = |(index, part)| if index % 2 == 1 { format!("<code>{}</code>", escape(part)) } else { escape(part) };
    text.split('`').enumerate().map(part).collect()
}

/// The area under a series of shares, as steps.
fn area(class: &str, shares: impl Iterator<Item = f64>) -> String {
    let levels: Vec<_> = shares.map(|share| (share.clamp(0.0, 1.0) * LEVELS as f64 - 0.05).ceil() as u64).collect();
    let steps: String =
        levels.chunk_by(|a, b| a == b).map(|run| format!("V{}h{}", LEVELS - run[0], run.len())).collect();
    format!("<path class=\"{class}\" d=\"M0 {LEVELS}{steps}V{LEVELS}z\"/>")
}

fn chart(run: &Run, areas: &str) -> String {
    let steps = run.report.cycles.max(1) as f64 / run.step as f64;
    format!("<svg viewBox=\"0 0 {steps} {LEVELS}\" preserveAspectRatio=\"none\">{areas}</svg>")
}

fn row(mark: Mark, cells: &[String], chart: &str) -> String {
    let figures: String = cells[1..].iter().map(|cell| format!("<td>{cell}</td>")).collect();
    format!(
        "<tr class=\"{}\"><th title=\"{1}\">{1}</th>{figures}<td class=\"chart\">{chart}</td></tr>\n",
        mark.name(),
        escape(&cells[0])
    )
}

fn table(report: &Report, id: &str, heading: &[&str], rows: Vec<String>) -> String {
    let heading: String = heading.iter().map(|name| format!("<th>{name}</th>")).collect();
    let filter = (rows.len() > ROWS_IN_ORDER).then(|| {
        format!(
            "<p class=\"aside\"><input type=\"search\" placeholder=\"Filter by name\" data-for=\"{id}\"> \
             {} {id}, those that matter most first</p>\n",
            rows.len()
        )
    });
    format!(
        "{}<div class=\"pane\"><table id=\"{id}\"><thead><tr>{heading}\
         <th class=\"axis\"><span>cycle 0</span>{}</th></tr></thead>\n<tbody>{}</tbody></table></div>\n",
        filter.unwrap_or_default(),
        count(report.cycles),
        rows.concat()
    )
}

fn kernels(run: &Run) -> String {
    const CLASSES: [&str; 4] = ["read", "write", "memory", "running"];
    let kernel_row = |index: usize| {
        let kernel = &run.report.kernels[index];
        // Each layer covers the lower part of the one before it.
        let layer = |layer: usize| {
            let above = |[stalls @ .., idle]: &[u64; 4]| idle + stalls[..layer].iter().sum::<u64>();
            area(CLASSES[layer], run.waits[index].iter().map(|waits| 1.0 - above(waits) as f64 / run.step as f64))
        };
        row(
            Mark::of(&run.report, &kernel.name, true),
            &text::kernel_row(kernel),
            &chart(run, &String::from_iter((0..CLASSES.len()).map(layer))),
        )
    };
    let keys = CLASSES.into_iter().zip(WAITS.into_iter().chain(["running"]));
    let mut legend: Vec<_> = keys.map(|(class, name)| format!("<i class=\"{class}\"></i>{name}")).collect();
    legend.rotate_right(1);
    let rows = text::ranked_kernels(&run.report, ROWS_IN_ORDER).into_iter().map(kernel_row).collect();
    format!(
        "<h2>Kernels <span class=\"legend\">{}</span></h2>\n{}",
        legend.concat(),
        table(&run.report, "kernels", &text::KERNEL_HEADING, rows)
    )
}

fn channels(run: &Run) -> String {
    let channel_row = |index: usize| {
        let channel = &run.report.channels[index];
        let fill = area("fill", run.fills[index].iter().map(|&fill| fill as f64 / channel.depth as f64));
        row(Mark::of(&run.report, &channel.name, false), &text::channel_row(channel), &chart(run, &fill))
    };
    let rows: Vec<_> = text::ranked_channels(&run.report, ROWS_IN_ORDER).into_iter().map(channel_row).collect();
    if rows.is_empty() {
        return String::new();
    }
    let caveat =
        if text::has_inexact_depths(&run.report) { format!(" Here {}.", text::INEXACT_DEPTHS) } else { String::new() };
    format!(
        "<h2>Channels <span class=\"legend\"><i class=\"fill\"></i>fill, as a share of the depth</span></h2>\n{}\
         <p class=\"aside\">With the other depths unchanged, the run finishes from the min depth on, \
         and gains nothing beyond the best.{caveat}</p>\n",
        table(&run.report, "channels", &text::CHANNEL_HEADING, rows)
    )
}

/// The badge beside a loop, and what goes below its line. `copies` are those of all the kernels that have it.
fn annotate(copies: &[&Loop]) -> (String, String) {
    let each = copies.iter().max_by_key(|each| each.ii).unwrap_or(&copies[0]);
    if each.fully_unrolled {
        return (format!("<span class=\"badge plain\">unrolled × {}</span>", each.unroll), String::new());
    }
    let trips: u64 = copies.iter().filter_map(|each| each.trip_count).sum();
    let mut facts = vec![format!("latency {}", each.latency), format!("{} iterations", count(trips))];
    facts
        .extend((each.unroll > 1).then(|| format!("unrolled × {}", each.unroll)).into_iter().chain(text::traits(each)));
    let (class, lines) = (if each.ii > 1 || each.serial { "slow" } else { "fast" }, text::explanation(each));
    let advice = if lines.is_empty() {
        String::new()
    } else {
        format!("<div class=\"advice\">{}</div>", with_code(&lines.join("\n")))
    };
    (
        format!("<span class=\"badge {class}\">II {}</span>", each.ii),
        format!("<span class=\"facts\">{}</span>{advice}", facts.join(" · ")),
    )
}

fn sources(run: &Run) -> String {
    let mut files = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for each in run.report.kernels.iter().flat_map(|kernel| &kernel.loops) {
        files.entry(&each.file).or_default().entry(each.line).or_default().push(each);
    }
    let listing = |(name, loops): (&&String, &BTreeMap<u32, Vec<&Loop>>)| {
        let text =
            run.sources.iter().find(|source| source.0 == **name).map(|source| source.1.trim_start_matches('\u{feff}'));
        let mut lines: BTreeMap<_, _> = loops.keys().map(|&line| (line, "(the source is not at hand)")).collect();
        let all: Vec<_> = text.iter().flat_map(|text| (1u32..).zip(text.lines())).collect();
        let is_shown = |line: u32| {
            all.len() <= WHOLE_SOURCE || loops.range(line.saturating_sub(CONTEXT)..line + CONTEXT).next().is_some()
        };
        lines.extend(all.iter().copied().filter(|line| is_shown(line.0)));
        let line = |(number, code): (u32, &str)| {
            let (badge, remarks) = loops.get(&number).map(|copies| annotate(copies)).unwrap_or_default();
            format!("<tr><td>{badge}</td><td>{number}</td><td>{}{remarks}</td></tr>\n", escape(code))
        };
        let rows: String = lines.into_iter().map(line).collect();
        format!(
            "<h2>Source <code>{}</code></h2>\n<div class=\"pane\"><table class=\"source\">{rows}</table></div>\n",
            escape(name)
        )
    };
    files.iter().map(listing).collect()
}
