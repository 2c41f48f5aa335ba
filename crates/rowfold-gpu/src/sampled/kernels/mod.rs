//! The kernels of the sampled product.
//!
//! Here `usize` is as narrow as the sizes of the call allow, whatever the type of the stored indices.

// Kernels spell out what CubeCL lacks, and keep compile-time conditions apart from others.
#![allow(clippy::manual_div_ceil, clippy::manual_is_multiple_of, clippy::collapsible_if)]

pub mod dots;
pub mod half;
pub mod lines;
pub mod places;
