//! cusparseSpGEMM and cusparseSpGEMMreuse.

use super::api::{Api, BASE_ZERO, Choice, INDEX_32, INDEX_64, NON_TRANSPOSE as N, Opaque};
use super::api::{SPGEMM_ALG2, SPGEMM_ALG3, SPGEMM_DEFAULT};
use super::memory::{Arena, Output, wait};
use super::{Cusparse, finish, parts};
use crate::timing;
use anyhow::Result;
use rowfold_core::raw::RawCsr;
use std::ptr::null_mut;

/// The share of the products that the third algorithm takes at a time, as in NVIDIA's sample.
const CHUNK_FRACTION: f32 = 0.2;

/// A descriptor, destroyed when dropped.
struct Descriptor<'a> {
    raw: Opaque,
    api: &'a Api,
    destroy: unsafe fn(&Api, Opaque) -> Result<()>,
}

impl Drop for Descriptor<'_> {
    fn drop(&mut self) {
        // SAFETY: this function goes with the one that made the descriptor, which is not used again.
        let _ = unsafe { (self.destroy)(self.api, self.raw) };
    }
}

impl Cusparse {
    fn describe(&self, matrix: &RawCsr) -> Result<Descriptor<'_>> {
        let (pattern, (_, values, offsets, columns), mut raw) = (matrix.pattern, parts(matrix), null_mut());
        let [rows, cols, entries] = [pattern.rows, pattern.cols, pattern.entries].map(|size| size as i64);
        let widths = [pattern.index_type.offset_bytes(), pattern.index_type.column_bytes()];
        let [outer, inner] = widths.map(|bytes| if bytes == 4 { INDEX_32 } else { INDEX_64 });
        let (api, value_type) = (&self.api, self.value_type);
        // SAFETY: the call only records its arguments.
        unsafe {
            api.create_csr(&mut raw, rows, cols, entries, offsets, columns, values, outer, inner, BASE_ZERO, value_type)
        }?;
        Ok(Descriptor { raw, api, destroy: Api::destroy_sparse })
    }

    /// An empty C, its descriptor, and the state of the product that fills it.
    fn begin(&self, a: &RawCsr, b: &RawCsr) -> Result<(Output, Descriptor<'_>, Descriptor<'_>)> {
        let (c, mut raw) = (Output::new(a.pattern.rows, b.pattern.cols, a)?, null_mut());
        let described = self.describe(&c.raw)?;
        // SAFETY: the call writes a descriptor to a local variable.
        unsafe { self.api.create_product(&mut raw) }?;
        Ok((c, described, Descriptor { raw, api: &self.api, destroy: Api::destroy_product }))
    }

    /// Gives C room for the entries that cuSPARSE has counted.
    fn make_room(&self, c: &mut Output, described: &Descriptor) -> Result<()> {
        let (mut rows, mut cols, mut entries) = (0, 0, 0);
        // SAFETY: the descriptor is live, and the sizes go to local variables.
        unsafe { self.api.size(described.raw, &mut rows, &mut cols, &mut entries) }?;
        c.make_room(usize::try_from(entries)?)?;
        let (_, values, offsets, columns) = parts(&c.raw);
        // SAFETY: the arrays have the sizes that the descriptor states.
        unsafe { self.api.set_pointers(described.raw, offsets, columns, values) }
    }

    /// Tries each algorithm briefly, and gives the fastest of those that succeed.
    pub(super) fn fastest_algorithm(&self, a: &RawCsr, b: &RawCsr) -> Choice {
        let time = |algorithm| timing::median(1, || self.multiply(a, b, algorithm));
        let trial = |algorithm| (time(algorithm).map_or(f64::INFINITY, |(ms, _)| ms), algorithm);
        let trials = [SPGEMM_DEFAULT, SPGEMM_ALG2, SPGEMM_ALG3].map(trial);
        trials.into_iter().min_by(|x, y| x.0.total_cmp(&y.0)).expect("there are three").1
    }

    /// Times the fastest algorithm, on operands that are described beforehand.
    pub(super) fn fastest_product(&self, a: &RawCsr, b: &RawCsr, runs: usize) -> Result<(f64, Output)> {
        let (described, algorithm) = ((self.describe(a)?, self.describe(b)?), self.fastest_algorithm(a, b));
        timing::median(runs, || self.product((a, b), &described, algorithm))
    }

    pub(super) fn multiply(&self, a: &RawCsr, b: &RawCsr, algorithm: Choice) -> Result<Output> {
        self.product((a, b), &(self.describe(a)?, self.describe(b)?), algorithm)
    }

    #[rustfmt::skip]
    fn product(&self, (a, b): (&RawCsr, &RawCsr), operands: &(Descriptor, Descriptor), algorithm: Choice) -> Result<Output> {
        let (&Self { ref api, handle, value_type, .. }, (one, zero)) = (self, self.scalars());
        let ((mut output, described, state), mut scratch) = (self.begin(a, b)?, Arena::default());
        let (a, b, c, state) = (operands.0.raw, operands.1.raw, described.raw, state.raw);
        macro_rules! step {
            ($function:ident $(, $argument:expr)*) => {
                api.$function(handle, N, N, one, a, b, zero, c, value_type, algorithm, state $(, $argument)*)?
            };
        }
        let (mut bytes1, mut bytes2, mut bytes3) = (0, 0, 0);
        // SAFETY: `measure` was promised valid operands, and each buffer has the size that the call before asked for.
        unsafe {
            step!(product_work, &raw mut bytes1, null_mut());
            step!(product_work, &raw mut bytes1, scratch.take(bytes1)?);
            if algorithm == SPGEMM_DEFAULT {
                step!(product_compute, &raw mut bytes2, null_mut());
            } else {
                let mut estimate = Arena::default();
                step!(product_memory, CHUNK_FRACTION, &raw mut bytes3, null_mut(), null_mut());
                step!(product_memory, CHUNK_FRACTION, &raw mut bytes3, estimate.take(bytes3)?, &raw mut bytes2);
            }
            step!(product_compute, &raw mut bytes2, scratch.take(bytes2)?);
            self.make_room(&mut output, &described)?;
            step!(product_copy);
        }
        finish(output, scratch)
    }

    /// Makes a plan, and times its refills. The plan's size is that of the two buffers that a refill needs.
    #[rustfmt::skip]
    pub(super) fn refill(&self, a: &RawCsr, b: &RawCsr, runs: usize) -> Result<(f64, Output)> {
        let (&Self { ref api, handle, value_type, .. }, (one, zero)) = (self, self.scalars());
        let (operands, (mut output, described, state)) = ((self.describe(a)?, self.describe(b)?), self.begin(a, b)?);
        let (a, b, c, state) = (operands.0.raw, operands.1.raw, described.raw, state.raw);
        macro_rules! step {
            ($function:ident, $($argument:expr),*) => {
                api.$function(handle, N, N, a, b, c, SPGEMM_DEFAULT, state, $($argument),*)?
            };
        }
        let (mut scratch, mut plan) = (Arena::default(), Arena::default());
        let [mut bytes1, mut bytes2, mut bytes3, mut bytes4, mut bytes5] = [0; 5];
        // SAFETY: `measure` was promised valid operands, and each buffer has the size that the call before asked for.
        let (ms, ()) = unsafe {
            step!(reuse_work, &raw mut bytes1, null_mut());
            step!(reuse_work, &raw mut bytes1, scratch.take(bytes1)?);
            step!(reuse_count, &raw mut bytes2, null_mut(), &raw mut bytes3, null_mut(), &raw mut bytes4, null_mut());
            let (buffer2, buffer3, buffer4) = (scratch.take(bytes2)?, scratch.take(bytes3)?, plan.take(bytes4)?);
            step!(reuse_count, &raw mut bytes2, buffer2, &raw mut bytes3, buffer3, &raw mut bytes4, buffer4);
            self.make_room(&mut output, &described)?;
            output.clear_values()?;
            step!(reuse_copy, &raw mut bytes5, null_mut());
            step!(reuse_copy, &raw mut bytes5, plan.take(bytes5)?);
            timing::median(runs, || {
                api.reuse_compute(handle, N, N, one, a, b, zero, c, value_type, SPGEMM_DEFAULT, state)?;
                wait()
            })?
        };
        Ok((ms, finish(output, plan)?))
    }
}
