//! cuSPARSE's functions, found at run time.

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use rowfold_core::ValueType;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

/// A handle or a descriptor.
pub type Opaque = *mut c_void;
/// An array on the GPU.
pub type Array = *mut c_void;
/// α or β, on the host.
pub type Scalar = *const c_void;
/// A C enumeration.
pub type Choice = c_int;

pub const NON_TRANSPOSE: Choice = 0;
pub const BASE_ZERO: Choice = 0;
pub const INDEX_32: Choice = 2;
pub const INDEX_64: Choice = 3;
pub const ORDER_COLUMN: Choice = 1;
pub const ORDER_ROW: Choice = 2;
pub const ACTION_NUMERIC: Choice = 1;
pub const CSR2CSC_ALG1: Choice = 1;
pub const SPGEMM_DEFAULT: Choice = 0;
pub const SPGEMM_ALG2: Choice = 4;
pub const SPGEMM_ALG3: Choice = 5;

/// The `cudaDataType`, and the letter in the names of typed functions.
pub fn names_of(value_type: ValueType) -> (Choice, &'static str) {
    match value_type {
        ValueType::F32 => (0, "S"),
        ValueType::F64 => (1, "D"),
        ValueType::C32 => (4, "C"),
        ValueType::C64 => (5, "Z"),
    }
}

/// Declares each function as a method that turns its status into a result. A `?` in a name is the type's letter.
macro_rules! functions {
    ($($method:ident = $name:literal ($($argument:ident: $type:ty),* $(,)?);)*) => {
        pub struct Api {
            $($method: Option<unsafe extern "C" fn($($type),*) -> c_int>,)*
            error_string: unsafe extern "C" fn(c_int) -> *const c_char,
            _library: Library,
        }

        #[allow(clippy::too_many_arguments, reason = "these are cuSPARSE's signatures")]
        impl Api {
            fn bind(library: Library, letter: &str) -> Result<Self> {
                // SAFETY: the types are those of cusparse.h, and the library lives as long as the pointers.
                unsafe {
                    Ok(Self {
                        $($method: library.get($name.replace('?', letter).as_bytes()).ok().map(|found| *found),)*
                        error_string: *library.get(b"cusparseGetErrorString")?,
                        _library: library,
                    })
                }
            }

            $(
                /// # Safety
                /// As cuSPARSE documents for this function.
                pub unsafe fn $method(&self, $($argument: $type),*) -> Result<()> {
                    let function = self.$method.context(concat!("this cuSPARSE has no ", $name))?;
                    // SAFETY: the caller vouches for the arguments, and every status has a static text.
                    unsafe {
                        let status = function($($argument),*);
                        ensure!(status == 0, "{}: {}", $name, CStr::from_ptr((self.error_string)(status)).to_string_lossy());
                    }
                    Ok(())
                }
            )*
        }
    };
}

