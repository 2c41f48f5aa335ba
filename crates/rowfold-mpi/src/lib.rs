//! Sparse products and sums across the ranks of an MPI job, with the bits of a single process.
//!
//! A [`Team`] is a communicator of yours and a device for each rank's work. A [`Distributed`] matrix gives each rank
//! a band of rows. [`product`] and [`sum`] combine such matrices, once or through a [`Plan`].
//!
//! A call marked *collective* is made by every rank, in the same order, and fails on all of them alike or on none.
//! `docs/mpi.md` is the guide.

mod array;
mod balance;
mod band;
mod error;
mod exchange;
mod gather;
mod market;
mod matrix;
mod operation;
mod renumber;
mod spans;
mod split;
mod team;
mod triplets;

pub use error::{Error, ErrorKind, Result};
pub use market::Source;
pub use matrix::Distributed;
pub use mpi;
pub use operation::{Operation, Plan, Product, Sum, product, sum};
pub use team::Team;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/mpi.md")]
mod guide {}
