//! The banner and the size line.

use super::error::{Fault, quoted};
use super::number::whole_number;
use super::source::{Block, Source, line_at, words};
use crate::{IndexBase, IndexType, Value};
use std::fmt;

/// The most entries or array values that a file may declare.
pub const MAX_ENTRIES: u64 = 1 << 40;

const SPARE_ROWS: u64 = 500_000_000;
const ROWS_PER_ENTRY: u64 = 16;

/// The most rows that a file with so many entries may declare. CSR stores an offset even for an empty row, so without
/// a limit a file of two lines could fill any machine's memory.
pub const fn max_rows(entries: u64) -> u64 {
    entries.saturating_mul(ROWS_PER_ENTRY).saturating_add(SPARE_ROWS)
}

macro_rules! banner_word {
    ($(#[$doc:meta])* $name:ident, $role:literal { $($(#[$variant_doc:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            fn parse(word: Option<&[u8]>) -> Result<Self, String> {
                let choices = [$($word),*].join(", ");
                let word = word.ok_or_else(|| format!("the banner stops before the {} ({choices})", $role))?;
                match std::str::from_utf8(&word.to_ascii_lowercase()) {
                    $(Ok($word $(| $alias)*) => Ok(Self::$variant),)*
                    _ => Err(format!("the banner's {} is {}, but must be one of: {choices}", $role, quoted(word))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

banner_word! {
    /// What a file holds.
    Object, "object" {
        /// A matrix.
        Matrix = "matrix",
        /// A vector, which is read as one column.
        Vector = "vector",
    }
}

banner_word! {
    /// How a file lists its entries.
    Format, "format" {
        /// Some entries, each with its row and column.
        Coordinate = "coordinate",
        /// All values, column by column.
        Array = "array",
    }
}

banner_word! {
    /// What a file's values are.
    Field, "field" {
        /// One number.
        Real = "real" | "double",
        /// One whole number.
        Integer = "integer" | "unsigned-integer",
        /// A real and an imaginary part.
        Complex = "complex",
        /// None; each entry is read as 1.
        Pattern = "pattern",
    }
}

banner_word! {
    /// Which entries a file leaves out because they mirror others.
    Symmetry, "symmetry" {
        /// None.
        General = "general",
        /// a(j, i) = a(i, j).
        Symmetric = "symmetric",
        /// a(j, i) = −a(i, j).
        SkewSymmetric = "skew-symmetric",
        /// a(j, i) is the conjugate of a(i, j).
        Hermitian = "hermitian",
    }
}

/// What a file says about itself before its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// Matrix or vector.
    pub object: Object,
    /// Coordinate or array.
    pub format: Format,
    /// The kind of value.
    pub field: Field,
    /// The kind of symmetry.
    pub symmetry: Symmetry,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The entries that the file lists, without their mirror images.
    pub listed: usize,
}

impl Header {
    /// The narrowest index types that are sure to hold the matrix.
    pub fn index_type(&self) -> IndexType {
        let entries = self.listed as u64 * if self.symmetry == Symmetry::General { 1 } else { 2 };
        let holds = |kind: &IndexType| {
            self.rows.max(self.cols) as u64 <= kind.max_dimension() && entries <= kind.max_entries(IndexBase::Zero)
        };
        IndexType::ALL.into_iter().find(holds).unwrap_or(IndexType::I64)
    }

    pub(super) fn has_values(&self) -> bool {
        self.field != Field::Pattern
    }

    pub(super) fn check_value_type<T: Value>(&self) -> Result<(), Fault> {
        if self.field == Field::Complex && !T::TYPE.is_complex() {
            return Err(Fault::Content(1, "the file is complex, so it cannot be read into a real matrix".to_owned()));
        }
        Ok(())
    }

    /// The header of a file as this library writes it.
    pub(super) fn general<T: Value>((rows, cols): (usize, usize), listed: usize, are_integers: bool) -> Self {
        let field = match are_integers {
            true => Field::Integer,
            false if T::TYPE.is_complex() => Field::Complex,
            false => Field::Real,
        };
        let (object, format, symmetry) = (Object::Matrix, Format::Coordinate, Symmetry::General);
        Self { object, format, field, symmetry, rows, cols, listed }
    }

    /// The banner, and the sizes on the line with the number `size_line`.
    pub(super) fn text(&self, size_line: u64) -> String {
        let Self { object, format, field, symmetry, rows, cols, listed } = *self;
        let cols = if object == Object::Matrix { format!(" {cols}") } else { String::new() };
        let listed = if format == Format::Coordinate { format!(" {listed}") } else { String::new() };
        let line_ends = "\n".repeat(size_line as usize - 1);
        format!("%%MatrixMarket {object} {format} {field} {symmetry}{line_ends}{rows}{cols}{listed}\n")
    }

    /// Reads up to the size line, whose number it also returns, and leaves `block` at the line after.
    pub(super) fn read(source: &mut Source, block: &mut Block) -> Result<(Self, u64), Fault> {
        let mut banner: Option<Self> = None;
        let mut number = 0;
        loop {
            number += 1;
            let fault = |cause| Fault::Content(number, cause);
            if block.start == block.end && !source.next(block).map_err(|stop| stop.at(number))? {
                let cause = if banner.is_some() { "is cut short: it ends before the size line" } else { "is empty" };
                return Err(fault(format!("the file {cause}")));
            }
            let (line, next) = line_at(block.padded(), block.start);
            let complete = match banner {
                None if !line.trim_ascii().is_empty() => {
                    banner = Some(Self::from_banner(line.trim_ascii()).map_err(fault)?);
                    None
                }
                Some(header) if words(line).next().is_some() => Some(header.with_sizes(line).map_err(fault)?),
                _ => None,
            };
            block.start = next;
            if let Some(header) = complete {
                return Ok((header, number));
            }
        }
    }

    fn from_banner(line: &[u8]) -> Result<Self, String> {
        let percents = line.iter().take_while(|&&byte| byte == b'%').count();
        let mut words = words(&line[percents..]);
        if percents == 0 || !words.next().is_some_and(|word| word.eq_ignore_ascii_case(b"MatrixMarket")) {
            return Err(format!(
                "a Matrix Market file starts with a banner such as \"%%MatrixMarket matrix coordinate real general\", \
                 but this one starts with {}",
                quoted(line)
            ));
        }
        let (object, format) = (Object::parse(words.next())?, Format::parse(words.next())?);
        let (field, symmetry) = (Field::parse(words.next())?, Symmetry::parse(words.next())?);
        if let Some(word) = words.next() {
            return Err(format!("the banner has an extra word, {}", quoted(word)));
        }
        if (format, field) == (Format::Array, Field::Pattern) {
            return Err("an array lists values, so its field cannot be pattern".to_owned());
        }
        if (field, symmetry) == (Field::Pattern, Symmetry::SkewSymmetric) {
            return Err("a pattern has no signs, so it cannot be skew-symmetric".to_owned());
        }
        Ok(Self { object, format, field, symmetry, rows: 0, cols: 0, listed: 0 })
    }

    fn with_sizes(self, line: &[u8]) -> Result<Self, String> {
        let names: &[&str] = match (self.object, self.format) {
            (Object::Matrix, Format::Coordinate) => &["rows", "columns", "entries"],
            (Object::Matrix, Format::Array) => &["rows", "columns"],
            (Object::Vector, Format::Coordinate) => &["rows", "entries"],
            (Object::Vector, Format::Array) => &["rows"],
        };
        if words(line).count() != names.len() {
            let (format, names, line) = (self.format, names.join(", "), quoted(line));
            return Err(format!("the size line in {format} format is \"{names}\" with spaces between, but is {line}"));
        }
        let mut sizes = words(line).zip(names).map(|(word, name)| match whole_number(word) {
            Some(size) if size <= isize::MAX as u64 => Ok(size),
            Some(_) => Err(format!("the file declares {} {name}, beyond the limit of {}", quoted(word), isize::MAX)),
            None => Err(format!("the number of {name} is {}, but must be a whole number, 0 or more", quoted(word))),
        });
        let mut size = || sizes.next().expect("the words were counted");
        let rows = size()?;
        let cols = if self.object == Object::Matrix { size()? } else { 1 };
        if self.symmetry != Symmetry::General && rows != cols {
            return Err(format!("a {} matrix is square, but this one is {rows} x {cols}", self.symmetry));
        }
        let all = u128::from(rows) * u128::from(cols);
        let listed = match (self.format, self.symmetry) {
            (Format::Coordinate, _) => size()?.into(),
            (Format::Array, Symmetry::General) => all,
            (Format::Array, Symmetry::SkewSymmetric) => (all - u128::from(rows)) / 2,
            (Format::Array, _) => (all + u128::from(rows)) / 2,
        };
        if listed > MAX_ENTRIES.into() {
            return Err(format!("the file declares {listed} entries, beyond the limit of {MAX_ENTRIES}"));
        }
        if rows > max_rows(listed as u64) {
            return Err(format!(
                "the file declares {rows} rows for {listed} entries, beyond the limit of {SPARE_ROWS} rows \
                 and {ROWS_PER_ENTRY} more for each entry"
            ));
        }
        Ok(Self { rows: rows as usize, cols: cols as usize, listed: listed as usize, ..self })
    }
}
