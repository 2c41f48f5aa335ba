//! `rowfold nnz`

use crate::Result;
use crate::input::Input;
use crate::output::Destination;
use crate::placement::{Cost, Placement, label};
use crate::report::{Stopwatch, describe};
use rowfold::market::{Format, max_rows};
use rowfold::{Complex64, Csr, Dense, Device, Value, nonzeros};
use std::fmt::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped; - is standard input
    dense: PathBuf,
    /// Print one count a line, instead of the total
    #[arg(long)]
    by: Option<Line>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Line {
    Row,
    Column,
}

impl Arguments {
    pub fn run(self, placement: &Placement, mut stopwatch: Stopwatch) -> Result<()> {
        let input = Input::open(&self.dense)?;
        let header = input.header();
        // A file of a few bytes can declare any number of columns, or of rows without columns.
        let (lines, limit) = (self.pick((header.rows, header.cols)).unwrap_or(1), max_rows(header.listed as u64));
        if lines as u64 > limit {
            return Err(format!("there would be {lines} counts, beyond the limit of {limit} for so few entries").into());
        }
        let count = if input.is_complex() { Self::count::<Complex64> } else { Self::count::<f64> };
        let (counts, device) = count(&self, input, placement, &mut stopwatch)?;
        stopwatch.lap("count");
        let mut text = String::new();
        counts.iter().try_for_each(|count| writeln!(text, "{count}"))?;
        Destination::standard().write_bytes(text.as_bytes())?;
        stopwatch.summarise(&describe((header.rows, header.cols), counts.iter().sum::<i64>() as u64), &device);
        Ok(())
    }

    /// Whichever of the two is counted by.
    fn pick(&self, (row, column): (usize, usize)) -> Option<usize> {
        self.by.map(|by| if matches!(by, Line::Row) { row } else { column })
    }

    fn count<T: Value>(
        &self,
        input: Input,
        placement: &Placement,
        stopwatch: &mut Stopwatch,
    ) -> Result<(Vec<i64>, String)> {
        let host = &placement.host;
        if input.header().format == Format::Coordinate {
            let matrix = input.read::<T, i64, i64>(host)?;
            stopwatch.lap("read");
            return Ok((self.count_stored(&matrix)?, label(host)));
        }
        let matrix: Dense<T> = input.read_dense(host)?;
        stopwatch.lap("read");
        let job = |device: &Device| {
            let copy = (!device.is_cpu()).then(|| matrix.to(device)).transpose()?;
            let found = nonzeros(copy.as_ref().unwrap_or(&matrix));
            match self.by {
                None => Ok(vec![found.count()? as i64]),
                Some(Line::Row) => found.count_by_row(),
                Some(Line::Column) => found.count_by_column(),
            }
        };
        // Copying a matrix to a card takes longer than counting it where it is.
        Ok(placement.run(|| Ok(Cost::default()), job)?)
    }

    /// A coordinate file may stand for far more elements than memory holds, so it is never spread out.
    fn count_stored<T: Value>(&self, matrix: &Csr<T, i64, i64>) -> Result<Vec<i64>> {
        let (len, mut counts) = (self.pick(matrix.shape()).unwrap_or(1), Vec::new());
        counts.try_reserve_exact(len).map_err(|_| format!("out of memory for {len} counts"))?;
        counts.resize(len, 0);
        for (row, column, value) in matrix.view().triplets()? {
            counts[self.pick((row, column)).unwrap_or(0)] += i64::from(value != T::ZERO);
        }
        Ok(counts)
    }
}
