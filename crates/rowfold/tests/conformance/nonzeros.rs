//! Counts and conversions of dense matrices.

use crate::support::{Array, arrays, message, run_all, targets, targets_where};
use fastrand::Rng;
use rowfold::raw::{Address, DenseCall, IndexArray, RawDense, SparseEntries, SparseLayout, Total};
use rowfold::reference::{self, Matrix};
use rowfold::{
    Complex32, Complex64, Dense, DenseView, Device, Element, ElementType, Error, Index, IndexBase, IndexType, Offset,
    Order, Value, nonzeros,
};

/// A matrix in memory that is NaN wherever the matrix is not, and that ends with its last element.
struct Sample<T> {
    expected: Matrix<T>,
    words: Array<u32>,
    raw: RawDense,
}

impl<T: Value> Sample<T> {
    /// `shift` real parts come before the lowest element. `density(row)` is the share of a row that is nonzero.
    fn new(
        device: &Device,
        (rows, cols): (usize, usize),
        (row_stride, col_stride): (isize, isize),
        shift: usize,
        density: impl Fn(usize) -> f64,
    ) -> Self {
        let mut rng = Rng::with_seed((31 * rows + cols) as u64);
        let reaches = [(rows as isize - 1).max(0) * row_stride, (cols as isize - 1).max(0) * col_stride];
        let first: isize = reaches.iter().map(|&reach| -reach.min(0)).sum();
        let span = reaches.iter().map(|reach| reach.unsigned_abs()).sum::<usize>() + 1;
        let place = |i: usize, j: usize| (first + i as isize * row_stride + j as isize * col_stride) as usize;
        let mut elements = vec![T::from_complex64(f64::NAN.into()); span];
        for (i, j) in (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j))) {
            let is_nonzero = rng.f64() < density(i);
            elements[place(i, j)] = element(&mut rng, is_nonzero);
        }
        let expected = reference::nonzeros((rows, cols), |i, j| elements[place(i, j)]);
        let lead = shift * part_words::<T>();
        let words = Array::new(device, &[&vec![u32::MAX; lead], bytemuck::cast_slice(&elements)].concat());
        let address = words.buffer.address().plus(4 * lead + first as usize * size_of::<T>());
        let raw = RawDense { address, rows, cols, row_stride, col_stride, element_type: T::ELEMENT_TYPE };
        Self { expected, words, raw }
    }

    fn counts(&self) -> Vec<i64> {
        self.expected.rows.iter().map(|row| row.len() as i64).collect()
    }

    /// Counts, and converts with and without a survey.
    fn check<O: Offset<I>, I: Index>(&self, device: &Device, base: IndexBase, budget: Option<usize>) {
        let (call, what) = (DenseCall { device, matrix: self.raw, budget }, format!("{:?}", self.raw));
        let (rows, entries) = (self.raw.rows, self.expected.triplets().count());
        let (counts, total) = (Array::<I>::garbage(device, rows), Array::<I>::garbage(device, 1));
        // SAFETY: the sample owns the matrix, and the arrays have room.
        unsafe {
            assert_eq!(call.count(Some(integers(&counts)), Total::Device(integers(&total))), Ok(None));
            assert_eq!(call.count(None, Total::Host), Ok(Some(entries as u64)), "{what}");
        }
        assert!(counts.read().into_iter().map(Into::<i64>::into).eq(self.counts()), "counts of {what}");
        assert_eq!(total.read(), [I::from_usize(entries)], "{what}");

        for (has_offsets, is_analysis) in [(true, true), (false, true), (true, false)] {
            let (offsets, values) = (Array::<O>::garbage(device, rows + 1), Array::<T>::garbage(device, entries));
            let [row_indices, columns] = [(); 2].map(|()| Array::<I>::garbage(device, entries));
            let layout =
                SparseLayout { index_type: O::TYPE, base, offsets: has_offsets.then(|| offsets.buffer.address()) };
            let to = SparseEntries {
                rows: (!has_offsets).then(|| row_indices.buffer.address()),
                columns: columns.buffer.address(),
                values: values.buffer.address(),
            };
            // SAFETY: the sample owns the matrix, and the arrays have room for the count, which is checked first.
            unsafe {
                if is_analysis {
                    let analysis = call.analyze(&layout).unwrap();
                    assert_eq!(analysis.entries(), entries, "{what}");
                    assert!(analysis.scratch_bytes() <= budget.unwrap_or(usize::MAX));
                    analysis.fill(&to).unwrap();
                } else {
                    call.fill_counted(integers(&counts), &layout, &to).unwrap();
                }
            }
            let indices = |pick: fn((usize, usize, T)) -> usize| {
                self.expected.triplets().map(|entry| I::from_usize(pick(entry) + base.get())).collect::<Vec<_>>()
            };
            if has_offsets {
                let ends = self.expected.rows.iter().scan(base.get(), |end, row| {
                    *end += row.len();
                    Some(*end)
                });
                let expected = [base.get()].into_iter().chain(ends).map(O::from_usize);
                assert!(offsets.read().into_iter().eq(expected), "offsets of {what}");
            } else {
                assert!(row_indices.read() == indices(|entry| entry.0), "rows of {what}");
            }
            assert!(columns.read() == indices(|entry| entry.1), "columns of {what}");
            let expected: Vec<T> = self.expected.triplets().map(|entry| entry.2).collect();
            assert!(
                bytemuck::cast_slice::<T, u8>(&values.read()) == bytemuck::cast_slice::<T, u8>(&expected),
                "values of {what}"
            );
        }
    }
}

