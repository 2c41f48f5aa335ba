//! The terms of a sum or product that have entries. The vendors let any of them be left out.

use crate::arguments::Array;
use rowfold::raw::{Formula, Op, Product, RawCsr, Scalar, Scaled, Sum};

/// op(matrix), in the caller's arrays.
#[derive(Clone, Copy)]
pub struct CsrOperand {
    pub matrix: RawCsr,
    pub op: Op,
}

impl CsrOperand {
    pub fn plain(matrix: RawCsr) -> Self {
        Self { matrix, op: Op::Plain }
    }

    pub fn shape(&self) -> (usize, usize) {
        self.op.apply_to_shape((self.matrix.pattern.rows, self.matrix.pattern.cols))
    }
}

/// Which terms of C = α·A·B + β·D the caller has given a scalar for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct GivenTerms {
    pub product: bool,
    pub addend: bool,
}

impl GivenTerms {
    pub const PRODUCT: Self = Self { product: true, addend: false };

    pub fn of([alpha, beta]: [Array; 2]) -> Self {
        Self { product: !alpha.is_null(), addend: !beta.is_null() }
    }

    pub fn is_none(self) -> bool {
        !self.product && !self.addend
    }
}

/// What is left to compute.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one call")]
pub enum Terms {
    Nothing,
    /// β·D alone.
    Addend(Scaled<CsrOperand>),
    Formula(Formula<CsrOperand>),
}

impl Terms {
    /// A + B.
    pub fn sum(a: RawCsr, b: RawCsr) -> Self {
        Self::Formula(Sum::new(CsrOperand::plain(a), CsrOperand::plain(b)).into())
    }

    /// A·B + D, or the one of them that is there.
    pub fn product(factors: Option<(CsrOperand, CsrOperand)>, d: Option<RawCsr>) -> Self {
        let addend = d.map(|d| Scaled { scalar: Scalar::ONE, matrix: CsrOperand::plain(d) });
        match factors {
            Some((a, b)) => Self::Formula(Product { addend, ..Product::new(a, b) }.into()),
            None => addend.map_or(Self::Nothing, Self::Addend),
        }
    }

    pub fn has_product(&self) -> bool {
        matches!(self, Self::Formula(Formula::Product(_)))
    }

    /// Of a product's α and β, those whose terms are here.
    pub fn scalars_among(&self, [alpha, beta]: [Array; 2]) -> [Option<Array>; 2] {
        let has_addend =
            matches!(self, Self::Addend(_) | Self::Formula(Formula::Product(Product { addend: Some(_), .. })));
        [self.has_product().then_some(alpha), has_addend.then_some(beta)]
    }

    /// Sets α and β, as far as they have terms.
    pub fn scale(mut self, alpha: Scalar, beta: Scalar) -> Self {
        match &mut self {
            Self::Nothing => {}
            Self::Addend(addend) => addend.scalar = beta,
            Self::Formula(formula) => formula.scalars_mut().zip([alpha, beta]).for_each(|(own, given)| *own = given),
        }
        self
    }

    /// Calls `visit` with each operand's name, its arrays, and whether its values may be read.
    pub fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(&'static str, &RawCsr, bool) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Nothing => Ok(()),
            Self::Addend(d) => visit("D", &d.matrix.matrix, !d.scalar.is_zero()),
            Self::Formula(formula) => formula
                .operands()
                .try_for_each(|(role, operand)| visit(role.name(), &operand.matrix, formula.reads_values_of(role))),
        }
    }
}
