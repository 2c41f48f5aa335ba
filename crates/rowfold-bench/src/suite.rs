//! The cases in the cache, as `suite.py` leaves them.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The operands of one product.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    /// Holds `a.bin`, `b.bin` unless B is A, and `a.mtx` and `lower.bin` if those were asked for.
    pub folder: PathBuf,
    /// Whether B is A.
    pub squared: bool,
    /// Whether A is square and B has fewer columns than rows, as a prolongation does.
    pub coarsens: bool,
    /// The multiplications in A·B.
    pub products: u64,
    /// Set for a case of the dense operation, which has no files.
    pub dense: Option<crate::dense::Spec>,
    /// Set for a line of a sampled product.
    pub sampled: Option<crate::sampled::Spec>,
}

/// A canonical matrix from a file of the cache.
pub struct Stored {
    pub cols: usize,
    pub offsets: Vec<i32>,
    pub columns: Vec<i32>,
    pub values: Vec<f64>,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        fn array<T: bytemuck::Pod>(file: &mut File, len: usize) -> std::io::Result<Vec<T>> {
            let mut array = vec![T::zeroed(); len];
            file.read_exact(bytemuck::cast_slice_mut(&mut array))?;
            Ok(array)
        }
        let read = || -> std::io::Result<Self> {
            let file = &mut File::open(path)?;
            let sizes: Vec<usize> = array(file, 3)?;
            let (offsets, columns) = (array(file, sizes[0] + 1)?, array(file, sizes[2])?);
            Ok(Self { cols: sizes[1], offsets, columns, values: array(file, sizes[2])? })
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// A plain counting sort, which Rowfold's transpose is checked against.
    pub fn transposed(&self) -> Self {
        let mut offsets = vec![0; self.cols + 1];
        self.columns.iter().for_each(|&j| offsets[j as usize + 1] += 1);
        (0..self.cols).for_each(|j| offsets[j + 1] += offsets[j]);
        let (mut next, entries) = (offsets.clone(), self.values.len());
        let (mut columns, mut values) = (vec![0; entries], vec![0.0; entries]);
        for (i, ends) in self.offsets.windows(2).enumerate() {
            for from in ends[0] as usize..ends[1] as usize {
                let to = &mut next[self.columns[from] as usize];
                (columns[*to as usize], values[*to as usize]) = (i as i32, self.values[from]);
                *to += 1;
            }
        }
        Self { cols: self.rows(), offsets, columns, values }
    }
}
