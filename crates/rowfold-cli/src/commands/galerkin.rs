//! `rowfold galerkin`

use super::formula::{count, evaluate, on_device, outline, shape_of};
use crate::input::{Inputs, Operands, with_types};
use crate::output::{Destination, Outcome};
use crate::placement::{Cost, Placement};
use crate::report::Stopwatch;
use crate::{Result, estimate};
use rowfold::raw::Call;
use rowfold::{Index, Offset, Op, Value, galerkin};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The fine operator: a Matrix Market file, plain or gzipped; - is standard input
    a: PathBuf,
    /// The prolongation
    p: PathBuf,
    /// Where the result goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "C")]
    output: Option<PathBuf>,
    /// The restriction [default: the transpose of P, which is not conjugated]
    #[arg(long, value_name = "R")]
    restrict: Option<PathBuf>,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::new(self.output.as_deref())?;
        let paths: Vec<_> = [&*self.a, &self.p].into_iter().chain(self.restrict.as_deref()).collect();
        let inputs = Inputs::open(&paths)?;
        let headers = inputs.headers();
        let outline = |header| outline(header, Op::Plain, &placement.host);
        let mut call = Call::galerkin(outline(&headers[0]), outline(&headers[1]));
        call.d = headers.get(2).map(outline).or(call.d);
        shape_of(&call, &headers)?;
        let (outcome, device) = with_types!(inputs.any_complex(), inputs.index_type(), T, O, I => {
            let operands = inputs.read::<T, O, I>(&placement.host)?;
            stopwatch.lap("read");
            self.multiply(&operands, placement)?
        });
        stopwatch.lap(if self.count { "count" } else { "multiply" });
        destination.deliver(&*outcome, &device, stopwatch)
    }

    fn multiply<T: Value, O: Offset<I>, I: Index>(
        &self,
        operands: &Operands<T, O, I>,
        placement: &Placement,
    ) -> rowfold::Result<(Box<dyn Outcome>, String)>
    where
        i64: Offset<I>,
    {
        // In multigrid the second product is about as dear as the first, and the result is smaller than the operands.
        let cost = || {
            let [a, p] = [0, 1].map(|operand| (operands.get(operand).view(), Op::Plain));
            Ok(Cost { steps: 2.0 * estimate::products(a, p)?, copied_bytes: 2.0 * operands.bytes() as f64 })
        };
        let job = |operands: &Operands<T, O, I>| {
            let mut operation = galerkin(operands.get(0), operands.get(1));
            if self.restrict.is_some() {
                operation = operation.restrict(operands.get(2));
            }
            if self.count { count(&operation) } else { evaluate(&operation, &placement.host) }
        };
        placement.run(cost, |device| on_device(operands, device, job))
    }
}
