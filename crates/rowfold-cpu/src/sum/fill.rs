//! The fill (the numeric phase) of a sum: from the count's tags, or by merging again.

use super::count::{SumAnalysis, SumTask};
use super::merge::{RowEnds, SumOperands};
use super::tags::BUFFERED_TAGS;
use super::writer::SumWriter;
use crate::Cpu;
use crate::pattern::inspect::{Findings, Scan, scan};
use crate::threads::lock;
use crate::view::{Offsets, Rows};
use rowfold_core::backend::SumFill;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, Result};
use std::sync::atomic::{AtomicUsize, Ordering};

/// # Safety
/// As for [`Sum::fill_sum`](rowfold_core::backend::Sum::fill_sum) with this analysis, and columns of type `I`.
pub unsafe fn with_analysis<I: Index>(cpu: &Cpu, analysis: &SumAnalysis, fill: &SumFill) {
    // SAFETY: the caller vouches for the patterns.
    let operands = unsafe { SumOperands::<I>::new(cpu, &fill.patterns) };
    cpu.for_each(analysis.workers, analysis.tasks.len(), &|_, task| {
        let SumTask { rows, entries, tags } = lock(&analysis.tasks[task]).clone();
        // SAFETY: the count wrote a tag for each entry, and each entry of C belongs to one task.
        unsafe {
            let tags = tags.map(|start| analysis.tags.address().plus(start).slice(entries.len()));
            SumWriter::new(cpu, fill, operands.starts(rows.start), entries).write(tags);
        }
    });
}

/// The fill that has nothing from the count, and so trusts no index array.
///
/// # Safety
/// As for [`Sum::fill_sum`](rowfold_core::backend::Sum::fill_sum), with columns of type `I`.
pub unsafe fn without_analysis<I: Index>(cpu: &Cpu, fill: &SumFill) -> Result<()> {
    let c = &fill.c.pattern;
    let ends = Offsets::of(c);
    // SAFETY: the caller vouches for the lengths, and the patterns are used only once they have passed.
    let operands = unsafe {
        check_canonical::<I>(cpu, [("A", fill.patterns.a), ("B", fill.patterns.b)])?;
        SumOperands::<I>::new(cpu, &fill.patterns)
    };
    // SAFETY: this is called only for C's rows, and the one after them.
    let start = |row| unsafe { ends.get(row) }.wrapping_sub(c.base.get());
    let fault = FaultRecord::new();
    cpu.for_ranges(c.rows, &|mut rows| fault.report(rows.find(|&row| start(row) > start(row + 1))));
    fault.report((start(0) != 0).then_some(0));
    fault.report((start(c.rows) != c.entries).then_some(c.rows.saturating_sub(1)));
    fault.check()?;

    cpu.for_tasks(operands.schedule, &|task| {
        let rows = operands.rows_of(task);
        // SAFETY: C's offsets ascend from 0 to its entries, so the tasks' positions are inside C, and apart.
        let mut writer =
            unsafe { SumWriter::new(cpu, fill, operands.starts(rows.start), start(rows.start)..start(rows.end)) };
        let a_start = operands.a.start(rows.start);
        let is_like_a = |row| start(row) - start(rows.start) == operands.a.start(row) - a_start;
        if operands.are_equal(rows.clone()) && (rows.start..rows.end + 1).all(is_like_a) {
            return writer.write(None);
        }
        let write = &mut |tags: &[u8]| writer.write(Some(tags));
        // SAFETY: C has these rows' offsets, and they are only read.
        let merged = unsafe { operands.merge(rows, RowEnds::Compare(ends), &mut [0; BUFFERED_TAGS], Some(write)) };
        fault.report(merged.err());
    });
    fault.check()
}

/// Fails unless both patterns are valid, with rows that ascend strictly.
///
/// # Safety
/// The arrays have their stated lengths, and the columns have type `I`.
unsafe fn check_canonical<I: Index>(cpu: &Cpu, patterns: [(&'static str, RawPattern); 2]) -> Result<()> {
    let mut found = [Findings::default(); 2];
    // SAFETY: passed on from the caller. A pattern's rows are read only once it has passed its inspection.
    unsafe {
        scan(cpu, &patterns, Scan::Checks, &mut found);
        for ((operand, pattern), found) in patterns.iter().zip(found) {
            if !found.verify(operand, pattern)?.canonical {
                let rows = Rows::<I>::new(pattern);
                let row =
                    (0..rows.rows).take_while(|&row| rows.row(row).is_sorted_by(|left, right| left < right)).count();
                let message = format!("{operand}: the columns of row {row} do not ascend, as they did at the count");
                return Err(Error::Argument(message));
            }
        }
    }
    Ok(())
}

/// The first row at which any thread found that C's offsets are wrong.
struct FaultRecord(AtomicUsize);

impl FaultRecord {
    fn new() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    fn report(&self, row: Option<usize>) {
        self.0.fetch_min(row.unwrap_or(usize::MAX), Ordering::Relaxed);
    }

    fn check(&self) -> Result<()> {
        match self.0.load(Ordering::Relaxed) {
            usize::MAX => Ok(()),
            row => Err(Error::Argument(format!("C's offsets do not fit the entries of A + B at row {row}"))),
        }
    }
}
