//! Programs: from source or a binary to something that a device can launch.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use tandem_ir::Module;

use crate::binary::Stage;
use crate::cache::Key;
use crate::device::{Device, DeviceProgram};
use crate::{Code, Error, Result, Spirv, ensure, error, front_end, imports, os, settings};

/// What a program was created from.
pub enum Origin {
    /// OpenCL C, and what messages call it.
    Source {
        name: String,
        text: Vec<u8>,
    },
    Spirv(Spirv),
    /// Binaries or other programs, which leave their modules in the builds.
    Modules,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuildStatus {
    #[default]
    None,
    InProgress,
    Failed,
    Succeeded,
}

/// The state of a program on one device.
#[derive(Clone, Default)]
pub struct Build {
    pub status: BuildStatus,
    pub options: String,
    pub log: String,
    /// What a binary holds.
    pub code: Option<(Stage, Arc<Module>)>,
    pub executable: Option<Executable>,
}

#[derive(Clone)]
pub struct Executable {
    pub device: Arc<dyn Device>,
    /// With the built-in functions linked in.
    pub module: Arc<Module>,
    pub loaded: Arc<dyn DeviceProgram>,
}

pub struct Program {
    pub origin: Origin,
    family: usize,
    builds: Vec<(Arc<dyn Device>, Mutex<Build>)>,
    /// The kernel objects that exist, which forbid another build.
    pub(crate) kernels: AtomicUsize,
}

/// Why a step of a build failed, as text for the log.
enum Failure {
    Options(String),
    Code(String),
}

type Step<T> = std::result::Result<T, Failure>;

impl Program {
    pub fn new(origin: Origin, devices: impl IntoIterator<Item = Arc<dyn Device>>) -> Arc<Self> {
        Self::in_family(origin, devices, 0)
    }

    /// The programs of a context are a family: see [`Device::load_into`].
    pub fn in_family(origin: Origin, devices: impl IntoIterator<Item = Arc<dyn Device>>, family: usize) -> Arc<Self> {
        let builds = devices.into_iter().map(|device| (device, Mutex::default())).collect();
        Arc::new(Self { origin, family, builds, kernels: AtomicUsize::new(0) })
    }

    fn slot(&self, device: &Arc<dyn Device>) -> Result<&Mutex<Build>> {
        let found = self.builds.iter().find(|(known, _)| Arc::ptr_eq(known, device));
        found.map(|(_, build)| build).ok_or_else(|| error!(InvalidDevice, "the device is not one of the program's"))
    }

    pub fn executable(&self, device: &Arc<dyn Device>) -> Result<Executable> {
        self.slot(device).ok().and_then(|build| build.lock().executable.clone()).ok_or_else(not_built)
    }

    pub fn state(&self, device: &Arc<dyn Device>) -> Result<Build> {
        Ok(self.slot(device)?.lock().clone())
    }

    /// One for each device on which the program is built; an error if there is none.
    pub fn executables(&self) -> Result<Vec<Executable>> {
        let built: Vec<_> = self.builds.iter().filter_map(|(_, build)| build.lock().executable.clone()).collect();
        ensure!(!built.is_empty(), InvalidProgramExecutable, "the program has not been built");
        Ok(built)
    }

    /// Gives a device its decoded binary. An executable one counts as built, as it does on FPGA boards.
    pub fn adopt(&self, device: &Arc<dyn Device>, stage: Stage, module: Module) -> Result {
        let module = Arc::new(module);
        // If it does not load, a build will say why.
        let executable = (stage == Stage::Executable).then(|| self.load(device, &module).ok()).flatten();
        *self.slot(device)?.lock() = Build { code: Some((stage, module)), executable, ..Build::default() };
        Ok(())
    }

    pub fn build(&self, device: &Arc<dyn Device>, options: &str) -> Result {
        let has_code = !matches!(self.origin, Origin::Modules) || self.slot(device)?.lock().code.is_some();
        ensure!(has_code, InvalidBinary, "the program has no binary for the device");
        self.attempt(device, options, [Code::InvalidBuildOptions, Code::BuildProgramFailure], |build, earlier| {
            let module = match (&self.origin, &build.code) {
                (Origin::Modules, Some((_, module))) => module.clone(),
                _ => self.translate(device, options, &[], &mut build.log)?,
            };
            let loaded = earlier.filter(|_| matches!(self.origin, Origin::Modules));
            build.executable = Some(loaded.map_or_else(|| self.load(device, &module), Ok)?);
            build.code = Some((Stage::Executable, module));
            Ok(())
        })
    }

    /// `headers` are include names with their text.
    pub fn compile(&self, device: &Arc<dyn Device>, options: &str, headers: &[(String, Vec<u8>)]) -> Result {
        ensure!(!matches!(self.origin, Origin::Modules), InvalidOperation, "the program has no source");
        self.attempt(device, options, [Code::InvalidCompilerOptions, Code::CompileProgramFailure], |build, _| {
            build.code = Some((Stage::Object, self.translate(device, options, headers, &mut build.log)?));
            Ok(())
        })
    }

