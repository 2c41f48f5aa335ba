//! Checks what index arrays hold, and takes their fingerprints.

use super::{AnyView, PatternId, Validation, check_extent};
use crate::{Device, Result};
use rowfold_core::backend::{Backend, Buffer, Inspection};
use rowfold_core::raw::RawPattern;
use std::marker::PhantomData;

/// Borrowed patterns that a device reads together, so that it is waited for once. Each is listed once.
pub(crate) struct Batch<'a> {
    device: &'a Device,
    /// With the names that errors give them.
    patterns: Vec<(&'static str, RawPattern)>,
    arrays: PhantomData<AnyView<'a>>,
}

/// What was found of a batch.
pub(crate) struct Findings<'a> {
    batch: Batch<'a>,
    inspections: Vec<Inspection>,
}

impl<'a> Batch<'a> {
    /// The patterns of views that are on `device`.
    pub fn new(device: &'a Device, views: impl IntoIterator<Item = (&'static str, AnyView<'a>)>) -> Self {
        let mut batch = Self { device, patterns: Vec::new(), arrays: PhantomData };
        for (name, view) in views {
            assert!(device.shares_queue_with(view.device));
            if batch.position(&view).is_none() {
                batch.patterns.push((name, view.raw.pattern));
            }
        }
        batch
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    fn position(&self, view: &AnyView) -> Option<usize> {
        self.patterns.iter().position(|(_, pattern)| *pattern == view.raw.pattern)
    }

    /// Checks the patterns, and waits unless there are none.
    pub fn inspect(self) -> Result<Findings<'a>> {
        if self.is_empty() {
            return Ok(Findings { batch: self, inspections: Vec::new() });
        }
        // SAFETY: the arrays are borrowed, on this device.
        let inspections = unsafe { self.device.backend().inspect(&self.patterns) }?;
        Ok(Findings { batch: self, inspections })
    }

    /// [`Self::inspect`], with `work` queued behind it, so that they share a wait. The device skips that work unless
    /// every pattern proves canonical.
    ///
    /// # Safety
    /// The device has guards, and `validation_flag` is from them. `work` is sound for canonical patterns.
    pub unsafe fn inspect_ahead_of(
        self,
        validation_flag: &Buffer,
        work: &mut dyn FnMut(&dyn Backend) -> Result<()>,
    ) -> Result<Findings<'a>> {
        let guards = self.device.backend().guards().expect("the caller has a validation flag from them");
        // SAFETY: the arrays are borrowed, on this device, and the caller vouches for the rest.
        let inspections = unsafe { guards.inspect_ahead_of(&self.patterns, validation_flag, work) }?;
        Ok(Findings { batch: self, inspections })
    }

    /// Takes the patterns' fingerprints, and waits unless there are none. That is quicker than an inspection, since a
    /// malformed pattern may just get a fingerprint of its own. The result adds its fingerprint to a view.
    pub fn fingerprint(self) -> Result<impl Fn(AnyView<'a>) -> AnyView<'a>> {
        // SAFETY: the arrays are borrowed, on this device.
        let read = || unsafe { self.device.backend().fingerprints(&self.patterns) };
        let fingerprints = if self.is_empty() { Vec::new() } else { read()? };
        Ok(move |mut view: AnyView<'a>| {
            if let Some(position) = self.position(&view) {
                view.id.fingerprint = Some(fingerprints[position]);
            }
            view
        })
    }
}

impl<'a> Findings<'a> {
    /// The view with what was found of its pattern, if that was in the batch.
    pub fn apply(&self, view: AnyView<'a>) -> AnyView<'a> {
        let Some(position) = self.batch.position(&view) else { return view };
        let Inspection { canonical, fingerprint } = self.inspections[position];
        let validation = if canonical { Validation::Canonical } else { Validation::Valid };
        AnyView { validation, id: PatternId { fingerprint: Some(fingerprint), ..view.id }, ..view }
    }
}

impl AnyView<'_> {
    /// This view with its index arrays checked, if they were not yet. That waits. Errors call it `name`.
    pub fn validated(self, name: &'static str) -> Result<Self> {
        if self.validation != Validation::Unchecked {
            return Ok(self);
        }
        self.check_extent(name)?;
        Ok(Batch::new(self.device, [(name, self)]).inspect()?.apply(self))
    }

    /// Whether two views of one shape and type store the same index arrays, which may hold anything. Waits.
    pub(crate) fn has_pattern_of(self, other: AnyView) -> Result<bool> {
        self.device.check_holds("the result", "C", other.device)?;
        let add_fingerprint = Batch::new(self.device, [("the result", self), ("C", other)]).fingerprint()?;
        Ok(add_fingerprint(self).id.fingerprint == add_fingerprint(other).id.fingerprint)
    }

    /// Checks that the index type can hold the sizes.
    pub(crate) fn check_extent(&self, name: &str) -> Result<()> {
        check_extent(name, self.outline().stored_shape, self.entries(), self.index_type(), self.base())
    }
}
