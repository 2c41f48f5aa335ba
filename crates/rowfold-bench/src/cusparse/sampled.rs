//! cusparseSDDMM.

use super::Cusparse;
use super::api::{BASE_ZERO, Choice, INDEX_32, INDEX_64, NON_TRANSPOSE as N, ORDER_COLUMN, ORDER_ROW, names_of};
use super::memory::{Arena, array, wait};
use crate::sampled::Work;
use crate::timing::Measurement;
use anyhow::Result;
use rowfold_core::{Complex64, ElementType, Value, with_value_type};
use std::ptr::null_mut;

const REAL_F16: Choice = 2;
const SDDMM_DEFAULT: Choice = 0;

impl Cusparse {
    /// Times the product alone, after its preprocessing, and checks the result.
    ///
    /// # Safety
    /// The work was loaded for the first GPU, with offsets as wide as its columns.
    pub unsafe fn measure_sampled(&self, work: &Work) -> Result<Measurement> {
        self.pool.enter()?;
        let (&Self { ref api, handle, .. }, pattern, sum) = (self, work.s.pattern, names_of(work.s.value_type).0);
        let element = if work.x.element_type == ElementType::F16 { REAL_F16 } else { sum };
        let index = if pattern.index_type.offset_bytes() == 4 { INDEX_32 } else { INDEX_64 };
        let mut scalars = [0_u128; 2];
        with_value_type!(work.s.value_type, T => bytemuck::cast_slice_mut(&mut scalars)[0] = T::from_complex64(Complex64::ONE));
        let [one, zero] = scalars.each_ref().map(|scalar| std::ptr::from_ref(scalar).cast());
        let (mut x, mut y, mut s, mut bytes, mut scratch) = (null_mut(), null_mut(), null_mut(), 0, Arena::default());
        // SAFETY: the operands are on the first GPU, and the buffer has the size that cuSPARSE asks for.
        let measurement = unsafe {
            for (described, matrix) in [(&mut x, work.x), (&mut y, work.y)] {
                let (rows, cols) = (matrix.rows as i64, matrix.cols as i64);
                let (leading, order) = if matrix.col_stride == 1 { (cols, ORDER_ROW) } else { (rows, ORDER_COLUMN) };
                api.create_dense_matrix(described, rows, cols, leading, array(matrix.address), element, order)?;
            }
            let [rows, cols, entries] = [pattern.rows, pattern.cols, pattern.entries].map(|size| size as i64);
            let [offsets, columns, values] = [pattern.offsets, pattern.columns, work.s.values].map(array);
            api.create_csr(&mut s, rows, cols, entries, offsets, columns, values, index, index, BASE_ZERO, sum)?;
            api.sampled_bytes(handle, N, N, one, x, y, zero, s, sum, SDDMM_DEFAULT, &mut bytes)?;
            let buffer = scratch.take(bytes)?;
            api.sampled_prepare(handle, N, N, one, x, y, zero, s, sum, SDDMM_DEFAULT, buffer)?;
            let run =
                || api.sampled(handle, N, N, one, x, y, zero, s, sum, SDDMM_DEFAULT, buffer).and_then(|()| wait());
            let measurement = work.time(run);
            api.destroy_sparse(s)?;
            api.destroy_dense_matrix(x)?;
            api.destroy_dense_matrix(y)?;
            measurement?
        };
        Ok(Measurement { version: Some(self.version.clone()), ..measurement })
    }
}
