//! Seeded inputs of many shapes and types give the reference's bits, by every route to a result.

mod galerkin;
mod kept;

use crate::support::samples::{Layout, Sample, any_base};
use crate::support::{Array, Target, assert_same, run_all, targets};
use fastrand::Rng;
use rowfold::raw::{AnyView, Formula, with_index_types, with_value_type};
use rowfold::reference::{self, Matrix};
use rowfold::{Complex64, Csr, Device, Error, Index, IndexBase, IndexType, Offset, Op, Operation, Plan, Product};
use rowfold::{Semiring, Size, Value, ValueType};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A formula's arguments, free of types.
struct Case {
    /// A, B, and for a product perhaps D.
    operands: Vec<(Sample, Op)>,
    /// The mask and the excluded mask.
    masks: [Option<(Sample, Op)>; 2],
    semiring: Semiring,
    alpha: Complex64,
    beta: Complex64,
    base: IndexBase,
}

type Types = (ValueType, IndexType);

/// A case's masks on a device.
type Masks<O, I> = [Option<(Csr<f32, O, I>, Op)>; 2];

/// The rows of the emulator's inputs, unless the long form of the tests was asked for.
const BRIEF_SIZE: usize = 90;

fn any_op(rng: &mut Rng) -> Op {
    [Op::Plain, Op::Plain, Op::Plain, Op::Transpose, Op::ConjugateTranspose][rng.usize(..5)]
}

impl Sample {
    /// An operand with this pattern, which may be stored transposed or out of order.
    fn stored_anyhow(self, rng: &mut Rng) -> (Self, Op) {
        let op = if self.cols > 100_000 { Op::Plain } else { any_op(rng) };
        let stored = self.stored_for(op);
        (if rng.usize(..4) == 0 { stored.disordered(rng) } else { stored }, op)
    }
}

impl Case {
    /// Operands with these patterns, some stored transposed or out of order, under any scalars.
    fn new(rng: &mut Rng, patterns: Vec<Sample>) -> Self {
        let operands = patterns.into_iter().map(|sample| sample.stored_anyhow(rng)).collect();
        let (masks, semiring) = ([None, None], Semiring::PlusTimes);
        let mut scalar = || match rng.usize(..8) {
            0 => Complex64::ZERO,
            1..4 => Complex64::ONE,
            _ => Complex64::new(rng.f64() * 4.0 - 2.0, rng.f64()),
        };
        Self { operands, masks, semiring, alpha: scalar(), beta: scalar(), base: any_base(rng) }
    }

    /// A product of these factors, half of the time with a D.
    fn product(rng: &mut Rng, a: Sample, b: Sample) -> Self {
        let d = rng.bool().then(|| any_sample(rng, a.rows.len(), b.cols));
        Self::new(rng, [a, b].into_iter().chain(d).collect())
    }

    fn revalued(&self) -> Self {
        let operands = self.operands.iter().map(|(sample, op)| (sample.revalued(), *op)).collect();
        Self { operands, masks: self.masks.clone(), ..*self }
    }

    fn scalars<T: Value>(&self) -> (T, T) {
        (T::from_complex64(self.alpha), T::from_complex64(self.beta))
    }

    fn models<T: Value>(&self) -> Vec<Matrix<T>> {
        self.operands.iter().map(|(sample, op)| sample.model().apply(*op)).collect()
    }

    fn on<T: Value, O: Offset<I>, I: Index>(&self, device: &Device) -> Vec<Csr<T, O, I>> {
        self.operands.iter().map(|(sample, _)| sample.on(device)).collect()
    }

    fn masks_on<O: Offset<I>, I: Index>(&self, device: &Device) -> Masks<O, I> {
        self.masks.each_ref().map(|mask| mask.as_ref().map(|(sample, op)| (sample.on(device), *op)))
    }

    /// Those of the first two operands' product.
    fn multiplications(&self) -> usize {
        let models = self.models::<f32>();
        models[0].triplets().map(|(_, k, _)| models[1].rows[k].len()).sum()
    }

    fn set_values<T: Value, O: Offset<I>, I: Index>(&self, matrices: &mut [Csr<T, O, I>]) {
        for ((sample, _), matrix) in self.operands.iter().zip(matrices) {
            matrix.set_values(&sample.values()).unwrap();
        }
    }

