//! Output files that appear only once they are whole.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// A file being written. Until [`finish`](Self::finish), the bytes go to a temporary file beside it, which a drop
/// removes; so a failure leaves any older file as it was.
///
/// A symbolic link is followed, and a replaced file keeps its permissions. Devices and pipes are written directly.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    /// The temporary name and the final one.
    rename: Option<(TempPath, PathBuf)>,
}

impl OutputFile {
    /// Starts the file.
    pub fn create(path: &Path) -> io::Result<Self> {
        match replaceable(path)? {
            Some(target) => Self::beside(target),
            None => Ok(Self { file: OpenOptions::new().append(true).open(path)?, rename: None }),
        }
    }

    /// Fails if [`create`](Self::create) would, and leaves nothing behind. Call it before long work.
    /// It does not open a pipe, whose reader would take the closing for the end.
    pub fn check(path: &Path) -> io::Result<()> {
        replaceable(path)?.map(Self::beside).transpose().map(drop)
    }

    /// The temporary file, for a signal handler to remove.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|(temporary, _)| &**temporary)
    }

    /// Gives the file its name.
    pub fn finish(self) -> io::Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        if target.exists() {
            // The old contents are given up only for new ones that a power cut cannot take.
            self.file.sync_data()?;
        }
        Ok(temporary.persist(target)?)
    }

    fn beside(target: PathBuf) -> io::Result<Self> {
        // Opening an old file for writing changes nothing, and fails if the user has protected it.
        let old = match OpenOptions::new().write(true).open(&target) {
            Ok(old) => Some(old.metadata()?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if old.is_some() { 0o600 } else { 0o666 });
        let folder = target.parent().unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new().prefix(".rowfold-").make_in(folder, |path| options.open(path))?;
        let (file, temporary) = temporary.into_parts();
        if let Some(old) = old {
            inherit(&file, &old)?;
        }
        Ok(Self { file, rename: Some((temporary, target)) })
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but its owner may choose among their own groups.
        let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    }
    file.set_permissions(old.permissions())
}

/// The ordinary file that `path` names or would create, after any links; nothing for a device or a pipe.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(None),
        Err(error) if error.kind() != ErrorKind::NotFound || names_folder => return Err(error),
        _ => {}
    }
    // A loop of links has already failed above.
    let mut path = std::path::absolute(path)?;
    while let Ok(link) = fs::read_link(&path) {
        path.pop();
        // /dev/stdout and its kind lead through /proc to a file that the shell has opened, perhaps to append.
        if path.canonicalize()?.starts_with("/proc") {
            return Ok(None);
        }
        path.push(link);
    }
    Ok(Some(path))
}
