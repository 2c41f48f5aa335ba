//! Dealing work out to whole warps, and the entries of a warp's segments to its lanes.

use super::block::warps;
use super::warp::{lanes, warp_index};
use cubecl::prelude::*;

/// [`warp_index`], in such a way that the compiler sees that all lanes agree. It then keeps what follows from it in
/// registers that the warp shares, and spares each shuffle a check for lanes that have diverged.
#[cube]
pub fn shared_warp_index() -> usize {
    plane_shuffle(warp_index(), 0u32) as usize
}

/// The same within the whole launch.
#[cube]
pub fn global_warp() -> usize {
    let warps = warps().comptime();
    CUBE_POS_X as usize * warps as usize + shared_warp_index()
}

/// The first lane whose `end` is above this lane's `number`. Ends ascend, and the last is above every number.
#[cube]
pub fn owner_of(number: u32, end: u32) -> u32 {
    let lanes = lanes().comptime();
    let mut passed = 0u32;
    #[unroll]
    for step in 0..comptime![lanes.ilog2()] {
        let half = comptime![lanes >> (step + 1)];
        passed += select(plane_shuffle(end, passed + half - 1) <= number, half, 0u32);
    }
    passed
}
