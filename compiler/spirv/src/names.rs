//! C++ names as their authors wrote them.

use cpp_demangle::Symbol;

/// Gives nothing for a name that is not mangled.
pub fn demangle(name: &str) -> Option<String> {
    let text = Symbol::new(name.strip_prefix("_Z").and(Some(name))?).ok()?.demangle().ok()?;
    // SYCL names a kernel after the type that stands for it.
    Some(text.strip_prefix("typeinfo name for ").unwrap_or(&text).to_owned())
}

/// `Id` for `sycl::ext::intel::pipe<Id, int, 4>::m_Storage`.
pub fn first_template_argument(name: &str) -> Option<&str> {
    let (_, arguments) = name.split_once('<')?;
    let mut depth = 0;
    let end = arguments.find(|next| {
        depth += i32::from(matches!(next, '<' | '(')) - i32::from(matches!(next, '>' | ')'));
        depth < 0 || (depth == 0 && next == ',')
    })?;
    Some(arguments[..end].trim())
}
