//! CUDA's driver API and HIP's runtime API, which are so alike that one table of calls serves both.

mod calls;
mod context;
mod loading;
mod residence;

pub use calls::{Failure, Handle, PoolProperties, Runtime, Status, output};
pub use context::{Context, Entered};
pub use residence::{LoadedRuntimes, Residence};

use std::ffi::{c_int, c_uint};

/// The flag for a stream that does not wait for the legacy default stream.
pub const STREAM_NON_BLOCKING: c_uint = 1;
/// The flag for an event that only orders work, which is faster than one that is timed.
pub const EVENT_WITHOUT_TIMING: c_uint = 2;
/// The flags for pinned memory that kernels on every card can reach.
pub const HOST_PORTABLE_AND_MAPPED: c_uint = 1 | 2;
/// The attribute of a pool that says how many unused bytes it keeps, as a 64-bit integer.
pub const POOL_RELEASE_THRESHOLD: c_int = 4;

/// The status codes that Rowfold tells apart. Both vendors use these numbers.
#[allow(missing_docs, reason = "they have the vendors' names")]
pub mod code {
    use std::ffi::c_int;

    pub const INVALID_VALUE: c_int = 1;
    pub const OUT_OF_MEMORY: c_int = 2;
    pub const NOT_INITIALIZED: c_int = 3;
    pub const DEINITIALIZED: c_int = 4;
    /// From the library that CUDA's toolkit ships for linking alone.
    pub const STUB_LIBRARY: c_int = 34;
    pub const INSUFFICIENT_DRIVER: c_int = 35;
    pub const NO_DEVICE: c_int = 100;
    pub const INVALID_DEVICE: c_int = 101;
    pub const INVALID_CONTEXT: c_int = 201;
}
