//! `rowfold sddmm`

use crate::input::{Input, with_types};
use crate::output::{Destination, Outcome, outcome_of};
use crate::placement::{Cost, Placement};
use crate::report::Stopwatch;
use crate::values::Values;
use crate::{Result, scalar};
use rowfold::raw::{AnySampled, DeviceAllocator, IntegerType};
use rowfold::{Complex64, Csr, Dense, DenseOperand, Device, Index, Offset, Op, Value};
use std::path::PathBuf;

/// The multiply-adds of a dense dot product that take as long as one of a sparse product.
const TERMS_PER_STEP: f64 = 8.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sparse matrix: a Matrix Market file, plain or gzipped; - is standard input
    s: PathBuf,
    /// A dense matrix with as many rows as S
    x: PathBuf,
    /// A dense matrix with as many columns as S
    y: PathBuf,
    /// Where the result goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "C")]
    output: Option<PathBuf>,
    /// Scales X Y; real or complex, such as -0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    alpha: Complex64,
    /// Scales the values of S
    #[arg(long, value_name = "X", default_value = "0", allow_hyphen_values = true, value_parser = scalar::parse)]
    beta: Complex64,
    #[command(flatten)]
    values: Values,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let (destination, host) = (Destination::for_matrix(self.output.as_deref())?, &placement.host);
        if [&self.s, &self.x, &self.y].into_iter().filter(|&path| path == "-").count() > 1 {
            return Err("only one of S, X and Y can come from standard input".into());
        }
        let (s, x, y) = (Input::open(&self.s)?, Input::open(&self.x)?, Input::open(&self.y)?);
        let [(rows, cols), (x_rows, x_cols), (y_rows, y_cols)] =
            [&s, &x, &y].map(|input| (input.header().rows, input.header().cols));
        if (x_rows, x_cols, y_cols) != (rows, y_rows, cols) {
            let shapes = format!("S is {rows}×{cols}, X is {x_rows}×{x_cols} and Y is {y_rows}×{y_cols}");
            return Err(format!("{shapes}, but X must be {rows}×k and Y k×{cols}, with the same k").into());
        }
        let complex = [&s, &x, &y].into_iter().any(Input::is_complex) || self.alpha.im != 0.0 || self.beta.im != 0.0;
        let fields = [&s, &x, &y].map(|input| input.header().field);
        let are_integers = self.values.are_integers(&fields, &[self.alpha, self.beta]);
        let (s, x, y) =
            (s.exact(are_integers && self.beta != Complex64::ZERO), x.exact(are_integers), y.exact(are_integers));
        let (outcome, device) = with_types!(complex, s.header().index_type(), T, O, I => {
            let (s, x, y) = (s.read::<T, O, I>(host)?, x.read_dense(host)?, y.read_dense(host)?);
            stopwatch.lap("read");
            let (entries, inner) = (s.entries() as f64, x_cols as f64);
            let elements = 3.0 * entries + inner * (rows as f64 + cols as f64);
            let cost = Cost { steps: entries * inner / TERMS_PER_STEP, copied_bytes: elements * size_of::<T>() as f64 };
            placement.run(|| Ok(cost), |device: &Device| match device.is_cpu() {
                true => self.evaluate(&s, [&x, &y], are_integers, host),
                false => self.evaluate(&s.to(device)?, [&x.to(device)?, &y.to(device)?], are_integers, host),
            })?
        });
        stopwatch.lap("multiply");
        destination.integers(are_integers).deliver(&*outcome, &device, stopwatch)
    }

    fn evaluate<T: Value, O: Offset<I>, I: Index>(
        &self,
        s: &Csr<T, O, I>,
        factors: [&Dense<T>; 2],
        are_integers: bool,
        host: &Device,
    ) -> rowfold::Result<Box<dyn Outcome>> {
        let (s, [x, y]) = (s.op(Op::Plain).erase(), factors.map(|factor| DenseOperand::from(factor).erase()));
        let sampled = AnySampled { alpha: self.alpha, beta: self.beta, ..AnySampled::new(x, y) };
        let result = match are_integers {
            true => sampled.run_exact(s, IntegerType::I64, &mut DeviceAllocator),
            false => sampled.run(s, &mut DeviceAllocator),
        };
        outcome_of(result?.into_device(host)?)
    }
}
