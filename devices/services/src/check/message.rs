//! The words of a report.

use std::fmt::{self, Display, Formatter};

use tandem_check::{Fault, Site, Touch, Use};
use tandem_runtime::device::NdRange;

use super::findings::Findings;

/// A longer list of suspects helps nobody.
const MAX_NAMES: usize = 4;

pub struct Report<'a> {
    pub findings: &'a Findings,
    pub site: &'a Site,
    pub object: Option<&'a str>,
    pub range: &'a NdRange,
    pub local: [u64; 3],
    /// Counted through the whole range.
    pub item: u64,
    pub numbers: [u64; 3],
}

/// The point with this number in a box.
fn point(number: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [number % width, number / width % height, number / width / height]
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Report<'_> {
    /// By its global id. `place` is counted from the start of the range.
    fn work_item(&self, place: [u64; 3]) -> String {
        let ids: Vec<_> =
            (0..self.range.dimensions as usize).map(|at| (self.range.offset[at] + place[at]).to_string()).collect();
        if let [id] = &ids[..] { format!("work-item {id}") } else { format!("work-item ({})", ids.join(", ")) }
    }

    /// The work-item with this number in the same group.
    fn neighbour(&self, number: u64) -> String {
        let own = point(self.item, self.range.global);
        let corner = [0, 1, 2].map(|at| own[at] - own[at] % self.local[at]);
        let size = [0, 1, 2].map(|at| self.local[at].min(self.range.global[at] - corner[at]));
        if number >= size.iter().product() {
            return "another work-item".to_owned();
        }
        let inside = point(number, size);
        self.work_item([0, 1, 2].map(|at| corner[at] + inside[at]))
    }

    fn title(&self) -> &'static str {
        let [offset, bytes, size] = self.numbers;
        match self.site.fault {
            Fault::Load => "load out of bounds",
            Fault::Store if offset <= size && bytes <= size - offset => "store to read-only memory",
            Fault::Store | Fault::DroppedStore => "store out of bounds",
            Fault::ChannelIndex(_) => "channel index out of range",
            Fault::Uninitialized(..) => "uninitialised value",
            Fault::Race { .. } => "data race",
            Fault::Barrier => "barrier divergence",
            Fault::Dependence { safelen: None, .. } => "false `ivdep`",
            Fault::Dependence { .. } => "false `ivdep safelen`",
        }
    }

    fn place(&self) -> String {
        format!("offset {} of {}", self.numbers[0] as i64, self.object.unwrap_or("a USM or SVM allocation"))
    }

    fn access(&self, verb: &str) -> String {
        let [offset, bytes, size] = self.numbers;
        let bytes = count(bytes, "byte");
        match (size, self.object) {
            (0, None) => format!("{verb} {bytes} at offset {} from a null or invalid pointer", offset as i64),
            (0, Some(_)) => format!("{verb} {bytes} at {}, which is null, invalid or empty", self.place()),
            _ => format!("{verb} {bytes} at {}, which has {}", self.place(), count(size, "byte")),
        }
    }

    fn deed(&self) -> String {
        match &self.site.fault {
            Fault::Load => format!("{}, and gets zero", self.access("reads")),
            Fault::Store => self.access("writes"),
            Fault::DroppedStore => format!("{}; as in hardware, no register changes", self.access("writes")),
            &Fault::ChannelIndex(channel) => {
                let channel = &self.findings.module.channels[channel];
                let shape: String = channel.dimensions.iter().map(|length| format!("[{length}]")).collect();
                let index = self.numbers[0] as i64;
                format!("uses index {index}, which is out of range for channel `{}{shape}`", channel.name)
            }
            Fault::Uninitialized(usage, names) => uninitialized(*usage, names),
            &Fault::Race { own, other } => {
                let [own, other] = [own, other].map(verb);
                let neighbour = self.neighbour(self.numbers[1]);
                format!("{own} {}, which {neighbour} {other} with no barrier in between", self.place())
            }
            Fault::Barrier => format!("waits at a barrier that {} does not reach", self.neighbour(self.numbers[0])),
            Fault::Dependence { object, promised_at, safelen } => format!(
                "reads offset {} of {object}, which was stored {} earlier; the loop at {} promises {}",
                self.numbers[0],
                count(self.numbers[1], "iteration"),
                self.findings.module.locate(*promised_at),
                safelen.map_or("no such dependence".to_owned(), |length| format!("a distance of at least {length}"))
            ),
        }
    }
}

fn verb(touch: Touch) -> &'static str {
    match touch {
        Touch::Write => "writes",
        Touch::Read => "reads",
        Touch::Atomic => "atomically updates",
    }
}

fn uninitialized(usage: Use, names: &[String]) -> String {
    let deed = match usage {
        Use::Branch => "branches on",
        Use::Address => "makes an address of",
        Use::Store => "stores to global memory",
        Use::Channel => "writes to a channel or pipe",
        Use::Print => "prints",
    };
    let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    let source = if (1..=MAX_NAMES).contains(&names.len()) { names.join(" or ") } else { "a variable".to_owned() };
    format!("{deed} a value that was read from {source} before it was set")
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (title, item, kernel) =
            (self.title(), self.work_item(point(self.item, self.range.global)), self.findings.kernel().title());
        let text = format!("{title}: {item} of kernel `{kernel}` {}", self.deed());
        match self.site.pos {
            pos if pos.is_none() => write!(f, "{text} (compile with -g for lines and names)"),
            pos => write!(f, "{}: {text}", self.findings.module.locate(pos)),
        }
    }
}
