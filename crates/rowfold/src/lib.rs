//! Fast, reproducible sparse matrix products (SpGEMM), sums and sampled dense products (SDDMM) on GPUs and CPUs.
//!
//! ```
//! use rowfold::{Csr, product};
//!
//! // ⎡ 1 2 ⎤
//! // ⎣ . 3 ⎦
//! let a: Csr<f64> = Csr::new((2, 2), vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 2.0, 3.0])?;
//! let c = product(&a, &a).run()?;
//! assert_eq!(c.values()?, [1.0, 8.0, 9.0]);
//! # Ok::<(), rowfold::Error>(())
//! ```
//!
//! Build a [`Csr`] or borrow a [`CsrView`], move it to a [`Device`] if you like, and pass it to [`product`],
//! [`sum`], [`galerkin`] or [`transpose`]. A [`Plan`] refills a result from new values, and [`raw`] takes addresses and
//! run-time types. A matrix's *entries* are what it stores (its nnz), and *count* and *fill* are the symbolic and
//! numeric phases. Results have sorted rows, and the same bits on every device. `docs/rust.md` is the guide, and
//! `docs/contract.md` says exactly what a result holds.

mod device;
mod files;
pub mod generate;
mod matrix;
mod ops;
mod plan;
pub mod raw;
mod zeroed;

pub use device::{Device, DeviceInfo, devices};
pub use files::market;
pub use matrix::{AsPlaces, Coordinates, Csr, CsrView, Operand, Output, Pattern, Places, Triplets, transpose};
pub use matrix::{Dense, DenseOperand, DenseView, Order};
pub use ops::{Counted, Operation, Size, galerkin, product, sum};
pub use ops::{CountedCoordinates, CountedNonzeros, Nonzeros, Sampled, nonzeros, sampled};
pub use plan::Plan;
pub use rowfold_core::raw::Op;
pub use rowfold_core::{
    Complex, Complex32, Complex64, Error, Index, IndexBase, IndexType, Offset, PatternFault, Result, Semiring, Value,
    ValueType, reference,
};
pub use rowfold_core::{Element, ElementType, bf16, f16};
pub use rowfold_cpu::interruptible;
/// The GPU back end, for a [`Device`] with other tuning and for its usage counts.
#[cfg(feature = "gpu")]
pub use rowfold_gpu as gpu;

/// What [`product`] gives.
pub type Product<'a, T, O = i32, I = i32> = Operation<'a, raw::Product<raw::AnyView<'a>>, T, O, I>;
/// What [`sum`] gives.
pub type Sum<'a, T, O = i32, I = i32> = Operation<'a, raw::Sum<raw::AnyView<'a>>, T, O, I>;
/// What [`galerkin`] gives.
pub type Galerkin<'a, T, O = i32, I = i32> = Operation<'a, raw::Galerkin<raw::AnyView<'a>>, T, O, I>;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sampled.md")]
mod sampled_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/dense.md")]
mod dense_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
mod rust_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/graphs.md")]
mod graphs_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/contract.md")]
mod contract {}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
mod readme {}
