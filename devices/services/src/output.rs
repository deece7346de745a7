//! Where `printf` writes.

use std::cell::RefCell;
use std::io::{self, Write};

/// This many calls are written at once, so that the traces of a kernel that hangs are not lost.
const PROMPT_CALLS: u32 = 64;
const BATCH_BYTES: usize = 4096;

#[derive(Default)]
struct Held {
    calls: u32,
    bytes: Vec<u8>,
}

thread_local!(static HELD: RefCell<Option<Held>> = const { RefCell::new(None) });

/// While this lives, a thread that prints much does so in fewer and larger pieces.
pub struct Batching(());

impl Batching {
    pub fn start() -> Self {
        _ = HELD.try_with(|held| _ = held.borrow_mut().get_or_insert_default());
        Self(())
    }
}

impl Drop for Batching {
    fn drop(&mut self) {
        if let Ok(Some(Held { bytes, .. })) = HELD.try_with(RefCell::take)
            && !bytes.is_empty()
        {
            _ = write_now(&bytes);
        }
    }
}

/// The text of one call stays in one piece.
pub fn write(text: &[u8]) -> io::Result<()> {
    let hold = |held: &RefCell<Option<Held>>| {
        let mut held = held.borrow_mut();
        let Held { calls, bytes } = held.as_mut()?;
        *calls = calls.saturating_add(1);
        bytes.extend(text);
        Some(if *calls <= PROMPT_CALLS || bytes.len() >= BATCH_BYTES {
            write_now(bytes.drain(..).as_slice())
        } else {
            Ok(())
        })
    };
    HELD.try_with(hold).ok().flatten().unwrap_or_else(|| write_now(text))
}

fn write_now(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}
