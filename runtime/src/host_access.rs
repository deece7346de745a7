//! What the host can reach inside a program by name: host pipes and variables.

use std::sync::Arc;
use std::task::{Wake, Waker};

use tandem_pipes::{End, Stream};

use crate::{Command, Context, Event, Executable, Memory, Result, Span, Status, ensure, error};

/// One packet on its way between the host and a program.
pub struct PipeTransfer {
    name: String,
    stream: Arc<Stream>,
    end: End,
    packet: Span,
    blocking: bool,
}

impl Executable {
    pub fn host_pipe_names(&self) -> impl Iterator<Item = &str> {
        self.module.channels.values().filter_map(|channel| channel.host_name.as_deref())
    }

    /// The command that moves `packet` through the host's `end` of a pipe.
    pub fn host_pipe(&self, name: &str, end: End, packet: Span, blocking: bool) -> Result<Command> {
        let found = self.module.channels.iter().find(|(_, channel)| channel.host_name.as_deref() == Some(name));
        let (id, channel) = found.ok_or_else(|| error!(InvalidValue, "the program has no host pipe `{name}`"))?;
        let (name, size) = (channel.name.clone(), channel.packet_size as usize);
        ensure!(packet.size == size, InvalidValue, "pipe `{name}` has packets of {size} bytes, not {}", packet.size);
        let design =
            self.loaded.dataflow().ok_or_else(|| error!(InvalidOperation, "only the FPGA emulator has host pipes"))?;
        let stream =
            design.stream(id).ok_or_else(|| error!(InvalidValue, "kernels have both ends of pipe `{name}`"))?;
        Ok(Command::HostPipe(PipeTransfer { name, stream, end, packet, blocking }))
    }

    pub fn variable(&self, name: &str) -> Result<Arc<Memory>> {
        let globals = || self.module.globals.iter().filter(|(_, global)| global.space == tandem_ir::Space::Global);
        let for_host = globals().find(|(_, global)| global.host_name.as_deref() == Some(name));
        let found = for_host.or_else(|| globals().find(|(_, global)| global.name == name));
        let (id, global) = found.ok_or_else(|| error!(InvalidArgValue, "the program has no variable `{name}`"))?;
        let memory =
            Memory::borrow(Span { address: self.loaded.address_of(id), size: global.size as usize, _owner: None });
        let program = self.loaded.clone();
        memory.finalizers.add(move || drop(program));
        Ok(memory)
    }
}

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        _ = self.resolve(Status::COMPLETE);
    }
}

impl PipeTransfer {
    pub(crate) fn may_wait(&self) -> bool {
        self.blocking && self.end == End::Read
    }

    /// Gives the status of the command.
    pub(crate) fn run(self, context: &Arc<Context>) -> Status {
        let mut packet = if self.end == End::Write { self.packet.to_vec() } else { vec![0; self.packet.size] };
        while !self.stream.transfer(self.end, &mut packet, None) {
            if !self.may_wait() {
                return Status::NO_DATA;
            }
            let change = Event::pipe_change(context.clone(), &self.name);
            if self.stream.transfer(self.end, &mut packet, Some(&Waker::from(change.clone()))) {
                break;
            }
            if context.activity.while_idle(|| Event::wait_for_success(&[change])).is_err() {
                return Status::FAULT;
            }
        }
        if self.end == End::Read {
            self.packet.write(&packet);
        }
        Status::COMPLETE
    }
}
