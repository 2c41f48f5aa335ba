//! Pᵀ·A·P and R·A·P.

use super::{Case, any_sample, any_size, check_routes, check_size, for_each_seed, least_budget};
use crate::support::assert_same;
use rowfold::raw::{with_index_types, with_value_type};
use rowfold::reference::{self, Matrix};
use rowfold::{Csr, Device, Galerkin, Index, Offset, Op, Value, galerkin};

impl Case {
    /// R·(A·P), and its multiplications. The operands are A, P and perhaps R.
    fn expected_galerkin<T: Value>(&self) -> (Matrix<T>, usize) {
        let models = self.models::<T>();
        let r = models.get(2).cloned().unwrap_or_else(|| models[1].apply(Op::Transpose));
        let ap = reference::product(T::ONE, &models[0], &models[1], None);
        let multiplications = self.multiplications() + r.triplets().map(|(_, k, _)| ap.rows[k].len()).sum::<usize>();
        (reference::product(T::ONE, &r, &ap, None), multiplications)
    }

    fn galerkin_of<'a, T: Value, O: Offset<I>, I: Index>(&self, m: &'a [Csr<T, O, I>]) -> Galerkin<'a, T, O, I> {
        let operand = |number: usize| m[number].op(self.operands[number].1);
        let coarse = galerkin(operand(0), operand(1)).base(self.base);
        if m.len() > 2 { coarse.restrict(operand(2)) } else { coarse }
    }
}

fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, case: &Case) {
    let (mut matrices, (expected, multiplications)) = (case.on::<T, O, I>(device), case.expected_galerkin());
    let coarse = case.galerkin_of(&matrices);
    let (mut c, plan) = check_routes(&coarse, &expected);
    check_size(coarse.count().unwrap(), &c, multiplications);
    let minimum = least_budget(|budget| coarse.budget(budget).run());
    assert_same("within the least budget", &coarse.budget(minimum).run().unwrap(), &expected);

    let case = case.revalued();
    case.set_values(&mut matrices);
    plan.refill(&mut c, case.galerkin_of(&matrices)).unwrap();
    assert_same("refill", &c, &case.expected_galerkin().0);
}

#[test]
fn galerkin_products_match_the_reference() {
    for_each_seed(24, |device, rng, (value_type, index_type), size| {
        let ([fine, inner, coarse, restricted], restricts) = ([(); 4].map(|()| any_size(rng, size / 2)), rng.bool());
        let inner = if restricts { inner } else { fine };
        let mut patterns = vec![any_sample(rng, fine, inner), any_sample(rng, inner, coarse)];
        patterns.extend(restricts.then(|| any_sample(rng, restricted, fine)));
        let mut case = Case::new(rng, patterns);
        if !restricts && case.operands[1].1 == Op::ConjugateTranspose {
            case.operands[1].1 = Op::Transpose;
        }
        with_value_type!(value_type, T => with_index_types!(index_type, O, I => check::<T, O, I>(device, &case)));
    });
}
