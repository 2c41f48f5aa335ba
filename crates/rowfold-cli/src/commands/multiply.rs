//! `rowfold multiply`

use super::formula::{Pair, evaluate, on_device};
use crate::input::{Inputs, Operands, with_types};
use crate::output::{Destination, Outcome};
use crate::placement::{Cost, Placement};
use crate::report::{Stopwatch, describe};
use crate::squeeze::without_unused_columns;
use crate::{Result, estimate, scalar};
use rowfold::raw::Call;
use rowfold::{Complex64, Index, Offset, Op, Size, Value, product};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pair: Pair,
    /// Scales the product; real or complex, such as -0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    alpha: Complex64,
    /// A matrix to add to the product
    #[arg(long, value_name = "D")]
    add: Option<PathBuf>,
    /// Scales D
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    #[arg(requires = "add")]
    beta: Complex64,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::new(self.pair.output.as_deref())?;
        let paths: Vec<_> = [&*self.pair.a, &self.pair.b].into_iter().chain(self.add.as_deref()).collect();
        let inputs = Inputs::open(&paths)?;
        let shape = self.pair.shape(Call::product, &inputs.headers(), &placement.host)?;
        let complex = inputs.any_complex() || self.alpha.im != 0.0 || self.beta.im != 0.0;
        let (outcome, device) = with_types!(complex, inputs.index_type(), T, O, I => {
            let mut operands = inputs.read::<T, O, I>(&placement.host)?;
            stopwatch.lap("read");
            if self.pair.ops() == [Op::Plain, Op::Transpose]
                && let Some([a, b]) = without_unused_columns(operands.get(0), operands.get(1))?
            {
                operands.replace(0, a);
                operands.replace(1, b);
            }
            self.multiply(&operands, shape, placement)?
        });
        stopwatch.lap(if self.count { "count" } else { "multiply" });
        destination.deliver(&*outcome, &device, stopwatch)
    }

    fn multiply<T: Value, O: Offset<I>, I: Index>(
        &self,
        operands: &Operands<T, O, I>,
        shape: (usize, usize),
        placement: &Placement,
    ) -> rowfold::Result<(Box<dyn Outcome>, String)>
    where
        i64: Offset<I>,
    {
        let [a_op, b_op] = self.pair.ops();
        let job = |operands: &Operands<T, O, I>| {
            let mut operation =
                product(operands.get(0).op(a_op), operands.get(1).op(b_op)).scale(T::from_complex64(self.alpha));
            if self.add.is_some() {
                operation = operation.plus(T::from_complex64(self.beta), operands.get(2));
            }
            if self.count {
                Ok(Box::new(Count { shape, size: operation.count()? }) as _)
            } else {
                evaluate(&operation, &placement.host)
            }
        };
        placement.run(|| self.cost(operands, placement), |device| on_device(operands, device, job))
    }

    fn cost<T: Value, O: Offset<I>, I: Index>(
        &self,
        operands: &Operands<T, O, I>,
        placement: &Placement,
    ) -> rowfold::Result<Cost> {
        /// The steps that one product costs when it is only counted, and when it is complex.
        const COUNTED: f64 = 0.3;
        const COMPLEX: f64 = 2.0;
        let [a, b] = [0, 1].map(|operand| (operands.get(operand).view(), self.pair.ops()[operand]));
        let products = estimate::products(a, b)?;
        let weight = match (self.count, T::TYPE.is_complex()) {
            (true, _) => COUNTED,
            (false, true) => COMPLEX,
            (false, false) => 1.0,
        };
        let mut cost = Cost { steps: weight * products, copied_bytes: operands.bytes() as f64 };
        // The result's size is dearer to guess, and can only count against a card.
        if !self.count && placement.favours_gpu(cost) {
            let added = if self.add.is_some() { operands.get(2).entries() as f64 } else { 0.0 };
            let entries = products * estimate::entries_per_product(a, b)? + added;
            cost.copied_bytes += entries * (size_of::<I>() + size_of::<T>()) as f64;
        }
        Ok(cost)
    }
}

struct Count {
    shape: (usize, usize),
    size: Size,
}

impl Outcome for Count {
    fn describe(&self) -> String {
        let Size { entries, products, bytes, .. } = self.size;
        format!("{}, {products} products, {bytes} bytes", describe(self.shape, entries))
    }

    fn write(&self, destination: &Destination) -> Result<()> {
        destination.write_bytes(format!("{}\n", self.size.entries).as_bytes())
    }
}
