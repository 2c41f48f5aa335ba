//! `rowfold._native`: [`rowfold::raw`] for the Python package, which alone calls it.
//!
//! The package checks the devices, types, lengths and alignment of its frameworks' arrays, and keeps them alive during
//! each call; every `unsafe` block here rests on that. What index arrays hold is checked below this layer.
//! `python/rowfold/_native.pyi` describes the arguments.

mod arrays;
mod dense;
mod device;
mod operands;
mod plan;
mod run;
mod sparse;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::dense::{compress, count_nonzeros, sample};
    #[pymodule_export]
    use crate::device::{Block, Device, address};
    #[pymodule_export]
    use crate::plan::Plan;
    #[pymodule_export]
    use crate::sparse::{compute, size, sum_repeats};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
