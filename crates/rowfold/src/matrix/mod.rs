//! Checked matrices: owned ones, borrowed ones, and their patterns.

mod csr;
mod memory;
mod pattern;
mod stored;
mod triplets;
mod view;

pub use csr::Csr;
pub use pattern::Pattern;
pub(crate) use stored::{Borrowed, PatternId, Stored, StoredPattern};
pub use triplets::Triplets;
pub use view::{CsrView, Operand, transpose};
