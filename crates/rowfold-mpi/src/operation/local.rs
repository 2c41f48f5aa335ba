//! A formula on rows that this rank holds, run by its device's back end.
//!
//! Operands and results are on the host. A card keeps copies of the patterns, and values cross in each fill.

use crate::Result;
use crate::array::Array;
use crate::band::Pattern;
use bytemuck::Pod;
use rowfold::raw::{Address, Buffer, Call, Formula, Operand, Parts, Prepared, RawCsr, RawOffsets, RawPattern};
use rowfold::raw::{Reuse, Scalar, Selection, Trust};
use rowfold::{Device, IndexBase, Op, Value};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A formula without its operands.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub formula: Formula,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub selection: Selection,
}

impl Settings {
    /// The call on A, B and perhaps D, whose patterns are canonical. Values may be left out.
    pub fn call<'a, T: Value>(&self, device: &'a Device, patterns: &[RawPattern], values: &[Address]) -> Call<'a> {
        let operand = |number: usize| {
            let values = values.get(number).copied().unwrap_or(Address::NULL);
            let matrix = RawCsr { pattern: patterns[number], value_type: T::TYPE, values };
            Operand { device, matrix, op: Op::Plain, trust: Trust::Canonical }
        };
        let mut call = Call::product(operand(0), operand(1));
        (call.formula, call.alpha, call.beta, call.selection) = (self.formula, self.alpha, self.beta, self.selection);
        call.d = (patterns.len() > 2).then(|| operand(2));
        call
    }
}

/// Where a device finds an array of the host's: in place if it is the CPU, and otherwise in a copy.
#[derive(Debug, Default)]
struct Mirror(Option<Buffer>);

impl Mirror {
    /// The array's place. A copy holds whatever was last put there.
    fn place<E>(&mut self, device: &Device, array: *const [E]) -> Result<Address> {
        let bytes = array.len() * size_of::<E>();
        Ok(match &self.0 {
            _ if device.is_cpu() => Address::of(array.cast::<E>()),
            Some(copy) if copy.bytes() == bytes => copy.address(),
            _ => self.0.insert(device.backend().allocate(bytes)?).address(),
        })
    }

    fn upload<E: Pod>(&mut self, device: &Device, array: &[E]) -> Result<Address> {
        let place = self.place(device, array)?;
        if self.0.is_some() && !array.is_empty() {
            // SAFETY: the copy is on the device and has the array's size.
            unsafe { device.backend().upload(place, bytemuck::cast_slice(array)) }?;
        }
        Ok(place)
    }

    /// Brings back what the device has written in the array's place, and waits.
    fn download<E>(&self, device: &Device, array: &mut [MaybeUninit<E>]) -> Result<()> {
        let Some(copy) = self.0.as_ref().filter(|_| !array.is_empty()) else { return Ok(()) };
        assert_eq!(copy.bytes(), size_of_val(array));
        // SAFETY: the copy is on the device and has the array's size.
        Ok(unsafe { device.backend().download(array.as_mut_ptr().cast(), copy.address(), copy.bytes()) }?)
    }
}

/// The operands as the device sees them.
#[derive(Debug)]
struct Inputs {
    device: Device,
    patterns: Vec<RawPattern>,
    /// What `patterns` point into.
    _kept: Vec<(Pattern, [Mirror; 2])>,
    values: [Mirror; 3],
}

impl Inputs {
    fn new(device: &Device, given: Vec<Pattern>) -> Result<Self> {
        let (mut patterns, mut kept) = (Vec::new(), Vec::new());
        for pattern in given {
            let mut mirrors = <[Mirror; 2]>::default();
            let offsets = mirrors[0].upload(device, &pattern.offsets)?;
            let columns = mirrors[1].upload(device, &pattern.columns)?;
            patterns.push(RawPattern { offsets, columns, ..pattern.raw() });
            kept.push((pattern, mirrors));
        }
        Ok(Self { device: device.clone(), patterns, _kept: kept, values: Default::default() })
    }

    /// The call with these values, one array for each operand or none at all. It is valid while they are borrowed.
    fn call<T: Value>(&mut self, settings: &Settings, values: &[&[T]]) -> Result<Call<'_>> {
        let mut places = Vec::new();
        for ((values, mirror), pattern) in values.iter().zip(&mut self.values).zip(&self.patterns) {
            assert_eq!(values.len(), pattern.entries);
            places.push(mirror.upload(&self.device, values)?);
        }
        Ok(settings.call::<T>(&self.device, &self.patterns, &places))
    }
}

