//! The host's side of the checks on kernels: choosing the code for a launch, and reporting what it finds.

mod extents;
mod findings;
mod message;
mod watch;

use std::sync::Arc;

use parking_lot::Mutex;
use tandem_check::abi::Extent;
pub use tandem_check::{Device, Level};
use tandem_check::{Doubts, Given, Plan, Sites};
use tandem_ir::{Function, Module};
use tandem_runtime::device::{Arg, Launch};
use tandem_runtime::settings::{self, Checks};

use self::findings::Findings;
pub use self::findings::take_findings;
use self::watch::Watch;

/// Beyond this many, new code tests everything that any launch so far has left in doubt.
const MAX_EXACT_VARIANTS: usize = 4;

/// What the user has asked for, or else what the device does by default.
pub fn level(default: Level) -> Level {
    match settings::CHECK.read() {
        None => default,
        Some(Checks::Off) => Level::Off,
        Some(Checks::Bounds) => Level::Bounds,
        Some(Checks::All) => Level::All,
    }
}

/// The module from which kernels that are checked at this level must be flattened.
pub fn prepare(mut module: Arc<Module>, level: Level) -> Arc<Module> {
    if level == Level::All {
        tandem_check::mark(Arc::make_mut(&mut module));
    }
    module
}

/// A flattened kernel, and its code for each set of accesses that a launch has left in doubt.
pub struct Checker<Code> {
    level: Level,
    plan: Plan,
    findings: Arc<Findings>,
    variants: Mutex<Vec<Arc<Variant<Code>>>>,
}

struct Variant<Code> {
    doubts: Doubts,
    sites: Arc<Sites>,
    code: Arc<Code>,
}

/// What runs one launch.
pub struct Checked<Code> {
    pub code: Arc<Code>,
    /// With room for what the checks keep in local memory.
    pub launch: Launch,
    pub state: State,
}

/// What checked code reads and calls. It must outlive the launch.
pub struct State(Option<Box<Watch>>);

impl State {
    /// What [`Device::state`] must yield.
    pub fn address(&self) -> u64 {
        self.0.as_ref().map_or(0, |watch| watch.state())
    }
}

impl<Code> Checker<Code> {
    pub fn new(module: &Arc<Module>, kernel: usize, func: Function, level: Level) -> Self {
        let plan = Plan::new(module, &module.kernels[kernel], func, level);
        Self { level, plan, findings: Arc::new(Findings::new(module.clone(), kernel)), variants: Mutex::default() }
    }

    /// The code that was made last, unless more is being made.
    pub fn latest(&self) -> Option<Arc<Code>> {
        Some(self.variants.try_lock()?.last()?.code.clone())
    }

    /// Finds or makes the code for a launch with this local size. `finish` gets the function with its checks.
    pub fn check(
        &self,
        launch: &Launch,
        local: impl FnOnce() -> [u64; 3],
        device: &Device,
        finish: impl FnOnce(Function) -> Code,
    ) -> Checked<Code> {
        let local = if self.level == Level::Off { [1; 3] } else { local() };
        let extents: Vec<Extent> = extents::of_inputs(self.plan.inputs(), &launch.args, self.level);
        let argument = |param: usize| if let Arg::Bytes(bytes) = &launch.args[param] { &bytes[..] } else { &[] };
        let given = Given {
            offset: launch.range.offset,
            global: launch.range.global,
            local,
            argument: &argument,
            extents: &extents,
        };
        let variant = self.variant(self.plan.doubts(&given), device, finish);
        let is_watched = self.level == Level::All || !variant.sites.all.is_empty();
        let watch = is_watched.then(|| Watch::new(&self.findings, &variant.sites, launch, local, &extents, self.level));
        let mut launch = launch.clone();
        if self.level == Level::All {
            self.findings.check_restrict(&launch.args, &self.plan.reach(&given));
            let enlarged = |arg: &Arg| {
                if let &Arg::Local(size) = arg { Arg::Local(tandem_check::local_room(size)) } else { arg.clone() }
            };
            launch.args = launch.args.iter().map(enlarged).collect();
        }
        Checked { code: variant.code.clone(), launch, state: State(watch) }
    }

    fn variant(
        &self,
        mut doubts: Doubts,
        device: &Device,
        finish: impl FnOnce(Function) -> Code,
    ) -> Arc<Variant<Code>> {
        let mut variants = self.variants.lock();
        let is_crowded = variants.len() >= MAX_EXACT_VARIANTS;
        let serves =
            |variant: &&Arc<Variant<_>>| variant.doubts == doubts || is_crowded && variant.doubts.covers(&doubts);
        if let Some(known) = variants.iter().find(serves) {
            return known.clone();
        }
        variants.iter().filter(|_| is_crowded).for_each(|variant| doubts.add(&variant.doubts));
        let (func, sites) = self.plan.instrument(&self.findings.module, self.findings.kernel(), &doubts, device);
        let variant = Arc::new(Variant { doubts, sites: Arc::new(sites), code: Arc::new(finish(func)) });
        variants.push(variant.clone());
        variant
    }
}
