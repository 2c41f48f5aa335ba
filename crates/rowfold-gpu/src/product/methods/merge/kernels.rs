//! The merge method's kernels.

use crate::jit::{Column, Ptr, Value, shared_memory};
use crate::kernels::block::{global_thread, warps};
use crate::kernels::warp::{self, Reduce, lane, lanes, warp_index};
use crate::kernels::{semiring, value};
use crate::product::shared::operands::{KernelMode, Operands, no_column};
use cubecl::prelude::*;

/// A place in each segment, and last in D's row. Columns are kept as B stores them, which saves a subtraction.
#[derive(CubeType)]
struct Cursors {
    at: Array<usize>,
    end: Array<usize>,
    column: Array<Column>,
    a: Array<Value>,
    b: Array<Value>,
    #[cube(comptime)]
    ways: usize,
    #[cube(comptime)]
    mode: KernelMode,
}

#[cube]
impl Cursors {
    /// The cursors at the start of this thread's row, or at its end if it is not `merged`. Each step is unrolled by
    /// itself, so that its loads are in flight together.
    fn open(operands: Operands, merged: bool, #[comptime] ways: usize, #[comptime] mode: KernelMode) -> Cursors {
        let count = comptime![ways + mode.addend as usize];
        let row = global_thread().min(operands.a.rows - 1);
        let (start, len) = operands.a.row(row);
        let entries = select(merged, len, 0usize);
        let mut at = Array::<usize>::new(count);
        let mut end = Array::<usize>::new(count);
        let mut a = Array::<Value>::new(ways);
        #[unroll]
        for k in 0..ways {
            at[k] = 0;
            a[k] = value::zero();
            if k < entries {
                at[k] = usize::cast_from(operands.a.columns.get(start + k));
                if comptime![mode.values] {
                    a[k] = operands.a_values.get(start + k);
                }
            }
        }
        #[unroll]
        for k in 0..ways {
            end[k] = at[k];
            if k < entries {
                let b_row = at[k] - operands.a.base as usize;
                at[k] = operands.b.start(b_row);
                end[k] = operands.b.start(b_row + 1);
            }
        }
        if comptime![mode.addend] {
            at[ways] = operands.d.start(row);
            end[ways] = operands.d.start(row + 1);
        }
        let column = Array::<Column>::new(count);
        let b = Array::<Value>::new(ways);
        let mut cursors = Cursors { at, end, column, a, b, ways, mode };
        #[unroll]
        for k in 0..count {
            cursors.column[k] = no_column();
            if comptime![k < ways] {
                cursors.b[k] = value::zero();
            }
            cursors.load(operands, merged, k);
        }
        cursors
    }

    /// Loads the entry at cursor `k`, if it is `wanted` and there is one.
    fn load(&mut self, operands: Operands, wanted: bool, #[comptime] k: usize) {
        if wanted && self.at[k] < self.end[k] {
            if comptime![k == self.ways] {
                self.column[k] = operands.d.column(self.at[k]) + Column::cast_from(operands.b.base);
            } else {
                self.column[k] = operands.b.columns.get(self.at[k]);
                if comptime![self.mode.values] {
                    self.b[k] = operands.b_values.get(self.at[k]);
                }
            }
        }
    }

    /// The next column of the row, or [`no_column`] after the last.
    fn least(&self) -> Column {
        let mut least = self.column[0];
        #[unroll]
        for k in 1..comptime![self.ways + self.mode.addend as usize] {
            least = min(least, self.column[k]);
        }
        least
    }

    /// Folds the products in `column`, and moves their cursors on.
    fn take(&mut self, operands: Operands, column: Column) -> Value {
        let mut sum = semiring::identity();
        #[unroll]
        for k in 0..comptime![self.ways + self.mode.addend as usize] {
            let hit = self.column[k] == column;
            if hit {
                if comptime![self.mode.values && k < self.ways] {
                    sum = semiring::step(self.a[k], self.b[k], sum);
                }
                self.at[k] += 1;
                self.column[k] = no_column();
            }
            self.load(operands, hit, k);
        }
        sum
    }
}