fn part_words<T: Value>() -> usize {
    size_of::<T>() / if T::TYPE.is_complex() { 8 } else { 4 }
}

/// A zero whose parts have either sign; or that with one more bit, which makes a subnormal or a power of two;
/// or a NaN with a payload.
fn element<T: Value>(rng: &mut Rng, is_nonzero: bool) -> T {
    let (part, mut value) = (32 * part_words::<T>(), T::ZERO);
    let words = bytemuck::cast_slice_mut::<T, u32>(std::slice::from_mut(&mut value));
    let parts = words.len() * 32 / part;
    let mut set = |bit: usize| words[bit / 32] |= 1 << (bit % 32);
    (0..parts).filter(|_| rng.bool()).for_each(|i| set(i * part + part - 1));
    if is_nonzero {
        let start = rng.usize(..parts) * part;
        set(start + rng.usize(..part - 1));
        if rng.u8(..8) == 0 {
            (2..=if part == 32 { 9 } else { 12 }).for_each(|bit| set(start + part - bit));
        }
    }
    value
}

fn integers<I: Index>(array: &Array<I>) -> IndexArray {
    IndexArray { address: array.buffer.address(), width: size_of::<I>() }
}

/// Mostly sparse, with a band of full rows that no survey keeps and a band of empty ones.
fn mixed(row: usize) -> f64 {
    match row % 200 {
        100..140 => 1.0,
        140..190 => 0.0,
        _ => 0.07,
    }
}

/// The strides of a row-major and of a column-major matrix, whose lines have `gap` elements between them.
fn both_orders((rows, cols): (usize, usize), gap: usize) -> [(isize, isize); 2] {
    [((cols + gap) as isize, 1), (1, (rows + gap) as isize)]
}

#[test]
fn a_small_matrix_is_right_by_eye() {
    for target in targets() {
        let values = vec![1.0, 0.0, 2.0, -0.0, 0.0, 0.0, 0.0, 1e-45, f32::INFINITY];
        let a = Dense::new((3, 3), Order::RowMajor, values).unwrap().to(&target.device).unwrap();
        let (found, tiny, inf) = (nonzeros(&a), 1e-45, f32::INFINITY);
        assert_eq!(found.count(), Ok(4));
        assert_eq!(found.count_by_row().unwrap(), [2, 0, 2]);
        assert_eq!(found.count_by_column().unwrap(), [1, 1, 2]);
        assert_eq!(arrays(&found.to_csr().unwrap()), (vec![0, 2, 2, 4], vec![0, 2, 1, 2], vec![1.0, 2.0, tiny, inf]));
        let by_column = found.base(IndexBase::One).to_csc().unwrap();
        assert_eq!(arrays(&by_column), (vec![1, 2, 3, 5], vec![1, 3, 1, 3], vec![1.0, tiny, 2.0, inf]));
        let listed = found.to_coo::<i32>().unwrap().to(&Device::cpu()).unwrap();
        assert_eq!(listed.arrays().unwrap(), (&[0, 0, 2, 2][..], &[0, 2, 1, 2][..], &[1.0, 2.0, tiny, inf][..]));
    }
}

