//! Times Rowfold beside its peers, and checks every result. `docs/benchmark.md` describes the method.
//!
//! This process chooses what to measure and writes the tables. A [`worker`] measures Rowfold and cuSPARSE, and
//! [`python`] prepares the cases and measures the CPU peers.

mod c_calls;
mod check;
#[cfg(feature = "gpu")]
mod cusparse;
mod dense;
#[cfg(feature = "gpu")]
mod gpu;
mod operands;
mod options;
mod python;
mod recorded;
mod sampled;
mod session;
mod suite;
mod supervisor;
mod table;
mod timing;
mod worker;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = options::Options::parse();
    match if options.worker { worker::serve(&options) } else { session::run(&options) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rowfold-bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}
