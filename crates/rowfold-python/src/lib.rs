//! `rowfold._native`: [`rowfold::raw`] for the Python package, which alone calls it.
//!
//! Arrays come as addresses. The package checks their devices, types, lengths and alignment, and keeps them alive
//! during each call; every `unsafe` block here rests on that. What index arrays hold is checked below this layer.
//! `python/rowfold/_native.pyi` describes the arguments.

mod dense;
mod device;
mod run;
mod sparse;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::dense::{Surveyed, count_nonzeros, sample};
    #[pymodule_export]
    use crate::device::{Block, Device, address};
    #[pymodule_export]
    use crate::run::Overflow;
    #[pymodule_export]
    use crate::sparse::{Form, Prepared, inspect, size, time_in_rust};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
