//! The descriptor of a dense matrix.

use super::sparse::check_single;
use crate::arguments::{Answer, Array, Choice, ChoiceAnswer, Integer};
use crate::enums::{DataType, Direction};
use crate::status::{Result, Status};
use rowfold::ElementType;
use rowfold::raw::{Address, RawDense};
use std::ffi::c_void;

#[derive(Clone, Copy)]
pub struct Dense {
    rows: usize,
    cols: usize,
    ld: usize,
    order: Direction,
    pub values: Address,
    pub data_type: DataType,
    pub batches: usize,
    pub batch_stride: usize,
}

impl Dense {
    pub fn new(
        sizes: [Integer; 3],
        values: Array,
        data_type: Choice<DataType>,
        order: Choice<Direction>,
    ) -> Result<Self> {
        let (rows, cols, data_type, order) = (sizes[0].size()?, sizes[1].size()?, data_type.get()?, order.get()?);
        let line = if order == Direction::Row { cols } else { rows };
        let ld = sizes[2].at_least(line.max(1), Status::InvalidSize)?;
        let values = values.require_for(rows.min(cols))?;
        Ok(Self { rows, cols, ld, order, values, data_type, batches: 1, batch_stride: 0 })
    }

    pub fn report(
        &self,
        sizes: [Answer<i64>; 3],
        values: Answer<*mut c_void>,
        data_type: ChoiceAnswer<DataType>,
        order: ChoiceAnswer<Direction>,
    ) -> Result {
        sizes.iter().zip([self.rows, self.cols, self.ld]).try_for_each(|(place, size)| place.set(size as i64))?;
        values.set(self.values.pointer())?;
        data_type.set(self.data_type)?;
        order.set(self.order)
    }

    pub fn set_values(&mut self, values: Array) -> Result {
        values.require_for(self.rows.min(self.cols)).map(|values| self.values = values)
    }

    pub fn set_batches(&mut self, count: Integer, stride: Integer) -> Result {
        let batches = count.at_least(1, Status::InvalidValue)?;
        let lines = if self.order == Direction::Row { self.rows } else { self.cols };
        let least = if batches > 1 { self.ld.saturating_mul(lines) } else { 0 };
        *self = Self { batches, batch_stride: stride.at_least(least, Status::InvalidValue)?, ..*self };
        Ok(())
    }

    pub fn check_single(&self, name: &str) -> Result {
        check_single(name, self.batches)
    }

    /// The matrix of the first batch.
    pub fn raw(&self) -> Result<RawDense> {
        Ok(raw_dense(self.values, (self.rows, self.cols), self.ld, self.order, self.data_type.element_type()?))
    }
}

/// A matrix whose rows or columns are `ld` elements apart.
pub fn raw_dense(
    address: Address,
    (rows, cols): (usize, usize),
    ld: usize,
    order: Direction,
    element_type: ElementType,
) -> RawDense {
    let (row_stride, col_stride) = if order == Direction::Row { (ld as isize, 1) } else { (1, ld as isize) };
    RawDense { address, rows, cols, row_stride, col_stride, element_type }
}
