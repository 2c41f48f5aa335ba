//! A formula with its operands, and the checks that they go together.

use super::{
    Address, Op, Operand, Parts, RawCsr, RawOffsets, RawPattern, Scalar, Selection, check_extent, describe_indices,
};
use crate::{Complex64, Device, Error, IndexType, Result, Semiring, ValueType};

/// What a call computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Formula {
    /// C = α·op(A)·op(B) + β·op(D), where D is optional.
    Product,
    /// C = α·op(A) + β·op(B).
    Sum,
    /// C = op(R)·(op(A)·op(P)), where P takes the place of B, and R that of D.
    Galerkin,
}

impl Formula {
    /// What errors call the operands, in the order A, B, D, the mask and the excluded mask.
    pub fn names(self) -> [&'static str; OPERANDS] {
        let [second, third] = if self == Self::Galerkin { ["P", "R"] } else { ["B", "D"] };
        ["A", second, third, "the mask", "the excluded mask"]
    }
}

/// The most operands of a call.
pub(crate) const OPERANDS: usize = 5;
/// The first operands have values. The others are masks.
pub(crate) const VALUED: usize = 3;

/// A formula with its arguments. Make one with [`Call::product`], [`Call::sum`] or [`Call::galerkin`], then set the
/// other fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// What to compute.
    pub formula: Formula,
    /// A, whose device does the work.
    pub a: Operand<'a>,
    /// B, or P.
    pub b: Operand<'a>,
    /// The matrix added to a product, or R.
    pub d: Option<Operand<'a>>,
    /// The places outside which a product keeps no entry. Its values are not read, and may have any type.
    pub mask: Option<Operand<'a>>,
    /// Likewise, the places at which it keeps none.
    pub exclude: Option<Operand<'a>>,
    /// Which entries a product keeps by their values, at first all. Such a result cannot be refilled.
    pub selection: Selection,
    /// How a product folds.
    pub semiring: Semiring,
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
            mask: None,
            exclude: None,
            selection: Selection::default(),
            semiring: Semiring::PlusTimes,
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

    /// C = Pᵀ·(A·P), where nothing is conjugated. For another R, set [`Self::d`].
    pub fn galerkin(a: Operand<'a>, p: Operand<'a>) -> Self {
        let op = match p.op {
            Op::Plain => Some(Op::Transpose),
            // That would be a conjugate without a transpose, which no operand can be.
            Op::ConjugateTranspose if p.matrix.value_type.is_complex() => None,
            Op::Transpose | Op::ConjugateTranspose => Some(Op::Plain),
        };
        Self { formula: Formula::Galerkin, d: op.map(|op| Operand { op, ..p }), ..Self::product(a, p) }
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
        for (number, operand) in self.operands() {
            check_extent(self.name(number), &operand.matrix.pattern)?;
            self.check_kind(number, operand)?;
        }
        self.check_settings()?;
        let (a, b) = (self.a.shape(), self.b.shape());
        let shapes = || format!("{} and {}", self.a.describe("A"), self.b.describe(self.name(1)));
        let misfit = self.operands().skip(2).find(|(_, operand)| operand.shape() != (a.0, b.1));
        let mismatch = match (self.formula, misfit) {
            (Formula::Product | Formula::Galerkin, _) if a.1 != b.0 => {
                format!("{}, but a product needs as many columns on the left as rows on the right", shapes())
            }
            (Formula::Product, Some((number, misfit))) => {
                format!("{}, so their product is {}×{}, but {}", shapes(), a.0, b.1, misfit.describe(self.name(number)))
            }
            (Formula::Sum, _) if a != b => format!("{}, but a sum needs equal shapes", shapes()),
            (Formula::Galerkin, _) => match self.d {
                None => "P is a conjugate transpose, and so R must be given".into(),
                Some(r) if r.shape().1 == a.0 => return Ok(self.result_shape()),
                Some(r) if r.matrix == self.b.matrix && r.op != self.b.op => {
                    format!("{}, but Pᵀ·A·P needs a square A", shapes())
                }
                Some(r) => format!("{}, but R·A·P needs {} columns in R, and {}", shapes(), a.0, r.describe("R")),
            },
            _ => return Ok(self.result_shape()),
        };
        Err(Error::Argument(mismatch))
    }

    fn result_shape(&self) -> (usize, usize) {
        let leftmost = self.d.as_ref().filter(|_| self.formula == Formula::Galerkin).unwrap_or(&self.a);
        (leftmost.shape().0, self.b.shape().1)
    }

    /// What errors call the operand with this number.
    pub(crate) fn name(&self, number: usize) -> &'static str {
        self.formula.names()[number]
    }

    /// Whether there is no scalar, mask, selection or other semiring.
    fn is_bare(&self) -> bool {
        let are_whole = self.mask.is_none() && self.exclude.is_none() && !self.selection.is_set();
        are_whole && (self.alpha, self.beta, self.semiring) == (Scalar::ONE, Scalar::ONE, Semiring::PlusTimes)
    }

    fn check_settings(&self) -> Result<()> {
        let (Self { selection, semiring, .. }, is_complex) = (self, self.value_type().is_complex());
        let is_sum = self.formula == Formula::Sum;
        let reason = match self.operands().nth(2) {
            Some((number, _)) if is_sum => {
                format!("a sum has the terms A and B, and takes no {}", self.name(number).trim_start_matches("the "))
            }
            _ if is_sum && (selection.is_set() || *semiring != Semiring::PlusTimes) => {
                "a sum takes no threshold, top-k or semiring".into()
            }
            _ if self.formula == Formula::Galerkin && !self.is_bare() => {
                "a Galerkin product takes no scalar, mask, threshold, top-k or semiring".into()
            }
            _ if selection.top_k == Some(0) => {
                "top-k keeps k entries of each row, and k must be at least 1, not 0".into()
            }
            _ if selection.above.is_some_and(f64::is_nan) => "the threshold is NaN, which no value is above".into(),
            _ if is_complex && selection.is_set() => {
                "a threshold or top-k compares values, and complex values have no order".into()
            }
            _ if is_complex && semiring.needs_order() => {
                format!("the {semiring} semiring compares values, and complex values have no order")
            }
            _ => return Ok(()),
        };
        Err(Error::Argument(reason))
    }

    /// The result's pattern, given where its arrays are.
    pub fn result_pattern(&self, offsets: RawOffsets, columns: Address, entries: usize) -> RawPattern {
        let (rows, cols) = self.result_shape();
        let RawOffsets { address: offsets, base } = offsets;
        RawPattern { rows, cols, entries, index_type: self.index_type, base, offsets, columns }
    }

    /// The operands, in the order of [`Formula::names`].
    pub(crate) fn slots(&self) -> [Option<&Operand<'a>>; OPERANDS] {
        [Some(&self.a), Some(&self.b), self.d.as_ref(), self.mask.as_ref(), self.exclude.as_ref()]
    }

    /// Those that the call has, with their numbers.
    pub(super) fn operands(&self) -> impl Iterator<Item = (usize, &Operand<'a>)> {
        self.slots().into_iter().enumerate().filter_map(|(number, operand)| Some((number, operand?)))
    }

    /// Whether the values of the operand with this number may be read: its scalar is not known to be zero.
    pub(super) fn is_live(&self, operand: usize) -> bool {
        operand < VALUED && self.scalar_of(operand) != Scalar::Known(Complex64::ZERO)
    }

    fn scalar_of(&self, operand: usize) -> Scalar {
        if operand == 0 || (operand == 1 && self.formula == Formula::Product) { self.alpha } else { self.beta }
    }

    /// Checks that a fill has the values that it is sure to read.
    pub(super) fn check_values(&self, values: &[Address; VALUED]) -> Result<()> {
        for (number, operand) in self.operands() {
            let (name, entries) = (self.name(number), operand.matrix.pattern.entries);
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

    fn check_kind(&self, number: usize, operand: &Operand) -> Result<()> {
        let (name, RawCsr { pattern, value_type, .. }) = (self.name(number), operand.matrix);
        self.device().check_holds("A", name, operand.device)?;
        if number < VALUED && value_type != self.value_type() {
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
