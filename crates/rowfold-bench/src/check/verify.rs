//! Checks a result on the host against its operands alone.

use super::{Host, is_rounding};
use rayon::prelude::*;
use rowfold_core::backend::Selection;
use rowfold_core::reference::{self, Row};
use rowfold_core::{Complex64, Value, with_value_type};

/// How many random rows are compared with the serial reference, besides the first, the last and the longest.
const SAMPLED_ROWS: usize = 64;

/// The entries of each row that [`Formula::Top`] keeps.
pub const TOP: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// A·B
    Product,
    /// A + B
    Sum,
    /// A·B masked by A, where all values are 1
    Triangles,
    /// The largest entries in each row of A·B
    Top,
}

/// Every row must be sorted, and sampled rows must have the reference's bits. Every row of a whole result must give
/// the right C·x for a random x, and every count of triangles must be right.
pub fn verify(formula: Formula, a: Host, b: Host, c: Host) -> Option<String> {
    structure_fault(a, b, c)
        .or_else(|| match formula {
            Formula::Product | Formula::Sum => image_fault(formula, a, b, c),
            Formula::Triangles => count_fault(a, b, c),
            Formula::Top => None,
        })
        .or_else(|| with_value_type!(c.raw.value_type, T => sample_fault::<T>(formula, a, b, c)))
}

fn structure_fault(a: Host, b: Host, c: Host) -> Option<String> {
    let pattern = c.raw.pattern;
    if (pattern.rows, pattern.cols) != (a.rows(), b.raw.pattern.cols) {
        return Some(format!("the shape is {} × {}", pattern.rows, pattern.cols));
    }
    let malformed = |&row: &usize| {
        let (positions, mut least) = (c.positions(row), 0);
        let ascends = |position| {
            let column = c.column(position);
            (std::mem::replace(&mut least, column.wrapping_add(1))..pattern.cols).contains(&column)
        };
        positions.start > positions.end || positions.end > pattern.entries || !positions.into_iter().all(ascends)
    };
    (0..c.rows()).into_par_iter().find_first(malformed).map(|row| format!("row {row} is malformed or unsorted"))
}

/// An element of a vector, with the sum of the magnitudes of the terms that made it.
type Bounded = (Complex64, f64);

fn dot(matrix: Host, row: usize, x: impl Fn(usize) -> Bounded) -> Bounded {
    matrix.row(row).fold((Complex64::ZERO, 0.0), |(sum, bound), (column, value)| {
        let (x, x_bound) = x(column);
        (sum + value * x, bound + value.l1_norm() * x_bound)
    })
}

fn image_fault(formula: Formula, a: Host, b: Host, c: Host) -> Option<String> {
    // A hash of the column, so that a wide result costs no random reads.
    let x = |column| {
        let x = 0.5 + fastrand::Rng::with_seed(column as u64).f64();
        (x.into(), x)
    };
    let bx: Vec<Bounded> = (0..b.rows()).into_par_iter().map(|row| dot(b, row, x)).collect();
    let is_off = |&row: &usize| {
        let (expected, bound) = match formula {
            Formula::Sum => {
                let (ax, bound) = dot(a, row, x);
                (ax + bx[row].0, bound + bx[row].1)
            }
            _ => dot(a, row, |k| bx[k]),
        };
        !is_rounding(dot(c, row, x).0 - expected, bound, c.raw.value_type)
    };
    (0..c.rows()).into_par_iter().find_first(is_off).map(|row| format!("row {row} of C·x is off"))
}

fn count_fault(a: Host, b: Host, c: Host) -> Option<String> {
    let is_off = |paths: &mut Vec<u32>, row: usize| {
        // Only the places of the mask are cleared, since no other is read.
        a.row(row).for_each(|(j, _)| paths[j] = 0);
        a.row(row).flat_map(|(k, _)| b.row(k)).for_each(|(j, _)| paths[j] = paths[j].wrapping_add(1));
        let expected = a.row(row).filter(|&(j, _)| paths[j] > 0).map(|(j, _)| (j, f64::from(paths[j]).into()));
        (!expected.eq(c.row(row))).then(|| format!("row {row} has a wrong count"))
    };
    (0..c.rows()).into_par_iter().map_init(|| vec![0; c.raw.pattern.cols], is_off).find_map_first(|fault| fault)
}

fn sample_fault<T: Value>(formula: Formula, a: Host, b: Host, c: Host) -> Option<String> {
    fn typed<T: Value>(matrix: &Host, row: usize) -> impl Iterator<Item = (usize, T)> {
        matrix.row(row).map(|(column, value)| (column, T::from_complex64(value)))
    }
    let longest = (0..a.rows()).into_par_iter().max_by_key(|&row| a.positions(row).len())?;
    let mut random = fastrand::Rng::with_seed(1);
    let sampled = std::iter::repeat_with(|| random.usize(..a.rows())).take(SAMPLED_ROWS);
    let rows: Vec<_> = sampled.chain([0, a.rows() - 1, longest]).collect();
    let differs = |&row: &usize| {
        let alone = |row: Row<T>| reference::Matrix { cols: c.raw.pattern.cols, rows: vec![row] };
        let row_of = |matrix| alone(typed(matrix, row).collect());
        let product = || alone(reference::product_row(&typed(&a, row).collect::<Vec<_>>(), |k| typed(&b, k)));
        let mut expected = match formula {
            Formula::Product => product(),
            Formula::Sum => reference::sum(T::ONE, &row_of(&a), T::ONE, &row_of(&b)),
            Formula::Triangles => product().inside(&row_of(&a)),
            Formula::Top => product().select(Selection { above: None, top_k: Some(TOP) }),
        };
        let expected = expected.rows.remove(0);
        let same = |((j, x), (k, y)): ((usize, T), (usize, T))| j == k && x.same_bits(y);
        expected.len() != c.positions(row).len() || !expected.into_iter().zip(typed(&c, row)).all(same)
    };
    rows.into_par_iter().find_first(differs).map(|row| format!("row {row} differs from the serial reference"))
}
