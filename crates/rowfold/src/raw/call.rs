//! A formula with its operands, and the checks that they go together.

use super::{Address, Operand, Parts, RawCsr, RawOffsets, RawPattern, Scalar, check_extent, describe_indices};
use crate::{Complex64, Device, Error, IndexType, Result, ValueType};

/// What a call computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Formula {
    /// C = α·op(A)·op(B) + β·op(D), where D is optional.
    Product,
    /// C = α·op(A) + β·op(B).
    Sum,
}

/// The operands' names, in the order in which they are numbered.
pub(super) const NAMES: [&str; 3] = ["A", "B", "D"];

/// A formula with its arguments. Make one with [`Call::product`] or [`Call::sum`], then set the other fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// What to compute.
    pub formula: Formula,
    /// A, whose device does the work.
    pub a: Operand<'a>,
    /// B.
    pub b: Operand<'a>,
    /// The matrix added to a product.
    pub d: Option<Operand<'a>>,
    /// α, at first 1.
    pub alpha: Scalar,
    /// β, at first 1.
    pub beta: Scalar,
    /// The result's index type, at first the wider of A's and B's. Narrower operands are widened in a copy.
    pub index_type: IndexType,
    /// The most scratch memory that a product may hold, copies of operands aside. At first a generous default.
    pub budget: Option<usize>,
}

impl<'a> Call<'a> {
    /// C = A·B.
    pub fn product(a: Operand<'a>, b: Operand<'a>) -> Self {
        let index_type = a.matrix.pattern.index_type.max(b.matrix.pattern.index_type);
        Self {
            formula: Formula::Product,
            a,
            b,
            d: None,
            alpha: Scalar::ONE,
            beta: Scalar::ONE,
            index_type,
            budget: None,
        }
    }

    /// C = A + B.
    pub fn sum(a: Operand<'a>, b: Operand<'a>) -> Self {
        Self { formula: Formula::Sum, ..Self::product(a, b) }
    }

    /// The device that does the work.
    pub fn device(&self) -> &'a Device {
        self.a.device
    }

    /// The type of all values and scalars.
    pub fn value_type(&self) -> ValueType {
        self.a.matrix.value_type
    }

    /// The result's rows and columns, after checking that the operands go together. Reads no array.
    pub fn shape(&self) -> Result<(usize, usize)> {
        for (name, operand) in NAMES.into_iter().zip(self.operands()) {
            check_extent(name, &operand.matrix.pattern)?;
            self.check_kind(name, operand)?;
        }
        let (a, b) = (self.a.shape(), self.b.shape());
        let shapes = || format!("{} and {}", self.a.describe("A"), self.b.describe("B"));
        let mismatch = match (self.formula, &self.d) {
            (Formula::Product, _) if a.1 != b.0 => {
                format!("{}, but a product needs as many columns on the left as rows on the right", shapes())
            }
            (Formula::Product, Some(d)) if d.shape() != (a.0, b.1) => {
                format!("{}, so their product is {}×{}, but {}", shapes(), a.0, b.1, d.describe("D"))
            }
            (Formula::Sum, _) if a != b => format!("{}, but a sum needs equal shapes", shapes()),
            (Formula::Sum, Some(_)) => "a sum has the terms A and B, and takes no D".into(),
            _ => return Ok((a.0, b.1)),
        };
        Err(Error::Argument(mismatch))
    }

    /// The result's pattern, given where its arrays are.
    pub fn result_pattern(&self, offsets: RawOffsets, columns: Address, entries: usize) -> RawPattern {
        let (rows, cols) = (self.a.shape().0, self.b.shape().1);
        let RawOffsets { address: offsets, base } = offsets;
        RawPattern { rows, cols, entries, index_type: self.index_type, base, offsets, columns }
    }

    /// A, B, and D if there is one.
    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand<'a>> {
        [&self.a, &self.b].into_iter().chain(&self.d)
    }

    /// Whether the values of the operand with this number may be read: its scalar is not known to be zero.
    pub(super) fn is_live(&self, operand: usize) -> bool {
        self.scalar_of(operand) != Scalar::Known(Complex64::ZERO)
    }

    fn scalar_of(&self, operand: usize) -> Scalar {
        if operand == 0 || (operand == 1 && self.formula == Formula::Product) { self.alpha } else { self.beta }
    }

    /// Checks that a fill has the values that it is sure to read.
    pub(super) fn check_values(&self, values: &[Address; 3]) -> Result<()> {
        for (number, operand) in self.operands().enumerate() {
            let (name, entries) = (NAMES[number], operand.matrix.pattern.entries);
            let is_read = self.is_live(number) && matches!(self.scalar_of(number), Scalar::Known(_));
            if is_read && entries > 0 && values[number] == Address::NULL {
                return Err(Error::Argument(format!("{name} has {entries} entries, but no values")));
            }
        }
        Ok(())
    }

    /// Checks that `c` has the result's shape and types, and that a fill has the arrays that it touches.
    pub(super) fn check_result(&self, c: &RawCsr, parts: Parts) -> Result<()> {
        let (rows, cols) = self.shape()?;
        let describe = |rows, cols, values: ValueType, indices| {
            format!("{rows}×{cols} with {values:?} values and {}", describe_indices(indices))
        };
        let expected = (rows, cols, self.value_type(), self.index_type);
        if (c.pattern.rows, c.pattern.cols, c.value_type, c.pattern.index_type) != expected {
            return Err(Error::Argument(format!(
                "C is {}, but the result is {}",
                describe(c.pattern.rows, c.pattern.cols, c.value_type, c.pattern.index_type),
                describe(rows, cols, self.value_type(), self.index_type)
            )));
        }
        let missing = c.pattern.columns == Address::NULL || (parts.values() && c.values == Address::NULL);
        if missing && c.pattern.entries > 0 {
            return Err(Error::Argument(format!("C has {} entries, but no array for them", c.pattern.entries)));
        }
        Ok(())
    }

    fn check_kind(&self, name: &str, operand: &Operand) -> Result<()> {
        let RawCsr { pattern, value_type, .. } = operand.matrix;
        self.device().check_holds("A", name, operand.device)?;
        if value_type != self.value_type() {
            let first = self.value_type();
            return Err(Error::Argument(format!("A has {first:?} values, but {name} has {value_type:?} values")));
        }
        if pattern.index_type > self.index_type {
            let (own, result) = (describe_indices(pattern.index_type), describe_indices(self.index_type));
            return Err(Error::Argument(format!("{name} has {own}, but C has only {result}")));
        }
        Ok(())
    }
}
