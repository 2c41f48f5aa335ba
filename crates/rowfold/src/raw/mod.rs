//! The operations on addresses, with types known only at run time.
//!
//! This layer is for front ends that bring their own arrays, streams and allocators; the typed API is a thin
//! cover over it. A [`Call`] names a formula and its operands. Its methods check that the operands go together,
//! inspect those that nobody has checked, copy those that are transposed, unsorted or narrower than the result,
//! and hand the rest to the device.
//!
//! | To | Use |
//! | --- | --- |
//! | learn the result's size | [`Call::size`] |
//! | compute it into memory of your own | [`Call::count`] with [`Reuse::Once`], then [`Prepared::fill`] |
//! | compute it again from new values | [`Call::count`] with [`Reuse::Refill`], then [`Prepared::fill`] each time; [`Prepared::plan_refills`] speeds that up |
//! | tell whether arrays still hold the counted patterns | [`Prepared::matches`], or [`Prepared::fill_if_unchanged`], which spares a wait |
//! | fill with nothing kept from the count | [`Call::fill`] |
//! | get 64-bit offsets after [`Error::Overflow`](crate::Error::Overflow) | count again with a wider [`Call::index_type`] |
//!
//! ```
//! use rowfold::raw::{Address, Call, Operand, Parts, RawCsr, RawOffsets, RawPattern, Reuse};
//! use rowfold::{Device, IndexBase, IndexType, ValueType};
//!
//! let csr = |offsets: *const i32, columns: *const i32, values: *const f64, entries| RawCsr {
//!     pattern: RawPattern {
//!         rows: 2,
//!         cols: 2,
//!         entries,
//!         index_type: IndexType::I32,
//!         base: IndexBase::Zero,
//!         offsets: Address::of(offsets),
//!         columns: Address::of(columns),
//!     },
//!     value_type: ValueType::F64,
//!     values: Address::of(values),
//! };
//! let (device, offsets, columns, values) = (Device::cpu(), [0, 1, 2], [1, 0], [2.0, 3.0]);
//! let a = Operand::unchecked(&device, csr(offsets.as_ptr(), columns.as_ptr(), values.as_ptr(), 2));
//! let call = Call::product(a, a);
//!
//! let mut c_offsets = [0; 3];
//! let place = RawOffsets { address: Address::of(c_offsets.as_mut_ptr()), base: IndexBase::Zero };
//! // SAFETY: every array is on the host, has the stated length and outlives the call.
//! let mut prepared = unsafe { call.count(place, Reuse::Once) }?;
//! let (mut c_columns, mut c_values) = (vec![0; prepared.entries()], vec![0.0; prepared.entries()]);
//! let c = csr(c_offsets.as_ptr(), c_columns.as_mut_ptr(), c_values.as_mut_ptr(), prepared.entries());
//! // SAFETY: as above, and the operands have not changed.
//! unsafe { prepared.fill(&call, &c, Parts::Both) }?;
//! assert_eq!((c_columns, c_values), (vec![0, 1], vec![6.0, 6.0]));
//! # Ok::<(), rowfold::Error>(())
//! ```

mod call;
mod galerkin;
mod inputs;
mod nonzeros;
mod operand;
mod phases;
mod prepared;
mod sampled;

pub use call::{Call, Formula};
pub(crate) use call::{OPERANDS, VALUED};
pub use nonzeros::{DenseCall, Surveyed};
pub use operand::{Operand, Trust};
pub(crate) use operand::{check_extent, convert_indices, describe_indices};
pub use phases::{Reuse, Size};
pub use prepared::Prepared;
pub use rowfold_core::backend::{Backend, Buffer, CanonicalCopy, IndexArray, Memory, Patterns, Release};
pub use rowfold_core::backend::{Batches, Format, RawFactor, RawPlaces, Sampling, Selection};
pub use rowfold_core::backend::{SparseEntries, SparseLayout, Total};
pub use rowfold_core::raw::*;
pub use rowfold_core::{RawDense, with_element_type, with_index_types, with_value_type};
pub use sampled::{check_sampling, sample};
