//! The count: chooses each row's method, and finds its length and the scratch that its fill needs.

use super::factors::{Factors, Values, Way};
use super::masked::{self, Begun, Masked};
use super::notes::{Notes, Pen};
use super::runs::Runs;
use super::sieve::{Line, Masks, last_up_to};
use super::slotted::{QUEUED_KEYS, QUEUED_LISTS, Queue, Slots};
use super::sorted::Sorted;
use super::window::Marks;
use super::workspace::{Bitmap, Needs, Room, Terms};
use super::{Method, bundle};
use crate::interrupt;
use crate::simd::{KEY_BLOCK, Level, MAX_PRODUCTS, MAX_SLOTS, Simd, keep_rolled, outlined, with_fma, with_simd};
use crate::tuning::{LANES, LOOKAHEAD};
use crate::view::{Offsets, Rows};
use rowfold_core::{Index, RUN_LENGTH};
use std::ops::Range;
use std::sync::Mutex;

/// Some rows, and what their count found.
#[derive(Clone, Default)]
pub struct Chunk {
    pub rows: Range<usize>,
    pub entries: u64,
    /// An estimate of the steps that their fill takes.
    pub work: usize,
    pub needs: Needs,
}

impl Chunk {
    /// The scratch for each chunk: itself, and the task of the fill that it may become.
    pub const BYTES: usize = size_of::<Mutex<Self>>() + size_of::<(usize, Range<usize>)>();

    /// Adds a row, and writes its length in the place of its end.
    ///
    /// # Safety
    /// That element exists, and nothing else uses it meanwhile.
    #[inline(always)]
    pub unsafe fn record(&mut self, lengths: Option<Offsets>, row: usize, steps: usize, entries: usize) {
        self.entries += entries as u64;
        self.work += steps + 2 * entries + 8;
        if let Some(lengths) = lengths {
            // SAFETY: the caller vouches for the element.
            unsafe { lengths.set(row + 1, entries) };
        }
    }
}

/// Counts the rows of one chunk.
pub struct Counter<'a, I> {
    pub level: Level,
    pub factors: Factors<'a, I>,
    pub d: Option<Rows<'a, I>>,
    pub masks: Masks<'a, I>,
    pub shifts: &'a [u8],
    pub runs: Option<&'a Runs>,
    pub notes: &'a Notes,
    /// Takes each row's length, in the place of its end.
    pub lengths: Option<Offsets>,
    pub methods: &'a mut [Method],
    pub chunk: Chunk,
    pub bitmap: &'a mut Bitmap,
    pub terms: &'a mut Terms,
    pub pen: &'a mut Pen,
    pub masked: &'a mut Masked,
}

/// What a row's count needs to know besides the product: the entries of D that it has not reached yet, and what an
/// excluded mask forbids.
struct Addend<'a, I> {
    columns: &'a [I],
    /// What turns a stored column of B into one of D.
    shift: usize,
    excluded: Line<'a, I>,
    /// The entries that D itself brings.
    entries: usize,
    b_base: usize,
}

impl<I: Index> Addend<'_, I> {
    /// Whether every further entry of the product counts.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.columns.is_empty() & self.excluded.columns.is_empty()
    }

    /// How many of a window's marked columns are new and allowed.
    #[inline(always)]
    fn lacks_marked(&mut self, level: Level, origin: usize, marks: Marks) -> usize {
        if self.is_empty() {
            return marks.count(level);
        }
        let (len, columns) = marks.list(level);
        self.lacks(origin, &columns[..len])
    }

    /// How many of the product's next columns D and the excluded mask lack.
    #[inline(never)]
    fn lacks<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        if !self.excluded.columns.is_empty() {
            let mut d = Line { columns: self.columns, base: self.shift.wrapping_add(self.b_base) };
            let from_zero = columns.iter().map(|j| origin.wrapping_add(j.to_usize()).wrapping_sub(self.b_base));
            let new = from_zero.filter(|&j| !self.excluded.seek(j) && !d.seek(j)).count();
            self.columns = d.columns;
            return new;
        }
        let (Some(first), Some(last)) = (columns.first(), columns.last()) else { return 0 };
        let in_d = |column: &K| origin.wrapping_add(self.shift).wrapping_add(column.to_usize());
        let (low, high, mut shared) = (in_d(first), in_d(last), 0);
        let (reached, rest) = self.columns.split_at(self.columns.partition_point(|j| j.to_usize() <= high));
        if reached.len() <= columns.len() {
            for column in reached.iter().map(|j| j.to_usize()) {
                let own = K::from_usize(column.max(low) - low + first.to_usize());
                shared += usize::from(in_d(&columns[last_up_to(columns, own)]) == column);
            }
        } else {
            let own = columns.iter().map(|column| I::from_usize(in_d(column)));
            shared = own.filter(|&column| reached[last_up_to(reached, column)] == column).count();
        }
        self.columns = rest;
        columns.len() - shared
    }
}

