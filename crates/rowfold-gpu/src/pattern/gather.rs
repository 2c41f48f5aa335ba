//! The values of a canonical copy, from the operand's.

use crate::Gpu;
use crate::jit::{Launch, Ptr, Types, Value, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::grid::grid_stride;
use crate::kernels::value::conjugate;
use crate::scratch::address_or_null;
use cubecl::prelude::*;
use rowfold_core::backend::ValueMap;
use rowfold_core::raw::{Address, Op, RawCsr};

/// Writes the `map.entries` values of `op(matrix)`.
pub fn gather(gpu: &Gpu, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Launch {
    let (to, from) = (Ptr::<Value>::new(to), Ptr::<Value>::new(matrix.values));
    let sources = Ptr::<usize>::new(map.sources.address());
    let starts = Ptr::<usize>::new(address_or_null(&map.starts));
    let conjugated = op == Op::ConjugateTranspose;
    let repeats = map.starts.is_some();
    let types = Types::new(matrix.pattern.index_type, matrix.value_type);
    let grid = grid_stride(gpu, map.entries);
    launch!(gather_values, types, grid, (to, from, sources, starts, map.entries, conjugated), (repeats))
}

/// A thread for each value of the copy. Repeats are added one by one, since their order is fixed, and before the
/// conjugation, which would change the sign of a zero sum.
#[cube]
fn gather_values(
    to: Ptr<Value>,
    from: Ptr<Value>,
    sources: Ptr<usize>,
    starts: Ptr<usize>,
    entries: usize,
    conjugated: bool,
    #[comptime] repeats: bool,
) {
    for entry in range_stepped(global_thread(), entries, global_threads()) {
        let mut first = entry;
        if comptime![repeats] {
            first = starts.get(entry);
        }
        let mut sum = from.get(sources.get(first));
        if comptime![repeats] {
            for repeat in first + 1..starts.get(entry + 1) {
                sum += from.get(sources.get(repeat));
            }
        }
        if conjugated {
            sum = conjugate(sum);
        }
        to.set(entry, sum);
    }
}
