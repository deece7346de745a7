//! Command queues, and what all enqueued commands have in common.

use std::sync::Arc;

use opencl_sys as cl;
use smallvec::SmallVec;
use tandem_runtime::{self as runtime, Code, Command, Order, Result, bail, ensure, error};

use super::context::Context;
use super::device::{self, Device};
use super::event::Event;
use crate::ffi::{self, In, Out};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

/// Each command runs within the call that enqueues it, and on that thread alone.
const LOCAL_THREAD: u64 = cl::CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL;

pub fn supported(device: &Device) -> u64 {
    let local_thread = if device.description().has("cl_intel_exec_by_local_thread") { LOCAL_THREAD } else { 0 };
    cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl::CL_QUEUE_PROFILING_ENABLE | local_thread
}

pub struct Queue {
    inner: runtime::Queue,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    flags: u64,
    properties: Vec<u64>,
}

impl Kind for Queue {
    const NAME: &str = "command queue";
    const INVALID: Code = Code::InvalidCommandQueue;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.context.inner)
    }
}

/// A checked command, which only lacks its wait list.
pub struct Request {
    queue: Ref<Queue>,
    /// As `CL_EVENT_COMMAND_TYPE` reports it.
    kind: u32,
    command: Command,
    blocking: bool,
}

/// The last three arguments of an enqueue call.
#[derive(Clone, Copy)]
pub struct WaitList {
    pub count: u32,
    pub events: In<Handle<Event>>,
    pub event: Out<Raw>,
}

impl Object<Queue> {
    pub fn has(&self, property: u64) -> bool {
        self.flags & property != 0
    }

    pub fn request(&self, kind: u32, command: Command) -> Request {
        Request { queue: self.share(), kind, command, blocking: false }
    }

    fn resolve(&self, events: &[Handle<Event>]) -> Result<SmallVec<[Arc<runtime::Event>; 4]>> {
        let resolve = |event: &Handle<Event>| {
            let event = event.get()?;
            self.context.check_owns(&event.context, "event")?;
            Ok(event.inner.clone())
        };
        events.iter().map(resolve).collect()
    }
}

impl Request {
    pub fn of_kind(self, kind: u32) -> Self {
        Self { kind, ..self }
    }

    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    pub fn submit(self, waits: WaitList) -> Result {
        let Self { queue, kind, command, blocking } = self;
        let Some(events) = waits.events.optional_list(waits.count) else {
            bail!(InvalidEventWaitList, "the wait list does not match its length of {}", waits.count);
        };
        let after = queue.resolve(events).map_err(|error| match error.code {
            Code::InvalidEvent => error!(InvalidEventWaitList, "{error}"),
            _ => error,
        })?;
        let before_all = kind == cl::CL_COMMAND_BARRIER;
        let order = Order { after_all: after.is_empty() && (before_all || kind == cl::CL_COMMAND_MARKER), before_all };
        let inner = if queue.has(LOCAL_THREAD) {
            queue.inner.run_here(command, &after, order)
        } else {
            queue.inner.enqueue(command, &after, order, blocking)
        };
        if blocking {
            runtime::Event::wait_for_success(std::slice::from_ref(&inner))?;
        }
        if !waits.event.is_null() {
            waits.event.set(Object::create(Event { inner, kind, context: queue.context.clone(), queue: Some(queue) })?);
        }
        Ok(())
    }
}

pub fn create(context: Handle<Context>, device: Handle<Device>, flags: u64) -> Result<Raw> {
    new(context.get()?, device, flags, &[])
}

pub fn create_with_properties(context: Handle<Context>, device: Handle<Device>, properties: In<u64>) -> Result<Raw> {
    let (context, properties) = (context.get()?, properties.terminated(2));
    let pairs = ffi::properties(properties, Code::InvalidValue)?;
    let flags = pairs.iter().find(|(name, _)| *name == u64::from(cl::CL_QUEUE_PROPERTIES)).map_or(0, |pair| pair.1);
    let on_device = flags & cl::CL_QUEUE_ON_DEVICE != 0 && flags & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
    ensure!(!on_device, InvalidQueueProperties, "there are no queues on the device");
    if let Some((name, _)) = pairs.iter().find(|(name, _)| *name != u64::from(cl::CL_QUEUE_PROPERTIES)) {
        bail!(InvalidValue, "property {name:#x} is not supported");
    }
    new(context, device, flags, properties)
}

fn new(context: &Object<Context>, device: Handle<Device>, flags: u64, properties: &[u64]) -> Result<Raw> {
    let device = device::one_among(device, &context.devices, "context")?;
    let known = cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl::CL_QUEUE_PROFILING_ENABLE | LOCAL_THREAD;
    ensure!(flags & !known == 0, InvalidValue, "{flags:#x} are not properties of a queue");
    ensure!(flags & !supported(&device) == 0, InvalidQueueProperties, "the device has no queues of kind {flags:#x}");
    let cores = if flags & LOCAL_THREAD == 0 { device.cores.len() } else { 1 };
    let (in_order, profiled) =
        (flags & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, flags & cl::CL_QUEUE_PROFILING_ENABLE != 0);
    let inner = runtime::Queue::new(context.inner.clone(), in_order, profiled, cores);
    Object::create(Queue { inner, context: context.share(), device, flags, properties: properties.to_vec() })
}

pub fn info(queue: Handle<Queue>, name: u32) -> Result<Info> {
    let queue = queue.get()?;
    Ok(match name {
        cl::CL_QUEUE_CONTEXT => queue.context.raw().into(),
        cl::CL_QUEUE_DEVICE => queue.device.raw().into(),
        cl::CL_QUEUE_REFERENCE_COUNT => queue.references().into(),
        cl::CL_QUEUE_PROPERTIES => queue.flags.into(),
        cl::CL_QUEUE_PROPERTIES_ARRAY => Info::list(queue.properties.iter().copied()),
        cl::CL_QUEUE_DEVICE_DEFAULT => Raw::default().into(),
        cl::CL_QUEUE_SIZE => bail!(InvalidCommandQueue, "only a queue on the device has a size"),
        _ => return Info::unknown(name),
    })
}

pub fn flush(queue: Handle<Queue>) -> Result {
    queue.get().map(drop)
}

pub fn finish(queue: Handle<Queue>) -> Result {
    queue.get().map(|queue| queue.inner.finish())
}

pub fn marker(queue: Handle<Queue>) -> Result<Request> {
    Ok(queue.get()?.request(cl::CL_COMMAND_MARKER, Command::Marker))
}

pub fn barrier(queue: Handle<Queue>) -> Result<Request> {
    Ok(queue.get()?.request(cl::CL_COMMAND_BARRIER, Command::Marker))
}

pub fn old_marker(queue: Handle<Queue>, event: Out<Raw>) -> Result {
    let request = marker(queue)?;
    ensure!(!event.is_null(), InvalidValue, "there is no room for the event");
    request.submit(WaitList { count: 0, events: In::NULL, event })
}

pub fn old_barrier(queue: Handle<Queue>) -> Result {
    barrier(queue)?.submit(WaitList { count: 0, events: In::NULL, event: Out::NULL })
}

pub fn old_wait(queue: Handle<Queue>, count: u32, events: In<Handle<Event>>) -> Result {
    queue.get()?.resolve(events.list(count, "events")?)?;
    barrier(queue)?.submit(WaitList { count, events, event: Out::NULL })
}
