//! A folder of checksummed files, one for each key. Any failure is a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3Default;

/// The most that the folder keeps: some thousands of kernels.
const CAPACITY_BYTES: u64 = 512 << 20;

/// A process looks over the folder at its first write, and again after writing this part of the capacity.
const SWEEPS_PER_CAPACITY: u64 = 16;

/// A file takes whole blocks of the disk.
const BLOCK_BYTES: u64 = 4096;

/// The store of compiled kernels that processes share. When it is full, the files that were used longest ago go.
pub struct Disk {
    folder: PathBuf,
    capacity: u64,
    /// What this process may write before it looks over the folder.
    bytes_until_sweep: AtomicU64,
}

impl Disk {
    /// The folder that `ROWFOLD_CACHE_DIR` names, or else the user's. An empty name means no store.
    pub fn of_user() -> Option<Self> {
        let root = match std::env::var_os("ROWFOLD_CACHE_DIR") {
            Some(name) if name.is_empty() => return None,
            Some(name) => PathBuf::from(name),
            None => dirs::cache_dir()?.join("rowfold"),
        };
        Self::open(root.join("kernels"), CAPACITY_BYTES)
    }

    /// Makes the folder if need be. It holds code that will run, so one that others can write to is not used.
    fn open(folder: PathBuf, capacity: u64) -> Option<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let metadata = fs::metadata(&folder).ok()?;
        // SAFETY: `geteuid` has no requirements.
        let private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
        private.then_some(Self { folder, capacity, bytes_until_sweep: 0.into() })
    }

    /// What was stored under `key`, if it is still whole.
    pub fn get(&self, key: u128) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        // A folder that cannot be written is still read.
        file.set_modified(SystemTime::now()).ok();
        let (content, stored) = bytes.split_last_chunk()?;
        let whole = *stored == checksum(key, content);
        bytes.truncate(content.len());
        whole.then_some(bytes)
    }

    /// Stores `content` under `key`. Readers see the old file or the new one, never a part.
    pub fn put(&self, key: u128, content: &[u8]) {
        let write = || -> io::Result<()> {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(content)?;
            file.write_all(&checksum(key, content))?;
            let bytes = size_on_disk(&file.persist(self.path(key))?.metadata()?);
            let spend = |left: u64| left.checked_sub(bytes);
            if self.bytes_until_sweep.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
                self.sweep()?;
            }
            Ok(())
        };
        // A kernel that could not be stored is only compiled again.
        write().ok();
    }

    /// Removes the files that were used longest ago, until there is room for all that is written before the next sweep.
    fn sweep(&self) -> io::Result<()> {
        let headroom = self.capacity / SWEEPS_PER_CAPACITY;
        self.bytes_until_sweep.store(headroom, Ordering::Relaxed);
        // Another process may be removing files too.
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, size_on_disk(&metadata), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut newer_bytes = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            newer_bytes += bytes;
            if newer_bytes > self.capacity - headroom {
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }
}

fn size_on_disk(metadata: &fs::Metadata) -> u64 {
    metadata.len().next_multiple_of(BLOCK_BYTES)
}

/// Covers the key too, so that a file under the wrong name is a miss.
fn checksum(key: u128, content: &[u8]) -> [u8; 16] {
    let mut hasher = Xxh3Default::new();
    hasher.update(&key.to_le_bytes());
    hasher.update(content);
    hasher.digest128().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_damaged_or_misnamed_file_is_a_miss_and_can_be_replaced() {
        let root = tempfile::tempdir().unwrap();
        let disk = Disk::open(root.path().join("kernels"), CAPACITY_BYTES).unwrap();
        disk.put(1, b"image");
        let stored = fs::read(disk.path(1)).unwrap();
        fs::write(disk.path(2), &stored).unwrap();
        assert_eq!((disk.get(1), disk.get(2), disk.get(3)), (Some(b"image".to_vec()), None, None));
        for damaged in [&[][..], &stored[..stored.len() - 1], &[b"I", &stored[1..]].concat()] {
            fs::write(disk.path(1), damaged).unwrap();
            assert_eq!(disk.get(1), None);
        }
        disk.put(1, b"again");
        assert_eq!(disk.get(1), Some(b"again".to_vec()));
    }

    #[test]
    fn a_full_folder_loses_the_files_that_were_used_longest_ago() {
        const FILES: u64 = 32;
        let root = tempfile::tempdir().unwrap();
        let disk = Disk::open(root.path().join("kernels"), FILES * BLOCK_BYTES).unwrap();
        for key in 0..3 * FILES {
            disk.put(key.into(), b"image");
            // Files that are written in quick succession may get equal times.
            let written = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(key);
            File::open(disk.path(key.into())).unwrap().set_modified(written).unwrap();
            assert!(disk.get(0).is_some());
            assert!(fs::read_dir(&disk.folder).unwrap().count() as u64 <= FILES);
        }
        assert!(disk.get(1).is_none() && disk.get((3 * FILES - 2).into()).is_some());
    }

    #[test]
    fn a_folder_that_vanishes_is_harmless_and_one_that_others_can_write_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("kernels");
        let disk = Disk::open(folder.clone(), CAPACITY_BYTES).unwrap();
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Disk::open(folder.clone(), CAPACITY_BYTES).is_none());
        fs::remove_dir(&folder).unwrap();
        disk.put(1, b"image");
        assert_eq!(disk.get(1), None);
    }
}
