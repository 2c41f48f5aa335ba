//! `rowfold multiply`

use super::formula::{self, Operand, Pair, Selection, Terms};
use crate::Result;
use crate::placement::Placement;
use crate::report::Stopwatch;
use rowfold::Semiring;
use rowfold::raw::Product;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pair: Pair,
    #[command(flatten)]
    terms: Terms,
    /// Keep only the entries at places that M stores, whatever its values are
    #[arg(long, value_name = "M")]
    mask: Option<PathBuf>,
    /// Drop the entries at places that M stores
    #[arg(long, value_name = "M")]
    exclude: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// What takes the place of + and *: plus_times, min_plus, max_plus, max_times, max_min, or_and or plus_pair
    #[arg(long, value_name = "NAME", default_value = "plus_times")]
    semiring: Semiring,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Arguments {
    pub fn run(self, placement: &Placement, stopwatch: Stopwatch) -> Result<()> {
        let product = Product {
            mask: self.mask.as_deref().map(Operand::plain),
            exclude: self.exclude.as_deref().map(Operand::plain),
            semiring: Some(self.semiring),
            ..formula::product(&self.pair, &self.terms, &self.selection)
        };
        formula::run(product.into(), &self.pair.output, self.count, placement, stopwatch)
    }
}
