//! Counting the nonzeros of a dense matrix, and converting it: nnz, dense2csr and their kin, and DenseToSparse.

use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Choice, Integer, Object};
use crate::descriptors::{Dense, Properties, Sparse, SparseDescriptor, raw_dense};
use crate::enums::{Algorithm, Direction};
use crate::handle::{Handle, Settings};
use crate::placement::{Count, Placement, set_indices};
use crate::status::{Result, Status};
use rowfold::raw::{Address, DenseCall, Format, IndexArray, RawDense, SparseEntries, SparseLayout, Total};
use rowfold::{Device, IndexType, ValueType};

/// Where the sparse form goes.
struct Target {
    layout: SparseLayout,
    entries: SparseEntries,
}

impl Target {
    /// `outer` is the offsets, or COO's rows.
    fn new(format: Format, layout: SparseLayout, [outer, columns, values]: [Address; 3]) -> Self {
        let (offsets, rows) = if format.is_compressed() { (Some(outer), None) } else { (None, Some(outer)) };
        Self { layout: SparseLayout { offsets, ..layout }, entries: SparseEntries { rows, columns, values } }
    }

    /// The device, from these arrays with `len` entries and from the dense matrix.
    fn place(&self, mut placement: Placement, matrix: &RawDense, len: usize) -> Result<Device> {
        let (name, index_type) = ("the sparse matrix", self.layout.index_type);
        placement.dense("the dense matrix", matrix)?;
        if let Some(offsets) = self.layout.offsets {
            placement.indices(name, "offsets", offsets, 1, index_type.offset_bytes())?;
        }
        for indices in self.entries.rows.into_iter().chain([self.entries.columns]) {
            placement.indices(name, "indices", indices, len, index_type.column_bytes())?;
        }
        placement.values(name, self.entries.values, len, matrix.element_type)?;
        placement.device()
    }
}

fn narrow(address: Address) -> IndexArray {
    IndexArray { address, width: size_of::<i32>() }
}

/// The number of nonzeros. Waits.
///
/// # Safety
/// The matrix is on the device.
unsafe fn total(device: &Device, matrix: RawDense) -> Result<u64> {
    // SAFETY: passed on from the caller.
    Ok(unsafe { DenseCall::new(device, matrix).count(None, Total::Host) }?.unwrap_or(0))
}

/// The dense matrix of the calls that take no descriptor of it.
pub struct ColumnMajor {
    pub handle: Object<Handle>,
    pub m: Integer,
    pub n: Integer,
    pub descr: Object<Properties>,
    pub values: Array,
    pub ld: Integer,
    pub precision: ValueType,
}

impl ColumnMajor {
    pub fn count(&self, direction: Choice<Direction>, counts: Array, total: Array) -> Result {
        let (settings, matrix) = (self.handle.settings()?, self.lines(direction.get()?)?);
        if !matrix.is_empty() {
            self.descr.get()?.check_general(self.descr.name)?;
            [self.values, counts, total].iter().try_for_each(|array| array.require().map(drop))?;
        }
        let lines = if counts.is_null() { 0 } else { matrix.rows };
        let mut placement = Placement::new(&settings);
        placement.dense(self.values.name, &matrix)?;
        placement.indices(counts.name, "", counts.address, lines, size_of::<i32>())?;
        let (total, counts) = (placement.count(total)?, narrow(counts.address));
        let device = placement.device()?;
        let call = DenseCall::new(&device, matrix);
        // SAFETY: the arrays were found on the device, and have their lengths by the caller's promise.
        unsafe {
            match total {
                _ if matrix.is_empty() => set_indices(&device, counts, lines, 0).and_then(|()| total.set(&device, 0)),
                Count::Device(address) => Ok(call.count(Some(counts), Total::Device(narrow(address))).map(drop)?),
                _ => total.set(&device, call.count(Some(counts), Total::Host)?.unwrap_or(0)),
            }
        }
    }

    /// `arrays` are the offsets or COO's rows, the indices, and the values.
    pub fn convert(&self, format: Format, counts: Array, arrays: [Array; 3]) -> Result {
        let direction = if format == Format::Csc { Direction::Column } else { Direction::Row };
        let (settings, matrix) = (self.handle.settings()?, self.lines(direction)?);
        let mut placement = Placement::new(&settings);
        let layout = SparseLayout { index_type: IndexType::I32, base: self.descr.or_default().base, offsets: None };
        let target = Target::new(format, layout, arrays.map(|array| array.address));
        if matrix.is_empty() {
            let Some(offsets) = target.layout.offsets.filter(|&offsets| offsets != Address::NULL) else {
                return Ok(());
            };
            let device = target.place(placement, &matrix, 0)?;
            // SAFETY: the offsets were found on the device, and have their length by the caller's promise.
            return unsafe { set_indices(&device, narrow(offsets), matrix.rows + 1, layout.base.get()) };
        }
        self.descr.get()?.check_general(self.descr.name)?;
        placement.indices(counts.name, "", counts.address, matrix.rows, size_of::<i32>())?;
        let has_room = arrays[1..].iter().any(|array| !array.is_null());
        let device = target.place(placement, &matrix, usize::from(has_room))?;
        // SAFETY: the arrays were found on the device, and have room for the counts' sum by the caller's promise.
        // Nothing is written unless the counts are right.
        unsafe {
            if !has_room && total(&device, matrix)? > 0 {
                return Status::InvalidPointer.because("the matrix has nonzeros, but the arrays for them are null");
            }
            Ok(DenseCall::new(&device, matrix).fill_counted(narrow(counts.address), &target.layout, &target.entries)?)
        }
    }

