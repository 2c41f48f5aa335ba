//! Rows of a few short segments: a thread merges them, with a cursor for each in its registers.
//!
//! A launch covers every row, so that neighbours share cache lines, and passes over those of other methods.

use super::operands::{Job, Operands, no_column};
use crate::jit::{Column, Ptr, Value, shared_memory};
use crate::kernels::block::{global_thread, warps};
use crate::kernels::warp::{self, Reduce, lane, lanes, warp_index};
use crate::kernels::{semiring, value};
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
    job: Job,
}

#[cube]
impl Cursors {
    /// The cursors of a row that is not `merged` are at their ends. Each step is unrolled by itself, so that its loads are in flight together.
    fn open(operands: Operands, merged: bool, #[comptime] ways: usize, #[comptime] job: Job) -> Cursors {
        let count = comptime![ways + job.addend as usize];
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
                if comptime![job.values] {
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
        if comptime![job.addend] {
            at[ways] = operands.d.start(row);
            end[ways] = operands.d.start(row + 1);
        }
        let (column, b) = (Array::<Column>::new(count), Array::<Value>::new(ways));
        let mut cursors = Cursors { at, end, column, a, b, ways, job };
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

    fn load(&mut self, operands: Operands, wanted: bool, #[comptime] k: usize) {
        if wanted && self.at[k] < self.end[k] {
            if comptime![k == self.ways] {
                self.column[k] = operands.d.column(self.at[k]) + Column::cast_from(operands.b.base);
            } else {
                self.column[k] = operands.b.columns.get(self.at[k]);
                if comptime![self.job.values] {
                    self.b[k] = operands.b_values.get(self.at[k]);
                }
            }
        }
    }

    fn least(&self) -> Column {
        let mut least = self.column[0];
        #[unroll]
        for k in 1..comptime![self.ways + self.job.addend as usize] {
            least = min(least, self.column[k]);
        }
        least
    }

    /// Folds the products in `column`, and moves their cursors on.
    fn take(&mut self, operands: Operands, column: Column) -> Value {
        let mut sum = semiring::identity();
        #[unroll]
        for k in 0..comptime![self.ways + self.job.addend as usize] {
            let hit = self.column[k] == column;
            if hit {
                if comptime![self.job.values && k < self.ways] {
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

/// Counts rows of up to `ways` entries, and raises `widest[0]` to the most entries of C that one warp has.
#[cube]
pub fn merge_count(
    operands: Operands,
    flags: Ptr<u8>,
    widest: Ptr<u64>,
    #[comptime] ways: usize,
    #[comptime] job: Job,
) {
    let merged = is_merged(operands, flags);
    let mut cursors = Cursors::open(operands, merged, ways, job);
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

/// Fills rows of up to `most` entries of C.
/// A warp gathers up to `room` entries of C in shared memory, so as to write them side by side. Its two barriers
/// end the gathering and the writing.
#[cube]
pub fn merge_fill(
    operands: Operands,
    flags: Ptr<u8>,
    most: usize,
    room: u32,
    #[comptime] ways: usize,
    #[comptime] job: Job,
) {
    let warps = warps().comptime();
    let all_sums = shared_memory::<Value>();
    let sums = all_sums.skip(warp_index() * room);
    let columns = all_sums.skip(room * comptime![warps * job.values as u32]).cast::<Column>().skip(warp_index() * room);
    let (start, len) = operands.result_row(global_thread().min(operands.a.rows - 1));
    let merged = is_merged(operands, flags);
    let mut cursors = Cursors::open(operands, merged, ways, job);
    let count = select(merged, len.min(most) as u32, 0u32);
    let end = warp::scan::<u32>(count);
    let total = warp::last::<u32>(end);
    let mut next = end - count;
    let place = Place { begin: end - count, end, shift: start - (end - count) as usize };
    for window in range_stepped(0u32, total, room) {
        let stop = (window + room).min(total);
        while next < end.min(stop) {
            let column = cursors.least();
            let sum = cursors.take(operands, column);
            if comptime![job.values] {
                sums.set(next - window, sum);
            }
            if comptime![job.columns] {
                columns.set(next - window, column);
            }
            next += 1;
        }
        sync_plane();
        write_window(operands, place, window, stop, sums, columns, job);
        sync_plane();
    }
}

/// A lane's entries among its warp's, and what turns such a number into a position in C.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Place {
    begin: u32,
    end: u32,
    shift: usize,
}

/// Writes the gathered entries from `window` to `stop`, in stretches that rows of other methods interrupt.
#[cube]
fn write_window(
    operands: Operands,
    place: Place,
    window: u32,
    stop: u32,
    sums: Ptr<Value>,
    columns: Ptr<Column>,
    #[comptime] job: Job,
) {
    let lanes = lanes().comptime();
    let alpha = operands.alpha.load();
    let mut done = window;
    while done < stop {
        let ahead = place.end > done && place.end > place.begin;
        let shift = plane_shuffle(place.shift, warp::first(warp::ballot(ahead)));
        let until =
            warp::reduce::<u32>(select(ahead && place.shift != shift, place.begin, stop), Reduce::Min).min(stop);
        for i in range_stepped(done + lane(), until, lanes) {
            if comptime![job.values] {
                operands.c_values.set(shift + i as usize, alpha.scale(sums.get(i - window)));
            }
            if comptime![job.columns] {
                operands.c.set_column(shift + i as usize, columns.get(i - window) - Column::cast_from(operands.b.base));
            }
        }
        done = until;
    }
}
