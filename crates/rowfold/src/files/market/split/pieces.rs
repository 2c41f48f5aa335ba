//! Writing: any process prints a piece, and the one with the stream joins them.

use crate::market::header::Header;
use crate::market::print::print_row;
use crate::market::sink::{Joiner, Layout, Piece};
use crate::{Triplets, Value};
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::Range;

/// How the file of a matrix is cut into pieces.
#[derive(Clone, Copy, Debug)]
pub struct Pieces<T> {
    layout: Layout,
    values: PhantomData<T>,
}

impl<T: Value> Pieces<T> {
    /// The pieces for a matrix of this shape with so many entries.
    pub fn new(shape: (usize, usize), entries: usize, gzip: bool) -> Self {
        Self { layout: Layout { header: Header::general::<T>(shape, entries, false), gzip }, values: PhantomData }
    }

    /// Sets whether the file's field is `integer`, for values that have passed
    /// [`check_integers`](super::check_integers).
    pub fn integers(mut self, are_integers: bool) -> Self {
        let Header { rows, cols, listed, .. } = self.layout.header;
        self.layout.header = Header::general::<T>((rows, cols), listed, are_integers);
        self
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.layout.pieces()
    }

    /// The numbers of a piece's entries. None has more than the first, and those past the last have none.
    pub fn entries(&self, piece: usize) -> Range<usize> {
        self.layout.entries(piece)
    }

    /// A piece, made from its entries, for a [`Joiner`].
    pub fn print(&self, number: usize, Triplets { rows, columns, values }: Triplets<T, i64>) -> Vec<u8> {
        let (mut piece, field) = (Piece::default(), self.layout.header.field);
        piece.make(&self.layout, number, &|text| {
            let mut start = 0;
            for row in rows.chunk_by(|a, b| a == b) {
                let end = start + row.len();
                print_row(row[0] as usize, &columns[start..end], &values[start..end], 0, field, text);
                start = end;
            }
        });
        piece.bytes
    }

    /// Starts the file on a stream, which needs no buffering.
    pub fn joiner<'a>(&self, stream: &'a mut (dyn Write + Send)) -> io::Result<Joiner<'a>> {
        Joiner::new(stream, self.layout.gzip)
    }
}