    /// The matrix, turned so that its rows run in this direction.
    fn lines(&self, direction: Direction) -> Result<RawDense> {
        let shape = (self.m.size()?, self.n.size()?);
        let ld = self.ld.at_least(shape.0, Status::InvalidSize)?;
        let matrix = raw_dense(self.values.address, shape, ld, Direction::Column, self.precision.into());
        Ok(if direction == Direction::Row { matrix } else { matrix.transposed() })
    }
}

/// A conversion between descriptors. Each step reads the dense matrix anew, so its values may change in between.
pub struct Conversion {
    settings: Settings,
    dense: Dense,
    sparse: Object<SparseDescriptor>,
}

impl Conversion {
    pub fn new(
        handle: Object<Handle>,
        dense: Object<Dense>,
        sparse: Object<SparseDescriptor>,
        algorithm: Choice<Algorithm>,
    ) -> Result<Self> {
        let conversion = Self { settings: handle.settings()?, dense: *dense.get()?, sparse };
        sparse.get()?;
        algorithm.get().map(|_| conversion)
    }

    /// Takes the step that rocSPARSE chooses by what is null.
    pub fn run_step(&self, size: Answer<usize>, buffer: Array) -> Result {
        match (size.is_null(), buffer.is_null()) {
            (_, true) => size.set(TOKEN_BUFFER_BYTES),
            (true, false) => self.count(),
            (false, false) => self.fill(),
        }
    }

    pub fn count(&self) -> Result {
        let (matrix, _, target) = self.check()?;
        let mut placement = Placement::new(&self.settings);
        placement.dense("the dense matrix", &matrix)?;
        // SAFETY: the matrix was found on the device.
        let entries = unsafe { total(&placement.device()?, matrix) }?;
        target.layout.check_entries(entries)?;
        self.sparse.matrix_mut()?.entries = entries as usize;
        Ok(())
    }

    pub fn fill(&self) -> Result {
        let (matrix, Sparse { entries, outer, .. }, target) = self.check()?;
        if matrix.is_empty() && outer == Address::NULL {
            return Ok(());
        }
        let device = target.place(Placement::new(&self.settings), &matrix, entries)?;
        // SAFETY: the arrays were found on the device, and are filled only if the nonzeros are as many as their length.
        unsafe {
            let analysis = DenseCall::new(&device, matrix).analyze(&target.layout)?;
            let found = analysis.entries();
            if found != entries {
                let problem =
                    format!("the dense matrix has {found} nonzeros, but the sparse one has {entries} entries");
                return Status::InvalidValue.because(problem);
            }
            Ok(analysis.fill(&target.entries)?)
        }
    }

    /// Checks that the matrices go together, and turns the dense one so that its rows are the sparse one's lines.
    fn check(&self) -> Result<(RawDense, Sparse, Target)> {
        let (matrix, sparse) = (self.dense.raw()?, self.sparse.matrix()?);
        let Sparse { format, rows, cols, data_type, .. } = sparse;
        self.dense.check_single("the dense matrix")?;
        sparse.check_plain("the sparse matrix")?;
        if !matches!(format, Format::Csr | Format::Csc | Format::Coo) || data_type != self.dense.data_type {
            let from = self.dense.data_type;
            return Status::NotImplemented.because(format!("dense {from:?} cannot become {format:?} of {data_type:?}"));
        }
        if (rows, cols) != (matrix.rows, matrix.cols) {
            let (m, n) = (matrix.rows, matrix.cols);
            return Status::InvalidSize
                .because(format!("the dense matrix is {m}×{n}, but the sparse one is {rows}×{cols}"));
        }
        let pattern = sparse.csr()?.pattern;
        let layout = SparseLayout { index_type: pattern.index_type, base: pattern.base, offsets: None };
        let target = Target::new(format, layout, [sparse.outer, sparse.indices, sparse.values]);
        Ok((if format == Format::Csc { matrix.transposed() } else { matrix }, sparse, target))
    }
}
