//! Stable ranking of a block's items by bin, as in a pass of a radix sort. Each warp has a 16-bit tally for each bin.

use super::block::warps;
use super::warp;
use crate::jit::Ptr;
use cubecl::prelude::*;

/// How many items of this warp, in earlier calls or earlier lanes, have the same bin. Only the lanes in `present`
/// have one. Updates the bin's tally between two warp barriers: the first lets all lanes read the old tally, and
/// the second publishes the new one.
#[cube]
pub fn rank_in_warp(bin: u32, present: u64, tallies: Ptr<u16>, #[comptime] bits: u32) -> u32 {
    let mut peers = present;
    #[unroll]
    for bit in 0..bits {
        let is_set = bin & comptime![1u32 << bit] != 0;
        peers &= warp::ballot(is_set) ^ select(is_set, 0u64, u64::MAX);
    }
    let earlier_calls = tallies.get(bin) as u32;
    sync_plane();
    if peers != 0 && warp::first(peers) == warp::lane() {
        tallies.set(bin, (earlier_calls + warp::count(peers)) as u16);
    }
    sync_plane();
    earlier_calls + warp::count_before(peers)
}

/// A bin's items in all warps. Replaces each warp's tally with the sum of those before.
#[cube]
pub fn sum_over_warps(bin: u32, tallies: Ptr<u16>, #[comptime] bits: u32) -> u32 {
    let warps = warps().comptime();
    let mut sum = 0u32;
    #[unroll]
    for warp in 0..warps {
        let tally = tallies.get(comptime![warp << bits] + bin) as u32;
        tallies.set(comptime![warp << bits] + bin, sum as u16);
        sum += tally;
    }
    sum
}
