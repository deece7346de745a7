//! Reads the attributes and pragmas of the source. Of several with one name, the last counts.

use tandem_ir::{Hint, HintArg};

pub fn find_hint<'h>(hints: &'h [Hint], name: &str) -> Option<&'h Hint> {
    hints.iter().rfind(|hint| hint.name == name)
}

pub fn has_hint(hints: &[Hint], name: &str) -> bool {
    find_hint(hints, name).is_some()
}

pub fn number_of(hint: &Hint) -> Option<u64> {
    hint.args.iter().find_map(|arg| if let HintArg::Int(number) = *arg { number.try_into().ok() } else { None })
}

pub fn hint_number(hints: &[Hint], name: &str) -> Option<u64> {
    number_of(find_hint(hints, name)?)
}
