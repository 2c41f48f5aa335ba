//! Guesses the size of a product, for far less than it costs to compute.

use rowfold::{Csr, CsrView, Index, IndexBase, Offset, Op, Result, Value, product};

/// The rows of op(A) whose part of the result is counted.
const SAMPLED_ROWS: usize = 256;

/// The multiplications in op(A)·op(B): the sum, over the inner index, of the entries that have it on each side.
///
/// That is the chance that two random entries meet, times all pairs. So a sample from each side is enough, and its
/// size need only grow with the square root of the entries.
pub fn products<T: Value, O: Offset<I>, I: Index>(a: (CsrView<T, O, I>, Op), b: (CsrView<T, O, I>, Op)) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let pairs = a.0.entries() as f64 * b.0.entries() as f64;
    if pairs == 0.0 {
        return Ok(0.0);
    }
    let count = 16 * a.0.entries().max(b.0.entries()).isqrt();
    let mut sample = |matrix: CsrView<T, O, I>, inner_is_row: bool| -> Result<Vec<usize>> {
        let (offsets, columns) = (matrix.offsets()?, matrix.columns()?);
        let row = |entry| offsets.partition_point(|offset| offset.to_usize() <= entry) - 1;
        let inner = |entry: usize| if inner_is_row { row(entry) } else { columns[entry].to_usize() };
        let mut entries: Vec<_> = (0..count).map(|_| random.usize(..columns.len())).collect();
        entries.sort_unstable();
        entries.iter_mut().for_each(|entry| *entry = inner(*entry));
        entries.sort_unstable();
        Ok(entries)
    };
    let (left, right) = (sample(a.0, a.1 != Op::Plain)?, sample(b.0, b.1 == Op::Plain)?);
    let matches = |&inner: &usize| right.partition_point(|&k| k <= inner) - right.partition_point(|&k| k < inner);
    Ok(pairs * left.iter().map(matches).sum::<usize>() as f64 / (count as f64).powi(2))
}

/// The result's entries for each multiplication, as counted on evenly spaced rows of op(A).
pub fn entries_per_product<T: Value, O: Offset<I>, I: Index>(
    (a, a_op): (CsrView<T, O, I>, Op),
    (b, b_op): (CsrView<T, O, I>, Op),
) -> Result<f64> {
    let (rows, inner) = a.op(a_op).shape();
    // An odd step does not keep to one face of a grid, and an eighth of the rows bounds the cost when they are few.
    let step = (rows / SAMPLED_ROWS).max(8) | 1;
    let (mut offsets, mut columns) = (vec![O::from_usize(0)], Vec::new());
    let transposed = if a_op == Op::Plain { None } else { Some(a.op(a_op).to_csr()?) };
    let a = transposed.as_ref().map_or(a, Csr::view);
    for ends in a.offsets()?.windows(2).step_by(step) {
        columns.extend_from_slice(&a.columns()?[ends[0].to_usize()..ends[1].to_usize()]);
        offsets.push(O::from_usize(columns.len()));
    }
    let values = vec![T::ONE; columns.len()];
    let sample = Csr::new_on(a.device(), (offsets.len() - 1, inner), IndexBase::Zero, offsets, columns, values)?;
    let size = product(&sample, b.op(b_op)).count()?;
    Ok(size.entries as f64 / size.products.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rowfold::Device;
    use rowfold::generate::{Neighbours, rmat, stencil};

    #[test]
    fn guesses_are_near_the_true_counts_for_each_transpose() {
        let cpu = Device::cpu();
        let matrices: [Csr<f64>; 2] = [rmat(&cpu, 12, 8, 1).unwrap(), stencil(&cpu, [16; 3], Neighbours::All).unwrap()];
        for matrix in &matrices {
            for ops in [[Op::Plain; 2], [Op::Plain, Op::Transpose], [Op::Transpose, Op::Plain], [Op::Transpose; 2]] {
                let [a, b] = ops.map(|op| (matrix.view(), op));
                let size = product(matrix.op(ops[0]), matrix.op(ops[1])).count().unwrap();
                let guess = products(a, b).unwrap();
                let ratios =
                    [guess / size.products as f64, guess * entries_per_product(a, b).unwrap() / size.entries as f64];
                assert!(ratios.iter().all(|ratio| (0.6..1.6).contains(ratio)), "{ops:?}: {ratios:?}");
            }
        }
    }
}
