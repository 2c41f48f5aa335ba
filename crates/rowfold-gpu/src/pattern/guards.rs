//! Checks whose verdict stays on the card, where the kernels that are queued behind them read it.

use super::inspect::{self, Jury, Question};
use crate::Gpu;
use crate::gpu::fault::FAULT_CHANGED;
use crate::gpu::{Gate, Guard};
use crate::jit::Ptr;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Guarded, Guards, Inspection, Memory, OnChange};
use rowfold_core::raw::{Address, RawPattern};

/// The verdict, and then the tally from which a check finds it. Each check leaves the tally at zero.
const VERDICT_BYTES: usize = 16;

impl Guards for Gpu {
    fn new_verdict(&self) -> Result<Buffer> {
        let verdict = self.allocate(VERDICT_BYTES)?;
        // SAFETY: the buffer is this large.
        unsafe { self.zero(verdict.address(), VERDICT_BYTES) }.map(|()| verdict)
    }

    unsafe fn inspect_ahead_of(
        &self,
        patterns: &[(&'static str, RawPattern)],
        verdict: &Buffer,
        work: Guarded,
    ) -> Result<Vec<Inspection>> {
        let notice = self.mailbox()?.cleared();
        // SAFETY: the caller vouches for the arrays and the verdict.
        let inspecting = unsafe { inspect::start(self, patterns, jury(verdict, notice.address(), 1)) }?;
        let outcome = self.guarded(Guard::new(gate(verdict, true), Some(notice)), work).1;
        // SAFETY: as above.
        let found = unsafe { inspecting.finish(self, patterns) }?;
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
        let notice = matches!(on_change, OnChange::Tell).then(|| self.mailbox()).transpose()?.map(|n| n.cleared());
        let mut jury = match (&notice, &on_change) {
            (Some(notice), _) => jury(verdict, notice.address(), 1),
            (_, OnChange::Record) => jury(verdict, self.fault_address(), FAULT_CHANGED),
            _ => jury(verdict, Address::NULL, 0),
        };
        let weighted = watched.iter().enumerate().map(|(place, (_, print))| print.wrapping_mul(inspect::weight(place)));
        jury.expected = weighted.fold(0, u64::wrapping_add);
        let patterns = watched.iter().map(|&(pattern, _)| (pattern, Address::NULL));
        // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
        unsafe { self.run_in_turn(inspect::launches(self, patterns, jury, Question::Unchanged)) }?;
        let (guard, outcome) = self.guarded(Guard::new(gate(verdict, true), notice), work);
        outcome?;
        if let OnChange::Run(otherwise) = on_change {
            self.guarded(Guard::new(gate(verdict, false), None), otherwise).1?;
        }
        guard.map_or(Ok(true), Guard::passed)
    }
}

fn gate(verdict: &Buffer, passed: bool) -> Gate {
    Gate { verdict: Ptr::new(verdict.address()), wanted: passed.into() }
}

fn jury(verdict: &Buffer, notice: Address, code: u64) -> Jury {
    Jury { words: Ptr::new(verdict.address()), sits: true, notice: Ptr::new(notice), code, ..Jury::NONE }
}
