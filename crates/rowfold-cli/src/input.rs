//! The files that a command reads.

use crate::Result;
use crate::report::{Progress, say};
use rowfold::market::{self, Field, Header, Loaded, Reader};
use rowfold::{Csr, Dense, Device, Index, IndexType, Offset, Order, Value};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// One file whose header has been read.
pub struct Input {
    name: String,
    reader: Reader<'static>,
}

impl Input {
    /// "-" is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let failure = |source| market::Error::Io { file: name.clone(), source };
        let file = if path == "-" { standard_input() } else { File::open(path) }.map_err(failure)?;
        let size = file.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len());
        let watched = Watched { file, message: format!("reading {name}"), size, position: 0, progress: None };
        Ok(Self { reader: Reader::new(&name, watched)?, name })
    }

    pub fn header(&self) -> Header {
        *self.reader.header()
    }

    pub fn into_reader(self) -> Reader<'static> {
        self.reader
    }

    pub fn is_complex(&self) -> bool {
        self.header().field == Field::Complex
    }

    pub fn read<T: Value, O: Offset<I>, I: Index>(self, host: &Device) -> Result<Csr<T, O, I>> {
        Ok(noting_rounding(&self.name, self.reader.read(host)?))
    }

    pub fn read_dense<T: Value>(self, host: &Device) -> Result<Dense<T>> {
        let market::Array { rows, cols, values } = noting_rounding(&self.name, self.reader.read_dense(host)?);
        Ok(Dense::new((rows, cols), Order::ColumnMajor, values)?.into_device(host)?)
    }
}

fn noting_rounding<M>(name: &str, loaded: Loaded<M>) -> M {
    note_rounding(name, loaded.rounded_integers);
    loaded.matrix
}

/// Tells the user if `count` of a file's integers have changed.
pub fn note_rounding(name: &str, count: u64) {
    if count > 0 {
        say(format_args!("rowfold: {name}: {count} of the integers are beyond 2^53 and were rounded to 64-bit floats"));
    }
}

fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// A command's operands. A file that is named twice, by whatever path, is read once.
pub struct Inputs {
    files: Vec<Input>,
    /// For each operand, its place in `files`.
    places: Vec<usize>,
}

impl Inputs {
    pub fn open(paths: &[&Path]) -> Result<Self> {
        let (mut files, mut places, mut identities) = (Vec::new(), Vec::new(), Vec::new());
        for &path in paths {
            let found = if path == "-" { standard_input().and_then(|file| file.metadata()) } else { path.metadata() };
            let identity = found.ok().map(|found| (found.dev(), found.ino()));
            let earlier = identities.iter().position(|&other| identity.is_some() && other == identity);
            places.push(earlier.unwrap_or(files.len()));
            if earlier.is_none() {
                files.push(Input::open(path)?);
                identities.push(identity);
            }
        }
        Ok(Self { files, places })
    }

    /// The files, and for each operand its place among them.
    pub fn into_files(self) -> (Vec<Input>, Vec<usize>) {
        (self.files, self.places)
    }

    /// One for each operand.
    pub fn headers(&self) -> Vec<Header> {
        self.places.iter().map(|&place| self.files[place].header()).collect()
    }

    pub fn any_complex(&self) -> bool {
        self.files.iter().any(Input::is_complex)
    }

    /// The narrowest that holds every operand.
    pub fn index_type(&self) -> IndexType {
        self.files.iter().map(|file| file.header().index_type()).max().unwrap_or(IndexType::I32)
    }

    pub fn read<T: Value, O: Offset<I>, I: Index>(self, host: &Device) -> Result<Operands<T, O, I>> {
        // A complex file among real operands is a mask, of which only the pattern matters.
        let read = |file: Input| match file.is_complex() && !T::TYPE.is_complex() {
            true => {
                let pattern = file.read::<rowfold::Complex64, O, I>(host)?.pattern();
                let ones = vec![T::ONE; pattern.entries()];
                Ok(Csr::from_pattern(pattern, ones)?)
            }
            false => file.read(host),
        };
        let matrices = self.files.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Operands { matrices, places: self.places })
    }
}

/// The matrices of [`Inputs`], in the order in which they were named.
pub struct Operands<T, O, I> {
    matrices: Vec<Csr<T, O, I>>,
    places: Vec<usize>,
}

impl<T: Value, O: Offset<I>, I: Index> Operands<T, O, I> {
    pub fn get(&self, operand: usize) -> &Csr<T, O, I> {
        &self.matrices[self.places[operand]]
    }

    /// Puts `matrix` in an operand's place, and frees the old one unless another operand is the same file.
    pub fn replace(&mut self, operand: usize, matrix: Csr<T, O, I>) {
        let place = self.places[operand];
        if self.places.iter().filter(|&&other| other == place).count() == 1 {
            self.matrices[place] = matrix;
        } else {
            self.places[operand] = self.matrices.len();
            self.matrices.push(matrix);
        }
    }

    /// The size of all arrays.
    pub fn bytes(&self) -> usize {
        self.matrices.iter().map(|matrix| matrix.raw().pattern.bytes() + matrix.entries() * size_of::<T>()).sum()
    }

    pub fn to(&self, device: &Device) -> rowfold::Result<Self> {
        let matrices = self.matrices.iter().map(|matrix| matrix.to(device)).collect::<rowfold::Result<_>>()?;
        Ok(Self { matrices, places: self.places.clone() })
    }
}

/// A file that shows how much of it has been read.
struct Watched {
    file: File,
    message: String,
    size: Option<u64>,
    position: u64,
    progress: Option<Progress>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.position += count as u64;
        // The header is read long before the rest, so the bar starts only well past it.
        if self.position > 1 << 20 {
            self.progress.get_or_insert_with(|| Progress::new(self.message.clone(), self.size)).set(self.position);
        }
        Ok(count)
    }
}

/// Evaluates `$body` with the three names standing for the value, offset and column types of a job.
macro_rules! with_types {
    ($complex:expr, $index_type:expr, $value:ident, $offset:ident, $column:ident => $body:expr) => {
        rowfold::raw::with_index_types!($index_type, $offset, $column => if $complex {
            type $value = rowfold::Complex64;
            $body
        } else {
            type $value = f64;
            $body
        })
    };
}
pub(crate) use with_types;
