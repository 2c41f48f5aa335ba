use crate::testing::{download, gpus, upload};
use crate::{Gpu, Tuning};
use rowfold_core::backend::{Buffer, IndexArray, Inspection, Memory, Patterns, find_fault};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};
use rowfold_core::reference::Matrix;
use rowfold_core::{Complex64, Error, IndexBase, IndexType, Result, Value, ValueType, with_value_type};

const OPS: [Op; 3] = [Op::Plain, Op::Transpose, Op::ConjugateTranspose];

/// A pattern on the host, as stored.
#[derive(Clone, Debug)]
struct Stored {
    cols: usize,
    base: IndexBase,
    offsets: Vec<i64>,
    columns: Vec<i64>,
}

impl Stored {
    fn of(cols: usize, base: IndexBase, rows: &[Vec<usize>]) -> Self {
        let stored = |index: usize| (index + base.get()) as i64;
        let mut offsets = vec![stored(0)];
        rows.iter().for_each(|row| offsets.push(offsets[offsets.len() - 1] + row.len() as i64));
        Self { cols, base, offsets, columns: rows.iter().flatten().map(|&column| stored(column)).collect() }
    }

    /// Mostly short rows, with runs of empty ones and a few that span several tiles.
    fn random(seed: u64, rows: usize, cols: usize, canonical: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut row = |row: usize| {
            let most = [5, 5, 0, 20][row / 40 % 4] + if row % 97 == 3 { 900 } else { 0 };
            let mut columns: Vec<_> = (0..random.usize(most / 4..=most)).map(|_| random.usize(..cols)).collect();
            if canonical {
                columns.sort_unstable();
                columns.dedup();
            } else {
                columns.extend_from_within(..columns.len() / 3);
            }
            columns
        };
        Self::of(
            cols,
            [IndexBase::Zero, IndexBase::One][seed as usize % 2],
            &(0..rows).map(&mut row).collect::<Vec<_>>(),
        )
    }

    fn upload(&self, gpu: &Gpu, index_type: IndexType) -> (RawPattern, [Buffer; 2]) {
        let offsets = upload_indices(gpu, &self.offsets, index_type.offset_bytes());
        let columns = upload_indices(gpu, &self.columns, index_type.column_bytes());
        let (rows, cols, entries, base) = (self.offsets.len() - 1, self.cols, self.columns.len(), self.base);
        let pattern = RawPattern {
            rows,
            cols,
            entries,
            index_type,
            base,
            offsets: offsets.address(),
            columns: columns.address(),
        };
        (pattern, [offsets, columns])
    }

    /// Also checks the outcome against the plain definitions.
    fn inspect(&self, gpu: &Gpu, index_type: IndexType) -> Result<Inspection> {
        let (pattern, _arrays) = self.upload(gpu, index_type);
        // SAFETY: the arrays have the stated lengths.
        let outcome = unsafe { gpu.inspect(&[("A", pattern)]) }.map(|inspections| inspections[0]);
        let expected = match find_fault(&pattern, &self.offsets, &self.columns) {
            Some(fault) => Err(Error::Pattern { operand: "A", fault }),
            None => Ok(self.offsets.windows(2).all(|ends| {
                let [start, end] = [ends[0], ends[1]].map(|offset| offset as usize - self.base.get());
                self.columns[start..end].is_sorted_by(|left, right| left < right)
            })),
        };
        assert_eq!(outcome.clone().map(|inspection| inspection.canonical), expected, "{gpu:?}");
        outcome
    }
}

fn upload_indices(gpu: &Gpu, indices: &[i64], width: usize) -> Buffer {
    let narrow: Vec<_> = indices.iter().map(|&index| index as i32).collect();
    if width == 8 { upload(gpu, indices) } else { upload(gpu, &narrow) }
}

fn download_indices(gpu: &Gpu, buffer: &Buffer, width: usize) -> Vec<i64> {
    if width == 8 { download(gpu, buffer) } else { download::<i32>(gpu, buffer).into_iter().map(i64::from).collect() }
}

fn shrunk_gpus() -> impl Iterator<Item = Gpu> {
    gpus().into_iter().map(|gpu| gpu.with_tuning(Tuning::shrunk()))
}

/// Every pair under `ROWFOLD_TEST_ALL`, and otherwise each type once.
fn type_pairs() -> Vec<(IndexType, ValueType)> {
    let pairs = (0..12).map(|i| (IndexType::ALL[i % 3], ValueType::ALL[i % 4]));
    pairs.take(if rowfold_testkit::run_all() { 12 } else { 4 }).collect()
}

