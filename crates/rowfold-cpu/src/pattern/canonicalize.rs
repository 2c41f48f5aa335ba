//! Canonical copies, whose rows ascend strictly: order the entries, recording where each came from; join repeats;
//! then gather the values.

use crate::Cpu;
use crate::memory::{allocate, tabulate};
use crate::threads::{interrupt, lock};
use crate::transpose::Transposition;
use crate::view::{Rows, slice_mut};
use rowfold_core::backend::{Buffer, CanonicalCopy, Memory, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};
use rowfold_core::{Index, Result, Value, with_value_type};
use std::sync::Mutex;

/// The steps of work, of about a nanosecond, for each entry of a row that is sorted.
const STEPS_PER_SORTED_ENTRY: usize = 4;

/// Sorting a row this long takes a tenth of a second, so the sort itself asks whether to stop.
const POLLED_SORT_FROM: usize = 1 << 20;

/// # Safety
/// As for [`Patterns::canonicalize`]; the matrix has types `O` and `I`.
pub unsafe fn canonicalize<O: Index, I: Index>(
    cpu: &Cpu,
    matrix: &RawCsr,
    op: Op,
    canonical: bool,
    keep_map: bool,
) -> Result<CanonicalCopy> {
    let from = &matrix.pattern;
    let entries = from.entries;
    let has_values = matrix.values != Address::NULL || entries == 0;
    let rows = if op == Op::Plain { from.rows } else { from.cols };
    let offsets = allocate(rows + 1, size_of::<O>())?;
    let columns = allocate(entries, size_of::<I>())?;
    let ordered = RawPattern { rows, offsets: offsets.address(), columns: columns.address(), ..*from };
    let mut copy = CanonicalCopy { entries, offsets, columns, values: None, map: None };

    if op != Op::Plain && canonical && !keep_map {
        copy.values = has_values.then(|| allocate(entries, matrix.value_type.bytes())).transpose()?;
        // SAFETY: the caller vouches for the matrix, and the copy's arrays have the sizes that it needs.
        unsafe { transpose_without_map::<O, I>(cpu, matrix, op, &copy) }?;
        return Ok(copy);
    }

    let mut map = ValueMap { entries, sources: allocate(entries, size_of::<O>())?, starts: None };
    // SAFETY: the caller vouches for the matrix, and each step leaves `ordered` and `map` as the next one needs them.
    unsafe {
        if op == Op::Plain {
            cpu.copy(ordered.offsets, from.offsets, copy.offsets.bytes())?;
            sort_rows::<O, I>(cpu, &Rows::new(from), ordered.columns, map.sources.address());
        } else {
            let transposition = Transposition::<I>::count::<O>(cpu, from, ordered.offsets)?;
            transposition.place::<O, O>(cpu, ordered.columns, map.sources.address(), O::from_usize);
        }
        if !canonical && let Some((joined, starts)) = join_repeats::<O, I>(cpu, &Rows::new(&ordered))? {
            copy = joined;
            map.entries = copy.entries;
            map.starts = Some(starts);
        }
        if has_values {
            let values = allocate(copy.entries, matrix.value_type.bytes())?;
            cpu.gather_values(&map, matrix, op, values.address())?;
            copy.values = Some(values);
        }
    }
    copy.map = keep_map.then_some(map);
    Ok(copy)
}

/// Transposes a canonical matrix into `copy`, moving each value with its column.
///
/// # Safety
/// The matrix is valid and has types `O` and `I`. The copy's arrays have the sizes of its transpose.
unsafe fn transpose_without_map<O: Index, I: Index>(
    cpu: &Cpu,
    matrix: &RawCsr,
    op: Op,
    copy: &CanonicalCopy,
) -> Result<()> {
    let columns = copy.columns.address();
    // SAFETY: passed on from the caller.
    unsafe {
        let transposition = Transposition::<I>::count::<O>(cpu, &matrix.pattern, copy.offsets.address())?;
        match &copy.values {
            None => transposition.place::<O, ()>(cpu, columns, columns, |_| ()),
            Some(values) => with_value_type!(matrix.value_type, T => {
                let source = matrix.values.slice::<T>(copy.entries);
                transposition.place::<O, T>(cpu, columns, values.address(), move |at| apply(op, source[at]))
            }),
        }
    }
    Ok(())
}

#[inline(always)]
fn apply<T: Value>(op: Op, value: T) -> T {
    if op == Op::ConjugateTranspose { value.conjugate() } else { value }
}

