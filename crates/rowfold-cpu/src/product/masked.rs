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
    /// For each wanted column, whether a product reaches it.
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
    /// Finds the columns of `wanted` that a row of A reaches, and the steps that took. `take` sees each batch of hits,
    /// with the number of its run and whether it ends that.
    pub fn reach<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        row: &[I],
        wanted: Line<I>,
        take: &mut dyn FnMut(usize, &[Hit], bool),
    ) -> (Reached<'_, I>, usize) {
        let (reached, mut work) = (self.reached.take::<u8>(wanted.columns.len()), 0);
        reached.fill(0);
        for (number, run) in row.chunks(RUN_LENGTH).enumerate() {
            interrupt::point();
            work += self.finder.find(level, factors, run, wanted, &mut |hits, is_last| {
                let reached = &mut *reached;
                hits.iter().for_each(|hit| reached[hit.slot()] = 1);
                take(number, hits, is_last);
            });
        }
        let (slots, columns, mut len) = (self.slots.take(reached.len()), self.columns.take(reached.len()), 0);
        for (slot, (&is_reached, &column)) in reached.iter().zip(wanted.columns).enumerate() {
            (slots[len], columns[len]) = (slot as u16, column);
            len += usize::from(is_reached);
        }
        (Reached { slots: &slots[..len], line: Line { columns: &columns[..len], ..wanted } }, work)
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
            let (totals, sums) = room.take::<T>(2 * wanted.columns.len()).split_at_mut(wanted.columns.len());
            totals.fill(T::ZERO);
            if is_long {
                sums.fill(T::ZERO);
            }
            let (reached, _) = self.reach(level, factors, row, wanted, &mut |run, hits, ends_run| {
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

/// A note whose hits are written, and whose columns are still to come.
pub struct Begun(Address, u32);

impl Begun {
    /// Notes all the hits of a row on `wanted` columns, if there is room.
    pub fn new<I>(hits: &[Hit], wanted: usize, notes: &Notes, pen: &mut Pen) -> Option<Self> {
        let most = Head { hits: hits.len() as u32, entries: wanted.min(hits.len()) as u16, base: 0 };
        let [at, .., bytes] = most.layout::<I>();
        let note = pen.room(notes, bytes)?;
        // SAFETY: the note has the room.
        unsafe { note.plus(at).pointer::<Hit>().copy_from_nonoverlapping(hits.as_ptr(), hits.len()) };
        Some(Self(note, most.hits))
    }

    /// Completes the note.
    ///
    /// # Safety
    /// The columns are those that its hits reach, and the pen has written nothing since.
    pub unsafe fn finish<I>(self, reached: &Reached<I>, pen: &mut Pen) -> Address {
        let (Self(note, hits), len) = (self, reached.slots.len());
        let head = Head { hits, entries: len as u16, base: reached.line.base as u16 };
        let [_, columns, slots, bytes] = head.layout::<I>();
        pen.keep(bytes);
        // SAFETY: `new` found room for as many columns as the hits could reach.
        unsafe {
            note.pointer::<Head>().write(head);
            note.plus(columns).pointer::<I>().copy_from_nonoverlapping(reached.line.columns.as_ptr(), len);
            note.plus(slots).pointer::<u16>().copy_from_nonoverlapping(reached.slots.as_ptr(), len);
        }
        note
    }
}

/// Computes a row from its note.
///
/// # Safety
/// [`Begun::finish`] gave the note, for this row of these patterns.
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
