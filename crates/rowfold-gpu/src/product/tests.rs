//! Inputs built to reach each kernel and each branch of it, against the serial reference.
//! The `rowfold` crate tests the result contract on every device.

use crate::testing::{arrays, download, gpus, to_card};
use crate::{Gpu, Tuning};
use rowfold_core::backend::{Memory, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::{Parts, RawCsr, RawOffsets, RawPattern, Scalar};
use rowfold_core::reference::{self, Matrix};
use rowfold_core::{IndexBase, Semiring, ValueType};
use std::collections::BTreeSet;

/// Row `i` has `len(i)` columns, each drawn by `column(rng, i)`.
pub fn random(
    (rows, cols): (usize, usize),
    len: impl Fn(usize) -> usize,
    column: impl Fn(&mut fastrand::Rng, usize) -> usize,
) -> Matrix<f64> {
    let mut rng = fastrand::Rng::with_seed((rows * 31 + cols) as u64);
    let rows_of_entries = (0..rows).flat_map(|i| std::iter::repeat_n(i, len(i)));
    Matrix::from_triplets(rows, cols, rows_of_entries.map(|i| (i, column(&mut rng, i) % cols, rng.f64() - 0.5)))
}

pub fn scattered(shape: (usize, usize), len: impl Fn(usize) -> usize) -> Matrix<f64> {
    random(shape, len, |rng, _| rng.usize(..))
}

/// Lengths from nothing to `most`, with most of them short.
pub fn skewed(most: usize) -> impl Fn(usize) -> usize {
    move |i| (i * 37 % 101).pow(4) * most / 100usize.pow(4) + i % 3
}

/// Checks a count, a fill and a refill of 2·A·B − 3·D, which is planned if there is a budget for that.
/// Returns the scratch that is held at the end.
pub fn check_on(gpu: &Gpu, a: &Matrix<f64>, b: &Matrix<f64>, d: Option<&Matrix<f64>>, budget: Option<usize>) -> usize {
    check_varied(gpu, a, b, Variation { d, ..Variation::default() }, budget)
}

/// What a product has besides its factors.
#[derive(Clone, Copy, Default)]
struct Variation<'a> {
    d: Option<&'a Matrix<f64>>,
    mask: Option<&'a Matrix<f64>>,
    exclude: Option<&'a Matrix<f64>>,
    semiring: Semiring,
    selection: Selection,
}

