//! Reading: the process with the stream deals out shares of its text, and any process parses one.

use crate::Value;
use crate::market::assemble::{check_triangles, visit};
use crate::market::dense::keep_nonzeros;
use crate::market::entries::Entries;
use crate::market::error::{Error, Fault};
use crate::market::header::{Format, Header, Symmetry};
use crate::market::parse::Parsed;
use crate::market::reader::Reader;
use crate::market::source::{Block, Interruption};
use crate::market::tally::Tally;
use std::ops::Add;

/// The lines of a share, or of all that come before one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Those with an entry.
    pub entries: usize,
    /// Comments and blank lines.
    pub skipped: u64,
}

impl Add for Extent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { entries: self.entries + other.entries, skipped: self.skipped + other.skipped }
    }
}

/// One process's handle on a file. The process with the stream makes it from that stream's reader, and each other one
/// from a reader of the [`preamble`](Self::preamble).
pub struct Shares<'a> {
    reader: Reader<'a>,
    interruption: Option<Interruption>,
}

impl<'a> From<Reader<'a>> for Shares<'a> {
    fn from(reader: Reader<'a>) -> Self {
        Self { reader, interruption: None }
    }
}

impl Shares<'_> {
    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.reader.name
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        self.reader.header()
    }

    /// A text with this file's header, which ends on the same line.
    pub fn preamble(&self) -> String {
        self.header().text(self.reader.body.size_line)
    }

    /// The next share, of about a quarter of a megabyte. It is empty only once the stream has ended or failed.
    pub fn deal(&mut self) -> Vec<u8> {
        let mut block = Block::default();
        match self.reader.body.next(&mut block) {
            Ok(true) => return block.pack(),
            Ok(false) => {}
            Err(stop) => self.interruption = Some(stop),
        }
        Vec::new()
    }

    /// Parses what [`Self::deal`] gave, here or in another process.
    pub fn parse<T: Value>(&self, share: Vec<u8>) -> Share<T> {
        let mut parsed = Parsed::default();
        parsed.parse(&Block::unpack(share), self.header());
        Share(parsed)
    }

    /// The entries of a share that comes after `before`. Of several shares' errors, the earliest share's is the file's.
    pub fn list<T: Value>(&self, Share(mut parsed): Share<T>, before: Extent) -> Result<Listed<T>, Error> {
        let (header, mut tally) = (self.header(), self.tally(before));
        let list = || {
            header.check_value_type::<T>()?;
            tally.admit(&mut parsed)?;
            let Parsed { rows, columns, values, rounded, .. } = parsed;
            let mut entries = Entries { rows, columns, values, lines: tally.lines, rounded };
            if header.format == Format::Array {
                keep_nonzeros(&mut entries, header, before.entries)?;
            }
            Ok(Listed { entries, first: before.entries, symmetry: header.symmetry })
        };
        list().map_err(|fault: Fault| fault.in_file(self.name()))
    }

    /// Checks that the file was whole, given the extent of all shares. Only the dealer knows of a failed stream.
    pub fn check_end(&mut self, all: Extent) -> Result<(), Error> {
        let tally = self.tally(all);
        let outcome = self.interruption.take().map_or_else(|| tally.check_end(), |stop| Err(tally.interrupted(stop)));
        outcome.map_err(|fault| fault.in_file(self.name()))
    }

    /// Checks that no two of these [places](Listed::places), in the file's order, mirror each other.
    pub fn check_triangles(&self, rows: &[i64], columns: &[i64], lines: &[u64]) -> Result<(), Error> {
        check_triangles((rows, columns), &|entry| lines[entry], self.header().symmetry)
            .map_err(|fault| fault.in_file(self.name()))
    }

    fn tally(&self, before: Extent) -> Tally {
        Tally::new(self.header().listed, self.reader.body.size_line, before.entries, before.skipped)
    }
}

/// A parsed share, which does not know its place in the file yet.
pub struct Share<T>(Parsed<T, i64>);

impl<T: Value> Share<T> {
    /// Its lines, up to the first wrong one.
    pub fn extent(&self) -> Extent {
        Extent { entries: self.0.count(), skipped: self.0.gaps.iter().map(|gap| gap.lines).sum() }
    }
}

/// The entries of a share, in the file's order. Rows and columns count from 0.
pub struct Listed<T> {
    entries: Entries<T, i64>,
    first: usize,
    symmetry: Symmetry,
}

impl<T: Value> Listed<T> {
    /// How many integers were too long for the value type, and became the nearest that it holds.
    pub fn rounded_integers(&self) -> u64 {
        self.entries.rounded
    }

    /// The row and column of each entry, without mirror images, and in a coordinate file its line.
    pub fn places(&self) -> impl ExactSizeIterator<Item = (i64, i64, u64)> {
        let Entries { rows, columns, lines, .. } = &self.entries;
        (0..rows.len()).map(|entry| (rows[entry], columns[entry], lines.of(self.first + entry)))
    }

    /// Calls `each` with the row, column and value of each entry, and then of its mirror image if it has one.
    pub fn for_each(&self, mut each: impl FnMut(i64, i64, T)) {
        let all = 0..self.entries.rows.len();
        visit(&self.entries, all, self.symmetry, |row, column, value| each(row as i64, column, value));
    }
}
