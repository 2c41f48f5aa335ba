//! The library and the command under `mpirun`, on 1, 2, 3 and 4 ranks.

mod allocator;
mod command;
mod errors;
mod files;
mod launch;
mod operations;
mod samples;
mod traffic;
