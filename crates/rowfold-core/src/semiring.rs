//! The pairs of operators with which a product folds. [`Semiring::definition`] is the one table that back ends read.

use crate::{Complex64, Error, Value};
use std::fmt;
use std::str::FromStr;

/// What takes the place of + and × in a product's fold. D joins by the same addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Semiring {
    /// The ordinary product, from +0.
    #[default]
    PlusTimes,
    /// The least `a + b`, from +∞: shortest paths.
    MinPlus,
    /// The greatest `min(a, b)`, from −∞: widest paths.
    MaxMin,
    /// 1 if some `a` and `b` are both nonzero, and otherwise 0: reachability.
    OrAnd,
    /// The number of pairs of stored entries, whatever their values: counting paths.
    PlusPair,
    /// The greatest `a + b`, from −∞: longest paths.
    MaxPlus,
    /// The greatest `a·b`, from −∞: most reliable paths.
    MaxTimes,
}

/// A function of two values, `x` and `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `x + y`.
    Plus,
    /// `x·y`. With [`Self::Plus`] it is fused, as [`Value::fma`].
    Times,
    /// `y` if it is less than `x` or NaN, and otherwise `x`. So NaN spreads, and of two zeros the first stays.
    Min,
    /// Likewise, `y` if it is greater.
    Max,
    /// 1 if both are nonzero, and otherwise 0. NaN is nonzero, and −0 is not.
    And,
    /// 1 if either is.
    Or,
    /// 1.
    Pair,
}

/// A fold starts at `identity`, and each step is `sum = add(sum, multiply(a, b))`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Definition {
    /// As users spell it.
    pub name: &'static str,
    /// Joins terms, and the sums of runs.
    pub add: Operator,
    /// Makes a term.
    pub multiply: Operator,
    /// The sum of no terms.
    pub identity: f64,
}

impl Semiring {
    /// Every semiring.
    pub const ALL: [Self; 7] =
        [Self::PlusTimes, Self::MinPlus, Self::MaxMin, Self::OrAnd, Self::PlusPair, Self::MaxPlus, Self::MaxTimes];

    /// Its name, operators and identity.
    #[inline(always)]
    pub const fn definition(self) -> Definition {
        use Operator::*;
        let (name, add, multiply, identity) = match self {
            Self::PlusTimes => ("plus_times", Plus, Times, 0.0),
            Self::MinPlus => ("min_plus", Min, Plus, f64::INFINITY),
            Self::MaxMin => ("max_min", Max, Min, f64::NEG_INFINITY),
            Self::OrAnd => ("or_and", Or, And, 0.0),
            Self::PlusPair => ("plus_pair", Plus, Pair, 0.0),
            Self::MaxPlus => ("max_plus", Max, Plus, f64::NEG_INFINITY),
            Self::MaxTimes => ("max_times", Max, Times, f64::NEG_INFINITY),
        };
        Definition { name, add, multiply, identity }
    }

    /// Whether it compares values, which complex ones do not allow.
    pub const fn needs_order(self) -> bool {
        matches!(self.definition().add, Operator::Min | Operator::Max)
    }

    /// Whether its addition is +. Only then may a product with D have other scalars than 1.
    #[inline(always)]
    pub const fn adds_by_plus(self) -> bool {
        matches!(self.definition().add, Operator::Plus)
    }

    /// Where a fold starts.
    #[inline(always)]
    pub fn identity<T: Value>(self) -> T {
        T::from_complex64(Complex64::new(self.definition().identity, 0.0))
    }

    /// `sum` with the term of `a` and `b`.
    #[inline(always)]
    pub fn step<T: Value>(self, a: T, b: T, sum: T) -> T {
        match self.definition() {
            Definition { add: Operator::Plus, multiply: Operator::Times, .. } => T::fma(a, b, sum),
            Definition { add, multiply, .. } => add.apply(sum, multiply.apply(a, b)),
        }
    }

    /// `total` with the sum of a further run.
    #[inline(always)]
    pub fn add<T: Value>(self, total: T, sum: T) -> T {
        self.definition().add.apply(total, sum)
    }

    /// An entry of C where D has the value `d`. `product` is the entry of α·A·B, if there is one.
    #[inline(always)]
    pub fn join<T: Value>(self, product: Option<T>, beta: T, d: T) -> T {
        match self.adds_by_plus() {
            true => T::add_scaled(beta, d, product.unwrap_or(T::NEGATIVE_ZERO)),
            false => self.add(product.unwrap_or(self.identity()), d),
        }
    }
}

impl Operator {
    /// Its value. Comparisons look at real parts.
    #[inline(always)]
    pub fn apply<T: Value>(self, x: T, y: T) -> T {
        let truth = |is_true| if is_true { T::ONE } else { T::ZERO };
        let (first, second) = (x.to_complex64().re, y.to_complex64().re);
        let second_if = |is_better: bool| if is_better | second.is_nan() { y } else { x };
        match self {
            Self::Plus => x.plus(y),
            Self::Times => T::fma(x, y, T::NEGATIVE_ZERO),
            Self::Min => second_if(second < first),
            Self::Max => second_if(second > first),
            Self::And => truth((x != T::ZERO) & (y != T::ZERO)),
            Self::Or => truth((x != T::ZERO) | (y != T::ZERO)),
            Self::Pair => T::ONE,
        }
    }
}

impl fmt::Display for Semiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.definition().name)
    }
}

/// Takes a name with `_` or `-` between its words.
impl FromStr for Semiring {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.replace('-', "_");
        Self::ALL.into_iter().find(|semiring| semiring.definition().name == name).ok_or_else(|| {
            let known = Self::ALL.map(|semiring| semiring.definition().name).join(", ");
            Error::Argument(format!("there is no semiring called {text:?}; there are {known}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(semiring: Semiring, pairs: &[(f64, f64)]) -> f64 {
        pairs.iter().fold(semiring.identity(), |sum, &(a, b)| semiring.step(a, b, sum))
    }

    #[test]
    fn each_fold_is_right_by_eye() {
        let pairs = [(1.0, 5.0), (3.0, 2.0), (0.0, 7.0)];
        assert_eq!(Semiring::ALL.map(|semiring| fold(semiring, &pairs)), [11.0, 5.0, 2.0, 1.0, 3.0, 7.0, 6.0]);
        assert_eq!(fold(Semiring::OrAnd, &[(-0.0, 7.0)]), 0.0);
    }

    #[test]
    fn nan_spreads_from_any_place_and_the_first_zero_stays() {
        for semiring in [Semiring::MinPlus, Semiring::MaxMin, Semiring::MaxPlus] {
            assert!(fold(semiring, &[(f64::NAN, 1.0), (1.0, 1.0)]).is_nan());
            assert!(fold(semiring, &[(1.0, 1.0), (1.0, f64::NAN)]).is_nan());
            assert!(fold(semiring, &[(-0.0, -0.0), (0.0, 0.0)]).same_bits(-0.0));
        }
    }

    #[test]
    fn names_take_either_joint_and_an_unknown_one_lists_them() {
        assert_eq!(("min-plus".parse(), "or_and".parse()), (Ok(Semiring::MinPlus), Ok(Semiring::OrAnd)));
        assert!("tropical".parse::<Semiring>().unwrap_err().to_string().contains("plus_times, min_plus"));
    }
}
