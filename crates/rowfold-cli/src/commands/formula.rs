//! What `multiply`, `add` and `galerkin` share: their options, and the way from a formula of files to its result.

use crate::input::{Inputs, with_types};
use crate::output::{Destination, Outcome, outcome_of};
use crate::placement::{Cost, Placement};
use crate::report::{Stopwatch, describe};
use crate::values::Values;
use crate::{Result, estimate, scalar};
use rowfold::market::{Field, Header, max_rows};
use rowfold::raw::{self, AnyOperation, DeviceAllocator, Formula, Indexing, IntegerType, Outline, Product};
use rowfold::raw::{Scalar, Scaled};
use rowfold::{Complex64, Csr, Device, Index, IndexType, Offset, Op, Size, Value, ValueType};
use std::path::{Path, PathBuf};

/// Where a formula's result goes, and what it holds.
#[derive(clap::Args)]
pub struct Output {
    /// Where the result goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short = 'o', long = "output", value_name = "C")]
    path: Option<PathBuf>,
    #[command(flatten)]
    values: Values,
}

impl Output {
    /// That of the result, or of the number of its entries.
    pub fn destination(&self, counts_only: bool) -> Result<Destination> {
        let path = self.path.as_deref();
        if counts_only { Destination::for_count(path) } else { Destination::for_matrix(path) }
    }
}

#[derive(clap::Args)]
pub struct Pair {
    /// A Matrix Market file, plain or gzipped; - is standard input
    a: PathBuf,
    /// Likewise
    b: PathBuf,
    #[command(flatten)]
    pub output: Output,
    /// Use the transpose of A, without conjugating it
    #[arg(long)]
    transpose_a: bool,
    /// Use the transpose of B, without conjugating it
    #[arg(long)]
    transpose_b: bool,
}

impl Pair {
    pub fn a(&self) -> Operand<&Path> {
        Operand { source: &self.a, op: if self.transpose_a { Op::Transpose } else { Op::Plain } }
    }

    pub fn b(&self) -> Operand<&Path> {
        Operand { source: &self.b, op: if self.transpose_b { Op::Transpose } else { Op::Plain } }
    }
}

/// How a product is scaled, and what is added to it.
#[derive(clap::Args)]
pub struct Terms {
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
}

/// Which entries of a product are kept, by their values.
#[derive(clap::Args)]
pub struct Selection {
    /// Keep only the entries that are strictly greater than X
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    above: Option<f64>,
    /// Keep only the K largest entries of each row; ties go to the lower column
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    top_k: Option<usize>,
}

/// The product that these options state.
pub fn product<'a>(pair: &'a Pair, terms: &'a Terms, selection: &Selection) -> Product<Operand<&'a Path>> {
    Product {
        alpha: Scalar::Known(terms.alpha),
        addend: terms.add.as_deref().map(|d| Scaled { scalar: Scalar::Known(terms.beta), matrix: Operand::plain(d) }),
        selection: raw::Selection { above: selection.above, top_k: selection.top_k },
        ..Product::new(pair.a(), pair.b())
    }
}

/// op(M), where `source` leads to M: a path, a position among opened files, or a matrix.
#[derive(Clone, Copy)]
pub struct Operand<S> {
    pub source: S,
    pub op: Op,
}

impl<S> Operand<S> {
    pub fn plain(source: S) -> Self {
        Self { source, op: Op::Plain }
    }

    pub fn with<N>(&self, source: N) -> Operand<N> {
        Operand { source, op: self.op }
    }
}

/// The paths of a formula's operands, in the order of their roles.
pub fn paths<'a>(formula: &Formula<Operand<&'a Path>>) -> Vec<&'a Path> {
    formula.operands().map(|(_, operand)| operand.source).collect()
}

/// A formula whose files have been opened, and whose headers go together. No entry has been read yet.
pub struct Opened {
    /// Has each operand's position among the files.
    pub formula: Formula<Operand<usize>>,
    /// The result's.
    pub shape: (usize, usize),
    pub is_complex: bool,
    /// Whether the result holds integers, which must be exact.
    pub are_integers: bool,
    /// The most rows that a matrix made from so few entries may have.
    pub max_rows: u64,
}

