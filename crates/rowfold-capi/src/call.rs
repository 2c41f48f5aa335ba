//! Counting and filling a sum or a product, once its arguments have passed the vendor's checks.

use crate::arguments::Array;
use crate::handle::Settings;
use crate::placement::{Count, Placement, clear_offsets, read_entries};
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use crate::terms::{CsrOperand, Terms};
use rowfold::Device;
use rowfold::raw::{self, Address, Analysis, AnyOperation, AnyPattern, AnyView, DataType, Formula, Indexing, Parts};
use rowfold::raw::{RawCsr, RawPattern, Scalar, Sum, Target};

/// Where a count writes C's offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offsets {
    Callers,
    /// In memory that is kept with the analysis.
    Own,
}

/// A call whose arrays have all been found on one device.
pub struct PlacedCall {
    pub device: Device,
    pub terms: Terms,
    /// As it was given, even if it has no term.
    pub beta: Scalar,
    pub c: RawCsr,
    /// Whether the number of C's entries is given, and need not be read from its offsets.
    pub is_sized: bool,
}

impl PlacedCall {
    /// Places a count, whose answer also goes to `count` if that is not null. Without terms, C's offsets may be null.
    pub fn counting(
        settings: &Settings,
        terms: Terms,
        mut c: RawCsr,
        offsets: Offsets,
        count: Array,
    ) -> Result<(Self, Count)> {
        let mut placement = Placement::new(settings);
        let count = placement.count(count)?;
        terms.try_for_each(|name, matrix, _| {
            placement.offsets(name, &matrix.pattern)?;
            placement.columns(name, &matrix.pattern)
        })?;
        if offsets == Offsets::Own {
            c.pattern.offsets = Address::NULL;
        } else if c.pattern.offsets != Address::NULL || !matches!(terms, Terms::Nothing) {
            placement.offsets("C", &c.pattern)?;
        }
        Ok((Self { device: placement.device()?, terms, beta: Scalar::ONE, c, is_sized: false }, count))
    }

    /// Places a fill. A scalar that is absent is 1.
    pub fn filling(
        settings: &Settings,
        terms: Terms,
        [alpha, beta]: [Option<Array>; 2],
        c: RawCsr,
        is_sized: bool,
        parts: Parts,
    ) -> Result<Self> {
        let (mut placement, element) = (Placement::new(settings), c.value_type.into());
        let mut place_scalar = |given: Option<Array>| match given {
            Some(given) if parts.values() => placement.scalar(given, element),
            _ => Ok(Scalar::ONE),
        };
        let (alpha, beta) = (place_scalar(alpha)?, place_scalar(beta)?);
        let terms = terms.scale(alpha, beta);
        terms.try_for_each(|name, matrix, reads_values| {
            placement.offsets(name, &matrix.pattern)?;
            placement.columns(name, &matrix.pattern)?;
            let values_read = if reads_values && parts.values() { matrix.pattern.entries } else { 0 };
            placement.values(name, matrix.values, values_read, element)
        })?;
        // Null arrays of a result of unknown size are refused later, if its offsets give it entries.
        let len = |array: Address| if is_sized { c.pattern.entries } else { usize::from(array != Address::NULL) };
        placement.offsets("C", &c.pattern)?;
        placement.columns("C", &RawPattern { entries: len(c.pattern.columns), ..c.pattern })?;
        if parts.values() {
            placement.values("C", c.values, len(c.values), element)?;
        }
        Ok(Self { device: placement.device()?, terms, beta, c, is_sized })
    }

