//! cuSPARSE's dense count and conversion, for f32.

use super::api::{BASE_ZERO, Choice, INDEX_32, ORDER_COLUMN, ORDER_ROW, Opaque, names_of};
use super::memory::{Arena, Output, array, wait};
use super::{Cusparse, finish, parts};
use crate::dense::{Spec, Task, Work};
use crate::timing::{self, Measurement};
use anyhow::Result;
use rowfold::Device;
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use rowfold_core::{IndexBase, IndexType, ValueType};
use std::ptr::null_mut;

const DIRECTION_ROW: Choice = 0;
const DIRECTION_COLUMN: Choice = 1;
const DENSE_TO_SPARSE_DEFAULT: Choice = 0;

impl Cusparse {
    /// Times a case, and checks its last result.
    ///
    /// # Safety
    /// The work was loaded for `device`, which is the first GPU.
    pub unsafe fn measure_dense(&self, device: &Device, work: &Work) -> Result<Measurement> {
        self.pool.enter()?;
        let mut arena = Arena::default();
        let measurement = if work.spec.task == Task::Csr {
            let (ms, c) = timing::median(work.runs, || self.compress(work))?;
            // SAFETY: the result is on the first GPU, and has these types.
            unsafe { work.check_unsorted(ms, device, &c.raw) }
        } else {
            let counts = Address::of(arena.take(4 * work.spec.shape.0.max(work.spec.shape.1))?);
            let (ms, total) = timing::median(work.runs, || self.count(work, counts))?;
            // SAFETY: there is room for counts in either direction.
            unsafe { work.check_counts(ms, device, counts, total) }
        };
        Ok(Measurement { version: Some(self.version.clone()), ..measurement? })
    }

    /// cuSPARSE counts column-major matrices only, so a row-major one goes in as its transpose. It has no total
    /// without counts, and gets one soonest from the direction that has more of them.
    fn count(&self, work: &Work, counts: Address) -> Result<usize> {
        let (&Self { ref api, handle, general, .. }, Spec { shape: (rows, cols), row_major, task }) = (self, work.spec);
        let by_row = if task == Task::Total { rows > cols || (rows == cols && !row_major) } else { task == Task::Rows };
        let direction = if by_row == row_major { DIRECTION_COLUMN } else { DIRECTION_ROW };
        let (m, n) = if row_major { (cols as i32, rows as i32) } else { (rows as i32, cols as i32) };
        let mut total = 0;
        // SAFETY: the elements and the counts are on the first GPU, and have room for this shape.
        unsafe {
            api.dense_count(handle, direction, m, n, general, array(work.address()), m, array(counts), &mut total)
        }?;
        wait()?;
        Ok(usize::try_from(total)?)
    }

    fn compress(&self, work: &Work) -> Result<Output> {
        let (&Self { ref api, handle, .. }, Spec { shape: (rows, cols), row_major, .. }) = (self, work.spec);
        let (index_type, base, none) = (IndexType::I32, IndexBase::Zero, Address::NULL);
        let pattern = RawPattern { rows, cols, entries: 0, index_type, base, offsets: none, columns: none };
        let mut c = Output::new(rows, cols, &RawCsr { pattern, value_type: ValueType::F32, values: none })?;
        let (mut rows, mut cols, mut entries, mut bytes) = (rows as i64, cols as i64, 0, 0);
        let (leading, order) = if row_major { (cols, ORDER_ROW) } else { (rows, ORDER_COLUMN) };
        let (mut dense, mut sparse): (Opaque, Opaque) = (null_mut(), null_mut());
        let (mut scratch, real, offsets) = (Arena::default(), names_of(ValueType::F32).0, parts(&c.raw).2);
        let (null, algorithm) = (null_mut(), DENSE_TO_SPARSE_DEFAULT);
        // SAFETY: the elements are on the first GPU, and the other arrays have the sizes that cuSPARSE asks for.
        unsafe {
            api.create_dense_matrix(&mut dense, rows, cols, leading, array(work.address()), real, order)?;
            api.create_csr(&mut sparse, rows, cols, 0, offsets, null, null, INDEX_32, INDEX_32, BASE_ZERO, real)?;
            api.compress_bytes(handle, dense, sparse, algorithm, &mut bytes)?;
            let buffer = scratch.take(bytes)?;
            api.compress_count(handle, dense, sparse, algorithm, buffer)?;
            api.size(sparse, &mut rows, &mut cols, &mut entries)?;
            c.make_room(usize::try_from(entries)?)?;
            let (_, values, _, columns) = parts(&c.raw);
            api.set_pointers(sparse, offsets, columns, values)?;
            api.compress_fill(handle, dense, sparse, algorithm, buffer)?;
            api.destroy_sparse(sparse)?;
            api.destroy_dense_matrix(dense)?;
        }
        finish(c, scratch)
    }
}
