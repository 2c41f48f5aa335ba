//! C = α·op(A)·op(B) + β·D, in the three shapes that the vendors give it.

mod described;
mod generic;
mod loose;

pub use described::Described;
pub use generic::query_or;
pub use loose::{Info, Product};

use crate::status::{Result, Status};
use rowfold::raw::Op;

/// The shape of op(matrix), which is also the shape that a matrix has if op(matrix) has this one.
fn turned(op: Op, (rows, cols): (usize, usize)) -> (usize, usize) {
    if op == Op::Plain { (rows, cols) } else { (cols, rows) }
}

fn check_some_scalar(given: [bool; 2]) -> Result {
    if given == [false; 2] { Status::InvalidPointer.because("alpha and beta are both null") } else { Ok(()) }
}