fn check_varied(gpu: &Gpu, a: &Matrix<f64>, b: &Matrix<f64>, variation: Variation, budget: Option<usize>) -> usize {
    let Variation { d, mask, exclude, semiring, selection } = variation;
    let (alpha, beta) = if d.is_none() || semiring.adds_by_plus() { (2.0, -3.0) } else { (1.0, 1.0) };
    let whole = reference::product_over(semiring, alpha, a, b, d.map(|d| (beta, d)));
    let masked = exclude.into_iter().fold(mask.into_iter().fold(whole, Matrix::inside), Matrix::outside);
    let (offsets, columns, values) = arrays(&masked.select(selection));
    let ([a, b], others) = ([a, b].map(|x| to_card(gpu, x)), [d, mask, exclude].map(|x| x.map(|x| to_card(gpu, x))));
    let [d, mask, exclude] = others.each_ref().map(|x| x.as_ref().map(|x| x.0.pattern));
    let patterns = ProductPatterns { a: a.0.pattern, b: b.0.pattern, d, mask, exclude };
    let terms = ProductTerms {
        patterns,
        value_type: ValueType::F64,
        semiring,
        alpha: Scalar::of(alpha),
        a_values: a.0.values,
        b_values: b.0.values,
        beta: Scalar::of(beta),
        d_values: others[0].as_ref().map(|d| d.0.values).unwrap_or_default(),
    };
    let c = [4 * offsets.len(), 4 * columns.len(), 8 * values.len()].map(|bytes| gpu.allocate(bytes).unwrap());
    let counted_offsets = Some(RawOffsets { address: c[0].address(), base: IndexBase::Zero });
    // SAFETY: the operands are canonical, and C's arrays have the reference's sizes, which the count must match.
    let mut counted = unsafe {
        if selection.is_set() {
            gpu.count_selected(&terms, selection, counted_offsets, 1 << 30).unwrap()
        } else {
            gpu.count_product(&patterns, ValueType::F64, counted_offsets, 1 << 30).unwrap()
        }
    };
    assert!(download::<u32>(gpu, &c[0]) == offsets, "offsets on {gpu:?}");
    assert_eq!(counted.entries, values.len() as u64);
    let (cols, entries) = (patterns.b.cols, values.len());
    let pattern = RawPattern { cols, entries, offsets: c[0].address(), columns: c[1].address(), ..patterns.a };
    for parts in [Parts::Both, Parts::Values] {
        let fill =
            ProductFill { terms, c: RawCsr { pattern, value_type: ValueType::F64, values: c[2].address() }, parts };
        // SAFETY: as above.
        unsafe {
            if let (Parts::Values, Some(budget)) = (parts, budget) {
                gpu.plan_refills(&mut counted, &patterns, &pattern, budget).unwrap();
                gpu.take_profile();
            }
            gpu.zero(c[2].address(), c[2].bytes()).unwrap();
            let run = if selection.is_set() { Gpu::fill_selected } else { Gpu::fill_product };
            run(gpu, &counted.analysis, &fill).unwrap();
        }
        assert!(download::<u32>(gpu, &c[1]) == columns, "columns on {gpu:?}, {parts:?}");
        assert!(
            download::<u64>(gpu, &c[2]) == bytemuck::cast_slice::<f64, u64>(&values),
            "values on {gpu:?}, {parts:?}"
        );
    }
    counted.scratch_bytes
}

/// Checks a product on every card with both tunings, and that it reached the kernels that it is meant for.
fn check(a: &Matrix<f64>, b: &Matrix<f64>, d: Option<&Matrix<f64>>, kernels: &[&str]) {
    check_reach(a, b, Variation { d, ..Variation::default() }, kernels);
}

fn check_reach(a: &Matrix<f64>, b: &Matrix<f64>, variation: Variation, kernels: &[&str]) {
    let mut reached = BTreeSet::new();
    for gpu in gpus() {
        for tuning in [Tuning::default(), Tuning::shrunk()] {
            let gpu = gpu.with_tuning(tuning).profiled();
            check_varied(&gpu, a, b, variation, None);
            reached.extend(gpu.take_profile().iter().map(|timing| timing.name));
        }
    }
    assert!(kernels.iter().all(|kernel| reached.contains(kernel)), "only {reached:?} ran");
}

#[test]
fn short_rows_are_merged_around_those_of_other_methods() {
    let a = random((300, 300), |i| if i % 41 == 40 { 20 } else { i % 4 }, |rng, i| i + rng.usize(..24));
    check(&a, &a, None, &["merge_count", "merge_fill", "row_copy_fill"]);
}

#[test]
fn scattered_rows_are_ranked_by_digits_at_any_width() {
    let a = scattered((120, 150), skewed(70));
    for cols in [20_000, 2_000_000_000] {
        check(&a, &scattered((150, cols), skewed(25)), None, &["radix_count", "radix_fill"]);
    }
}

#[test]
fn clustered_rows_are_marked_from_packed_words() {
    let a = random((90, 40), |i| 5 + i % 30, |rng, _| rng.usize(..));
    let b = random((40, 300_000), |k| 20 + 3 * k, |rng, k| rng.usize(..3) * 70_000 + k + rng.usize(..60));
    check(&a, &b, None, &["pack", "bitmap_count", "bitmap_fill"]);
}

#[test]
fn matrices_narrower_than_a_block_are_filled() {
    for cols in [1, 33, 324] {
        check(&scattered((40, 90), skewed(80)), &scattered((90, cols), skewed(200)), None, &["bitmap_fill"]);
    }
}

