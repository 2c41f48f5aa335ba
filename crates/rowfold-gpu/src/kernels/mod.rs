//! Pieces that the kernels of every operation are built from. Each layer uses only those before it:
//! [`value`], [`semiring`], [`matrix`] and [`fault`] for one thread; [`warp`]; [`block`] and [`radix_rank`]; and
//! [`grid`] and [`scan`] for the whole card.

pub mod block;
pub mod fault;
pub mod grid;
pub mod invalidate;
pub mod matrix;
pub mod radix_rank;
pub mod scan;
pub mod semiring;
pub mod tuning;
pub mod value;
pub mod warp;