/// By how much a row of A is the one above moved to the right, if at a glance it is and could be bundled with it.
#[inline(always)]
fn follows<I: Index>(columns: &[I], above: &Range<usize>, here: &Range<usize>) -> Option<usize> {
    let column = |at: usize| columns.get(at).map_or(0, |column| column.to_usize());
    let shift = column(here.start).wrapping_sub(column(above.start));
    let plausible = (here.len() == above.len())
        & (2..=RUN_LENGTH).contains(&here.len())
        & (column(here.end.wrapping_sub(1)).wrapping_sub(column(above.end.wrapping_sub(1))) == shift);
    std::hint::select_unpredictable(plausible, Some(shift), None)
}

impl<'a, I: Index> Counter<'a, I> {
    /// # Safety
    /// `lengths` and `notes` are for A's rows, and nothing else uses the chunk's meanwhile. The queue
    /// has been used with no other notes.
    pub unsafe fn run(&mut self, queue: &mut Room) {
        if let Some(mask) = self.masks.inside {
            self.chunk.needs = self.factors.limits.needs();
            return self.chunk.rows.clone().for_each(|row| self.masked_row(row, Line::of(&mask, row)));
        }
        self.chunk.needs.entries = MAX_SLOTS;
        let (factors, end, queue) = (self.factors, self.chunk.rows.end, &mut queue.take::<Queue>(1)[0]);
        let (mut row, can_queue) = (self.chunk.rows.start, Queue::can_take(&factors));
        while row < end {
            let a_row = factors.a.row(row);
            if factors.limits.scales && !self.has_addends() && a_row.len() <= RUN_LENGTH {
                row = self.stretch(row, Method::Scaled, |_, a_row| Some(a_row.len()).filter(|&len| len <= RUN_LENGTH));
            } else if let Some(shift) = self.may_lead(row)
                && let Some(rows) = self.bundle(row, shift)
            {
                row += rows;
            } else if self.starts_copies(row) {
                row = self.copied(row);
            } else if can_queue && a_row.len() <= QUEUED_LISTS.min(self.most_products(row, MAX_SLOTS)) {
                let rows = row..self.end_of_batch(row);
                let lists = self.load(queue, &rows);
                // SAFETY: those entries were loaded, and the caller vouches for the rest.
                row = with_simd!(self.level, simd => unsafe { self.drain(simd, queue, rows, lists) });
            } else {
                self.long_row(row);
                row += 1;
            }
        }
    }

    /// The most products with which a row is slotted, by an instruction set that ranks `keys`.
    #[inline(always)]
    fn most_products(&self, row: usize, keys: usize) -> usize {
        let len = self.factors.a.range(row).len();
        // Rows of one length may be of one shape.
        let may_recur = len >= 8 && row > 0 && self.factors.a.range(row - 1).len() == len;
        if may_recur { MAX_PRODUCTS } else { keys.min(self.factors.limits.tuning.slotted_products) }
    }

    /// Whether a row and some after it have at most one entry.
    #[inline(always)]
    fn starts_copies(&self, row: usize) -> bool {
        let rows = row..self.chunk.rows.end.min(row + self.factors.limits.tuning.copied_rows);
        rows.into_iter().all(|row| self.factors.a.range(row).len() <= 1)
    }

