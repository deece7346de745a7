//! The files of the cache, which any number of processes share.
//!
//! Readers take no lock: a file appears whole, by renaming, and ends with a checksum. Writers take turns by locking
//! the tally, which holds the size of all files together.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Key;
use crate::os;

const TALLY: &str = "tally";
const INCOMING: &str = "incoming";

/// What a file takes on disk is a multiple of about this.
const BLOCK: u64 = 4096;

/// The date of a file tells when it was last used, to within this.
const DATE_PRECISION: Duration = Duration::from_secs(3600);

/// A writer that was stopped must not hold up the others.
const PATIENCE_MILLISECONDS: u32 = 250;

pub struct Folder {
    pub path: PathBuf,
    limit: u64,
}

impl Folder {
    pub fn new(path: PathBuf, limit: u64) -> Self {
        Self { path, limit }
    }

    fn entry(&self, key: Key) -> PathBuf {
        self.path.join(format!("{:032x}", key.0))
    }

    pub fn read(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = plain_file().read(true).open(self.entry(key)).ok()?;
        // Entries hold machine code, which must not come from another user.
        let facts = file.metadata().ok().filter(|facts| facts.uid() == os::user() && facts.len() <= self.limit)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (content, sum) = bytes.split_last_chunk()?;
        if *sum != checksum(key, content) {
            return None;
        }
        if facts.modified().ok()?.elapsed().is_ok_and(|age| age > DATE_PRECISION) {
            _ = file.set_modified(SystemTime::now());
        }
        bytes.truncate(content.len());
        Some(bytes)
    }

    pub fn write(&self, entries: Vec<(Key, Vec<u8>)>) -> io::Result<()> {
        let room = (self.limit / 2).min(os::max_file_bytes());
        for (key, mut bytes) in entries {
            bytes.extend(checksum(key, &bytes));
            let size = (bytes.len() as u64).next_multiple_of(BLOCK);
            if size <= room {
                let tally = self.lock()?;
                let outcome = self.make_room(&tally, size).and_then(|()| self.put(key, &bytes));
                // Closing would not do, if the host has forked meanwhile.
                tally.unlock().and(outcome)?;
            }
        }
        Ok(())
    }

    fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let tally = plain_file().read(true).write(true).create(true).open(self.path.join(TALLY))?;
        for _ in 0..PATIENCE_MILLISECONDS {
            match tally.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                outcome => return Ok(outcome.map(|()| tally)?),
            }
        }
        Err(io::ErrorKind::ResourceBusy.into())
    }

    /// The tally holds its number and the complement, so that a damaged one is counted afresh.
    fn make_room(&self, tally: &File, size: u64) -> io::Result<()> {
        let mut words = [[0; 8]; 2];
        _ = tally.read_exact_at(words.as_flattened_mut(), 0);
        let total = match words.map(u64::from_le_bytes) {
            [total, check] if total == !check && total <= self.limit - size => total,
            _ => self.trim((self.limit - size) / 4 * 3)?,
        } + size;
        tally.write_all_at([total, !total].map(u64::to_le_bytes).as_flattened(), 0)
    }

    /// Removes the entries that were used longest ago, and gives the size of the rest.
    fn trim(&self, most: u64) -> io::Result<u64> {
        let describe = |entry: fs::DirEntry| {
            let facts = entry.metadata().ok().filter(|_| entry.file_name() != TALLY)?;
            Some((facts.modified().ok()?, facts.len().next_multiple_of(BLOCK), entry.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.path)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if total > most && fs::remove_file(path).is_ok() {
                total -= size;
            }
        }
        Ok(total)
    }

    fn put(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let incoming = self.path.join(INCOMING);
        _ = fs::remove_file(&incoming);
        let put = |incoming: &Path| {
            plain_file().write(true).create_new(true).open(incoming)?.write_all_at(bytes, 0)?;
            fs::rename(incoming, self.entry(key))
        };
        put(&incoming).inspect_err(|_| _ = fs::remove_file(&incoming))
    }
}

/// Options under which opening neither follows a link nor waits at a named pipe.
fn plain_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

fn checksum(key: Key, content: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(content, key.0 as u64).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{BLOCK, Folder, Key, TALLY};

    fn content(number: u128) -> Vec<u8> {
        vec![number as u8; 100 * number as usize]
    }

    #[test]
    fn writers_keep_within_the_limit_and_readers_see_only_whole_entries() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::new(home.path().join("new"), 20 * BLOCK);
        let work = || {
            for number in 0..100 {
                _ = folder.write(vec![(Key(number), content(number))]);
                assert!((0..100).all(|other| folder.read(Key(other)).is_none_or(|bytes| bytes == content(other))));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
        fs::write(folder.path.join(TALLY), [0; 16]).unwrap();
        folder.write(vec![(Key(7), content(7)), (Key(900), content(900))]).unwrap();
        let sizes = fs::read_dir(&folder.path).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
        assert!((5 * BLOCK..=20 * BLOCK).contains(&sizes.sum()));
        assert_eq!([folder.read(Key(7)), folder.read(Key(900))], [Some(content(7)), None]);
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::new(home.path().to_owned(), 1 << 20);
        folder.write(vec![(Key(1), content(1))]).unwrap();
        let good = fs::read(folder.entry(Key(1))).unwrap();
        fs::write(folder.entry(Key(2)), &good).unwrap();
        assert_eq!(folder.read(Key(2)), None);
        for bad in [&[][..], &good[..50], &good[1..], &[&[2], &good[1..]].concat()] {
            fs::write(folder.entry(Key(1)), bad).unwrap();
            assert_eq!(folder.read(Key(1)), None);
        }
    }
}
