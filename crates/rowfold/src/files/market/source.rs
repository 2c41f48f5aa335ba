//! Turns a stream, plain or gzipped, into blocks of whole lines.

use super::error::Fault;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};

/// Small enough that a block and its entries stay in a core's cache.
const BLOCK_BYTES: usize = 256 << 10;

/// The longest line, in bytes.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Zeros after a block's last line, so that the parser may load a whole word anywhere in the text.
const PADDING: usize = 8;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Whole lines, each with its ending, then [`PADDING`].
#[derive(Default)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// Where the lines that are still to be parsed start.
    pub start: usize,
    /// Where the lines end.
    pub end: usize,
    /// Whether the file stopped without ending its last line, which is in this block.
    pub unterminated: bool,
}

impl Block {
    /// The lines and the padding.
    pub fn padded(&self) -> &[u8] {
        &self.bytes[..self.end + PADDING]
    }

    /// The lines that are still to be parsed, and a byte that says whether the last was unterminated.
    pub fn pack(&self) -> Vec<u8> {
        [&self.bytes[self.start..self.end], &[self.unterminated.into()]].concat()
    }

    /// The reverse of [`Self::pack`]. No bytes give no lines.
    pub fn unpack(mut bytes: Vec<u8>) -> Self {
        let (unterminated, end) = (bytes.pop() == Some(1), bytes.len());
        bytes.extend_from_slice(&[0; PADDING]);
        Self { bytes, start: 0, end, unterminated }
    }
}

/// Why the stream stopped early.
pub(super) enum Interruption {
    Io(io::Error),
    LongLine,
}

impl Interruption {
    pub fn at(self, line: u64) -> Fault {
        let cause = match self {
            Self::LongLine => format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20),
            Self::Io(error) => match error.kind() {
                ErrorKind::UnexpectedEof => "the file is cut short: its gzip stream stops here".to_owned(),
                ErrorKind::InvalidInput | ErrorKind::InvalidData => format!("the gzip stream is damaged: {error}"),
                _ => return Fault::Io(error),
            },
        };
        Fault::Content(line, cause)
    }
}

pub(super) struct Source<'a> {
    stream: Box<dyn Read + Send + 'a>,
    /// The start of a line that the last block did not finish.
    carried: Vec<u8>,
    ended: bool,
    /// Held back until the whole lines before it are handed out, so that it gets the right line number.
    interruption: Option<Interruption>,
}

impl<'a> Source<'a> {
    pub fn new(mut stream: Box<dyn Read + Send + 'a>) -> io::Result<Self> {
        let mut magic = Vec::new();
        (&mut stream).take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
        let gzipped = magic == GZIP_MAGIC;
        stream = Box::new(Cursor::new(magic).chain(stream));
        if gzipped {
            stream = Box::new(MultiGzDecoder::new(BufReader::with_capacity(BLOCK_BYTES / 2, stream)));
        }
        let stream = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream));
        Ok(Self { stream, carried: Vec::new(), ended: false, interruption: None })
    }

    /// Fills `block` with the next lines, and says whether there were any.
    pub fn next(&mut self, block: &mut Block) -> Result<bool, Interruption> {
        let bytes = &mut block.bytes;
        bytes.clear();
        bytes.append(&mut self.carried);
        let mut end = 0;
        while end == 0 && !self.ended {
            // A CR in the last byte may be half of a CRLF, so it is looked at in the next round.
            let searched = bytes.len().saturating_sub(1);
            self.read_more(bytes);
            let undecided = usize::from(bytes.last() == Some(&b'\r'));
            end = memchr::memrchr2(b'\n', b'\r', &bytes[searched..bytes.len() - undecided])
                .map_or(0, |at| searched + at + 1);
            if end == 0 && bytes.len() > MAX_LINE_BYTES {
                (self.ended, self.interruption) = (true, Some(Interruption::LongLine));
            }
        }
        block.unterminated = self.ended && self.interruption.is_none() && end < bytes.len();
        if block.unterminated {
            bytes.push(b'\n');
            end = bytes.len();
        }
        if !self.ended {
            self.carried.extend_from_slice(&bytes[end..]);
        }
        bytes.truncate(end);
        bytes.extend_from_slice(&[0; PADDING]);
        (block.start, block.end) = (0, end);
        if end > 0 { Ok(true) } else { self.interruption.take().map_or(Ok(false), Err) }
    }

    fn read_more(&mut self, bytes: &mut Vec<u8>) {
        let mut filled = bytes.len();
        bytes.resize(filled + BLOCK_BYTES, 0);
        while filled < bytes.len() && !self.ended {
            match self.stream.read(&mut bytes[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => (self.ended, self.interruption) = (true, Some(Interruption::Io(error))),
            }
        }
        bytes.truncate(filled);
    }
}

/// The line that starts at `at`, without its ending (LF, CRLF or CR), and where the next one starts.
pub(super) fn line_at(text: &[u8], at: usize) -> (&[u8], usize) {
    let end = at + memchr::memchr2(b'\n', b'\r', &text[at..]).expect("a block's lines all have endings");
    (&text[at..end], end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

/// The words of a line, up to any comment.
pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let code = &line[..memchr::memchr(b'%', line).unwrap_or(line.len())];
    code.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
