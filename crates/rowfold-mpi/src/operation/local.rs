//! A formula on rows that this rank holds, run by the library on the rank's device.
//!
//! Operands and results are on the host. A card keeps copies of the patterns, and values cross in each fill.

use crate::Result;
use crate::array::Array;
use crate::band::Pattern;
use rowfold::raw::{
    self, Allocator, Analysis, AnyOperation, AnyPattern, ArrayRef, DataType, DeviceAllocator, Formula, Target,
};
use rowfold::{Device, Output, Value};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// The operands' patterns as the device sees them, in the order of their roles.
#[derive(Debug)]
struct Operands {
    device: Device,
    patterns: Vec<AnyPattern>,
    /// The arrays that `patterns` lie in, if the device is the CPU.
    _bands: Vec<Pattern>,
}

impl Operands {
    fn new(device: &Device, bands: Vec<Pattern>) -> Result<Self> {
        // SAFETY: the bands are kept as long as the patterns, which never leave this module.
        let patterns = bands.iter().map(|band| Ok(unsafe { band.borrow_unbounded() }?.to(device)?));
        Ok(Self { device: device.clone(), patterns: patterns.collect::<Result<_>>()?, _bands: bands })
    }

    /// Runs `work` on the formula with these values, one array for each operand or none at all.
    fn with_operation<T: Value, R>(
        &self,
        formula: &Formula<()>,
        values: &[&[T]],
        work: impl FnOnce(&AnyOperation) -> rowfold::Result<R>,
    ) -> Result<R> {
        let on_host = values.iter().map(|values| ArrayRef::of_values(values));
        let to_copy = on_host.clone().filter(|_| !self.device.is_cpu());
        let copies = to_copy.map(|values| values.to(&self.device)).collect::<rowfold::Result<Vec<_>>>()?;
        let mut values = copies.iter().map(raw::Array::as_ref).chain(on_host);
        let mut patterns = self.patterns.iter().map(|pattern| pattern.view().without_values(T::TYPE));
        let formula = formula.try_map(|_, ()| {
            let pattern = patterns.next().expect("there is a pattern for each operand");
            values.next().map_or(Ok(pattern), |values| pattern.with_values(values))
        })?;
        Ok(work(&AnyOperation::new(formula)?)?)
    }
}

/// A counted result.
#[derive(Debug)]
pub struct Local<T> {
    analysis: Analysis,
    operands: Operands,
    /// The result's columns and values on a card, once it has been filled there.
    on_card: Option<(raw::Array, raw::Array)>,
    values: PhantomData<T>,
}

impl<T: Value> Local<T> {
    /// Counts the result. The operands' `values` are needed only for a selection.
    pub fn count(device: &Device, formula: &Formula<()>, patterns: Vec<Pattern>, values: &[&[T]]) -> Result<Self> {
        let operands = Operands::new(device, patterns)?;
        let analysis = operands.with_operation(formula, values, |operation| operation.analyze())?;
        Ok(Self { analysis, operands, on_card: None, values: PhantomData })
    }

    /// A copy on the host of the result's offsets.
    pub fn offsets(&self) -> Result<Array<i64>> {
        let mut offsets = Array::zeroed(self.analysis.offsets().len())?;
        Output::from(&mut *offsets).into_indices().copy_from(self.analysis.offsets())?;
        Ok(offsets)
    }

    pub fn entries(&self) -> usize {
        self.analysis.entries()
    }

    /// Writes all of the result's columns and values. Under a selection, the operands have the counted values.
    pub fn fill(
        &mut self,
        formula: &Formula<()>,
        operands: &[&[T]],
        (columns, values): (&mut [MaybeUninit<i64>], &mut [MaybeUninit<T>]),
    ) -> Result<()> {
        let (device, entries) = (&self.operands.device, self.entries());
        let (mut columns, mut values) = (Output::uninit(columns).into_indices(), Output::uninit(values).into_values());
        self.operands.with_operation(formula, operands, |operation| {
            // SAFETY: a selection's count and fill belong to one call, which borrows the operands throughout.
            unsafe { self.analysis.assume_same_values(operation) };
            if device.is_cpu() {
                return self.analysis.fill(operation, &mut Target::both(columns, values));
            }
            let (card_columns, card_values) =
                self.on_card.insert(DeviceAllocator.entries(device, entries, DataType::I64, T::TYPE.into())?);
            self.analysis.fill(operation, &mut Target::both(card_columns.as_mut(), card_values.as_mut()))?;
            columns.copy_from(card_columns.as_ref())?;
            values.copy_from(card_values.as_ref())
        })
    }

    /// Spends time now to speed up [`Self::refill`]. Only a card gains from that.
    pub fn plan_refills(&mut self, formula: &Formula<()>) -> Result<()> {
        if self.operands.device.is_cpu() {
            return Ok(());
        }
        self.operands.with_operation::<T, _>(formula, &[], |operation| self.analysis.plan_refills(operation).map(drop))
    }

    /// Writes all of the result's values again, for the `columns` that [`Self::fill`] wrote.
    pub fn refill(
        &mut self,
        formula: &Formula<()>,
        operands: &[&[T]],
        (columns, values): (&[i64], &mut [MaybeUninit<T>]),
    ) -> Result<()> {
        let mut values = Output::uninit(values).into_values();
        self.operands.with_operation(formula, operands, |operation| {
            let Some((card_columns, card_values)) = &mut self.on_card else {
                return self.analysis.fill(operation, &mut Target::values(ArrayRef::of_indices(columns), values));
            };
            self.analysis.fill(operation, &mut Target::values(card_columns.as_ref(), card_values.as_mut()))?;
            values.copy_from(card_values.as_ref())
        })
    }
}
