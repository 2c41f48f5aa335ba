//! `rowfold multiply`

use super::formula::{Pair, Selection, Terms, count, evaluate, on_device, outline, shape_of};
use crate::input::{Inputs, Operands, with_types};
use crate::output::{Destination, Outcome};
use crate::placement::{Cost, Placement};
use crate::report::Stopwatch;
use crate::squeeze::without_unused_columns;
use crate::{Result, estimate};
use rowfold::market::{Field, Header};
use rowfold::raw::{self, Call};
use rowfold::{Device, Index, Offset, Op, Semiring, Value, product};
use std::path::{Path, PathBuf};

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
    /// What takes the place of + and *: plus_times, min_plus, max_min, or_and or plus_pair
    #[arg(long, value_name = "NAME", default_value = "plus_times")]
    semiring: Semiring,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::new(self.pair.output.as_deref())?;
        let paths: Vec<_> =
            [&*self.pair.a, &self.pair.b].into_iter().chain(self.optional().into_iter().flatten()).collect();
        let inputs = Inputs::open(&paths)?;
        let headers = inputs.headers();
        let shape = self.shape(&headers, &placement.host)?;
        let valued = &headers[..2 + usize::from(self.terms.add.is_some())];
        let complex = valued.iter().any(|header| header.field == Field::Complex)
            || self.terms.alpha.im != 0.0
            || self.terms.beta.im != 0.0;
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

    /// D, the mask and the excluded mask. Those that are given follow A and B among the operands.
    fn optional(&self) -> [Option<&Path>; 3] {
        [&self.terms.add, &self.mask, &self.exclude].map(Option::as_deref)
    }

    /// What `operand` gives for the number of each optional operand.
    fn pick<R>(&self, operand: impl Fn(usize) -> R) -> [Option<R>; 3] {
        let mut numbers = 2..;
        self.optional().map(|path| path.and_then(|_| numbers.next()).map(&operand))
    }

    /// The result's shape, so that a mismatch or a bad setting is known before any file is read.
    fn shape(&self, headers: &[Header], host: &Device) -> Result<(usize, usize)> {
        let mut call = self.pair.outline(Call::product, headers, host);
        [call.d, call.mask, call.exclude] = self.pick(|operand| outline(&headers[operand], Op::Plain, host));
        call.selection = raw::Selection { above: self.selection.above, top_k: self.selection.top_k };
        shape_of(&call, headers)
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
            let [alpha, beta] = [self.terms.alpha, self.terms.beta].map(T::from_complex64);
            let [d, mask, exclude] = self.pick(|operand| operands.get(operand));
            let above = self.selection.above.map(|above| T::from_complex64(above.into()));
            let whole =
                product(operands.get(0).op(a_op), operands.get(1).op(b_op)).semiring(self.semiring).scale(alpha);
            let operation = d.map_or(whole, |d| whole.plus(beta, d));
            let operation = mask.map_or(operation, |mask| operation.mask(mask));
            let operation = exclude.map_or(operation, |mask| operation.exclude(mask));
            let operation = above.map_or(operation, |above| operation.above(above));
            let operation = self.selection.top_k.map_or(operation, |k| operation.top_k(k));
            if self.count { count(&operation) } else { evaluate(&operation, &placement.host) }
        };
        placement.run(|| self.cost(operands, shape, placement), |device| on_device(operands, device, job))
    }

    fn cost<T: Value, O: Offset<I>, I: Index>(
        &self,
        operands: &Operands<T, O, I>,
        (rows, cols): (usize, usize),
        placement: &Placement,
    ) -> rowfold::Result<Cost> {
        /// The steps that one product costs when it is only counted, and when it is complex.
        const COUNTED: f64 = 0.3;
        const COMPLEX: f64 = 2.0;
        let [a, b] = [0, 1].map(|operand| (operands.get(operand).view(), self.pair.ops()[operand]));
        let products = estimate::products(a, b)?;
        let [added, masked, _] = self.pick(|operand| operands.get(operand).entries() as f64);
        let Selection { above, top_k } = self.selection;
        // Each place of a mask can be had as the dot product of a row and a column.
        let dot = a.0.entries() as f64 / rows.max(1) as f64 + b.0.entries() as f64 / cols.max(1) as f64;
        let steps = masked.map_or(products, |places| products.min(places * dot));
        let weight = match (self.count && above.is_none() && top_k.is_none(), T::TYPE.is_complex()) {
            (true, _) => COUNTED,
            (false, true) => COMPLEX,
            (false, false) => 1.0,
        };
        let mut cost = Cost { steps: weight * steps, copied_bytes: operands.bytes() as f64 };
        // The result's size is dearer to guess, and can only count against a card.
        if !self.count && placement.favours_gpu(cost) {
            // A threshold is taken to keep about as much as the operands hold.
            let passing = above.map(|_| (a.0.entries() + b.0.entries()) as f64);
            let kept = [masked, passing, top_k.map(|k| k as f64 * rows as f64)].into_iter().flatten().reduce(f64::min);
            let added = added.unwrap_or(0.0);
            let entries = match kept {
                Some(kept) => kept.min(products + added),
                None => products * estimate::entries_per_product(a, b)? + added,
            };
            cost.copied_bytes += entries * (size_of::<I>() + size_of::<T>()) as f64;
        }
        Ok(cost)
    }
}
