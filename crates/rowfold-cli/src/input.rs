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

    /// As [`Reader::exact`].
    pub fn exact(self, is_exact: bool) -> Self {
        Self { reader: self.reader.exact(is_exact), ..self }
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
    pub files: Vec<Input>,
    /// For each operand, the position of its file.
    pub positions: Vec<usize>,
}

impl Inputs {
    pub fn open(paths: &[&Path]) -> Result<Self> {
        let (mut files, mut positions, mut identities) = (Vec::new(), Vec::new(), Vec::new());
        for &path in paths {
            let found = if path == "-" { standard_input().and_then(|file| file.metadata()) } else { path.metadata() };
            let identity = found.ok().map(|found| (found.dev(), found.ino()));
            let earlier = identities.iter().position(|&other| identity.is_some() && other == identity);
            positions.push(earlier.unwrap_or(files.len()));
            if earlier.is_none() {
                files.push(Input::open(path)?);
                identities.push(identity);
            }
        }
        Ok(Self { files, positions })
    }

    /// One for each file.
    pub fn headers(&self) -> Vec<Header> {
        self.files.iter().map(Input::header).collect()
    }

    /// The narrowest that holds every operand.
    pub fn index_type(&self) -> IndexType {
        self.files.iter().map(|file| file.header().index_type()).max().unwrap_or(IndexType::I32)
    }

    /// Makes the files at some positions [exact](Input::exact).
    pub fn exact(self, is_exact: impl Fn(usize) -> bool) -> Self {
        let files = self.files.into_iter().enumerate().map(|(position, file)| file.exact(is_exact(position)));
        Self { files: files.collect(), ..self }
    }

    /// One matrix for each file.
    pub fn read<T: Value, O: Offset<I>, I: Index>(self, host: &Device) -> Result<Vec<Csr<T, O, I>>> {
        // A complex file among real operands is a mask, of which only the pattern matters.
        let read = |file: Input| match file.is_complex() && !T::TYPE.is_complex() {
            true => {
                let pattern = file.read::<rowfold::Complex64, O, I>(host)?.pattern();
                let ones = vec![T::ONE; pattern.entries()];
                Ok(Csr::from_pattern(pattern, ones)?)
            }
            false => file.read(host),
        };
        self.files.into_iter().map(read).collect()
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
