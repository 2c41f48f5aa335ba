//! cuSPARSE as a peer, on the same resident operands as Rowfold.

mod api;
mod composed;
mod dense;
mod memory;
mod product;
mod sampled;

use crate::options::Operation;
use crate::timing::{self, Measurement};
use anyhow::{Result, bail};
use api::{ACTION_NUMERIC, Api, Array, BASE_ZERO, CSR2CSC_ALG1, Choice, Opaque, Scalar};
use memory::{Arena, Output, Pool, array, wait};
use rowfold_core::raw::RawCsr;
use rowfold_core::{Complex64, Value, ValueType, with_value_type};
use std::path::Path;
use std::ptr::null_mut;

/// The library, with a handle that lasts as long as the process.
pub struct Cusparse {
    api: Api,
    pool: Pool,
    handle: Opaque,
    /// Describes a general matrix with base 0.
    general: Opaque,
    value_type: Choice,
    /// 1 in the value type, at the start of room for any type.
    one: u128,
    version: String,
}

/// 0 in every value type.
static ZERO: u128 = 0;

/// A matrix as the older functions take it: entries, values, offsets and columns.
fn parts(matrix: &RawCsr) -> (i32, Array, Array, Array) {
    let RawCsr { pattern, values, .. } = *matrix;
    (pattern.entries as i32, array(values), array(pattern.offsets), array(pattern.columns))
}

impl Cusparse {
    pub fn load(library: Option<&Path>, value_type: ValueType) -> Result<Self> {
        let (api, pool) = (Api::load(library, value_type)?, Pool::new()?);
        let (mut handle, mut general, mut version, mut one) = (null_mut(), null_mut(), 0, 0);
        with_value_type!(value_type, T => {
            bytemuck::cast_slice_mut(std::slice::from_mut(&mut one))[0] = T::from_complex64(Complex64::ONE)
        });
        pool.enter()?;
        // SAFETY: each call writes to a local variable of the type that it expects.
        unsafe {
            api.create(&mut handle)?;
            api.create_general(&mut general)?;
            api.version(handle, &mut version)?;
        }
        let version = format!("{}.{}.{}", version / 1000, version / 100 % 10, version % 100);
        Ok(Self { api, pool, handle, general, value_type: api::names_of(value_type).0, one, version })
    }

    /// Times an operation, and hands its last result to `fault_of`.
    ///
    /// # Safety
    /// The operands are canonical matrices on the first GPU, with base 0, the value type that was loaded, and
    /// shapes that suit the operation. Only a product's may have 64-bit indices.
    pub unsafe fn measure(
        &self,
        operation: Operation,
        (a, b): (&RawCsr, &RawCsr),
        runs: usize,
        fault_of: impl FnOnce(&RawCsr) -> Result<Option<String>>,
    ) -> Result<Measurement> {
        self.pool.enter()?;
        let timed = match operation {
            Operation::Product | Operation::Triangles => self.fastest_product(a, b, runs),
            Operation::ProductPlus => self.product_plus(a, b, runs),
            Operation::TransposedProduct => self.transposed_product(a, b, runs),
            Operation::Galerkin => self.galerkin(a, b, runs),
            Operation::Refill => self.refill(a, b, runs),
            Operation::Sum => timing::median(runs, || self.sum(a, b)),
            Operation::Transpose => timing::median(runs, || self.transpose(a)),
            Operation::Dense | Operation::Sampled32 | Operation::Sampled128 | Operation::SampledSweep => {
                bail!("this operation has dense operands")
            }
            Operation::Top10
            | Operation::CProduct
            | Operation::CSum
            | Operation::First
            | Operation::Read
            | Operation::Write => {
                bail!("cuSPARSE is no peer for this operation")
            }
        };
        let measurement = timed.and_then(|(ms, c)| {
            let (entries, bytes, version) = (c.raw.pattern.entries, Some(c.scratch_bytes), Some(self.version.clone()));
            Ok(Measurement { ms, entries, bytes, version, wrong: fault_of(&c.raw)?, ..Measurement::default() })
        });
        let trimmed = self.pool.trim();
        measurement.and_then(|measurement| trimmed.map(|()| measurement))
    }

    fn scalars(&self) -> (Scalar, Scalar) {
        ((&raw const self.one).cast(), (&raw const ZERO).cast())
    }

    #[rustfmt::skip]
    fn sum(&self, a: &RawCsr, b: &RawCsr) -> Result<Output> {
        let (&Self { ref api, handle, general, .. }, (one, _)) = (self, self.scalars());
        let (mut c, mut scratch) = (Output::new(a.pattern.rows, a.pattern.cols, a)?, Arena::default());
        let (rows, cols, mut bytes, mut entries) = (a.pattern.rows as i32, a.pattern.cols as i32, 0, 0);
        let (a_entries, a_values, a_offsets, a_columns) = parts(a);
        let (b_entries, b_values, b_offsets, b_columns) = parts(b);
        let c_offsets = array(c.raw.pattern.offsets);
        // SAFETY: `measure` was promised valid operands, and the other arrays have the sizes that cuSPARSE asks for.
        unsafe {
            api.sum_bytes(
                handle, rows, cols,
                one, general, a_entries, a_values, a_offsets, a_columns,
                one, general, b_entries, b_values, b_offsets, b_columns,
                general, null_mut(), c_offsets, null_mut(), &mut bytes,
            )?;
            let buffer = scratch.take(bytes)?;
            api.sum_count(
                handle, rows, cols,
                general, a_entries, a_offsets, a_columns,
                general, b_entries, b_offsets, b_columns,
                general, c_offsets, &mut entries, buffer,
            )?;
            c.make_room(usize::try_from(entries)?)?;
            let (_, c_values, _, c_columns) = parts(&c.raw);
            api.sum_fill(
                handle, rows, cols,
                one, general, a_entries, a_values, a_offsets, a_columns,
                one, general, b_entries, b_values, b_offsets, b_columns,
                general, c_values, c_offsets, c_columns, buffer,
            )?;
        }
        finish(c, scratch)
    }

    #[rustfmt::skip]
    fn transpose(&self, a: &RawCsr) -> Result<Output> {
        let (mut c, mut scratch) = (Output::new(a.pattern.cols, a.pattern.rows, a)?, Arena::default());
        c.make_room(a.pattern.entries)?;
        let (rows, cols, mut bytes) = (a.pattern.rows as i32, a.pattern.cols as i32, 0);
        let ((entries, a_values, a_offsets, a_columns), (_, c_values, c_offsets, c_columns)) = (parts(a), parts(&c.raw));
        // SAFETY: `measure` was promised a valid operand, and the other arrays have the sizes that cuSPARSE asks for.
        unsafe {
            self.api.transpose_bytes(
                self.handle, rows, cols, entries, a_values, a_offsets, a_columns, c_values, c_offsets, c_columns,
                self.value_type, ACTION_NUMERIC, BASE_ZERO, CSR2CSC_ALG1, &mut bytes,
            )?;
            self.api.transpose(
                self.handle, rows, cols, entries, a_values, a_offsets, a_columns, c_values, c_offsets, c_columns,
                self.value_type, ACTION_NUMERIC, BASE_ZERO, CSR2CSC_ALG1, scratch.take(bytes)?,
            )?;
        }
        finish(c, scratch)
    }
}

/// Frees the scratch and waits for the result.
fn finish(mut c: Output, scratch: Arena) -> Result<Output> {
    c.scratch_bytes = scratch.bytes;
    drop(scratch);
    wait()?;
    Ok(c)
}
