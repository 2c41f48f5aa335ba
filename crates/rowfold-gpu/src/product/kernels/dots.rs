//! Masked rows with few places for their products: each place is a dot product, found by searching the segments.
//!
//! A plane takes a row, and a group of its lanes a place. Each lane searches one segment, and the group then folds
//! what its lanes found, in their order. So B needs no transposed copy.

use super::lists::List;
use super::operands::{Job, Operands};
use super::sieve::Sieve;
use crate::jit::{Column, Value};
use crate::kernels::matrix::Pattern;
use crate::kernels::plane::{self, lane, lanes};
use crate::kernels::segments::global_plane;
use crate::kernels::{block, semiring, value};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The lanes that share a place in a row with this many `entries` of A.
#[cube]
pub fn dot_group(entries: usize) -> u32 {
    let lanes = lanes().comptime();
    1u32 << (32 - (entries.min(comptime![lanes as usize]).max(1usize) as u32 - 1).leading_zeros())
}

/// Counts or fills the listed rows. A fill of values alone takes its places from C.
#[cube]
pub fn dots(operands: Operands, sieve: Sieve, list: List, #[comptime] job: Job) {
    let lanes = lanes().comptime();
    for item in range_stepped(global_plane(), list.len, block::global_threads() / comptime![lanes as usize]) {
        if comptime![job.values && !job.columns] {
            let row = list.items.get(item);
            let (start, len) = operands.result_row(row);
            dot_row(operands, sieve, row, operands.c, start, len, job);
        } else {
            let row = list.items.get(item);
            let (start, len) = sieve.mask.row(row);
            dot_row(operands, sieve, row, sieve.mask, start, len, job);
        }
    }
}

/// Tries `len` places of `places`, from `start`.
#[cube]
fn dot_row(
    operands: Operands,
    sieve: Sieve,
    row: usize,
    places: Pattern,
    start: usize,
    len: usize,
    #[comptime] job: Job,
) {
    let lanes = lanes().comptime();
    let (_, entries) = operands.a.row(row);
    let group = dot_group(entries);
    let mut kept = 0usize;
    for first in range_stepped(0usize, len, (lanes / group) as usize) {
        let place = first + (lane() / group) as usize;
        let column = places.column(start + place.min(len - 1));
        let (is_reached, sum) = dot(operands, row, column, group, job);
        let mut keeps = place < len && lane().is_multiple_of(group);
        if comptime![job.columns || job.counts()] {
            let mut is_there = is_reached;
            if comptime![job.addend] {
                is_there |= operands.d.stores(row, column);
            }
            if sieve.exclude.rows > 0 {
                is_there &= !sieve.exclude.stores(row, column);
            }
            keeps &= is_there;
        }
        let keepers = plane::ballot(keeps);
        if comptime![!job.counts()] {
            let (at, room) = operands.result_part(row, kept + plane::count_before(keepers) as usize, 1u32);
            if keeps && room > 0 {
                if comptime![job.columns] {
                    operands.c.set_column(at, column);
                }
                if comptime![job.values] {
                    operands.c_values.set(at, operands.alpha.load().scale(sum));
                }
            }
        }
        kept += plane::count(keepers) as usize;
    }
    if comptime![job.counts()] && lane() == 0 {
        operands.c.offsets.set(row, kept);
    }
}

/// Whether a product reaches this group's `column`, and the fold of those that do.
#[cube]
fn dot(operands: Operands, row: usize, column: Column, group: u32, #[comptime] job: Job) -> (bool, Value) {
    let (first_entry, entries) = operands.a.row(row);
    let leader = lane() / group * group;
    let mut is_reached = false;
    let mut sum = semiring::identity();
    let mut total = semiring::identity();
    for first in range_stepped(0usize, entries, group as usize) {
        let entry = first + (lane() - leader) as usize;
        let (start, len) = operands.segment(first_entry + entry.min(entries - 1));
        let at = operands.b.lower_bound(start, len, column);
        let mut is_hit = entry < entries && at < start + len;
        if is_hit {
            is_hit = operands.b.column(at) == column;
        }
        let mut hits = plane::ballot(is_hit) >> leader as u64 & comptime![u64::MAX].runtime() >> (64 - group) as u64;
        is_reached |= hits != 0;
        if comptime![job.values] {
            let mut a = value::zero();
            let mut b = value::zero();
            if is_hit {
                a = operands.a_values.get(first_entry + entry);
                b = operands.b_values.get(at);
            }
            while plane_any(hits != 0) {
                let finder = leader + plane::first(hits) % group;
                let next = semiring::step(plane_shuffle(a, finder), plane_shuffle(b, finder), sum);
                sum = select(hits != 0, next, sum);
                hits &= hits - 1;
            }
            let end = first + group as usize;
            if entries > RUN_LENGTH && (end.is_multiple_of(RUN_LENGTH) || end >= entries) {
                total = semiring::add(total, sum);
                sum = select(end >= entries, total, semiring::identity());
            }
        } else if !plane_any(!is_reached) {
            break;
        }
    }
    (is_reached, sum)
}
