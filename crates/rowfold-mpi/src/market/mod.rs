//! Matrix Market files. Rank 0 alone touches the stream, so it may be a pipe or gzipped, and no file system need be
//! shared. All ranks parse and print.

mod read;
mod write;

pub use read::Source;

/// The rank with the stream. It is the one to which `mpirun` gives standard input.
const ROOT: usize = 0;
