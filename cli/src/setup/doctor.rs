//! `tandem doctor`: whether a program that is started from here would find Tandem, and if not, why.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use opencl_sys as cl;
use tandem_runtime::settings;
use tandem_shim::CORE_FILE;

use super::layout::Prefix;
use super::loader::{Handle, Provider};
use super::sycl::{self, AllowList};
use super::trial::Platform;
use super::vendors::{Entry, SYSTEM_VENDORS};
use super::{libraries, variable};
use crate::print;

const LOADER: &str = "libOpenCL.so.1";
const FILENAMES: &str = "OCL_ICD_FILENAMES";

#[derive(Default)]
struct Report {
    problems: usize,
}

pub fn run() -> Result<ExitCode> {
    let mut report = Report::default();
    let loader = report.loader();
    let is_khronos = loader.as_ref().is_some_and(|loader| loader.maker().is_none_or(|maker| maker.contains("Khronos")));
    let entries = report.registrations(is_khronos);
    report.settings();
    report.sycl(entries.iter().any(|entry| entry.is_tandem() && entry.library.to_string_lossy().contains("intelocl")));
    report.devices(loader.as_ref().map(Provider::platforms).unwrap_or_default());
    match report.problems {
        0 => print("No problems."),
        1 => print("1 problem."),
        count => print(format!("{count} problems.")),
    }
    Ok(if report.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Report {
    fn problem(&mut self, text: impl Display) {
        self.problems += 1;
        print(format!("  problem: {text}"));
    }

    fn loader(&mut self) -> Option<Provider> {
        print("Loader");
        let loader = Provider::open(LOADER.as_ref());
        match &loader {
            Ok(loader) => print(format!(
                "  {} ({})",
                loader.path().display(),
                loader.maker().as_deref().unwrap_or("of unknown make")
            )),
            Err(error) => self.problem(format!("{error}; install one, such as Debian's ocl-icd-libopencl1")),
        }
        loader.ok()
    }

    /// Gives those that are in force.
    fn registrations(&mut self, is_khronos: bool) -> Vec<Entry> {
        let names: &[_] = if is_khronos { &["OCL_ICD_VENDORS"] } else { &["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"] };
        let chosen = names.iter().find_map(|&name| Some((name, PathBuf::from(variable(name)?))));
        let place = chosen.as_ref().map_or(Path::new(SYSTEM_VENDORS), |(_, place)| place);
        print(format!(
            "Registrations in {} ({})",
            place.display(),
            chosen.as_ref().map_or("the default", |(name, _)| name)
        ));
        let mut entries = Entry::all_in(place);
        if is_khronos && place.is_file() {
            self.problem("this loader only takes a folder");
            entries.clear();
        }
        if is_khronos {
            entries.extend(Entry::all_in_variable(FILENAMES));
        } else if variable(FILENAMES).is_some() {
            print(format!("  {FILENAMES} is set, which this loader ignores but that of oneAPI obeys"));
        }
        for entry in &entries {
            match entry.fault() {
                Some(fault) => self.problem(format!("{} {fault}", entry.origin.display())),
                None => print(format!("  {}: {}", entry.origin.display(), entry.library.display())),
            }
        }
        if !entries.iter().any(Entry::is_tandem) {
            self.explain_absence(chosen.map(|(name, _)| name));
        }
        entries
    }

    fn explain_absence(&mut self, variable_in_force: Option<&str>) {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| Some(variable(name)?.into()));
        let roots = active.chain(env::home_dir().map(|home| home.join(".local")));
        let prefixes = Prefix::of_this_program().into_iter().chain(roots.filter_map(|root| Prefix::new(&root).ok()));
        let mut places = prefixes.map(|prefix| prefix.vendors()).chain([SYSTEM_VENDORS.into()]);
        let elsewhere = places.find(|place| Entry::all_in(place).iter().any(Entry::is_tandem));
        let cure = "use `eval \"$(tandem env)\"`, or `tandem run -- PROGRAM`";
        self.problem(match (elsewhere, variable_in_force) {
            (Some(place), Some(name)) => format!("{name} hides Tandem's registration in {}; {cure}", place.display()),
            (Some(place), None) => format!("the loader does not look in {}, where Tandem is; {cure}", place.display()),
            (None, _) => "Tandem is not registered; use `tandem install`, or `tandem run -- PROGRAM`".to_owned(),
        });
    }

    fn settings(&mut self) {
        print("Settings");
        let given = settings::ALL.iter().filter_map(|row| Some((row.about(), settings::lookup(row.about().name)?)));
        let changed: Vec<_> = given.filter(|(about, (value, _))| !value.eq_ignore_ascii_case(about.default)).collect();
        changed
            .iter()
            .for_each(|(about, (value, source))| print(format!("  {} = {value} (from {source})", about.name)));
        if changed.is_empty() {
            print("  all at their defaults");
        }
        if settings::DEVICES.get().is_some_and(|devices| devices.len() == 1) {
            print(format!("  {} hides the other device", settings::DEVICES.name()));
        }
        settings::faults().into_iter().for_each(|fault| self.problem(fault));
    }

    fn sycl(&mut self, has_intels_names: bool) {
        let (allow_list, selector) = (AllowList::in_force(), sycl::hiding_selector());
        if allow_list.is_some() || selector.is_some() {
            print("DPC++");
        }
        match allow_list {
            Some(list) if list.admits_tandem(has_intels_names) => {
                print(format!("  the allow-list in {} admits Tandem", list.origin.display()));
            }
            Some(list) => self.problem(format!(
                "the allow-list in {} hides Tandem from SYCL programs; set {}={}, or install with --as-intel",
                list.origin.display(),
                sycl::ALLOW_LIST,
                sycl::ALLOW_OPENCL
            )),
            None => {}
        }
        if let Some(selector) = selector {
            self.problem(format!("{selector} hides all OpenCL devices"));
        }
    }

    fn devices(&mut self, listed: Vec<Handle>) {
        print("Devices");
        // SAFETY: the handles come from libraries that stay loaded.
        let open = |handles: Vec<Handle>| handles.into_iter().map(|handle| unsafe { Platform::new(handle) });
        let (mut ours, others): (Vec<_>, _) =
            open(listed).partition(|platform| platform.ask(cl::CL_PLATFORM_VERSION).contains("Tandem"));
        others.iter().for_each(|other| print(format!("  {}: another runtime", other.ask(cl::CL_PLATFORM_NAME))));
        if ours.is_empty() {
            if self.problems == 0 {
                self.problem("the loader lists no platform of Tandem");
            }
            match libraries::folder().and_then(|folder| Ok(Provider::open(&folder.join(CORE_FILE))?)) {
                Ok(core) => ours.extend(open(core.platforms())),
                Err(error) => return self.problem(error),
            }
            print("  (reached without the loader)");
        }
        for platform in ours {
            for (device, outcome) in platform.try_devices() {
                let name = format!("{}: {device}", platform.ask(cl::CL_PLATFORM_NAME));
                match outcome {
                    Ok(()) => print(format!("  {name}: ran a kernel")),
                    Err(why) => self.problem(format!("{name}: {why}")),
                }
            }
        }
    }
}
