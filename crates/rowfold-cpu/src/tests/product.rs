//! The product, by every method.

use super::inputs::{
    Integers, Kind, Shape, Stored, any_base, any_kind, any_shape, any_value, assert_same_bits, with_values,
};
use super::{any_cpu, for_seeds};
use crate::Cpu;
use crate::product::{Method, ProductAnalysis};
use fastrand::Rng;
use rowfold_core::backend::{Counted, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::{Address, Parts, RawOffsets, Scalar};
use rowfold_core::reference::{self, Matrix};
use rowfold_core::{Error, IndexBase, IndexType, RUN_LENGTH, Result, Semiring, Value, ValueType, with_value_type};
use std::collections::HashSet;

pub struct Case<T> {
    pub a: Stored<T>,
    pub b: Stored<T>,
    pub d: Option<Stored<T>>,
    pub mask: Option<Stored<T>>,
    exclude: Option<Stored<T>>,
    semiring: Semiring,
    pub selection: Selection,
    pub alpha: T,
    pub beta: T,
    pub c: Stored<T>,
}

impl<T: Value> Case<T> {
    /// A·B, with a C of `entries` that holds nothing useful yet.
    pub fn plain(a: &Matrix<T>, b: &Matrix<T>, entries: usize) -> Self {
        let [a, b] = [a, b].map(|matrix| Stored::of(matrix, IndexType::I32, IndexBase::Zero));
        let c = blank(&a, b.cols, entries, IndexBase::Zero);
        Self::of(a, b, c)
    }

    pub fn masked_by(self, mask: Option<&Matrix<T>>) -> Self {
        Self { mask: mask.map(|mask| Stored::of(mask, IndexType::I32, IndexBase::Zero)), ..self }
    }

    fn of(a: Stored<T>, b: Stored<T>, c: Stored<T>) -> Self {
        let (semiring, selection) = Default::default();
        Self { a, b, d: None, mask: None, exclude: None, semiring, selection, alpha: T::ONE, beta: T::ZERO, c }
    }

    fn patterns(&mut self) -> ProductPatterns {
        let [d, mask, exclude] =
            [&mut self.d, &mut self.mask, &mut self.exclude].map(|matrix| Some(matrix.as_mut()?.raw().pattern));
        ProductPatterns { d, mask, exclude, ..ProductPatterns::of(self.a.raw().pattern, self.b.raw().pattern) }
    }

    pub fn count(&mut self, cpu: &Cpu, budget: usize) -> Result<Counted> {
        let offsets = RawOffsets { address: self.c.offsets.address(), base: self.c.base };
        self.count_into(cpu, Some(offsets), budget)
    }

    fn count_into(&mut self, cpu: &Cpu, offsets: Option<RawOffsets>, budget: usize) -> Result<Counted> {
        // SAFETY: the operands are canonical and match, and C has an offset for each row.
        unsafe {
            match self.selection.is_set() {
                true => cpu.count_selected(&self.terms(Parts::Both), self.selection, offsets, budget),
                false => cpu.count_product(&self.patterns(), T::TYPE, offsets, budget),
            }
        }
    }

    /// With null for all values that must not be read.
    fn terms(&mut self, parts: Parts) -> ProductTerms {
        let read = |scalar: T, matrix: Option<&mut Stored<T>>| match matrix {
            Some(matrix) if scalar != T::ZERO && parts.values() => matrix.raw().values,
            _ => Address::NULL,
        };
        let mut terms = ProductTerms {
            value_type: T::TYPE,
            semiring: self.semiring,
            patterns: self.patterns(),
            alpha: Scalar::of(self.alpha),
            a_values: read(self.alpha, Some(&mut self.a)),
            b_values: read(self.alpha, Some(&mut self.b)),
            beta: Scalar::At(if parts.values() { Address::of(&raw const self.beta) } else { Address::NULL }),
            d_values: read(self.beta, self.d.as_mut()),
        };
        if parts == Parts::Values {
            (terms.patterns.mask, terms.patterns.exclude) = (None, None);
        }
        terms
    }

    pub fn fill(&mut self, cpu: &Cpu, counted: &Counted, parts: Parts) {
        let selects = self.selection.is_set();
        let fill = ProductFill { terms: self.terms(if selects { Parts::Both } else { parts }), c: self.c.raw(), parts };
        let write = if selects { Cpu::fill_selected } else { Cpu::fill_product };
        // SAFETY: the analysis is of these patterns, and C's arrays have the length that it states.
        unsafe { write(cpu, &counted.analysis, &fill) }.unwrap();
    }
}

fn blank<T: Value>(a: &Stored<T>, cols: usize, entries: usize, base: IndexBase) -> Stored<T> {
    let offsets = Integers::new(a.index_type.offset_bytes(), vec![77; a.rows + 1]);
    let columns = Integers::new(a.index_type.column_bytes(), vec![77; entries]);
    Stored { cols, base, offsets, columns, values: vec![T::ONE; entries], ..*a }
}

fn minimum_budget<T: Value>(case: &mut Case<T>, cpu: &Cpu) -> usize {
    let Err(Error::Budget { minimum, .. }) = case.count(cpu, 0) else { panic!("no scratch at all was enough") };
    assert_eq!(case.count(cpu, minimum - 1).unwrap_err(), Error::Budget { budget: minimum - 1, minimum });
    minimum
}

/// Checks a product of these shapes with random values, scalars, D, types, budget and device. Returns its methods.
fn check(rng: &mut Rng, a: &Shape, b: &Shape, cols: usize) -> Vec<Method> {
    with_value_type!(rng.choice(ValueType::ALL).unwrap(), T => {
        let whole = check_as::<T>(rng, a, b, cols, false);
        [whole, check_as::<T>(rng, a, b, cols, true)].concat()
    })
}

/// Some of the places of `product`, and some others.
fn any_mask<T: Value>(rng: &mut Rng, product: &Matrix<T>) -> Matrix<T> {
    let kind = rng.choice([Kind::Scattered, Kind::Clustered, Kind::Uneven]).unwrap();
    let rarity = rng.choice([1, 2, 10, 100]).unwrap();
    let mut shape = any_shape(rng, kind, product.rows.len(), product.cols);
    let others = rng.choice([0, 1, usize::MAX]).unwrap();
    shape.iter_mut().for_each(|row| row.truncate(others));
    product.triplets().filter(|_| rng.usize(..rarity) == 0).for_each(|(i, j, _)| shape[i].push(j));
    with_values(rng, &shape, product.cols)
}

/// With `varied`, the product also has any semiring, masks and selection.
fn check_as<T: Value>(rng: &mut Rng, a: &Shape, b: &Shape, cols: usize, varied: bool) -> Vec<Method> {
    let (a, b) = (with_values::<T>(rng, a, b.len()), with_values(rng, b, cols));
    let is_real = !T::TYPE.is_complex();
    let semiring = rng.choice(Semiring::ALL).filter(|it| varied && (is_real || !it.needs_order())).unwrap_or_default();
    let mut selection = Selection::default();
    if varied && is_real && rng.bool() {
        selection.above = rng.choice([None, None, Some(0.0), Some(0.1), Some(f64::NEG_INFINITY)]).unwrap();
        selection.top_k = rng.choice([None, Some(1), Some(3), Some(40), Some(usize::MAX)]).unwrap();
    }
    let d = (rng.u8(..3) == 0).then(|| any_mask(rng, &reference::product(T::ONE, &a, &b, None)));
    let [alpha, beta] =
        [(); 2].map(|()| [T::ZERO, T::ONE, T::ONE, T::ONE, any_value(rng), any_value(rng)][rng.usize(..6)]);
    let [alpha, beta] = if d.is_some() && !semiring.adds_by_plus() { [T::ONE; 2] } else { [alpha, beta] };
    let index_type = if cols > i32::MAX as usize { IndexType::I64 } else { rng.choice(IndexType::ALL).unwrap() };
    let mut expected = reference::product_over(semiring, alpha, &a, &b, d.as_ref().map(|d| (beta, d)));
    let masks = [2, 3].map(|rarity| (varied && rng.u8(..rarity) == 0).then(|| any_mask(rng, &expected)));
    for (mask, apply) in masks.iter().zip([Matrix::inside, Matrix::outside]) {
        expected = mask.iter().fold(expected, apply);
    }
    let mut store = |matrix: &Matrix<T>| Stored::of(matrix, index_type, any_base(rng));
    let expected = store(&expected.select(selection));
    let blank = blank(&expected, cols, expected.values.len(), expected.base);
    let d = d.as_ref().map(&mut store);
    let [mask, exclude] = masks.map(|mask| mask.as_ref().map(&mut store));
    let mut case =
        Case { a: store(&a), b: store(&b), d, mask, exclude, semiring, selection, alpha, beta, c: blank.clone() };

    let (cpu, patterns) = (any_cpu(rng), case.patterns());
    let minimum = minimum_budget(&mut case, &cpu);
    let budget = [minimum, minimum * rng.usize(1..20), patterns.default_budget(T::TYPE), usize::MAX][rng.usize(..4)];
    let counted = case.count(&cpu, budget).unwrap();
    assert!(counted.scratch_bytes <= budget);
    assert_eq!((counted.entries, &case.c.offsets), (expected.values.len() as u64, &expected.offsets));
    let products = a.triplets().map(|(_, k, _)| b.rows[k].len() as u64).sum();
    assert_eq!(case.count_into(&cpu, None, budget).unwrap().entries, counted.entries);
    // SAFETY: the operands are canonical and match.
    assert_eq!(unsafe { cpu.count_multiplications(&patterns) }, Ok(products));

    for parts in [Parts::Columns, Parts::Values, Parts::Both] {
        let given = if parts == Parts::Values && patterns.is_masked() { &expected.columns } else { &blank.columns };
        (case.c.columns, case.c.values) = (given.clone(), blank.values.clone());
        case.fill(&cpu, &counted, parts);
        assert_eq!(&case.c.columns, if parts.columns() { &expected.columns } else { given });
        assert_same_bits(&case.c.values, if parts.values() { &expected.values } else { &blank.values });
    }
    counted.analysis.downcast_ref::<ProductAnalysis>().unwrap().methods().to_vec()
}

#[test]
fn random_products_have_the_bits_of_the_reference_by_every_method() {
    let mut methods = HashSet::new();
    for_seeds(1500, |rng| {
        let [rows, inner] = [(); 2].map(|()| rng.usize(..90));
        let cols =
            rng.choice([0, 1, 40, 64, 200, 3000, 100_000, i32::MAX as usize, 1 << 40, i64::MAX as usize]).unwrap();
        let kind = any_kind(rng);
        let kinds = [kind, if rng.bool() { kind } else { any_kind(rng) }];
        let (a, b) = (any_shape(rng, kinds[0], rows, inner), any_shape(rng, kinds[1], inner, cols));
        methods.extend(check(rng, &a, &b, cols));
    });
    use Method::*;
    assert_eq!(methods.contains(&SlotMapInRegisters), crate::simd::Level::best().has_expanding_loads());
    let unmasked = [SlotMap, RowCopy, Panels, DenseAccumulatorSaved, RowGroupEqual, RowGroupShifted, RowGroupMember];
    for method in unmasked.into_iter().chain([Masked, MaskedSaved, MaskedEmpty, SelectionSaved]) {
        assert!(methods.contains(&method), "no row took {method:?}");
    }
}

#[test]
fn rows_longer_than_a_run_are_folded_in_runs() {
    let mut methods = HashSet::new();
    for_seeds(60, |rng| {
        let inner = rng.choice([RUN_LENGTH, RUN_LENGTH + 1, 3 * RUN_LENGTH + 5]).unwrap();
        let mut a: Shape = vec![(0..inner).collect(); rng.usize(1..3)];
        a.insert(rng.usize(..=1), (0..inner).filter(|_| rng.u8(..100) == 0).collect());
        let cols = rng.choice([1, 5, 300, 100_000, 1 << 40]).unwrap();
        let used: Vec<_> = (0..rng.usize(1..200)).map(|_| rng.usize(..cols)).collect();
        // Rare entries give a long row few products, which must still be folded in runs.
        let rarity = rng.choice([1, 1, 50, 2000]).unwrap();
        let mut b_row = || {
            let len = if rng.usize(..rarity) == 0 { rng.usize(..4) } else { 0 };
            (0..len).map(|_| used[rng.usize(..used.len())]).collect()
        };
        let b = (0..inner).map(|_| b_row()).collect();
        methods.extend(check(rng, &a, &b, cols));
    });
    assert!(methods.contains(&Method::SplitK) && methods.contains(&Method::Panels));
}

#[test]
fn a_long_row_under_a_long_mask_is_right_among_short_ones() {
    for_seeds(12, |rng| {
        let (inner, cols) = (RUN_LENGTH + rng.usize(1..9000), rng.choice([200_000, 1 << 30]).unwrap());
        let mut a = any_shape(rng, Kind::Scattered, 5, inner);
        a[rng.usize(..5)] = (0..inner).collect();
        let b = (0..inner).map(|_| (0..rng.usize(..9)).map(|_| rng.usize(..cols)).collect()).collect();
        check(rng, &a, &b, cols);
    });
}

#[test]
fn rows_that_repeat_a_shape_further_right_are_right() {
    for_seeds(150, |rng| {
        let (period, stride, len) = (rng.usize(1..4), rng.usize(1..4), rng.usize(2..50));
        let tile = |rng: &mut Rng, rows: usize, period: usize, step: usize, len: usize, reach: usize| -> Shape {
            let shapes: Shape = (0..period).map(|_| (0..len).map(|_| rng.usize(..reach)).collect()).collect();
            let mut row = |i: usize| {
                let flaw = usize::from(rng.u8(..60) == 0) * rng.usize(1..=len);
                let column = |(at, j): (usize, &usize)| j + i / period * step + usize::from(at + 1 == flaw);
                shapes[i % period].iter().enumerate().map(column).collect()
            };
            (0..rows).map(&mut row).collect()
        };
        let (b_len, reach) = (rng.usize(1..24), rng.choice([30, 300, 40_000_000]).unwrap());
        let (a, b) = (tile(rng, 40, period, stride, len, 80), tile(rng, 210, stride, 1, b_len, reach));
        check(rng, &a, &b, reach + 220);
    });
}

#[test]
fn a_right_factor_with_one_entry_a_row_scales_columns_if_those_ascend() {
    let mut methods = HashSet::new();
    for_seeds(100, |rng| {
        let (inner, step, kind) = (rng.choice([1, 70, 700, RUN_LENGTH + 9]).unwrap(), rng.usize(1..4), any_kind(rng));
        let mut a = any_shape(rng, kind, 50, inner);
        a[20] = (0..inner).collect();
        let mut b: Shape = (0..inner).map(|k| vec![k * step]).collect();
        let [one, other] = [(); 2].map(|()| rng.usize(..inner));
        match rng.u8(..4) {
            0 => b.swap(one, other),
            1 => b[one] = b[other].clone(),
            _ => {}
        }
        methods.extend(check(rng, &a, &b, inner * step));
    });
    assert!(methods.contains(&Method::ColumnScaling));
}

#[test]
fn a_long_stencil_is_right_throughout() {
    for_seeds(20, |rng| {
        let band = |i: usize| {
            [0, 29, 30, 31, 60].iter().filter_map(|j| (i + j).checked_sub(30)).filter(|&j| j < 1500).collect()
        };
        let stencil: Shape = (0..1500).map(band).collect();
        check(rng, &stencil, &stencil, 1500);
    });
}

#[test]
fn dense_blocks_are_right() {
    for_seeds(60, |rng| {
        let (inner, cols) = (rng.usize(1..400), rng.usize(1..150));
        let a = (0..6).map(|_| (0..inner).filter(|_| rng.u8(..8) > 0).collect()).collect();
        let mut stretch = || {
            let ends = [rng.usize(..=cols), rng.usize(..=cols)];
            (ends[0].min(ends[1])..ends[0].max(ends[1])).collect()
        };
        let b = (0..inner).map(|_| stretch()).collect();
        check(rng, &a, &b, cols);
    });
}

#[test]
fn wide_rows_are_right_at_the_measured_thresholds() {
    for_seeds(12, |rng| {
        let cols = rng.choice([20_000, 1_500_000, 9_000_000]).unwrap();
        let a = any_shape(rng, Kind::Uneven, 30, 300);
        let b = (0..300).map(|_| (0..rng.usize(..200)).map(|_| rng.usize(..cols)).collect()).collect();
        check(rng, &a, &b, cols);
    });
}

#[test]
fn a_small_product_is_sorted_and_right_by_eye() {
    let a = Matrix::from_triplets(1, 2, [(0, 0, 1.0), (0, 1, 1.0)]);
    let b = Matrix::from_triplets(2, 4, [(0, 3, 5.0), (1, 0, 7.0)]);
    let (cpu, mut case) = (Cpu::new(), Case::plain(&a, &b, 2));
    let counted = case.count(&cpu, usize::MAX).unwrap();
    case.fill(&cpu, &counted, Parts::Both);
    assert_eq!((case.c.columns, case.c.values), (Integers::I32(vec![0, 3]), vec![7.0, 5.0]));
}

#[test]
fn an_outer_product_too_large_for_its_offsets_is_counted_and_refused() {
    let row = Matrix::from_triplets(1, 70_000, (0..70_000).map(|j| (0, j, 1.0f32)));
    let mut case = Case::plain(&row.apply(rowfold_core::raw::Op::Transpose), &row, 0);
    let overflow = Error::Overflow { entries: 4_900_000_000, limit: i32::MAX as u64 };
    assert_eq!(case.count(&Cpu::new(), usize::MAX).unwrap_err(), overflow);
}

#[test]
fn scratch_does_not_grow_with_the_width() {
    let a = Matrix::from_triplets(1, 2, [(0, 0, 1.0), (0, 1, 1.0)]);
    let b = Matrix::from_triplets(2, 1 << 40, [(0, (1 << 40) - 1, 5.0), (1, 0, 7.0)]);
    let [a, b] = [&a, &b].map(|matrix| Stored::of(matrix, IndexType::I64, IndexBase::Zero));
    let mut case = Case::of(a.clone(), b.clone(), blank(&a, b.cols, 2, IndexBase::Zero));
    assert!(case.count(&Cpu::new(), usize::MAX).unwrap().scratch_bytes < 100_000);
}

#[test]
fn wrong_offsets_write_nothing_outside_c_and_leave_the_analysis_usable() {
    for_seeds(200, |rng| {
        let kind = any_kind(rng);
        let shape = any_shape(rng, kind, 60, 60);
        let a = with_values::<f64>(rng, &shape, 60);
        let expected = Stored::of(&reference::product(1.0, &a, &a, None), IndexType::I32, IndexBase::Zero);
        let (cpu, entries) = (any_cpu(rng), expected.values.len());
        let mut case = Case::plain(&a, &a, entries);
        let counted = case.count(&cpu, usize::MAX).unwrap();

        let claimed = rng.usize(..=entries);
        case.c.offsets = Integers::new(4, (0..=60).map(|_| rng.usize(..2 * entries + 9).wrapping_sub(5)));
        case.c.values.truncate(claimed);
        case.fill(&cpu, &counted, Parts::Both);
        // SAFETY: truncating left these values in place.
        unsafe { case.c.values.set_len(entries) };
        let Integers::I32(columns) = &case.c.columns else { unreachable!() };
        assert!((claimed..entries).all(|at| (columns[at], case.c.values[at]) == (77, 1.0)));

        case.c.offsets = expected.offsets;
        case.fill(&cpu, &counted, Parts::Both);
        assert_same_bits(&case.c.values, &expected.values);
    });
}

#[test]
fn a_thin_mask_on_a_dense_product_takes_dot_products() {
    let mut rng = Rng::with_seed(1);
    let a = with_values::<f64>(&mut rng, &vec![(0..200).collect(); 200], 200);
    let mask = Matrix::from_triplets(200, 200, (0..200).map(|i| (i, i * 7 % 200, 1.0)));
    let store = |matrix: &Matrix<f64>| Stored::of(matrix, IndexType::I32, IndexBase::Zero);
    let (cpu, mut case) = (Cpu::new(), Case { mask: Some(store(&mask)), ..Case::plain(&a, &a, 200) });
    let counted = case.count(&cpu, usize::MAX).unwrap();
    assert!(counted.analysis.downcast_ref::<ProductAnalysis>().unwrap().has_csc());
    case.fill(&cpu, &counted, Parts::Both);
    assert_same_bits(&case.c.values, &store(&reference::product(1.0, &a, &a, None).inside(&mask)).values);
}

#[test]
fn a_refill_stays_in_bounds_whatever_columns_stand_for_the_mask() {
    for_seeds(200, |rng| {
        let shape = any_shape(rng, Kind::Uneven, 60, 60);
        let a = with_values::<f64>(rng, &shape, 60);
        let product = reference::product(1.0, &a, &a, None);
        let mask = any_mask(rng, &product);
        let [mask, expected] =
            [&mask, &product.inside(&mask)].map(|it| Stored::of(it, IndexType::I32, IndexBase::Zero));
        let (cpu, entries) = (any_cpu(rng), expected.values.len());
        let mut case = Case { mask: Some(mask), ..Case::plain(&a, &a, entries) };
        let budget = minimum_budget(&mut case, &cpu) * rng.usize(1..4);
        let counted = case.count(&cpu, budget).unwrap();
        let below = rng.choice([1, 5]).unwrap();
        case.c.columns = Integers::new(4, (0..entries).map(|_| rng.usize(..90).saturating_sub(20).wrapping_sub(below)));
        case.fill(&cpu, &counted, Parts::Values);
        case.c.columns = expected.columns;
        case.fill(&cpu, &counted, Parts::Values);
        assert_same_bits(&case.c.values, &expected.values);
    });
}

#[test]
fn ties_in_a_top_k_go_to_the_lower_column() {
    let a = Matrix::from_triplets(1, 1, [(0, 0, 1.0)]);
    let b = Matrix::from_triplets(1, 5, [3.0, 0.5, 3.0, 4.0, f64::NAN].into_iter().enumerate().map(|(j, x)| (0, j, x)));
    let (cpu, mut case) =
        (Cpu::new(), Case { selection: Selection { above: None, top_k: Some(2) }, ..Case::plain(&a, &b, 2) });
    let counted = case.count(&cpu, usize::MAX).unwrap();
    case.fill(&cpu, &counted, Parts::Both);
    assert_eq!((case.c.columns, case.c.values), (Integers::I32(vec![0, 3]), vec![3.0, 4.0]));
}

#[test]
fn spread_products_in_a_very_wide_row_are_sorted_in_buckets() {
    for_seeds(40, |rng| {
        let (cols, len) = (rng.choice([30_000_000, 1 << 40]).unwrap(), rng.usize(10..200));
        let used: Vec<_> = (0..rng.usize(100..3000)).map(|_| rng.usize(..cols)).collect();
        let b = (0..40).map(|_| (0..len).map(|_| used[rng.usize(..used.len())]).collect()).collect();
        let a = any_shape(rng, Kind::Scattered, 8, 40);
        check(rng, &a, &b, cols);
    });
}
