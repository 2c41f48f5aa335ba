//! Rows under a mask: only the [`Hit`]s, the products that fall on the mask, are summed.
//!
//! The count saves a row's hits if there is room, so that a fill need not look for them again. A long row of the mask
//! is taken in parts, each of which goes over the whole row of A.

mod find;
mod hit;

pub use find::intersection_steps;
pub use hit::Hit;

use super::context::{CountContext, FillContext};
use crate::product::epilogue::RowWriter;
use crate::product::shared::{
    ArenaCursor, Factors, Method, RowRecords, ScratchLayout, ScratchSizes, Values, ZeroedScratch, with_each_semiring,
};
use crate::search::SortedRow;
use crate::simd::Level;
use crate::threads::interrupt;
use crate::view::Rows;
use find::HitFinder;
use rowfold_core::raw::Address;
use rowfold_core::{Index, RUN_LENGTH, Value};

/// Counts the chunk's rows from `first`, up to any later one that is longer than a run. Returns the next row.
#[inline(never)]
pub fn count<I: Index>(context: &mut CountContext<I>, scratch: &mut MaskScratch, mask: Rows<I>, first: usize) -> usize {
    let CountContext { level, factors, epilogue, records, .. } = *context;
    for row in first..context.tally.chunk.rows.end {
        let a_row = factors.a.row(row);
        if a_row.len() > RUN_LENGTH && row > first {
            return row;
        }
        let mask_row = mask.sorted_row(row);
        let mut length = epilogue.row_length(row);
        let mut method = Method::MaskedEmpty;
        let mut steps = 0;
        for part in parts(factors, mask_row).filter(|_| !a_row.is_empty()) {
            interrupt::poll(factors.steps_of(a_row));
            let (reached, hits) = scratch.reach(level, factors, a_row, part, |_, _, _| {});
            if reached.slots.is_empty() {
                continue;
            }
            length.add(factors.b.base.wrapping_sub(mask.base), reached.row.columns);
            let is_whole_row = part.columns.len() == mask_row.columns.len();
            if let Some(hits) = hits.filter(|_| is_whole_row)
                && let Some(record) = save(hits, &reached, records, context.cursor)
            {
                // SAFETY: the row's record is this context's.
                unsafe { records.assign(row, record) };
                method = Method::MaskedSaved;
                steps = hits.len();
            } else {
                method = Method::Masked;
                steps = mask_row.columns.len() + a_row.len() * factors.limits.mean_b_row;
            }
        }
        context.tally.add_row(row, method, steps, length.entries);
    }
    context.tally.chunk.rows.end
}

/// Computes the row that the writer has begun, by finding its hits.
pub fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, scratch: &mut MaskScratch, row: usize) {
    let FillContext { level, factors, values, .. } = *context;
    let (start, a_row) = factors.a.entries(row);
    let is_long = a_row.len() > RUN_LENGTH;
    for part in parts(factors, context.writer.allowed(row).inside.unwrap_or_default()) {
        interrupt::poll(factors.steps_of(a_row));
        let (totals, run_sums) = context.sums.first::<T>(2 * part.columns.len()).split_at_mut(part.columns.len());
        totals.fill(T::ZERO);
        if is_long {
            run_sums.fill(T::ZERO);
        }
        let (reached, _) = scratch.reach(level, factors, a_row, part, |run, hits, ends_run| {
            let Some(values) = values else { return };
            let sums = if is_long { &mut *run_sums } else { &mut *totals };
            // SAFETY: the hits are this run's, on the part's columns.
            unsafe { accumulate(level, hits, values.starting_at(start + run * RUN_LENGTH), sums) };
            if is_long && ends_run {
                values.semiring.add_all(totals, run_sums);
                run_sums.fill(T::ZERO);
            }
        });
        reached.write(&mut context.writer, context.factors.b.base, values.map(|_| &*totals));
    }
}

