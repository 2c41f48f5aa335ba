//! The nonzeros of a dense matrix, on addresses.

use crate::matrix::{Allocator, AnyCsr, AnyPattern, DataType, Indexing};
use crate::{Device, Error, Result};
use rowfold_core::RawDense;
use rowfold_core::backend::{Counted, IndexArray, SparseEntries, SparseLayout, Total, default_conversion_budget};

/// The nonzeros of a dense matrix with any strides, row by row. For counts by column or for CSC, pass
/// [`RawDense::transposed`].
///
/// | To | Use |
/// | --- | --- |
/// | count them, with or without a wait | [`Self::count`] |
/// | convert to CSR | [`Self::compress`] |
/// | convert to CSR or COO in memory of your own | [`Self::analyze`], then [`NonzerosAnalysis::fill`] |
/// | convert from earlier counts, with nothing else kept | [`Self::fill_counted`] |
///
/// # Safety
/// For every unsafe method: the matrix's elements are on the device, and stay there until the queued work has run.
/// So do the other arrays, which overlap neither it nor each other.
#[derive(Clone, Copy, Debug)]
pub struct DenseCall<'a> {
    /// Where the matrix is, and the work runs.
    pub device: &'a Device,
    /// The matrix, of one of the four value types.
    pub matrix: RawDense,
    /// The most scratch memory for [`Self::analyze`], in bytes, instead of the default.
    pub budget: Option<usize>,
}

/// What [`DenseCall::analyze`] leaves for its fills. Its memory is freed in the order of the queue that counted.
#[derive(Debug)]
pub struct NonzerosAnalysis {
    device: Device,
    counted: Counted,
}

impl<'a> DenseCall<'a> {
    /// With the default budget.
    pub fn new(device: &'a Device, matrix: RawDense) -> Self {
        Self { device, matrix, budget: None }
    }

    /// Writes each row's count to `counts`, if given. Waits and returns the total only for [`Total::Host`].
    ///
    /// # Safety
    /// See the type. `counts` has an element for each row.
    pub unsafe fn count(&self, counts: Option<IndexArray>, total: Total) -> Result<Option<u64>> {
        self.check_matrix()?;
        if let Total::Device(total) = total {
            check_integers("the total", total, 1)?;
        }
        let matrix = match counts {
            Some(counts) => self.check_counts(counts).map(|()| self.matrix)?,
            None => in_longest_rows(self.matrix),
        };
        // SAFETY: the types were just checked, and the caller vouches for the arrays.
        unsafe { self.device.backend().count_nonzeros(&matrix, counts, total) }
    }

    /// Counts the nonzeros for a conversion, writes the offsets if `layout` has a place for them, and waits.
    ///
    /// # Safety
    /// See the type. The offsets have room for one more than the rows.
    pub unsafe fn analyze(&self, layout: &SparseLayout) -> Result<NonzerosAnalysis> {
        self.check_layout(layout)?;
        let budget = self.budget.unwrap_or_else(|| default_conversion_budget(&self.matrix));
        // SAFETY: the types were just checked, and the caller vouches for the arrays.
        let counted = unsafe { self.device.backend().analyze_nonzeros(&self.matrix, layout, budget) }?;
        Ok(NonzerosAnalysis { device: self.device.clone(), counted })
    }

