//! Rows under a mask: only the products that [hit](super::hits) it are folded.
//!
//! The count notes a row's hits if there is room, so that a fill need not look for them again.

use super::factors::{Factors, Values};
use super::fold::with_each_fold;
use super::hits::{Finder, Hit};
use super::notes::{Notes, Pen};
use super::output::Output;
use super::sieve::Line;
use super::workspace::Room;
use crate::interrupt;
use crate::simd::Level;
use rowfold_core::raw::Address;
use rowfold_core::{Index, RUN_LENGTH, Value};

/// One thread's scratch.
pub struct Masked {
    pub finder: Finder,
    /// For each wanted column, whether a product reaches it. All zeros between calls.
    pub reached: Room,
    /// The numbers of those columns, and the columns.
    pub slots: Room,
    pub columns: Room,
}

/// The columns that products reach, in a piece of a row of the mask.
pub struct Reached<'w, I> {
    slots: &'w [u16],
    pub line: Line<'w, I>,
}

/// The start of a note. A row's hits follow, then the columns and the slots that they reach.
#[derive(Clone, Copy)]
#[repr(C)]
struct Head {
    hits: u32,
    entries: u16,
    base: u16,
}

impl Head {
    /// Where the hits, the columns and the slots start, and where the note ends. All notes are aligned for hits.
    fn layout<I>(self) -> [usize; 4] {
        let columns = size_of::<Self>() + size_of::<Hit>() * self.hits as usize;
        let slots = columns + size_of::<I>() * usize::from(self.entries);
        [size_of::<Self>(), columns, slots, (slots + 2 * usize::from(self.entries)).next_multiple_of(size_of::<Hit>())]
    }
}

/// The pieces in which a row of the mask is taken.
pub fn pieces<'a, I: Index>(
    factors: &Factors<I>,
    wanted: Line<'a, I>,
) -> impl Iterator<Item = Line<'a, I>> + use<'a, I> {
    wanted.columns.chunks(factors.limits.wanted).map(move |columns| Line { columns, ..wanted })
}

impl Masked {
    /// Finds the columns of `wanted` that a row of A reaches. `take` sees each batch of hits, with the number of its run
    /// and whether it ends that. Also returns the hits, if one batch held them all.
    #[inline(always)]
    pub fn reach<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        row: &[I],
        wanted: Line<I>,
        mut take: impl FnMut(usize, &[Hit], bool),
    ) -> (Reached<'_, I>, Option<&[Hit]>) {
        let (reached, mut any, mut batches) = (self.reached.take::<u8>(wanted.columns.len()), false, 0);
        let mut see = |number: usize, hits: &[Hit], ends_run: bool| {
            let reached = &mut *reached;
            hits.iter().for_each(|hit| reached[hit.slot()] = 1);
            (any, batches) = (any | !hits.is_empty(), batches + 1);
            take(number, hits, ends_run);
        };
        let mut last: *const [Hit] = &[];
        for (number, run) in row.chunks(RUN_LENGTH).enumerate() {
            let hits = self.finder.find(level, factors, run, wanted, &mut |hits| see(number, hits, false));
            see(number, hits, true);
            last = hits;
        }
        let (slots, columns, mut len) = (self.slots.take(reached.len()), self.columns.take(reached.len()), 0);
        if any {
            for (slot, (is_reached, &column)) in reached.iter_mut().zip(wanted.columns).enumerate() {
                (slots[len], columns[len]) = (slot as u16, column);
                len += usize::from(std::mem::take(is_reached));
            }
        }
        // SAFETY: the finder has not been used since it returned those.
        let all = (batches <= 1).then(|| unsafe { &*last });
        (Reached { slots: &slots[..len], line: Line { columns: &columns[..len], ..wanted } }, all)
    }

    /// Computes the columns of `wanted` in a row that has no note.
    pub fn fill<I: Index, T: Value>(
        &mut self,
        level: Level,
        (factors, values): (&Factors<I>, Option<Values<T>>),
        (row, wanted): (usize, Line<I>),
        room: &mut Room,
        output: &mut Output<I, T>,
    ) {
        let (start, row) = factors.a.entries(row);
        let is_long = row.len() > RUN_LENGTH;
        for wanted in pieces(factors, wanted) {
            interrupt::point();
            let (totals, sums) = room.take::<T>(2 * wanted.columns.len()).split_at_mut(wanted.columns.len());
            totals.fill(T::ZERO);
            if is_long {
                sums.fill(T::ZERO);
            }
            let (reached, _) = self.reach(level, factors, row, wanted, |run, hits, ends_run| {
                let Some(values) = values else { return };
                // SAFETY: the hits are this run's, on the wanted columns.
                unsafe {
                    fold(level, hits, values.from(start + run * RUN_LENGTH), if is_long { sums } else { totals })
                };
                if is_long && ends_run {
                    values.fold.add_all(totals, sums);
                    sums.fill(T::ZERO);
                }
            });
            reached.hand_over(level, factors.b.base, values.map(|_| &*totals), output);
        }
    }
}

