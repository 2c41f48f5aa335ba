//! What is to be computed, whatever stands for the operands.

use super::{Galerkin, Product, Sum};
use crate::matrix::Outline;
use crate::{Error, Result, ValueType};
use rowfold_core::raw::Scalar;
use std::convert::Infallible;

/// An operation whose result has a new sparse pattern, with operands of type `M`.
///
/// A front end states it once with its own operands, such as paths of files, and [maps](Self::try_map) those to
/// [`Outline`]s for an early [check](Formula::check), and to views for the work.
#[derive(Clone, Copy, Debug)]
pub enum Formula<M> {
    /// C = α·A·B + β·D.
    Product(Product<M>),
    /// C = α·A + β·B.
    Sum(Sum<M>),
    /// C = R·(A·P).
    Galerkin(Galerkin<M>),
}

/// A matrix times a scalar.
#[derive(Clone, Copy, Debug)]
pub struct Scaled<M> {
    /// α or β.
    pub scalar: Scalar,
    /// What it scales.
    pub matrix: M,
}

/// The part that an operand plays in a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The first operand, whose device does the work.
    A,
    /// The right factor of a product, or the second term of a sum.
    B,
    /// The matrix that is added to a product.
    D,
    /// The prolongation of a Galerkin product.
    P,
    /// Its restriction.
    R,
    /// The places outside which a product keeps no entry.
    Mask,
    /// The places at which it keeps none.
    Exclude,
}

impl Role {
    const COUNT: usize = Self::Exclude as usize + 1;

    /// What errors call the operand.
    pub fn name(self) -> &'static str {
        match self {
            Self::A => "A",
            Self::B => "B",
            Self::D => "D",
            Self::P => "P",
            Self::R => "R",
            Self::Mask => "the mask",
            Self::Exclude => "the excluded mask",
        }
    }

    /// Whether only the operand's pattern matters.
    pub fn is_mask(self) -> bool {
        matches!(self, Self::Mask | Self::Exclude)
    }
}

impl<M> Scaled<M> {
    pub(super) fn try_map<'s, N, E>(&'s self, convert: impl FnOnce(&'s M) -> Result<N, E>) -> Result<Scaled<N>, E> {
        Ok(Scaled { scalar: self.scalar, matrix: convert(&self.matrix)? })
    }
}

impl<M> Formula<M> {
    /// The same formula with each operand converted, in the order of the roles.
    pub fn try_map<'s, N, E>(&'s self, convert: impl FnMut(Role, &'s M) -> Result<N, E>) -> Result<Formula<N>, E> {
        match self {
            Self::Product(product) => product.try_map(convert).map(Formula::Product),
            Self::Sum(sum) => sum.try_map(convert).map(Formula::Sum),
            Self::Galerkin(galerkin) => galerkin.try_map(convert).map(Formula::Galerkin),
        }
    }

    /// [`Self::try_map`] for a conversion that cannot fail.
    pub fn map<'s, N>(&'s self, mut convert: impl FnMut(Role, &'s M) -> N) -> Formula<N> {
        let Ok(formula) = self.try_map(|role, operand| Ok::<_, Infallible>(convert(role, operand)));
        formula
    }

    /// The operands that are given, in the order of their roles.
    pub fn operands(&self) -> impl Iterator<Item = (Role, &M)> {
        let mut operands = [None; Role::COUNT];
        self.map(|role, operand| operands[role as usize] = Some((role, operand)));
        operands.into_iter().flatten()
    }

    /// The operand with this role, if there is one.
    pub fn operand(&self, wanted: Role) -> Option<&M> {
        self.operands().find(|&(role, _)| role == wanted).map(|(_, operand)| operand)
    }

    /// The first operand.
    pub fn a(&self) -> &M {
        match self {
            Self::Product(product) => &product.a,
            Self::Sum(sum) => &sum.a.matrix,
            Self::Galerkin(galerkin) => &galerkin.a,
        }
    }

    /// "product", "sum" or "Galerkin product".
    pub fn name(&self) -> &'static str {
        match self {
            Self::Product(_) => "product",
            Self::Sum(_) => "sum",
            Self::Galerkin(_) => "Galerkin product",
        }
    }

    /// α and then β, as far as the formula has them.
    pub fn scalars_mut(&mut self) -> impl Iterator<Item = &mut Scalar> {
        let (alpha, beta) = match self {
            Self::Product(Product { alpha, addend, .. }) => (Some(alpha), addend.as_mut().map(|d| &mut d.scalar)),
            Self::Sum(Sum { a, b }) => (Some(&mut a.scalar), Some(&mut b.scalar)),
            Self::Galerkin(_) => (None, None),
        };
        alpha.into_iter().chain(beta)
    }

    /// The scalar that multiplies an operand's values. A mask has none.
    pub fn scalar_of(&self, role: Role) -> Option<Scalar> {
        match (self, role) {
            (_, Role::Mask | Role::Exclude) => None,
            (Self::Product(product), Role::D) => product.addend.as_ref().map(|d| d.scalar),
            (Self::Product(product), _) => Some(product.alpha),
            (Self::Sum(sum), Role::A) => Some(sum.a.scalar),
            (Self::Sum(sum), _) => Some(sum.b.scalar),
            (Self::Galerkin(_), _) => Some(Scalar::ONE),
        }
    }

    /// Whether an operand's values may be read: it is no mask, and its scalar is not known to be zero.
    pub fn reads_values_of(&self, role: Role) -> bool {
        self.scalar_of(role).is_some_and(|scalar| !scalar.is_zero())
    }

    /// Whether the result's pattern depends on the values, as it does with a threshold or top-k.
    pub fn selects(&self) -> bool {
        matches!(self, Self::Product(product) if product.selection.is_set())
    }

    /// The formula for a fill of values alone, in which the result's columns stand for the masks.
    pub fn without_masks(self) -> Self {
        match self {
            Self::Product(product) => Self::Product(Product { mask: None, exclude: None, ..product }),
            other => other,
        }
    }

    /// Checks that this is the `planned` formula with the same roles filled, masks aside.
    pub fn check_is_like<N>(&self, planned: &Formula<N>) -> Result<()> {
        let refuse = |reason| Err(Error::Argument(reason));
        if self.name() != planned.name() {
            return refuse(format!("the plan is for a {}, not a {}", planned.name(), self.name()));
        }
        if let Some((role, _)) = self.operands().find(|&(role, _)| planned.operand(role).is_none()) {
            return refuse(format!("the plan was made without {}", role.name()));
        }
        if let Some((role, _)) = planned.operands().find(|&(role, _)| !role.is_mask() && self.operand(role).is_none()) {
            return refuse(format!("the plan was made with {}, and needs it", role.name()));
        }
        match (self, planned) {
            (Self::Product(given), Formula::Product(planned)) => given.check_is_like(planned),
            _ => Ok(()),
        }
    }
}

impl Formula<Outline> {
    /// Checks that the shapes and settings go together for values of this type, and gives the result's shape.
    pub fn check(&self, value_type: ValueType) -> Result<(usize, usize)> {
        match self {
            Self::Product(product) => product.check(value_type),
            Self::Sum(sum) => sum.check(),
            Self::Galerkin(galerkin) => galerkin.check(value_type),
        }
    }
}
