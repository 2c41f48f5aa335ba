//! The command's inputs and output, which rank 0 opens as the `rowfold` command would.

use rowfold::Value;
use rowfold::market::{self, Header};
use rowfold_cli::commands::formula;
use rowfold_cli::input::{Inputs, note_rounding};
use rowfold_cli::output::Destination;
use rowfold_mpi::{Distributed, Error, ErrorKind, Result, Source, Team};
use std::io;
use std::path::Path;

/// An error of the `rowfold` command's parts, as one that ranks can share.
pub fn shareable(error: rowfold_cli::Error) -> Error {
    error.downcast::<market::Error>().map_or_else(|other| Error::new(ErrorKind::Argument, other), |file| (*file).into())
}

/// The operands' files. One that is named twice is read once.
pub struct Files {
    sources: Vec<Source<'static>>,
    /// For each operand, the position of its file.
    pub positions: Vec<usize>,
}

impl Files {
    /// Collective.
    pub fn open(team: &Team, paths: &[&Path]) -> Result<Self> {
        let opened = team.agree((team.rank() == 0).then(|| Inputs::open(paths)).transpose().map_err(shareable))?;
        let (files, positions) = opened.map(|inputs| (inputs.files, inputs.positions)).unwrap_or_default();
        let positions = team.broadcast(0, positions.into_iter().map(|position| position as u8).collect());
        let (count, mut files) = (positions.iter().max().map_or(0, |last| last + 1), files.into_iter());
        let mut next = || Ok::<_, Error>(files.next().expect("rank 0 has a file for each position").into_reader());
        let sources = (0..count).map(|_| Source::new(team, &mut next)).collect::<Result<_>>()?;
        Ok(Self { sources, positions: positions.into_iter().map(usize::from).collect() })
    }

    /// One for each file.
    pub fn headers(&self) -> Vec<Header> {
        self.sources.iter().map(|source| *source.header()).collect()
    }

    /// One matrix for each file, which is [exact](Source::exact) if its position is. Collective.
    pub fn read<T: Value>(self, is_exact: impl Fn(usize) -> bool) -> Result<Vec<Distributed<T>>> {
        let read = |(position, source): (usize, Source)| {
            let name = source.name().to_owned();
            let (matrix, rounded_integers) = source.exact(is_exact(position)).read::<T>()?;
            if matrix.team().rank() == 0 {
                note_rounding(&name, rounded_integers);
            }
            Ok(matrix)
        };
        self.sources.into_iter().enumerate().map(read).collect()
    }
}

/// Where the result goes. Only rank 0 has a destination.
pub struct Output(Option<Destination>);

impl Output {
    /// A bad path fails here, before any long work. Collective.
    pub fn new(team: &Team, output: &formula::Output, counts_only: bool) -> Result<Self> {
        let destination = (team.rank() == 0).then(|| output.destination(counts_only));
        team.agree(destination.transpose().map_err(shareable)).map(Self)
    }

    /// Collective.
    pub fn write_matrix<T: Value>(&self, matrix: &Distributed<T>, are_integers: bool) -> Result<()> {
        let write_to = if are_integers { Distributed::write_integers_to } else { Distributed::write_to };
        let team = matrix.team();
        let mut opened = team.agree(self.0.as_ref().map(Destination::open).transpose())?;
        match (&self.0, &mut opened) {
            (Some(destination), Some(opened)) => {
                write_to(matrix, destination.name(), opened.stream(), destination.is_gzip())
            }
            _ => write_to(matrix, "", &mut io::sink(), false),
        }?;
        team.agree(opened.map_or(Ok(()), |opened| opened.finish()))
    }

    /// Collective.
    pub fn write_count(&self, team: &Team, count: usize) -> Result<()> {
        let write = |destination: &Destination| destination.write_bytes(format!("{count}\n").as_bytes());
        team.agree(self.0.as_ref().map_or(Ok(()), write).map_err(shareable))
    }
}
