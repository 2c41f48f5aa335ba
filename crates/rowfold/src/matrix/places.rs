//! Where a sampled product has entries, in any of the formats that it takes.

use super::{AnyView, Csr, CsrView, Pattern, Validation};
use crate::{Device, Error, Index, IndexBase, Offset, Result, Value};
use rowfold_core::backend::{Format, RawPlaces};
use rowfold_core::raw::Address;
use std::marker::PhantomData;

/// Borrowed index arrays in CSR, CSC, COO, interleaved COO or ELL form. Entries may be in any order, and repeat.
///
/// The constructors check only lengths. The indices are checked by each call that uses them.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    device: &'a Device,
    raw: RawPlaces,
    arrays: PhantomData<&'a [u8]>,
}

impl<'a> Places<'a> {
    /// `outer` and `indices` have the lengths that the format gives to `entries`, and `O` settles the index type.
    fn on_host<O: Offset<I>, I: Index>(
        format: Format,
        (rows, cols): (usize, usize),
        entries: usize,
        (outer, indices): (&'a [O], &'a [I]),
    ) -> Self {
        let (outer, indices) = (Address::of(outer.as_ptr()), Address::of(indices.as_ptr()));
        let (index_type, base) = (O::TYPE, IndexBase::Zero);
        let raw = RawPlaces { format, rows, cols, entries, index_type, base, outer, indices, checked: false };
        Self { device: Device::all_threads(), raw, arrays: PhantomData }
    }

    /// Compressed columns: one more offset than there are columns, and the row of each entry.
    pub fn csc<O: Offset<I>, I: Index>(shape: (usize, usize), offsets: &'a [O], rows: &'a [I]) -> Result<Self> {
        let (given, cols) = (offsets.len(), shape.1);
        if given.checked_sub(1) != Some(cols) {
            return Err(Error::Argument(format!(
                "S has {given} offsets, but its {cols} columns need {}",
                cols as u128 + 1
            )));
        }
        Ok(Self::on_host(Format::Csc, shape, rows.len(), (offsets, rows)))
    }

    /// The row and the column of each entry.
    pub fn coo<I: Offset<I>>(shape: (usize, usize), rows: &'a [I], columns: &'a [I]) -> Result<Self> {
        if rows.len() != columns.len() {
            return Err(Error::Argument(format!("S has {} row indices, but {} columns", rows.len(), columns.len())));
        }
        Ok(Self::on_host(Format::Coo, shape, rows.len(), (rows, columns)))
    }

    /// Each entry's `[row, column]`.
    pub fn interleaved_coo<I: Offset<I>>(shape: (usize, usize), pairs: &'a [[I; 2]]) -> Self {
        Self::on_host::<I, I>(Format::InterleavedCoo, shape, pairs.len(), (&[], pairs.as_flattened()))
    }

    /// The first column of every row, then the second of every row, and so on. A column of −1 is padding.
    pub fn ell<I: Offset<I>>(shape: (usize, usize), columns: &'a [I]) -> Self {
        Self::on_host::<I, I>(Format::Ell, shape, columns.len(), (&[], columns))
    }

    /// Index arrays in a device's memory.
    ///
    /// # Safety
    /// The arrays are on `device`, as `raw` describes them, and ready in the order of its queue. They stay valid and
    /// unchanged for `'a` and until the work queued through this view has run.
    pub unsafe fn from_device(device: &'a Device, raw: RawPlaces) -> Self {
        Self { device, raw, arrays: PhantomData }
    }

    /// The places of a matrix as it is stored.
    pub(crate) fn of(view: AnyView<'a>) -> Self {
        let raw = RawPlaces { checked: view.validation != Validation::Unchecked, ..RawPlaces::csr(&view.raw.pattern) };
        Self { device: view.device, raw, arrays: PhantomData }
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.device
    }

    pub(crate) fn raw(&self) -> RawPlaces {
        self.raw
    }

    /// The same arrays, read as counting from `base`.
    pub fn with_base(mut self, base: IndexBase) -> Self {
        self.raw.checked &= base == self.raw.base;
        self.raw.base = base;
        self
    }

    /// The number of values that go with these places.
    pub fn entries(&self) -> usize {
        self.raw.entries
    }
}

/// What can stand for S: a [`Pattern`], a [`Csr`], a [`CsrView`], [`Places`], or a reference to one of them.
pub trait AsPlaces {
    /// The index arrays.
    fn places(&self) -> Places<'_>;
}

impl AsPlaces for Places<'_> {
    fn places(&self) -> Places<'_> {
        *self
    }
}

impl<O: Offset<I>, I: Index> AsPlaces for Pattern<O, I> {
    fn places(&self) -> Places<'_> {
        Places::of(self.erased.view())
    }
}

impl<T: Value, O: Offset<I>, I: Index> AsPlaces for CsrView<'_, T, O, I> {
    fn places(&self) -> Places<'_> {
        Places::of(self.erased)
    }
}

impl<T: Value, O: Offset<I>, I: Index> AsPlaces for Csr<T, O, I> {
    fn places(&self) -> Places<'_> {
        Places::of(self.erased.view())
    }
}

impl<S: AsPlaces> AsPlaces for &S {
    fn places(&self) -> Places<'_> {
        S::places(self)
    }
}