#[test]
fn long_rows_take_several_slices_windows_and_parts() {
    let a = scattered((5, 400), |i| [700, 0, 30, 90, 2][i]);
    for cols in [9_000, 400_000, 30_000_000] {
        check(&a, &scattered((400, cols), skewed(700)), None, &["bitmap_fill"]);
    }
}

#[test]
fn rows_past_the_run_length_add_their_runs_in_order() {
    let a = Matrix::from_triplets(2, 17_000, (0..25_192).map(|k| (k / 17_000, k % 17_000, 1.0 / (k + 1) as f64)));
    check(&a, &scattered((17_000, 5), |k| k % 3), None, &["count_runs", "add_runs"]);
    check(&a, &scattered((17_000, 50_000), |k| k % 3), None, &["bitmap_count"]);
    let [d, mask] = [3, 60].map(|len| scattered((2, 90), |_| len));
    let variation = Variation { d: Some(&d), exclude: Some(&mask), ..Variation::default() };
    check_reach(&a, &scattered((17_000, 90), |k| usize::from(k % 150 == 0)), variation, &["count_runs"]);
}

#[test]
fn a_hub_of_a_wide_product_is_cut_into_runs_under_any_epilogue() {
    let lens = [5, 20_000, 0, 17_000];
    let a = Matrix::from_triplets(
        4,
        20_000,
        (0..4).flat_map(|i| (0..lens[i]).map(move |k| (i, k, 1.0 / (i + k + 1) as f64))),
    );
    let draw = |rng: &mut fastrand::Rng, _| rng.usize(..3_000) * 1_000;
    let b = random((20_000, 3_000_000), |k| k % 3 / 2, draw);
    let [d, mask] = [200, 2_000].map(|len| random((4, 3_000_000), |_| len, draw));
    let (d, mask, plain) = (Some(&d), Some(&mask), Variation::default());
    for variation in
        [plain, Variation { d, exclude: mask, ..plain }, Variation { d, mask, semiring: Semiring::MinPlus, ..plain }]
    {
        check_reach(&a, &b, variation, &["add_run"]);
    }
}

#[test]
fn many_short_segments_are_bucketed_by_the_owners_of_their_sums() {
    let a = scattered((3, 4_000), |i| [3_500, 40, 0][i]);
    // Every segment reaches column 7, whose owner then adds long stretches alone.
    let b = random((4_000, 600), |k| 1 + k % 4, |rng, _| if rng.bool() { 7 } else { rng.usize(..) });
    for gpu in gpus() {
        let most_shared = |short_segment| {
            let mut tuning = Tuning::shrunk();
            tuning.product.short_segment = short_segment;
            let gpu = gpu.with_tuning(tuning).profiled();
            check_on(&gpu, &a, &b, None, None);
            gpu.take_profile().iter().filter(|timing| timing.name == "bitmap_fill").map(|timing| timing.shared).max()
        };
        assert!(most_shared(16) > most_shared(0), "no block has the memory for buckets");
    }
    check(&a, &b, None, &["bitmap_fill"]);
}

#[test]
fn a_small_narrow_product_is_not_binned() {
    let a = scattered((30, 30), |i| i % 7);
    for gpu in gpus().into_iter().map(|gpu| gpu.profiled()) {
        check_on(&gpu, &a, &a, Some(&a), Some(1 << 20));
        check_on(&gpu, &a, &a, None, None);
        assert!(gpu.take_profile().iter().all(|timing| timing.name != "bin_rows"));
    }
}

#[test]
fn an_addend_joins_the_pattern_in_every_method() {
    let (a, b) = (scattered((101, 80), skewed(120)), scattered((80, 15_000), skewed(150)));
    let d = scattered((101, 15_000), |i| skewed(400)(i + 50));
    check(&a, &b, Some(&d), &["merge_fill", "radix_fill", "bitmap_fill", "add_addend"]);
}

