//! One run of the benchmark: each operation on each case by each library.

use crate::dense::{self, ONE_READ};
use crate::options::{Indices, Operation, Options, word};
use crate::python::Python;
use crate::recorded::Recorded;
use crate::sampled;
use crate::suite::Case;
use crate::supervisor::{Process, Supervisor};
use crate::table::{Row, TSV_HEADER, Table};
use crate::timing::{LEAST_MS, Outcome};
use crate::worker::{Job, Library, Machine};
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use std::collections::BTreeSet;
use std::io::Write;
use std::time::Instant;

/// A longer error is cut short on the terminal. The saved tables have all of it.
const LONGEST_REMARK: usize = 600;

struct Session<'a> {
    options: &'a Options,
    machine: Machine,
    supervisor: Supervisor<'a>,
    python: Python<'a>,
    recorded: Recorded,
    /// What the figures were measured on, and how.
    notes: Vec<String>,
    tables: Vec<Table>,
}

pub fn run(options: &Options) -> Result<()> {
    let start = Instant::now();
    let (supervisor, machine) = Supervisor::start(options)?;
    let operations = operations(options, machine.gpu)?;
    let (python, recorded) = (Python::new(options)?, Recorded::load(options, &machine.device)?);
    std::fs::create_dir_all(&options.out).with_context(|| options.out.display().to_string())?;
    let size = options.size.as_deref().unwrap_or(if machine.gpu { "large" } else { "small" });
    let notes = notes(options, &machine, size);
    say(&notes.join("\n"))?;
    let mut cases = if operations.contains(&Operation::Dense) { dense::cases(options, size) } else { Vec::new() };
    if operations != [Operation::Dense] {
        cases.extend(python.cases(size, &operations)?);
    }
    ensure!(!cases.is_empty(), "no case was chosen");
    say(&format!("{} cases ready after {:.1} s", cases.len(), start.elapsed().as_secs_f64()))?;

    let mut session = Session { options, machine, supervisor, python, recorded, notes, tables: Vec::new() };
    for operation in operations {
        session.tabulate(operation, &sampled::cases(options, operation, &cases))?;
    }
    if options.chart && session.tables.iter().any(Table::has_ratios) {
        session.python.chart(&options.out.join("results.tsv"), &options.out.join("chart.svg"))?;
    }
    say(&format!("\nSaved in {} after {:.1} s", options.out.display(), start.elapsed().as_secs_f64()))?;
    let failures: usize = session.tables.iter().map(Table::failures).sum();
    ensure!(failures == 0, "wrong results or errors: {failures}");
    Ok(())
}

/// What the calls through the C interface are compared with.
const RUST: &str = "Rust";
/// cuSPARSE's whole product. Any filter would come on top, so a ratio to it is a lower bound.
const UNFILTERED: &str = "cuSPARSE, unfiltered";

fn operations(options: &Options, gpu: bool) -> Result<Vec<Operation>> {
    let lacks = |operation: Operation| operation.lacks(gpu, options.values);
    if options.operations.is_empty() {
        return Ok(Operation::value_variants()
            .iter()
            .copied()
            .filter(|&operation| lacks(operation).is_none())
            .collect());
    }
    for &operation in &options.operations {
        if let Some(needed) = lacks(operation) {
            bail!("the operation {} needs {needed}", word(operation));
        }
    }
    Ok(options.operations.clone())
}

fn notes(options: &Options, machine: &Machine, size: &str) -> Vec<String> {
    let (values, indices, runs) = (word(options.values), word(options.indices), options.runs);
    let mut notes = vec![
        format!("{}; {values} values, {indices}-bit indices", machine.description),
        format!(
            "Rowfold {}; {size} generated cases of seed {}; medians of at least {runs} runs and {LEAST_MS} ms",
            env!("CARGO_PKG_VERSION"),
            options.seed
        ),
    ];
    notes.extend(options.variants.iter().zip(1..).map(|(variant, number)| format!("v{number}: {variant}")));
    notes
}

