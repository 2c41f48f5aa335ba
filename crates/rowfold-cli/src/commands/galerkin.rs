//! `rowfold galerkin`

use super::formula::{self, Operand, Output};
use crate::Result;
use crate::placement::Placement;
use crate::report::Stopwatch;
use rowfold::raw::Galerkin;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The fine operator: a Matrix Market file, plain or gzipped; - is standard input
    a: PathBuf,
    /// The prolongation
    p: PathBuf,
    #[command(flatten)]
    output: Output,
    /// The restriction [default: the transpose of P, which is not conjugated]
    #[arg(long, value_name = "R")]
    restrict: Option<PathBuf>,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Arguments {
    pub fn run(self, placement: &Placement, stopwatch: Stopwatch) -> Result<()> {
        let (a, p) = (Operand::plain(&*self.a), Operand::plain(&*self.p));
        let galerkin = Galerkin { r: self.restrict.as_deref().map(Operand::plain), ..Galerkin::new(a, p) };
        formula::run(galerkin.into(), &self.output, self.count, placement, stopwatch)
    }
}
