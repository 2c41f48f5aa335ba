//! The sampled product (SDDMM): one launch of a [`kernel`], after a [`copy`] of each operand that is worth making
//! contiguous.
//!
//! A *line* is a row of X or a column of Y. The *left* line of an entry is the one that its stored row picks, and the
//! *right* line the one that its stored column picks.
//!
//! | Who | Takes |
//! | --- | --- |
//! | A block | a *chunk* of entries, the same number as the others, so that long and short rows cost alike |
//! | A warp | a *tile* of the chunk at a time |
//! | A *group* of its lanes, which reads a line with one coalesced load | a *subtile* of up to eight entries |
//! | A lane | a *vector* of up to 16 bytes of each of their lines at a time |
//!
//! In these kernels `usize` is as narrow as the sizes of the call allow, whatever the type of the stored indices.

// Kernels spell out what CubeCL lacks, and keep compile-time conditions apart from others.
#![allow(clippy::manual_div_ceil, clippy::manual_is_multiple_of, clippy::collapsible_if)]

mod choose;
mod copy;
mod dots;
mod half;
mod kernel;
mod lines;
mod operand;
mod places;
mod rows;
pub mod tuning;

use crate::Gpu;
use crate::kernels::fault::new_signature;
use crate::kernels::invalidate::{ValueBytes, invalidate};
use crate::scratch::Budget;
use operand::DenseOperand;
use places::Places;
use rowfold_core::Result;
use rowfold_core::backend::{Sampled, Sampling};
use rowfold_core::raw::Scalar;

impl Sampled for Gpu {
    unsafe fn sample(&self, sampling: &Sampling) -> Result<()> {
        let [mut left, mut right] = sampling.sides().map(|factor| DenseOperand::new(factor, sampling.batches.count));
        // Without lines on either side, every index is bad and there is no line to read in its place.
        if sampling.alpha == Scalar::of(0.0) || left.matrix.is_empty() || right.matrix.is_empty() {
            left.matrix.cols = 0;
            right.matrix.cols = 0;
        }
        let vector_bytes = left.widest_vector().min(right.widest_vector());

        let mut budget = Budget::new(sampling.budget, 0)?;
        let mut copies = Vec::new();
        let mut launches = Vec::new();
        for operand in [&mut left, &mut right].into_iter().filter(|operand| copy::pays(self, sampling, operand)) {
            if let Some(copy) = budget.allocate(self, operand.copy_bytes())? {
                launches.push(copy::launch(self, sampling, operand, vector_bytes, copy.address()));
                *operand = operand.copied_to(copy.address());
                copies.push(copy);
            }
        }
        let places = Places::of(self, sampling, new_signature());
        launches.extend(choose::launches(self, sampling, places, &left, &right, vector_bytes));
        // SAFETY: the caller vouches for the extents, the kernel bounds every index by them, and a copy is freed
        // only after the work that is queued here.
        unsafe {
            self.run_in_turn(launches)?;
            if !sampling.places.checked {
                invalidate(self, places.fault.gate(places.signature), value_bytes(sampling))?;
            }
        }
        Ok(())
    }
}

fn value_bytes(sampling: &Sampling) -> ValueBytes {
    let (batches, width) = (sampling.batches, sampling.value_type.bytes());
    let (bytes, stride) = (sampling.places.entries * width, batches.values_stride.wrapping_mul(width));
    ValueBytes { address: sampling.values, bytes, batches: batches.count, stride }
}
