//! Makes A·Bᵀ cheap when the operands have far more columns than entries, as with hashed features.
//!
//! Bᵀ would need an offset for each column. Leaving out the columns that neither operand uses keeps the others in
//! their order, so the result has the same bits.

use crate::Result;
use rowfold::{Csr, Index, IndexBase, Offset, Value};

/// Copies of `a` and `b` without their unused columns, if those would cost much more than all else.
pub fn without_unused_columns<T: Value, O: Offset<I>, I: Index>(
    a: &Csr<T, O, I>,
    b: &Csr<T, O, I>,
) -> Result<Option<[Csr<T, O, I>; 2]>> {
    /// Sorting an entry costs about as much as this many offsets.
    const COLUMNS_PER_ENTRY: usize = 32;
    if a.cols() / COLUMNS_PER_ENTRY <= a.entries() + b.entries() + a.rows() + b.rows() {
        return Ok(None);
    }
    let mut used = joined(&[a.columns()?, b.columns()?])?;
    used.sort_unstable();
    used.dedup();
    let squeeze = |matrix: &Csr<T, O, I>| -> Result<_> {
        let (offsets, values) = (joined(&[matrix.offsets()?])?, joined(&[matrix.values()?])?);
        let mut columns = joined(&[matrix.columns()?])?;
        columns.iter_mut().for_each(|column| *column = I::from_usize(used.partition_point(|other| other < column)));
        Ok(Csr::new_on(matrix.device(), (matrix.rows(), used.len()), IndexBase::Zero, offsets, columns, values)?)
    };
    Ok(Some([squeeze(a)?, squeeze(b)?]))
}

fn joined<E: Copy>(parts: &[&[E]]) -> Result<Vec<E>> {
    let mut all = Vec::new();
    all.try_reserve_exact(parts.iter().map(|part| part.len()).sum())?;
    parts.iter().for_each(|part| all.extend_from_slice(part));
    Ok(all)
}