/// Notes all the hits of a row and the columns that they reach, if there is room.
#[inline(never)]
pub fn note<I>(hits: &[Hit], reached: &Reached<I>, notes: &Notes, pen: &mut Pen) -> Option<Address> {
    let len = reached.slots.len();
    let head = Head { hits: hits.len() as u32, entries: len as u16, base: reached.line.base as u16 };
    let [at, columns, slots, bytes] = head.layout::<I>();
    let note = pen.room(notes, bytes)?;
    pen.keep(bytes);
    // SAFETY: the note has the room, and is aligned like all before it.
    unsafe {
        note.pointer::<Head>().write(head);
        note.plus(at).pointer::<Hit>().copy_from_nonoverlapping(hits.as_ptr(), hits.len());
        note.plus(columns).pointer::<I>().copy_from_nonoverlapping(reached.line.columns.as_ptr(), len);
        note.plus(slots).pointer::<u16>().copy_from_nonoverlapping(reached.slots.as_ptr(), len);
    }
    Some(note)
}

/// Computes a row from its note.
///
/// # Safety
/// [`note`] gave the note, for this row of these patterns.
pub unsafe fn replay<I: Index, T: Value>(
    level: Level,
    (factors, values): (&Factors<I>, Option<Values<T>>),
    (row, note): (usize, Address),
    room: &mut Room,
    output: &mut Output<I, T>,
) {
    // SAFETY: the caller vouches for the note, and no hit's slot is past the last that is reached.
    unsafe {
        let head = note.pointer::<Head>().read();
        let ([hits, columns, slots, _], len) = (head.layout::<I>(), usize::from(head.entries));
        let line = Line { columns: note.plus(columns).slice(len), base: usize::from(head.base) };
        let reached = Reached { slots: note.plus(slots).slice(len), line };
        let Some(&last) = reached.slots.last() else { return };
        let sums = values.map(|values| {
            let sums = room.take(usize::from(last) + 1);
            sums.fill(T::ZERO);
            fold(level, note.plus(hits).slice(head.hits as usize), values.from(factors.a.start(row)), sums);
            &*sums
        });
        reached.hand_over(level, factors.b.base, sums, output);
    }
}

/// # Safety
/// The hits are of the run with which A's values start, and there is a sum for each slot.
#[inline(never)]
unsafe fn fold<T: Value>(level: Level, hits: &[Hit], values: Values<T>, sums: &mut [T]) {
    with_each_fold!(level, values.fold, T, fold => {
        let (Values { a, b, .. }, sums) = (values, &mut *sums);
        for hit in hits {
            // SAFETY: the caller vouches for the hits.
            unsafe {
                let sum = sums.get_unchecked_mut(hit.slot());
                *sum = fold.step(*a.get_unchecked(hit.entry()), *b.get_unchecked(hit.position()), *sum);
            }
        }
    });
}

impl<I: Index> Reached<'_, I> {
    #[inline(never)]
    fn hand_over<T: Value>(&self, level: Level, b_base: usize, sums: Option<&[T]>, output: &mut Output<I, T>) {
        if let Some(sums) = sums {
            let places = output.place(self.slots.len()).iter_mut();
            places.zip(self.slots).for_each(|(to, &slot)| *to = sums[usize::from(slot)]);
        }
        output.commit(level, b_base.wrapping_sub(self.line.base), self.line.columns, self.slots.len());
    }
}
