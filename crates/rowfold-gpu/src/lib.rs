//! Rowfold's GPU back end: kernels written once in Rust, and the drivers that compile and run them.
//!
//! Programs use the `rowfold` crate. [`Gpu`] implements the traits of [`rowfold_core::backend`].

mod cache;
mod drivers;
mod gpu;
mod hardware;
mod jit;
mod kernels;
mod nonzeros;
mod pattern;
mod product;
mod sampled;
mod scratch;
mod sum;
#[cfg(test)]
mod testing;
mod thresholds;
mod transpose;
mod tuning;

pub use drivers::DeviceInfo;
pub use gpu::{Gpu, Timing, Usage, devices};
pub use hardware::{Dialect, Hardware, Target};
pub use tuning::Tuning;
