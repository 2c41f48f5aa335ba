//! Random matrices of the kinds that the methods are made for, and their raw arrays.

use fastrand::Rng;
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use rowfold_core::reference::Matrix;
use rowfold_core::{Complex64, Index, IndexBase, IndexType, Value};

/// The columns of each row.
pub type Shape = Vec<Vec<usize>>;

/// Mostly ordinary numbers, with some zeros of both signs, infinities, and factors of subnormals.
pub fn any_value<T: Value>(rng: &mut Rng) -> T {
    let tiny = if size_of::<T>() == 4 << u8::from(T::TYPE.is_complex()) { 1e-22 } else { 1e-161 };
    let mut part = || match rng.u32(..2000) {
        0 => f64::INFINITY,
        1..40 => 0.0,
        40..80 => -0.0,
        80..280 => (rng.f64() - 0.5) * tiny,
        _ => rng.f64() - 0.5,
    };
    T::from_complex64(Complex64::new(part(), part()))
}

pub fn any_base(rng: &mut Rng) -> IndexBase {
    if rng.bool() { IndexBase::One } else { IndexBase::Zero }
}

/// How the columns of a random matrix lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scattered,
    Clustered,
    /// Scattered, in rows of very different lengths.
    Uneven,
    /// Most rows equal the one above.
    Repeated,
    /// Most rows are the one above, moved a column to the right.
    Shifted,
}

pub fn any_kind(rng: &mut Rng) -> Kind {
    rng.choice([Kind::Scattered, Kind::Clustered, Kind::Uneven, Kind::Repeated, Kind::Shifted]).unwrap()
}

/// Unsorted rows with repeats.
pub fn any_shape(rng: &mut Rng, kind: Kind, rows: usize, cols: usize) -> Shape {
    let longest = rng.choice([2, 5, 12, 40]).unwrap();
    let mut shape = Shape::new();
    for _ in 0..rows {
        let len = if kind == Kind::Uneven { longest * 8 / rng.usize(1..60) } else { rng.usize(..=longest) };
        let centre = rng.usize(..cols.max(1));
        let row = match (kind, shape.last()) {
            _ if cols == 0 => Vec::new(),
            (Kind::Clustered, _) => (0..len).map(|_| (centre + rng.usize(..50)) % cols).collect(),
            (Kind::Repeated, Some(above)) if rng.u8(..4) > 0 => above.clone(),
            (Kind::Shifted, Some(above)) if rng.u8(..16) > 0 => above.iter().map(|j| (j + 1) % cols).collect(),
            _ => (0..len).map(|_| rng.usize(..cols)).collect(),
        };
        shape.push(row);
    }
    shape
}

pub fn with_values<T: Value>(rng: &mut Rng, shape: &Shape, cols: usize) -> Matrix<T> {
    let places = shape.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |&j| (i, j)));
    Matrix::from_triplets(shape.len(), cols, places.map(|(i, j)| (i, j, any_value(rng))))
}

/// Integers of either width.
#[derive(Clone, Debug, PartialEq)]
pub enum Integers {
    I32(Vec<i32>),
    I64(Vec<i64>),
}

impl Integers {
    pub fn new(bytes: usize, values: impl IntoIterator<Item = usize>) -> Self {
        match bytes {
            4 => Self::I32(values.into_iter().map(i32::from_usize).collect()),
            _ => Self::I64(values.into_iter().map(i64::from_usize).collect()),
        }
    }

    pub fn address(&mut self) -> Address {
        match self {
            Self::I32(values) => Address::of(values.as_mut_ptr()),
            Self::I64(values) => Address::of(values.as_mut_ptr()),
        }
    }
}

/// CSR arrays with types known at run time, so that tests are compiled once for each value type.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub cols: usize,
    pub index_type: IndexType,
    pub base: IndexBase,
    pub offsets: Integers,
    pub columns: Integers,
    pub values: Vec<T>,
    pub rows: usize,
}

impl<T: Value> Stored<T> {
    pub fn new(shape: &Shape, cols: usize, values: Vec<T>, index_type: IndexType, base: IndexBase) -> Self {
        let ends = shape.iter().scan(0, |end, row| {
            *end += row.len();
            Some(*end)
        });
        let offsets = Integers::new(index_type.offset_bytes(), [0].into_iter().chain(ends).map(|end| end + base.get()));
        let columns = Integers::new(index_type.column_bytes(), shape.iter().flatten().map(|j| j + base.get()));
        Self { cols, index_type, base, offsets, columns, values, rows: shape.len() }
    }

    pub fn of(matrix: &Matrix<T>, index_type: IndexType, base: IndexBase) -> Self {
        let shape = matrix.rows.iter().map(|row| row.keys().copied().collect()).collect();
        Self::new(&shape, matrix.cols, matrix.triplets().map(|(_, _, value)| value).collect(), index_type, base)
    }

    pub fn raw(&mut self) -> RawCsr {
        let Self { rows, cols, index_type, base, .. } = *self;
        let (entries, offsets, columns) = (self.values.len(), self.offsets.address(), self.columns.address());
        let pattern = RawPattern { rows, cols, entries, index_type, base, offsets, columns };
        RawCsr { pattern, value_type: T::TYPE, values: Address::of(self.values.as_mut_ptr()) }
    }
}

/// Whether two values differ only as valgrind makes them, and `ROWFOLD_TEST_VALGRIND=1` says that it runs the tests.
/// It gives a zero the wrong sign in the fused multiply-adds of complex values.
fn is_valgrind_fault<T: Value>(actual: T, expected: T) -> bool {
    let under_valgrind = std::env::var("ROWFOLD_TEST_VALGRIND").is_ok_and(|setting| setting == "1");
    under_valgrind && T::TYPE.is_complex() && actual.plus(T::ZERO).same_bits(expected.plus(T::ZERO))
}

pub fn assert_same_bits<T: Value>(actual: &[T], expected: &[T]) {
    assert_eq!(actual.len(), expected.len());
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let is_right = actual.same_bits(*expected) || is_valgrind_fault(*actual, *expected);
        assert!(is_right, "value {at} is {actual:?}, not {expected:?}");
    }
}