    /// The matrix in compressed rows, in arrays from `allocator`. Waits for the count.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn compress(&self, indexing: Indexing, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        let (device, matrix, base) = (self.device, self.matrix, indexing.base);
        let value_type = DataType::Float(matrix.element_type);
        indexing.widening(|index_type| {
            let (offset_type, column_type) = (DataType::of_offsets(index_type), DataType::of_columns(index_type));
            let mut layout = SparseLayout { index_type, base, offsets: None };
            self.check_layout(&layout)?;
            let mut offsets = allocator.offsets(device, matrix.rows + 1, offset_type)?;
            layout.offsets = Some(offsets.address_for(device, matrix.rows + 1, offset_type)?);
            // SAFETY: the caller vouches for the matrix. The other arrays have room, and the fill makes them canonical.
            unsafe {
                let analysis = self.analyze(&layout)?;
                let (mut columns, mut values) =
                    allocator.entries_that_fit(device, analysis.entries(), column_type, value_type)?;
                analysis.fill(&SparseEntries {
                    rows: None,
                    columns: columns.address_for(device, analysis.entries(), column_type)?,
                    values: values.address_for(device, analysis.entries(), value_type)?,
                })?;
                AnyCsr::new(AnyPattern::assume_canonical(device, matrix.cols, base, offsets.into(), columns)?, values)
            }
        })
    }

    /// Writes the offsets and the nonzeros to arrays that were sized from `counts`. Never waits.
    ///
    /// If a count is not its row's, no entry is written, and the error comes at once or from the next call that waits.
    ///
    /// # Safety
    /// As for [`Self::analyze`]. `counts` has an element for each row, and each array of `to` has room for their sum.
    pub unsafe fn fill_counted(&self, counts: IndexArray, layout: &SparseLayout, to: &SparseEntries) -> Result<()> {
        self.check_layout(layout)?;
        self.check_counts(counts)?;
        // SAFETY: the types were just checked, and the caller vouches for the arrays.
        unsafe { self.device.backend().gather_counted_nonzeros(&self.matrix, counts, layout, to) }
    }

    fn check_matrix(&self) -> Result<()> {
        let RawDense { address, rows, cols, element_type, .. } = self.matrix;
        let alignment = element_type.alignment();
        let problem = if element_type.is_half() {
            format!("has {element_type} elements, but nonzeros are found in f32, f64 and their complex types")
        } else if rows as u128 * cols as u128 > isize::MAX as u128 {
            format!("is {rows}×{cols}, which is more elements than can be counted")
        } else if self.matrix.is_empty() || (address.0 != 0 && address.0.is_multiple_of(alignment)) {
            return Ok(());
        } else {
            format!("is at {:#x}, which is null or not a multiple of {alignment}", address.0)
        };
        Err(Error::Argument(format!("the dense matrix {problem}")))
    }

    fn check_counts(&self, counts: IndexArray) -> Result<()> {
        check_integers("the counts", counts, self.matrix.rows)?;
        let (len, limit) = (self.matrix.cols, counts.largest());
        if len as u64 <= limit {
            return Ok(());
        }
        Err(Error::Argument(format!("each count is over {len} elements, but holds at most {limit}; use 64-bit counts")))
    }

    fn check_layout(&self, layout: &SparseLayout) -> Result<()> {
        self.check_matrix()?;
        let (len, limit) = (self.matrix.rows.max(self.matrix.cols), layout.index_type.max_dimension());
        if len as u64 > limit {
            let indices = layout.index_type;
            return Err(Error::Argument(format!(
                "the dense matrix has {len} rows or columns, but there is room for at most {limit} with {indices}"
            )));
        }
        let width = layout.index_type.offset_bytes();
        layout.offsets.map_or(Ok(()), |address| check_integers("the offsets", IndexArray { address, width }, 1))
    }
}

impl NonzerosAnalysis {
    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.counted.entries as usize
    }

    /// The scratch memory that this holds.
    pub fn scratch_bytes(&self) -> usize {
        self.counted.scratch_bytes
    }

    /// Writes the nonzeros, sorted by row and column. Never waits or allocates.
    ///
    /// A GPU takes most values from the analysis, so the result is unspecified, though within the arrays, if the matrix
    /// or the offsets have changed since. For a matrix that may have, use [`DenseCall::fill_counted`].
    ///
    /// # Safety
    /// The matrix and the offsets still exist. Each array has room for [`Self::entries`], overlaps no other, and stays
    /// valid until the queued work has run.
    pub unsafe fn fill(&self, to: &SparseEntries) -> Result<()> {
        if self.entries() > 0 && [to.rows, Some(to.columns), Some(to.values)].contains(&Some(Default::default())) {
            return Err(Error::Argument(format!("an array for the {} nonzeros is null", self.entries())));
        }
        // SAFETY: the analysis is this device's, and the caller vouches for the arrays.
        unsafe { self.device.backend().gather_nonzeros(&self.counted.analysis, to) }
    }
}

fn check_integers(name: &str, IndexArray { address, width }: IndexArray, len: usize) -> Result<()> {
    if width != 4 && width != 8 {
        return Err(Error::Argument(format!("an integer of {name} has {width} bytes, but must have 4 or 8")));
    }
    if len > 0 && (address.0 == 0 || !address.0.is_multiple_of(width)) {
        return Err(Error::Argument(format!("the address of {name}, {:#x}, is null or misaligned", address.0)));
    }
    Ok(())
}

/// The same elements in rows that run along memory, and in a single one if there are no gaps.
fn in_longest_rows(matrix: RawDense) -> RawDense {
    let lines = if matrix.lines_are_rows() { matrix } else { matrix.transposed() };
    if lines.is_empty() || lines.col_stride.checked_mul(lines.cols as isize) == Some(lines.row_stride) {
        RawDense { rows: 1, cols: lines.rows * lines.cols, ..lines }
    } else {
        lines
    }
}
