//! Checks whose verdict stays on the card, where the kernels that are queued behind them read it.

use super::inspect::{self, Jury, Question};
use crate::Gpu;
use crate::gpu::fault::FAULT_CHANGED;
use crate::gpu::{Gate, Guard};
use crate::jit::Ptr;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Guarded, Guards, Inspection, Memory, OnChange};
use rowfold_core::raw::{Address, RawPattern};
use std::sync::Arc;

/// The verdict, and then the tally from which a check finds it. Each check leaves the tally at zero.
const VALIDATION_FLAG_BYTES: usize = 16;

impl Guards for Gpu {
    fn new_validation_flag(&self) -> Result<Buffer> {
        let verdict = self.allocate(VALIDATION_FLAG_BYTES)?;
        // SAFETY: the buffer is this large.
        unsafe { self.zero(verdict.address(), VALIDATION_FLAG_BYTES) }.map(|()| verdict)
    }

    unsafe fn inspect_ahead_of(
        &self,
        patterns: &[(&'static str, RawPattern)],
        verdict: &Buffer,
        work: Guarded,
    ) -> Result<Vec<Inspection>> {
        let notice = self.mailbox()?;
        // SAFETY: the caller vouches for the arrays and the verdict.
        let inspecting = unsafe { inspect::start(self, patterns, telling(verdict, notice.address())) }?;
        let guard = Arc::new(Guard::new(gate(verdict, true), Some(notice.into_page())));
        let outcome = work(&self.guarded(guard.clone()));
        // SAFETY: as above.
        let found = unsafe { inspecting.finish(self, patterns, guard.is_lifted()) }?;
        if found.iter().all(|found| found.canonical) {
            outcome?;
        }
        Ok(found)
    }

    unsafe fn unless_changed(
        &self,
        watched: &[(RawPattern, u64)],
        verdict: &Buffer,
        work: Guarded,
        on_change: OnChange,
    ) -> Result<bool> {
        let behind = |passed| self.guarded(Arc::new(Guard::new(gate(verdict, passed), None)));
        let mut check_and_work = |jury| {
            let weighted =
                watched.iter().enumerate().map(|(place, (_, print))| print.wrapping_mul(inspect::weight(place)));
            let jury = Jury { expected: weighted.fold(0, u64::wrapping_add), ..jury };
            let patterns = watched.iter().map(|&(pattern, _)| (pattern, Address::NULL));
            // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
            unsafe { self.run_in_turn(inspect::launches(self, patterns, jury, Question::Unchanged)) }?;
            work(&behind(true))
        };
        match on_change {
            OnChange::Tell => Ok(self.mailbox()?.watch(|notice| check_and_work(telling(verdict, notice)))? == [0]),
            OnChange::Record => check_and_work(jury(verdict, self.fault_address(), FAULT_CHANGED)).map(|()| true),
            OnChange::Run(otherwise) => {
                check_and_work(jury(verdict, Address::NULL, 0))?;
                otherwise(&behind(false)).map(|()| true)
            }
        }
    }
}

/// A jury that tells the host 0 if the check passes, and otherwise 1.
fn telling(verdict: &Buffer, notice: Address) -> Jury {
    Jury { always_tells: true, ..jury(verdict, notice, 1) }
}

fn gate(verdict: &Buffer, passed: bool) -> Gate {
    Gate { validation_flag: Ptr::new(verdict.address()), wanted: passed.into() }
}

fn jury(verdict: &Buffer, notice: Address, code: u64) -> Jury {
    Jury { words: Ptr::new(verdict.address()), sits: true, notice: Ptr::new(notice), code, ..Jury::NONE }
}
