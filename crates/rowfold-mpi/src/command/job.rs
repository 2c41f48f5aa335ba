//! Reads, balances, computes and writes.

use crate::arguments::{Command, Multiply};
use crate::files::{Files, Output, shareable};
use rowfold::market::{Field, max_rows};
use rowfold::raw::Call;
use rowfold::{Complex64, Device, Op, Value};
use rowfold_cli::commands::formula::{Pair, outline, shape_of};
use rowfold_cli::placement::label;
use rowfold_cli::report::{Stopwatch, describe};
use rowfold_mpi::{Distributed, Error, ErrorKind, Result, Team, product, sum};
use std::rc::Rc;

/// A, B and perhaps D, as they enter the formula. Two that are the same matrix share it.
type Operands<T> = Vec<Rc<Distributed<T>>>;

struct Job<'a> {
    team: &'a Team,
    pair: &'a Pair,
    scalars: [Complex64; 2],
    /// Nothing means a sum.
    multiply: Option<&'a Multiply>,
}

/// Collective.
pub fn run(team: &Team, command: &Command, stopwatch: Stopwatch) -> Result<()> {
    let job = match command {
        Command::Multiply(it) => {
            Job { team, pair: &it.pair, scalars: [it.terms.alpha, it.terms.beta], multiply: Some(it) }
        }
        Command::Add(it) => Job { team, pair: &it.pair, scalars: [it.alpha, it.beta], multiply: None },
    };
    let output = Output::new(team, job.pair.output.as_deref())?;
    let addend = job.multiply.and_then(|multiply| multiply.terms.add.as_deref());
    let files = Files::open(team, &[&*job.pair.a, &job.pair.b].into_iter().chain(addend).collect::<Vec<_>>())?;
    job.check_shapes(&files)?;
    let is_complex = files.headers().iter().any(|header| header.field == Field::Complex)
        || job.scalars.iter().any(|scalar| scalar.im != 0.0);
    if is_complex { job.run::<Complex64>(files, &output, stopwatch) } else { job.run::<f64>(files, &output, stopwatch) }
}

impl Job<'_> {
    /// All ranks have the headers, so all come to the same answer.
    fn check_shapes(&self, files: &Files) -> Result<()> {
        let (headers, host, [_, b_op]) = (files.headers(), Device::cpu(), self.pair.ops());
        let formula = if self.multiply.is_some() { Call::product } else { Call::sum };
        let mut call = self.pair.outline(formula, &headers, &host);
        call.d = headers.get(2).map(|d| outline(d, Op::Plain, &host));
        if let Some(Multiply { selection, .. }) = self.multiply {
            (call.selection.above, call.selection.top_k) = (selection.above, selection.top_k);
        }
        shape_of(&call, &headers).map_err(shareable)?;
        let (rows, limit) = (headers[1].cols, max_rows(headers.iter().map(|header| header.listed as u64).sum()));
        if b_op != Op::Plain && rows as u64 > limit {
            let reason = format!("Bᵀ would have {rows} rows, beyond the limit of {limit} for so few entries");
            return Err(Error::new(ErrorKind::Argument, reason));
        }
        Ok(())
    }

    fn run<T: Value>(&self, files: Files, output: &Output, mut stopwatch: Stopwatch) -> Result<()> {
        let mut operands = self.read::<T>(files)?;
        stopwatch.lap("read");
        let [alpha, beta] = self.scalars.map(T::from_complex64);
        let c = if let Some(multiply) = self.multiply {
            balance(&mut operands)?;
            stopwatch.lap("balance");
            let mut operation = product(&operands[0], &operands[1]).scale(alpha);
            if let Some(d) = operands.get(2) {
                operation = operation.plus(beta, d);
            }
            if let Some(threshold) = multiply.selection.above {
                operation = operation.above(T::from_complex64(threshold.into()));
            }
            if let Some(k) = multiply.selection.top_k {
                operation = operation.top_k(k);
            }
            if multiply.count {
                let (shape, entries) = ((operands[0].shape().0, operands[1].shape().1), operation.count()?);
                stopwatch.lap("count");
                return output.write_count(self.team, entries).map(|()| self.summarise(shape, entries, stopwatch));
            }
            operation.run()?
        } else {
            sum(&operands[0], &operands[1]).scale(alpha, beta).run()?
        };
        stopwatch.lap(if self.multiply.is_some() { "multiply" } else { "add" });
        drop(operands);
        output.write_matrix(&c).map(|()| self.summarise(c.shape(), c.entries(), stopwatch))
    }

    fn read<T: Value>(&self, files: Files) -> Result<Operands<T>> {
        let places = files.places.clone();
        let matrices: Operands<T> = files.read()?.into_iter().map(Rc::new).collect();
        let operand = |(place, op): (usize, Op)| match op {
            Op::Plain => Ok(matrices[place].clone()),
            _ => matrices[place].transpose().map(Rc::new),
        };
        places.into_iter().zip(self.pair.ops().into_iter().chain([Op::Plain])).map(operand).collect()
    }

    fn summarise(&self, shape: (usize, usize), entries: usize, mut stopwatch: Stopwatch) {
        stopwatch.lap("write");
        if self.team.rank() == 0 {
            let ranks = if self.team.size() == 1 { "1 rank".into() } else { format!("{} ranks", self.team.size()) };
            stopwatch
                .summarise(&describe(shape, entries as u64), &format!("{ranks} with {}", label(self.team.device())));
        }
    }
}

/// Gives the ranks equal work by moving rows of A, and of any operand that is the same matrix. Collective.
fn balance<T: Value>(operands: &mut Operands<T>) -> Result<()> {
    let a = operands[0].clone();
    let balanced = Rc::new(a.redistribute(a.balanced_rows(&operands[1])?)?);
    operands.iter_mut().filter(|operand| Rc::ptr_eq(operand, &a)).for_each(|operand| *operand = balanced.clone());
    Ok(())
}
