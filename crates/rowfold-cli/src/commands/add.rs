//! `rowfold add`

use super::formula::{Pair, evaluate, on_device, shape_of};
use crate::input::{Inputs, with_types};
use crate::output::Destination;
use crate::placement::{Cost, Placement};
use crate::report::Stopwatch;
use crate::{Result, scalar};
use rowfold::raw::Call;
use rowfold::{Complex64, Value, sum};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub pair: Pair,
    /// Scales A; real or complex, such as -0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    pub alpha: Complex64,
    /// Scales B
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    pub beta: Complex64,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::new(self.pair.output.as_deref())?;
        let inputs = Inputs::open(&[&self.pair.a, &self.pair.b])?;
        let headers = inputs.headers();
        shape_of(&self.pair.outline(Call::sum, &headers, &placement.host), &headers)?;
        let complex = inputs.any_complex() || self.alpha.im != 0.0 || self.beta.im != 0.0;
        let [a_op, b_op] = self.pair.ops();
        let (outcome, device) = with_types!(complex, inputs.index_type(), T, O, I => {
            let operands = inputs.read::<T, O, I>(&placement.host)?;
            stopwatch.lap("read");
            let steps = (operands.get(0).entries() + operands.get(1).entries()) as f64;
            let cost = Cost { steps, copied_bytes: 2.0 * operands.bytes() as f64 };
            let [alpha, beta] = [self.alpha, self.beta].map(T::from_complex64);
            placement.run(|| Ok(cost), |device| on_device(&operands, device, |operands| {
                evaluate(&sum(operands.get(0).op(a_op), operands.get(1).op(b_op)).scale(alpha, beta), &placement.host)
            }))?
        });
        stopwatch.lap("add");
        destination.deliver(&*outcome, &device, stopwatch)
    }
}
