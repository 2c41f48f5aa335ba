//! Rows under a selection, which the count computes, and the fill copies from its notes.

use super::Filler;
use crate::interrupt;
use crate::product::Method;
use crate::product::notes::Pen;
use crate::simd::Level;
use rowfold_core::{Complex64, Index, Value};

/// A selection's note is the number of these, and then each: a column, counted from 0, and its value.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct KeptEntry<I, T>(I, T);

impl<I: Index, T: Value> Filler<'_, I, T> {
    /// Computes a row for a selection, and notes what it keeps if there is room. Returns how a fill gets those
    /// entries, and their number.
    ///
    /// # Safety
    /// As for [`Notes::assign`].
    pub unsafe fn select(&mut self, level: Level, row: usize, pen: &mut Pen) -> (Method, usize) {
        interrupt::point();
        self.output.begin_without_c(row);
        self.unaided(level, row);
        let kept = self.output.selected();
        let bytes = size_of::<usize>() + kept.len() * size_of::<KeptEntry<I, T>>();
        let Some(note) = pen.room(self.notes, bytes) else { return (Method::Pieces, kept.len()) };
        pen.keep(bytes);
        let entries = note.plus(size_of::<usize>()).pointer::<KeptEntry<I, T>>();
        // SAFETY: the note has the room, and the caller vouches for the row.
        unsafe {
            note.pointer::<usize>().write_unaligned(kept.len());
            for (at, kept) in kept.iter().enumerate() {
                let value = T::from_complex64(Complex64::new(kept.value, 0.0));
                entries.add(at).write(KeptEntry(I::from_usize(kept.column), value));
            }
            self.notes.assign(row, note);
        }
        (Method::Kept, kept.len())
    }

    /// # Safety
    /// [`Self::select`] noted the row.
    #[inline(never)]
    pub(super) unsafe fn recall_kept(&mut self, row: usize) {
        // SAFETY: the caller vouches for the note.
        let entries = unsafe {
            let note = self.notes.of(row);
            note.plus(size_of::<usize>()).slice::<KeptEntry<I, T>>(note.pointer::<usize>().read_unaligned())
        };
        self.output.begin(row);
        entries.iter().for_each(|&KeptEntry(column, value)| self.output.write_kept(column.to_usize(), value));
    }
}
