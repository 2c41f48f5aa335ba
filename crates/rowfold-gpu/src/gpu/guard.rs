//! Work that is queued before a check on the card has finished, and does nothing if the check fails.

use super::page::Page;
use crate::jit::{Launch, Ptr, kernel_struct, launch};
use cubecl::prelude::*;
use rowfold_core::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};

kernel_struct! {
    /// The condition on which a kernel runs: that the validation flag, which a check sets to 1 if it passes and
    /// otherwise to 0, is as `wanted`.
    pub struct Gate {
        pub validation_flag: Ptr<u64>,
        pub wanted: u64,
    }
}

#[cube]
fn pass(gate: Gate) {
    if gate.validation_flag.get(0u32) != gate.wanted {
        terminate!();
    }
}

/// A [`Gate`] that a [`Gpu`](super::Gpu) puts before its kernels, until a wait has shown the check to have passed.
pub struct Guard {
    gate: Gate,
    /// A word that the check sets to zero if it passes, and otherwise to 1.
    notice: Option<Page>,
    is_lifted: AtomicBool,
}

impl Guard {
    /// If the guarded work waits, the check must also write its outcome to a `notice` on the host.
    pub fn new(gate: Gate, notice: Option<Page>) -> Self {
        Self { gate, notice, is_lifted: AtomicBool::new(false) }
    }

    /// Whether a wait has shown the check to have passed.
    pub fn is_lifted(&self) -> bool {
        self.is_lifted.load(Ordering::Relaxed)
    }

    /// The launch with the gate before its kernel's body.
    pub(super) fn apply(&self, launch: Launch) -> Launch {
        let gate = self.gate;
        launch!(pass, launch.types(), launch.grid, (gate), ()).then(launch)
    }

    /// Lifts the guard if the check passed. If not, kernels were skipped and what they were to report is undefined.
    pub(super) fn check_after_wait(&self) -> Result<()> {
        // SAFETY: the check was queued before the work that has been waited for.
        if self.notice.as_ref().is_none_or(|notice| unsafe { notice.words() }[0] != 0) {
            return Err(Error::Argument("an operand's index arrays did not pass their check".into()));
        }
        self.is_lifted.store(true, Ordering::Relaxed);
        Ok(())
    }
}