    fn expected_product<T: Value>(&self) -> Matrix<T> {
        let (models, (alpha, beta)) = (self.models(), self.scalars());
        let addend = models.get(2).map(|d| (beta, d));
        let whole = reference::product_over(self.semiring, alpha, &models[0], &models[1], addend);
        let [mask, exclude] =
            self.masks.each_ref().map(|mask| mask.as_ref().map(|(sample, op)| sample.model::<f32>().apply(*op)));
        exclude.iter().fold(mask.iter().fold(whole, Matrix::inside), Matrix::outside)
    }

    fn expected_sum<T: Value>(&self) -> Matrix<T> {
        let (models, (alpha, beta)) = (self.models(), self.scalars());
        reference::sum(alpha, &models[0], beta, &models[1])
    }

    fn product_of<'a, T: Value, O: Offset<I>, I: Index>(&self, m: &'a [Csr<T, O, I>]) -> Product<'a, T, O, I> {
        let (operand, (alpha, beta)) = (|number: usize| m[number].op(self.operands[number].1), self.scalars());
        let product = rowfold::product(operand(0), operand(1)).semiring(self.semiring).scale(alpha).base(self.base);
        if m.len() > 2 { product.plus(beta, operand(2)) } else { product }
    }

    fn masked_product_of<'a, T: Value, O: Offset<I>, I: Index>(
        &self,
        matrices: &'a [Csr<T, O, I>],
        [mask, exclude]: &'a Masks<O, I>,
    ) -> Product<'a, T, O, I> {
        let inside = mask.iter().fold(self.product_of(matrices), |product, (mask, op)| product.mask(mask.op(*op)));
        exclude.iter().fold(inside, |product, (mask, op)| product.exclude(mask.op(*op)))
    }

    fn sum_of<'a, T: Value, O: Offset<I>, I: Index>(&self, m: &'a [Csr<T, O, I>]) -> rowfold::Sum<'a, T, O, I> {
        let (operand, (alpha, beta)) = (|number: usize| m[number].op(self.operands[number].1), self.scalars());
        rowfold::sum(operand(0), operand(1)).scale(alpha, beta).base(self.base)
    }
}

fn any_sample(rng: &mut Rng, rows: usize, cols: usize) -> Sample {
    let layout = Layout::any(rng);
    Sample::new(rng, layout, rows, cols)
}

/// A size up to `most`, small ones as likely as large ones.
fn any_size(rng: &mut Rng, most: usize) -> usize {
    let most = (most >> rng.u32(..3).pow(2)).max(1);
    rng.usize(1..=most)
}

/// Runs `check` for a number of seeds on each device, going through the type combinations as the seeds go up.
/// It is given the number of rows that suits the device.
fn for_each_seed(seeds: u64, check: impl Fn(&Device, &mut Rng, Types, usize) + Sync) {
    for Target { device, is_emulated, .. } in targets() {
        let is_brief = is_emulated && !run_all();
        let seeds = match (is_emulated, run_all()) {
            (true, false) => seeds.div_ceil(4),
            (false, true) => seeds * 8,
            _ => seeds,
        };
        let check_seed = |seed: u64| {
            let types = match seed as usize {
                seed if is_brief && seed % 2 == 0 => (ValueType::F64, IndexType::I32),
                _ if is_brief => (ValueType::C32, IndexType::I64),
                seed => (ValueType::ALL[seed % 4], IndexType::ALL[seed % 3]),
            };
            let checked = catch_unwind(AssertUnwindSafe(|| {
                check(&device, &mut Rng::with_seed(seed), types, if is_brief { BRIEF_SIZE } else { 700 });
            }));
            assert!(checked.is_ok(), "seed {seed} with {types:?} failed");
        };
        // On a GPU most of the time goes to compiling kernels, which several threads can share.
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for first in 0..threads as u64 {
                scope.spawn(move || (first..seeds).step_by(threads).for_each(check_seed));
            }
        });
    }
}

fn check_size<T: Value, O: Offset<I>, I: Index>(size: Size, c: &Csr<T, O, I>, products: usize) {
    let bytes = (c.rows() + 1) * size_of::<O>() + c.entries() * (size_of::<I>() + size_of::<T>());
    assert_eq!([size.entries, size.bytes, size.products], [c.entries(), bytes, products].map(|count| count as u64));
}

