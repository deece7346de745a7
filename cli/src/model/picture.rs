//! Draws a diagram as SVG or DOT.

use super::diagram::{Diagram, Item};
use super::layout::{Layout, Spot};

/// Longer names are cut short in their box, and shown in full when pointed at.
const MAX_NAME: usize = 30;
/// Of the monospace letters of a name and of a detail.
const LETTER_WIDTHS: [f64; 2] = [7.9, 6.7];

const STYLE: &str = "\
.design text{font:13px ui-monospace,'DejaVu Sans Mono',Menlo,Consolas,monospace;text-anchor:middle;fill:#1c2430}\
.design .detail{font-size:11px;fill:#566173}\
.design rect{fill:#e7effa;stroke:#4a72b0}\
.design .channel rect{fill:#fff;stroke:#a9b2bf}\
.design .bottleneck rect{fill:#ffeccc;stroke:#c46a00;stroke-width:2.5}\
.design .deadlock rect{fill:#fde0e0;stroke:#c22222;stroke-width:2.5}\
.design .arrow{fill:none;stroke:#7b8696;stroke-width:1.3}";

/// Makes text safe in HTML and SVG, also within an attribute. XML has no way to hold control characters,
/// nor the last two of the basic plane.
pub fn escape(text: &str) -> String {
    let safe = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", c as u32),
        '\n' | '\t' => c.to_string(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => "\u{fffd}".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(safe).collect()
}

impl Item {
    fn lines(&self) -> [String; 2] {
        let length = self.name.chars().count();
        let name = if length > MAX_NAME {
            self.name.chars().take(MAX_NAME - 1).chain(['…']).collect()
        } else {
            self.name.clone()
        };
        let parts = [self.mark.name(), &self.detail];
        [name, Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · ")]
    }

    fn size(&self) -> [f64; 2] {
        let lines = self.lines();
        let width = lines
            .iter()
            .zip(LETTER_WIDTHS)
            .map(|(line, letter)| line.chars().count() as f64 * letter)
            .fold(0.0, f64::max);
        [width.ceil() + 20.0, if lines[1].is_empty() { 26.0 } else { 38.0 } + if self.is_kernel { 8.0 } else { 0.0 }]
    }

    fn draw(&self, Spot { x, y, size: [width, height], .. }: Spot) -> String {
        let (kind, corner) = if self.is_kernel { ("kernel", 4.0) } else { ("channel", 13.0) };
        let [name, detail] = self.lines().map(|line| escape(&line));
        let baseline = y + if detail.is_empty() { 4.0 } else { -2.0 };
        format!(
            "<g class=\"{kind} {}\"><title>{}</title>\
             <rect x=\"{}\" y=\"{}\" width=\"{width}\" height=\"{height}\" rx=\"{corner}\"/>\
             <text x=\"{x}\" y=\"{baseline}\">{name}</text>\
             <text class=\"detail\" x=\"{x}\" y=\"{}\">{detail}</text></g>\n",
            self.mark.name(),
            escape(&self.name),
            x - width / 2.0,
            y - height / 2.0,
            y + 12.0,
        )
    }
}

/// An arrow that points against the columns runs a little lower, clear of its counterpart.
fn arrow(spots: &[Spot], is_turned: bool) -> String {
    let side = |spot: &Spot, side: f64| {
        (spot.x + side * spot.heading * spot.size[0] / 2.0, spot.y + if is_turned { 7.0 } else { 0.0 })
    };
    let curve = |(index, pair): (usize, &[Spot])| {
        let ((x0, y0), (x1, y1)) = (side(&pair[0], 1.0), side(&pair[1], -1.0));
        let bend = if pair[0].heading == pair[1].heading { (x1 - x0).abs() / 2.0 } else { 34.0 };
        format!(
            "{}{x0} {y0}C{} {y0} {} {y1} {x1} {y1}",
            if index == 0 { 'M' } else { 'L' },
            x0 + pair[0].heading * bend,
            x1 - pair[1].heading * bend
        )
    };
    let path: String = spots.windows(2).enumerate().map(curve).collect();
    format!("<path class=\"arrow\" d=\"{path}\" marker-{}=\"url(#head)\"/>\n", if is_turned { "start" } else { "end" })
}

pub fn svg(diagram: &Diagram) -> String {
    let Layout { size: [width, height], spots, routes } =
        Layout::new(&Vec::from_iter(diagram.items.iter().map(Item::size)), &diagram.arrows);
    let arrows = routes
        .iter()
        .map(|(route, is_turned)| arrow(&Vec::from_iter(route.iter().map(|&spot| spots[spot])), *is_turned));
    let body: String = arrows.chain(diagram.items.iter().zip(&spots).map(|(item, &spot)| item.draw(spot))).collect();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"design\" \
         width=\"{width}\" height=\"{height}\" style=\"background:#fff\">\n\
         <style>{STYLE}</style>\n\
         <marker id=\"head\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" \
         orient=\"auto-start-reverse\">\
         <path d=\"M0 0L8 4L0 8z\" fill=\"#7b8696\"/></marker>\n{body}</svg>\n"
    )
}

pub fn dot(diagram: &Diagram) -> String {
    // Graphviz reads entities in plain labels too.
    let quote = |text: &str| {
        text.replace(char::is_control, "\u{fffd}").replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    let node = |(index, Item { is_kernel, name, detail, .. }): (usize, &Item)| {
        let label = if detail.is_empty() { quote(name) } else { format!("{}\\n{}", quote(name), quote(detail)) };
        format!("    n{index} [label=\"{label}\", shape={}];\n", if *is_kernel { "box" } else { "ellipse" })
    };
    let arrows = diagram.arrows.iter().map(|(from, to)| format!("    n{from} -> n{to};\n"));
    format!(
        "digraph design {{\n    rankdir=LR;\n{}}}\n",
        diagram.items.iter().enumerate().map(node).chain(arrows).collect::<String>()
    )
}
