//! The sparse product (SpGEMM), C = α·op(A)·op(B) + β·D, in the three shapes that the vendors give it.

mod csrgemm;
mod described;
mod generic;

pub use csrgemm::{Info, Product};
pub use described::Described;
pub use generic::query_or;

use crate::status::{Result, Status};
use crate::terms::GivenTerms;

fn check_some_scalar(given: GivenTerms) -> Result {
    if given.is_none() { Status::InvalidPointer.because("alpha and beta are both null") } else { Ok(()) }
}