    /// The end of the rows from `first` that are queued together: as many as are likely to fit, up to any that may be
    /// bundled or copied.
    #[inline(never)]
    fn end_of_batch(&self, first: usize) -> usize {
        let (a, limits, shifts) = (self.factors.a, &self.factors.limits, usize::from(!self.shifts.is_empty()));
        let (mut above, end) = (a.range(first), self.chunk.rows.end.min(first + limits.tuning.queued_rows));
        let most = above.start + (QUEUED_KEYS / 2 / limits.mean_selected.max(1)).min(QUEUED_LISTS);
        let (mut thin, copied_rows) = (0, limits.tuning.copied_rows);
        for row in first + 1..end {
            let here = above.end..a.start(row + 1);
            thin = (thin + 1) * usize::from(here.len() <= 1);
            if here.end > most {
                return row;
            } else if thin >= copied_rows {
                return row + 1 - thin;
            } else if follows(a.columns, &above, &here).is_some_and(|shift| (shift <= shifts) & (row > first + 1)) {
                return row - 1;
            }
            above = here;
        }
        end
    }

    /// Loads the queue for some rows, and returns how many of their entries it took.
    #[inline(always)]
    fn load(&self, queue: &mut Queue, rows: &Range<usize>) -> usize {
        let (factors, limits) = (&self.factors, &self.factors.limits);
        let entries = factors.a.start(rows.start)..factors.a.start(rows.end);
        let most = if rows.len() == 1 { self.most_products(rows.start, MAX_SLOTS) } else { QUEUED_KEYS };
        macro_rules! load {
            ($block:expr, $scattered:literal) => {
                with_fma!(self.level, queue.load::<{ $block }, $scattered, I>(factors, entries, most))
            };
        }
        match (limits.mean_selected <= limits.tuning.half_blocks_up_to, limits.scattered) {
            (true, true) => load!(KEY_BLOCK / 2, true),
            (true, false) => load!(KEY_BLOCK / 2, false),
            (false, true) => load!(KEY_BLOCK, true),
            (false, false) => load!(KEY_BLOCK, false),
        }
    }

    /// Counts those of `rows` whose entries are among the `loaded`, and at least one. Returns the next.
    ///
    /// # Safety
    /// As for [`Self::run`], and the queue has loaded that many entries from the start of the rows.
    #[inline(always)]
    unsafe fn drain<S: Simd>(&mut self, simd: S, queue: &mut Queue, rows: Range<usize>, loaded: usize) -> usize {
        let (a, limits, notes, lengths) = (self.factors.a, self.factors.limits, self.notes, self.lengths);
        let (first, has_addends, mut tally, mut lists) =
            (a.start(rows.start), self.has_addends(), Chunk::default(), 0..0);
        let (ranked, copied_from) = (S::MAX_KEYS.min(limits.tuning.slotted_products), limits.tuning.copied_from);
        let (mut row, methods_start) = (rows.start, self.chunk.rows.start);
        while row < rows.end {
            lists = lists.end..a.start(row + 1) - first;
            if lists.end > loaded && row > rows.start {
                break;
            }
            let products = if lists.end > loaded { usize::MAX } else { queue.products(&lists) };
            let suits = (products <= ranked || products <= self.most_products(row, ranked))
                && (products <= copied_from * lists.len() || lists.len() > 1);
            // SAFETY: the entries were loaded, the slots are this row's, and the caller vouches for the rest.
            unsafe {
                if suits && let Some(slots) = queue.slots(simd, lists.clone(), limits.expands, notes, self.pen) {
                    notes.assign(row, slots.0);
                    let entries = if has_addends {
                        self.slots_with_addend(simd, row, slots, queue.keys(&lists))
                    } else {
                        slots.entries()
                    };
                    self.methods[row - methods_start] =
                        if slots.sets().is_some() { Method::Expanded } else { Method::Slotted };
                    tally.record(lengths, row, 2 * products, entries);
                } else {
                    self.long_row(row);
                }
            }
            row += 1;
        }
        (self.chunk.entries, self.chunk.work) = (self.chunk.entries + tally.entries, self.chunk.work + tally.work);
        row
    }

    /// Counts rows from `first` for as long as they have at most one entry, and returns the next.
    #[inline(never)]
    fn copied(&mut self, first: usize) -> usize {
        let factors = self.factors;
        if self.has_addends() {
            self.long_row(first);
            return first + 1;
        }
        self.stretch(first, Method::Copied, |position, a_row| match a_row {
            [] => Some(0),
            &[k] => {
                if let Some(later) =
                    factors.a.columns.get(position + 2 * LOOKAHEAD).filter(|_| factors.limits.scattered)
                {
                    factors.b.prefetch_offset(later.to_usize() - factors.a.base);
                }
                Some(factors.selected(k).1.len())
            }
            _ => None,
        })
    }

