//! The files of an installation.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use tandem_shim::CORE_FILE;

/// The `.icd` files, each with the template that names its shim.
const VENDORS: [(&str, &str); 2] = [
    ("tandem-cpu.icd", include_str!("../../vendors/tandem-cpu.icd")),
    ("tandem-fpga_emu.icd", include_str!("../../vendors/tandem-fpga_emu.icd")),
];

/// Their counterparts under Intel's names. The core tells the identity from the name that a shim was opened by.
const INTEL_VENDORS: [(&str, &str); 2] =
    [("intel-cpu.icd", "libintelocl.so"), ("intel-fpga_emu.icd", "libintelocl_emu.so")];

const LOADER_FILE: &str = "libOpenCL.so";

const HEADERS: [(&str, &str); 3] = [
    ("cl_ext_intelfpga.h", include_str!("../include/CL/cl_ext_intelfpga.h")),
    ("cl_ext.h", include_str!("../include/CL/cl_ext.h")),
    ("opencl.h", include_str!("../include/CL/opencl.h")),
];

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, clap::ValueEnum)]
pub enum Intel {
    /// Intel's CPU runtime and FPGA emulator
    Emulator,
    /// The same, but the FPGA platform has the name of the SDK for real boards
    Board,
}

/// In the order of [`VENDORS`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, clap::ValueEnum)]
enum Device {
    Cpu,
    Fpga,
}

/// What a loader finds.
#[derive(Clone, Copy, Default, Hash, clap::Args)]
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

pub struct Prefix(PathBuf);

impl Prefix {
    /// Copies this build to `root`.
    pub fn install(root: &Path, registration: Registration) -> Result<Self> {
        let prefix = Self(std::path::absolute(root)?);
        let copy = |from: &Path, to: &Path| fs::copy(from, to).map(drop);
        prefix.lay_out(registration, copy).with_context(|| format!("cannot install into {}", root.display()))?;
        Ok(prefix)
    }

    /// A private prefix of links to this build. It is kept, so that a command can take this process's place.
    pub fn linked(registration: Registration) -> Result<Self> {
        let mut key = DefaultHasher::new();
        (env::current_exe()?, registration).hash(&mut key);
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        let cached = cache.map(|cache| Self(cache.join(format!("tandem/prefixes/{:016x}", key.finish()))));
        let link = |from: &Path, to: &Path| symlink(from, to);
        if let Some(prefix) = cached.filter(|prefix| prefix.lay_out(registration, link).is_ok()) {
            return Ok(prefix);
        }
        library_folder()?;
        let prefix = Self(tempfile::Builder::new().prefix("tandem").tempdir()?.keep());
        prefix.lay_out(registration, link)?;
        Ok(prefix)
    }

    /// The installation that this program is part of, or else a private one.
    pub fn current() -> Result<Self> {
        let installed = env::current_exe()?.ancestors().nth(2).map(|root| Self(root.to_owned()));
        installed.filter(|prefix| prefix.include().is_dir()).map_or_else(|| Self::linked(Registration::default()), Ok)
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

    fn lay_out(&self, registration: Registration, place: fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
        let (built, lib) = (library_folder()?, self.0.join("lib"));
        for library in VENDORS.iter().map(|(_, shim)| shim.trim()).chain([CORE_FILE]) {
            replace(&lib.join(library), |path| place(&built.join(library), path))?;
        }
        replace(&self.bin().join("tandem"), |path| place(&env::current_exe()?, path))?;
        for tool in ["aoc", "aocl"] {
            replace(&self.bin().join(tool), |path| symlink("tandem", path))?;
            replace(&self.sdk().join("bin").join(tool), |path| symlink("../../../../bin/tandem", path))?;
        }
        if let Some(loader) = find_loader() {
            replace(&self.host_libraries().join(LOADER_FILE), |path| symlink(&loader, path))?;
        }
        for (name, text) in HEADERS {
            replace(&self.include().join("CL").join(name), |path| fs::write(path, text))?;
        }
        [Device::Cpu, Device::Fpga].into_iter().try_for_each(|device| self.register(device, registration))
    }

    /// Writes a device's `.icd` file, and removes those of ours that are not wanted. Other vendors' stay as they are.
    fn register(&self, device: Device, Registration { as_intel, only }: Registration) -> Result<()> {
        let ((own, shim), (intel, alias), lib) =
            (VENDORS[device as usize], INTEL_VENDORS[device as usize], self.0.join("lib"));
        let (name, library) = match as_intel {
            None => (own, lib.join(shim.trim())),
            Some(Intel::Emulator) => (intel, lib.join("tandem/emulator").join(alias)),
            Some(Intel::Board) => (intel, lib.join("tandem/board").join(alias)),
        };
        let wanted = only.is_none_or(|only| only == device).then(|| self.vendors().join(name));
        let is_ours = |icd: &Path| fs::read_to_string(icd).is_ok_and(|text| text.contains("tandem"));
        for file in [own, intel].map(|name| self.vendors().join(name)) {
            if wanted.as_ref() != Some(&file) && is_ours(&file) {
                fs::remove_file(file)?;
            }
        }
        let Some(file) = wanted else { return Ok(()) };
        if file.exists() && !is_ours(&file) {
            bail!("{} registers another runtime; choose another prefix", file.display());
        }
        if as_intel.is_some() {
            replace(&library, |path| symlink(Path::new("../..").join(shim.trim()), path))?;
        }
        replace(&file, |path| fs::write(path, [library.as_os_str().as_bytes(), b"\n"].concat()))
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

/// Puts a file in place in one step: programs may be running the old one, and others may be doing the same.
fn replace(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().context("a file has a folder")?;
    let put = || {
        fs::create_dir_all(folder)?;
        tempfile::Builder::new().make_in(folder, &make)?.persist(path).map_err(io::Error::from)
    };
    put().with_context(|| format!("cannot write {}", path.display()))
}

/// Cargo leaves the libraries beside the program; an installation has them in `lib`.
fn library_folder() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let folders = [program.with_file_name(""), program.with_file_name("../lib")];
    let found = folders.into_iter().find(|folder| folder.join(CORE_FILE).exists());
    found.with_context(|| format!("{CORE_FILE} is not beside {}; `cargo build --release` makes it", program.display()))
}
