//! Matrices in files, with a module for each format.

pub mod market;
