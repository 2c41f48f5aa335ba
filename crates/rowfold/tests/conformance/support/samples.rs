//! Seeded matrices of many shapes, free of value and index types until they are used.

use fastrand::Rng;
use rowfold::reference::Matrix;
use rowfold::{Complex64, Csr, Device, Index, IndexBase, Offset, Op, Value};

/// How a matrix's entries are laid out.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// The same few diagonals in every row.
    Stencil,
    /// A full band, in groups of three equal rows as finite elements give.
    Banded,
    /// Up to this many entries a row, anywhere.
    Uniform(usize),
    /// Row lengths and columns with heavy tails.
    PowerLaw,
    /// Short rows, and a few with up to this many entries.
    DenseRows(usize),
    /// Mostly empty rows.
    Hollow,
    /// Runs of neighbouring columns around a few centres, which include both edges.
    Clustered,
}

/// The columns of each row, as stored.
#[derive(Clone, Debug)]
pub struct Sample {
    pub cols: usize,
    pub rows: Vec<Vec<usize>>,
    pub base: IndexBase,
    /// Decides the values.
    pub seed: u64,
}

pub fn any_base(rng: &mut Rng) -> IndexBase {
    if rng.bool() { IndexBase::Zero } else { IndexBase::One }
}

impl Layout {
    pub fn any(rng: &mut Rng) -> Self {
        let (short, long) = (Self::Uniform(rng.usize(1..10)), Self::Uniform(rng.usize(10..40)));
        let all = [
            Self::Stencil,
            Self::Banded,
            short,
            long,
            Self::PowerLaw,
            Self::DenseRows(700),
            Self::Hollow,
            Self::Clustered,
        ];
        all[rng.usize(..all.len())]
    }
}

impl Sample {
    /// A matrix with sorted rows.
    pub fn new(rng: &mut Rng, layout: Layout, rows: usize, cols: usize) -> Self {
        let diagonals: Vec<_> = (0..rng.usize(1..12)).map(|_| rng.usize(..cols.min(60))).collect();
        let centres = [0, rng.usize(..cols), rng.usize(..cols), cols.saturating_sub(20)];
        let band = rng.usize(1..40);
        let row = |i: usize| {
            let anywhere = |rng: &mut Rng, len| (0..len).map(|_| rng.usize(..cols)).collect();
            let mut row: Vec<usize> = match layout {
                Layout::Stencil => diagonals.iter().filter_map(|diagonal| (i + diagonal).checked_sub(20)).collect(),
                Layout::Banded => (i / 3 * 3..i / 3 * 3 + band).collect(),
                Layout::Uniform(most) => {
                    let len = rng.usize(..=most);
                    anywhere(rng, len)
                }
                Layout::PowerLaw => {
                    let len = (1.5 / (rng.f64() + 0.004)) as usize;
                    (0..len).map(|_| (rng.f64().powi(3) * cols as f64) as usize).collect()
                }
                Layout::DenseRows(most) if i == rows / 2 || rng.usize(..rows) < 2 => {
                    let step = cols.div_ceil(most);
                    (0..most).map(|k| k * step).collect()
                }
                Layout::DenseRows(_) => anywhere(rng, 2),
                Layout::Hollow if rng.usize(..12) == 0 => anywhere(rng, 5),
                Layout::Hollow => Vec::new(),
                Layout::Clustered => (0..rng.usize(..24)).map(|_| centres[rng.usize(..4)] + rng.usize(..20)).collect(),
            };
            row.retain(|&column| column < cols);
            row.sort_unstable();
            row.dedup();
            row
        };
        Self { cols, rows: (0..rows).map(row).collect(), base: any_base(rng), seed: rng.u64(..) }
    }

    /// Shuffles some rows, and repeats some of their columns.
    pub fn disordered(mut self, rng: &mut Rng) -> Self {
        let most_repeats = rng.usize(..4);
        for row in self.rows.iter_mut().filter(|row| !row.is_empty()) {
            if rng.usize(..3) > 0 {
                for _ in 0..rng.usize(..=most_repeats) {
                    row.push(row[rng.usize(..row.len())]);
                }
                rng.shuffle(row);
            }
        }
        self
    }

    /// The matrix that `op` turns into one with this pattern.
    pub fn stored_for(self, op: Op) -> Self {
        if op == Op::Plain {
            return self;
        }
        let mut rows = vec![Vec::new(); self.cols];
        self.places().for_each(|(i, j)| rows[j].push(i));
        Self { cols: self.rows.len(), rows, ..self }
    }

    /// The same pattern with other values.
    pub fn revalued(&self) -> Self {
        Self { seed: self.seed.wrapping_add(1), ..self.clone() }
    }

    /// The row and column of each entry.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |&j| (i, j)))
    }

    /// Values over several orders of magnitude, so that any change in the order of a sum changes its bits.
    /// One seed in four mixes in zeros, subnormals, infinities and NaN.
    pub fn values<T: Value>(&self) -> Vec<T> {
        const SPECIAL: [f64; 10] =
            [0.0, -0.0, 1e-310, -1e-41, 1e-160, 1e-21, 1e38, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let mut rng = Rng::with_seed(self.seed);
        let mut part = || match rng.usize(..80) {
            special if special < SPECIAL.len() && self.seed.is_multiple_of(4) => SPECIAL[special],
            _ => (rng.f64() - 0.5) * f64::from(1 << rng.u32(..12)),
        };
        self.places().map(|_| T::from_complex64(Complex64::new(part(), part()))).collect()
    }

    pub fn model<T: Value>(&self) -> Matrix<T> {
        let triplets = self.places().zip(self.values()).map(|((i, j), value)| (i, j, value));
        Matrix::from_triplets(self.rows.len(), self.cols, triplets)
    }

    pub fn on<T: Value, O: Offset<I>, I: Index>(&self, device: &Device) -> Csr<T, O, I> {
        let base = self.base.get();
        let mut offsets = vec![O::from_usize(base)];
        for row in &self.rows {
            offsets.push(O::from_usize(offsets[offsets.len() - 1].to_usize() + row.len()));
        }
        let columns = self.places().map(|(_, j)| I::from_usize(j + base)).collect();
        Csr::new_on(device, (self.rows.len(), self.cols), self.base, offsets, columns, self.values()).unwrap()
    }
}
