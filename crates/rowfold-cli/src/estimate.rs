//! Guesses what a formula costs, for far less than that.

use crate::commands::formula::Operand;
use crate::placement::{Cost, Placement};
use rowfold::raw::{Formula, Product};
use rowfold::{Csr, CsrView, Index, IndexBase, Offset, Op, Result, Value, product};

/// The steps that one multiplication costs when it is only counted.
const COUNTED_STEPS: f64 = 0.3;
/// The steps that one multiplication of complex values costs.
const COMPLEX_STEPS: f64 = 2.0;
/// The rows of op(A) whose part of the result is counted.
const SAMPLED_ROWS: usize = 256;

type View<'a, T, O, I> = Operand<CsrView<'a, T, O, I>>;

/// The cost of a formula whose operands have `operand_bytes` in all.
pub fn cost<T: Value, O: Offset<I>, I: Index>(
    formula: &Formula<View<T, O, I>>,
    operand_bytes: f64,
    counts_only: bool,
    placement: &Placement,
) -> Result<Cost> {
    let steps = match formula {
        Formula::Product(product) => return cost_of_product(product, operand_bytes, counts_only, placement),
        Formula::Sum(sum) => entries(&sum.a.matrix) + entries(&sum.b.matrix),
        // In multigrid the second product is about as dear as the first.
        Formula::Galerkin(galerkin) => 2.0 * products(galerkin.a, galerkin.p)?,
    };
    // These results are seldom larger than their operands.
    Ok(Cost { steps, copied_bytes: 2.0 * operand_bytes })
}

fn cost_of_product<T: Value, O: Offset<I>, I: Index>(
    &Product { a, b, addend, mask, selection, .. }: &Product<View<T, O, I>>,
    operand_bytes: f64,
    counts_only: bool,
    placement: &Placement,
) -> Result<Cost> {
    let (rows, cols) = (a.source.op(a.op).shape().0 as f64, b.source.op(b.op).shape().1 as f64);
    let products = products(a, b)?;
    let masked = mask.as_ref().map(entries);
    // Each place of a mask can be had as the dot product of a row and a column.
    let dot = entries(&a) / rows.max(1.0) + entries(&b) / cols.max(1.0);
    let multiplications = masked.map_or(products, |places| products.min(places * dot));
    let steps_each = match (counts_only && !selection.is_set(), T::TYPE.is_complex()) {
        (true, _) => COUNTED_STEPS,
        (false, true) => COMPLEX_STEPS,
        (false, false) => 1.0,
    };
    let mut cost = Cost { steps: steps_each * multiplications, copied_bytes: operand_bytes };
    // The result's size is dearer to guess, and can only count against a card.
    if !counts_only && placement.favours_gpu(cost) {
        // A threshold is taken to keep about as much as the operands hold.
        let passing = selection.above.map(|_| entries(&a) + entries(&b));
        let top = selection.top_k.map(|k| k as f64 * rows);
        let added = addend.map_or(0.0, |addend| entries(&addend.matrix));
        let result_entries = match [masked, passing, top].into_iter().flatten().reduce(f64::min) {
            Some(kept) => kept.min(products + added),
            None => products * entries_per_product(a, b)? + added,
        };
        cost.copied_bytes += result_entries * (size_of::<I>() + size_of::<T>()) as f64;
    }
    Ok(cost)
}

fn entries<T: Value, O: Offset<I>, I: Index>(operand: &View<T, O, I>) -> f64 {
    operand.source.entries() as f64
}

/// The multiplications in op(A)·op(B): the sum, over the inner index, of the entries that have it on each side.
///
/// That is the chance that two random entries meet, times all pairs. So a sample from each side is enough, and its
/// size need only grow with the square root of the entries.
fn products<T: Value, O: Offset<I>, I: Index>(a: View<T, O, I>, b: View<T, O, I>) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let pairs = entries(&a) * entries(&b);
    if pairs == 0.0 {
        return Ok(0.0);
    }
    let count = 16 * a.source.entries().max(b.source.entries()).isqrt();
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
    let (left, right) = (sample(a.source, a.op != Op::Plain)?, sample(b.source, b.op == Op::Plain)?);
    let matches = |&inner: &usize| right.partition_point(|&k| k <= inner) - right.partition_point(|&k| k < inner);
    Ok(pairs * left.iter().map(matches).sum::<usize>() as f64 / (count as f64).powi(2))
}

/// The result's entries for each multiplication, as counted on evenly spaced rows of op(A).
fn entries_per_product<T: Value, O: Offset<I>, I: Index>(
    Operand { source: a, op: a_op }: View<T, O, I>,
    Operand { source: b, op: b_op }: View<T, O, I>,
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
                let [a, b] = ops.map(|op| Operand { source: matrix.view(), op });
                let size = product(matrix.op(ops[0]), matrix.op(ops[1])).count().unwrap();
                let guess = products(a, b).unwrap();
                let ratios =
                    [guess / size.products as f64, guess * entries_per_product(a, b).unwrap() / size.entries as f64];
                assert!(ratios.iter().all(|ratio| (0.6..1.6).contains(ratio)), "{ops:?}: {ratios:?}");
            }
        }
    }
}
