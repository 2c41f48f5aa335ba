//! Writing a matrix in general coordinate form.

use super::error::{Error, Fault};
use super::header::Header;
use super::host_threads;
use super::names::{check_output_name, is_gzip_name};
use super::output::OutputFile;
use super::print::{Listing, check_integers};
use super::sink::{Layout, write_pieces};
use crate::{CsrView, Device, Index, Offset, Value};
use std::io::Write;
use std::path::Path;

/// Writes `matrix` to an [`OutputFile`] at `path`, gzipped if the name ends in `.gz`. A name that says another format
/// is refused. See [`Writer::write`].
pub fn write<'m, T: Value, O: Offset<I>, I: Index>(
    path: impl AsRef<Path>,
    matrix: impl Into<CsrView<'m, T, O, I>>,
) -> Result<(), Error> {
    let path = path.as_ref();
    let name = path.display().to_string();
    let failed = |error| Fault::Io(error).in_file(&name);
    check_output_name(path).map_err(failed)?;
    let mut file = OutputFile::create(path).map_err(failed)?;
    Writer::new(&name, &mut file).gzip(is_gzip_name(path)).write(matrix)?;
    file.finish().map_err(failed)
}

/// Writes one matrix to a stream.
pub struct Writer<'a> {
    name: &'a str,
    stream: &'a mut (dyn Write + Send),
    gzip: bool,
    are_integers: bool,
    progress: &'a (dyn Fn(usize) + Sync),
}

impl<'a> Writer<'a> {
    /// The stream needs no buffering. Messages call it `name`.
    pub fn new(name: &'a str, stream: &'a mut (dyn Write + Send)) -> Self {
        Self { name, stream, gzip: false, are_integers: false, progress: &|_| {} }
    }

    /// Sets whether the text is compressed.
    pub fn gzip(self, gzip: bool) -> Self {
        Self { gzip, ..self }
    }

    /// Sets whether the file's field is `integer`. Values that are not exact integers are then refused.
    pub fn integers(self, are_integers: bool) -> Self {
        Self { are_integers, ..self }
    }

    /// Has `progress` called now and then with the number of entries written so far.
    pub fn progress(self, progress: &'a (dyn Fn(usize) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Writes the stored entries in their order, using the threads of the matrix's device if that is a CPU.
    /// Each value reads back with the same bits, except that all NaNs are written alike.
    pub fn write<'m, T: Value, O: Offset<I>, I: Index>(
        self,
        matrix: impl Into<CsrView<'m, T, O, I>>,
    ) -> Result<(), Error> {
        let (name, matrix) = (self.name, matrix.into());
        let written = if matrix.device().is_cpu() {
            self.write_from_host(matrix)
        } else {
            matrix.to(&Device::cpu()).map_err(Fault::Matrix).and_then(|copy| self.write_from_host(copy.view()))
        };
        written.map_err(|fault| fault.in_file(name))
    }

    fn write_from_host<T: Value, O: Offset<I>, I: Index>(self, matrix: CsrView<T, O, I>) -> Result<(), Fault> {
        let (offsets, columns, values) = (matrix.offsets()?, matrix.columns()?, matrix.values()?);
        if self.are_integers {
            check_integers(values)?;
        }
        let header = Header::general::<T>(matrix.shape(), matrix.entries(), self.are_integers);
        let listing = Listing { offsets, columns, values, base: matrix.base().get(), field: header.field };
        let layout = Layout { header, gzip: self.gzip };
        let print = |entries, text: &mut Vec<u8>| listing.print(entries, text);
        Ok(write_pieces(self.stream, &layout, host_threads(matrix.device()), &print, self.progress)?)
    }
}
