//! Why a file could not be read or written.

use std::io;

/// Why a file could not be read or written. Each message starts with the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused to open, read or write the file.
    #[error("{file}: {source}")]
    Io {
        /// The file's name.
        file: String,
        /// The system's reason.
        source: io::Error,
    },
    /// The text is not a matrix that can be read as asked.
    #[error("{file}, line {line}: {cause}")]
    Content {
        /// The file's name.
        file: String,
        /// The line, counted from 1.
        line: u64,
        /// What is wrong there.
        cause: String,
    },
    /// The matrix does not fit in memory or in the index types, or the device failed.
    #[error("{file}: {source}")]
    Matrix {
        /// The file's name.
        file: String,
        /// The failure.
        source: crate::Error,
    },
}

/// An [`Error`] that does not know its file yet.
#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    Content(u64, String),
    Matrix(crate::Error),
}

impl Fault {
    pub fn in_file(self, file: &str) -> Error {
        let file = file.to_owned();
        match self {
            Self::Io(source) => Error::Io { file, source },
            Self::Content(line, cause) => Error::Content { file, line, cause },
            Self::Matrix(source) => Error::Matrix { file, source },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<crate::Error> for Fault {
    fn from(error: crate::Error) -> Self {
        Self::Matrix(error)
    }
}

/// A piece of a file, fit for a message: short, and with nothing that a terminal would act on or hide.
pub(super) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 48;
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    format!("{shown:?}{}", if text.len() > LONGEST { "..." } else { "" })
}
