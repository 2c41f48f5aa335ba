//! An operation on checked operands, with its types erased.

use crate::matrix::{Borrowed, PatternId, Stored, StoredPattern};
use crate::raw::{self, Buffer, Call, Parts, Prepared, RawCsr, RawOffsets, RawPattern, Reuse, Trust};
use crate::{IndexBase, Result};

/// A call whose operands were checked and stay unchanged for `'a`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request<'a> {
    pub call: Call<'a>,
    /// The operands' patterns.
    pub ids: [Option<PatternId>; raw::OPERANDS],
    /// The result's index base.
    pub base: IndexBase,
}

/// A counted result: its offsets, and room for its columns.
pub(super) struct Outline {
    pub prepared: Prepared,
    pub pattern: RawPattern,
    pub arrays: Vec<Buffer>,
}

impl<'a> Request<'a> {
    pub fn new(formula: fn(raw::Operand<'a>, raw::Operand<'a>) -> Call<'a>, a: Borrowed<'a>, b: Borrowed<'a>) -> Self {
        let base = a.operand.matrix.pattern.base;
        let call = formula(a.operand, b.operand);
        // A third operand that a formula brings along is Pᵀ.
        Self { call, ids: [Some(a.id), Some(b.id), call.d.map(|_| b.id), None, None], base }
    }

    /// Sets D, or R.
    pub fn set_third(&mut self, third: Borrowed<'a>) {
        (self.call.d, self.ids[2]) = (Some(third.operand), Some(third.id));
    }

    pub fn set_mask(&mut self, mask: Borrowed<'a>) {
        (self.call.mask, self.ids[3]) = (Some(mask.operand), Some(mask.id));
    }

    pub fn set_excluded(&mut self, mask: Borrowed<'a>) {
        (self.call.exclude, self.ids[4]) = (Some(mask.operand), Some(mask.id));
    }

    pub fn outline(&self, reuse: Reuse) -> Result<Outline> {
        let (call, device) = (&self.call, self.call.device());
        let offsets = device.allocate_array(call.shape()?.0 + 1, call.index_type.offset_bytes())?;
        let place = RawOffsets { address: offsets.address(), base: self.base };
        // SAFETY: the operands were checked and are borrowed, and the offsets have the result's size.
        let prepared = unsafe { call.count(place, reuse) }?;
        let columns = device.allocate_array(prepared.entries(), call.index_type.column_bytes())?;
        let pattern = call.result_pattern(place, columns.address(), prepared.entries());
        Ok(Outline { prepared, pattern, arrays: vec![offsets, columns] })
    }

    pub fn run(&self) -> Result<Stored> {
        let (device, value_type) = (self.call.device(), self.call.value_type());
        let Outline { mut prepared, pattern, arrays } = self.outline(Reuse::Once)?;
        let values = device.allocate_array(pattern.entries, value_type.bytes())?;
        // SAFETY: C's arrays are new and have the counted size. Once filled they are canonical.
        unsafe {
            prepared.fill(&self.call, &RawCsr { pattern, value_type, values: values.address() }, Parts::Both)?;
            Ok(Stored { pattern: StoredPattern::new(device, pattern, Trust::Canonical, arrays), value_type, values })
        }
    }
}
