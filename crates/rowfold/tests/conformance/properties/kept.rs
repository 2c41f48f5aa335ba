//! Masks, semirings, thresholds and top-k.

use super::{BRIEF_SIZE, Case, Types, any_sample, any_size, any_width, check_product, check_size, for_each_seed};
use super::{factors_with_long_rows, least_budget};
use crate::support::samples::{Layout, Sample};
use crate::support::{Array, assert_same};
use fastrand::Rng;
use rowfold::raw::{Selection, with_index_types};
use rowfold::{Complex64, Csr, Device, Index, IndexType, Offset, Semiring, Value, ValueType};

impl Case {
    /// With the masks that `wanted` asks for. Each has some of the product's places, and some others.
    fn with_masks(mut self, rng: &mut Rng, wanted: [bool; 2]) -> Self {
        let whole = self.expected_product::<f32>();
        self.masks = wanted.map(|is_wanted| {
            let mut mask = is_wanted.then(|| any_sample(rng, whole.rows.len(), whole.cols))?;
            let share = [0.02, 0.3, 0.9][rng.usize(..3)];
            for (row, reached) in mask.rows.iter_mut().zip(&whole.rows) {
                row.extend(reached.keys().filter(|_| rng.f64() < share));
                row.sort_unstable();
                row.dedup();
            }
            Some(mask.stored_anyhow(rng))
        });
        self
    }

    /// With the mask, the excluded mask or both.
    fn masked(self, rng: &mut Rng) -> Self {
        let wanted = [[true, false], [false, true], [true, true]][rng.usize(..3)];
        self.with_masks(rng, wanted)
    }

    fn perhaps_masked(self, rng: &mut Rng) -> Self {
        if rng.bool() { self.masked(rng) } else { self }
    }

    /// With a semiring that suits the values, half of the time on values that include NaN, zeros and infinities.
    fn over_any_semiring(mut self, rng: &mut Rng, (value_type, _): Types, size: usize) -> Self {
        // The emulator compiles its kernels anew for each semiring.
        let choices = if size == BRIEF_SIZE { &[Semiring::MinPlus, Semiring::PlusPair] } else { &Semiring::ALL[1..] };
        let suits = |semiring: &&Semiring| !(semiring.needs_order() && value_type.is_complex());
        self.semiring = *rng.choice(Vec::from_iter(choices.iter().filter(suits))).unwrap();
        if self.operands.len() > 2 && !self.semiring.adds_by_plus() {
            (self.alpha, self.beta) = (Complex64::ONE, Complex64::ONE);
        }
        if rng.bool() {
            self.operands.iter_mut().for_each(|(sample, _)| sample.seed = sample.seed.wrapping_mul(4));
        }
        self
    }
}

/// Fewer combinations where each costs a round of compiling.
fn few(types: Types, size: usize) -> Types {
    if size == BRIEF_SIZE { (ValueType::F64, IndexType::I32) } else { types }
}

/// Factors of any layouts, a quarter of the time with a result of any width.
fn any_case(rng: &mut Rng, types: Types, size: usize) -> Case {
    let [m, k, n] = [(); 3].map(|()| any_size(rng, size));
    let (m, n) = if rng.usize(..4) == 0 { (m.div_ceil(4), any_width(rng, types.1)) } else { (m, n) };
    let (a, b) = (any_sample(rng, m, k), any_sample(rng, k, n));
    Case::product(rng, a, b)
}

fn long_case(rng: &mut Rng, size: usize) -> Case {
    let (a, b) = factors_with_long_rows(rng, size);
    Case::product(rng, a, b)
}

/// Many products for each place of a sparse mask, so that dot products are the cheap way.
fn heavy_case(rng: &mut Rng, size: usize, inner: usize) -> Case {
    let (m, n) = if inner > size { (4, 48) } else { (size / 20, size.min(200)) };
    let mut dense = |rows, cols| {
        let share = [0.1, 0.6, 1.0][rng.usize(..3)];
        let mut sample = Sample::new(rng, Layout::Hollow, rows, cols);
        sample.rows.iter_mut().for_each(|row| *row = (0..cols).filter(|_| rng.f64() < share).collect());
        sample
    };
    let (a, b) = (dense(m, inner), dense(inner, n));
    let mask = Sample::new(rng, Layout::Uniform(2), a.rows.len(), n).stored_anyhow(rng);
    let excludes = rng.usize(..3) == 0;
    let mut case = Case::product(rng, a, b).with_masks(rng, [false, excludes]);
    case.masks[0] = Some(mask);
    case
}

