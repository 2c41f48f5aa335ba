//! Parses one block of entries.
//!
//! A quick parser takes the lines that programs usually write. Whatever it declines goes to a careful one, which
//! alone decides what is an error, and says why.

use super::error::quoted;
use super::header::{Field, Format, Header, Object, Symmetry};
use super::number::{exact_integers, integer, leading_real, real, steady_digits, varying_digits, whole_number};
use super::source::{Block, line_at, words};
use crate::{Complex64, Index, Value};

/// Lines without an entry, which lie before the entry with this number.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub entry: usize,
    pub lines: u64,
}

/// The entries of a block, numbered from 0. An array has values only, and a pattern has none.
pub(super) struct Parsed<T, I> {
    pub rows: Vec<I>,
    pub columns: Vec<I>,
    pub values: Vec<T>,
    pub gaps: Vec<Gap>,
    /// The integers that `T` could not hold exactly.
    pub rounded: u64,
    /// Why the line after those that were parsed is wrong.
    pub fault: Option<String>,
}

impl<T, I> Default for Parsed<T, I> {
    fn default() -> Self {
        Self { rows: Vec::new(), columns: Vec::new(), values: Vec::new(), gaps: Vec::new(), rounded: 0, fault: None }
    }
}

impl<T: Value, I: Index> Parsed<T, I> {
    pub fn count(&self) -> usize {
        self.rows.len().max(self.values.len())
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.columns.clear();
        self.values.clear();
        self.gaps.clear();
        (self.rounded, self.fault) = (0, None);
    }

    /// Appends the block's entries, up to the first wrong line.
    pub fn parse(&mut self, block: &Block, header: &Header) {
        let text = block.padded();
        let mut at = block.start;
        loop {
            // The commonest kinds get loops of their own, from which constants remove the tests of the header.
            let usual = |field| Header { object: Object::Matrix, format: Format::Coordinate, field, ..*header };
            at = match header.field {
                Field::Real if *header == usual(Field::Real) => self.quick_lines(text, at, usual(Field::Real)),
                Field::Pattern if *header == usual(Field::Pattern) => self.quick_lines(text, at, usual(Field::Pattern)),
                _ => self.quick_lines(text, at, *header),
            };
            if at == block.end {
                return;
            }
            let (line, next) = line_at(text, at);
            if let Err(cause) = self.carefully(line, header) {
                let cut = block.unterminated && next == block.end;
                self.fault = Some(if cut { format!("the file seems cut short in this line: {cause}") } else { cause });
                return;
            }
            at = next;
        }
    }

    /// Takes lines from `at` until one is declined, as the block's padding is, and returns where that one starts.
    #[inline(always)]
    fn quick_lines(&mut self, text: &[u8], mut at: usize, header: Header) -> usize {
        while let Some(next) = self.quickly(text, at, &header) {
            at = next;
        }
        at
    }

    /// Takes the line at `at` and returns where the next one starts, or changes nothing.
    #[inline(always)]
    fn quickly(&mut self, text: &[u8], at: usize, header: &Header) -> Option<usize> {
        let mut at = skip_blanks(text, at);
        let mut place = None;
        if header.format == Format::Coordinate {
            let (row, end) = in_range(steady_digits(text, at)?, header.rows)?;
            let (column, end) = match header.object {
                Object::Matrix => in_range(varying_digits(text, after_separator(text, end)?)?, header.cols)?,
                Object::Vector => (0, end),
            };
            if row == column && header.symmetry == Symmetry::SkewSymmetric {
                return None;
            }
            place = Some((row, column));
            at = if header.field == Field::Pattern { end } else { after_separator(text, end)? };
        }
        let mut value = Complex64::ONE;
        if header.field != Field::Pattern {
            (value.re, at) = quick_value::<T>(text, at)?;
        }
        if header.field == Field::Complex {
            (value.im, at) = quick_value::<T>(text, after_separator(text, at)?)?;
        } else if header.field == Field::Integer
            && (value.re.abs() >= exact_integers::<T>() || value.re as i64 as f64 != value.re)
        {
            return None;
        }
        if text[at] != b'\n' {
            at = skip_blanks(text, at);
            at += usize::from(text[at] == b'\r');
            if text[at] != b'\n' {
                return None;
            }
        }
        self.push(place, value, header);
        Some(at + 1)
    }

