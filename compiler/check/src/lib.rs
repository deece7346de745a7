//! Adds checks for a kernel's mistakes to its IR.
//!
//! The pass takes a flattened kernel, so it costs the optimiser nothing and serves both front ends. A [`Plan`] traces
//! each pointer to its object and works out, as a formula, how far each access can reach. A launch puts its arguments
//! into the formulas, and only the accesses that are left in doubt get a test. [`Level::All`] then adds the `deep`
//! checks, for which the module must have been through [`mark`] before it was flattened.
//!
//! This crate knows no device: checked code calls the host as [`abi`] describes.

#![forbid(unsafe_code)]

pub mod abi;
mod access;
mod bounds;
mod deep;
mod origins;
mod proof;
mod report;
mod spans;

use tandem_ir::{Builder, Function, Kernel, Module, Value};

pub use deep::mark::{local_room, mark};
pub use origins::Input;
pub use proof::{Doubts, Given, Reach};
pub use report::{Fault, Site, Sites, Touch, Use};

use crate::origins::Origins;
use crate::proof::Proof;
use crate::report::Reporter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Off,
    /// Accesses outside their object.
    Bounds,
    /// Also uninitialised values, races, barriers, read-only memory and the promises of `restrict` and `ivdep`.
    All,
}

/// How checked code meets the device that runs it.
pub struct Device<'a> {
    /// Computes the address of the words that [`abi`] describes.
    pub state: &'a dyn Fn(&mut Builder) -> Value,
    /// Runs after a fatal report, before the work-item stops.
    pub on_stop: &'a dyn Fn(&mut Builder),
    /// The device has added barriers, which work-items need not all reach.
    pub adds_barriers: bool,
}

/// What is known about a flattened kernel's accesses before any launch.
pub struct Plan {
    level: Level,
    func: Function,
    inputs: Vec<Input>,
    proof: Proof,
}

impl Plan {
    pub fn new(module: &Module, kernel: &Kernel, mut func: Function, level: Level) -> Self {
        if level == Level::All {
            let origins = Origins::new(module, kernel, &func, &[]);
            deep::prepare(module, &mut func, &origins);
        }
        let origins = Origins::new(module, kernel, &func, &[]);
        let proof =
            if level == Level::Off { Proof::default() } else { Proof::new(module, kernel, &func, &origins, level) };
        Self { level, func, inputs: origins.inputs, proof }
    }

    /// The pointers that a launch passes, each of which needs an [`abi::Extent`].
    pub fn inputs(&self) -> &[Input] {
        if self.level == Level::All || self.proof.has_claims() { &self.inputs } else { &[] }
    }

    pub fn doubts(&self, given: &Given) -> Doubts {
        self.proof.doubts(given)
    }

    /// The bytes that a launch may read and write through each input.
    pub fn reach(&self, given: &Given) -> Vec<Reach> {
        self.proof.reach(given)
    }

    /// The kernel with its checks.
    pub fn instrument(&self, module: &Module, kernel: &Kernel, doubts: &Doubts, device: &Device) -> (Function, Sites) {
        let (mut func, mut reporter) = (self.func.clone(), Reporter::new(device));
        let (in_memory, indices) = self.proof.accesses(doubts).partition(|access| func.ty(access.address).is_ptr());
        bounds::guard_channels(module, &mut func, indices, &mut reporter);
        let origins = |func: &Function| Origins::new(module, kernel, func, &self.inputs);
        bounds::guard(&mut func, origins, in_memory, self.level, &mut reporter);
        if self.level == Level::All {
            let origins = origins(&func);
            deep::instrument(module, kernel, &mut func, origins, &mut reporter);
        }
        if self.level == Level::All || !reporter.sites.all.is_empty() {
            tandem_opt::optimize(module, kernel, &mut func);
        }
        (func, reporter.sites)
    }
}
