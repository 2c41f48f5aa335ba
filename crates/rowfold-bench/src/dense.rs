//! Counts and conversions of dense f32 matrices, 5% nonzero, beside the time to read them once.

use crate::check::{self, Agreement, Host};
use crate::options::Options;
use crate::suite::{Case, Stored};
use crate::timing::{self, Measurement};
use anyhow::{Context, Result};
use rowfold::raw::{Address, DenseCall, IndexArray, RawCsr, Total};
use rowfold::{Csr, CsrView, Dense, DenseView, Device, Op, Order, nonzeros};
use serde::{Deserialize, Serialize};

/// The column for the time that no count can beat.
pub const ONE_READ: &str = "one read";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// The total alone.
    Total,
    /// A 32-bit count for each row on the device, and the total on the host.
    Rows,
    /// The same for each column.
    Columns,
    Csr,
}

/// One line of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub shape: (usize, usize),
    pub row_major: bool,
    pub task: Task,
}

/// The cases of the chosen suites whose names start with one of the chosen ones, if there are any.
pub fn cases(options: &Options, size: &str) -> Vec<Case> {
    let side = if size == "large" { 16384 } else { 8192 };
    let long = |short| side * side / short;
    let shapes = |suite: &String| match suite.as_str() {
        "main" => vec![(side, side), (long(64), 64), (64, long(64)), (1024, 1024)],
        "shapes" => vec![(side - 1, side + 1), (long(3), 3), (3, long(3)), (long(65), 65), (65, long(65))],
        _ => vec![],
    };
    let mut cases = Vec::new();
    for shape @ (rows, cols) in options.suites.iter().flat_map(shapes) {
        for (row_major, order) in [(false, "colmajor"), (true, "rowmajor")] {
            for task in [Task::Total, Task::Rows, Task::Columns, Task::Csr] {
                let name = format!("{rows}x{cols}-{order}-{task:?}").to_lowercase();
                let dense = Some(Spec { shape, row_major, task });
                cases.push(Case { name, dense, ..Case::default() });
            }
        }
    }
    cases.retain(|case| options.cases.is_empty() || options.cases.iter().any(|start| case.name.starts_with(start)));
    cases
}

/// Elements on a device, which every case views in its own shape, and the right answer for one case.
pub struct Work {
    elements: Dense<f32>,
    /// The position and value of each nonzero, ascending.
    nonzeros: Vec<(usize, f32)>,
    pub spec: Spec,
    /// The matrix as it is compressed or counted: transposed for a count by column.
    expected: Csr<f32>,
    pub runs: usize,
}

impl Work {
    /// Takes over what it can from an `earlier` case.
    pub fn load(earlier: Option<Self>, device: &Device, case: &Case, runs: usize) -> Result<Self> {
        let spec @ Spec { shape: (rows, cols), .. } = case.dense.context("the case is not a dense one")?;
        let (elements, nonzeros) = match earlier {
            Some(earlier) if earlier.spec == spec => return Ok(earlier),
            Some(earlier) if earlier.elements.shape().1 >= rows * cols => (earlier.elements, earlier.nonzeros),
            _ => generate(device, rows * cols)?,
        };
        let (lines, len) = if spec.row_major { (rows, cols) } else { (cols, rows) };
        let inside = &nonzeros[..nonzeros.partition_point(|&(at, _)| at < rows * cols)];
        let mut offsets = vec![0; lines + 1];
        inside.iter().for_each(|(at, _)| offsets[at / len + 1] += 1);
        (0..lines).for_each(|line| offsets[line + 1] += offsets[line]);
        let (columns, values) = inside.iter().map(|&(at, value)| ((at % len) as i32, f64::from(value))).unzip();
        let mut stored = Stored { cols: len, offsets, columns, values };
        if spec.task != Task::Total && spec.row_major == (spec.task == Task::Columns) {
            stored = stored.transposed();
        }
        let values = stored.values.iter().map(|&value| value as f32).collect();
        let expected = Csr::new((stored.rows(), stored.cols), stored.offsets, stored.columns, values)?;
        Ok(Self { elements, nonzeros, spec, expected, runs })
    }

    pub fn address(&self) -> Address {
        self.elements.raw().address
    }

    /// The counts that the task writes.
    pub fn count_len(&self) -> usize {
        self.expected.rows()
    }

    /// Times Rowfold on `device`, which is the elements' with any tuning, and checks the last result.
    pub fn measure(&self, device: &Device) -> Result<Measurement> {
        let Spec { shape, row_major, task } = self.spec;
        let (order, leading) = if row_major { (Order::RowMajor, shape.1) } else { (Order::ColumnMajor, shape.0) };
        // SAFETY: the elements are owned here, on this device, and are at least as many as the shape has.
        let matrix = unsafe { DenseView::<f32>::from_device(device, shape, order, leading, self.address().pointer()) }?;
        if task == Task::Csr {
            let convert = || Ok(nonzeros(matrix).to_csr().and_then(|c| device.synchronize().map(|()| c))?);
            let (ms, c) = timing::median(self.runs, convert)?;
            // SAFETY: the result is on the device, and is owned here. The next variant may be handed its memory.
            let measurement = unsafe { self.check_matrix(ms, device, &c.raw()) };
            // SAFETY: as above.
            unsafe { check::spoil(device.backend(), &c.raw()) }?;
            return measurement;
        }
        let call = DenseCall::new(device, if task == Task::Columns { matrix.t() } else { matrix }.raw());
        let buffer = Dense::new((1, self.count_len()), Order::RowMajor, vec![f32::NAN; self.count_len()])?;
        let buffer = buffer.into_device(device)?;
        let counts = (task != Task::Total).then_some(IndexArray { address: buffer.raw().address, width: 4 });
        // SAFETY: the matrix is borrowed, and the buffer has 32 bits for each count.
        let (ms, total) = timing::median(self.runs, || Ok(unsafe { call.count(counts, Total::Host) }?))?;
        // SAFETY: as above.
        unsafe { self.check_counts(ms, device, buffer.raw().address, total.unwrap_or_default() as usize) }
    }

