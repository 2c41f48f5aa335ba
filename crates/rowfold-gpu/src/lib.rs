//! Rowfold's GPU back end: kernels written once in Rust, and compiled for a card when they are first needed.
//!
//! Programs use the `rowfold` crate. [`Gpu`] implements the traits of [`rowfold_core::backend`].

mod arrays;
mod cache;
mod gpu;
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

pub use gpu::{Gpu, Timing, Usage, devices};
pub use rowfold_driver::{DeviceInfo, Dialect, Hardware, Target};
pub use tuning::Tuning;
