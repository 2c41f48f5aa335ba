//! hipSPARSE's SpGEMM and SpGEMMreuse: C = α·op(A)·op(B) + β·C, where β scales the old values position by position.
//!
//! The count keeps C's offsets in memory of its own, since C may have no array for them yet. The fill is put off until
//! the call that delivers C, so the result is never held twice.

use super::Described;
use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Object};
use crate::descriptors::Token;
use crate::formula::{Job, Offsets, Terms};
use crate::handle::Settings;
use crate::kept::Kept;
use crate::placement::{clear_offsets, fetch_scalar};
use crate::status::{Result, Status};
use rowfold::Complex64;
use rowfold::raw::{Address, Parts, RawCsr, Scalar};

/// The product is there, and no D.
const GIVEN: [bool; 2] = [true, false];

/// A product whose arguments have been checked.
pub struct Generic {
    product: Described,
    settings: Settings,
    scalars: Option<[Array; 2]>,
}

/// Reports the sizes if the buffers are null, and otherwise does the work.
pub fn query_or<const N: usize>(buffers: [(Answer<usize>, Array); N], work: impl FnOnce() -> Result) -> Result {
    if buffers.iter().all(|(_, buffer)| buffer.is_null()) {
        return buffers.iter().try_for_each(|(size, _)| size.set(TOKEN_BUFFER_BYTES));
    }
    buffers.iter().try_for_each(|(_, buffer)| buffer.require().map(drop))?;
    work()
}

impl Described {
    pub fn generic(self, descriptor: Object<Token>, scalars: Option<[Array; 2]>) -> Result<Generic> {
        let settings = self.check_arguments()?;
        scalars.iter().flatten().try_for_each(|scalar| scalar.require().map(drop))?;
        descriptor.get()?;
        self.check_types().map(|()| Generic { product: self, settings, scalars })
    }
}

impl Generic {
    pub fn count(&self) -> Result {
        self.product.count(&self.settings, GIVEN, Offsets::Own)
    }

    pub fn count_unless_counted(&self) -> Result {
        if self.product.c.get()?.kept.is_some() { Ok(()) } else { self.count() }
    }

    /// Writes `parts` of C, and with its columns its offsets.
    pub fn fill(&self, parts: Parts) -> Result {
        let (terms, c) = self.product.terms(GIVEN)?;
        if let Terms::Nothing = terms {
            return self.fill_empty(c, parts);
        }
        let scalars = self.scalars.map_or([None; 2], |scalars| scalars.map(Some));
        let mut job = Job::filling(&self.settings, terms, scalars, c, true, parts)?;
        let (device, slot) = (job.device.clone(), &mut self.product.c.get_mut()?.kept);
        if let Some(kept) = slot.as_ref().filter(|kept| kept.has_own_offsets_for(&device)) {
            job.c.pattern.offsets = kept.offsets;
            if parts.columns() {
                let bytes = (c.pattern.rows + 1) * c.pattern.index_type.offset_bytes();
                // SAFETY: both arrays are on the device, and a descriptor's shape and types never change.
                unsafe { device.backend().copy(c.pattern.offsets, kept.offsets, bytes) }?;
            }
        }
        // SAFETY: the scalar was placed with the job, for C's type.
        let beta = unsafe { fetch_scalar(&device, job.scalars[1], c.value_type.into()) }?;
        if !parts.values() || beta == Complex64::ZERO {
            job.fill(slot, parts)?;
        } else {
            let bytes = c.pattern.entries.saturating_mul(c.value_type.bytes());
            let (old, new) = (job.duplicate(c.values, bytes)?, device.backend().allocate(bytes)?);
            job.c.values = new.address();
            job.fill(slot, parts)?;
            let terms = Terms::Sum(RawCsr { values: new.address(), ..c }, RawCsr { values: old.address(), ..c });
            Job { terms, scalars: [Scalar::ONE, Scalar::Known(beta)], c, ..job }
                .fill_believing(&mut None, Parts::Values)?;
        }
        if parts == Parts::Both {
            Kept::release(slot, &device);
        }
        Ok(())
    }

    fn fill_empty(&self, c: RawCsr, parts: Parts) -> Result {
        if c.pattern.entries > 0 {
            return Status::InvalidValue
                .because(format!("C has {} entries, but the product has none", c.pattern.entries));
        }
        if !parts.columns() || (c.pattern.rows == 0 && c.pattern.offsets == Address::NULL) {
            return Ok(());
        }
        let job = Job::filling(&self.settings, Terms::Nothing, [None; 2], c, true, parts)?;
        // SAFETY: the offsets were found on the device.
        unsafe { clear_offsets(&job.device, &c.pattern) }
    }
}
