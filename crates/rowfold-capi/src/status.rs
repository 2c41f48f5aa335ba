//! How a call ends: a status for the caller, and a full reason for whoever asks.

use crate::arguments::Choice;
use crate::enums::Vendor;
use crate::exports::STATUS;
use rowfold::Error;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// rocSPARSE's statuses, of which hipSPARSE merges some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success,
    InvalidHandle,
    InvalidPointer,
    InvalidSize,
    InvalidValue,
    NotImplemented,
    NotInitialized,
    OutOfMemory,
    TypeMismatch,
    Unavailable,
    Internal,
}

#[derive(Debug)]
pub struct Failure {
    status: Status,
    reason: String,
}

impl Status {
    #[cold]
    pub fn because<T>(self, reason: impl Into<String>) -> Result<T> {
        Err(Failure { status: self, reason: reason.into() })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Pattern { .. } | Error::Argument(_) => Status::InvalidValue,
            Error::Overflow { .. } => Status::InvalidSize,
            Error::Budget { .. } | Error::OutOfMemory { .. } => Status::OutOfMemory,
            Error::Unavailable(_) => Status::Unavailable,
            _ => Status::Internal,
        };
        Self { status, reason: error.to_string() }
    }
}

thread_local! {
    static LAST_ERROR: Cell<CString> = Cell::default();
}

/// Runs an export's body, and turns its outcome, a panic included, into the vendor's status.
pub fn guard(vendor: Vendor, function: &str, body: &dyn Fn() -> Result) -> c_int {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Status::Internal.because(format!("a fault in Rowfold: {}", text.unwrap_or("unknown")))
    });
    let status = outcome.map_or_else(|failure| report(function, failure), |()| Status::Success);
    STATUS.number(vendor, status).unwrap_or(-1)
}

#[cold]
fn report(function: &str, Failure { status, reason }: Failure) -> Status {
    let message = format!("{function}: {reason}");
    if std::env::var_os("ROWFOLD_LOG").is_some_and(|value| !value.is_empty() && value != "0") {
        writeln!(std::io::stderr(), "rowfold: {message}").ok();
    }
    // The thread's storage is gone if the call comes from a destructor at its exit.
    LAST_ERROR.try_with(|last| last.set(CString::new(message).unwrap_or_default())).ok();
    status
}

/// The reason for this thread's last failure, valid until its next.
pub fn last_error() -> *const c_char {
    let borrow = |last: &Cell<CString>| {
        let text = last.take();
        let pointer = text.as_ptr();
        last.set(text);
        pointer
    };
    LAST_ERROR.try_with(borrow).unwrap_or(c"".as_ptr())
}

pub fn name(status: Choice<Status>) -> *const c_char {
    status.member().map_or(c"unknown status", |member| member.name).as_ptr()
}

pub fn description(status: Choice<Status>) -> *const c_char {
    let text = match status.get() {
        Ok(Status::Success) => c"success",
        Ok(Status::InvalidHandle) => c"the handle is null",
        Ok(Status::InvalidPointer) => c"a pointer is null, misaligned or in the wrong memory",
        Ok(Status::InvalidSize) => c"a size is out of range",
        Ok(Status::InvalidValue) => c"an argument is not valid",
        Ok(Status::NotImplemented) => c"this combination of arguments is not supported",
        Ok(Status::NotInitialized) => c"the handle was not created",
        Ok(Status::OutOfMemory) => c"out of memory",
        Ok(Status::TypeMismatch) => c"the operands' index types differ",
        Ok(Status::Unavailable) => c"the device that holds the arrays cannot be used",
        Ok(Status::Internal) => c"an internal error",
        Err(_) => return name(status),
    };
    text.as_ptr()
}
