//! Running work without the GIL, and turning its errors into exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rowfold::Error;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// Prompt for a person at the keyboard, and long beside the wait for a contended GIL.
const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(100);

thread_local! {
    /// Whether this thread has paused its work to run signal handlers.
    static PAUSED: Cell<bool> = const { Cell::new(false) };
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Pattern { .. } | Error::Argument(_) | Error::Overflow { .. } => PyValueError::new_err(message),
        Error::Inexact(_) => PyValueError::new_err(message + "; convert the operands to floats for a rounded result"),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// Runs `work` with the GIL released, until it ends or a signal handler raises.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> rowfold::Result<T> + Send) -> PyResult<T> {
    if PAUSED.get() {
        // The paused call may hold a plan or an array that this one needs.
        return Err(PyRuntimeError::new_err("a signal handler cannot call Rowfold while it interrupts Rowfold"));
    }
    py.detach(|| {
        let (due, raised) = (Cell::new(None), Cell::new(None));
        let should_stop = || {
            let now = Instant::now();
            if due.get().is_some_and(|due| now < due) {
                return false;
            }
            // The first question only starts the clock, so that a short call never takes the GIL.
            if due.replace(Some(now + BETWEEN_SIGNAL_CHECKS)).is_none() {
                return false;
            }
            PAUSED.set(true);
            let error = Python::try_attach(|py| py.check_signals().err()).flatten();
            PAUSED.set(false);
            error.map(|error| raised.set(Some(error))).is_some()
        };
        match rowfold::interruptible(&should_stop, work) {
            Some(outcome) => outcome.map_err(exception),
            None => Err(raised.take().expect("only a raised exception stops the work")),
        }
    })
}