/// Compares a copy, and the values that its map gathers, with the reference.
fn check_canonicalize<T: Value>(
    gpu: &Gpu,
    stored: &Stored,
    index_type: IndexType,
    op: Op,
    canonical: bool,
    keep_map: bool,
) {
    let mut random = fastrand::Rng::with_seed(7);
    // Imaginary parts often cancel, so that the sign of a zero sum is tested too.
    let value = |_| T::from_complex64(Complex64::new(random.f64() - 0.5, random.i8(-1..=1).into()));
    let values: Vec<T> = stored.columns.iter().map(value).collect();
    let expected = Matrix::from_csr(stored.cols, stored.base, &stored.offsets, &stored.columns, &values).apply(op);
    let expected_rows: Vec<_> = expected.rows.iter().map(|row| row.keys().copied().collect()).collect();
    let expected_pattern = Stored::of(expected.cols, stored.base, &expected_rows);
    let expected_values: Vec<T> = expected.triplets().map(|(_, _, value)| value).collect();
    let case = format!("{gpu:?} {index_type:?} {:?} {op:?} {}×{}", T::TYPE, stored.offsets.len() - 1, stored.cols);
    let check_values = |buffer| {
        let bytes: &[u8] = bytemuck::cast_slice(&expected_values);
        assert!(download::<u8>(gpu, buffer) == bytes, "values of {case}");
    };

    let ((pattern, _arrays), values) = (stored.upload(gpu, index_type), upload(gpu, &values));
    let matrix = RawCsr { pattern, value_type: T::TYPE, values: values.address() };
    gpu.reset_usage();
    // SAFETY: the pattern is valid, and canonical where that is claimed.
    let copy = unsafe { gpu.canonicalize(&matrix, op, canonical, keep_map) }.unwrap();
    assert_eq!(gpu.usage().waits, usize::from(!canonical), "{case}");
    assert_eq!((copy.entries, copy.map.is_some()), (expected_values.len(), keep_map), "{case}");
    assert!(download_indices(gpu, &copy.offsets, index_type.offset_bytes()) == expected_pattern.offsets, "{case}");
    assert!(download_indices(gpu, &copy.columns, index_type.column_bytes()) == expected_pattern.columns, "{case}");
    check_values(copy.values.as_ref().unwrap());
    let again = gpu.allocate(size_of_val(&expected_values[..])).unwrap();
    if let Some(map) = &copy.map {
        gpu.reset_usage();
        // SAFETY: the map is this matrix's, and there is room for its entries.
        unsafe { gpu.gather_values(map, &matrix, op, again.address()) }.unwrap();
        assert_eq!((gpu.usage().allocations, gpu.usage().waits), (0, 0));
        check_values(&again);
    }
}

#[test]
fn a_descent_counts_only_within_a_row() {
    for gpu in shrunk_gpus() {
        let canonical =
            |rows: &[Vec<usize>]| Stored::of(4, IndexBase::One, rows).inspect(&gpu, IndexType::I32).unwrap().canonical;
        assert!(canonical(&[]) && canonical(&[vec![], vec![]]));
        assert!(canonical(&[vec![], vec![1, 3], vec![], vec![], vec![3], vec![0, 2], vec![]]));
        assert!(!canonical(&[vec![0], vec![], vec![2, 1]]) && !canonical(&[vec![2, 2], vec![3]]));
    }
}

#[test]
fn any_change_to_a_pattern_gives_the_reference_outcome_or_another_fingerprint() {
    for (gpu, index_type) in shrunk_gpus().flat_map(|gpu| IndexType::ALL.map(|index_type| (gpu.clone(), index_type))) {
        let sound = Stored::random(index_type as u64, 300, 500, true);
        let original = sound.inspect(&gpu, index_type).unwrap();
        assert_eq!(sound.inspect(&gpu.with_tuning(Tuning::default()), index_type), Ok(original));
        let mut random = fastrand::Rng::with_seed(1);
        for trial in 0..60 {
            let mut changed = sound.clone();
            let array = if trial % 2 == 0 { &mut changed.offsets } else { &mut changed.columns };
            let place = [0, array.len() - 1, random.usize(..array.len())][trial / 2 % 3];
            let far = if index_type == IndexType::I64 { 1 << 32 } else { 1 << 30 };
            array[place] += [1, -1, 500, -far, far][trial / 6 % 5];
            if let Ok(inspection) = changed.inspect(&gpu, index_type) {
                assert_ne!(inspection.fingerprint, original.fingerprint);
            }
        }
    }
}

#[test]
fn several_patterns_share_one_wait_and_the_first_malformed_one_is_named() {
    for gpu in shrunk_gpus() {
        let [good, bad] =
            [1, 2].map(|column| Stored::of(2, IndexBase::Zero, &[vec![column]]).upload(&gpu, IndexType::I32));
        // SAFETY: the arrays have the stated lengths.
        let (both, error) = unsafe {
            let both = (gpu.inspect(&[("A", good.0), ("B", good.0)]).unwrap().len(), gpu.usage().waits);
            (both, gpu.inspect(&[("A", good.0), ("B", bad.0), ("D", bad.0)]).unwrap_err())
        };
        assert_eq!(both, (2, 1));
        assert_eq!(error.to_string(), "B: row 0 stores column 2, but there are 2 columns, numbered from 0");
    }
}

