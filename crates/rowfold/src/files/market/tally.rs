//! Counts a file's entries and lines as its blocks are parsed, and checks them against the size line.

use super::error::Fault;
use super::parse::{Gap, Parsed};
use super::source::Interruption;
use crate::{Index, Value};

/// Which line each entry is on.
pub(super) struct Lines {
    size_line: u64,
    /// Each gap with the lines of those before it added in.
    gaps: Vec<Gap>,
}

impl Lines {
    pub fn of(&self, entry: usize) -> u64 {
        let before = &self.gaps[..self.gaps.partition_point(|gap| gap.entry <= entry)];
        self.size_line + 1 + entry as u64 + before.last().map_or(0, |gap| gap.lines)
    }
}

/// How far a file has been read.
pub(super) struct Tally {
    listed: usize,
    count: usize,
    skipped: u64,
    pub lines: Lines,
}

impl Tally {
    /// Starts after `count` of the `listed` entries, and `skipped` lines without one.
    pub fn new(listed: usize, size_line: u64, count: usize, skipped: u64) -> Self {
        Self { listed, count, skipped, lines: Lines { size_line, gaps: vec![Gap { entry: 0, lines: skipped }] } }
    }

    /// Counts the next block, and fails at its first wrong line.
    pub fn admit<T: Value, I: Index>(&mut self, parsed: &mut Parsed<T, I>) -> Result<(), Fault> {
        for gap in &parsed.gaps {
            self.skipped += gap.lines;
            self.lines.gaps.push(Gap { entry: self.count + gap.entry, lines: self.skipped });
        }
        self.count += parsed.count();
        let Self { listed, count, ref lines, .. } = *self;
        if count > listed {
            let cause = format!("this is an extra entry: line {} declares only {listed}", lines.size_line);
            return Err(Fault::Content(lines.of(listed), cause));
        }
        parsed.fault.take().map_or(Ok(()), |cause| Err(Fault::Content(lines.of(count), cause)))
    }

    /// The fault of a stream that stopped here.
    pub fn interrupted(&self, stop: Interruption) -> Fault {
        stop.at(self.lines.of(self.count))
    }

    /// Checks that the file may end here.
    pub fn check_end(&self) -> Result<(), Fault> {
        let Self { listed, count, lines: ref lines @ Lines { size_line, .. }, .. } = *self;
        if count == listed {
            return Ok(());
        }
        let cause =
            format!("the file is cut short: it ends after {count} entries, but line {size_line} declares {listed}");
        Err(Fault::Content(lines.of(count) - 1, cause))
    }
}