#[test]
fn square_tall_and_wide_matrices_match_the_reference_in_both_orders() {
    for target in targets() {
        let mut shapes = vec![(212, 300), (2500, 3)];
        if !target.is_emulated || run_all() {
            shapes.extend([(3, 9001), (1, 40_000), (20_000, 1), (64, 4100), (4100, 64)]);
        }
        if !target.is_emulated {
            shapes.extend([(1500, 1500), (3, 700_001), (700_001, 3), (33_000, 64), (64, 33_000)]);
        }
        for shape in shapes {
            for strides in both_orders(shape, 0) {
                let sample = Sample::<f32>::new(&target.device, shape, strides, 0, mixed);
                sample.check::<i32, i32>(&target.device, IndexBase::Zero, None);
            }
        }
    }
}

#[test]
fn every_type_is_copied_bit_for_bit_at_any_alignment() {
    fn check<T: Value, O: Offset<I>, I: Index>(device: &Device, cases: &[(usize, usize, usize)]) {
        for &(order, gap, shift) in cases {
            let sample = Sample::<T>::new(device, (132, 72), both_orders((132, 72), gap)[order], shift, mixed);
            sample.check::<O, I>(device, IndexBase::One, None);
        }
    }
    let every: Vec<_> = (0..24).map(|i| (i % 2, i / 2 % 4, i / 8)).collect();
    for (turn, target) in targets().enumerate() {
        let all = !target.is_emulated || run_all();
        let some = |skip: usize| every.iter().copied().cycle().skip(7 * turn + skip).take(if all { 24 } else { 1 });
        check::<f32, i64, i64>(&target.device, &some(0).collect::<Vec<_>>());
        check::<f64, i64, i32>(&target.device, &some(5).collect::<Vec<_>>());
        check::<Complex32, i32, i32>(&target.device, &some(10).collect::<Vec<_>>());
        check::<Complex64, i64, i64>(&target.device, &some(15).collect::<Vec<_>>());
    }
}

#[test]
fn strides_may_be_wide_negative_or_zero() {
    for target in targets() {
        let all = [(-200, 3), (400, -2), (-2, -301), (0, 1), (1, 0), (0, 0), (-64, 1)];
        for &strides in &all[..if target.is_emulated && !run_all() { 2 } else { all.len() }] {
            let sample = Sample::<f32>::new(&target.device, (150, 64), strides, 0, mixed);
            sample.check::<i32, i32>(&target.device, IndexBase::Zero, None);
        }
    }
}

#[test]
fn empty_matrices_have_zero_counts_and_offsets_at_the_base() {
    for target in targets() {
        for shape in [(0, 0), (0, 4), (4, 0), (4, 4)] {
            let sample = Sample::<f32>::new(&target.device, shape, (4, 1), 0, |_| 0.0);
            let address = if sample.raw.is_empty() { Address::NULL } else { sample.raw.address };
            let sample = Sample { raw: RawDense { address, ..sample.raw }, ..sample };
            sample.check::<i32, i32>(&target.device, IndexBase::One, None);
        }
    }
}

