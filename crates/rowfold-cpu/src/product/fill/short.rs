//! The fill of rows that have slots, many at a time.

use super::Filler;
use crate::product::Method;
use crate::product::factors::{Factors, Values};
use crate::product::fold::{Fold, with_each_fold};
use crate::product::slotted::Slots;
use crate::simd::{Level, MAX_SLOTS, with_fma};
use rowfold_core::{Index, Value};
use std::ops::Range;

impl<I: Index, T: Value> Filler<'_, I, T> {
    /// # Safety
    /// The count chose this method, [`Method::Slotted`] or [`Method::Expanded`], for each row.
    #[inline(never)]
    pub(super) unsafe fn slotted(&mut self, level: Level, rows: Range<usize>, method: Method) {
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
        let has_sets = method == Method::Expanded;
        // SAFETY: the caller vouches for the notes, and `slotted_by` for the places.
        unsafe {
            match (self.values, level) {
                (None, _) => self.slotted_columns(level, rows),
                #[cfg(target_arch = "x86_64")]
                (Some(values), Level::Avx512(simd)) if const { !T::TYPE.is_complex() } && has_sets && values.fold == Fold::PLAIN =>
                {
                    crate::simd::outlined!(
                        simd,
                        self.slotted_by(
                            level,
                            rows,
                            values,
                            #[inline(always)]
                            |factors, row, columns, sums| { simd.expand_row((factors, values), row, columns, sums) }
                        )
                    )
                }
                (Some(values), _) if values.fold == Fold::PLAIN => with_fma!(level, {
                    self.slotted_by(level, rows, values, #[inline(always)] |factors, (row, slots), columns, sums| {
                        slots.fold(factors, row, values.by(Fold::PLAIN), columns, sums)
                    })
                }),
                (Some(values), _) => self.slotted_by(level, rows, values, |factors, (row, slots), columns, sums| {
                    with_each_fold!(Level::Baseline, values.fold, T, fold => slots.fold(factors, row, values.by(fold), columns, sums))
                }),
            }
        }
    }

    /// # Safety
    /// The rows' notes are slots.
    #[inline(never)]
    unsafe fn slotted_columns(&mut self, level: Level, rows: Range<usize>) {
        let mut list = [I::default(); MAX_SLOTS];
        for row in rows {
            // SAFETY: the caller vouches for the note.
            let len = unsafe { Slots(self.notes.of(row)).list(&self.factors, row, &mut list) };
            self.output.begin(row);
            self.output.commit(level, 0, &list, len);
            self.output.end();
        }
    }

    /// Has `write` put each row's columns, plus a shift, and its sums in places with room for them and [`SLACK`](crate::product::output::SLACK) more.
    ///
    /// # Safety
    /// The rows' notes are slots.
    #[inline(always)]
    unsafe fn slotted_by(
        &mut self,
        level: Level,
        mut rows: Range<usize>,
        values: Values<T>,
        write: impl Fn(&Factors<I>, (usize, Slots), (*mut I, usize), *mut T),
    ) {
        let (factors, notes, output) = (self.factors, self.notes, &mut self.output);
        let mut list = [std::mem::MaybeUninit::<I>::uninit(); MAX_SLOTS];
        let list = list.as_mut_ptr().cast::<I>();
        while !rows.is_empty() {
            let joined = output.begin_joined(rows.clone());
            let (mut straight, mut written) = (output.straight(), 0);
            rows.start = joined.end;
            for row in joined {
                if factors.limits.scattered {
                    factors.look_ahead(row, values.b);
                }
                // SAFETY: the caller vouches for the note, and each entry gets a column.
                unsafe {
                    let slots = Slots(notes.of(row));
                    let (len, is_straight) =
                        (slots.entries(), (straight.room > 0) & (written + slots.entries() <= straight.room));
                    let (columns, sums) = if is_straight {
                        let columns = straight.columns.map_or(list, |columns| columns.add(written));
                        ((columns, straight.shift), straight.sums.add(written))
                    } else {
                        output.advance(level, std::mem::take(&mut written));
                        ((list, 0), output.place(len).as_mut_ptr())
                    };
                    write(&factors, (row, slots), columns, sums);
                    if is_straight {
                        written += len;
                    } else {
                        output.commit(level, 0, std::slice::from_raw_parts(list, len), len);
                        straight = output.straight();
                    }
                }
            }
            // SAFETY: that many went straight into C.
            unsafe { output.advance(level, written) };
            output.end();
        }
    }
}
