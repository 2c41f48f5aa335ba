//! Reading a file: first its header, then its matrix.

use super::assemble::{Rows, check_triangles, into_rows};
use super::dense::{Array, into_array, keep_nonzeros, listed_entries};
use super::entries::{Body, Entries};
use super::error::{Error, Fault};
use super::header::{Field, Format, Header};
use super::host_threads;
use super::number::is_single;
use super::source::Source;
use crate::ops::exact;
use crate::{Csr, Device, Index, IndexBase, Offset, Value};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Reads the file at `path` with all of the CPU's threads. See [`Reader::read`].
pub fn read<T: Value, O: Offset<I>, I: Index>(path: impl AsRef<Path>) -> Result<Csr<T, O, I>, Error> {
    Ok(Reader::open(path)?.read(&Device::cpu())?.matrix)
}

/// A matrix that was read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded<M> {
    /// The matrix.
    pub matrix: M,
    /// How many values of an integer file were too long for the value type, and became the nearest that it holds.
    pub rounded_integers: u64,
}

/// A file whose header has been read, so that types can be chosen to suit it.
pub struct Reader<'a> {
    pub(super) name: String,
    pub(super) body: Body<'a>,
}

impl<'a> Reader<'a> {
    /// Opens a file and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        Self::new(&name, File::open(path).map_err(|error| Fault::Io(error).in_file(&name))?)
    }

    /// Reads the header from a stream, which needs no buffering. Messages call it `name`.
    pub fn new(name: &str, stream: impl Read + Send + 'a) -> Result<Self, Error> {
        let body = Source::new(Box::new(stream)).map_err(Fault::Io).and_then(Body::new);
        Ok(Self { name: name.to_owned(), body: body.map_err(|fault| fault.in_file(name))? })
    }

    /// Sets whether an integer file is refused, instead of rounded, if a value or a sum of repeats may reach 2⁵³.
    pub fn exact(mut self, is_exact: bool) -> Self {
        self.body.is_exact = is_exact;
        self
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        &self.body.header
    }

    /// Reads the matrix onto `device`, using its threads if it is a CPU.
    ///
    /// The rows are sorted, mirror images are filled in, and repeated entries are added in the file's order. Zeros
    /// that a coordinate file lists are stored; those of an array are not. A complex file needs a complex `T`.
    pub fn read<T: Value, O: Offset<I>, I: Index>(self, device: &Device) -> Result<Loaded<Csr<T, O, I>>, Error> {
        sparse(self.body, device).map_err(|fault| fault.in_file(&self.name))
    }

    /// Reads either format as a dense matrix in host memory, using the threads of `device` if it is a CPU.
    pub fn read_dense<T: Value>(self, device: &Device) -> Result<Loaded<Array<T>>, Error> {
        dense(self.body, device).map_err(|fault| fault.in_file(&self.name))
    }
}

fn checked_entries<T: Value, I: Index>(body: Body, device: &Device) -> Result<Entries<T, I>, Fault> {
    let (header, is_exact) = (body.header, body.is_exact);
    header.check_value_type::<T>()?;
    if is_exact && is_single::<T>() {
        return Err(crate::Error::Argument("exact integers need 64-bit floats".into()).into());
    }
    let entries = body.entries::<T, I>(host_threads(device))?;
    check_triangles((&entries.rows, &entries.columns), &|entry| entries.lines.of(entry), header.symmetry)?;
    if is_exact && header.field == Field::Integer {
        let listed = listed_entries(&entries, &header);
        exact::check_entries(listed.map(|(row, column, value)| (row, column, value.to_complex64().re)))?;
    }
    Ok(entries)
}

fn sparse<T: Value, O: Offset<I>, I: Index>(body: Body, device: &Device) -> Result<Loaded<Csr<T, O, I>>, Fault> {
    let header @ Header { rows, cols, listed, .. } = body.header;
    if header.index_type() > O::TYPE {
        let what = if rows.max(cols) as u64 > O::TYPE.max_dimension() { "offsets and columns" } else { "offsets" };
        let cause = format!("a {rows} x {cols} matrix that lists {listed} entries needs 64-bit {what}");
        return Err(Fault::Content(body.size_line, cause));
    }
    let mut entries = checked_entries::<T, I>(body, device)?;
    let rounded_integers = entries.rounded;
    if header.format == Format::Array {
        keep_nonzeros(&mut entries, &header, 0)?;
    }
    let Rows { offsets, columns, values } = into_rows(entries, &header, host_threads(device))?;
    let mut matrix = Csr::new_on(device.host(), (rows, cols), IndexBase::Zero, offsets, columns, values)?;
    if !matrix.is_canonical() {
        matrix = matrix.op(crate::Op::Plain).to_csr()?;
    }
    Ok(Loaded { matrix: matrix.into_device(device)?, rounded_integers })
}

fn dense<T: Value>(body: Body, device: &Device) -> Result<Loaded<Array<T>>, Fault> {
    let header = body.header;
    let entries = checked_entries(body, device)?;
    Ok(Loaded { rounded_integers: entries.rounded, matrix: into_array(entries, &header)? })
}
