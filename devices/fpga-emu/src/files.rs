//! The files behind I/O channels: raw packets, with no header.
//!
//! Nothing here waits, so that a named pipe holds up only the kernel that uses it.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use tandem_pipes::End;

const BUFFER_BYTES: usize = 64 << 10;

/// One direction of one file. Its position lasts between launches.
pub struct IoFile {
    pub path: String,
    end: End,
    file: Option<File>,
    /// A reading end of a named pipe that we write, so that losing the real reader raises no SIGPIPE.
    guard: Option<File>,
    buffer: VecDeque<u8>,
}

impl IoFile {
    pub fn new(path: &str, end: End) -> Self {
        Self { path: path.to_owned(), end, file: None, guard: None, buffer: VecDeque::new() }
    }

    /// Opens the file if it can by now. That empties an output file, in place.
    pub fn open(&mut self) -> Result<(), String> {
        if self.file.is_some() {
            return Ok(());
        }
        let writes = self.end == End::Write;
        let open = |writes: bool| {
            OpenOptions::new()
                .read(!writes)
                .write(writes)
                .create(writes)
                .truncate(writes)
                .custom_flags(libc::O_NONBLOCK)
                .open(&self.path)
        };
        match open(writes) {
            Ok(file) => {
                let is_pipe = file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
                self.guard =
                    (writes && is_pipe).then(|| open(false)).transpose().map_err(|error| self.explain(&error))?;
                self.file = Some(file);
            }
            // An input file may yet appear, and a named pipe may yet get its reader.
            Err(error) if error.raw_os_error() == Some(if writes { libc::ENXIO } else { libc::ENOENT }) => {}
            Err(error) => return Err(self.explain(&error)),
        }
        Ok(())
    }

    fn explain(&self, error: &io::Error) -> String {
        format!("cannot {} the file `{}`: {error}", if self.end == End::Read { "read" } else { "write" }, self.path)
    }

    /// How many bytes a call moved; none if it would have had to wait.
    fn count(&self, outcome: Option<io::Result<usize>>) -> Result<usize, String> {
        match outcome {
            Some(Err(error)) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                Err(self.explain(&error))
            }
            outcome => Ok(outcome.and_then(Result::ok).unwrap_or(0)),
        }
    }

    /// Says whether the packet moved.
    pub fn transfer(&mut self, packet: &mut [u8]) -> Result<bool, String> {
        if self.end == End::Write {
            let has_room = self.buffer.len() < BUFFER_BYTES || self.flush()?;
            self.buffer.extend(if has_room { &*packet } else { &[] });
            return Ok(has_room);
        }
        while self.buffer.len() < packet.len() {
            self.open()?;
            let mut chunk = [0; 16 << 10];
            let outcome = self.file.as_mut().map(|file| file.read(&mut chunk));
            match self.count(outcome)? {
                0 => return Ok(false),
                count => self.buffer.extend(&chunk[..count]),
            }
        }
        Ok(self.buffer.read_exact(packet).is_ok())
    }

    pub fn unwritten(&self) -> usize {
        if self.end == End::Write { self.buffer.len() } else { 0 }
    }

    /// Says whether all that was written has left.
    pub fn flush(&mut self) -> Result<bool, String> {
        while self.unwritten() > 0 {
            self.open()?;
            let outcome = self.file.as_mut().map(|file| file.write(self.buffer.as_slices().0));
            match self.count(outcome)? {
                0 => return Ok(false),
                count => drop(self.buffer.drain(..count)),
            }
        }
        Ok(true)
    }
}
