//! A product and a sum through rocSPARSE's interface, from a new handle to its end.
//!
//! The result's arrays come from the allocator that Rust's results come from, so that the two times differ only by
//! what the interface adds.

use crate::operands::Matrix;
use anyhow::{Result, ensure};
use rowfold::raw::{Address, Buffer, RawCsr, RawPattern};
use rowfold::{Complex64, Device, IndexType, Value, ValueType};
use rowfold_capi::exports::*;
use rowfold_core::with_value_type;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

type Pointer = *mut c_void;

const NOT_TRANSPOSED: c_int = 111;
const STAGE_COUNT: c_int = 2;
const STAGE_COMPUTE: c_int = 3;

fn check(status: c_int) -> Result<()> {
    // SAFETY: the library's last error is a C string.
    ensure!(status == 0, "{}", unsafe { CStr::from_ptr(rowfold_capi_rowfold_last_error()) }.to_string_lossy());
    Ok(())
}

/// A handle or descriptor, and the call that destroys it.
struct Object(Pointer, unsafe extern "C" fn(Pointer) -> c_int);

impl Object {
    fn new(
        create: impl FnOnce(*mut Pointer) -> c_int,
        destroy: unsafe extern "C" fn(Pointer) -> c_int,
    ) -> Result<Self> {
        let mut object = null_mut();
        check(create(&raw mut object)).map(|()| Self(object, destroy))
    }

    fn handle() -> Result<Self> {
        // SAFETY: the place is writable.
        Self::new(|place| unsafe { rowfold_capi_rocsparse_create_handle(place) }, rowfold_capi_rocsparse_destroy_handle)
    }

    fn describing(matrix: &RawCsr) -> Result<Self> {
        let RawPattern { rows, cols, entries, index_type, offsets, columns, .. } = matrix.pattern;
        let [rows, cols, entries] = [rows, cols, entries].map(|size| size as i64);
        let [offsets, columns, values] = [offsets, columns, matrix.values].map(Address::pointer);
        let [outer, inner] = [index_type.offset_bytes(), index_type.column_bytes()].map(|bytes| 1 + bytes as c_int / 4);
        let (create, data_type) = (rowfold_capi_rocsparse_create_csr_descr, data_type(matrix.value_type));
        Self::new(
            // SAFETY: the place is writable, and no array is followed.
            |place| unsafe { create(place, rows, cols, entries, offsets, columns, values, outer, inner, 0, data_type) },
            rowfold_capi_rocsparse_destroy_spmat_descr,
        )
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: this is the object's own destructor, and its last use.
        unsafe { self.1(self.0) };
    }
}

fn data_type(value_type: ValueType) -> c_int {
    match value_type {
        ValueType::F32 => 151,
        ValueType::F64 => 152,
        ValueType::C32 => 154,
        ValueType::C64 => 155,
    }
}

/// Room for a scalar of any type, which holds 1.
fn one(value_type: ValueType) -> [u64; 2] {
    let mut room = [0; 2];
    with_value_type!(value_type, T => bytemuck::cast_slice_mut(&mut room)[0] = T::from_complex64(Complex64::ONE));
    room
}

struct Output {
    matrix: RawCsr,
    arrays: Vec<Buffer>,
}

impl Output {
    /// With A's rows and types, B's columns, and offsets alone.
    fn new(device: &Device, a: &RawCsr, b: &RawCsr) -> Result<Self> {
        let array = device.backend().allocate((a.pattern.rows + 1) * a.pattern.index_type.offset_bytes())?;
        let pattern = RawPattern { cols: b.pattern.cols, entries: 0, offsets: array.address(), ..a.pattern };
        Ok(Self { matrix: RawCsr { pattern, ..*a }, arrays: vec![array] })
    }

    /// Makes room for the entries, and gives the offsets, columns and values.
    fn allocate(&mut self, device: &Device, entries: usize) -> Result<[Pointer; 3]> {
        let RawCsr { pattern, value_type, values } = &mut self.matrix;
        pattern.entries = entries;
        for (array, width) in [(&mut pattern.columns, pattern.index_type.column_bytes()), (values, value_type.bytes())]
        {
            *array = self.arrays.push_mut(device.backend().allocate(entries * width)?).address();
        }
        Ok([self.matrix.pattern.offsets, self.matrix.pattern.columns, self.matrix.values].map(Address::pointer))
    }
}

impl Matrix for Output {
    fn raw(&self) -> RawCsr {
        self.matrix
    }
}

