//! A folder of checksummed files, one for each key. Any failure is a miss.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3Default;

/// The store of compiled kernels that processes share.
pub struct Disk {
    folder: PathBuf,
}

impl Disk {
    /// The folder that `ROWFOLD_CACHE_DIR` names, or else the user's. An empty name means no store.
    pub fn of_user() -> Option<Self> {
        let root = match std::env::var_os("ROWFOLD_CACHE_DIR") {
            Some(name) if name.is_empty() => return None,
            Some(name) => PathBuf::from(name),
            None => dirs::cache_dir()?.join("rowfold"),
        };
        Self::open(root.join("kernels"))
    }

    /// Makes the folder if need be. It holds code that will run, so one that others can write to is not used.
    fn open(folder: PathBuf) -> Option<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let metadata = fs::metadata(&folder).ok()?;
        // SAFETY: `geteuid` has no requirements.
        let private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
        private.then_some(Self { folder })
    }

    /// What was stored under `key`, if it is still whole.
    pub fn get(&self, key: u128) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(key)).ok()?;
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
            file.persist(self.path(key))?;
            Ok(())
        };
        // A kernel that could not be stored is only compiled again.
        write().ok();
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }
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
        let disk = Disk::open(root.path().join("kernels")).unwrap();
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
    fn a_folder_that_vanishes_is_harmless_and_one_that_others_can_write_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("kernels");
        let disk = Disk::open(folder.clone()).unwrap();
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Disk::open(folder.clone()).is_none());
        fs::remove_dir(&folder).unwrap();
        disk.put(1, b"image");
        assert_eq!(disk.get(1), None);
    }
}
