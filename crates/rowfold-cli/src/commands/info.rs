//! `rowfold info`

use crate::input::{Input, with_types};
use crate::output::Destination;
use crate::placement::label;
use crate::report::{Stopwatch, describe};
use crate::{Result, plot};
use rowfold::market::Header;
use rowfold::{Device, Index};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped; - is standard input
    a: PathBuf,
    /// Draw where the entries are
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, host: &Device, mut stopwatch: Stopwatch) -> Result<()> {
        let is_png = |path: &Path| path != "-" && path.extension().is_none_or(|kind| kind.eq_ignore_ascii_case("png"));
        if let Some(path) = self.plot.as_deref().filter(|path| !is_png(path)) {
            return Err(format!("{}: a plot is a PNG file, so its name must end in .png", path.display()).into());
        }
        let picture = self.plot.as_deref().map(|path| Destination::new(Some(path))).transpose()?;
        let input = Input::open(&self.a)?;
        let header = input.header();
        let (text, result) = with_types!(input.is_complex(), header.index_type(), T, O, I => {
            let matrix = input.read::<T, O, I>(host)?;
            stopwatch.lap("read");
            let (offsets, columns) = (matrix.offsets()?, matrix.columns()?);
            if let Some(picture) = &picture {
                picture.write_bytes(&plot::spy(matrix.shape(), offsets, columns)?)?;
                stopwatch.lap("plot");
            }
            (Statistics::of(offsets, columns).table(&header), describe(matrix.shape(), matrix.entries() as u64))
        });
        Destination::standard().write_bytes(text.as_bytes())?;
        stopwatch.summarise(&result, &label(host));
        Ok(())
    }
}

#[derive(Default)]
struct Statistics {
    entries: usize,
    /// How many rows have each length.
    lengths: BTreeMap<usize, usize>,
    /// How far entries lie below and above the diagonal.
    bandwidth: (usize, usize),
}

impl Statistics {
    fn of<O: Index, I: Index>(offsets: &[O], columns: &[I]) -> Self {
        let mut found = Self { entries: columns.len(), ..Self::default() };
        let mut empty = 0;
        for (row, ends) in offsets.windows(2).enumerate() {
            let columns = &columns[ends[0].to_usize()..ends[1].to_usize()];
            let (Some(first), Some(last)) = (columns.first(), columns.last()) else {
                empty += 1;
                continue;
            };
            *found.lengths.entry(columns.len()).or_default() += 1;
            found.bandwidth.0 = found.bandwidth.0.max(row.saturating_sub(first.to_usize()));
            found.bandwidth.1 = found.bandwidth.1.max(last.to_usize().saturating_sub(row));
        }
        found.lengths.insert(0, empty);
        found
    }

    /// The length of the row that comes at `rank` when they are sorted by length.
    fn length_at(&self, rank: usize) -> usize {
        let mut seen = 0;
        let reaches = |&(_, rows): &(&usize, &usize)| {
            seen += rows;
            seen > rank
        };
        self.lengths.iter().find(reaches).map_or(0, |(&length, _)| length)
    }

    fn table(&self, &Header { format, field, symmetry, rows, cols, listed, .. }: &Header) -> String {
        let Self { entries, bandwidth: (below, above), .. } = *self;
        let last = rows.saturating_sub(1);
        let [least, median, most] = [0, last / 2, last].map(|rank| self.length_at(rank));
        let mean = entries as f64 / rows.max(1) as f64;
        let lines = [
            ("file", format!("{format} {field} {symmetry}, {listed} listed")),
            ("rows", rows.to_string()),
            ("columns", cols.to_string()),
            ("entries", entries.to_string()),
            ("density", format!("{:.2e}", mean / cols.max(1) as f64)),
            ("row length", format!("min {least}, median {median}, mean {mean:.2}, max {most}")),
            ("empty rows", self.lengths[&0].to_string()),
            ("bandwidth", format!("{below} below, {above} above")),
        ];
        lines.map(|(name, value)| format!("{name:<12}{value}\n")).concat()
    }
}