#[test]
fn the_least_budget_gives_the_same_result_and_less_is_refused() {
    for target in targets() {
        let sample = Sample::<f32>::new(&target.device, (212, 300), (300, 1), 0, mixed);
        let call = DenseCall { budget: Some(0), ..DenseCall::new(&target.device, sample.raw) };
        let layout = SparseLayout { index_type: IndexType::I32, base: IndexBase::Zero, offsets: None };
        // SAFETY: the sample owns the matrix.
        let Err(Error::Budget { minimum, .. }) = (unsafe { call.analyze(&layout) }) else { panic!("no budget error") };
        sample.check::<i32, i32>(&target.device, IndexBase::Zero, Some(minimum));
    }
}

#[test]
fn wrong_counts_are_refused_before_any_entry_is_written() {
    for target in targets() {
        let (device, mut counts) = (&target.device, vec![300; 212]);
        let sample = Sample::<f32>::new(device, (212, 300), (300, 1), 0, |_| 1.0);
        counts[77] = -5;
        let (counts, offsets) = (Array::new(device, &counts), Array::<i32>::garbage(device, 213));
        let [columns, values] = [(); 2].map(|()| Array::<i32>::garbage(device, 211 * 300));
        let (untouched, offsets) = (columns.read(), Some(offsets.buffer.address()));
        let layout = SparseLayout { index_type: IndexType::I32, base: IndexBase::Zero, offsets };
        let to = SparseEntries { rows: None, columns: columns.buffer.address(), values: values.buffer.address() };
        // SAFETY: the arrays have room for the sum of the counts.
        let outcome =
            unsafe { DenseCall::new(device, sample.raw).fill_counted(integers::<i32>(&counts), &layout, &to) };
        let refusal = message(outcome.and_then(|()| device.synchronize()));
        assert!(refusal.ends_with("the count of row or column 77 is -5, but it has 300 nonzeros"), "{refusal}");
        assert!(columns.read() == untouched && values.read() == untouched);
    }
}

#[test]
fn a_fill_stays_within_the_count_when_the_matrix_has_changed() {
    for target in targets() {
        let device = &target.device;
        let mut sample = Sample::<f32>::new(device, (212, 300), (300, 1), 0, |_| 0.5);
        let layout = SparseLayout { index_type: IndexType::I32, base: IndexBase::Zero, offsets: None };
        // SAFETY: the sample owns the matrix.
        let analysis = unsafe { DenseCall::new(device, sample.raw).analyze(&layout) }.unwrap();
        sample.words.write(&[1; 212 * 300]);
        let [columns, values] = [(); 2].map(|()| Array::new(device, &[-1; 212 * 300]));
        let to = SparseEntries { rows: None, columns: columns.buffer.address(), values: values.buffer.address() };
        // SAFETY: the matrix still exists, and the arrays have more than enough room.
        unsafe { analysis.fill(&to) }.unwrap();
        assert!([columns, values].iter().all(|array| array.read()[analysis.entries()..].iter().all(|&x| x == -1)));
    }
}

#[test]
fn arguments_that_do_not_fit_are_named() {
    let a = DenseView::new((2, 2), Order::RowMajor, &[1.0f32; 4]).unwrap();
    let short = nonzeros(a).count_by_row_into(&mut vec![0i32; 1]);
    assert_eq!(message(short), "the array for the counts has room for 1, but the result needs 2");
    let mut offsets = vec![0i32; 3];
    let counted = nonzeros(a).count_into(&mut offsets).unwrap();
    let short = counted.fill(&mut vec![0i32; 4], &mut vec![0.0; 3]);
    assert_eq!(message(short), "the array for the values has room for 3, but the result needs 4");
    for target in targets().filter(|target| !target.device.is_cpu()) {
        let on_card = a.to(&target.device).unwrap();
        let elsewhere = nonzeros(&on_card).count_by_row_into(&mut vec![0i32; 2]);
        assert_eq!(message(elsewhere), format!("A is on {}, but the array for the counts is on cpu", target.device));
    }

    let device = Device::cpu();
    let counts = Array::<i32>::garbage(&device, 2);
    // SAFETY: each of these is refused before it is read.
    let count =
        |matrix| message(unsafe { DenseCall::new(&device, matrix).count(Some(integers(&counts)), Total::Host) });
    assert!(count(RawDense { element_type: ElementType::F16, ..a.raw() }).contains("has f16 elements"));
    assert!(count(RawDense { address: Address::NULL, ..a.raw() }).contains("null"));
    assert!(count(RawDense { cols: 1 << 31, col_stride: 0, ..a.raw() }).ends_with("use 64-bit counts"));
}

