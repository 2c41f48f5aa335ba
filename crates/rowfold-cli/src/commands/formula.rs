//! What `multiply`, `add` and `galerkin` share: options, checks on headers, and a result that may need wider offsets.

use crate::input::Operands;
use crate::output::{Destination, Outcome};
use crate::report::describe;
use crate::{Result, scalar};
use rowfold::market::{Header, max_rows};
use rowfold::raw::{self, Address, Call, RawCsr, RawPattern};
use rowfold::{Complex64, Device, Error, Index, IndexBase, IndexType, Offset, Op, Operation, Size, Value, ValueType};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Pair {
    /// A Matrix Market file, plain or gzipped; - is standard input
    pub a: PathBuf,
    /// Likewise
    pub b: PathBuf,
    /// Where the result goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "C")]
    pub output: Option<PathBuf>,
    /// Use the transpose of A, without conjugating it
    #[arg(long)]
    transpose_a: bool,
    /// Use the transpose of B, without conjugating it
    #[arg(long)]
    transpose_b: bool,
}

impl Pair {
    pub fn ops(&self) -> [Op; 2] {
        [self.transpose_a, self.transpose_b].map(|transpose| if transpose { Op::Transpose } else { Op::Plain })
    }

    /// A formula on the outlines of A and B, whose headers come first.
    pub fn outline<'a>(
        &self,
        formula: fn(raw::Operand<'a>, raw::Operand<'a>) -> Call<'a>,
        headers: &[Header],
        host: &'a Device,
    ) -> Call<'a> {
        let [a_op, b_op] = self.ops();
        formula(outline(&headers[0], a_op, host), outline(&headers[1], b_op, host))
    }
}

/// How a product is scaled, and what is added to it.
#[derive(clap::Args)]
pub struct Terms {
    /// Scales the product; real or complex, such as -0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    pub alpha: Complex64,
    /// A matrix to add to the product
    #[arg(long, value_name = "D")]
    pub add: Option<PathBuf>,
    /// Scales D
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = scalar::parse)]
    #[arg(requires = "add")]
    pub beta: Complex64,
}

/// Which entries of a product are kept, by their values.
#[derive(clap::Args)]
pub struct Selection {
    /// Keep only the entries that are strictly greater than X
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub above: Option<f64>,
    /// Keep only the K largest entries of each row; ties go to the lower column
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pub top_k: Option<usize>,
}

/// An operand with a file's shape and no arrays.
pub fn outline<'a>(&Header { rows, cols, .. }: &Header, op: Op, host: &'a Device) -> raw::Operand<'a> {
    let (index_type, base, null) = (IndexType::I64, IndexBase::Zero, Address::NULL);
    let pattern = RawPattern { rows, cols, entries: 0, index_type, base, offsets: null, columns: null };
    raw::Operand { op, ..raw::Operand::unchecked(host, RawCsr { pattern, value_type: ValueType::F64, values: null }) }
}

/// The result's shape, for a call on the outlines of these files.
pub fn shape_of(call: &Call, headers: &[Header]) -> Result<(usize, usize)> {
    let (rows, cols) = call.shape()?;
    // A transpose turns columns, which are free, into rows, which are not.
    let limit = max_rows(headers.iter().map(|header| header.listed as u64).sum());
    if rows as u64 > limit {
        return Err(format!("the result would have {rows} rows, beyond the limit of {limit} for so few entries").into());
    }
    Ok((rows, cols))
}

/// Runs `operation`, with 64-bit offsets if its own overflow, and brings the result to the host.
pub fn evaluate<K, T: Value, O: Offset<I>, I: Index>(
    operation: &Operation<K, T, O, I>,
    host: &Device,
) -> rowfold::Result<Box<dyn Outcome>>
where
    i64: Offset<I>,
{
    Ok(match operation.run() {
        Err(Error::Overflow { .. }) => Box::new(operation.run_as::<i64, I>()?.into_device(host)?),
        result => Box::new(result?.into_device(host)?),
    })
}

/// Calls `job` with the operands on `device`, which for a card means copies of them.
pub fn on_device<T: Value, O: Offset<I>, I: Index, R>(
    operands: &Operands<T, O, I>,
    device: &Device,
    job: impl FnOnce(&Operands<T, O, I>) -> rowfold::Result<R>,
) -> rowfold::Result<R> {
    if device.is_cpu() { job(operands) } else { job(&operands.to(device)?) }
}

/// The size of `operation`'s result.
pub fn count<K, T: Value, O: Offset<I>, I: Index>(
    operation: &Operation<K, T, O, I>,
) -> rowfold::Result<Box<dyn Outcome>> {
    Ok(Box::new(Count { shape: operation.raw().shape()?, size: operation.count()? }))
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
