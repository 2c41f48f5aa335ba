//! Lists a matrix's entries in the order of op(A)'s, which transposes it or sorts its rows.
//!
//! CSR stores entries by row, so a stable sort by column transposes, and going on to sort by row sorts each row.
//! Either way, repeats stay in stored order.
//!
//! The [`radix_sort`] takes any matrix. Its time and memory depend on the entries and on the digits of an index, not
//! on the rows' lengths. The [`counting_sort`] transposes some large matrices faster, but only the card learns whether
//! a matrix suits it. So both are queued, and a [`Fallback`] stops one.

mod coo;
mod counting_sort;
mod fallback;
mod radix_sort;
mod rows;
pub mod tuning;

pub use coo::{Coo, Payload, SortInput};
pub use fallback::Fallback;

use crate::Gpu;
use crate::jit::Launch;
use coo::{Alternate, DoubleBuffer};
use counting_sort::CountingSort;
use radix_sort::RadixSort;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::Op;

/// A sort that has its memory and is ready to run.
pub struct Sort<'a> {
    result: Coo,
    _alternate: Alternate,
    /// The radix sort's state, and then any counting sort's.
    state: Buffer,
    /// The offsets in which a counting sort counts.
    counters: Option<&'a Buffer>,
    fallback: Fallback,
    launches: Vec<Launch>,
}

impl<'a> Sort<'a> {
    /// For a canonical matrix, `offsets` may be those of op(A). The counting sort is then tried where it may pay, and
    /// writes those offsets in place of the result's rows.
    pub fn new(input: SortInput, offsets: Option<&'a Buffer>) -> Result<Self> {
        let radix = RadixSort::new(input);
        let result = Coo::allocate(input)?;
        let alternate = Alternate::allocate(input, radix.passes() > 1 || input.op == Op::Plain)?;
        let lists = DoubleBuffer { result: result.addresses(), alternate: alternate.addresses };

        let counters = offsets.filter(|_| CountingSort::may_pay(input, radix.passes()));
        let counting = counters.map(|offsets| CountingSort::new(input, offsets.address()));
        let state = input.gpu.allocate(radix.state_bytes() + counting.as_ref().map_or(0, CountingSort::state_bytes))?;

        let mut fallback = Fallback::ALWAYS;
        let mut launches = Vec::new();
        if let Some(counting) = counting {
            let counting_state = state.address().plus(radix.state_bytes());
            fallback = Fallback::at(counting_state);
            launches.extend(counting.launches(lists, counting_state));
        }
        launches.extend(radix.launches(lists, state.address(), fallback));
        Ok(Self { result, _alternate: alternate, state, counters, fallback, launches })
    }

    /// Where the sorted entries will be.
    pub fn result(&self) -> &Coo {
        &self.result
    }

    /// Tells later launches whether the radix sort ran, and so whether the result has rows.
    pub fn fallback(&self) -> Fallback {
        self.fallback
    }

    /// Queues the sort and then `later`, having compiled all their kernels side by side.
    ///
    /// # Safety
    /// The matrix is valid, and the later launches may run once the result is there.
    pub unsafe fn run_before(mut self, gpu: &Gpu, later: impl IntoIterator<Item = Launch>) -> Result<Coo> {
        self.launches.extend(later);
        gpu.prepare(&self.launches)?;
        // SAFETY: each buffer is cleared to its own size, and the lists and the state were sized for these launches.
        unsafe {
            for buffer in self.counters.into_iter().chain([&self.state]) {
                gpu.zero(buffer.address(), buffer.bytes())?;
            }
            self.launches.into_iter().try_for_each(|launch| gpu.run(launch))?;
        }
        Ok(self.result)
    }
}
