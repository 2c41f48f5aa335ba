//! What several methods use. Nothing here knows a method, or how one is chosen.

mod bitmap;
mod compressed;
mod csc;
mod factors;
mod limits;
mod method;
mod records;
mod scratch;
mod semiring;
pub mod sums;
mod tally;
mod walk;

pub use bitmap::{BitmapScratch, ColumnBitmap};
pub use compressed::CompressedPattern;
pub use csc::CscPattern;
pub use factors::{Factors, Panel, Values};
pub use limits::{Limits, WORD_BITS};
pub use method::Method;
pub use records::{ArenaCursor, RowRecords};
pub use scratch::{ScratchLayout, ScratchSizes, ZeroedScratch};
pub use semiring::EncodedSemiring;
pub(super) use semiring::{with_each_semiring, with_semiring};
pub use tally::{Chunk, Tally};
pub use walk::Add;
