//! Writes pieces of text that are made, and perhaps compressed, in parallel.

use super::pipeline::in_order;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use std::io::{self, Write};

/// No name and no time, so that equal matrices give equal files.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// The fastest level that fits its Huffman codes to the text, which is where digits gain most.
const LEVEL: Compression = Compression::new(2);

#[derive(Default)]
struct Piece {
    number: usize,
    text: Vec<u8>,
    packed: Vec<u8>,
    checksum: Crc,
}

impl Piece {
    /// Each piece ends on a byte boundary and refers to no other, so that they join into one gzip member.
    fn compress(&mut self) {
        self.checksum.reset();
        self.checksum.update(&self.text);
        self.packed.clear();
        let mut encoder = DeflateEncoder::new(&mut self.packed, LEVEL);
        encoder.write_all(&self.text).and_then(|()| encoder.flush()).expect("writing to memory cannot fail");
        let flushed = encoder.get_ref().len();
        // A drop appends a last block, which belongs only at the end of the file.
        drop(encoder);
        self.packed.truncate(flushed);
    }
}

/// Writes the text that `print` gives for each piece number in turn, and tells `written` of each.
pub(super) fn write_pieces(
    out: &mut (dyn Write + Send),
    pieces: usize,
    threads: usize,
    gzip: bool,
    print: &(dyn Fn(usize, &mut Vec<u8>) + Sync),
    written: &(dyn Fn(usize) + Sync),
) -> io::Result<()> {
    if gzip {
        out.write_all(&GZIP_HEADER)?;
    }
    let mut numbers = 0..pieces;
    let mut checksum = Crc::new();
    let take = |piece: &mut Piece| numbers.next().map(|number| piece.number = number).is_some();
    let make = |piece: &mut Piece| {
        piece.text.clear();
        print(piece.number, &mut piece.text);
        if gzip {
            piece.compress();
        }
    };
    let write = |piece: &mut Piece| {
        if gzip {
            checksum.combine(&piece.checksum);
        }
        out.write_all(if gzip { &piece.packed } else { &piece.text }).map(|()| written(piece.number))
    };
    in_order(threads.min(pieces), take, make, write, |_, ()| {})?;
    if gzip {
        out.write_all(&[&LAST_BLOCK[..], &checksum.sum().to_le_bytes(), &checksum.amount().to_le_bytes()].concat())?;
    }
    out.flush()
}
