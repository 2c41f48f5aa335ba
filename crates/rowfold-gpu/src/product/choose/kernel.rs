//! The kernel that bins rows.

use super::estimate::{RowEstimate, estimate_row, saturate};
use super::rules::{BinLimits, splits_into_runs};
use crate::jit::{Ptr, kernel_struct, shared_memory};
use crate::kernels::block::global_thread;
use crate::kernels::warp::lane;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::methods::bitmap::TaskOptions;
use crate::product::methods::bitmap::kernels::pack::PackedB;
use crate::product::methods::dot::kernels::dot_searches;
use crate::product::methods::hub::HubList;
use crate::product::shared::bins::{Bins, HAS_SHIFTED_ROWS, NO_BIN, Work};
use crate::product::shared::bit_field::in_field;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::row_bins::{BITMAP, DOT, EQUAL_ROWS, MERGE, ROW_COPY, RowInfo, SHIFTED_ROWS};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

kernel_struct! {
    /// How rows are binned, and where the outcome goes.
    pub struct RowBinning {
        pub limits: BinLimits,
        pub bins: Bins,
        pub row_info: RowInfo,
        pub options: TaskOptions,
        pub hubs: HubList,
    }
}

/// `group` lanes estimate a row, and the first of them chooses its bin. If the launch `publishes`, its last block
/// tells the host the counters.
///
/// There is a group for each row. A row that is empty or copied gets its size here, and one that the bitmap method
/// will add to gets zero. The only barriers are those of appending and publishing, which every thread reaches.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn bin_rows(
    operands: Operands,
    packed_b: PackedB,
    filter: MaskFilter,
    binning: RowBinning,
    mailbox: Ptr<u64>,
    publishes: bool,
    #[comptime] mode: KernelMode,
    #[comptime] packed: bool,
    #[comptime] group: u32,
) {
    let item = global_thread() / group as usize;
    let row = item.min(operands.a.rows - 1);
    let (_, addend_len) = operands.addend_row(row, mode);
    let estimate = estimate_row(operands, packed_b, row, addend_len, packed, group);
    let shifted = binning.shifted_group(operands, row, item == row, estimate.work, packed, group);
    let mut choice = Choice { bin: NO_BIN.runtime(), size: estimate.work.products };
    if item == row && lane().is_multiple_of(group) {
        binning.choose(&mut choice, operands, filter, row, estimate, shifted, mode, packed);
        binning.row_info.is_merged.set(row, (choice.bin == MERGE as u32) as u8);
    }
    let memory = shared_memory::<u64>();
    binning.bins.append(choice.bin, row, choice.size, estimate.work, memory);
    if publishes {
        binning.bins.publish_when_done(mailbox, memory);
    }
}

/// A row's bin, and its size there.
#[derive(CubeType, CubeTypeMut)]
struct Choice {
    bin: u32,
    size: u32,
}

/// A row's place in a group of shifted rows.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct ShiftedGroup {
    /// The rows of the group, from this one on.
    rows: u32,
    /// Whether an earlier row leads the group.
    follows: bool,
}

#[cube]
impl RowBinning {
    /// The whole warp looks for groups of shifted rows, unless equal rows are grouped instead.
    fn shifted_group(
        self,
        operands: Operands,
        row: usize,
        live: bool,
        work: Work,
        #[comptime] packed: bool,
        #[comptime] group: u32,
    ) -> ShiftedGroup {
        let shifted_rows = self.options.shifted_rows;
        let mut rows = 1u32.runtime();
        let mut follows = false.runtime();
        if comptime![packed] && shifted_rows.are_sought && !self.options.equal_rows.are_grouped() {
            let (found, is_follower) = shifted_rows.group_of(operands, row, live, group);
            rows = select(work.products <= shifted_rows.most_products, found, 1u32);
            follows = is_follower && work.products <= shifted_rows.most_products;
        }
        ShiftedGroup { rows, follows }
    }

    /// Tries the methods in order of preference.
    #[allow(clippy::too_many_arguments)]
    fn choose(
        self,
        choice: &mut Choice,
        operands: Operands,
        filter: MaskFilter,
        row: usize,
        estimate: RowEstimate,
        shifted: ShiftedGroup,
        #[comptime] mode: KernelMode,
        #[comptime] packed: bool,
    ) {
        let work = estimate.work;
        let mut needs_no_bin = work.products == 0;
        let mut takes_dots = false;
        let mut searches = 0u64;
        if comptime![mode.masked] && filter.mask.rows > 0 {
            let (_, places) = filter.mask.row(row);
            needs_no_bin |= places == 0;
            searches = dot_searches(places, work.a_entries);
            takes_dots = self.limits.takes_dots(searches, work);
        }
        if work.a_entries >= self.hubs.from_entries && !needs_no_bin {
            needs_no_bin = self.hubs.try_list(row, self.bins.counters);
        } else if work.a_entries > RUN_LENGTH as u32 && !needs_no_bin && !takes_dots {
            let (_, entries) = operands.a.row(row);
            if splits_into_runs(work) {
                needs_no_bin = self.options.runs.try_list(row, entries, self.bins.counters);
            }
        }
        if needs_no_bin {
            operands.c.offsets.set(row, 0usize);
        } else if takes_dots {
            choice.bin = DOT as u32;
            choice.size = saturate(searches);
        } else if comptime![!mode.masked] && self.limits.merges(operands.a, row, estimate) {
            choice.bin = MERGE as u32;
            choice.size = work.a_entries + 1;
        } else if self.limits.copies && work.a_entries == 1 && estimate.addend_len == 0 {
            choice.bin = ROW_COPY as u32;
            let (_, len) = operands.segment(operands.a.start(row));
            operands.c.offsets.set(row, len);
        } else {
            self.choose_radix_or_bitmap(choice, operands, row, estimate, shifted, packed);
        }
    }

    /// A row that follows another in a group goes in no bin, since its leader's task serves it.
    fn choose_radix_or_bitmap(
        self,
        choice: &mut Choice,
        operands: Operands,
        row: usize,
        estimate: RowEstimate,
        shifted: ShiftedGroup,
        #[comptime] packed: bool,
    ) {
        let mut equal_rows = 1u32.runtime();
        let mut shifted_rows = 1u32.runtime();
        let mut leads = true.runtime();
        // Rows that might be merged are judged one by one, so they are never grouped.
        if comptime![packed] && self.limits.never_merges(estimate.work) {
            let (rows, is_first) = self.options.equal_rows.group_of(row, operands.a.rows);
            equal_rows = rows;
            shifted_rows = shifted.rows;
            leads = is_first && !shifted.follows;
        }
        if shifted_rows > 1 && self.bins.counters.atomic(HAS_SHIFTED_ROWS).load() == 0 {
            self.bins.counters.atomic(HAS_SHIFTED_ROWS).store(1u64);
        }
        let is_grouped = equal_rows > 1 || shifted_rows > 1 || !leads;
        choice.bin = self.limits.radix_or_bitmap_bin(operands.a, row, estimate, is_grouped);
        if choice.bin >= BITMAP as u32 {
            choice.size = estimate.work.words;
            operands.c.offsets.set(row, 0usize);
            self.row_info.products.set(row, estimate.work.products);
            let group_sizes = in_field(equal_rows, EQUAL_ROWS) | in_field(shifted_rows, SHIFTED_ROWS);
            self.row_info.group_sizes.set(row, group_sizes as u8);
            choice.bin = select(leads, choice.bin, NO_BIN);
        }
    }
}
