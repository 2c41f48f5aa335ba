//! Reads all of a file's entries, in the file's order.

use super::error::Fault;
use super::header::{Format, Header};
use super::parse::Parsed;
use super::pipeline::in_order;
use super::source::{Block, Interruption, Source};
use super::tally::{Lines, Tally};
use crate::zeroed::zeroed;
use crate::{Index, Value};

/// Fewer entries than this are not worth starting a thread for.
const ENTRIES_PER_THREAD: usize = 1 << 15;

/// How many of `threads` the work on so many entries can use.
pub(super) fn useful_threads(threads: usize, entries: usize) -> usize {
    threads.min(entries / ENTRIES_PER_THREAD).max(1)
}

/// The entries as listed, with indices from 0. An array has values only, and a pattern has none.
pub(super) struct Entries<T, I> {
    pub rows: Vec<I>,
    pub columns: Vec<I>,
    pub values: Vec<T>,
    pub lines: Lines,
    /// The integers that `T` could not hold exactly.
    pub rounded: u64,
}

impl<T: Value, I> Entries<T, I> {
    /// An entry's value, which in a pattern is 1.
    #[inline(always)]
    pub fn value(&self, entry: usize) -> T {
        self.values.get(entry).copied().unwrap_or(T::ONE)
    }
}

/// A file whose header has been read.
pub(super) struct Body<'a> {
    pub header: Header,
    pub size_line: u64,
    /// Whether integers that may have been rounded are refused.
    pub is_exact: bool,
    source: Source<'a>,
    /// The block in which the header ended, until it is taken.
    first: Option<Block>,
}

type Piece<T, I> = (Block, Option<Interruption>, Parsed<T, I>);

impl<'a> Body<'a> {
    pub fn new(mut source: Source<'a>) -> Result<Self, Fault> {
        let mut first = Block::default();
        let (header, size_line) = Header::read(&mut source, &mut first)?;
        Ok(Self { header, size_line, is_exact: false, source, first: Some(first) })
    }

    /// Fills `block` with the next lines after the header, and says whether there were any.
    pub fn next(&mut self, block: &mut Block) -> Result<bool, Interruption> {
        let Some(first) = self.first.take() else { return self.source.next(block) };
        *block = first;
        Ok(true)
    }

    pub fn entries<T: Value, I: Index>(mut self, threads: usize) -> Result<Entries<T, I>, Fault> {
        let Self { header, size_line, .. } = self;
        let listed = header.listed;
        let places = if header.format == Format::Coordinate { listed } else { 0 };
        let valued = if header.has_values() { listed } else { 0 };
        // Pages are touched only as entries arrive, so a false count costs address space and no memory.
        let (Ok(mut values), Ok(mut rows), Ok(mut columns)) = (zeroed::<T>(valued), zeroed(places), zeroed(places))
        else {
            let bytes = valued * size_of::<T>() + 2 * places * size_of::<I>();
            let cause = format!("out of memory: the file declares {listed} entries, which need {bytes} bytes");
            return Err(Fault::Content(size_line, cause));
        };

        let take = |(block, interruption, _): &mut Piece<T, I>| {
            self.next(block).unwrap_or_else(|stop| {
                *interruption = Some(stop);
                true
            })
        };
        let parse = |(block, _, parsed): &mut Piece<T, I>| {
            parsed.clear();
            parsed.parse(block, &header);
        };
        let (mut tally, mut rounded) = (Tally::new(listed, size_line, 0, 0), 0);
        let mut free = (&mut rows[..], &mut columns[..], &mut values[..]);
        let claim_room = |(_, interruption, parsed): &mut Piece<T, I>| {
            tally.admit(parsed)?;
            rounded += parsed.rounded;
            if let Some(stop) = interruption.take() {
                return Err(tally.interrupted(stop));
            }
            Ok((
                claim(&mut free.0, &parsed.rows),
                claim(&mut free.1, &parsed.columns),
                claim(&mut free.2, &parsed.values),
            ))
        };
        in_order(useful_threads(threads, listed), take, parse, claim_room, |(_, _, parsed), room| {
            room.0.copy_from_slice(&parsed.rows);
            room.1.copy_from_slice(&parsed.columns);
            room.2.copy_from_slice(&parsed.values);
        })?;
        tally.check_end()?;
        Ok(Entries { rows, columns, values, lines: tally.lines, rounded })
    }
}

/// Splits room for `items` off the front of `free`.
fn claim<'a, X>(free: &mut &'a mut [X], items: &[X]) -> &'a mut [X] {
    free.split_off_mut(..items.len()).expect("the count was checked")
}
