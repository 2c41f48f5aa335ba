//! Divides a rank's rows into the interior and the boundary, and finds the operands of each.

use super::Request;
use crate::Result;
use crate::band::{Band, Pattern};
use crate::renumber::compact;
use crate::spans::{Picker, Spans};
use crate::split::overlap;
use rowfold::Value;
use std::iter::once;
use std::ops::Range;

/// Patterns of operands, and what picks their values from this rank's bands.
pub struct Extracts<T> {
    pub patterns: Vec<Pattern>,
    pub pickers: Vec<Picker<T>>,
}

impl<T: Value> Extracts<T> {
    fn new() -> Self {
        Self { patterns: Vec::new(), pickers: Vec::new() }
    }

    /// Adds an operand with this pattern, which is made of `rows` of `band`.
    fn push(&mut self, pattern: Pattern, band: &Band<T>, rows: &Spans) -> Result<()> {
        self.patterns.push(pattern);
        self.pickers.push(Picker::new(rows.entries(&band.pattern.offsets)?)?);
        Ok(())
    }
}

/// Rows are numbered within A's band.
pub struct Division {
    pub interior: Spans,
    pub boundary: Spans,
    is_product: bool,
    /// The global rows of each operand's band.
    own: Vec<Range<usize>>,
}

impl Division {
    pub fn new<T: Value>(request: &Request<T>) -> Result<Self> {
        let is_product = request.is_product();
        let own: Vec<_> = request.operands.iter().map(|operand| operand.local_rows()).collect();
        // A row of C takes the same row of each term, and in a product the rows of B that its columns in A name.
        let terms_here = own[1 + usize::from(is_product)..].iter().fold(own[0].clone(), |a, b| overlap(&a, b));
        let (a, b_here) = (&request.operands[0].band.pattern, own[1].start as i64..own[1].end as i64);
        let (offsets, columns) = (&a.offsets[..], &a.columns[..]);
        let is_interior = |row: usize| {
            let named = &columns[offsets[row] as usize..offsets[row + 1] as usize];
            let factors_here =
                || named.first().zip(named.last()).is_none_or(|(&k, &l)| b_here.start <= k && l < b_here.end);
            terms_here.contains(&(own[0].start + row)) && (!is_product || factors_here())
        };
        let (mut sides, mut start) = ([Spans::default(), Spans::default()], 0);
        while start < a.rows() {
            let side = is_interior(start);
            let end = (start + 1..a.rows()).find(|&row| is_interior(row) != side).unwrap_or(a.rows());
            sides[usize::from(side)].push(start..end)?;
            start = end;
        }
        let [boundary, interior] = sides;
        Ok(Self { interior, boundary, is_product, own })
    }

    /// All operands of the interior.
    pub fn interior<T: Value>(&self, bands: &[&Band<T>]) -> Result<Extracts<T>> {
        let mut extracts = Extracts::new();
        if self.is_product {
            let (a, b, first) = (bands[0], bands[1], self.own[1].start as i64);
            let b_rows = Spans::of(once(0..if self.interior.count() > 0 { b.pattern.rows() } else { 0 }))?;
            let a_pattern = match first {
                0 => Pattern { cols: b_rows.count(), ..a.pattern.pick(&self.interior)? },
                _ => a.pattern.renumbered(&self.interior, b_rows.count(), |column| column - first)?,
            };
            extracts.push(a_pattern, a, &self.interior)?;
            extracts.push(b.pattern.pick(&b_rows)?, b, &b_rows)?;
        }
        for (term, own) in bands.iter().zip(&self.own).skip(extracts.patterns.len()) {
            let rows = self.renumbered(&self.interior, own.start)?;
            extracts.push(term.pattern.pick(&rows)?, term, &rows)?;
        }
        Ok(extracts)
    }

    /// The boundary's A, and the global rows that it wants of each further operand.
    pub fn boundary<T: Value>(&self, a: &Band<T>) -> Result<(Extracts<T>, Vec<Spans>)> {
        let (mut extracts, mut wanted) = (Extracts::new(), Vec::new());
        let pattern = if self.is_product {
            let (named, pattern) = compact(&a.pattern, &self.boundary)?;
            wanted.push(named);
            pattern
        } else {
            a.pattern.pick(&self.boundary)?
        };
        extracts.push(pattern, a, &self.boundary)?;
        while wanted.len() < self.own.len() - 1 {
            wanted.push(self.renumbered(&self.boundary, 0)?);
        }
        Ok((extracts, wanted))
    }

    /// Rows of A's band, counted from the global row `first` instead.
    fn renumbered(&self, rows: &Spans, first: usize) -> Result<Spans> {
        let moved = |row| row + self.own[0].start - first;
        Spans::of(rows.ranges().map(|rows| moved(rows.start)..moved(rows.end)))
    }
}