    /// Writes C's offsets, leaves the analysis in `slot`, and returns C's entries.
    pub fn count(&self, slot: &mut Option<SavedAnalysis>) -> Result<usize> {
        SavedAnalysis::release(slot, &self.device);
        let RawPattern { rows, index_type, offsets, .. } = self.c.pattern;
        let has_own_offsets = offsets == Address::NULL;
        let counted = self.with_operation(&[offsets], false, |operation| {
            if has_own_offsets {
                return Ok(operation.analyze()?);
            }
            // SAFETY: the offsets were found on the device. The analysis serves only calls that pass them again.
            let offsets =
                unsafe { raw::Array::from_raw(&self.device, offsets, rows + 1, DataType::of_offsets(index_type)) };
            Ok(operation.count(offsets)?)
        })?;
        let Some(analysis) = counted else {
            if !has_own_offsets {
                // SAFETY: the offsets were found on the device.
                unsafe { clear_offsets(&self.device, &self.c.pattern) }?;
            }
            return Ok(0);
        };
        let entries = analysis.entries();
        // The empty matrix beside a lone D is made anew in each call, so that analysis could never be recognised.
        if !matches!(self.terms, Terms::Addend(_)) {
            *slot = Some(SavedAnalysis::new(&self.device, analysis, has_own_offsets));
        }
        Ok(entries)
    }

    /// Writes `parts` of C, from the analysis in `slot` if that is still this call's.
    pub fn fill(&self, slot: &mut Option<SavedAnalysis>, parts: Parts) -> Result {
        let fill = |operation: &AnyOperation| {
            if self.fill_from_saved(slot, operation, parts)? {
                let is_refill_on_gpu = parts == Parts::Values && !self.device.is_cpu();
                return if is_refill_on_gpu { SavedAnalysis::note_refill(slot, operation) } else { Ok(()) };
            }
            let entries = if self.is_sized {
                self.c.pattern.entries
            } else {
                // SAFETY: the offsets were found on the device.
                unsafe { read_entries(&self.device, "C", &self.c.pattern) }?
            };
            Ok(operation.fill_without_analysis(self.result().offsets(), &mut self.target(entries, parts)?)?)
        };
        self.with_operation(&self.written(parts), parts.values(), fill).map(drop)
    }

    /// Writes a sum whose operands are taken to have sorted rows, without waiting. If they have not, or C is not their
    /// sum, the fill stays in bounds and the next call that waits says so.
    pub fn fill_assuming_sorted(&self, slot: &mut Option<SavedAnalysis>, parts: Parts) -> Result {
        let mut target = self.target(self.c.pattern.entries, parts)?;
        let fill = |operation: &AnyOperation| {
            if !self.fill_from_saved(slot, operation, parts)? {
                operation.fill_assuming_sorted(self.result().offsets(), &mut target)?;
            }
            Ok(())
        };
        self.with_operation(&self.written(parts), parts.values(), fill).map(drop)
    }

    /// Whether C's arrays, which may hold anything, have the result's pattern. Waits.
    ///
    /// `counted_offsets` are where the count wrote the result's.
    pub fn has_result_pattern(&self, slot: &mut Option<SavedAnalysis>, counted_offsets: Address) -> Result<bool> {
        let compare = |operation: &AnyOperation| {
            let (operation, c) = (operation.fingerprinted()?, self.result());
            let compare = |analysis: &mut Analysis| analysis.has_pattern(&operation, c.offsets(), c.columns());
            match slot.as_mut().and_then(|saved| saved.analysis_for(&self.device, counted_offsets, Parts::Columns)) {
                Some(analysis) => Ok(compare(analysis)?),
                None => Ok(compare(&mut operation.analyze()?)?),
            }
        };
        Ok(self.with_operation(&[], false, compare)?.unwrap_or(self.c.pattern.entries == 0))
    }

    /// Writes `parts` of C from the analysis in `slot`, unless that is found not to be this call's.
    fn fill_from_saved(
        &self,
        slot: &mut Option<SavedAnalysis>,
        operation: &AnyOperation,
        parts: Parts,
    ) -> Result<bool> {
        let saved = slot.as_mut().and_then(|saved| saved.analysis_for(&self.device, self.c.pattern.offsets, parts));
        let Some(analysis) = saved else { return Ok(false) };
        let entries = if self.is_sized { self.c.pattern.entries } else { analysis.entries() };
        let Ok(mut target) = self.target(entries, parts) else { return Ok(false) };
        // The counted size may stand for C's own only in a fill that learns whether the count is stale.
        if self.is_sized || (self.terms.has_product() && parts.columns()) {
            return Ok(analysis.fill_if_unchanged(operation, &mut target)?);
        }
        Ok(analysis.fill_after_comparing(operation, &mut target)?)
    }

