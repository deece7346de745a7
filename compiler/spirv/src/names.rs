//! C++ names as their authors wrote them.

use cpp_demangle::Symbol;

/// Gives nothing for a name that is not mangled.
pub fn demangle(name: &str) -> Option<String> {
    let text = Symbol::new(name.strip_prefix("_Z").and(Some(name))?).ok()?.demangle().ok()?;
    // SYCL names a kernel after the type that stands for it.
    Some(text.strip_prefix("typeinfo name for ").unwrap_or(&text).to_owned())
}

/// The characters of a name, each with its place and whether it is outside all brackets.
fn characters(name: &str) -> impl Iterator<Item = (usize, char, bool)> {
    name.char_indices().scan(0, |depth, (place, next)| {
        *depth += i32::from(matches!(next, '<' | '(' | '{')) - i32::from(matches!(next, '>' | ')' | '}'));
        Some((place, next, *depth <= 0))
    })
}

/// `Id` for `submit(sycl::queue)::Id`. A lambda has no name but its function's.
pub fn without_function(name: &str) -> &str {
    let ends = characters(name).filter(|&(_, next, is_outside)| next == ')' && is_outside);
    let rests = ends.filter_map(|(place, ..)| name[place + 1..].trim_start_matches(" const").strip_prefix("::"));
    rests.last().filter(|rest| !rest.starts_with('{')).unwrap_or(name)
}

/// `Id` for `sycl::ext::intel::pipe<Id, int, 4>::m_Storage`.
pub fn first_template_argument(name: &str) -> Option<&str> {
    let arguments = name.split_once('<')?.1.rsplit_once('>')?.0;
    let end = characters(arguments).find(|&(_, next, is_outside)| next == ',' && is_outside);
    Some(without_function(arguments[..end.map_or(arguments.len(), |(place, ..)| place)].trim()))
}