/// Leaves the sums zero, as other methods expect them. This one clears them before it uses them instead.
pub fn clear_sums<I, T: Value>(context: &mut FillContext<I, T>) {
    context.sums.first::<T>(2 * context.factors.limits.mask_columns).fill(T::ZERO);
}

/// Computes the row that the writer has begun, from its saved hits.
///
/// # Safety
/// [`count`] saved them.
pub unsafe fn fill_saved<I: Index, T: Value>(context: &mut FillContext<I, T>, row: usize) {
    // SAFETY: the caller vouches for the record.
    let (hits, reached) = unsafe { load::<I>(context.records.of(row)) };
    let sums = context.values.map(|values| {
        let sums = context.sums.first(reached.slots.last().map_or(0, |&last| usize::from(last) + 1));
        sums.fill(T::ZERO);
        // SAFETY: the hits are of the row's only run, and no hit's slot is past the last that is reached.
        unsafe { accumulate(context.level, hits, values.starting_at(context.factors.a.start(row)), sums) };
        &*sums
    });
    reached.write(&mut context.writer, context.factors.b.base, sums);
}

/// The parts in which a row of the mask is taken.
fn parts<'a, I: Index>(
    factors: &Factors<I>,
    mask: SortedRow<'a, I>,
) -> impl Iterator<Item = SortedRow<'a, I>> + use<'a, I> {
    mask.columns.chunks(factors.limits.mask_columns).map(move |columns| SortedRow { columns, ..mask })
}

/// Adds each hit to the sum of its slot.
///
/// # Safety
/// The hits are of the run with which A's values start, and there is a sum for each slot.
#[inline(never)]
unsafe fn accumulate<T: Value>(level: Level, hits: &[Hit], values: Values<T>, sums: &mut [T]) {
    with_each_semiring!(level, values.semiring, T, semiring => {
        // Local copies, which the stores below cannot alias.
        let Values { a, b, .. } = values;
        let sums = &mut *sums;
        for hit in hits {
            // SAFETY: the caller vouches for the hits.
            unsafe {
                let sum = sums.get_unchecked_mut(hit.slot());
                *sum = semiring.multiply_add(*a.get_unchecked(hit.entry()), *b.get_unchecked(hit.position()), *sum);
            }
        }
    });
}

/// One thread's scratch for rows under a mask.
pub struct MaskScratch {
    finder: HitFinder,
    /// For each slot, whether a product reaches it. All zeros between calls.
    is_reached: ZeroedScratch,
    /// The slots of a [`Reached`].
    slots: ZeroedScratch,
    /// The columns of a [`Reached`].
    columns: ZeroedScratch,
}

impl MaskScratch {
    pub fn new(layout: &mut ScratchLayout, sizes: &ScratchSizes) -> Self {
        Self {
            finder: HitFinder::new(layout, sizes),
            is_reached: layout.next(sizes.mask_columns),
            slots: layout.next(size_of::<u16>() * sizes.mask_columns),
            columns: layout.next(size_of::<i64>() * sizes.mask_columns),
        }
    }

    /// Finds the columns of `mask` that a row of A reaches. `take` sees each batch of hits, with the number of its run
    /// and whether it is that run's last. Also returns the hits, if one batch held them all.
    #[inline(always)]
    fn reach<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        row: &[I],
        mask: SortedRow<I>,
        mut take: impl FnMut(usize, &[Hit], bool),
    ) -> (Reached<'_, I>, Option<&[Hit]>) {
        let reached = self.is_reached.first::<u8>(mask.columns.len());
        let mut any = false;
        let mut batches = 0;
        let mut see = |number: usize, hits: &[Hit], ends_run: bool| {
            let reached = &mut *reached;
            hits.iter().for_each(|hit| reached[hit.slot()] = 1);
            any |= !hits.is_empty();
            batches += 1;
            take(number, hits, ends_run);
        };
        let mut last: *const [Hit] = &[];
        for (number, run) in row.chunks(RUN_LENGTH).enumerate() {
            let hits = self.finder.find(level, factors, run, mask, &mut |hits| see(number, hits, false));
            see(number, hits, true);
            last = hits;
        }
        let slots = self.slots.first(reached.len());
        let columns = self.columns.first(reached.len());
        let mut len = 0;
        if any {
            for (slot, (is_reached, &column)) in reached.iter_mut().zip(mask.columns).enumerate() {
                slots[len] = slot as u16;
                columns[len] = column;
                len += usize::from(std::mem::take(is_reached));
            }
        }
        // SAFETY: the finder has not been used since it returned those.
        let all = (batches <= 1).then(|| unsafe { &*last });
        (Reached { slots: &slots[..len], row: SortedRow { columns: &columns[..len], ..mask } }, all)
    }
}

