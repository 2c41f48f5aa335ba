//! Work that is queued before a check on the card has finished, and does nothing if the check fails.

use super::Mailbox;
use crate::jit::{Launch, Ptr, kernel_struct, launch};
use cubecl::prelude::*;
use rowfold_core::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};

kernel_struct! {
    /// A kernel runs only if `verdict[0]`, which is 1 after a check that passed and otherwise 0, is as `wanted`.
    pub struct Gate {
        pub verdict: Ptr<u64>,
        pub wanted: u64,
    }
}

#[cube]
fn pass(gate: Gate) {
    if gate.verdict.get(0u32) != gate.wanted {
        terminate!();
    }
}

/// What a [`Gpu`](super::Gpu) puts before each of its kernels, until a wait has shown the check to have passed.
pub struct Guard {
    gate: Gate,
    /// A word that the check sets to zero if it passes, and otherwise to 1.
    notice: Option<Mailbox>,
    is_lifted: AtomicBool,
}

impl Guard {
    /// Work that waits needs a `notice`.
    pub fn new(gate: Gate, notice: Option<Mailbox>) -> Self {
        Self { gate, notice, is_lifted: AtomicBool::new(false) }
    }

    /// Whether a wait has shown the check to have passed.
    pub fn is_lifted(&self) -> bool {
        self.is_lifted.load(Ordering::Relaxed)
    }

    pub(super) fn apply(&self, launch: Launch) -> Launch {
        let gate = self.gate;
        launch!(pass, launch.types(), launch.grid, (gate), ()).then(launch)
    }

    /// Follows a wait. It fails if kernels were skipped, since what they were to report is then undefined.
    pub(super) fn settle(&self) -> Result<()> {
        // SAFETY: the check was queued before the work that has been waited for.
        if self.notice.as_ref().is_none_or(|notice| unsafe { notice.words() }[0] != 0) {
            return Err(Error::Argument("an operand's index arrays did not pass their check".into()));
        }
        self.is_lifted.store(true, Ordering::Relaxed);
        Ok(())
    }
}
