//! `tandem doctor`: whether a program that is started from here would find Tandem, and if not, why.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::Result;
use opencl_sys as cl;
use tandem_runtime::settings;
use tandem_shim::CORE_FILE;

use super::layout::Prefix;
use super::libraries;
use super::loader::{Entry, Handle, Provider, SYSTEM_VENDORS};
use super::trial::Platform;

const LOADER: &str = "libOpenCL.so.1";
const FILENAMES: &str = "OCL_ICD_FILENAMES";
const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";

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
        0 => println!("No problems."),
        1 => println!("1 problem."),
        count => println!("{count} problems."),
    }
    Ok(if report.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}

impl Report {
    fn problem(&mut self, text: impl Display) {
        self.problems += 1;
        println!("  problem: {text}");
    }

    fn loader(&mut self) -> Option<Provider> {
        println!("Loader");
        let loader = Provider::open(LOADER.as_ref());
        match &loader {
            Ok(loader) => {
                println!("  {} ({})", loader.path().display(), loader.maker().as_deref().unwrap_or("of unknown make"))
            }
            Err(error) => self.problem(format!("{error}; install one, such as Debian's ocl-icd-libopencl1")),
        }
        loader.ok()
    }

    /// Gives those that are in force.
    fn registrations(&mut self, is_khronos: bool) -> Vec<Entry> {
        let names: &[_] = if is_khronos { &["OCL_ICD_VENDORS"] } else { &["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"] };
        let chosen = names.iter().find_map(|&name| Some((name, PathBuf::from(variable(name)?))));
        let place = chosen.as_ref().map_or(Path::new(SYSTEM_VENDORS), |(_, place)| place);
        println!("Registrations in {} ({})", place.display(), chosen.as_ref().map_or("the default", |(name, _)| name));
        let mut entries = Entry::all_in(place);
        if is_khronos && place.is_file() {
            self.problem("this loader only takes a folder");
            entries.clear();
        }
        if is_khronos {
            entries.extend(Entry::all_in_variable(FILENAMES));
        } else if variable(FILENAMES).is_some() {
            println!("  {FILENAMES} is set, which this loader ignores but that of oneAPI obeys");
        }
        for entry in &entries {
            match entry.fault() {
                Some(fault) => self.problem(format!("{} {fault}", entry.origin.display())),
                None => println!("  {}: {}", entry.origin.display(), entry.library.display()),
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
        println!("Settings");
        let given = settings::ALL.iter().filter_map(|row| Some((row.about(), settings::lookup(row.about().name)?)));
        let changed: Vec<_> = given.filter(|(about, (value, _))| !value.eq_ignore_ascii_case(about.default)).collect();
        changed.iter().for_each(|(about, (value, source))| println!("  {} = {value} (from {source})", about.name));
        if changed.is_empty() {
            println!("  all at their defaults");
        }
        if settings::DEVICES.get().is_some_and(|devices| devices.len() == 1) {
            println!("  {} hides the other device", settings::DEVICES.name());
        }
        settings::faults().into_iter().for_each(|fault| self.problem(fault));
    }

    fn sycl(&mut self, has_intels_names: bool) {
        let given = env::var_os(ALLOW_LIST).map(|list| (list.to_string_lossy().into_owned(), ALLOW_LIST.into()));
        let Some((list, origin)) = given.or_else(allow_list_of_compiler) else { return };
        println!("DPC++");
        // Under Intel's names, the devices meet the demands of Intel's list.
        let admits = |rule: &str| {
            let mut demands = rule.split(',').filter(|demand| !demand.is_empty());
            let is_met =
                |demand| matches!(demand, "BackendName:opencl" | "BackendName:*" | "DeviceType:cpu" | "DeviceType:acc");
            demands.all(is_met) || has_intels_names && ["0x8086", "0x1172"].iter().any(|id| rule.contains(id))
        };
        if list.split('|').any(admits) {
            println!("  the allow-list in {} admits Tandem", origin.display());
        } else {
            self.problem(format!(
                "the allow-list in {} hides Tandem from SYCL programs; set {ALLOW_LIST}=BackendName:opencl, or install \
                 with --as-intel",
                origin.display()
            ));
        }
        if let Some(selector) =
            variable("ONEAPI_DEVICE_SELECTOR").filter(|text| !text.contains("opencl") && !text.contains("*:"))
        {
            self.problem(format!("ONEAPI_DEVICE_SELECTOR={selector} hides all OpenCL devices"));
        }
    }

    fn devices(&mut self, listed: Vec<Handle>) {
        println!("Devices");
        // SAFETY: the handles come from libraries that stay loaded.
        let open = |handles: Vec<Handle>| handles.into_iter().map(|handle| unsafe { Platform::new(handle) });
        let (mut ours, others): (Vec<_>, _) =
            open(listed).partition(|platform| platform.ask(cl::CL_PLATFORM_VERSION).contains("Tandem"));
        others.iter().for_each(|other| println!("  {}: another runtime", other.ask(cl::CL_PLATFORM_NAME)));
        if ours.is_empty() {
            if self.problems == 0 {
                self.problem("the loader lists no platform of Tandem");
            }
            match libraries::folder().and_then(|folder| Ok(Provider::open(&folder.join(CORE_FILE))?)) {
                Ok(core) => ours.extend(open(core.platforms())),
                Err(error) => return self.problem(error),
            }
            println!("  (reached without the loader)");
        }
        for platform in ours {
            for (device, outcome) in platform.try_devices() {
                let name = format!("{}: {device}", platform.ask(cl::CL_PLATFORM_NAME));
                outcome
                    .map_or_else(|why| self.problem(format!("{name}: {why}")), |()| println!("  {name}: ran a kernel"));
            }
        }
    }
}

/// DPC++ keeps one in a file beside its library.
fn allow_list_of_compiler() -> Option<(String, PathBuf)> {
    let folders = |name| Vec::from_iter(env::split_paths(&env::var_os(name).unwrap_or_default()));
    let beside_compiler =
        folders("PATH").into_iter().filter(|bin| bin.join("icpx").exists()).map(|bin| bin.join("../lib"));
    let usual = folders("LD_LIBRARY_PATH").into_iter().chain(beside_compiler).map(|folder| folder.join("sycl.conf"));
    let file =
        variable("SYCL_CONFIG_FILE_NAME").map(PathBuf::from).into_iter().chain(usual).find(|file| file.exists())?;
    let text = fs::read_to_string(&file).ok()?;
    Some((text.lines().find_map(|line| line.strip_prefix(ALLOW_LIST)?.strip_prefix('='))?.to_owned(), file))
}