    #[cold]
    fn carefully(&mut self, line: &[u8], header: &Header) -> Result<(), String> {
        let mut words = words(line);
        if words.clone().next().is_none() {
            let entry = self.count();
            match self.gaps.last_mut() {
                Some(gap) if gap.entry == entry => gap.lines += 1,
                _ => self.gaps.push(Gap { entry, lines: 1 }),
            }
            return Ok(());
        }
        check_word_count(line, words.clone().count(), header)?;
        let mut word = || words.next().expect("the words were counted");
        let mut place = None;
        if header.format == Format::Coordinate {
            let row = index(word(), "row", header.rows)?;
            place =
                Some((row, if header.object == Object::Matrix { index(word(), "column", header.cols)? } else { 0 }));
        }
        let value = match header.field {
            Field::Pattern => Complex64::ONE,
            Field::Real => real::<T>(word())?.into(),
            Field::Complex => Complex64::new(real::<T>(word())?, real::<T>(word())?),
            Field::Integer => {
                let (value, rounded) = integer::<T>(word())?;
                self.rounded += u64::from(rounded);
                value.into()
            }
        };
        let diagonal = place.is_some_and(|(row, column)| row == column);
        if diagonal && header.symmetry == Symmetry::SkewSymmetric && value != Complex64::ZERO {
            return Err(format!(
                "a skew-symmetric matrix has zeros on its diagonal, but this entry is {}",
                quoted(line)
            ));
        }
        self.push(place, value, header);
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, place: Option<(usize, usize)>, value: Complex64, header: &Header) {
        if let Some((row, column)) = place {
            self.rows.push(I::from_usize(row));
            self.columns.push(I::from_usize(column));
        }
        if header.has_values() {
            self.values.push(T::from_complex64(value));
        }
    }
}

#[inline(always)]
fn in_range((index, end): (u64, usize), count: usize) -> Option<(usize, usize)> {
    (index.wrapping_sub(1) < count as u64).then(|| (index as usize - 1, end))
}

#[inline(always)]
fn quick_value<T: Value>(text: &[u8], at: usize) -> Option<(f64, usize)> {
    let (value, len) = leading_real::<T>(&text[at..])?;
    value.is_finite().then_some((value, at + len))
}

#[inline(always)]
fn after_separator(text: &[u8], at: usize) -> Option<usize> {
    is_blank(text[at]).then(|| skip_blanks(text, at + 1))
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

#[inline(always)]
fn skip_blanks(text: &[u8], mut at: usize) -> usize {
    while is_blank(text[at]) {
        at += 1;
    }
    at
}

fn check_word_count(line: &[u8], count: usize, header: &Header) -> Result<(), String> {
    let indices: &[&str] = match (header.format, header.object) {
        (Format::Array, _) => &[],
        (Format::Coordinate, Object::Vector) => &["row"],
        (Format::Coordinate, Object::Matrix) => &["row", "column"],
    };
    let numbers: &[&str] = match header.field {
        Field::Pattern => &[],
        Field::Real | Field::Integer => &["value"],
        Field::Complex => &["real part", "imaginary part"],
    };
    if count == indices.len() + numbers.len() {
        return Ok(());
    }
    let (format, field, parts, line) =
        (header.format, header.field, [indices, numbers].concat().join(", "), quoted(line));
    Err(format!("an entry of a file in {format} {field} format is \"{parts}\" with spaces between, but this is {line}"))
}

fn index(word: &[u8], role: &str, count: usize) -> Result<usize, String> {
    match whole_number(word) {
        Some(0) => Err(format!("{role} 0 is out of range: Matrix Market numbers {role}s from 1")),
        Some(index) if index <= count as u64 => Ok(index as usize - 1),
        Some(u64::MAX) | None => Err(format!("the {role} {} is not a whole number from 1 to {count}", quoted(word))),
        Some(index) => Err(format!("{role} {index} is out of range: the matrix has {count} {role}s")),
    }
}
