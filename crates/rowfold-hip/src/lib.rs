//! A small stand-in for the HIP runtime, for machines without ROCm.
//!
//! Where there is an NVIDIA card, each call goes to CUDA's driver, in the card's primary context. Otherwise there is
//! one device, whose memory is the host's and whose streams finish their work at once.
//! `rowfold-interface` installs the header, `hip/hip_runtime_api.h`.
//!
//! # Safety
//! For every function: as HIP documents it.
#![allow(clippy::missing_safety_doc, reason = "the crate's documentation has it")]

mod cuda;
mod devices;
mod errors;
mod memory;
mod streams;