/// The minimum that `run` states when it is given no scratch.
fn least_budget<R>(run: impl Fn(usize) -> rowfold::Result<R>) -> usize {
    match run(0) {
        Err(Error::Budget { budget: 0, minimum }) => minimum,
        other => other.map(|_| 0).unwrap(),
    }
}

/// Checks the one-shot call and the phases, and gives the result and a plan.
fn check_routes<'a, F: Copy + Into<Formula<AnyView<'a>>>, T: Value, O: Offset<I>, I: Index>(
    operation: &Operation<'a, F, T, O, I>,
    expected: &Matrix<T>,
) -> (Csr<T, O, I>, Plan<T, O, I>) {
    let c = operation.run().unwrap();
    assert_same("one-shot", &c, expected);
    let (device, entries) = (c.device(), c.entries());

    let mut offsets = Array::<O>::garbage(device, c.rows() + 1);
    let (mut columns, mut values) = (Array::<I>::garbage(device, entries), Array::<T>::garbage(device, entries));
    let mut counted = operation.count_into(offsets.output()).unwrap();
    assert_eq!(counted.entries(), entries);
    counted.fill_columns(columns.output()).unwrap();
    counted.fill_values(values.output()).unwrap();
    counted.fill_values(values.output()).unwrap();
    let phased = Csr::new_on(&Device::cpu(), c.shape(), c.base(), offsets.read(), columns.read(), values.read());
    assert_same("phases", &phased.unwrap(), expected);
    (c, operation.plan().unwrap())
}

fn check_product(device: &Device, (value_type, index_type): Types, case: &Case) {
    fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, case: &Case) {
        let (mut matrices, expected) = (case.on::<T, O, I>(device), case.expected_product());
        let masks = case.masks_on(device);
        let product = case.masked_product_of(&matrices, &masks);
        let (mut c, plan) = check_routes(&product, &expected);
        assert_eq!(c.base(), case.base);
        check_size(product.count().unwrap(), &c, case.multiplications());

        let minimum = least_budget(|budget| product.budget(budget).run());
        let (_, frugal_plan) = check_routes(&product.budget(minimum), &expected);
        assert!(frugal_plan.scratch_bytes() <= minimum, "{} > {minimum}", frugal_plan.scratch_bytes());

        let (case, mut frugal_c) = (case.revalued(), c.to(device).unwrap());
        case.set_values(&mut matrices);
        plan.refill(&mut c, case.product_of(&matrices)).unwrap();
        frugal_plan.refill(&mut frugal_c, case.masked_product_of(&matrices, &masks)).unwrap();
        let expected = case.expected_product();
        assert_same("refill", &c, &expected);
        assert_same("refill within the least budget", &frugal_c, &expected);
    }
    with_value_type!(value_type, T => with_index_types!(index_type, O, I => check::<T, O, I>(device, case)))
}

fn check_sum(device: &Device, (value_type, index_type): Types, case: &Case) {
    fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, case: &Case) {
        let mut matrices = case.on::<T, O, I>(device);
        let (mut c, plan) = check_routes(&case.sum_of(&matrices), &case.expected_sum());
        check_size(case.sum_of(&matrices).count().unwrap(), &c, 0);
        let case = case.revalued();
        case.set_values(&mut matrices);
        plan.refill(&mut c, case.sum_of(&matrices)).unwrap();
        assert_same("refill", &c, &case.expected_sum());
    }
    with_value_type!(value_type, T => with_index_types!(index_type, O, I => check::<T, O, I>(device, case)))
}

/// A width from 1 to the most that the index type allows, or 2⁴⁰.
fn any_width(rng: &mut Rng, index_type: IndexType) -> usize {
    let widths = [1, 33, 5000, 70_000, 3_000_000, i32::MAX as usize, (1 << 32) + 5, 1 << 40];
    widths[rng.usize(if index_type == IndexType::I64 { 4..8 } else { 0..6 })]
}

