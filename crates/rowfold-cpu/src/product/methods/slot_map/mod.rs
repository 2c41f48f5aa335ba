//! Slot maps, for short rows: the count saves each product's *slot*, its index in the row of C, and a fill adds it
//! there.
//!
//! ```text
//! columns  7 9 2 7        rows of B, copied end to end
//! slots    1 2 0 1        the number of distinct columns that are less
//! ```
//!
//! Where a row of C fits a few vector registers, the map holds the set of slots of each row of B instead.
//!
//! Slots are found in vector registers, with hardly a branch that depends on the data. Structured grids repeat a few
//! *shapes* of row all over the matrix, which differ only by a shift of their columns; rows of one shape share a map.

mod count;
mod fill;
mod map;
mod queue;
#[cfg(target_arch = "x86_64")]
mod registers;
mod shapes;

pub use count::count;
pub use fill::fill;
pub use queue::{KeyQueue, QUEUED_ENTRIES, QUEUED_KEYS};
