//! CubeCL as a compiler only: from a `#[cube]` function and its arguments to CUDA or HIP source.
//!
//! Kernels are not generic over the matrix types. `usize` is as wide as the offsets, and [`Column`] and [`Value`]
//! are settled when the source is generated, so Rust compiles each kernel once.
//!
//! Traps in CubeCL 0.11.4:
//! - `let x = if comptime_flag { a } else { b }` aliases `a` or `b`; if that is mutable, `x` changes with it.
//! - `let mut x = CONSTANT` stays a compile-time value; write `CONSTANT.runtime()`.
//! - `gpu_asm!` passes a mutable variable by address, and is rejected for HIP.
//! - For CUDA, `fetch_add`, `fetch_min` and `fetch_max` of a `usize` panic; use `u32` or `u64`.
//! - A constant −0 is written as +0, and adding a constant +0 is dropped.
//! - `a * b + c` is fused whatever the compiler's flags, so spell floating-point arithmetic with `fma` alone.

mod argument;
mod atomics;
mod launch;
mod pointer;
mod source;

pub(crate) use argument::{Argument, kernel_struct};
pub use launch::{Arguments, Grid, Hints, Launch};
pub(crate) use launch::{launch, nest, spread};
pub use pointer::{Ptr, shared_memory};
pub use source::{Column, Declaration, Real, Types, Value, block_threads, is_complex, semiring, target};

/// The stack that generating a kernel's source needs: CubeCL recurses through nested control flow.
pub const STACK_BYTES: usize = 64 << 20;
