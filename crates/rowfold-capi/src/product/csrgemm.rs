//! The product of matrices that are passed array by array: csrgemm and csrgemm2.

use super::check_some_scalar;
use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Choice, Integer, Object};
use crate::call::{Offsets, PlacedCall};
use crate::descriptors::CsrArguments;
use crate::handle::{Handle, Settings};
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use crate::terms::{CsrOperand, GivenTerms, Terms};
use rowfold::ValueType;
use rowfold::raw::{Op, Parts, RawCsr};

/// What the query of the buffer size has said, for the calls that are not told.
#[derive(Clone, Copy)]
struct Intent {
    given: GivenTerms,
    value_type: ValueType,
}

#[derive(Default)]
pub struct Info {
    intent: Option<Intent>,
    saved: Option<SavedAnalysis>,
}

impl Info {
    pub fn without_analysis(&self) -> Self {
        Self { intent: self.intent, saved: None }
    }

    fn intent(&self) -> Result<Intent> {
        let missing = || Status::InvalidPointer.because("the info has not been through a query of the buffer size");
        self.intent.map_or_else(missing, Ok)
    }
}

pub struct Product {
    pub handle: Object<Handle>,
    pub ops: Option<[Choice<Op>; 2]>,
    /// m, n and k.
    pub sizes: [Integer; 3],
    pub a: CsrArguments,
    pub b: CsrArguments,
    pub d: CsrArguments,
    pub c: CsrArguments,
}

/// A product's arguments, checked but for C and the buffer.
struct Checked {
    settings: Settings,
    shape: (usize, usize),
    terms: Terms,
    value_type: ValueType,
}

impl Checked {
    fn require_buffer(&self, buffer: Array) -> Result {
        buffer.require_for(usize::from(self.terms.has_product())).map(drop)
    }
}

impl Product {
    pub fn prepare(
        &self,
        info: Object<Info>,
        value_type: ValueType,
        scalars: [Array; 2],
        size: Answer<usize>,
    ) -> Result {
        let intent = Intent { given: GivenTerms::of(scalars), value_type };
        info.get_mut()?.intent = Some(intent);
        let checked = self.check(intent, || size.require())?;
        size.set(if checked.terms.has_product() { TOKEN_BUFFER_BYTES } else { 0 })
    }

    pub fn count(&self, info: Object<Info>, count: Array, buffer: Array) -> Result {
        let intent = info.get()?.intent()?;
        self.count_into(&mut info.get_mut()?.saved, intent, count, Some(buffer))
    }

    pub fn fill(&self, info: Object<Info>, value_type: ValueType, scalars: [Array; 2], buffer: Array) -> Result {
        self.check_head()?;
        self.fill_with(info.get_mut()?, Some(value_type), Some(scalars), buffer, Parts::Both)
    }

    pub fn fill_columns(&self, info: Object<Info>, buffer: Array) -> Result {
        self.handle.settings()?;
        let info = info.get_mut()?;
        self.check_all_sizes()?;
        self.fill_with(info, None, None, buffer, Parts::Columns)
    }

    pub fn fill_values(&self, info: Object<Info>, value_type: ValueType, scalars: [Array; 2], buffer: Array) -> Result {
        self.check_all_sizes()?;
        self.fill_with(info.get_mut()?, Some(value_type), Some(scalars), buffer, Parts::Values)
    }

    /// The count of the product that has no scalars, info or buffer.
    pub fn count_plain(&self, count: Array) -> Result {
        self.handle.settings()?;
        let value_type = self.handle.get()?.last_precision.unwrap_or(ValueType::F64);
        let mut saved = self.handle.get_mut()?.saved.take();
        self.count_into(&mut saved, Intent { given: GivenTerms::PRODUCT, value_type }, count, None)?;
        self.handle.get_mut()?.saved = saved;
        Ok(())
    }

    /// The fill of that product.
    pub fn fill_plain(&self, value_type: ValueType) -> Result {
        let checked = self.check(Intent { given: GivenTerms::PRODUCT, value_type }, || self.c.descr.get().map(drop))?;
        let Some(call) = self.place_fill(&checked, [None; 2], None, Parts::Both)? else { return Ok(()) };
        let handle = self.handle.get_mut()?;
        handle.last_precision = Some(value_type);
        call.fill(&mut handle.saved, Parts::Both)?;
        SavedAnalysis::release_if_for(&mut handle.saved, &call.device, call.c.pattern.offsets);
        Ok(())
    }

