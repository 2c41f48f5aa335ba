//! One file, read or written by several processes that send each other bytes.
//!
//! One process has the stream, and all of them parse or print. The entries, the errors and the written bytes are
//! those of [`Reader`](super::Reader) and [`Writer`](super::Writer).

mod pieces;
mod shares;

pub use super::print::check_integers;
pub use super::sink::Joiner;
pub use pieces::Pieces;
pub use shares::{Extent, Listed, Share, Shares};
