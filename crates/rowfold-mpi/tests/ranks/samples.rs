//! Seeded matrices, which every rank makes whole for the serial reference and then keeps a band of.

use fastrand::Rng;
use rowfold::reference::Matrix;
use rowfold::{Complex64, Csr, IndexBase, Value};
use rowfold_mpi::{Distributed, Team};

/// Values of many sizes, so that another order of adding gives other bits.
pub fn value<T: Value>(random: &mut Rng) -> T {
    let mut part = || match random.u8(..20) {
        0 => 0.0,
        1 => -0.0,
        _ => (random.f64() - 0.5) * 10f64.powi(random.i32(-3..4)),
    };
    T::from_complex64(Complex64::new(part(), part()))
}

/// A matrix with up to `degree` entries a row: most near the diagonal, and in one row of `stray` anywhere.
pub fn matrix<T: Value>(random: &mut Rng, (rows, cols): (usize, usize), degree: usize, stray: u8) -> Matrix<T> {
    let mut triplets = Vec::new();
    for row in (0..rows).filter(|_| cols > 0) {
        let diagonal = (row as u128 * cols as u128 / rows as u128) as usize;
        let near = diagonal.saturating_sub(degree)..cols.min(diagonal + degree + 1);
        let span = if random.u8(..stray) == 0 { 0..cols } else { near };
        for _ in 0..random.usize(..=degree) {
            triplets.push((row, random.usize(span.clone()), value(random)));
        }
    }
    Matrix::from_triplets(rows, cols, triplets)
}

/// The matrix with its rows cut at `cuts`, one fewer than there are ranks.
pub fn cut<T: Value>(team: &Team, whole: &Matrix<T>, cuts: &[usize]) -> Distributed<T> {
    let starts = [&[0], cuts, &[whole.rows.len()]].concat();
    let rows = &whole.rows[starts[team.rank()]..starts[team.rank() + 1]];
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        columns.extend(row.keys().map(|&column| column as i64));
        values.extend(row.values());
        offsets.push(columns.len() as i64);
    }
    let band = Csr::new_on(team.device(), (rows.len(), whole.cols), IndexBase::Zero, offsets, columns, values);
    Distributed::new(team, &band.unwrap()).unwrap()
}

pub fn evenly<T: Value>(team: &Team, whole: &Matrix<T>) -> Distributed<T> {
    cut(team, whole, &(1..team.size()).map(|rank| whole.rows.len() * rank / team.size()).collect::<Vec<_>>())
}

/// The matrix cut evenly or at random, which often leaves a rank without rows.
pub fn anyhow<T: Value>(team: &Team, random: &mut Rng, whole: &Matrix<T>) -> Distributed<T> {
    if random.bool() {
        return evenly(team, whole);
    }
    let rows = whole.rows.len();
    let mut cuts: Vec<_> =
        (1..team.size()).map(|_| random.usize(..=2 * rows).saturating_sub(rows / 2).min(rows)).collect();
    cuts.sort_unstable();
    cut(team, whole, &cuts)
}

/// Asserts that the ranks' bands make up `expected`, bit for bit.
#[track_caller]
pub fn assert_same<T: Value>(actual: &Distributed<T>, expected: &Matrix<T>, case: &str) {
    let case = format!("{case}, {:?}, {:?}", T::TYPE, actual.team());
    assert_eq!(actual.shape(), (expected.rows.len(), expected.cols), "{case}");
    assert_eq!(actual.entries(), expected.triplets().count(), "{case}");
    let band = Matrix { cols: expected.cols, rows: expected.rows[actual.local_rows()].to_vec() };
    let local = actual.local().unwrap();
    assert_eq!(local.entries(), band.triplets().count(), "{case}");
    for (found, wanted) in local.triplets().unwrap().zip(band.triplets()) {
        assert!(
            (found.0, found.1) == (wanted.0, wanted.1) && found.2.same_bits(wanted.2),
            "{case}: {found:?}, {wanted:?}"
        );
    }
}
