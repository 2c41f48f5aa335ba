//! Converts indices from one width and base to another.

use crate::Gpu;
use crate::jit::{Launch, Ptr, Types, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::grid::grid_stride;
use cubecl::prelude::*;
use rowfold_core::IndexType;
use rowfold_core::backend::IndexArray;

/// Copies `len` indices, adding `shift` to each.
pub fn convert(gpu: &Gpu, to: IndexArray, from: IndexArray, len: usize, shift: i64) -> Launch {
    let (to_wide, from_wide) = (to.width == size_of::<i64>(), from.width == size_of::<i64>());
    let in_place = to.address == from.address;
    let (to, from) = (Ptr::<i32>::new(to.address), Ptr::<i32>::new(from.address));
    let types = Types::pattern(IndexType::I64);
    launch!(
        convert_indices,
        types,
        grid_stride(gpu, len),
        (to, from, len, shift as u64),
        (to_wide, from_wide, in_place)
    )
}

/// A thread for each index. In place, `from` is not used: memory that is written must be reached through one argument.
#[cube]
fn convert_indices(
    to: Ptr<i32>,
    from: Ptr<i32>,
    len: usize,
    shift: u64,
    #[comptime] to_wide: bool,
    #[comptime] from_wide: bool,
    #[comptime] in_place: bool,
) {
    for i in range_stepped(global_thread(), len, global_threads()) {
        let index = if comptime![in_place] { read(to, i, from_wide) } else { read(from, i, from_wide) };
        let shifted = index + shift as i64;
        if comptime![to_wide] {
            to.cast::<i64>().set(i, shifted);
        } else {
            to.set(i, shifted as i32);
        }
    }
}

#[cube]
fn read(array: Ptr<i32>, i: usize, #[comptime] wide: bool) -> i64 {
    if comptime![wide] { array.cast::<i64>().get(i) } else { array.get(i) as i64 }
}
