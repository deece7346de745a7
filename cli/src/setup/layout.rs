//! The files of an installation.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tandem_runtime::cache;
use tandem_shim::CORE_FILE;

/// The `.icd` files, each with the template that names its shim.
const VENDORS: [(&str, &str); 2] = [
    ("tandem-cpu.icd", include_str!("../../../vendors/tandem-cpu.icd")),
    ("tandem-fpga_emu.icd", include_str!("../../../vendors/tandem-fpga_emu.icd")),
];

/// Their counterparts under Intel's names. The core tells the identity from the name that a shim was opened by.
const INTEL_VENDORS: [(&str, &str); 2] =
    [("intel-cpu.icd", "libintelocl.so"), ("intel-fpga_emu.icd", "libintelocl_emu.so")];

const LOADER_FILE: &str = "libOpenCL.so";

const HEADERS: [(&str, &str); 3] = [
    ("cl_ext_intelfpga.h", include_str!("../../include/CL/cl_ext_intelfpga.h")),
    ("cl_ext.h", include_str!("../../include/CL/cl_ext.h")),
    ("opencl.h", include_str!("../../include/CL/opencl.h")),
];

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Intel {
    /// Intel's CPU runtime and FPGA emulator
    Emulator,
    /// The same, but the FPGA platform has the name of the SDK for real boards
    Board,
}

/// In the order of [`VENDORS`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
enum Device {
    Cpu,
    Fpga,
}

/// What a loader finds.
#[derive(Clone, Copy, Default, Hash, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Registration {
    /// Register under the platform names that oneAPI and hosts for Intel's SDK look for
    #[arg(long, value_name = "KIND", num_args = 0..=1, require_equals = true, default_missing_value = "emulator", ignore_case = true)]
    pub as_intel: Option<Intel>,
    /// Register this device alone, for a host that takes the first one that it finds
    #[arg(long, value_name = "DEVICE", ignore_case = true)]
    only: Option<Device>,
}

impl Registration {
    pub fn has_two_platforms(self) -> bool {
        self.as_intel.is_some() && self.only.is_none()
    }
}

pub enum Content {
    Copy(PathBuf),
    Link(PathBuf),
    Text(Vec<u8>),
}

pub type Files = Vec<(PathBuf, Content)>;

impl Content {
    /// Puts a file in place in one step: programs may be running the old one, and others may be doing the same.
    pub fn put(&self, path: &Path) -> Result<()> {
        let folder = path.parent().context("a file has a folder")?;
        let make = |new: &Path| match self {
            Self::Copy(from) => fs::copy(from, new).map(drop),
            Self::Link(target) => symlink(target, new),
            Self::Text(text) => fs::write(new, text),
        };
        let put = || -> Result<_> {
            fs::create_dir_all(folder)?;
            Ok(tempfile::Builder::new().make_in(folder, make)?.persist(path).map_err(|failure| failure.error)?)
        };
        let is_there = match self {
            Self::Copy(_) => false,
            Self::Link(target) => path.read_link().is_ok_and(|found| found == *target),
            Self::Text(text) => fs::read(path).is_ok_and(|found| found == *text),
        };
        if is_there { Ok(()) } else { put().with_context(|| format!("cannot write {}", path.display())) }
    }
}

pub fn libraries() -> impl Iterator<Item = &'static str> {
    VENDORS.iter().map(|(_, shim)| shim.trim()).chain([CORE_FILE])
}

pub struct Prefix(PathBuf);

impl Prefix {
    pub fn new(root: &Path) -> Result<Self> {
        Ok(Self(root.canonicalize().or_else(|_| std::path::absolute(root))?))
    }

    /// `None` for a program that Cargo has just built.
    pub fn of_this_program() -> Option<Self> {
        let prefix = Self(env::current_exe().ok()?.ancestors().nth(2)?.to_owned());
        prefix.0.join("lib").join(CORE_FILE).exists().then_some(prefix)
    }

