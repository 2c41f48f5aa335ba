//! hipSPARSE's SpGEMM and SpGEMMreuse: C = α·op(A)·op(B) + β·C, where β scales the old values position by position.
//! So if C had entries when it was counted, they must be at the result's places.
//!
//! The count keeps C's offsets in memory of its own, since C may have no array for them yet. The fill is put off until
//! the call that delivers C, so the result is never held twice.

use super::Described;
use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Object};
use crate::call::{Offsets, PlacedCall};
use crate::descriptors::{OldValues, SparseDescriptor, Token};
use crate::handle::Settings;
use crate::placement::{clear_offsets, fetch_scalar};
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use crate::terms::{GivenTerms, Terms};
use rowfold::Complex64;
use rowfold::raw::{Address, Parts, RawCsr, Scalar};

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
        let old_entries = self.product.c.matrix()?.entries;
        let outcome = self.product.count(&self.settings, GivenTerms::PRODUCT, Offsets::Own);
        let c = self.product.c.get_mut()?;
        c.old_values = match c.old_values {
            OldValues::AtOwnPlaces if old_entries == 0 => OldValues::ByPosition,
            OldValues::AtOwnPlaces if old_entries != c.matrix.entries => OldValues::Misplaced,
            unchanged => unchanged,
        };
        outcome
    }

    pub fn count_unless_counted(&self) -> Result {
        if self.product.c.get()?.saved.is_some() { Ok(()) } else { self.count() }
    }

    /// Writes `parts` of C, and with its columns its offsets.
    pub fn fill(&self, parts: Parts) -> Result {
        let (terms, c) = self.product.terms(GivenTerms::PRODUCT)?;
        match terms {
            Terms::Nothing => self.fill_empty(c, parts)?,
            _ => self.fill_entries(self.place(terms, c, parts)?, parts)?,
        }
        if parts.values() {
            self.product.c.get_mut()?.old_values = OldValues::AtOwnPlaces;
        }
        Ok(())
    }

    fn place(&self, terms: Terms, c: RawCsr, parts: Parts) -> Result<PlacedCall> {
        let scalars = self.scalars.map_or([None; 2], |scalars| scalars.map(Some));
        PlacedCall::filling(&self.settings, terms, scalars, c, true, parts)
    }

    fn fill_entries(&self, mut call: PlacedCall, parts: Parts) -> Result {
        let (device, c, beta) = (call.device.clone(), call.c, fetch_beta(&call)?);
        let SparseDescriptor { saved: slot, old_values, .. } = self.product.c.get_mut()?;
        let own_offsets = slot.as_ref().and_then(|saved| saved.own_offsets_on(&device));
        // A fill of columns alone is not told β, which is then 1.
        if *old_values == OldValues::AtOwnPlaces
            && parts.columns()
            && beta != Complex64::ZERO
            && !call.has_result_pattern(slot, own_offsets.unwrap_or(c.pattern.offsets))?
        {
            *old_values = OldValues::Misplaced;
        }
        let adds_old_values = parts.values() && beta != Complex64::ZERO;
        if adds_old_values && *old_values == OldValues::Misplaced {
            return refuse_misplaced();
        }
        if let Some(own_offsets) = own_offsets {
            call.c.pattern.offsets = own_offsets;
            if parts.columns() {
                let bytes = (c.pattern.rows + 1) * c.pattern.index_type.offset_bytes();
                // SAFETY: both arrays are on the device, and a descriptor's shape and types never change.
                unsafe { device.backend().copy(c.pattern.offsets, own_offsets, bytes) }?;
            }
        }
        if adds_old_values {
            let values = call.result().values().expect("null values were refused");
            let (old, new) = (values.to(&device)?, device.backend().allocate(values.bytes())?);
            call.c.values = new.address();
            call.fill(slot, parts)?;
            let terms =
                Terms::sum(RawCsr { values: new.address(), ..c }, RawCsr { values: old.as_ref().address(), ..c });
            let terms = terms.scale(Scalar::ONE, Scalar::Known(beta));
            PlacedCall { terms, c, ..call }.fill_assuming_sorted(&mut None, Parts::Values)?;
        } else {
            call.fill(slot, parts)?;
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
        if parts.values()
            && self.product.c.get()?.old_values == OldValues::Misplaced
            && fetch_beta(&self.place(Terms::Nothing, c, parts)?)? != Complex64::ZERO
        {
            return refuse_misplaced();
        }
        if !parts.columns() || (c.pattern.rows == 0 && c.pattern.offsets == Address::NULL) {
            return Ok(());
        }
        let call = PlacedCall::filling(&self.settings, Terms::Nothing, [None; 2], c, true, parts)?;
        // SAFETY: the offsets were found on the device.
        unsafe { clear_offsets(&call.device, &c.pattern) }
    }
}

fn fetch_beta(call: &PlacedCall) -> Result<Complex64> {
    // SAFETY: the scalar was placed with the call, for C's type.
    unsafe { fetch_scalar(&call.device, call.beta, call.c.value_type.into()) }
}

fn refuse_misplaced() -> Result {
    Status::InvalidValue.because(
        "beta is not zero, and C had entries at other places than the product's; \
         add C as D with csrgemm2 or rocsparse_spgemm, or afterwards with csrgeam2",
    )
}
