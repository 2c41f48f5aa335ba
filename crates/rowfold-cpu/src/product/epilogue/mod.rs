//! What turns a row of A·B into a row of C: α, β·D, the masks and the selection.
//!
//! In the count, [`length`] finds what they do to a row's length. In a fill, every method hands its rows to a
//! [`RowWriter`].

mod addend;
mod length;
mod masks;
mod scale;
mod select;
mod writer;

pub use length::{EpiloguePatterns, RowLength};
pub use masks::Masking;
pub use select::{Candidate, Selector};
pub use writer::{RowWriter, SLACK};
