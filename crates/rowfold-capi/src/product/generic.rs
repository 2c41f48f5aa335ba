//! hipSPARSE's SpGEMM and SpGEMMreuse: C = α·op(A)·op(B) + β·C, where β scales the old values position by position.
//!
//! The count keeps C's offsets in memory of its own, since C may have no array for them yet. The fill is put off until
//! the call that delivers C, so the result is never held twice.

use super::Described;
use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Object};
use crate::call::{Offsets, PlacedCall};
use crate::descriptors::Token;
use crate::handle::Settings;
use crate::placement::{clear_offsets, fetch_scalar};
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use crate::terms::{GivenTerms, Terms};
use rowfold::Complex64;
use rowfold::raw::{Address, AnyView, Parts, RawCsr, Scalar};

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
        self.product.count(&self.settings, GivenTerms::PRODUCT, Offsets::Own)
    }

    pub fn count_unless_counted(&self) -> Result {
        if self.product.c.get()?.saved.is_some() { Ok(()) } else { self.count() }
    }

    /// Writes `parts` of C, and with its columns its offsets.
    pub fn fill(&self, parts: Parts) -> Result {
        let (terms, c) = self.product.terms(GivenTerms::PRODUCT)?;
        if let Terms::Nothing = terms {
            return self.fill_empty(c, parts);
        }
        let scalars = self.scalars.map_or([None; 2], |scalars| scalars.map(Some));
        let mut call = PlacedCall::filling(&self.settings, terms, scalars, c, true, parts)?;
        let (device, slot) = (call.device.clone(), &mut self.product.c.get_mut()?.saved);
        if let Some(own_offsets) = slot.as_ref().and_then(|saved| saved.own_offsets_on(&device)) {
            call.c.pattern.offsets = own_offsets;
            if parts.columns() {
                let bytes = (c.pattern.rows + 1) * c.pattern.index_type.offset_bytes();
                // SAFETY: both arrays are on the device, and a descriptor's shape and types never change.
                unsafe { device.backend().copy(c.pattern.offsets, own_offsets, bytes) }?;
            }
        }
        // SAFETY: the scalar was placed with the call, for C's type.
        let beta = unsafe { fetch_scalar(&device, call.beta, c.value_type.into()) }?;
        if !parts.values() || beta == Complex64::ZERO {
            call.fill(slot, parts)?;
        } else {
            // SAFETY: C's arrays were found on the device, and have their lengths by the caller's promise.
            let values = unsafe { AnyView::from_raw(&device, c) }.values().expect("null values were refused");
            let (old, new) = (values.to(&device)?, device.backend().allocate(values.bytes())?);
            call.c.values = new.address();
            call.fill(slot, parts)?;
            let terms =
                Terms::sum(RawCsr { values: new.address(), ..c }, RawCsr { values: old.as_ref().address(), ..c });
            let terms = terms.scale(Scalar::ONE, Scalar::Known(beta));
            PlacedCall { terms, c, ..call }.fill_assuming_sorted(&mut None, Parts::Values)?;
        }
        if parts == Parts::Both {
            SavedAnalysis::release(slot, &device);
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
        let call = PlacedCall::filling(&self.settings, Terms::Nothing, [None; 2], c, true, parts)?;
        // SAFETY: the offsets were found on the device.
        unsafe { clear_offsets(&call.device, &c.pattern) }
    }
}
