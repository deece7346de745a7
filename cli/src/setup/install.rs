//! `tandem install` and `tandem uninstall`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use super::layout::{Content, Files, Prefix, Registration};
use super::ledger::{Ledger, exists};
use super::vendors::SYSTEM_VENDORS;
use super::{shell, variable};
use crate::print;

const SYSTEM_PREFIX: &str = "/usr/local";

/// Where an installation is. With no option: the active environment, else the installation that this program is part
/// of, else `~/.local`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Place {
    /// Any folder, which may be a virtual or conda environment
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// A Python virtual environment [default: the active one]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["prefix", "conda", "system"])]
    venv: Option<Option<PathBuf>>,
    /// A conda environment [default: the active one]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["prefix", "system"])]
    conda: Option<Option<PathBuf>>,
    /// For all users: in /usr/local, and registered in /etc/OpenCL/vendors
    #[arg(long)]
    system: bool,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    registration: Registration,
    /// The folder for the .icd files [default: etc/OpenCL/vendors in the prefix]
    #[arg(long, value_name = "DIR")]
    vendors: Option<PathBuf>,
    /// Replace another vendor's files. Each is kept as NAME.before-tandem, and `uninstall` puts it back
    #[arg(long)]
    force: bool,
}

impl Place {
    pub fn is_given(&self) -> bool {
        self.prefix.is_some() || self.venv.is_some() || self.conda.is_some() || self.system
    }

    pub fn resolve(&self) -> Result<Prefix> {
        let active = |name| variable(name).map(PathBuf::from);
        let root = match self {
            Self { prefix: Some(root), .. }
            | Self { venv: Some(Some(root)), .. }
            | Self { conda: Some(Some(root)), .. } => root.clone(),
            Self { venv: Some(None), .. } => active("VIRTUAL_ENV").context("no virtual environment is active")?,
            Self { conda: Some(None), .. } => active("CONDA_PREFIX").context("no conda environment is active")?,
            Self { system: true, .. } => SYSTEM_PREFIX.into(),
            _ => active("VIRTUAL_ENV")
                .or_else(|| active("CONDA_PREFIX"))
                .or_else(|| Some(Prefix::of_this_program()?.root().to_owned()))
                .or_else(|| Some(env::home_dir()?.join(".local")))
                .context("name a folder with --prefix")?,
        };
        Prefix::new(&root)
    }
}

pub fn install(Options { place, registration, vendors, force }: Options) -> Result<ExitCode> {
    let prefix = place.resolve()?;
    let vendors = vendors.or(place.system.then(|| SYSTEM_VENDORS.into()));
    let vendors = std::path::absolute(vendors.unwrap_or_else(|| prefix.vendors()))?;
    let mut files = prefix.files(registration, &vendors)?;
    let is_conda = place.conda.is_some() || prefix.root().join("conda-meta").is_dir();
    if is_conda {
        files.extend(conda_scripts(&prefix, &vendors));
    } else if prefix.root().join("pyvenv.cfg").exists() {
        files.extend(python_hooks(&prefix, &vendors));
    } else if place.venv.is_some() {
        bail!("{} is not a virtual environment: it has no pyvenv.cfg", prefix.root().display());
    }

    let earlier = Ledger::read(&prefix)?;
    let is_first = earlier.is_none();
    let mut ledger = earlier.unwrap_or_else(|| Ledger::new(&prefix));
    // What pip or an archive has put there is not ours to remove.
    files.retain(|(path, content)| ledger.owns(path) || !is_provided(path, content));
    if let Some((path, _)) = files.iter().find(|(path, _)| !force && !ledger.owns(path) && is_foreign(&prefix, path)) {
        bail!("{} belongs to another runtime; --force replaces it and keeps a copy", path.display());
    }
    ledger.registration = registration;
    ledger.set_vendors(&vendors);
    if let Err(error) = write(&mut ledger, &files) {
        _ = if is_first { ledger.undo() } else { ledger.save() };
        return Err(error.context(format!("cannot install into {}", prefix.root().display())));
    }

    print(format!("Installed Tandem in {}, and registered it in {}.", prefix.root().display(), vendors.display()));
    if is_conda {
        print("OpenCL programs find it once the environment is activated again.");
    } else if vendors != Path::new(SYSTEM_VENDORS) {
        let program = shell::quote(prefix.bin().join("tandem").as_os_str());
        print(format!("To have the programs of this shell find it: eval \"$({} env)\"", program.display()));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(place: &Place) -> Result<ExitCode> {
    let prefix = place.resolve()?;
    let ledger = Ledger::read(&prefix)?;
    ledger.with_context(|| format!("`tandem install` has put nothing into {}", prefix.root().display()))?.undo()?;
    print(format!("Removed Tandem from {}.", prefix.root().display()));
    Ok(ExitCode::SUCCESS)
}

/// The ledger is saved after each file, so that an installation that is interrupted can still be undone.
fn write(ledger: &mut Ledger, files: &Files) -> Result<()> {
    ledger.take_back(|path| files.iter().any(|(wanted, _)| wanted == path))?;
    for (path, content) in files {
        if let Some(backup) = ledger.put(path, content)? {
            print(format!("Kept the earlier {} as {}", path.display(), backup.display()));
        }
        ledger.save()?;
    }
    Ok(())
}

/// Whether the file came with this very program.
fn is_provided(path: &Path, content: &Content) -> bool {
    let is_same = |a: &Path, b: &Path| a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b));
    match content {
        Content::Copy(from) => is_same(from, path),
        Content::Link(target) if target == Path::new("tandem") => {
            mentions_tandem(path) && env::current_exe().is_ok_and(|own| is_same(&own, &path.with_file_name(target)))
        }
        _ => false,
    }
}