fn check_selection(device: &Device, (value_type, index_type): Types, rng: &mut Rng, case: &Case) {
    fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, rng: &mut Rng, case: &Case) {
        let (matrices, masks, whole) =
            (case.on::<T, O, I>(device), case.masks_on(device), case.expected_product::<T>());
        // A threshold that is one of the values shows whether it is strict.
        let values: Vec<T> = whole.triplets().map(|entry| entry.2).filter(|x| !x.to_complex64().is_nan()).collect();
        let (above, k) = (rng.choice(values).unwrap_or(T::ZERO), [1, 2, 10, 33, 300, usize::MAX][rng.usize(..6)]);
        let (above, top_k) = [(Some(above), None), (None, Some(k)), (Some(above), Some(k))][rng.usize(..3)];
        let expected = whole.select(Selection { above: above.map(|above| above.to_complex64().re), top_k });

        let product = case.masked_product_of(&matrices, &masks);
        let product = above.map_or(product, |above| product.above(above));
        let product = top_k.map_or(product, |k| product.top_k(k));
        let minimum = least_budget(|budget| product.budget(budget).run());
        for budget in [None, Some(minimum), Some(minimum + 3000)] {
            let product = budget.map_or(product, |budget| product.budget(budget));
            let c = product.run().unwrap();
            assert_same("one-shot", &c, &expected);
            check_size(product.count().unwrap(), &c, case.multiplications());

            let mut offsets = Array::<O>::garbage(device, c.rows() + 1);
            let (mut columns, mut values) = (Array::garbage(device, c.entries()), Array::garbage(device, c.entries()));
            let mut counted = product.count_into(offsets.output()).unwrap();
            assert!(budget.is_none_or(|budget| counted.scratch_bytes() <= budget));
            counted.fill_columns(columns.output()).unwrap();
            counted.fill_values(values.output()).unwrap();
            let phased =
                Csr::new_on(&Device::cpu(), c.shape(), c.base(), offsets.read(), columns.read(), values.read());
            assert_same("phases", &phased.unwrap(), &expected);
        }
    }
    with_index_types!(index_type, O, I => match value_type {
        ValueType::F32 | ValueType::C32 => check::<f32, O, I>(device, rng, case),
        ValueType::F64 | ValueType::C64 => check::<f64, O, I>(device, rng, case),
    })
}

#[test]
fn masked_products_match_the_reference() {
    for_each_seed(60, |device, rng, types, size| check_product(device, types, &any_case(rng, types, size).masked(rng)));
}

#[test]
fn masked_products_with_rows_of_several_runs_match_the_reference() {
    for_each_seed(12, |device, rng, types, size| {
        check_product(device, few(types, size), &long_case(rng, size).masked(rng));
    });
}

#[test]
fn sparse_masks_over_heavy_products_match_the_reference() {
    for_each_seed(16, |device, rng, types, size| {
        let (types, inner) = (few(types, size), [20, size / 4, size / 4, 9000][rng.usize(..4)]);
        let case = heavy_case(rng, size, inner);
        check_product(device, types, &if rng.bool() { case.over_any_semiring(rng, types, size) } else { case });
    });
}

#[test]
fn other_semirings_match_the_reference() {
    for_each_seed(48, |device, rng, types, size| {
        let types = few(types, size);
        let case = if rng.usize(..5) == 0 { long_case(rng, size) } else { any_case(rng, types, size) };
        check_product(device, types, &case.perhaps_masked(rng).over_any_semiring(rng, types, size));
    });
}

#[test]
fn thresholds_and_top_k_match_the_reference() {
    for_each_seed(48, |device, rng, types, size| {
        let types = few(types, size);
        let case = any_case(rng, types, size).perhaps_masked(rng);
        check_selection(device, types, rng, &case);
    });
}

/// Other semirings give many equal values.
#[test]
fn selections_among_ties_and_nan_match_the_reference() {
    for_each_seed(36, |device, rng, types, size| {
        let types = few(types, size);
        let case = match rng.usize(..6) {
            0 => long_case(rng, size).perhaps_masked(rng),
            1 => heavy_case(rng, size, size / 4),
            _ => any_case(rng, types, size).perhaps_masked(rng),
        };
        let case = case.over_any_semiring(rng, (ValueType::F64, types.1), size);
        check_selection(device, types, rng, &case);
    });
}
