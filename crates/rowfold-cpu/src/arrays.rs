//! Passes over a single array.

use crate::Cpu;
use crate::threads::lock;
use crate::view::{slice_mut, with_index};
use rowfold_core::backend::{Arrays, IndexArray, Summary};
use rowfold_core::raw::Address;
use rowfold_core::{Index, Result};
use std::sync::Mutex;

impl Arrays for Cpu {
    unsafe fn write_sequence(&self, to: IndexArray, len: usize, first: usize, step: usize) -> Result<()> {
        self.for_ranges(len, &|range| {
            with_index!(to.width, I => {
                // SAFETY: the array has `len` elements, and each belongs to one range.
                let indices = unsafe { slice_mut::<I>(to.address, range.clone()) };
                indices.iter_mut().zip(range).for_each(|(index, position)| *index = I::from_usize(first + position * step));
            })
        });
        Ok(())
    }

    unsafe fn summarize(&self, values: Address, len: usize) -> Result<Summary> {
        // SAFETY: the caller vouches for the values.
        let values = unsafe { values.slice::<f64>(len) };
        let total = Mutex::new(Summary::EMPTY);
        self.for_ranges(len, &|range| {
            let part = values[range].iter().copied().map(Summary::of).fold(Summary::EMPTY, Summary::join);
            let mut total = lock(&total);
            *total = total.join(part);
        });
        Ok(*lock(&total))
    }
}
