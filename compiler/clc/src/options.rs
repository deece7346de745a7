//! Build options.

use std::path::PathBuf;

/// A version of OpenCL C, numbered as `__OPENCL_C_VERSION__` is.
pub type Version = u32;

#[derive(Debug, Default)]
pub struct Options {
    pub version: Version,
    /// The `-D` and `-U` options, as lines of source.
    pub definitions: String,
    pub include_dirs: Vec<PathBuf>,
    pub hide_warnings: bool,
    pub warnings_are_errors: bool,
    pub single_precision_constants: bool,
    pub unsafe_math: bool,
    pub finite_math: bool,
    pub relaxed_math: bool,
    pub uniform_groups: bool,
    pub denormals_are_zero: bool,
    /// The source is part of the built-in library, which has built-ins of its own.
    pub is_library: bool,
}

impl Options {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut options = Self { version: 120, ..Self::default() };
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            match word.split_at_checked(2) {
                Some((flag @ ("-D" | "-U" | "-I"), "")) => {
                    let value = words.next().ok_or_else(|| format!("the build option `{flag}` needs a value"))?;
                    options.set_value(flag, &value)?;
                }
                Some((flag @ ("-D" | "-U" | "-I"), value)) => options.set_value(flag, value)?,
                // Intel's option that names the source file for a debugger.
                Some(("-s", "")) => _ = words.next(),
                _ => options.set_flag(&word)?,
            }
        }
        Ok(options)
    }

    /// From there on, the language has generic pointers, `global` variables and non-uniform groups.
    pub fn is_2_0_or_later(&self) -> bool {
        self.version >= 200
    }

    fn set_value(&mut self, flag: &str, value: &str) -> Result<(), String> {
        if flag == "-I" {
            self.include_dirs.push(value.into());
            return Ok(());
        }
        if !value.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$') {
            return Err(format!("the build option `{flag}` needs a macro name, not `{value}`"));
        }
        let (name, body) = value.split_once('=').unwrap_or((value, "1"));
        self.definitions += &match flag {
            "-D" => format!("#define {name} {}\n", body.replace(['\n', '\r'], " ")),
            _ => format!("#undef {name}\n"),
        };
        Ok(())
    }

    fn set_flag(&mut self, flag: &str) -> Result<(), String> {
        match flag {
            "-w" => self.hide_warnings = true,
            "-Werror" => self.warnings_are_errors = true,
            "-cl-single-precision-constant" => self.single_precision_constants = true,
            "-cl-unsafe-math-optimizations" => self.unsafe_math = true,
            "-cl-finite-math-only" => self.finite_math = true,
            "-cl-fast-relaxed-math" => (self.unsafe_math, self.finite_math, self.relaxed_math) = (true, true, true),
            "-cl-uniform-work-group-size" => self.uniform_groups = true,
            "-cl-denorms-are-zero" => self.denormals_are_zero = true,
            "-builtin-library" => self.is_library = true,
            // Permissions that are not needed, and requests that are always met.
            "-cl-mad-enable" | "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" | "-cl-strict-aliasing" => {}
            "-cl-no-subgroup-ifp" | "-cl-fp32-correctly-rounded-divide-sqrt" | "-cl-kernel-arg-info" => {}
            "-cl-opt-disable" | "-O0" | "-O1" | "-O2" | "-O3" | "-g" | "-gline-tables-only" | "-profiling" => {}
            _ if flag.starts_with("-W") => {}
            _ => match flag.strip_prefix("-cl-std=") {
                Some(name) => self.version = version(name)?,
                None => return Err(format!("unknown build option `{flag}`")),
            },
        }
        Ok(())
    }
}

fn version(name: &str) -> Result<Version, String> {
    match name.to_ascii_uppercase().as_str() {
        "CL1.0" => Ok(100),
        "CL1.1" => Ok(110),
        "CL1.2" => Ok(120),
        "CL2.0" => Ok(200),
        "CL3.0" => Ok(300),
        _ => Err(format!("`-cl-std={name}` is none of CL1.0, CL1.1, CL1.2, CL2.0 and CL3.0")),
    }
}

/// Splits at spaces outside quotes. Unlike a shell it keeps `#`, most backslashes, and the quotes of `-DC='c'`.
fn split(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\\' => word.push(chars.next_if(|escaped| matches!(escaped, '"' | ' ')).unwrap_or('\\')),
            _ if quote == Some(next) => quote = None,
            _ if quote.is_some() => word.push(next),
            '"' => quote = Some(next),
            '\'' if word.is_empty() || word == "-I" => quote = Some(next),
            _ if next.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(next),
        }
    }
    if quote.is_some() {
        return Err("a quote in the build options is never closed".to_owned());
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Ok(words)
}
