//! `rowfold add`

use super::formula::{self, Operand, Pair};
use crate::placement::Placement;
use crate::report::Stopwatch;
use crate::{Result, scalar};
use rowfold::Complex64;
use rowfold::raw::{Formula, Scalar, Sum};
use std::path::Path;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub pair: Pair,
    /// Scales A; real or complex, such as -0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    alpha: Complex64,
    /// Scales B
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    beta: Complex64,
}

impl Arguments {
    pub fn formula(&self) -> Formula<Operand<&Path>> {
        Sum::new(self.pair.a(), self.pair.b()).scale(Scalar::Known(self.alpha), Scalar::Known(self.beta)).into()
    }

    pub fn run(self, placement: &Placement, stopwatch: Stopwatch) -> Result<()> {
        formula::run(self.formula(), &self.pair.output, false, placement, stopwatch)
    }
}
