//! One module for each command, with its `Arguments` and their `run`.

pub mod add;
mod convert;
mod devices;
pub mod formula;
mod galerkin;
mod generate;
mod info;
mod multiply;
mod nnz;
mod sddmm;

use crate::Result;
use crate::placement::Placement;
use crate::report::Stopwatch;

#[derive(clap::Subcommand)]
pub enum Command {
    /// C = alpha op(A) op(B) + beta D
    Multiply(multiply::Arguments),
    /// C = P^T A P, or R A P
    Galerkin(galerkin::Arguments),
    /// C = alpha op(A) + beta op(B)
    Add(add::Arguments),
    /// C = alpha X Y + beta S, only where S has entries
    Sddmm(sddmm::Arguments),
    /// Count the nonzeros of a dense matrix
    Nnz(nnz::Arguments),
    /// Rewrite a file in sorted general coordinate form
    Convert(convert::Arguments),
    /// Show a matrix's sizes and row statistics, and plot it
    Info(info::Arguments),
    /// Make a test matrix
    Generate(generate::Arguments),
    /// List the devices that can be used
    Devices,
}

impl Command {
    pub fn run(self, placement: &Placement, stopwatch: Stopwatch) -> Result<()> {
        match self {
            Self::Multiply(arguments) => arguments.run(placement, stopwatch),
            Self::Galerkin(arguments) => arguments.run(placement, stopwatch),
            Self::Add(arguments) => arguments.run(placement, stopwatch),
            Self::Sddmm(arguments) => arguments.run(placement, stopwatch),
            Self::Nnz(arguments) => arguments.run(placement, stopwatch),
            Self::Convert(arguments) => arguments.run(&placement.host, stopwatch),
            Self::Info(arguments) => arguments.run(&placement.host, stopwatch),
            Self::Generate(arguments) => arguments.run(&placement.host, stopwatch),
            Self::Devices => devices::run(),
        }
    }
}
