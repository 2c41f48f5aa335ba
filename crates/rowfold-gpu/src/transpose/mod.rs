//! The transposition of a CSR matrix.

pub mod tuning;