    /// Gives a method to rows from `first` for as long as `entries` tells their lengths from their positions and
    /// columns in A. Returns the next.
    #[inline(never)]
    fn stretch(&mut self, first: usize, method: Method, entries: impl Fn(usize, &[I]) -> Option<usize>) -> usize {
        let (a, lengths, mut chunk, mut row) = (self.factors.a, self.lengths, self.chunk.clone(), first);
        assert!(chunk.rows.end <= a.rows);
        while row < chunk.rows.end {
            let (position, a_row) = a.entries(row);
            let Some(entries) = entries(position, a_row) else { break };
            // SAFETY: `run` was promised the lengths.
            unsafe { chunk.record(lengths, row, 0, entries) };
            row += 1;
        }
        self.methods[first - chunk.rows.start..row - chunk.rows.start].fill(method);
        self.chunk = chunk;
        row
    }

    /// The entries of a row of C, given all those of the product.
    #[inline(never)]
    fn with_addend(&self, row: usize, columns: &[I]) -> usize {
        let mut addend = self.addend(row);
        addend.entries + addend.lacks(0, columns)
    }

    /// The entries of a row of C, given its products' slots and columns.
    ///
    /// # Safety
    /// The slots are the row's.
    #[inline(always)]
    unsafe fn slots_with_addend(&self, simd: impl Simd, row: usize, slots: Slots, keys: &[i32]) -> usize {
        outlined!(simd, {
            let addend = self.addend(row);
            if addend.excluded.columns.is_empty() && addend.columns.len() <= KEY_BLOCK {
                // Comparing all with all is quicker than listing the columns.
                let (mut in_d, mut is_shared) = ([-1; KEY_BLOCK], [0; KEY_BLOCK]);
                let as_key = |column: &I| column.to_usize().wrapping_sub(addend.shift) as i32;
                in_d.iter_mut().zip(addend.columns).for_each(|(key, column)| *key = as_key(column));
                for &key in keys {
                    is_shared = std::array::from_fn(|lane| is_shared[lane] | i32::from(in_d[lane] == key));
                    keep_rolled();
                }
                // SAFETY: passed on from the caller.
                return unsafe { slots.entries() } + addend.entries - is_shared.iter().sum::<i32>() as usize;
            }
            let mut columns = [I::default(); MAX_SLOTS];
            // SAFETY: passed on from the caller.
            let len = unsafe { slots.list(&self.factors, row, &mut columns) };
            self.with_addend(row, &columns[..len])
        })
    }

    #[inline(always)]
    fn has_addends(&self) -> bool {
        self.d.is_some() | self.masks.outside.is_some()
    }