functions! {
    create = "cusparseCreate"(handle: *mut Opaque);
    version = "cusparseGetVersion"(handle: Opaque, version: *mut c_int);
    create_general = "cusparseCreateMatDescr"(general: *mut Opaque);

    create_csr = "cusparseCreateCsr"(
        matrix: *mut Opaque, rows: i64, cols: i64, entries: i64, offsets: Array, columns: Array, values: Array,
        offset_type: Choice, column_type: Choice, base: Choice, value_type: Choice,
    );
    destroy_sparse = "cusparseDestroySpMat"(matrix: Opaque);
    size = "cusparseSpMatGetSize"(matrix: Opaque, rows: *mut i64, cols: *mut i64, entries: *mut i64);
    set_pointers = "cusparseCsrSetPointers"(matrix: Opaque, offsets: Array, columns: Array, values: Array);

    create_product = "cusparseSpGEMM_createDescr"(state: *mut Opaque);
    destroy_product = "cusparseSpGEMM_destroyDescr"(state: Opaque);
    product_work = "cusparseSpGEMM_workEstimation"(
        handle: Opaque, op_a: Choice, op_b: Choice, alpha: Scalar, a: Opaque, b: Opaque, beta: Scalar, c: Opaque,
        value_type: Choice, algorithm: Choice, state: Opaque, bytes1: *mut usize, buffer1: Array,
    );
    product_memory = "cusparseSpGEMM_estimateMemory"(
        handle: Opaque, op_a: Choice, op_b: Choice, alpha: Scalar, a: Opaque, b: Opaque, beta: Scalar, c: Opaque,
        value_type: Choice, algorithm: Choice, state: Opaque,
        chunk_fraction: f32, bytes3: *mut usize, buffer3: Array, bytes2: *mut usize,
    );
    product_compute = "cusparseSpGEMM_compute"(
        handle: Opaque, op_a: Choice, op_b: Choice, alpha: Scalar, a: Opaque, b: Opaque, beta: Scalar, c: Opaque,
        value_type: Choice, algorithm: Choice, state: Opaque, bytes2: *mut usize, buffer2: Array,
    );
    product_copy = "cusparseSpGEMM_copy"(
        handle: Opaque, op_a: Choice, op_b: Choice, alpha: Scalar, a: Opaque, b: Opaque, beta: Scalar, c: Opaque,
        value_type: Choice, algorithm: Choice, state: Opaque,
    );

    reuse_work = "cusparseSpGEMMreuse_workEstimation"(
        handle: Opaque, op_a: Choice, op_b: Choice, a: Opaque, b: Opaque, c: Opaque, algorithm: Choice, state: Opaque,
        bytes1: *mut usize, buffer1: Array,
    );
    reuse_count = "cusparseSpGEMMreuse_nnz"(
        handle: Opaque, op_a: Choice, op_b: Choice, a: Opaque, b: Opaque, c: Opaque, algorithm: Choice, state: Opaque,
        bytes2: *mut usize, buffer2: Array, bytes3: *mut usize, buffer3: Array, bytes4: *mut usize, buffer4: Array,
    );
    reuse_copy = "cusparseSpGEMMreuse_copy"(
        handle: Opaque, op_a: Choice, op_b: Choice, a: Opaque, b: Opaque, c: Opaque, algorithm: Choice, state: Opaque,
        bytes5: *mut usize, buffer5: Array,
    );
    reuse_compute = "cusparseSpGEMMreuse_compute"(
        handle: Opaque, op_a: Choice, op_b: Choice, alpha: Scalar, a: Opaque, b: Opaque, beta: Scalar, c: Opaque,
        value_type: Choice, algorithm: Choice, state: Opaque,
    );

    sum_bytes = "cusparse?csrgeam2_bufferSizeExt"(
        handle: Opaque, rows: c_int, cols: c_int,
        alpha: Scalar, a_kind: Opaque, a_entries: c_int, a_values: Array, a_offsets: Array, a_columns: Array,
        beta: Scalar, b_kind: Opaque, b_entries: c_int, b_values: Array, b_offsets: Array, b_columns: Array,
        c_kind: Opaque, c_values: Array, c_offsets: Array, c_columns: Array, bytes: *mut usize,
    );
    sum_count = "cusparseXcsrgeam2Nnz"(
        handle: Opaque, rows: c_int, cols: c_int,
        a_kind: Opaque, a_entries: c_int, a_offsets: Array, a_columns: Array,
        b_kind: Opaque, b_entries: c_int, b_offsets: Array, b_columns: Array,
        c_kind: Opaque, c_offsets: Array, c_entries: *mut c_int, buffer: Array,
    );
    sum_fill = "cusparse?csrgeam2"(
        handle: Opaque, rows: c_int, cols: c_int,
        alpha: Scalar, a_kind: Opaque, a_entries: c_int, a_values: Array, a_offsets: Array, a_columns: Array,
        beta: Scalar, b_kind: Opaque, b_entries: c_int, b_values: Array, b_offsets: Array, b_columns: Array,
        c_kind: Opaque, c_values: Array, c_offsets: Array, c_columns: Array, buffer: Array,
    );

    dense_count = "cusparseSnnz"(
        handle: Opaque, direction: Choice, rows: c_int, cols: c_int, kind: Opaque, values: Array, leading: c_int,
        counts: Array, total: *mut c_int,
    );
    create_dense_matrix = "cusparseCreateDnMat"(
        matrix: *mut Opaque, rows: i64, cols: i64, leading: i64, values: Array, value_type: Choice, order: Choice,
    );
    destroy_dense_matrix = "cusparseDestroyDnMat"(matrix: Opaque);
    compress_bytes = "cusparseDenseToSparse_bufferSize"(
        handle: Opaque, dense: Opaque, sparse: Opaque, algorithm: Choice, bytes: *mut usize,
    );
    compress_count = "cusparseDenseToSparse_analysis"(
        handle: Opaque, dense: Opaque, sparse: Opaque, algorithm: Choice, buffer: Array,
    );
    compress_fill = "cusparseDenseToSparse_convert"(
        handle: Opaque, dense: Opaque, sparse: Opaque, algorithm: Choice, buffer: Array,
    );

    sampled_bytes = "cusparseSDDMM_bufferSize"(
        handle: Opaque, op_x: Choice, op_y: Choice, alpha: Scalar, x: Opaque, y: Opaque, beta: Scalar, s: Opaque,
        sum_type: Choice, algorithm: Choice, bytes: *mut usize,
    );
    sampled_prepare = "cusparseSDDMM_preprocess"(
        handle: Opaque, op_x: Choice, op_y: Choice, alpha: Scalar, x: Opaque, y: Opaque, beta: Scalar, s: Opaque,
        sum_type: Choice, algorithm: Choice, buffer: Array,
    );
    sampled = "cusparseSDDMM"(
        handle: Opaque, op_x: Choice, op_y: Choice, alpha: Scalar, x: Opaque, y: Opaque, beta: Scalar, s: Opaque,
        sum_type: Choice, algorithm: Choice, buffer: Array,
    );

    transpose_bytes = "cusparseCsr2cscEx2_bufferSize"(
        handle: Opaque, rows: c_int, cols: c_int, entries: c_int, a_values: Array, a_offsets: Array, a_columns: Array,
        c_values: Array, c_offsets: Array, c_columns: Array,
        value_type: Choice, action: Choice, base: Choice, algorithm: Choice, bytes: *mut usize,
    );
    transpose = "cusparseCsr2cscEx2"(
        handle: Opaque, rows: c_int, cols: c_int, entries: c_int, a_values: Array, a_offsets: Array, a_columns: Array,
        c_values: Array, c_offsets: Array, c_columns: Array,
        value_type: Choice, action: Choice, base: Choice, algorithm: Choice, buffer: Array,
    );
}

impl Api {
    /// Loads the given library, or else the installed one.
    pub fn load(given: Option<&Path>, value_type: ValueType) -> Result<Self> {
        let installed = ["libcusparse.so.12", "/usr/local/cuda/lib64/libcusparse.so.12"].map(Path::new);
        let mut errors = Vec::new();
        for path in given.map_or(installed.to_vec(), |path| vec![path]) {
            // SAFETY: cuSPARSE's initialisers ask nothing of their caller.
            match unsafe { Library::new(path) } {
                Ok(library) => return Self::bind(library, names_of(value_type).1),
                Err(error) => errors.push(format!("{:#}", anyhow::Error::from(error))),
            }
        }
        bail!("cannot load cuSPARSE (see --cusparse): {}", errors.join("; "))
    }
}