/// Writes each row's columns in order, equal ones as stored, and the position that each came from.
///
/// # Safety
/// Both arrays have room for every entry.
unsafe fn sort_rows<O: Index, I: Index>(cpu: &Cpu, matrix: &Rows<I>, columns: Address, sources: Address) {
    matrix.for_parts(cpu, STEPS_PER_SORTED_ENTRY * matrix.columns.len(), &|rows| {
        for row in rows {
            let range = matrix.range(row);
            let stored = matrix.row(row);
            // SAFETY: each row belongs to one task.
            let (columns, sources) =
                unsafe { (slice_mut::<I>(columns, range.clone()), slice_mut::<O>(sources, range.clone())) };
            sources.iter_mut().zip(range).for_each(|(source, position)| *source = O::from_usize(position));
            if stored.is_sorted() {
                columns.copy_from_slice(stored);
                continue;
            }
            let column = |source: &O| matrix.columns[source.to_usize()];
            // The position breaks ties, so the sort is stable without allocating.
            let key = |source: &O| i128::from(column(source).into()) << 64 | i128::from((*source).into());
            if stored.len() < POLLED_SORT_FROM {
                sources.sort_unstable_by_key(key);
            } else {
                sources.sort_unstable_by_key(|source| {
                    interrupt::poll(1);
                    key(source)
                });
            }
            columns.iter_mut().zip(&*sources).for_each(|(to, source)| *to = column(source));
        }
    });
}

/// The pattern without its repeats, and where each of its entries starts among the old ones. `None` if there are none.
fn join_repeats<O: Index, I: Index>(cpu: &Cpu, sorted: &Rows<I>) -> Result<Option<(CanonicalCopy, Buffer)>> {
    let schedule = cpu.schedule(sorted.columns.len() + sorted.rows);
    let tasks = schedule.tasks;
    let distinct = |row| sorted.row(row).chunk_by(I::eq);
    let counts = Mutex::new(tabulate(tasks, |_| 0)?);
    cpu.for_tasks(schedule, &|task| {
        let count = sorted.part(task, tasks).map(|row| distinct(row).count()).sum::<usize>();
        lock(&counts)[task] = count;
    });
    let counts = &*lock(&counts);
    let entries = counts.iter().sum();
    if entries == sorted.columns.len() {
        return Ok(None);
    }

    let offsets = allocate(sorted.rows + 1, size_of::<O>())?;
    let columns = allocate(entries, size_of::<I>())?;
    let starts = allocate(entries + 1, size_of::<O>())?;
    cpu.for_tasks(schedule, &|task| {
        let mut at: usize = counts[..task].iter().sum();
        for row in sorted.part(task, tasks) {
            let mut start = sorted.start(row);
            // SAFETY: each row belongs to one task, whose entries were counted above.
            unsafe {
                offsets.address().pointer::<O>().add(row).write(O::from_usize(at + sorted.base));
                for repeats in distinct(row) {
                    columns.address().pointer::<I>().add(at).write(repeats[0]);
                    starts.address().pointer::<O>().add(at).write(O::from_usize(start));
                    at += 1;
                    start += repeats.len();
                }
            }
        }
    });
    // SAFETY: both arrays were allocated with one element to spare.
    unsafe {
        offsets.address().pointer::<O>().add(sorted.rows).write(O::from_usize(entries + sorted.base));
        starts.address().pointer::<O>().add(entries).write(O::from_usize(sorted.columns.len()));
    }
    Ok(Some((CanonicalCopy { entries, offsets, columns, values: None, map: None }, starts)))
}

/// Writes the values of a canonical copy, adding repeats in their stored order.
///
/// # Safety
/// As for [`Patterns::gather_values`]; the matrix has offsets of type `O` and values of type `T`.
pub unsafe fn gather<O: Index, T: Value>(cpu: &Cpu, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) {
    let stored = matrix.pattern.entries;
    // SAFETY: the caller vouches for the matrix and for its map.
    let (values, sources, starts) = unsafe {
        let starts = map.starts.as_ref().map(|starts| starts.address().slice::<O>(map.entries + 1));
        (matrix.values.slice::<T>(stored), map.sources.address().slice::<O>(stored), starts)
    };
    cpu.for_ranges(map.entries, &|range| {
        let value = |source: &O| values[source.to_usize()];
        // SAFETY: `to` has room for the copy's entries, and each belongs to one range.
        let to = unsafe { slice_mut::<T>(to, range.clone()) }.iter_mut();
        match starts {
            None => to.zip(&sources[range]).for_each(|(to, source)| *to = apply(op, value(source))),
            Some(starts) => to.zip(starts[range.start..].windows(2)).for_each(|(to, ends)| {
                let repeats = &sources[ends[0].to_usize()..ends[1].to_usize()];
                *to = apply(op, repeats[1..].iter().map(value).fold(value(&repeats[0]), T::plus));
            }),
        }
    });
}
