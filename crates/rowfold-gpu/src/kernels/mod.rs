//! Pieces that the kernels of every operation are built from. Each layer uses only those before it:
//! [`value`] and [`matrix`] for one thread, then [`warp`], [`block`], and [`scan`] for the whole card.

pub mod block;
pub mod matrix;
pub mod radix_rank;
pub mod scan;
pub mod semiring;
pub mod tuning;
pub mod value;
pub mod warp;