/// A counted result.
#[derive(Debug)]
pub struct Local<T> {
    prepared: Prepared,
    inputs: Inputs,
    offsets: Array<i64>,
    /// C's offsets, columns and values.
    outputs: [Mirror; 3],
    values: PhantomData<T>,
}

impl<T: Value> Local<T> {
    /// Counts the result. The operands' `values` are needed only for a selection.
    pub fn count(device: &Device, settings: &Settings, patterns: Vec<Pattern>, values: &[&[T]]) -> Result<Self> {
        let mut offsets = Array::with_capacity(patterns[0].rows() + 1)?;
        let (mut inputs, mut outputs) = (Inputs::new(device, patterns)?, <[Mirror; 3]>::default());
        let place = RawOffsets { address: outputs[0].place(device, &raw mut *offsets.spare())?, base: IndexBase::Zero };
        let reuse = if settings.selection.is_set() { Reuse::Once } else { Reuse::Refill };
        // SAFETY: the patterns are canonical, all arrays are on the device, and the offsets have room.
        let prepared = unsafe { inputs.call(settings, values)?.count(place, reuse) }?;
        outputs[0].download(device, offsets.spare())?;
        // SAFETY: the count has written every offset.
        unsafe { offsets.assume_full() };
        Ok(Self { prepared, inputs, offsets, outputs, values: PhantomData })
    }

    pub fn offsets(&self) -> &[i64] {
        &self.offsets
    }

    pub fn entries(&self) -> usize {
        self.prepared.entries()
    }

    /// Writes all of the result's columns and values.
    pub fn fill(
        &mut self,
        settings: &Settings,
        operands: &[&[T]],
        (columns, values): (&mut [MaybeUninit<i64>], &mut [MaybeUninit<T>]),
    ) -> Result<()> {
        let c = self.result(&raw mut *columns, &raw mut *values)?;
        // SAFETY: the patterns and offsets are the count's, and the arrays to write are borrowed and have room.
        unsafe { self.prepared.fill(&self.inputs.call(settings, operands)?, &c, Parts::Both) }?;
        self.outputs[1].download(&self.inputs.device, columns)?;
        self.outputs[2].download(&self.inputs.device, values)
    }

    /// Spends time now to speed up [`Self::refill`].
    ///
    /// # Safety
    /// `columns` hold what [`Self::fill`] wrote.
    pub unsafe fn plan_refills(&mut self, settings: &Settings, columns: &[i64]) -> Result<()> {
        let c = RawCsr { pattern: self.result_pattern(columns)?, value_type: T::TYPE, values: Address::NULL };
        // SAFETY: the patterns and offsets are the count's, and the caller vouches for the columns.
        Ok(unsafe { self.prepared.plan_refills(&self.inputs.call::<T>(settings, &[])?, &c) }?)
    }

    /// Writes all of the result's values again.
    ///
    /// # Safety
    /// `columns` hold what [`Self::fill`] wrote.
    pub unsafe fn refill(
        &mut self,
        settings: &Settings,
        operands: &[&[T]],
        (columns, values): (&[i64], &mut [MaybeUninit<T>]),
    ) -> Result<()> {
        let c = self.result(columns, &raw mut *values)?;
        // SAFETY: as in `fill`, and the caller vouches for the columns.
        unsafe { self.prepared.fill(&self.inputs.call(settings, operands)?, &c, Parts::Values) }?;
        self.outputs[2].download(&self.inputs.device, values)
    }

    fn result<E>(&mut self, columns: *const [E], values: *const [MaybeUninit<T>]) -> Result<RawCsr> {
        assert_eq!(values.len(), self.entries());
        let values = self.outputs[2].place(&self.inputs.device, values)?;
        Ok(RawCsr { pattern: self.result_pattern(columns)?, value_type: T::TYPE, values })
    }

    fn result_pattern<E>(&mut self, columns: *const [E]) -> Result<RawPattern> {
        assert_eq!(columns.len(), self.entries());
        let Inputs { device, patterns, .. } = &self.inputs;
        let offsets = self.outputs[0].place(device, &raw mut *self.offsets)?;
        let (entries, columns) = (columns.len(), self.outputs[1].place(device, columns)?);
        Ok(RawPattern { cols: patterns[1].cols, entries, offsets, columns, ..patterns[0] })
    }
}
