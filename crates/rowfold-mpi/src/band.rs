//! Rows that one rank holds, on the host.

use crate::Result;
use crate::array::Array;
use crate::spans::Spans;
use rowfold::raw::{self, Address, AnyPattern, DataType};
use rowfold::{CsrView, Device, Index, IndexBase, Offset, Op, Value};
use std::ops::Range;
use std::sync::Arc;

/// Offsets from 0, and columns below `cols` that strictly ascend in each row. Every maker of one keeps to that, and
/// the back ends rely on it. Clones share the arrays.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub cols: usize,
    pub offsets: Arc<Array<i64>>,
    pub columns: Arc<Array<i64>>,
}

impl Pattern {
    pub fn new(cols: usize, offsets: Array<i64>, columns: Array<i64>) -> Self {
        Self { cols, offsets: Arc::new(offsets), columns: Arc::new(columns) }
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The columns of neighbouring rows.
    #[inline]
    pub fn columns_of(&self, rows: Range<usize>) -> &[i64] {
        &self.columns[self.offsets[rows.start] as usize..self.offsets[rows.end] as usize]
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.offsets, &other.offsets) && Arc::ptr_eq(&self.columns, &other.columns)
    }

    /// Some of the rows.
    pub fn pick(&self, rows: &Spans) -> Result<Self> {
        if rows.count() == self.rows() { Ok(self.clone()) } else { self.renumbered(rows, self.cols, |column| column) }
    }

    /// Some of the rows, with new numbers below `cols` for their columns. `number` keeps their order.
    pub fn renumbered(&self, rows: &Spans, cols: usize, number: impl Fn(i64) -> i64) -> Result<Self> {
        let mut offsets = Array::with_capacity(rows.count() + 1)?;
        let mut columns = Array::with_capacity(rows.ranges().map(|rows| self.columns_of(rows).len()).sum())?;
        offsets.push(0);
        for rows in rows.ranges() {
            let shift = columns.len() as i64 - self.offsets[rows.start];
            offsets.extend(self.offsets[rows.start + 1..=rows.end].iter().map(|end| end + shift));
            columns.extend(self.columns_of(rows).iter().map(|&column| number(column)));
        }
        Ok(Self::new(cols, offsets, columns))
    }

    /// The same arrays, as the library's pattern.
    ///
    /// # Safety
    /// The result is used only while this pattern or a clone of it lives.
    pub unsafe fn borrow_unbounded(&self) -> Result<AnyPattern> {
        let host = Device::cpu();
        // SAFETY: the arrays are canonical and never change, and the caller keeps them alive.
        unsafe {
            let array =
                |array: &[i64]| raw::Array::from_raw(&host, Address::of(array.as_ptr()), array.len(), DataType::I64);
            Ok(AnyPattern::assume_canonical(
                &host,
                self.cols,
                IndexBase::Zero,
                array(&self.offsets).into(),
                array(&self.columns),
            )?)
        }
    }

    /// A checked view, with one value for each entry, for work on the threads of `host`.
    pub fn view<'a, T: Value>(&'a self, values: &'a [T], host: &'a Device) -> Result<CsrView<'a, T, i64, i64>> {
        assert!(host.is_cpu() && values.len() == self.columns.len());
        let arrays = (self.offsets.as_ptr(), self.columns.as_ptr(), values.as_ptr());
        // SAFETY: the arrays are on the host, have these lengths, and are borrowed for 'a.
        Ok(unsafe { CsrView::from_device(host, (self.rows(), self.cols), IndexBase::Zero, values.len(), arrays) }?)
    }
}

/// A pattern with a value for each entry.
#[derive(Debug)]
pub struct Band<T> {
    pub pattern: Pattern,
    pub values: Array<T>,
}

impl<T: Value> Band<T> {
    /// A copy of any matrix, with its rows sorted and its repeats added in stored order.
    pub fn copy_of<O: Offset<I>, I: Index>(matrix: CsrView<T, O, I>) -> Result<Self> {
        if !matrix.is_canonical() {
            return Self::copy_of(matrix.op(Op::Plain).to_csr()?.view());
        }
        if !matrix.device().is_cpu() {
            return Self::copy_of(matrix.to(&Device::cpu())?.view());
        }
        let base = matrix.base().get() as i64;
        let offsets = Array::collect(matrix.offsets()?.iter().map(|&offset| offset.into() - base))?;
        let columns = Array::collect(matrix.columns()?.iter().map(|&column| column.into() - base))?;
        let values = Array::collect(matrix.values()?.iter().copied())?;
        Ok(Self { pattern: Pattern::new(matrix.shape().1, offsets, columns), values })
    }
}
