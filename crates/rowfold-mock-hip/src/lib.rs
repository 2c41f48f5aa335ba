//! A mock of ROCm 6's HIP runtime and of hipRTC, whose one card is the emulator.
//!
//! A program that loads it as `libamdhip64.so.6` and `libhiprtc.so.6` runs the shipped libraries' GPU paths unchanged.
//! It has the calls that Rowfold and its test programs make. All work is done before its call returns, and a mistake
//! that the emulator finds ends the process with its message. It has no memory pools, which Rowfold must not use.
//!
//! With `ROWFOLD_MOCK_PAGEABLE` set, the card reaches pageable memory. Functions named `mock_…` tell a test program
//! what has happened.
//!
//! # Safety
//! For every function: as HIP documents it.
#![allow(clippy::missing_safety_doc, reason = "the crate's documentation has it")]

mod device;
mod export;
mod kernels;
mod memory;