fn say(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn aligned(cells: &[String], widths: &[usize]) -> String {
    let rest = cells.iter().zip(widths).skip(1).map(|(cell, &width)| format!(" {cell:>width$}"));
    format!("{:<width$}{}", cells[0], rest.collect::<String>(), width = widths[0])
}

impl Session<'_> {
    fn peers(&self, operation: Operation) -> &'static [&'static str] {
        use Operation::*;
        match (self.machine.gpu, operation, self.options.indices) {
            (_, CProduct | CSum, _) => &[RUST],
            (true, Dense, _) if self.options.no_peers => &[ONE_READ],
            _ if self.options.no_peers || self.options.suites.iter().any(|suite| suite == "huge") => &[],
            (true, Dense, _) => &["cuSPARSE", ONE_READ],
            (false, Dense, _) => &["NumPy"],
            (true, Product | Refill | Sum | Transpose, Indices::Narrow) | (true, Product, Indices::Wide) => {
                &["cuSPARSE"]
            }
            (true, ProductPlus | TransposedProduct | Galerkin, Indices::Narrow) => &["cuSPARSE"],
            (true, Triangles, Indices::Narrow | Indices::Wide) => &[UNFILTERED],
            (true, _, Indices::Narrow | Indices::Wide) if operation.is_sampled() => &["cuSPARSE"],
            (false, _, _) if operation.is_sampled() && self.python.has_torch() => &["PyTorch"],
            (false, Product | ProductPlus | TransposedProduct | Galerkin, _) => &["MKL", "GraphBLAS"],
            (false, Triangles, _) => &["GraphBLAS", "GraphBLAS by dots"],
            (false, Top10, _) => &["sparse_dot_topn"],
            (false, Sum | Transpose, _) => &["MKL", "GraphBLAS", "SciPy"],
            (false, Read | Write, _) => &["SciPy"],
            _ => &[],
        }
    }

    fn applies(&self, operation: Operation, case: &Case) -> bool {
        match operation {
            _ if case.dense.is_some() != (operation == Operation::Dense) => false,
            Operation::Sum | Operation::ProductPlus | Operation::Triangles => case.squared,
            Operation::Galerkin => case.coarsens,
            Operation::CSum => case.squared && self.options.indices == Indices::Narrow,
            Operation::First => self.options.first_cases.contains(&case.name),
            _ => true,
        }
    }

    /// Prints and saves each row as it finishes, so that a run that is cut short leaves its figures.
    fn tabulate(&mut self, operation: Operation, cases: &[Case]) -> Result<()> {
        let cases: Vec<_> = cases.iter().filter(|case| self.applies(operation, case)).collect();
        let Some(longest_name) = cases.iter().map(|case| case.name.len()).max() else { return Ok(()) };
        let variants = (1..=self.options.variants.len()).map(|number| format!("v{number}"));
        let table = Table {
            operation: word(operation),
            own: match operation {
                Operation::First => vec!["empty cache".into(), "warm cache".into()],
                _ => std::iter::once("Rowfold".into()).chain(variants).collect(),
            },
            peers: self.peers(operation).iter().map(|&peer| peer.into()).collect(),
            recorded: cases.iter().any(|case| self.recorded.ms(operation, case).is_some()),
            memory: operation == Operation::Top10
                || self.machine.gpu && matches!(operation, Operation::Product | Operation::Refill),
            rows: Vec::new(),
        };
        let mut widths: Vec<_> = table.header().iter().map(|title| title.len().max(6)).collect();
        widths[0] = widths[0].max(longest_name);
        say(&format!("\n{}", aligned(&table.header(), &widths)))?;
        let current = self.tables.len();
        self.tables.push(table);
        for case in cases {
            let row = self.measure(operation, case)?;
            let table = &mut self.tables[current];
            say(&aligned(&table.cells(&row), &widths))?;
            for remark in table.remarks(&row) {
                say(&format!("  {remark:.LONGEST_REMARK$}"))?;
            }
            table.rows.push(row);
            self.save()?;
        }
        self.tables[current].summary().iter().try_for_each(|line| say(line))
    }

    fn measure(&mut self, operation: Operation, case: &Case) -> Result<Row> {
        let job = |library| Job { operation, case: case.clone(), library };
        let own: Result<Vec<Outcome>> = if operation == Operation::First {
            let cache = tempfile::tempdir()?;
            let in_new_process =
                |_| Ok(Process::start(self.options, Some(cache.path()))?.0.ask(&job(Library::Rowfold(0))).outcome);
            (0..2).map(in_new_process).collect()
        } else if operation == Operation::Top10 && !self.machine.gpu {
            // Its peak memory is that of a process that has done nothing else.
            Ok(vec![Process::start(self.options, None)?.0.ask(&job(Library::Rowfold(0))).outcome])
        } else {
            (0..=self.options.variants.len())
                .map(|variant| self.supervisor.measure(&job(Library::Rowfold(variant))))
                .collect()
        };
        let mut own = own?;
        let peers = self.peers(operation).iter().map(|peer| match self.machine.gpu {
            _ if *peer == RUST => {
                self.supervisor.measure(&Job { operation: operation.in_rust(), ..job(Library::Rowfold(0)) })
            }
            _ if *peer == ONE_READ => self.supervisor.measure(&job(Library::OneRead)),
            true => self.supervisor.measure(&job(Library::Cusparse)),
            false => Ok(self.python.peer(peer, operation, case).map_err(|error| format!("{error:#}"))),
        });
        let (peers, recorded_ms) = (peers.collect::<Result<Vec<_>>>()?, self.recorded.ms(operation, case));
        if operation == Operation::Refill {
            let quarter_of_peer = peers.iter().flatten().find_map(|peer| Some(peer.bytes? / 4));
            own.iter_mut().flatten().for_each(|measurement| measurement.limit = quarter_of_peer);
        }
        Ok(Row { case: case.name.clone(), products: case.products, own, peers, recorded_ms })
    }

    fn save(&self) -> Result<()> {
        let versions: BTreeSet<_> = self.tables.iter().flat_map(Table::versions).collect();
        let origin =
            self.tables.iter().any(|table| table.recorded).then(|| format!("recorded: {}", self.recorded.origin));
        let notes: Vec<_> = self.notes.iter().cloned().chain(versions).chain(origin).collect();
        let listed = |bullet: &str| notes.iter().map(|note| format!("{bullet} {note}\n")).collect::<String>();
        let tsv = listed("#") + TSV_HEADER + &self.tables.iter().map(Table::tsv).collect::<String>();
        let tables: String = self.tables.iter().map(Table::markdown).collect();
        for (name, text) in [("results.tsv", tsv), ("results.md", format!("# Benchmark\n\n{}{tables}", listed("-")))] {
            let path = self.options.out.join(name);
            std::fs::write(&path, text).with_context(|| path.display().to_string())?;
        }
        Ok(())
    }
}
