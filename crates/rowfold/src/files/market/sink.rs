//! Writes pieces of text that are made, and perhaps compressed, in parallel.

use super::header::Header;
use super::pipeline::in_order;
use crc32fast::Hasher;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use std::io::{self, Write};
use std::ops::Range;

/// About half a megabyte of text. It is fixed, so a gzipped file's bytes do not depend on who prints the pieces.
const ENTRIES_PER_PIECE: usize = 1 << 14;

/// No name and no time, so that equal matrices give equal files.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// The fastest level that fits its Huffman codes to the text, which is where digits gain most.
const LEVEL: Compression = Compression::new(2);

/// What a piece of a gzipped file ends in until it is joined: the checksum and the length of its text.
const TRAILER_BYTES: usize = 8;

/// How a file is cut into pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub header: Header,
    pub gzip: bool,
}

impl Layout {
    pub fn pieces(&self) -> usize {
        self.header.listed.div_ceil(ENTRIES_PER_PIECE).max(1)
    }

    pub fn entries(&self, piece: usize) -> Range<usize> {
        let start = |piece: usize| self.header.listed.min(piece * ENTRIES_PER_PIECE);
        start(piece)..start(piece + 1)
    }
}

#[derive(Default)]
pub(super) struct Piece {
    number: usize,
    text: Vec<u8>,
    /// What a [`Joiner`] takes.
    pub bytes: Vec<u8>,
}

impl Piece {
    /// Becomes the piece with this number, whose entries `print` appends.
    pub fn make(&mut self, layout: &Layout, number: usize, print: &dyn Fn(&mut Vec<u8>)) {
        self.bytes.clear();
        if number == 0 {
            self.bytes.extend_from_slice(layout.header.text(2).as_bytes());
        }
        print(&mut self.bytes);
        if layout.gzip {
            self.compress();
        }
    }

    /// Each piece ends on a byte boundary and refers to no other, so that they join into one gzip member.
    fn compress(&mut self) {
        std::mem::swap(&mut self.text, &mut self.bytes);
        self.bytes.clear();
        let mut encoder = DeflateEncoder::new(&mut self.bytes, LEVEL);
        encoder.write_all(&self.text).and_then(|()| encoder.flush()).expect("writing to memory cannot fail");
        let flushed = encoder.get_ref().len();
        // A drop appends a last block, which belongs only at the end of the file.
        drop(encoder);
        self.bytes.truncate(flushed);
        self.bytes.extend([crc32fast::hash(&self.text), self.text.len() as u32].map(u32::to_le_bytes).as_flattened());
    }
}

/// Writes a file's pieces, which it is given in order.
pub struct Joiner<'a> {
    out: &'a mut (dyn Write + Send),
    /// The checksum and the length of the text so far, if it is compressed.
    gzip: Option<(Hasher, u32)>,
}

impl<'a> Joiner<'a> {
    pub(super) fn new(out: &'a mut (dyn Write + Send), gzip: bool) -> io::Result<Self> {
        if gzip {
            out.write_all(&GZIP_HEADER)?;
        }
        Ok(Self { out, gzip: gzip.then(|| (Hasher::new(), 0)) })
    }

    /// Writes the next piece.
    pub fn append(&mut self, piece: &[u8]) -> io::Result<()> {
        let Some((checksum, length)) = &mut self.gzip else { return self.out.write_all(piece) };
        let (packed, &trailer) = piece.split_last_chunk::<TRAILER_BYTES>().ok_or(io::ErrorKind::InvalidInput)?;
        let trailer = u64::from_le_bytes(trailer);
        checksum.combine(&Hasher::new_with_initial_len(trailer as u32, trailer >> 32));
        *length = length.wrapping_add((trailer >> 32) as u32);
        self.out.write_all(packed)
    }

    /// Ends the file after its last piece.
    pub fn finish(self) -> io::Result<()> {
        if let Some((checksum, length)) = self.gzip {
            self.out
                .write_all(&[&LAST_BLOCK[..], &checksum.finalize().to_le_bytes(), &length.to_le_bytes()].concat())?;
        }
        self.out.flush()
    }
}

/// Writes the text that `print` gives for each piece's entries in turn, and tells `written` how many there have been.
pub(super) fn write_pieces(
    out: &mut (dyn Write + Send),
    layout: &Layout,
    threads: usize,
    print: &(dyn Fn(Range<usize>, &mut Vec<u8>) + Sync),
    written: &(dyn Fn(usize) + Sync),
) -> io::Result<()> {
    let mut joiner = Joiner::new(out, layout.gzip)?;
    let mut numbers = 0..layout.pieces();
    let take = |piece: &mut Piece| numbers.next().map(|number| piece.number = number).is_some();
    let make = |piece: &mut Piece| {
        let number = piece.number;
        piece.make(layout, number, &|text| print(layout.entries(number), text));
    };
    let write = |piece: &mut Piece| joiner.append(&piece.bytes).map(|()| written(layout.entries(piece.number).end));
    in_order(threads.min(layout.pieces()), take, make, write, |_, ()| {})?;
    joiner.finish()
}
