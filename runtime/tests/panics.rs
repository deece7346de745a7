//! A fault in a device's compiler fails the build or the launch, and nothing else.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tandem_ir::{GlobalId, Module};
use tandem_runtime::device::{Device, DeviceProgram, Launch, NdRange};
use tandem_runtime::{BuildStatus, Code, Context, Event, Kernel, Order, Origin, Program, Queue};

struct Faulty {
    at_build: bool,
}

impl Device for Faulty {
    fn load(&self, _: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        assert!(!self.at_build, "a slip");
        Ok(Arc::new(Self { at_build: false }))
    }
}

impl DeviceProgram for Faulty {
    fn estimate(&self, _: &Launch) -> Option<Duration> {
        None
    }

    unsafe fn launch(&self, _: &Launch) -> Result<(), String> {
        panic!("a later slip")
    }

    fn address_of(&self, _: GlobalId) -> usize {
        0
    }
}

fn program(at_build: bool) -> (Arc<dyn Device>, Arc<Program>) {
    let device: Arc<dyn Device> = Arc::new(Faulty { at_build });
    let source = Origin::Source { name: "k.cl".to_owned(), text: b"kernel void k() {}".to_vec() };
    (device.clone(), Program::new(source, [device]))
}

#[test]
fn a_panic_in_a_build_goes_to_its_log() {
    let (device, program) = program(true);
    assert_eq!(program.build(&device, "").unwrap_err().code, Code::BuildProgramFailure);
    let build = program.state(&device).unwrap();
    assert_eq!((build.status, &*build.log), (BuildStatus::Failed, "internal error in Tandem: a slip"));
}

#[test]
fn a_panic_at_a_launch_fails_its_event() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    let (device, program) = program(false);
    program.build(&device, "").unwrap();
    let context = Context::new(Some(Box::new(|text| *HEARD.lock().unwrap() += text)));
    let command = Kernel::new(&program, "k").unwrap().call(&device, NdRange::SINGLE).unwrap();
    let event = Queue::new(context, true, false, 1).enqueue(command, &[], Order::default(), false);
    assert!(Event::wait_for_success(&[event]).is_err());
    assert_eq!(*HEARD.lock().unwrap(), "error: internal error in Tandem: a later slip");
}