    /// Makes this program from compiled objects and libraries.
    pub fn link(&self, device: &Arc<dyn Device>, options: &str, inputs: &[Arc<Module>]) -> Result {
        self.attempt(device, options, [Code::InvalidLinkerOptions, Code::LinkProgramFailure], |build, _| {
            let stage = link_stage(options)?;
            let modules: Vec<_> = inputs.iter().map(|module| Module::clone(module)).collect();
            let link = || tandem_ir::link(modules).map_err(|why| format!("error: {why}\n"));
            let module = Arc::new(os::guarded(link).map_err(Failure::Code)?);
            build.executable = (stage == Stage::Executable).then(|| self.load(device, &module)).transpose()?;
            build.code = Some((stage, module));
            Ok(())
        })
    }

    /// Records the outcome of `step`, which gets the executable that it replaces.
    fn attempt(
        &self,
        device: &Arc<dyn Device>,
        options: &str,
        [for_options, for_code]: [Code; 2],
        step: impl FnOnce(&mut Build, Option<Executable>) -> Step<()>,
    ) -> Result {
        let slot = self.slot(device)?;
        let mut current = slot.lock();
        ensure!(self.kernels.load(SeqCst) == 0, InvalidOperation, "kernels of the program still exist");
        ensure!(current.status != BuildStatus::InProgress, InvalidOperation, "another build is in progress");
        current.status = BuildStatus::InProgress;
        let code = current.code.clone().filter(|_| matches!(self.origin, Origin::Modules));
        let earlier = current.executable.take();
        drop(current);

        let mut build = Build { status: BuildStatus::Succeeded, options: options.to_owned(), code, ..Build::default() };
        let outcome = step(&mut build, earlier).map_err(|failure| {
            let (code, text) = match failure {
                Failure::Options(text) => (for_options, text),
                Failure::Code(text) => (for_code, text),
            };
            build.status = BuildStatus::Failed;
            build.log += &text;
            Error { code, reason: build.log.clone() }
        });
        *slot.lock() = build;
        outcome
    }

    fn load(&self, device: &Arc<dyn Device>, module: &Module) -> Step<Executable> {
        os::guarded(|| {
            let module = Arc::new(Key::of(&("built-ins", module)).remember(|| imports::resolve(module.clone()))?);
            Ok(Executable { device: device.clone(), loaded: device.load_into(module.clone(), self.family)?, module })
        })
        .map_err(Failure::Code)
    }

    fn translate(
        &self,
        device: &Arc<dyn Device>,
        options: &str,
        headers: &[(String, Vec<u8>)],
        log: &mut String,
    ) -> Step<Arc<Module>> {
        let mut module = match &self.origin {
            Origin::Source { name, text } => {
                let dialect = device.description().dialect;
                let capabilities = &Vec::from_iter(device.description().capabilities());
                let relaxed = if settings::USE_FAST_RELAXED_MATH.is_on() { "-cl-fast-relaxed-math " } else { "" };
                let options = &[relaxed, options].concat();
                let compiled =
                    compile(&tandem_clc::Input { name, source: text, options, headers, dialect, capabilities })?;
                *log = compiled.log;
                device.note_source(name, text);
                compiled.module
            }
            Origin::Spirv(spirv) => spirv.translate().map_err(Failure::Code)?,
            Origin::Modules => unreachable!("callers check for source"),
        };
        device.configure(&mut module);
        Ok(Arc::new(module))
    }
}

pub(crate) fn not_built() -> Error {
    error!(InvalidProgramExecutable, "the program was not built for this device")
}

fn compile(input: &tandem_clc::Input) -> Step<front_end::Translation> {
    os::guarded(|| Ok(front_end::translate(input))).map_err(Failure::Code)?.map_err(|error| match error {
        tandem_clc::Error::Options(text) => Failure::Options(text),
        tandem_clc::Error::Source(text) => Failure::Code(text),
    })
}

fn link_stage(options: &str) -> Step<Stage> {
    const PERMISSIONS: [&str; 7] = [
        "-cl-denorms-are-zero",
        "-cl-no-signed-zeros",
        "-cl-no-signed-zeroes",
        "-cl-unsafe-math-optimizations",
        "-cl-finite-math-only",
        "-cl-fast-relaxed-math",
        "-cl-no-subgroup-ifp",
    ];
    let library = options.split_whitespace().any(|option| option == "-create-library");
    let known = |option: &&str| match *option {
        "-create-library" | "-enable-link-options" => library,
        "-g" | "-cl-opt-disable" => true,
        _ => PERMISSIONS.contains(option),
    };
    match options.split_whitespace().find(|option| !known(option)) {
        Some(option) => Err(Failure::Options(format!("error: `{option}` is not an option of this link\n"))),
        None => Ok(if library { Stage::Library } else { Stage::Executable }),
    }
}
