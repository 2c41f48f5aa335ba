//! Matrix Market files, read and written in parallel, plain or gzipped.
//!
//! ```
//! use rowfold::market::{Reader, Writer};
//! use rowfold::{Csr, Device};
//!
//! let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 0.5\n2 1 -3\n";
//! let a: Csr<f64> = Reader::new("example", text.as_bytes())?.read(&Device::cpu())?.matrix;
//! assert_eq!(a.values()?, [0.5, -3.0, -3.0]);
//!
//! let mut out = Vec::new();
//! Writer::new("example", &mut out).write(&a)?;
//! assert_eq!(out, b"%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 0.5\n1 2 -3\n2 1 -3\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`read`] and [`write()`] do the same with a path.

mod assemble;
mod dense;
mod entries;
mod error;
mod header;
mod names;
mod number;
mod output;
mod parse;
mod pipeline;
mod print;
mod reader;
mod sink;
mod source;
pub mod split;
mod tally;
mod writer;

pub use dense::Array;
pub use error::Error;
pub use header::{Field, Format, Header, MAX_ENTRIES, Object, Symmetry, max_rows};
pub use names::{check_output_name, is_gzip_name};
pub use output::OutputFile;
pub use reader::{Loaded, Reader, read};
pub use source::MAX_LINE_BYTES;
pub use writer::{Writer, write};

/// The threads that do a device's work on files.
fn host_threads(device: &crate::Device) -> usize {
    device.host().threads().unwrap_or(1)
}

#[cfg(doctest)]
#[doc = include_str!("../../../../../docs/matrix-market.md")]
struct Manual;
