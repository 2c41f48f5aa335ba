//! The dot method's kernel.

use crate::jit::{Column, Value};
use crate::kernels::block::global_warp;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, lane, lanes};
use crate::kernels::{block, semiring, value};
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The searches, idle lanes included, that a warp makes for a row with so many `places` and entries of A.
#[cube]
pub fn dot_searches(places: usize, a_entries: u32) -> u64 {
    places as u64 * a_entries.max(dot_group(a_entries as usize, lanes().comptime())) as u64
}

/// The lanes of a `team` that share a place in a row with this many `entries` of A.
#[cube]
fn dot_group(entries: usize, #[comptime] team: u32) -> u32 {
    1u32 << (32 - (entries.min(comptime![team as usize]).max(1usize) as u32 - 1).leading_zeros())
}

/// The bits of a ballot for this lane's aligned group of `size` lanes.
#[cube]
fn own_bits(ballot: u64, size: u32) -> u64 {
    ballot >> (lane() & !(size - 1)) as u64 & comptime![u64::MAX].runtime() >> (64 - size) as u64
}

/// Counts or fills the listed rows. A `team` of lanes takes a row, and a group within the team takes a place. Each lane
/// searches one segment, and the group then folds what its lanes found, in their order.
///
/// A row may have any length, but never gets more than a warp. A fill of values alone takes its places from C. There
/// are no barriers: lanes meet only in ballots and shuffles, so every loop runs until the whole warp is done.
#[cube]
pub fn dots(
    operands: Operands,
    filter: MaskFilter,
    list: WorkList,
    #[comptime] team: u32,
    #[comptime] mode: KernelMode,
) {
    let lanes = lanes().comptime();
    let is_refill = comptime![mode.values && !mode.columns];
    let teams = comptime![(lanes / team) as usize];
    for first in range_stepped(global_warp() * teams, list.len, block::global_threads() / comptime![team as usize]) {
        let item = first + (lane() / team) as usize;
        let row = list.get(item.min(list.len - 1));
        let (start, len) = if comptime![is_refill] { operands.result_row(row) } else { filter.mask.row(row) };
        let places = if comptime![is_refill] { operands.c } else { filter.mask };
        let kept = dot_row(operands, filter, row, places, start, select(item < list.len, len, 0usize), team, mode);
        if comptime![mode.counts()] && item < list.len && lane().is_multiple_of(team) {
            operands.c.offsets.set(row, kept);
        }
    }
}

/// Tries `len` places of `places`, from `start`, and returns how many are kept.
#[cube]
#[allow(clippy::too_many_arguments)]
fn dot_row(
    operands: Operands,
    filter: MaskFilter,
    row: usize,
    places: Pattern,
    start: usize,
    len: usize,
    #[comptime] team: u32,
    #[comptime] mode: KernelMode,
) -> usize {
    let (first_entry, entries) = operands.a.row(row);
    let group = dot_group(entries, team);
    let mut kept = 0usize;
    let mut place = (lane() % team / group) as usize;
    while plane_any(place < len) {
        let mut column = Column::from_int(0);
        if place < len {
            column = places.column(start + place);
        }
        let (is_reached, sum) = dot(operands, first_entry, select(place < len, entries, 0usize), column, group, mode);
        let mut keeps = place < len && lane().is_multiple_of(group);
        if comptime![mode.columns || mode.counts()] {
            keeps &= has_entry(operands, filter, row, column, is_reached, mode);
        }
        let keepers = own_bits(warp::ballot(keeps), team.runtime());
        if comptime![!mode.counts()] && keeps {
            let before = warp::count(keepers & ((1u64 << (lane() % team) as u64) - 1));
            let (at, room) = operands.result_part(row, kept + before as usize, 1u32);
            if comptime![mode.columns] && room > 0 {
                operands.c.set_column(at, column);
            }
            if comptime![mode.values] && room > 0 {
                operands.c_values.set(at, operands.alpha.load().scale(sum));
            }
        }
        kept += warp::count(keepers) as usize;
        place += (team / group) as usize;
    }
    kept
}

/// Whether C has an entry at a place that the mask allows.
#[cube]
fn has_entry(
    operands: Operands,
    filter: MaskFilter,
    row: usize,
    column: Column,
    is_reached: bool,
    #[comptime] mode: KernelMode,
) -> bool {
    let mut has_entry = is_reached;
    if comptime![mode.addend] {
        has_entry |= operands.d.stores(row, column);
    }
    if filter.exclude.rows > 0 {
        has_entry &= !filter.exclude.stores(row, column);
    }
    has_entry
}

/// Whether a product reaches this group's `column`, and the fold of those that do.
#[cube]
fn dot(
    operands: Operands,
    first_entry: usize,
    entries: usize,
    column: Column,
    group: u32,
    #[comptime] mode: KernelMode,
) -> (bool, Value) {
    let own = lane() & (group - 1);
    let mut is_reached = false;
    let mut sum = semiring::identity();
    let mut total = semiring::identity();
    let mut done = 0usize;
    while plane_any(done < entries && (comptime![mode.values] || !is_reached)) {
        let entry = done + own as usize;
        let mut at = 0usize;
        let mut is_hit = false;
        if entry < entries {
            let (start, len) = operands.segment(first_entry + entry);
            at = operands.b.lower_bound(start, len, column);
            if at < start + len {
                is_hit = operands.b.column(at) == column;
            }
        }
        let mut hits = own_bits(warp::ballot(is_hit), group);
        is_reached |= hits != 0;
        let was_open = done < entries;
        done += group as usize;
        if comptime![mode.values] {
            let mut a = value::zero();
            let mut b = value::zero();
            if is_hit {
                a = operands.a_values.get(first_entry + entry);
                b = operands.b_values.get(at);
            }
            while plane_any(hits != 0) {
                let finder = lane() - own + (warp::first(hits) & (group - 1));
                let next = semiring::step(plane_shuffle(a, finder), plane_shuffle(b, finder), sum);
                sum = select(hits != 0, next, sum);
                hits &= hits - 1;
            }
            // A run has ended, so its sum joins the total.
            if was_open && entries > RUN_LENGTH && (done.is_multiple_of(RUN_LENGTH) || done >= entries) {
                total = semiring::add(total, sum);
                sum = select(done >= entries, total, semiring::identity());
            }
        }
    }
    (is_reached, sum)
}
