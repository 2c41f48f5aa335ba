//! `rowfold convert`

use crate::Result;
use crate::input::{Input, with_types};
use crate::output::{Destination, Outcome};
use crate::placement::label;
use crate::report::Stopwatch;
use crate::values::Values;
use rowfold::Device;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped; - is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where the result goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    values: Values,
}

impl Arguments {
    pub fn run(self, host: &Device, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::for_matrix(self.output.as_deref())?;
        let input = Input::open(&self.input)?;
        let are_integers = self.values.are_integers(&[input.header().field], &[]);
        let matrix = with_types!(input.is_complex(), input.header().index_type(), T, O, I => {
            Box::new(input.exact(are_integers).read::<T, O, I>(host)?) as Box<dyn Outcome>
        });
        stopwatch.lap("read");
        destination.integers(are_integers).deliver(&*matrix, &label(host), stopwatch)
    }
}