impl Opened {
    /// `positions` has, for each of the formula's [`paths`], that of its file among those with these `headers`.
    pub fn new(
        formula: &Formula<Operand<&Path>>,
        positions: &[usize],
        headers: &[Header],
        output: &Output,
    ) -> Result<Self> {
        let mut positions = positions.iter();
        let mut formula = formula.map(|_, operand| operand.with(*positions.next().expect("each path has a position")));
        let known = |scalar: &mut Scalar| if let Scalar::Known(value) = *scalar { Some(value) } else { None };
        let scalars: Vec<_> = formula.scalars_mut().filter_map(known).collect();
        let header = |operand: &Operand<usize>| headers[operand.source];
        let valued = formula.operands().filter(|(role, _)| !role.is_mask());
        let fields: Vec<_> = valued.map(|(_, operand)| header(operand).field).collect();
        let is_complex = fields.contains(&Field::Complex) || scalars.iter().any(|scalar| scalar.im != 0.0);
        let are_integers = output.values.are_integers(&fields, &scalars);

        let outline = |operand| Outline { stored_shape: (header(operand).rows, header(operand).cols), op: operand.op };
        let value_type = if is_complex { ValueType::C64 } else { ValueType::F64 };
        let shape @ (rows, _) = formula.map(|_, operand| outline(operand)).check(value_type)?;
        // A transpose turns columns, which are free, into rows, which are not.
        let max_rows = max_rows(formula.operands().map(|(_, operand)| header(operand).listed as u64).sum());
        if rows as u64 > max_rows {
            let reason =
                format!("the result would have {rows} rows, beyond the limit of {max_rows} for so few entries");
            return Err(reason.into());
        }
        Ok(Self { formula, shape, is_complex, are_integers, max_rows })
    }

    /// Whether the integers of the file at this position must be read exactly. A count needs values only to select.
    pub fn is_exact(&self, position: usize, counts_only: bool) -> bool {
        let needs_values = !counts_only || self.formula.selects();
        let gives_values = self.formula.operands().any(|(role, operand)| !role.is_mask() && operand.source == position);
        self.are_integers && needs_values && gives_values
    }
}

/// Reads a formula's files, and writes its result, or only the number of its entries.
pub fn run(
    formula: Formula<Operand<&Path>>,
    output: &Output,
    counts_only: bool,
    placement: &Placement,
    mut stopwatch: Stopwatch,
) -> Result<()> {
    let destination = output.destination(counts_only)?;
    let inputs = Inputs::open(&paths(&formula))?;
    let opened = Opened::new(&formula, &inputs.positions, &inputs.headers(), output)?;
    let inputs = inputs.exact(|position| opened.is_exact(position, counts_only));
    let (outcome, device) = with_types!(opened.is_complex, inputs.index_type(), T, O, I => {
        let matrices = inputs.read::<T, O, I>(&placement.host)?;
        stopwatch.lap("read");
        place(&opened, &matrices, counts_only, placement)?
    });
    stopwatch.lap(match formula {
        _ if counts_only => "count",
        Formula::Sum(_) => "add",
        _ => "multiply",
    });
    destination.integers(opened.are_integers).deliver(&*outcome, &device, stopwatch)
}

/// Evaluates a formula on the device that suits its cost, and says which that was.
fn place<T: Value, O: Offset<I>, I: Index>(
    opened: &Opened,
    matrices: &[Csr<T, O, I>],
    counts_only: bool,
    placement: &Placement,
) -> rowfold::Result<(Box<dyn Outcome>, String)> {
    let cost = || -> rowfold::Result<Cost> {
        let bytes = matrices.iter().map(|matrix| matrix.raw().pattern.bytes() + matrix.entries() * size_of::<T>());
        let formula = opened.formula.map(|_, operand| operand.with(matrices[operand.source].view()));
        estimate::cost(&formula, bytes.sum::<usize>() as f64, counts_only, placement)
    };
    let evaluate_on = |matrices: &[Csr<T, O, I>]| {
        let operation =
            AnyOperation::new(opened.formula.map(|_, operand| matrices[operand.source].op(operand.op).erase()))?;
        if counts_only {
            return Ok(Box::new(Count { shape: operation.shape(), size: operation.size()? }) as Box<dyn Outcome>);
        }
        evaluate(operation, opened.are_integers, &placement.host)
    };
    placement.run(cost, |device| match device.is_cpu() {
        true => evaluate_on(matrices),
        false => evaluate_on(&matrices.iter().map(|matrix| matrix.to(device)).collect::<rowfold::Result<Vec<_>>>()?),
    })
}

/// The result on the host, with 64-bit offsets if it needs them.
fn evaluate(operation: AnyOperation, are_integers: bool, host: &Device) -> rowfold::Result<Box<dyn Outcome>> {
    let operation =
        operation.with_indexing(Indexing { on_overflow: Some(IndexType::I64I32), ..operation.indexing() })?;
    let result = match are_integers {
        true => operation.run_exact(IntegerType::I64, &mut DeviceAllocator),
        false => operation.run(&mut DeviceAllocator),
    };
    outcome_of(result?.into_device(host)?)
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
