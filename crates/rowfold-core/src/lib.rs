//! Types, errors and the serial reference shared by Rowfold's back ends.
//!
//! Programs use the `rowfold` crate. This one defines what a back end must do ([`backend`]), on
//! arrays whose types are known only at run time ([`raw`]), and which bits it must produce
//! ([`value`] and [`reference`]). Erasing the types here means that each back end is compiled once,
//! however many front ends call it.

pub mod backend;
pub mod dense;
pub mod error;
pub mod index;
pub mod raw;
pub mod reference;
pub mod search;
pub mod semiring;
pub mod value;

pub use dense::{Element, ElementType, RawDense};
pub use error::{Error, PatternFault, Result};
pub use half::{bf16, f16};
pub use index::{Index, IndexBase, IndexType, Offset};
pub use num_complex::{Complex, Complex32, Complex64};
pub use semiring::Semiring;
pub use value::{RUN_LENGTH, Value, ValueType};
