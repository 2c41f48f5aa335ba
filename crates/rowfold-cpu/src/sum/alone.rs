//! The fill that has nothing from the count, and trusts no index array.

use super::merge::{Ends, Terms};
use super::play::Player;
use super::{PIECE, spread};
use crate::Cpu;
use crate::pattern::inspect::{Findings, scan};
use crate::view::{Offsets, Rows};
use rowfold_core::backend::SumFill;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, Result};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The first row that any thread has objected to.
struct Objection(AtomicUsize);

impl Objection {
    fn new() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    fn raise(&self, row: Option<usize>) {
        self.0.fetch_min(row.unwrap_or(usize::MAX), Ordering::Relaxed);
    }

    fn check(&self) -> Result<()> {
        match self.0.load(Ordering::Relaxed) {
            usize::MAX => Ok(()),
            row => Err(Error::Argument(format!("C's offsets do not fit the entries of A + B at row {row}"))),
        }
    }
}

/// # Safety
/// The arrays have their stated lengths, the columns have type `I`, and a scan with checks found this.
unsafe fn check_canonical<I: Index>(
    named @ (operand, pattern): &(&'static str, RawPattern),
    found: Findings,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    if unsafe { found.judge(named) }?.canonical {
        return Ok(());
    }
    // SAFETY: the pattern has just passed its inspection.
    let rows = unsafe { Rows::<I>::new(pattern) };
    let row = (0..rows.rows).take_while(|&row| rows.row(row).is_sorted_by(|left, right| left < right)).count();
    Err(Error::Argument(format!("{operand}: the columns of row {row} do not ascend, as they did at the count")))
}

/// # Safety
/// As for [`Sum::fill_sum`](rowfold_core::backend::Sum::fill_sum), with columns of type `I`.
pub unsafe fn fill<I: Index>(cpu: &Cpu, fill: &SumFill) -> Result<()> {
    let (c, ends, objection) = (&fill.c.pattern, Offsets::of(&fill.c.pattern), Objection::new());
    // SAFETY: the caller vouches for the lengths, and the patterns are used only once they have passed.
    let terms = unsafe {
        let (operands, mut found) = ([("A", fill.patterns.a), ("B", fill.patterns.b)], [Findings::default(); 2]);
        scan(cpu, &operands, true, &mut found);
        operands.iter().zip(found).try_for_each(|(operand, found)| check_canonical::<I>(operand, found))?;
        Terms::<I>::new(cpu, &fill.patterns)
    };
    // SAFETY: this is called only for C's rows, and the one after them.
    let start = |row| unsafe { ends.get(row) }.wrapping_sub(c.base.get());
    cpu.for_ranges(c.rows, &|mut rows| objection.raise(rows.find(|&row| start(row) > start(row + 1))));
    objection.raise((start(0) != 0).then_some(0));
    objection.raise((start(c.rows) != c.entries).then_some(c.rows.saturating_sub(1)));
    objection.check()?;

    let (workers, tasks) = spread(cpu, &fill.patterns);
    cpu.for_each(workers, tasks, &|_, task| {
        let rows = terms.part(task, tasks);
        let from = terms.starts(rows.start);
        // SAFETY: C's offsets ascend from 0 to its entries, so the tasks' positions are inside C, and apart.
        let mut player = unsafe { Player::new(cpu, fill, from, start(rows.start)..start(rows.end)) };
        let is_like_a = |row| start(row) - start(rows.start) == terms.a.start(row) - from[0];
        if terms.are_equal(rows.clone()) && (rows.start..rows.end + 1).all(is_like_a) {
            return player.play(None);
        }
        let play = &mut |piece: &[u8]| player.play(Some(piece));
        // SAFETY: C has these rows' offsets, and they are only read.
        objection.raise(unsafe { terms.merge(rows, Ends::Compare(ends), &mut [0; PIECE], Some(play)) }.err());
    });
    objection.check()
}