/// A file with Tandem in its name is left over from us, whatever it holds.
fn is_foreign(prefix: &Prefix, path: &Path) -> bool {
    let name = path.strip_prefix(prefix.root()).ok().or(path.file_name().map(Path::new)).unwrap_or(path);
    exists(path) && !name.to_string_lossy().contains("tandem") && !mentions_tandem(path)
}

/// Whether this is a link to one of our files, a script that starts our program, or an `.icd` file for our libraries.
fn mentions_tandem(path: &Path) -> bool {
    let text = || fs::read_to_string(path).unwrap_or_default();
    path.read_link().is_ok_and(|target| target.ends_with("tandem"))
        || ["/tandem\" ao", "lib/tandem/emulator/", "lib/tandem/board/"].iter().any(|sign| text().contains(sign))
}

/// Activating twice must not save our own values over the user's.
fn conda_scripts(prefix: &Prefix, vendors: &Path) -> Files {
    let (mut activate, mut deactivate) = (String::new(), String::new());
    for name in ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"] {
        let saved = format!("TANDEM_SAVED_{name}");
        activate += &format!("[ -n \"${{{saved}+set}}\" ] || export {saved}=\"${{{name}+=${name}}}\"\n");
        deactivate += &format!(
            "case \"${{{saved}-none}}\" in\n    =*) export {name}=\"${{{saved}#=}}\" ;;\n    '') unset {name} ;;\nesac\n\
             unset {saved}\n"
        );
    }
    let vendors = shell::quote(vendors.as_os_str());
    let activate =
        [activate.as_bytes(), b"export OCL_ICD_VENDORS=", vendors.as_bytes(), b"\nunset OCL_ICD_FILENAMES\n"];
    let path = |when| prefix.root().join(format!("etc/conda/{when}.d/tandem.sh"));
    vec![(path("activate"), Content::Text(activate.concat())), (path("deactivate"), Content::Text(deactivate.into()))]
}

/// Python runs such a line as it starts, so the environment's programs need no activation.
fn python_hooks(prefix: &Prefix, vendors: &Path) -> Files {
    let path = vendors.as_os_str().as_bytes().escape_ascii();
    let line = format!("import os; os.environ.setdefault('OCL_ICD_VENDORS', os.fsdecode(b'{path}'))\n");
    let folders = fs::read_dir(prefix.root().join("lib")).into_iter().flatten().flatten();
    let packages = folders.map(|folder| folder.path().join("site-packages")).filter(|packages| packages.is_dir());
    packages.map(|packages| (packages.join("tandem.pth"), Content::Text(line.clone().into()))).collect()
}
