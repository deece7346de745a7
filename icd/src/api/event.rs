//! Events.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys as cl;
use smallvec::SmallVec;
use tandem_runtime::{self as runtime, Code, Result, Status, bail, ensure, error};

use super::context::Context;
use super::queue::Queue;
use crate::ffi::{Address, In};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

pub struct Event {
    pub inner: Arc<runtime::Event>,
    pub kind: u32,
    pub context: Ref<Context>,
    /// `None` for a user event.
    pub queue: Option<Ref<Queue>>,
}

impl Kind for Event {
    const NAME: &str = "event";
    const INVALID: Code = Code::InvalidEvent;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.context.inner)
    }
}

pub fn create_user(context: Handle<Context>) -> Result<Raw> {
    let context = context.get()?.share();
    let inner = runtime::Event::user(context.inner.clone());
    Object::create(Event { inner, kind: cl::CL_COMMAND_USER, context, queue: None })
}

pub fn set_user_status(event: Handle<Event>, status: i32) -> Result {
    let event = event.get()?;
    ensure!(event.queue.is_none(), InvalidEvent, "the event is not a user event");
    // A thread that wakes up may release the event before this call is over.
    event.inner.clone().resolve(Status(status))
}

pub fn wait(count: u32, events: In<Handle<Event>>) -> Result {
    let handles = events.list(count, "events")?;
    let mut events = SmallVec::<[_; 4]>::new();
    for event in handles {
        let event = event.get()?;
        handles[0].get()?.context.check_owns(&event.context, "event")?;
        events.push(event.inner.clone());
    }
    runtime::Event::wait_for_success(&events)
}

pub fn info(event: Handle<Event>, name: u32) -> Result<Info> {
    let event = event.get()?;
    Ok(match name {
        cl::CL_EVENT_COMMAND_QUEUE => event.queue.as_ref().map_or(Raw::default(), |queue| queue.raw()).into(),
        cl::CL_EVENT_CONTEXT => event.context.raw().into(),
        cl::CL_EVENT_COMMAND_TYPE => event.kind.into(),
        cl::CL_EVENT_COMMAND_EXECUTION_STATUS => event.inner.observe().0.into(),
        cl::CL_EVENT_REFERENCE_COUNT => event.references().into(),
        _ => return Info::unknown(name),
    })
}

pub fn profiling_info(event: Handle<Event>, name: u32) -> Result<Info> {
    let event = event.get()?;
    let status = match name {
        cl::CL_PROFILING_COMMAND_QUEUED => Status::QUEUED,
        cl::CL_PROFILING_COMMAND_SUBMIT => Status::SUBMITTED,
        cl::CL_PROFILING_COMMAND_START => Status::RUNNING,
        cl::CL_PROFILING_COMMAND_END | cl::CL_PROFILING_COMMAND_COMPLETE => Status::COMPLETE,
        _ => return Info::unknown(name),
    };
    let missing = || error!(ProfilingInfoNotAvailable, "only a complete command of a profiling queue has times");
    let is_profiled = event.queue.as_ref().is_some_and(|queue| queue.has(cl::CL_QUEUE_PROFILING_ENABLE));
    event.inner.time(status).filter(|_| is_profiled).map(Info::from).ok_or_else(missing)
}

pub fn set_callback(
    event: Handle<Event>,
    status: i32,
    callback: Option<unsafe extern "C" fn(Raw, i32, *mut c_void)>,
    data: Address,
) -> Result {
    let event = event.get()?;
    let Some(callback) = callback else { bail!(InvalidValue, "the callback is null") };
    ensure!(
        (cl::CL_COMPLETE..=cl::CL_SUBMITTED).contains(&status),
        InvalidValue,
        "there are no callbacks for status {status}"
    );
    let kept = event.share();
    // SAFETY: the application asked for this call.
    event.inner.clone().on(Status(status), move |status| unsafe { callback(kept.raw(), status.0, data.raw()) });
    Ok(())
}
