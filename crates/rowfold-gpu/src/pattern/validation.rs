//! Checks that leave a validation flag on the card, where the kernels that are queued behind them read it.

use super::inspect::{PendingInspection, Vote, check_unchanged};
use crate::Gpu;
use crate::gpu::fault::FAULT_CHANGED;
use crate::gpu::{Gate, Guard};
use crate::jit::Ptr;
use crate::kernels::invalidate::{ValueBytes, invalidate};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Guarded, Guards, Inspection, Memory, OnChange};
use rowfold_core::raw::RawPattern;
use std::sync::Arc;

impl Guards for Gpu {
    fn new_validation_flag(&self) -> Result<Buffer> {
        let flag = self.allocate(Vote::FLAG_BYTES)?;
        // SAFETY: the buffer is this large.
        unsafe { self.zero(flag.address(), Vote::FLAG_BYTES) }?;
        Ok(flag)
    }

    unsafe fn inspect_ahead_of(
        &self,
        patterns: &[(&'static str, RawPattern)],
        validation_flag: &Buffer,
        work: Guarded,
    ) -> Result<Vec<Inspection>> {
        let mailbox = self.mailbox()?;
        let vote = Vote::on(validation_flag).reporting_outcome(mailbox.address());
        // SAFETY: the caller vouches for the arrays and the flag.
        let pending = unsafe { PendingInspection::start(self, patterns, vote) }?;
        let guard = Arc::new(Guard::new(gate(validation_flag, true), Some(mailbox.into_page())));
        let outcome = work(&self.guarded(guard.clone()));
        // SAFETY: only a wait of the work lifts its guard.
        let found = unsafe { pending.finish(guard.is_lifted()) }?;
        if found.iter().all(|found| found.canonical) {
            outcome?;
        }
        Ok(found)
    }

    unsafe fn unless_changed(
        &self,
        watched: &[(RawPattern, u64)],
        validation_flag: &Buffer,
        work: Guarded,
        on_change: OnChange,
    ) -> Result<bool> {
        let only_if = |passed| self.guarded(Arc::new(Guard::new(gate(validation_flag, passed), None)));
        let mut check_and_work = |vote| {
            // SAFETY: the caller vouches for the arrays and the flag, and a word for the host outlives the check.
            unsafe { check_unchanged(self, watched, vote) }?;
            work(&only_if(true))
        };
        let vote = Vote::on(validation_flag);
        match on_change {
            OnChange::Tell => {
                let [code] = self.mailbox()?.watch(|word| check_and_work(vote.reporting_outcome(word)))?;
                return Ok(code == 0);
            }
            OnChange::Invalidate(c) => {
                check_and_work(vote.reporting_failure(self.fault_address(), FAULT_CHANGED))?;
                let bytes = c.pattern.entries * c.value_type.bytes();
                let values = ValueBytes { address: c.values, bytes, batches: 1, stride: 0 };
                // SAFETY: the work would have written these values.
                unsafe { invalidate(self, gate(validation_flag, false), values) }?;
            }
            OnChange::Run(otherwise) => {
                check_and_work(vote)?;
                otherwise(&only_if(false))?;
            }
        }
        Ok(true)
    }
}

/// Lets kernels run if the check `passed`, or else if it failed.
fn gate(validation_flag: &Buffer, passed: bool) -> Gate {
    Gate { validation_flag: Ptr::new(validation_flag.address()), wanted: passed.into() }
}