/// A program keeps one handle alive, and has its own allocator for results. Here they come from Rowfold's pool, so the
/// limit that the C library sets on it with its first call is lifted.
#[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
fn keep_freed_memory(device: &Device) -> Result<()> {
    static IS_KEPT: OnceLock<()> = OnceLock::new();
    if IS_KEPT.set(()).is_ok() {
        std::mem::forget(Object::handle()?);
        #[cfg(feature = "gpu")]
        device.as_gpu().map_or(Ok(()), |gpu| gpu.keep_at_most(usize::MAX))?;
    }
    Ok(())
}

/// A·B by `rocsparse_spgemm`.
///
/// # Safety
/// The operands are on the device, which is on its default stream, and count from 0.
pub unsafe fn product(device: &Device, (a, b): (RawCsr, RawCsr)) -> Result<Box<dyn Matrix>> {
    let (handle, mut c, mut alpha) = (Object::handle()?, Output::new(device, &a, &b)?, one(a.value_type));
    let (left, right, result) = (Object::describing(&a)?, Object::describing(&b)?, Object::describing(&c.matrix)?);
    let (plain, alpha, data_type, mut entries) = (NOT_TRANSPOSED, (&raw mut alpha).cast(), data_type(a.value_type), 0);
    // SAFETY: the caller vouches for the operands, and C's arrays have the counted size. With a null β, D is not read.
    unsafe {
        let (spgemm, none) = (rowfold_capi_rocsparse_spgemm, null_mut::<c_void>());
        let (handle, a, b, result) = (handle.0, left.0, right.0, result.0);
        let run = |stage| {
            check(spgemm(handle, plain, plain, alpha, a, b, none, a, result, data_type, 0, stage, none.cast(), none))
        };
        run(STAGE_COUNT)?;
        keep_freed_memory(device)?;
        check(rowfold_capi_rocsparse_spmat_get_nnz(result, &mut entries))?;
        let [offsets, columns, values] = c.allocate(device, entries as usize)?;
        check(rowfold_capi_rocsparse_csr_set_pointers(result, offsets, columns, values))?;
        run(STAGE_COMPUTE)?;
    }
    Ok(Box::new(c))
}

/// A + B by `rocsparse_csrgeam_nnz` and `rocsparse_?csrgeam`.
///
/// # Safety
/// As for [`product`].
pub unsafe fn sum(device: &Device, (a, b): (RawCsr, RawCsr)) -> Result<Box<dyn Matrix>> {
    ensure!(a.pattern.index_type == IndexType::I32, "csrgeam takes 32-bit indices");
    let fill = match a.value_type {
        ValueType::F32 => rowfold_capi_rocsparse_scsrgeam,
        ValueType::F64 => rowfold_capi_rocsparse_dcsrgeam,
        ValueType::C32 => rowfold_capi_rocsparse_ccsrgeam,
        ValueType::C64 => rowfold_capi_rocsparse_zcsrgeam,
    };
    let (handle, mut c, mut scalar) = (Object::handle()?, Output::new(device, &a, &b)?, one(a.value_type));
    let (m, n, one, mut entries) = (a.pattern.rows as c_int, a.pattern.cols as c_int, (&raw mut scalar).cast(), 0);
    let [(a_len, [a0, a1, a2]), (b_len, [b0, b1, b2])] = [a, b].map(|RawCsr { pattern, values, .. }| {
        (pattern.entries as c_int, [pattern.offsets, pattern.columns, values].map(Address::pointer))
    });
    // SAFETY: the caller vouches for the operands, and C's arrays have the counted size.
    unsafe {
        let create = |place| rowfold_capi_rocsparse_create_mat_descr(place);
        let descriptor = Object::new(create, rowfold_capi_rocsparse_destroy_mat_descr)?;
        let (handle, d, c0, count) =
            (handle.0, descriptor.0, c.matrix.pattern.offsets.pointer(), (&raw mut entries).cast());
        check(rowfold_capi_rocsparse_csrgeam_nnz(handle, m, n, d, a_len, a0, a1, d, b_len, b0, b1, d, c0, count))?;
        keep_freed_memory(device)?;
        let [c0, c1, c2] = c.allocate(device, c_int::try_into(entries)?)?;
        check(fill(handle, m, n, one, d, a_len, a2, a0, a1, one, d, b_len, b2, b0, b1, d, c2, c0, c1))?;
    }
    Ok(Box::new(c))
}