    /// A private prefix of links to this build. It is kept, so that a command can take this process's place.
    pub fn linked(registration: Registration) -> Result<Self> {
        super::libraries::folder()?;
        let mut key = DefaultHasher::new();
        (env::current_exe()?, registration).hash(&mut key);
        let cached = cache::home().map(|home| Self(home.join(format!("prefixes/{:016x}", key.finish()))));
        let temporary = || Self(tempfile::Builder::new().prefix("tandem").tempdir()?.keep()).link(registration);
        cached.and_then(|prefix| prefix.link(registration).ok()).map_or_else(temporary, Ok)
    }

    fn link(self, registration: Registration) -> Result<Self> {
        for (path, content) in self.files(registration, &self.vendors())? {
            match content {
                Content::Copy(from) => Content::Link(from).put(&path)?,
                content => content.put(&path)?,
            }
        }
        Ok(self)
    }

    /// The installation that this program is part of, or else a private one. Shells split a compiler's flags at
    /// blanks, so a path that has any will not do.
    pub fn for_flags() -> Result<Self> {
        let has_blanks = |prefix: &Self| prefix.0.as_os_str().as_bytes().iter().any(u8::is_ascii_whitespace);
        let installed = Self::of_this_program().filter(|prefix| prefix.include().is_dir() && !has_blanks(prefix));
        installed.map_or_else(|| Self::linked(Registration::default()), Ok)
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn vendors(&self) -> PathBuf {
        self.0.join("etc/OpenCL/vendors")
    }

    /// What stands in for `$INTELFPGAOCLSDKROOT`.
    pub fn sdk(&self) -> PathBuf {
        self.0.join("share/tandem/sdk")
    }

    /// Not `include`, where these headers would hide the system's from every program.
    pub fn include(&self) -> PathBuf {
        self.sdk().join("host/include")
    }

    /// Holds a link to the ICD loader. Build scripts would take the `-linux-gnu` in its real folder for a `-l` flag.
    pub fn host_libraries(&self) -> PathBuf {
        self.sdk().join("host/linux64/lib")
    }

    /// What an installation consists of, with its `.icd` files in `vendors`.
    pub fn files(&self, registration: Registration, vendors: &Path) -> Result<Files> {
        let (built, lib) = (super::libraries::folder()?, self.0.join("lib"));
        let mut files: Files = libraries().map(|name| (lib.join(name), Content::Copy(built.join(name)))).collect();
        files.push((self.bin().join("tandem"), Content::Copy(env::current_exe()?)));
        for tool in ["aoc", "aocl"] {
            files.push((self.bin().join(tool), Content::Link("tandem".into())));
            files.push((self.sdk().join("bin").join(tool), Content::Link("../../../../bin/tandem".into())));
        }
        files.extend(find_loader().map(|loader| (self.host_libraries().join(LOADER_FILE), Content::Link(loader))));
        files.extend(HEADERS.map(|(name, text)| (self.include().join("CL").join(name), Content::Text(text.into()))));
        let is_wanted = |device: &Device| registration.only.is_none_or(|only| only == *device);
        for device in [Device::Cpu, Device::Fpga].into_iter().filter(is_wanted) {
            let ((own, shim), (intel, alias)) = (VENDORS[device as usize], INTEL_VENDORS[device as usize]);
            let (name, library) = match registration.as_intel {
                None => (own, lib.join(shim.trim())),
                Some(Intel::Emulator) => (intel, lib.join("tandem/emulator").join(alias)),
                Some(Intel::Board) => (intel, lib.join("tandem/board").join(alias)),
            };
            if registration.as_intel.is_some() {
                files.push((library.clone(), Content::Link(Path::new("../..").join(shim.trim()))));
            }
            files.push((vendors.join(name), Content::Text([library.as_os_str().as_bytes(), b"\n"].concat())));
        }
        Ok(files)
    }
}

/// The library that `-lOpenCL` would find.
pub fn find_loader() -> Option<PathBuf> {
    let listed = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| env::var_os(name).unwrap_or_default());
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let usual = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    let folders = listed.iter().flat_map(env::split_paths).chain(usual).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(LOADER_FILE)).find_map(|loader| loader.canonicalize().ok())
}