    #[inline(always)]
    fn addend(&self, row: usize) -> Addend<'a, I> {
        let b_base = self.factors.b.base;
        if !self.has_addends() {
            return Addend { columns: &[], shift: 0, excluded: Line::default(), entries: 0, b_base };
        }
        let (d, mut sieve) = (self.d.as_ref().map_or(Line::default(), |d| Line::of(d, row)), self.masks.sieve(row));
        let excluded = sieve.outside;
        let entries = if sieve.is_open() { d.columns.len() } else { sieve.count(d) };
        Addend { columns: d.columns, shift: d.base.wrapping_sub(b_base), excluded, entries, b_base }
    }

    #[inline(always)]
    fn record(&mut self, row: usize, method: Method, steps: usize, entries: usize) {
        self.methods[row - self.chunk.rows.start] = method;
        // SAFETY: `run` was promised the lengths.
        unsafe { self.chunk.record(self.lengths, row, steps, entries) };
    }

    /// The shift with which the next row follows this one, if at a glance it might.
    #[inline(always)]
    fn may_lead(&self, row: usize) -> Option<usize> {
        if row + 1 >= self.chunk.rows.end {
            return None;
        }
        let a = &self.factors.a;
        follows(a.columns, &a.range(row), &a.range(row + 1))
            .filter(|&shift| shift <= usize::from(!self.shifts.is_empty()))
    }

    /// Counts a row and all that follow it, and returns how many those are, unless they make no bundle.
    #[inline(never)]
    fn bundle(&mut self, first: usize, shift: usize) -> Option<usize> {
        interrupt::point();
        let (factors, has_addends) = (self.factors, self.has_addends());
        let leads = bundle::followers(&factors, self.shifts, first, shift, 1) == 1;
        let piece = leads.then(|| factors.whole(first)).filter(|piece| piece.products > 0)?;
        if factors.way(&piece) != Some(Way::Window) || LANES * piece.width() > factors.limits.sums {
            return None;
        }
        let rows = 2 + bundle::followers(&factors, self.shifts, first + 1, shift, self.chunk.rows.end - first - 2);
        self.chunk.needs.add_window(&piece, LANES, &factors.limits);
        let mut marks = Marks::new(self.bitmap, &factors, &piece);
        marks.mark(self.level, &factors, &piece);
        let len = if has_addends { marks.list(self.level).0 } else { marks.count(self.level) };
        for at in 0..rows {
            let mut addend = self.addend(first + at);
            let entries = match addend.is_empty() {
                true => len,
                false => {
                    addend.entries + addend.lacks::<i32>(piece.origin() + at * shift, self.bitmap.columns.take(len))
                }
            };
            self.record(first + at, Method::Follows, piece.products / 2, entries);
        }
        self.methods[first - self.chunk.rows.start] =
            if shift == 0 { Method::LeadsEqual } else { Method::LeadsShifted };
        Some(rows)
    }

    #[inline(never)]
    fn masked_row(&mut self, row: usize, wanted: Line<I>) {
        let mut addend = self.addend(row);
        let (Self { level, factors, notes, pen, masked, .. }, len) = (&mut *self, wanted.columns.len());
        let (a_row, mut method, mut entries, mut steps) = (factors.a.row(row), Method::Masked, addend.entries, len);
        let mut is_whole = a_row.len() <= RUN_LENGTH && len <= factors.limits.wanted;
        for wanted in masked::pieces(factors, wanted) {
            let (mut begun, mut noted) = (None, 0);
            let (reached, work) = masked.reach(*level, factors, a_row, wanted, &mut |_, hits, is_last| {
                is_whole &= is_last;
                (begun, noted) = (is_whole.then(|| Begun::new::<I>(hits, len, notes, pen)).flatten(), hits.len());
            });
            let (origin, columns) = (factors.b.base.wrapping_sub(wanted.base), reached.line.columns);
            entries += if addend.is_empty() { columns.len() } else { addend.lacks(origin, columns) };
            steps += if begun.is_some() { noted } else { work };
            if let Some(begun) = begun {
                // SAFETY: the hits were all of the row's, and `run` was promised the row and the notes.
                unsafe { notes.assign(row, begun.finish(&reached, pen)) };
                method = Method::Replayed;
            }
        }
        self.record(row, method, steps, entries);
    }

    #[inline(never)]
    fn long_row(&mut self, row: usize) {
        if let a_row @ ([] | [_]) = self.factors.a.row(row) {
            let columns = a_row.first().map_or(&[][..], |&k| self.factors.selected(k).1);
            let entries = if self.has_addends() { self.with_addend(row, columns) } else { columns.len() };
            return self.record(row, Method::Copied, 0, entries);
        }
        interrupt::point();
        let (factors, mut addend) = (self.factors, self.addend(row));
        let (mut method, mut entries) = (Method::Pieces, addend.entries);
        let (start, a_row) = factors.a.entries(row);
        let runs = self.runs.filter(|_| a_row.len() > RUN_LENGTH);
        let whole = if runs.is_some() { factors.across(start, a_row) } else { factors.whole(row) };
        for (piece, way) in factors.pieces(whole) {
            if way == Way::Sort {
                self.chunk.needs.add_sort(&piece);
                entries += addend.lacks(piece.first, Sorted::new(self.terms, &factors, &piece).list());
                continue;
            }
            self.chunk.needs.add_window(&piece, if a_row.len() > RUN_LENGTH { 2 } else { 1 }, &factors.limits);
            let mut marks = Marks::new(self.bitmap, &factors, &piece);
            if let Some(runs) = runs {
                runs.mark(&piece, &mut marks);
                method = Method::Runs;
            } else {
                marks.mark(self.level, &factors, &piece);
                // SAFETY: `run` was promised the row and the notes.
                if unsafe { marks.note(&piece, row, self.notes, self.pen) } {
                    method = Method::Noted;
                }
            }
            entries += addend.lacks_marked(self.level, piece.origin(), marks);
        }
        self.record(row, method, whole.products + 4 * a_row.len(), entries);
    }
}
