//! Rowfold's CPU back end: [`Cpu`] implements the traits of [`rowfold_core::backend`].
//!
//! Programs use the `rowfold` crate. `docs/cpu.md` describes the methods.

mod device;
mod float_mode;
mod interrupt;
mod memory;
mod nonzeros;
mod pattern;
mod per_process;
mod product;
mod recycle;
mod sampled;
mod simd;
mod sum;
mod team;
#[cfg(test)]
mod tests;
mod tuning;
mod view;

pub use device::Cpu;
pub use interrupt::interruptible;
