//! The ways in which C describes a matrix.

mod arguments;
mod dense;
mod sparse;

pub use arguments::{CsrArguments, Properties};
pub use dense::{Dense, raw_dense};
pub use sparse::{OldValues, Sparse, SparseDescriptor, Types};

use crate::arguments::Object;
use crate::status::{Result, Status};

/// An object that has nothing to hold but an address of its own.
#[derive(Default)]
pub struct Token {
    _room: u8,
}

impl Object<Token> {
    /// No call here makes a vector's descriptor, so none can be destroyed.
    pub fn refuse_vector(self) -> Result {
        self.get()?;
        Status::InvalidPointer.because("this library makes no descriptors of vectors")
    }
}
