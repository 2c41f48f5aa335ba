//! The parts of the `rowfold` command, some of which `rowfold-mpi` shares. This is not a stable interface.

#![allow(missing_docs, reason = "items are public only for the two commands")]

pub mod commands;
mod estimate;
pub mod input;
mod interrupt;
pub mod output;
pub mod placement;
mod plot;
pub mod report;
pub mod scalar;
pub mod values;

pub type Error = Box<dyn std::error::Error>;
pub type Result<T, E = Error> = std::result::Result<T, E>;
