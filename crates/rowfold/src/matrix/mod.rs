//! Checked matrices: owned ones, borrowed ones, and their patterns.

mod csr;
mod memory;
mod pattern;
mod stored;
mod triplets;
mod view;

pub use csr::Csr;
pub(crate) use memory::{adopt, check_on_host, transfer};
pub use pattern::Pattern;
pub(crate) use stored::{Borrowed, PatternId, Stored, StoredPattern};
pub use triplets::Triplets;
pub use view::{CsrView, Operand, transpose};
