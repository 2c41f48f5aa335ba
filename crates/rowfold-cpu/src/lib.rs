//! Rowfold's CPU back end: [`Cpu`] implements the traits of [`rowfold_core::backend`].
//!
//! Programs use the `rowfold` crate. `docs/cpu.md` describes the methods and the layout of this one.

// The operations.
mod arrays;
mod nonzeros;
mod pattern;
mod product;
mod sampled;
mod sum;
mod transpose;

// What they are built on.
mod device;
mod memory;
mod search;
mod simd;
mod threads;
mod tuning;
mod view;

#[cfg(test)]
mod tests;

pub use device::Cpu;
pub use threads::Turns;
pub use threads::interrupt::interruptible;