/// The columns that products reach in a part of a mask's row, and their slots.
struct Reached<'w, I> {
    slots: &'w [u16],
    row: SortedRow<'w, I>,
}

impl<I: Index> Reached<'_, I> {
    /// Hands the columns to the writer, each with the sum of its slot.
    #[inline(never)]
    fn write<T: Value>(&self, writer: &mut RowWriter<I, T>, b_base: usize, sums: Option<&[T]>) {
        if let Some(sums) = sums {
            let places = writer.next_sums(self.slots.len()).iter_mut();
            places.zip(self.slots).for_each(|(to, &slot)| *to = sums[usize::from(slot)]);
        }
        writer.commit(b_base.wrapping_sub(self.row.base), self.row.columns, self.slots.len());
    }
}

/// The start of a row's record. Its hits follow, then the columns and the slots that they reach. Every record under a
/// mask is aligned for hits.
#[derive(Clone, Copy)]
#[repr(C)]
struct RecordHeader {
    hits: u32,
    entries: u16,
    base: u16,
}

impl RecordHeader {
    fn columns_at(self) -> usize {
        size_of::<Self>() + size_of::<Hit>() * self.hits as usize
    }

    fn slots_at<I>(self) -> usize {
        self.columns_at() + size_of::<I>() * usize::from(self.entries)
    }

    fn record_bytes<I>(self) -> usize {
        (self.slots_at::<I>() + size_of::<u16>() * usize::from(self.entries)).next_multiple_of(size_of::<Hit>())
    }
}

/// Saves all the hits of a row and the columns that they reach, if there is room.
#[inline(never)]
fn save<I>(hits: &[Hit], reached: &Reached<I>, records: &RowRecords, cursor: &mut ArenaCursor) -> Option<Address> {
    let len = reached.slots.len();
    let header = RecordHeader { hits: hits.len() as u32, entries: len as u16, base: reached.row.base as u16 };
    let record = cursor.allocate(records, header.record_bytes::<I>())?;
    // SAFETY: the record has the room, and is aligned like all before it.
    unsafe {
        record.pointer::<RecordHeader>().write(header);
        record.plus(size_of::<RecordHeader>()).pointer::<Hit>().copy_from_nonoverlapping(hits.as_ptr(), hits.len());
        record.plus(header.columns_at()).pointer::<I>().copy_from_nonoverlapping(reached.row.columns.as_ptr(), len);
        record.plus(header.slots_at::<I>()).pointer::<u16>().copy_from_nonoverlapping(reached.slots.as_ptr(), len);
    }
    Some(record)
}

/// # Safety
/// [`save`] wrote the record with this `I`, and it outlives the result.
#[inline(always)]
unsafe fn load<'r, I>(record: Address) -> (&'r [Hit], Reached<'r, I>) {
    // SAFETY: passed on from the caller.
    unsafe {
        let header = record.pointer::<RecordHeader>().read();
        let len = usize::from(header.entries);
        let hits = record.plus(size_of::<RecordHeader>()).slice(header.hits as usize);
        let row = SortedRow { columns: record.plus(header.columns_at()).slice(len), base: usize::from(header.base) };
        (hits, Reached { slots: record.plus(header.slots_at::<I>()).slice(len), row })
    }
}