    /// C as it is, whose index arrays may hold anything.
    pub fn result(&self) -> AnyView<'_> {
        // SAFETY: the arrays were found on the device, and have their lengths by the caller's promise.
        unsafe { AnyView::from_raw(&self.device, self.c) }
    }

    /// The `parts` of C, if it has so many entries. Refuses null arrays of a result that has any.
    fn target(&self, entries: usize, parts: Parts) -> Result<Target<'_>> {
        let c = RawCsr { pattern: RawPattern { entries, ..self.c.pattern }, ..self.c };
        if entries > 0 && (c.pattern.columns == Address::NULL || (parts.values() && c.values == Address::NULL)) {
            return Status::InvalidPointer
                .because(format!("C has {entries} entries, but its columns or values are null"));
        }
        // SAFETY: the arrays were found on the device, and have room for the result by the caller's promise. Operands
        // that lie in them are read from copies.
        Ok(unsafe { Target::from_raw(&self.device, &c, parts) })
    }

    /// The arrays that a fill writes.
    fn written(&self, parts: Parts) -> [Address; 2] {
        let arrays = [(parts.columns(), self.c.pattern.columns), (parts.values(), self.c.values)];
        arrays.map(|(is_written, array)| if is_written { array } else { Address::NULL })
    }

    /// Runs `work` on the operation, if there are terms. It reads nothing from the `written` arrays.
    fn with_operation<R>(
        &self,
        written: &[Address],
        reads_values: bool,
        work: impl FnOnce(&AnyOperation) -> Result<R>,
    ) -> Result<Option<R>> {
        let RawPattern { rows, cols, index_type, base, .. } = self.c.pattern;
        let mut copies = Vec::new();
        let empty;
        let mut view = |name, &CsrOperand { matrix, op }: &CsrOperand| {
            let matrix = if reads_values { matrix } else { RawCsr { values: Address::NULL, ..matrix } };
            self.view_apart_from(written, name, matrix, &mut copies).map(|view| view.with_op(op))
        };
        let formula: Formula<_> = match &self.terms {
            Terms::Nothing => return Ok(None),
            Terms::Formula(formula) => formula.try_map(|role, operand| view(role.name(), operand))?,
            Terms::Addend(addend) => {
                let d = view("D", &addend.matrix)?.validated("D")?;
                empty = AnyPattern::empty(&self.device, (rows, cols), index_type)?;
                Sum::new(d, empty.view().without_values(self.c.value_type)).scale(addend.scalar, Scalar::of(0.0)).into()
            }
        };
        // SAFETY: scalars on the device were found there, and have C's type by the caller's promise.
        let operation = unsafe { AnyOperation::with_device_scalars(formula) }?;
        work(&operation.with_indexing(Indexing::new(index_type, base))?).map(Some)
    }

    /// An operand, with those of its arrays that are about to be written replaced by `copies`, which must outlive it.
    fn view_apart_from(
        &self,
        written: &[Address],
        name: &'static str,
        mut matrix: RawCsr,
        copies: &mut Vec<raw::Array>,
    ) -> Result<AnyView<'_>> {
        // SAFETY: the arrays were found on the device and have their lengths by the caller's promise, or are copies.
        let view = |matrix| unsafe { AnyView::from_raw(&self.device, matrix) };
        let mut given = view(matrix);
        let arrays = [
            (&mut matrix.pattern.offsets, Some(given.offsets())),
            (&mut matrix.pattern.columns, Some(given.columns())),
            (&mut matrix.values, given.values()),
        ];
        for (address, array) in arrays {
            let Some(array) = array.filter(|_| *address != Address::NULL && written.contains(address)) else {
                continue;
            };
            given = given.validated(name)?;
            if !given.is_canonical() {
                return Status::InvalidValue
                    .because(format!("C shares an array with {name}, which has unsorted or repeated columns"));
            }
            *address = copies.push_mut(array.to(&self.device)?).as_ref().address();
        }
        Ok(view(matrix))
    }
}