#[cfg(feature = "gpu")]
#[test]
fn a_card_waits_only_for_a_count_on_the_host_and_survives_any_failed_allocation() {
    for target in targets_where(|target| !target.device.is_cpu()) {
        let device = &target.device;
        let gpu = device.as_gpu().unwrap();
        let values = (0..212 * 300).map(|i| if i % 11 == 0 { i as f32 } else { 0.0 }).collect();
        let a = Dense::new((212, 300), Order::RowMajor, values).unwrap().to(device).unwrap();
        crate::resources::fail_each_allocation(gpu, || nonzeros(&a).to_csr());

        let (counts, total) = (Array::<i32>::garbage(device, 212), Array::<i32>::garbage(device, 1));
        let [columns, values] = [(); 2].map(|()| Array::<i32>::garbage(device, 5781));
        let layout = SparseLayout { index_type: IndexType::I32, base: IndexBase::Zero, offsets: None };
        let to = SparseEntries { rows: None, columns: columns.buffer.address(), values: values.buffer.address() };
        let call = DenseCall::new(device, a.raw());
        gpu.reset_usage();
        // SAFETY: the matrix is owned here, and the arrays have room for its nonzeros.
        unsafe {
            call.count(Some(integers(&counts)), Total::Device(integers(&total))).unwrap();
            call.fill_counted(integers(&counts), &layout, &to).unwrap();
        }
        assert_eq!((gpu.usage().waits, total.read()), (0, vec![5781]));
    }
}

/// Rows that overlap make a matrix of more than 2³² elements from little memory.
#[test]
#[cfg_attr(debug_assertions, ignore = "takes minutes without --release")]
fn huge_matrices_are_counted_in_64_bits_and_overflow_with_the_true_count() {
    const SIDE: usize = 65_600;
    for target in targets_where(|target| !target.is_emulated) {
        let (device, entries) = (&target.device, (SIDE * SIDE) as u64);
        let mut sample = Sample::<f32>::new(device, (1, 2 * SIDE - 1), (0, 1), 0, |_| 1.0);
        let call = DenseCall::new(device, RawDense { rows: SIDE, cols: SIDE, row_stride: 1, ..sample.raw });
        let (offsets, total) = (Array::<i32>::garbage(device, SIDE + 1), Array::<i32>::garbage(device, 1));
        let address = Some(offsets.buffer.address());
        let layout = SparseLayout { index_type: IndexType::I32, base: IndexBase::Zero, offsets: address };
        let overflow = Error::Overflow { entries, limit: i32::MAX as u64 };
        // SAFETY: the sample owns every element, and the arrays have room.
        unsafe {
            let counted = call.count(None, Total::Device(integers(&total)));
            assert_eq!(counted.and_then(|_| device.synchronize()), Err(overflow.clone()));
            assert_eq!(call.analyze(&layout).unwrap_err(), overflow);
        }
        assert_eq!(total.read(), [-1]);

        // One element of memory is the whole antidiagonal.
        sample.words.write(&(0..2 * SIDE - 1).map(|i| u32::from(i == SIDE - 1)).collect::<Vec<_>>());
        let [columns, values] = [(); 2].map(|()| Array::<i32>::garbage(device, SIDE));
        // SAFETY: as above, and the count is checked before the fill.
        unsafe {
            let analysis = call.analyze(&layout).unwrap();
            assert_eq!(analysis.entries(), SIDE);
            let to = SparseEntries { rows: None, columns: columns.buffer.address(), values: values.buffer.address() };
            analysis.fill(&to).unwrap();
        }
        assert!(
            offsets.read().into_iter().eq(0..=SIDE as i32) && columns.read().into_iter().eq((0..SIDE as i32).rev())
        );
    }
}
