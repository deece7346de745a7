//! The kernel cache: the results of the compiler's steps, on disk, under a digest of all that went into them.
//!
//! It only ever saves time. An entry that is missing or damaged is made again, and one that cannot be written is not.

mod folder;

use std::path::PathBuf;
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::folder::Folder;
use crate::os::{self, PerProcess};
use crate::{log, settings, workers};

/// A step that is quicker than this is not worth a file.
const SLOW: Duration = Duration::from_micros(500);

/// With the digest of the build, whose entries mean nothing to another.
static CACHE: LazyLock<Option<(Folder, Key)>> = LazyLock::new(|| {
    let limit = *settings::CACHE_SIZE.get().filter(|&&limit| limit > 0)?;
    Some((Folder::new(path()?, limit), Key::of_bytes(os::build_id()?)))
});

static UNWRITTEN: PerProcess<Unwritten> = PerProcess::new(Unwritten::default);

#[derive(Default)]
struct Unwritten {
    entries: Mutex<Vec<(Key, Vec<u8>)>>,
    writing: Mutex<()>,
}

/// The folder of all that Tandem keeps for a user.
pub fn home() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("tandem"))
}

pub fn path() -> Option<PathBuf> {
    Some(home()?.join("kernels"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(u128);

impl Key {
    /// `inputs` name a step, and hold everything that its result depends on.
    pub fn of(inputs: &impl Serialize) -> Self {
        let Some((_, build)) = &*CACHE else { return Self(0) };
        Self::of_bytes(&postcard::to_allocvec(&(build, inputs)).expect("keys are plain data"))
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        Self(xxh3_128(bytes))
    }

    pub fn load<T: DeserializeOwned>(self) -> Option<T> {
        postcard::from_bytes(&CACHE.as_ref()?.0.read(self)?).ok()
    }

    /// Another thread writes the file, so that a first run does not wait for the disk.
    pub fn store(self, value: &impl Serialize) {
        static AT_EXIT: Once = Once::new();
        let Some(bytes) = CACHE.as_ref().and_then(|_| postcard::to_allocvec(value).ok()) else { return };
        AT_EXIT.call_once(|| os::at_exit(flush));
        UNWRITTEN.get().entries.lock().push((self, bytes));
        workers::CACHE.get().submit(|| flush());
    }

    /// The stored result if there is one; else that of `step`, which is stored if it took long.
    pub fn remember<T: Serialize + DeserializeOwned, E>(self, step: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.load().map_or_else(|| self.refresh(step), Ok)
    }

    pub(crate) fn refresh<T: Serialize, E>(self, step: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let start = Instant::now();
        let value = os::before_any_fork(step)?;
        if start.elapsed() >= SLOW {
            self.store(&value);
        }
        Ok(value)
    }
}

extern "C" fn flush() {
    let unwritten = UNWRITTEN.get();
    let _writing = unwritten.writing.lock();
    let entries = std::mem::take(&mut *unwritten.entries.lock());
    if let Some((folder, _)) = CACHE.as_ref().filter(|_| !entries.is_empty())
        && let Err(error) = folder.write(entries)
    {
        log::note(&format!("cannot write to the kernel cache in {}: {error}", folder.path.display()));
    }
}