#[test]
fn copies_match_the_reference_for_every_shape_and_operation() {
    let shapes = [(0, 0), (0, 5), (1, 1), (5, 7), (200, 16), (130, 257), (300, 5000)];
    for gpu in shrunk_gpus() {
        for (seed, (index_type, value_type)) in type_pairs().into_iter().enumerate() {
            for (i, ((rows, cols), canonical)) in
                shapes.into_iter().flat_map(|shape| [(shape, true), (shape, false)]).enumerate()
            {
                let stored = Stored::random((seed + i / 2) as u64, rows, cols, canonical);
                let (op, keep_map) = (OPS[(seed + i) % 3], seed % 2 == 0);
                with_value_type!(value_type, T => check_canonicalize::<T>(&gpu, &stored, index_type, op, canonical, keep_map));
            }
        }
    }
}

#[test]
fn copies_match_the_reference_with_the_widest_digits_and_tiles() {
    for gpu in gpus() {
        let stored = Stored::random(1, 3000, 1000, true);
        check_canonicalize::<f64>(&gpu, &stored, IndexType::I32, Op::Transpose, true, false);
        check_canonicalize::<Complex64>(&gpu, &stored, IndexType::I64, Op::ConjugateTranspose, true, true);
    }
}

#[test]
fn a_transpose_is_right_on_either_side_of_the_longest_column_that_the_counting_sort_takes() {
    for gpu in shrunk_gpus() {
        let longest = gpu.tuning().transpose.counted_column;
        for (len, index_type) in [longest, longest + 1].into_iter().flat_map(|len| IndexType::ALL.map(|t| (len, t))) {
            // Column 700 is in the last rows, so that it is found to be long only once all others are counted.
            let row =
                |i: usize| [i % 300, 300 + i * 7 % 400].into_iter().chain((i >= 2000 - len).then_some(700)).collect();
            let stored = Stored::of(1100, IndexBase::One, &(0..2000).map(row).collect::<Vec<_>>());
            check_canonicalize::<Complex64>(&gpu, &stored, index_type, Op::ConjugateTranspose, true, true);
        }
    }
}

#[test]
fn sorting_rows_takes_no_memory_for_the_width() {
    for gpu in shrunk_gpus() {
        for (index_type, cols) in [(IndexType::I32, i32::MAX as usize), (IndexType::I64, i64::MAX as usize)] {
            let stored =
                Stored::of(cols, IndexBase::One, &[vec![cols - 1, 0, cols / 2, 0], vec![], vec![7, cols - 2, 5]]);
            check_canonicalize::<f32>(&gpu, &stored, index_type, Op::Plain, false, false);
            assert!(gpu.usage().peak_bytes < 1 << 16);
        }
    }
}

#[test]
fn a_pattern_alone_is_copied_and_each_failed_allocation_is_an_error_that_leaks_nothing() {
    for gpu in shrunk_gpus() {
        let (pattern, _arrays) = Stored::of(3, IndexBase::Zero, &[vec![2, 0, 2], vec![0]]).upload(&gpu, IndexType::I32);
        let matrix = RawCsr { pattern, value_type: ValueType::F64, values: Address::NULL };
        let live = gpu.usage().live_bytes;
        let attempt = |after| {
            // SAFETY: the pattern is valid.
            let transpose = || unsafe { gpu.canonicalize(&matrix, Op::Transpose, false, false) };
            let outcome = rowfold_testkit::with_failing_allocation(after, transpose);
            if let Err(error) = &outcome {
                assert!(matches!(error, Error::OutOfMemory { .. }) && gpu.usage().live_bytes == live);
            }
            outcome.ok()
        };
        let copy = (0..).find_map(attempt).unwrap();
        assert_eq!(download::<i32>(&gpu, &copy.offsets), [0, 2, 2, 3]);
        assert_eq!(download::<i32>(&gpu, &copy.columns), [0, 1, 0]);
        assert!(copy.values.is_none() && copy.map.is_none());
    }
}

#[test]
fn indices_change_width_and_base_apart_or_in_place() {
    let indices: Vec<i64> = (-1..2000).collect();
    for gpu in shrunk_gpus() {
        for (from_width, to_width) in [(4, 8), (8, 4), (4, 4), (8, 8)] {
            let (from, to) =
                (upload_indices(&gpu, &indices, from_width), gpu.allocate(indices.len() * to_width).unwrap());
            let source = IndexArray { address: from.address(), width: from_width };
            let target = IndexArray { address: to.address(), width: to_width };
            // SAFETY: both arrays have that many elements.
            unsafe {
                gpu.convert_indices(target, source, indices.len(), 3).unwrap();
                gpu.convert_indices(target, target, indices.len(), -1).unwrap();
            }
            assert_eq!(download_indices(&gpu, &to, to_width), (1..2002).collect::<Vec<_>>());
        }
    }
}