#[test]
fn neighbouring_rows_with_equal_columns_are_grouped() {
    let points = scattered((30, 50), |i| 2 + i % 20);
    let unknowns = |point: usize| [3, 1, 2, 6, 4][point % 5];
    let rows: Vec<_> = (0..30).flat_map(|point| std::iter::repeat_n(&points.rows[point], unknowns(point))).collect();
    let entries = rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |(&k, &x)| (i, k, x + i as f64)));
    let a = Matrix::from_triplets(rows.len(), 50, entries);
    for cols in [700, 200_000] {
        check(&a, &scattered((50, cols), |k| 13 + 4 * k), None, &["pack", "bitmap_fill"]);
    }
}

#[test]
fn rows_that_shift_along_with_their_segments_are_grouped() {
    // Groups break at the edges, and around the rows that have another entry.
    let band = |cols: usize, steps: &[usize], gap: usize| {
        let row = |i: usize| steps.iter().map(move |step| i + step).chain(i.is_multiple_of(gap).then_some(cols - 1));
        let entries =
            (0..200).flat_map(|i| row(i).filter(|&j| j < cols).map(move |j| (i, j, (i * 7 + j) as f64 / 9.0)));
        Matrix::from_triplets(200, cols, entries)
    };
    let a = band(200, &[0, 1, 2, 9, 10, 30], 43);
    for stretch in [1, 17, 4000] {
        let steps: Vec<_> = (0..20).map(|step| step * step * stretch).collect();
        check(&a, &band(400 * stretch + 100, &steps, 71), None, &["pack", "bitmap_fill"]);
    }
}

#[test]
fn masks_filter_bitmaps_and_few_places_take_dot_products() {
    let a = scattered((60, 80), skewed(120));
    for (cols, stretch) in [(300, 1), (300_000, 1000)] {
        let draw = |rng: &mut fastrand::Rng, _| rng.usize(..300) * stretch + rng.usize(..2);
        let b = random((80, cols), skewed(150), draw);
        let [d, mask, exclude] = [11, 30, 50].map(|turn| random((60, cols), |i| skewed(300)(i + turn), draw));
        let (d, mask, exclude) = (Some(&d), Some(&mask), Some(&exclude));
        check_reach(&a, &b, Variation { d, mask, exclude, ..Variation::default() }, &["dots", "bitmap_fill"]);
        check_reach(&a, &b, Variation { d, exclude, ..Variation::default() }, &["bitmap_fill"]);
    }
}

#[test]
fn a_dot_product_past_the_run_length_adds_its_runs_in_order() {
    let a = Matrix::from_triplets(1, 9_000, (0..9_000).map(|k| (0, k, 1.0 / (k + 1) as f64)));
    let (b, mask) = (scattered((9_000, 12), |_| 14), Matrix::from_triplets(1, 12, [(0, 7, 0.0)]));
    check_reach(&a, &b, Variation { mask: Some(&mask), ..Variation::default() }, &["dots"]);
}

#[test]
fn a_selection_goes_band_by_band_and_breaks_ties_by_column() {
    let (a, b) = (scattered((40, 80), skewed(60)), scattered((80, 3_000), skewed(400)));
    let d = scattered((40, 3_000), |i| i % 5);
    for (above, top_k) in [(None, Some(3)), (Some(0.1), None), (Some(-0.2), Some(300))] {
        for semiring in [Semiring::MinPlus, Semiring::PlusPair] {
            let variation =
                Variation { d: Some(&d), semiring, selection: Selection { above, top_k }, ..Variation::default() };
            check_reach(&a, &b, variation, &["find_cutoffs", "copy_kept"]);
        }
    }
}

#[test]
fn a_band_that_the_card_has_no_room_for_is_halved() {
    let (a, b) = (scattered((40, 80), skewed(60)), scattered((80, 3_000), skewed(400)));
    let variation = Variation { selection: Selection { above: None, top_k: Some(3) }, ..Variation::default() };
    for gpu in gpus().into_iter().map(|gpu| gpu.profiled()) {
        // A, B and C take three allocations each, and the count of products one.
        rowfold_testkit::with_failing_allocation(10, || check_varied(&gpu, &a, &b, variation, None));
        assert_eq!(gpu.take_profile().iter().filter(|timing| timing.name == "find_cutoffs").count(), 2);
    }
}
