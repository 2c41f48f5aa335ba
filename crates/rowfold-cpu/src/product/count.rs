//! The count: chooses each row's method, and finds its length and the scratch that its fill needs.

use super::bundle;
use super::factors::{Factors, Piece, Way};
use super::ranked::Ranking;
use super::sorted::Sorted;
use super::window::Marks;
use super::workspace::{Needs, Workspace};
use super::{Method, copied};
use crate::simd::{MAX_KEYS, Simd, outlined};
use crate::tuning::LANES;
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
}

/// Counts the rows of one chunk.
pub struct Counter<'a, I> {
    pub factors: Factors<'a, I>,
    pub d: Option<Rows<'a, I>>,
    pub shifts: &'a [u8],
    /// Takes each row's end, counted from the chunk's start.
    pub ends: Option<Offsets>,
    pub chunk: Chunk,
}

/// The entries of a row of D that the product has not reached yet.
struct Addend<'a, I> {
    columns: &'a [I],
    /// What turns a stored column of B into one of D.
    shift: usize,
}

impl<I: Index> Addend<'_, I> {
    /// How many of the product's next columns D lacks.
    #[inline(never)]
    fn lacks<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        let (origin, mut at, mut in_d, mut shared) = (origin.wrapping_add(self.shift), 0, 0, 0);
        while let (Some(own), Some(other)) = (columns.get(at), self.columns.get(in_d)) {
            let (own, other) = (origin.wrapping_add(own.to_usize()), other.to_usize());
            at += usize::from(own <= other);
            in_d += usize::from(other <= own);
            shared += usize::from(own == other);
        }
        self.columns = &self.columns[in_d..];
        columns.len() - shared
    }
}

impl<'a, I: Index> Counter<'a, I> {
    /// # Safety
    /// `ends` has an element after each of the chunk's rows, which nothing else uses meanwhile.
    #[inline(always)]
    pub unsafe fn run(&mut self, simd: impl Simd, workspace: &mut Workspace, methods: &mut [Method]) {
        let (factors, rows) = (self.factors, self.chunk.rows.clone());
        let mut ranking = Ranking::new();
        self.chunk.needs.entries = MAX_KEYS;
        let mut row = rows.start;
        while row < rows.end {
            let methods = &mut methods[row - rows.start..];
            let a_row = factors.a.row(row);
            if let Some(shift) = self.leads(row)
                && let Some(len) = outlined!(simd, self.bundle(simd, workspace, row, shift, methods))
            {
                row += len;
                continue;
            }
            let mut addend = self.addend(row);
            let in_d = addend.columns.len();
            let (products, entries);
            if let Some(columns) = copied::source(&factors, a_row) {
                (methods[0], products) = (Method::Copied, columns.len());
                entries = if in_d == 0 { products } else { addend.lacks(0, columns) };
            } else if let Some(len) = ranking.count(simd, &factors, a_row) {
                (methods[0], products) = (Method::Ranked, ranking.products());
                entries = if in_d == 0 { len } else { addend.lacks(0, &ranking.list()[..len]) };
            } else {
                methods[0] = Method::Pieces;
                (products, entries) = outlined!(simd, self.pieces(simd, workspace, row, &mut addend));
            }
            self.record(row, products + 4 * a_row.len(), entries + in_d);
            row += 1;
        }
    }

    #[inline(always)]
    fn addend(&self, row: usize) -> Addend<'a, I> {
        match &self.d {
            Some(d) => Addend { columns: d.row(row), shift: d.base.wrapping_sub(self.factors.b.base) },
            None => Addend { columns: &[], shift: 0 },
        }
    }

    #[inline(always)]
    fn record(&mut self, row: usize, steps: usize, entries: usize) {
        self.chunk.entries += entries as u64;
        self.chunk.work += steps + 2 * entries + 8;
        if let Some(ends) = self.ends {
            // SAFETY: `run` was promised this element.
            unsafe { ends.set(row + 1, self.chunk.entries as usize) };
        }
    }

    /// The shift with which the next row follows this one, if it does.
    #[inline(always)]
    fn leads(&self, row: usize) -> Option<usize> {
        let a = &self.factors.a;
        if row + 1 >= self.chunk.rows.end {
            return None;
        }
        let (here, next) = (a.row(row), a.row(row + 1));
        let shift = next.last()?.to_usize().wrapping_sub(here.last()?.to_usize());
        let plausible = (here.len() == next.len())
            & (2..=RUN_LENGTH).contains(&here.len())
            & (shift <= usize::from(!self.shifts.is_empty()));
        (plausible && bundle::follows(&self.factors, self.shifts, row + 1, shift)).then_some(shift)
    }

    #[inline(always)]
    fn need_window(&mut self, piece: &Piece<I>, lanes: usize) {
        let (window, entries) = (piece.width(), piece.products.min(piece.width()));
        self.chunk.needs = self.chunk.needs.max(Needs { window, sums: lanes * window, entries, sorted: 0 });
    }

    /// Counts a row and all that follow it, and returns how many those are, unless they suit no window.
    #[inline(always)]
    fn bundle(
        &mut self,
        simd: impl Simd,
        workspace: &mut Workspace,
        first: usize,
        shift: usize,
        methods: &mut [Method],
    ) -> Option<usize> {
        let (factors, piece) = (self.factors, self.factors.whole(first));
        if piece.products == 0
            || factors.way(&piece) != Some(Way::Window)
            || LANES * piece.width() > factors.limits.sums
        {
            return None;
        }
        self.need_window(&piece, LANES);
        let mut marks = Marks::new(&mut workspace.bitmap, &factors, &piece);
        marks.mark(simd, &factors, &piece);
        let (len, columns) = if self.d.is_some() { marks.list(simd) } else { (marks.count(simd), &[][..]) };
        let mut rows = 0;
        while rows < 2 || (rows < methods.len() && bundle::follows(&factors, self.shifts, first + rows, shift)) {
            let mut addend = self.addend(first + rows);
            let entries = match addend.columns.len() {
                0 => len,
                in_d => in_d + addend.lacks(piece.origin() + rows * shift, &columns[..len]),
            };
            self.record(first + rows, piece.products / 2, entries);
            methods[rows] = Method::Follows;
            rows += 1;
        }
        methods[0] = if shift == 0 { Method::LeadsEqual } else { Method::LeadsShifted };
        Some(rows)
    }

    /// A row's products, and those of its entries that D lacks.
    #[inline(always)]
    fn pieces(
        &mut self,
        simd: impl Simd,
        workspace: &mut Workspace,
        row: usize,
        addend: &mut Addend<I>,
    ) -> (usize, usize) {
        let (factors, whole) = (self.factors, self.factors.whole(row));
        let mut entries = 0;
        for (piece, way) in factors.pieces(whole) {
            entries += if way == Way::Window {
                self.need_window(&piece, if piece.row.len() > RUN_LENGTH { 2 } else { 1 });
                let mut marks = Marks::new(&mut workspace.bitmap, &factors, &piece);
                marks.mark(simd, &factors, &piece);
                if addend.columns.is_empty() {
                    marks.count(simd)
                } else {
                    let (len, columns) = marks.list(simd);
                    addend.lacks(piece.origin(), &columns[..len])
                }
            } else {
                let needs = Needs { entries: piece.products, sorted: piece.products, ..Needs::default() };
                self.chunk.needs = self.chunk.needs.max(needs);
                addend.lacks(piece.first, Sorted::new(&mut workspace.terms, &factors, &piece).list())
            };
        }
        (whole.products, entries)
    }
}