/// Factors whose left one has rows of one whole run and of several.
fn factors_with_long_rows(rng: &mut Rng, size: usize) -> (Sample, Sample) {
    // Each window of a wide row passes over all its entries, which the emulator can afford for a few windows only.
    let (widest, filled) = if size == BRIEF_SIZE { (100_000, 8) } else { (50_000_000, size) };
    let (k, n) = ([8193, 16_384, 17_000][rng.usize(..3)], [1, 40, 30_000, widest][rng.usize(..4)]);
    let mut a = Sample::new(rng, Layout::Uniform(3), 4, k);
    (a.rows[1], a.rows[2]) = ((0..k).collect(), (0..8192).collect());
    let mut b = Sample::new(rng, Layout::Uniform(2), k, n);
    b.rows.iter_mut().filter(|_| n > 40 && rng.usize(..k) > filled).for_each(Vec::clear);
    (a, b)
}

#[test]
fn products_of_any_layouts_match_the_reference() {
    for_each_seed(60, |device, rng, types, size| {
        let [m, k, n] = [(); 3].map(|()| any_size(rng, size));
        let (a, b) = (any_sample(rng, m, k), any_sample(rng, k, n));
        check_product(device, types, &Case::product(rng, a, b));
    });
}

#[test]
fn squares_of_each_layout_match_the_reference() {
    for_each_seed(24, |device, rng, types, size| {
        let a = any_sample(rng, size, size);
        check_product(device, types, &Case::product(rng, a.clone(), a));
    });
}

#[test]
fn products_of_any_width_match_the_reference() {
    for_each_seed(36, |device, rng, types, size| {
        let (m, k, n) = (any_size(rng, size / 4), any_size(rng, size), any_width(rng, types.1));
        let (a, b) = (any_sample(rng, m, k), any_sample(rng, k, n));
        check_product(device, types, &Case::product(rng, a, b));
    });
}

#[test]
fn products_with_rows_of_several_runs_match_the_reference() {
    for_each_seed(12, |device, rng, types, size| {
        let (a, b) = factors_with_long_rows(rng, size);
        check_product(device, types, &Case::product(rng, a, b));
    });
}

#[test]
fn sums_of_any_layouts_and_widths_match_the_reference() {
    for_each_seed(60, |device, rng, types, size| {
        let rows = any_size(rng, 4 * size);
        let cols = if rng.bool() { any_size(rng, 4 * size) } else { any_width(rng, types.1) };
        let terms = vec![any_sample(rng, rows, cols), any_sample(rng, rows, cols)];
        check_sum(device, types, &Case::new(rng, terms));
    });
}

#[test]
fn sums_of_equal_and_nearly_equal_patterns_match_the_reference() {
    for_each_seed(24, |device, rng, types, size| {
        let a = any_sample(rng, 6 * size, 6 * size);
        let mut b = Sample { base: any_base(rng), ..a.revalued() };
        for _ in 0..rng.usize(..3) {
            let row = &mut b.rows[rng.usize(..a.rows.len())];
            if let (Some(last), true) = (row.pop(), rng.bool()) {
                row.push((last + 1).min(a.cols - 1));
            }
        }
        check_sum(device, types, &Case::new(rng, vec![a, b]));
    });
}

#[test]
fn sums_with_a_few_very_long_rows_match_the_reference() {
    for_each_seed(8, |device, rng, types, size| {
        let mut long_rows = |len| Sample::new(rng, Layout::DenseRows(len), 5, 600 * size);
        let terms = vec![long_rows(60 * size), long_rows(40 * size)];
        check_sum(device, types, &Case::new(rng, terms));
    });
}

#[test]
fn transposes_and_sorted_copies_match_the_reference() {
    fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, sample: &Sample) {
        let a = sample.on::<T, O, I>(device);
        for op in [Op::Plain, Op::Transpose, Op::ConjugateTranspose] {
            assert_same(&format!("{op:?}"), &a.op(op).to_csr().unwrap(), &sample.model().apply(op));
        }
    }
    for_each_seed(36, |device, rng, (value_type, index_type), size| {
        let (rows, cols) = (any_size(rng, 8 * size), any_size(rng, 8 * size));
        let sorted = any_sample(rng, rows, cols);
        let sample = if rng.bool() { sorted.disordered(rng) } else { sorted };
        with_value_type!(value_type, T => with_index_types!(index_type, O, I => check::<T, O, I>(device, &sample)));
    });
}