    /// Checks a result whose rows may be in any order, as cuSPARSE leaves them.
    ///
    /// # Safety
    /// As for [`Self::check_matrix`].
    #[cfg_attr(not(any(test, feature = "gpu")), expect(dead_code, reason = "only cuSPARSE leaves rows unsorted"))]
    pub unsafe fn check_unsorted(&self, ms: f64, device: &Device, c: &RawCsr) -> Result<Measurement> {
        let RawCsr { pattern, values, .. } = c;
        let (offsets, columns) = (pattern.offsets.pointer::<i32>(), pattern.columns.pointer::<i32>());
        let arrays = (offsets.cast_const(), columns.cast_const(), values.pointer::<f32>().cast_const());
        let shape = (pattern.rows, pattern.cols);
        // SAFETY: the caller vouches for `c`.
        let view = unsafe { CsrView::from_device(device, shape, pattern.base, pattern.entries, arrays) }?;
        let sorted = view.op(Op::Plain).to_csr()?;
        // SAFETY: the copy is owned here, on the same device and with the same types.
        unsafe { self.check_matrix(ms, device, &sorted.raw()) }
    }

    /// # Safety
    /// `c` is on `device`, with f32 values and 32-bit indices.
    unsafe fn check_matrix(&self, ms: f64, device: &Device, c: &RawCsr) -> Result<Measurement> {
        // SAFETY: the expected matrix is owned here, on the host, and the caller vouches for `c`.
        let wrong = unsafe { check::compare(device.backend(), c, Host::new(self.expected.raw()), Agreement::Bits) }?;
        Ok(Measurement { ms, entries: c.pattern.entries, wrong, ..Measurement::default() })
    }

    /// # Safety
    /// `counts` is [`Self::count_len`] 32-bit integers on `device`.
    pub unsafe fn check_counts(&self, ms: f64, device: &Device, counts: Address, total: usize) -> Result<Measurement> {
        let mut found = vec![0i32; if self.spec.task == Task::Total { 0 } else { self.count_len() }];
        // SAFETY: the vector is no longer than the counts.
        unsafe { device.backend().download(found.as_mut_ptr().cast(), counts, size_of_val(&found[..])) }?;
        let (entries, expected) = (self.expected.entries(), self.expected.offsets()?.windows(2));
        let wrong = match found.iter().zip(expected).position(|(&count, ends)| count != ends[1] - ends[0]) {
            Some(line) => Some(format!("count {line} is wrongly {}", found[line])),
            None => (total != entries).then(|| format!("the total is {total}, not {entries}")),
        };
        Ok(Measurement { ms, entries: total, wrong, ..Measurement::default() })
    }

    /// Times a pass that only reads the matrix, on the card that holds it.
    #[cfg(feature = "gpu")]
    pub fn measure_one_read(&self) -> Result<Measurement> {
        let (device, bytes) = (self.elements.device(), 4 * self.spec.shape.0 * self.spec.shape.1);
        let (gpu, found) = (device.as_gpu().context("the matrix is not on a card")?, device.backend().allocate(4)?);
        // SAFETY: both arrays are owned here, on this card, and aligned as every allocation is.
        let read = || unsafe { gpu.read_once(self.address(), bytes, found.address()) };
        let (ms, ()) = timing::median(self.runs, || Ok(read().and_then(|()| device.synchronize())?))?;
        Ok(Measurement { ms, is_floor: true, ..Measurement::default() })
    }
}

type Generated = (Dense<f32>, Vec<(usize, f32)>);

/// `len` elements, of which each is nonzero with a chance of one in twenty, and those nonzeros.
fn generate(device: &Device, len: usize) -> Result<Generated> {
    let (mut rng, mut nonzeros) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut element = |at| {
        let value = if rng.u32(..20) == 0 { 0.5 + rng.f32() } else { 0.0 };
        nonzeros.extend((value != 0.0).then_some((at, value)));
        value
    };
    let elements = Dense::new((1, len), Order::RowMajor, (0..len).map(&mut element).collect())?;
    Ok((elements.to(device)?, nonzeros))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_rows_may_be_in_any_order_but_must_hold_the_right_entries() {
        let cpu = Device::cpu();
        let row =
            |columns: [i32; 2], values: [f32; 2]| Csr::<f32>::new((1, 3), vec![0, 2], columns.into(), values.into());
        let work = Work {
            elements: Dense::new((1, 3), Order::RowMajor, vec![1.0, 0.0, 2.0]).unwrap(),
            nonzeros: vec![(0, 1.0), (2, 2.0)],
            spec: Spec { shape: (1, 3), row_major: true, task: Task::Csr },
            expected: row([0, 2], [1.0, 2.0]).unwrap(),
            runs: 1,
        };
        // SAFETY: the matrix is on the CPU, and has the right types.
        let fault = |c: Csr<f32>| unsafe { work.check_unsorted(1.0, &cpu, &c.raw()) }.unwrap().wrong;
        assert_eq!(fault(row([2, 0], [2.0, 1.0]).unwrap()), None);
        assert!(fault(row([2, 0], [1.0, 2.0]).unwrap()).is_some());
        assert!(fault(row([1, 0], [2.0, 1.0]).unwrap()).is_some());
    }
}
