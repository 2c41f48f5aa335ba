//! Reads, balances, computes and writes.

use crate::arguments::Command;
use crate::files::{Files, Output, shareable};
use rowfold::raw::{Formula, Role};
use rowfold::{Complex64, Op, Value};
use rowfold_cli::commands::formula::{Opened, Operand, paths};
use rowfold_cli::placement::label;
use rowfold_cli::report::{Stopwatch, describe};
use rowfold_mpi::{Distributed, Error, ErrorKind, Operation, Result, Team};
use std::rc::Rc;

/// The operands as they enter the formula. Two that are the same matrix share it.
type Operands<T> = Formula<Rc<Distributed<T>>>;

/// Collective.
pub fn run(team: &Team, command: &Command, stopwatch: Stopwatch) -> Result<()> {
    let (formula, output) = (command.formula(), Output::new(team, command.output(), command.counts_only())?);
    let files = Files::open(team, &paths(&formula))?;
    // All ranks have the headers, so all come to the same answers.
    let headers = files.headers();
    let opened = Opened::new(&formula, &files.positions, &headers, command.output()).map_err(shareable)?;
    if let Some(&Operand { source, op: Op::Transpose }) = opened.formula.operand(Role::B)
        && headers[source].cols as u64 > opened.max_rows
    {
        let (rows, limit) = (headers[source].cols, opened.max_rows);
        let reason = format!("Bᵀ would have {rows} rows, beyond the limit of {limit} for so few entries");
        return Err(Error::new(ErrorKind::Argument, reason));
    }
    let job = Job { team, opened, output, counts_only: command.counts_only() };
    if job.opened.is_complex { job.run::<Complex64>(files, stopwatch) } else { job.run::<f64>(files, stopwatch) }
}

struct Job<'a> {
    team: &'a Team,
    opened: Opened,
    output: Output,
    counts_only: bool,
}

impl Job<'_> {
    fn run<T: Value>(&self, files: Files, mut stopwatch: Stopwatch) -> Result<()> {
        let mut operands = self.read::<T>(files)?;
        stopwatch.lap("read");
        let is_product = matches!(operands, Formula::Product(_));
        if is_product {
            operands = balance(operands)?;
            stopwatch.lap("balance");
        }
        let operation = Operation::new(operands.map(|_, matrix| &**matrix));
        if self.counts_only {
            let entries = operation.count()?;
            stopwatch.lap("count");
            return self.output.write_count(self.team, entries).map(|()| self.summarise(entries, stopwatch));
        }
        let c = if self.opened.are_integers { operation.run_exact() } else { operation.run() }?;
        stopwatch.lap(if is_product { "multiply" } else { "add" });
        drop(operands);
        self.output.write_matrix(&c, self.opened.are_integers).map(|()| self.summarise(c.entries(), stopwatch))
    }

    fn read<T: Value>(&self, files: Files) -> Result<Operands<T>> {
        let is_exact = |position| self.opened.is_exact(position, self.counts_only);
        let matrices: Vec<_> = files.read(is_exact)?.into_iter().map(Rc::new).collect();
        self.opened.formula.try_map(|_, &Operand { source, op }| match op {
            Op::Plain => Ok(matrices[source].clone()),
            _ => matrices[source].transpose().map(Rc::new),
        })
    }

    fn summarise(&self, entries: usize, mut stopwatch: Stopwatch) {
        stopwatch.lap("write");
        if self.team.rank() == 0 {
            let ranks = if self.team.size() == 1 { "1 rank".into() } else { format!("{} ranks", self.team.size()) };
            let result = describe(self.opened.shape, entries as u64);
            stopwatch.summarise(&result, &format!("{ranks} with {}", label(self.team.device())));
        }
    }
}

/// Gives the ranks equal work in a product by moving rows of A, and of any operand that is the same matrix. Collective.
fn balance<T: Value>(operands: Operands<T>) -> Result<Operands<T>> {
    let Formula::Product(product) = &operands else { return Ok(operands) };
    let balanced = Rc::new(product.a.redistribute(product.a.balanced_rows(&product.b)?)?);
    Ok(operands.map(|_, operand| if Rc::ptr_eq(operand, &product.a) { balanced.clone() } else { operand.clone() }))
}
