//! The operations with types known only at run time, for bindings that bring their own arrays, streams and allocators.
//! The typed API is a thin cover over this one.
//!
//! Only the step from addresses to views is `unsafe`:
//!
//! 1. Borrow each matrix as an [`AnyView`]. Its index arrays may hold anything: they are checked when they are used.
//! 2. State a [`Product`], [`Sum`] or [`Galerkin`] product of views, and check it with [`AnyOperation::new`].
//! 3. Then:
//!
//! | To | Use |
//! | --- | --- |
//! | compute the result | [`AnyOperation::run`], with an [`Allocator`] |
//! | get wider offsets if it needs them | [`Indexing::on_overflow`] |
//! | be sure that integers are exact | [`AnyOperation::run_exact`] |
//! | learn its size | [`AnyOperation::size`] |
//! | compute it in two phases | [`AnyOperation::count`], then [`Analysis::fill`] as often as you like |
//! | compute it again from new values | [`AnyPlan`] |
//!
//! [`SortedCoo`] makes a view of coordinates. [`AnySampled`] and [`sample`] are the sampled product, and [`DenseCall`]
//! counts and converts dense matrices.
//!
//! ```
//! use rowfold::raw::{AnyOperation, AnyView, ArrayRef, DeviceAllocator, Product};
//! use rowfold::{Csr, IndexBase};
//!
//! let (offsets, columns) = (ArrayRef::of_indices(&[0, 1, 2]), ArrayRef::of_indices(&[1, 0]));
//! let a = AnyView::new("A", (2, 2), IndexBase::Zero, offsets, columns)?.with_values(ArrayRef::of_values(&[2.0, 3.0]))?;
//! let c = AnyOperation::new(Product::new(a, a))?.run(&mut DeviceAllocator)?;
//! assert_eq!(Csr::<f64>::try_from(c)?.values()?, [6.0, 6.0]);
//! # Ok::<(), rowfold::Error>(())
//! ```

pub use crate::matrix::{Allocator, DeviceAllocator, Indexing, Target};
pub use crate::matrix::{AnyCsr, AnyDenseView, AnyPattern, AnyView, Outline, RowOrder, SortedCoo};
pub use crate::matrix::{Array, ArrayMut, ArrayRef, DataType};
pub use crate::ops::{Analysis, AnyOperation, Formula, Galerkin, IntegerType, Product, Role, Scaled, Sum};
pub use crate::ops::{AnySampled, DenseCall, NonzerosAnalysis, check_sampling, exact, sample};
pub use crate::plan::AnyPlan;
pub use rowfold_core::backend::{Backend, Buffer, IndexArray, Memory};
pub use rowfold_core::backend::{Batches, Format, RawFactor, RawPlaces, Sampling, Selection};
pub use rowfold_core::backend::{SparseEntries, SparseLayout, Total};
pub use rowfold_core::raw::*;
pub use rowfold_core::{RawDense, with_element_type, with_index_types, with_value_type};