    fn count_into(
        &self,
        slot: &mut Option<SavedAnalysis>,
        intent: Intent,
        count: Array,
        buffer: Option<Array>,
    ) -> Result {
        let checked = self.check(intent, || self.c.descr.get().and_then(|_| count.require().map(drop)))?;
        let c = self.result(&checked)?;
        buffer.map_or(Ok(()), |buffer| checked.require_buffer(buffer))?;
        let (call, count) = PlacedCall::counting(&checked.settings, checked.terms, c, Offsets::Callers, count)?;
        count.set(&call.device, call.count(slot)? as u64)
    }

    fn fill_with(
        &self,
        info: &mut Info,
        value_type: Option<ValueType>,
        scalars: Option<[Array; 2]>,
        buffer: Array,
        parts: Parts,
    ) -> Result {
        let mut intent = info.intent()?;
        intent.value_type = value_type.unwrap_or(intent.value_type);
        if self.c.entries.is_some() && !self.c.claims_entries() {
            return Ok(());
        }
        // The info may since have served another product, so a term that is passed in full counts too.
        if let Some(passed) = scalars.map(GivenTerms::of) {
            intent.given.product |= passed.product && !self.a.descr.is_null();
            intent.given.addend |= passed.addend && !self.d.descr.is_null();
        }
        let checked = self.check(intent, || self.c.descr.get().map(drop))?;
        let scalars = scalars.map_or([None; 2], |scalars| checked.terms.scalars_among(scalars));
        let call = self.place_fill(&checked, scalars, Some(buffer), parts)?;
        call.map_or(Ok(()), |call| call.fill(&mut info.saved, parts))
    }

    fn place_fill(
        &self,
        checked: &Checked,
        scalars: [Option<Array>; 2],
        buffer: Option<Array>,
        parts: Parts,
    ) -> Result<Option<PlacedCall>> {
        scalars.iter().flatten().try_for_each(|scalar| scalar.require().map(drop))?;
        let c = self.result(checked)?;
        buffer.map_or(Ok(()), |buffer| checked.require_buffer(buffer))?;
        if let Terms::Nothing = checked.terms {
            return Ok(None);
        }
        PlacedCall::filling(&checked.settings, checked.terms, scalars, c, self.c.entries.is_some(), parts).map(Some)
    }

    fn result(&self, checked: &Checked) -> Result<RawCsr> {
        let c = self.c.raw(checked.shape, checked.value_type)?;
        self.c.check_general().map(|()| c)
    }

    fn ops(&self) -> Result<[Op; 2]> {
        self.ops.map_or(Ok([Op::Plain; 2]), |[a, b]| Ok([a.get()?, b.get()?]))
    }

    /// Checks the handle, the operations, and m, n and k.
    fn check_head(&self) -> Result {
        self.handle.settings()?;
        self.ops()?;
        self.sizes.iter().try_for_each(|size| size.size().map(drop))
    }

    fn check_all_sizes(&self) -> Result {
        self.check_head()?;
        [self.a, self.b, self.d, self.c].iter().try_for_each(|matrix| matrix.len().map(drop))
    }

    /// Checks the operands of the terms that have entries. `pointers` checks the call's other pointers.
    fn check(&self, Intent { given, value_type }: Intent, pointers: impl FnOnce() -> Result) -> Result<Checked> {
        let (settings, [op_a, op_b], [m, n, k]) = (self.handle.settings()?, self.ops()?, self.sizes);
        let has_product = given.product && k.value != 0 && self.a.claims_entries() && self.b.claims_entries();
        let has_addend = given.addend && self.d.claims_entries();
        let (m, n, k) = (m.size()?, n.size()?, if has_product { k.size()? } else { 0 });
        let operands = [(has_product, self.a), (has_product, self.b), (has_addend, self.d)];
        let live = || operands.iter().filter(|(is_live, _)| *is_live).map(|(_, matrix)| matrix);
        live().try_for_each(|matrix| matrix.len().map(drop))?;
        check_some_scalar(given)?;
        pointers()?;
        let factor = |matrix: CsrArguments, op: Op, shape| {
            matrix.raw(op.apply_to_shape(shape), value_type).map(|matrix| CsrOperand { matrix, op })
        };
        let factors =
            if has_product { Some((factor(self.a, op_a, (m, k))?, factor(self.b, op_b, (k, n))?)) } else { None };
        let addend = has_addend.then(|| self.d.raw((m, n), value_type)).transpose()?;
        live().try_for_each(CsrArguments::check_general)?;
        let terms = if m == 0 || n == 0 { Terms::Nothing } else { Terms::product(factors, addend) };
        Ok(Checked { settings, shape: (m, n), terms, value_type })
    }
}
