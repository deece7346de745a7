//! Contexts, queues, events, memory objects and programs, for any device.

pub mod device;
