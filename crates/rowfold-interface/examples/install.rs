//! The part of `make install` that lays out the C interface.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let outcome = match &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        [built, prefix] => rowfold_interface::install(built, prefix),
        _ => Err(std::io::Error::other("the arguments are the folder of the built libraries, and the prefix")),
    };
    outcome.inspect_err(|error| eprintln!("install: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
