//! Why a call failed, in a form that one rank can pass to the others.

use rowfold::market;
use std::{fmt, io};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Malformed arrays, or shapes, patterns or settings that do not go together.
    Argument,
    /// An allocation failed.
    OutOfMemory,
    /// A device cannot be used, or has failed.
    Device,
    /// A file cannot be read or written.
    File,
    /// The reader of a pipe has seen enough.
    ClosedPipe,
    /// Integers were to be exact, and one may have been rounded.
    Inexact,
}

impl ErrorKind {
    const ALL: [Self; 6] =
        [Self::Argument, Self::OutOfMemory, Self::Device, Self::File, Self::ClosedPipe, Self::Inexact];
}

/// Why a call failed. A collective call gives every rank an equal one, and leaves the team usable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    rank: Option<usize>,
}

impl Error {
    /// An error of your own, for [`Team::agree`](crate::Team::agree).
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), rank: None }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The first rank that failed, unless all did.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    pub(crate) fn argument(message: impl ToString) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub(crate) fn out_of_memory<E>(len: usize) -> Self {
        rowfold::Error::OutOfMemory { device: "cpu".into(), bytes: len as u128 * size_of::<E>() as u128 }.into()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [&[self.kind as u8], self.message.as_bytes()].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8], rank: Option<usize>) -> Self {
        let message = String::from_utf8_lossy(&bytes[1..]).into_owned();
        Self { kind: ErrorKind::ALL[usize::from(bytes[0])], message, rank }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A file's fault is the same whichever rank came upon it.
        if let (Some(rank), ErrorKind::Argument | ErrorKind::OutOfMemory | ErrorKind::Device) = (self.rank, self.kind) {
            write!(f, "rank {rank}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

fn kind_of(error: &rowfold::Error) -> ErrorKind {
    match error {
        rowfold::Error::OutOfMemory { .. } => ErrorKind::OutOfMemory,
        rowfold::Error::Unavailable(_) | rowfold::Error::Driver(_) => ErrorKind::Device,
        rowfold::Error::Inexact(_) => ErrorKind::Inexact,
        _ => ErrorKind::Argument,
    }
}

impl From<rowfold::Error> for Error {
    fn from(error: rowfold::Error) -> Self {
        Self::new(kind_of(&error), error)
    }
}

impl From<market::Error> for Error {
    fn from(error: market::Error) -> Self {
        let kind = match &error {
            market::Error::Matrix { source, .. } => kind_of(source),
            market::Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe => ErrorKind::ClosedPipe,
            _ => ErrorKind::File,
        };
        Self::new(kind, error)
    }
}
