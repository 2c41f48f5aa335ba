//! The hub method's kernels. Their threads work alone, so they have no barriers.

use crate::jit::{Ptr, Value, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::semiring;
use crate::kernels::value::same_bits;
use crate::product::shared::bins::HUBS_ASKED;
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;

kernel_struct! {
    /// Where binning lists the hubs.
    pub struct HubList {
        pub rows: Ptr<u64>,
        /// How many there is room for.
        pub len: usize,
        /// The entries from which a row of A is a hub.
        pub from_entries: u32,
    }
}

impl HubList {
    /// For a product that is to have no hubs.
    pub const NONE: Self = Self { rows: Ptr::NULL, len: 0, from_entries: u32::MAX };
}

#[cube]
impl HubList {
    /// Lists a row, if there is room after all that have asked before.
    pub fn try_list(self, row: usize, counters: Ptr<u64>) -> bool {
        let place = counters.atomic(HUBS_ASKED).fetch_add(1u64);
        let is_listed = place < self.len as u64;
        if is_listed {
            self.rows.set(place as usize, row as u64);
        }
        is_listed
    }
}

/// What a total holds until a product reaches it. Under + that is −0, which no sum from +0 of runs' sums can be.
#[cube]
fn unreached(operands: Operands) -> Value {
    let adds_by_plus = semiring::adds_by_plus().comptime();
    if comptime![adds_by_plus] { operands.alpha.load().negative_zero } else { semiring::identity() }
}

/// Threads stride over a row of C, and mark each value as unreached.
#[cube]
pub fn clear_totals(operands: Operands, row: usize) {
    let (start, len) = operands.result_row(row);
    for at in range_stepped(global_thread(), len, global_threads()) {
        operands.c_values.set(start + at, unreached(operands));
    }
}

/// Threads stride over one run's sums, and add each to the total of its column, unless masks have dropped that.
#[cube]
pub fn add_run(operands: Operands, row: usize, partial: Pattern, sums: Ptr<Value>, run: usize) {
    let (start, len) = partial.row(run);
    for entry in range_stepped(global_thread(), len, global_threads()) {
        let (at, is_kept) = operands.find_in_result(row, partial.column(start + entry));
        if is_kept {
            let stored = operands.c_values.get(at);
            let total = select(same_bits(stored, unreached(operands)), semiring::identity(), stored);
            operands.c_values.set(at, semiring::add(total, sums.get(start + entry)));
        }
    }
}

/// Threads stride over a row of C, and scale its totals by α. An unreached −0 stays, for β·D to be added to.
#[cube]
pub fn scale_totals(operands: Operands, row: usize) {
    let adds_by_plus = semiring::adds_by_plus().comptime();
    let alpha = operands.alpha.load();
    let (start, len) = operands.result_row(row);
    for at in range_stepped(global_thread(), len, global_threads()) {
        let total = operands.c_values.get(start + at);
        let stays = comptime![adds_by_plus] && same_bits(total, unreached(operands));
        operands.c_values.set(start + at, select(stays, total, alpha.scale(total)));
    }
}
