//! The fill of rows that have slot maps, many at a time.

use super::map::{RowTarget, SlotMap};
use crate::product::methods::context::FillContext;
use crate::product::shared::{EncodedSemiring, Factors, Method, Values, with_each_semiring};
use crate::simd::{Level, MAX_SLOTS, with_fma};
use rowfold_core::{Index, Value};
use std::ops::Range;

/// # Safety
/// The count chose this method, [`Method::SlotMap`] or [`Method::SlotMapInRegisters`], for each row.
#[inline(never)]
pub unsafe fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>, method: Method) {
    let level = context.level;
    let is_plus_times = context.semiring() == EncodedSemiring::PLUS_TIMES;
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    let in_registers = is_plus_times && method == Method::SlotMapInRegisters;
    // SAFETY: the caller vouches for the maps, and `fill_rows` for the targets.
    unsafe {
        match (context.values, level) {
            (None, _) => fill_columns(context, rows),
            #[cfg(target_arch = "x86_64")]
            (Some(values), Level::Avx512(simd)) if const { !T::TYPE.is_complex() } && in_registers => {
                crate::simd::outlined!(simd, {
                    fill_rows(
                        context,
                        rows,
                        values,
                        #[inline(always)]
                        |factors, row, map, to| simd.accumulate_in_registers(factors, values, row, map, to),
                    )
                })
            }
            (Some(values), _) if is_plus_times => with_fma!(level, {
                fill_rows(
                    context,
                    rows,
                    values,
                    #[inline(always)]
                    |factors, row, map, to| map.accumulate(factors, row, values.over(EncodedSemiring::PLUS_TIMES), to),
                )
            }),
            (Some(values), _) => fill_rows(context, rows, values, |factors, row, map, to| {
                with_each_semiring!(Level::Baseline, values.semiring, T, semiring => {
                    map.accumulate(factors, row, values.over(semiring), to)
                })
            }),
        }
    }
}

/// # Safety
/// The rows' records are slot maps.
#[inline(never)]
unsafe fn fill_columns<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>) {
    let FillContext { factors, records, .. } = *context;
    let mut list = [I::default(); MAX_SLOTS];
    for row in rows {
        // SAFETY: the caller vouches for the record.
        let len = unsafe { SlotMap { record: records.of(row) }.list_columns(factors, row, &mut list) };
        context.writer.begin(row);
        context.writer.commit(0, &list, len);
        context.writer.end();
    }
}

/// Has `accumulate` compute each row: directly in C where it can, and otherwise in scratch for the writer to merge.
///
/// # Safety
/// The rows' records are slot maps.
#[inline(always)]
unsafe fn fill_rows<I: Index, T: Value>(
    context: &mut FillContext<I, T>,
    rows: Range<usize>,
    values: Values<T>,
    accumulate: impl Fn(&Factors<I>, usize, SlotMap, RowTarget<I, T>),
) {
    let records = context.records;
    // A local copy, which the stores below cannot alias.
    let factors = *context.factors;
    let mut list = [std::mem::MaybeUninit::<I>::uninit(); MAX_SLOTS];
    let list = list.as_mut_ptr().cast::<I>();
    context.writer.for_joined(
        rows,
        #[inline(always)]
        |writer, rows| {
            let mut span = writer.direct_span();
            let mut written = 0;
            for row in rows {
                if factors.limits.scattered {
                    factors.prefetch_after_row(row, values.b);
                }
                // SAFETY: the caller vouches for the record, and each entry gets a column.
                unsafe {
                    let map = SlotMap { record: records.of(row) };
                    let len = map.entries();
                    let is_direct = (span.room > 0) & (written + len <= span.room);
                    let target = if is_direct {
                        let columns = span.columns.map_or(list, |columns| columns.add(written));
                        RowTarget { columns, shift: span.shift, sums: span.sums.add(written) }
                    } else {
                        writer.advance(std::mem::take(&mut written));
                        RowTarget { columns: list, shift: 0, sums: writer.next_sums(len).as_mut_ptr() }
                    };
                    accumulate(&factors, row, map, target);
                    if is_direct {
                        written += len;
                    } else {
                        writer.commit(0, std::slice::from_raw_parts(list, len), len);
                        span = writer.direct_span();
                    }
                }
            }
            // SAFETY: that many went directly into C.
            unsafe { writer.advance(written) };
        },
    );
}
