//! Checking patterns without a wait between the check and the work that relies on it.

use super::{Backend, Buffer, Inspection};
use crate::Result;
use crate::raw::{RawCsr, RawPattern};

/// Calls on a back end whose queued work is skipped unless a check has passed.
pub type Guarded<'a> = &'a mut dyn FnMut(&dyn Backend) -> Result<()>;

/// What a device with a queue offers, because a wait costs it as much as a small call.
pub trait Guards {
    /// Memory through which checks, one after another, tell later work their outcome.
    fn new_validation_flag(&self) -> Result<Buffer>;

    /// [`Patterns::inspect`](super::Patterns::inspect), sharing the first wait of `work`.
    /// Unless every pattern is canonical, `work` fails or has no effect, and its error is dropped.
    ///
    /// # Safety
    /// As for an inspection. `work` is sound for canonical patterns, and `validation_flag` is from
    /// [`Self::new_validation_flag`].
    unsafe fn inspect_ahead_of(
        &self,
        patterns: &[(&'static str, RawPattern)],
        validation_flag: &Buffer,
        work: Guarded,
    ) -> Result<Vec<Inspection>>;

    /// Queues `work`, which must not wait, to run only if each pattern has the fingerprint beside it.
    /// Returns false if that is known not to be so. Never allocates.
    ///
    /// # Safety
    /// As for an inspection. There are patterns, `work` is sound for their fingerprints, and `validation_flag` is from
    /// [`Self::new_validation_flag`].
    unsafe fn unless_changed(
        &self,
        watched: &[(RawPattern, u64)],
        validation_flag: &Buffer,
        work: Guarded,
        on_change: OnChange,
    ) -> Result<bool>;
}

/// What follows from a changed pattern.
pub enum OnChange<'a> {
    /// The call waits, so that it can tell.
    Tell,
    /// This other work runs, which must not wait either.
    Run(Guarded<'a>),
    /// This result's values become NaN, and the next call that waits reports a fault.
    Invalidate(&'a RawCsr),
}
