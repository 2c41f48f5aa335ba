//! Matrices, and the arrays that they are made of.
//!
//! The types whose names start with `Any` know their value and index types at run time only, so the work behind them is
//! compiled once. The typed matrices are thin covers over them. All of them keep their addresses private to this
//! module, which guarantees that the memory is there: code outside it is safe until it calls a back end.

mod allocator;
mod any_csr;
mod any_dense;
mod any_view;
mod array;
mod coo;
mod coordinates;
mod csr;
mod dense;
mod gather_map;
mod inspect;
mod output;
mod pattern;
mod places;
mod signature;
mod target;
mod triplets;
mod view;

pub use allocator::{Allocator, DeviceAllocator, Indexing};
pub(crate) use any_csr::SortedCopy;
pub use any_csr::{AnyCsr, AnyPattern};
pub use any_dense::AnyDenseView;
pub use any_view::{AnyView, Outline};
pub(crate) use any_view::{PatternId, Validation, check_extent, new_serial};
pub use array::{Array, ArrayMut, ArrayRef, DataType};
pub(crate) use coo::is_hypersparse;
pub use coo::{RowOrder, SortedCoo};
pub use coordinates::Coordinates;
pub use csr::Csr;
pub use dense::{Dense, DenseOperand, DenseView, Order};
pub(crate) use gather_map::GatherMap;
pub(crate) use inspect::Batch;
pub use output::Output;
pub use pattern::Pattern;
pub use places::{AsPlaces, Places};
pub(crate) use signature::Signature;
pub(crate) use target::ResultType;
pub use target::Target;
pub use triplets::Triplets;
pub use view::{CsrView, Operand, transpose};