#[cube]
fn is_merged(operands: Operands, flags: Ptr<u8>) -> bool {
    let flag = flags.get(global_thread().min(operands.a.rows - 1));
    global_thread() < operands.a.rows && flag != 0
}

/// A thread counts a row by merging its columns. Each warp raises `widest[0]` to its entries of C.
///
/// A row of A has at most `ways` entries. There are no barriers.
#[cube]
pub fn merge_count(
    operands: Operands,
    flags: Ptr<u8>,
    widest: Ptr<u64>,
    #[comptime] ways: usize,
    #[comptime] mode: KernelMode,
) {
    let merged = is_merged(operands, flags);
    let mut cursors = Cursors::open(operands, merged, ways, mode);
    let mut count = 0u32;
    loop {
        let column = cursors.least();
        if column == no_column() {
            break;
        }
        cursors.take(operands, column);
        count += 1;
    }
    if merged {
        operands.c.offsets.set(global_thread(), count as usize);
    }
    let total = warp::reduce::<u32>(count, Reduce::Sum) as u64;
    if lane() == 0 && total > widest.atomic(0u32).load() {
        widest.atomic(0u32).fetch_max(total);
    }
}

/// A thread merges a row's products. Its warp gathers `room` entries of C at a time in shared memory, so as to write
/// them side by side.
///
/// A row of A has at most `ways` entries, and a row of C at most `most`. The warp's two barriers end the gathering and
/// the writing.
#[cube]
pub fn merge_fill(
    operands: Operands,
    flags: Ptr<u8>,
    most: usize,
    room: u32,
    #[comptime] ways: usize,
    #[comptime] mode: KernelMode,
) {
    let warps = warps().comptime();
    let all_sums = shared_memory::<Value>();
    let sums = all_sums.skip(warp_index() * room);
    let columns =
        all_sums.skip(room * comptime![warps * mode.values as u32]).cast::<Column>().skip(warp_index() * room);
    let (start, len) = operands.result_row(global_thread().min(operands.a.rows - 1));
    let merged = is_merged(operands, flags);
    let mut cursors = Cursors::open(operands, merged, ways, mode);
    let count = select(merged, len.min(most) as u32, 0u32);
    let end = warp::scan::<u32>(count);
    let total = warp::last::<u32>(end);
    let mut next = end - count;
    let own = LaneEntries { begin: end - count, end, shift: start - (end - count) as usize };
    for first in range_stepped(0u32, total, room) {
        let stop = (first + room).min(total);
        while next < end.min(stop) {
            let column = cursors.least();
            let sum = cursors.take(operands, column);
            if comptime![mode.values] {
                sums.set(next - first, sum);
            }
            if comptime![mode.columns] {
                columns.set(next - first, column);
            }
            next += 1;
        }
        sync_plane();
        write_gathered(operands, own, first, stop, sums, columns, mode);
        sync_plane();
    }
}

/// Which of a warp's entries of C are one lane's.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct LaneEntries {
    begin: u32,
    end: u32,
    /// What turns the number of one of these entries into its position in C.
    shift: usize,
}

/// Writes the gathered entries from `first` to `stop`, in stretches that rows of other methods interrupt.
#[cube]
fn write_gathered(
    operands: Operands,
    own: LaneEntries,
    first: u32,
    stop: u32,
    sums: Ptr<Value>,
    columns: Ptr<Column>,
    #[comptime] mode: KernelMode,
) {
    let lanes = lanes().comptime();
    let alpha = operands.alpha.load();
    let mut done = first;
    while done < stop {
        let ahead = own.end > done && own.end > own.begin;
        let shift = plane_shuffle(own.shift, warp::first(warp::ballot(ahead)));
        let until = warp::reduce::<u32>(select(ahead && own.shift != shift, own.begin, stop), Reduce::Min).min(stop);
        for i in range_stepped(done + lane(), until, lanes) {
            if comptime![mode.values] {
                operands.c_values.set(shift + i as usize, alpha.scale(sums.get(i - first)));
            }
            if comptime![mode.columns] {
                operands.c.set_column(shift + i as usize, columns.get(i - first) - Column::cast_from(operands.b.base));
            }
        }
        done = until;
    }
}
