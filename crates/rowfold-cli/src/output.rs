//! Where a result goes.

use crate::Result;
use crate::input::with_types;
use crate::interrupt::remove_on_signal;
use crate::report::{Progress, Stopwatch, describe};
use rowfold::market::{self, OutputFile, Writer};
use rowfold::raw::AnyCsr;
use rowfold::{Csr, Index, Offset, Value};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

/// A result on the host, whatever its types.
pub trait Outcome {
    fn describe(&self) -> String;
    fn write(&self, destination: &Destination) -> Result<()>;
}

impl<T: Value, O: Offset<I>, I: Index> Outcome for Csr<T, O, I> {
    fn describe(&self) -> String {
        describe(self.shape(), self.entries() as u64)
    }

    fn write(&self, destination: &Destination) -> Result<()> {
        destination.write_matrix(self)
    }
}

/// A matrix on the host as an outcome.
pub fn outcome_of(matrix: AnyCsr) -> rowfold::Result<Box<dyn Outcome>> {
    let (is_complex, index_type) = (matrix.view().raw().value_type.is_complex(), matrix.view().index_type());
    Ok(with_types!(is_complex, index_type, T, O, I => Box::new(Csr::<T, O, I>::try_from(matrix)?)))
}

/// A file that is known to be writable, or standard output.
pub struct Destination {
    path: Option<PathBuf>,
    name: String,
    /// Whether a matrix is written as an integer file.
    are_integers: bool,
}

impl Destination {
    pub fn standard() -> Self {
        Self { path: None, name: "standard output".into(), are_integers: false }
    }

    /// No path, or "-", is standard output. A bad path fails here, before any long work, and nothing is created yet.
    pub fn new(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|&path| path != "-") else { return Ok(Self::standard()) };
        let destination = Self { path: Some(path.to_owned()), name: path.display().to_string(), ..Self::standard() };
        OutputFile::check(path).map_err(|error| destination.failure(error))?;
        Ok(destination)
    }

    /// [`Self::new`] for a matrix, whose name must not say another format.
    pub fn for_matrix(path: Option<&Path>) -> Result<Self> {
        let destination = Self::new(path)?;
        path.map_or(Ok(()), market::check_output_name).map_err(|error| destination.failure(error))?;
        Ok(destination)
    }

    /// [`Self::new`] for a count. That is one number in plain text, and so a table too.
    pub fn for_count(path: Option<&Path>) -> Result<Self> {
        let is_table = |path: &Path| path.extension().is_some_and(|extension| extension == "csv" || extension == "tsv");
        let is_text = |path: &Path| !market::is_gzip_name(path) && market::check_output_name(path).is_ok();
        match path.filter(|path| !is_table(path) && !is_text(path)) {
            Some(path) => Err(format!("{}: a count is plain text, but the name says otherwise", path.display()).into()),
            None => Self::new(path),
        }
    }

    /// Sets whether a matrix is written as an integer file.
    pub fn integers(self, are_integers: bool) -> Self {
        Self { are_integers, ..self }
    }

    /// Ends a command: writes its result, and prints its summary.
    pub fn deliver(&self, outcome: &dyn Outcome, device: &str, mut stopwatch: Stopwatch) -> Result<()> {
        outcome.write(self)?;
        stopwatch.lap("write");
        stopwatch.summarise(&outcome.describe(), device);
        Ok(())
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_gzip(&self) -> bool {
        self.path.as_deref().is_some_and(market::is_gzip_name)
    }

    /// Starts the output.
    pub fn open(&self) -> Result<Opened<'_>, market::Error> {
        let stream = if let Some(path) = &self.path {
            let file = OutputFile::create(path).map_err(|error| self.failure(error))?;
            file.temporary_path().into_iter().for_each(remove_on_signal);
            Stream::File(file)
        } else {
            // Rust's own handle would search all of the text for line ends.
            Stream::Standard(io::stdout().as_fd().try_clone_to_owned().map_err(|error| self.failure(error))?.into())
        };
        Ok(Opened { destination: self, stream })
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write_with(&mut |stream| stream.write_all(bytes).map_err(|error| self.failure(error)))
    }

    fn write_matrix<T: Value, O: Offset<I>, I: Index>(&self, matrix: &Csr<T, O, I>) -> Result<()> {
        let gzip = self.is_gzip();
        // A bar would be drawn into the text.
        let on_screen = self.path.is_none() && io::stdout().is_terminal();
        let bar = (!on_screen).then(|| Progress::new(format!("writing {}", self.name), Some(matrix.entries() as u64)));
        let progress = |entries: usize| bar.iter().for_each(|bar| bar.set(entries as u64));
        self.write_with(&mut |stream| {
            Writer::new(&self.name, stream).gzip(gzip).integers(self.are_integers).progress(&progress).write(matrix)
        })
    }

    fn write_with(&self, write: &mut dyn FnMut(&mut (dyn Write + Send)) -> Result<(), market::Error>) -> Result<()> {
        let mut opened = self.open()?;
        write(opened.stream())?;
        Ok(opened.finish()?)
    }

    fn failure(&self, source: io::Error) -> market::Error {
        market::Error::Io { file: self.name.clone(), source }
    }
}

/// An output that is being written. Unless it is finished, a file is left as it was.
pub struct Opened<'a> {
    destination: &'a Destination,
    stream: Stream,
}

enum Stream {
    Standard(File),
    File(OutputFile),
}

impl Opened<'_> {
    pub fn stream(&mut self) -> &mut (dyn Write + Send) {
        match &mut self.stream {
            Stream::Standard(stream) => stream,
            Stream::File(file) => file,
        }
    }

    pub fn finish(self) -> Result<(), market::Error> {
        match self.stream {
            Stream::Standard(_) => Ok(()),
            Stream::File(file) => file.finish().map_err(|error| self.destination.failure(error)),
        }
    }
}

/// Whether `error` only says that the reader of a pipe has seen enough.
pub fn is_closed_pipe(error: &crate::Error) -> bool {
    matches!(error.downcast_ref(), Some(market::Error::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe)
}
