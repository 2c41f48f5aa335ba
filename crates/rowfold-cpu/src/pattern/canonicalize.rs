//! Canonical copies: order the entries, noting where each came from; join repeats; then fetch the values.

use super::transpose::Transposition;
use crate::Cpu;
use crate::memory::{allocate, tabulate};
use crate::team::lock;
use crate::view::{Rows, part_mut};
use rowfold_core::backend::{Buffer, CanonicalCopy, Memory, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};
use rowfold_core::{Index, Result, Value, with_value_type};
use std::sync::Mutex;

/// # Safety
/// As for [`Patterns::canonicalize`]; the matrix has types `O` and `I`.
pub unsafe fn canonicalize<O: Index, I: Index>(
    cpu: &Cpu,
    matrix: &RawCsr,
    op: Op,
    canonical: bool,
    keep_map: bool,
) -> Result<CanonicalCopy> {
    let (from, entries) = (&matrix.pattern, matrix.pattern.entries);
    let has_values = matrix.values != Address::NULL || entries == 0;
    let rows = if op == Op::Plain { from.rows } else { from.cols };
    let (offsets, columns) = (allocate(rows + 1, size_of::<O>())?, allocate(entries, size_of::<I>())?);
    let ordered = RawPattern { rows, offsets: offsets.address(), columns: columns.address(), ..*from };
    let mut copy = CanonicalCopy { entries, offsets, columns, values: None, map: None };

    if op != Op::Plain && canonical && !keep_map {
        copy.values = has_values.then(|| allocate(entries, matrix.value_type.bytes())).transpose()?;
        // SAFETY: the caller vouches for the matrix, and the copy's arrays have the sizes that it needs.
        unsafe {
            let transposition = Transposition::<I>::count::<O>(cpu, from, ordered.offsets)?;
            match &copy.values {
                None => transposition.place::<O, ()>(cpu, ordered.columns, ordered.columns, |_| ()),
                Some(values) => with_value_type!(matrix.value_type, T => {
                    let source = matrix.values.slice::<T>(entries);
                    transposition.place::<O, T>(cpu, ordered.columns, values.address(), move |at| apply(op, source[at]))
                }),
            }
        }
        return Ok(copy);
    }

    let mut map = ValueMap { entries, sources: allocate(entries, size_of::<O>())?, starts: None };
    // SAFETY: as above; each step leaves `ordered` and `map` as the next one needs them.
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
            (map.entries, map.starts) = (copy.entries, Some(starts));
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

#[inline(always)]
fn apply<T: Value>(op: Op, value: T) -> T {
    if op == Op::ConjugateTranspose { value.conjugate() } else { value }
}

/// Writes each row's columns in order, equal ones as stored, and the position that each came from.
///
/// # Safety
/// Both arrays have room for every entry.
unsafe fn sort_rows<O: Index, I: Index>(cpu: &Cpu, matrix: &Rows<I>, columns: Address, sources: Address) {
    let workers = cpu.workers_for(4 * matrix.columns.len());
    let tasks = cpu.tasks_for(workers);
    cpu.for_each(workers, tasks, &|_, task| {
        for row in matrix.part(task, tasks) {
            let (range, stored) = (matrix.range(row), matrix.row(row));
            // SAFETY: each row belongs to one task.
            let (columns, sources) =
                unsafe { (part_mut::<I>(columns, range.clone()), part_mut::<O>(sources, range.clone())) };
            sources.iter_mut().zip(range).for_each(|(source, position)| *source = O::from_usize(position));
            if stored.is_sorted() {
                columns.copy_from_slice(stored);
                continue;
            }
            let column = |source: &O| matrix.columns[source.to_usize()];
            sources
                .sort_unstable_by_key(|source| i128::from(column(source).into()) << 64 | i128::from((*source).into()));
            columns.iter_mut().zip(&*sources).for_each(|(to, source)| *to = column(source));
        }
    });
}

/// The pattern without its repeats, and where each of its entries starts among the old ones. `None` if there are none.
fn join_repeats<O: Index, I: Index>(cpu: &Cpu, sorted: &Rows<I>) -> Result<Option<(CanonicalCopy, Buffer)>> {
    let workers = cpu.workers_for(sorted.columns.len() + sorted.rows);
    let tasks = cpu.tasks_for(workers);
    let distinct = |row| sorted.row(row).chunk_by(I::eq);
    let counts = Mutex::new(tabulate(tasks, |_| 0)?);
    cpu.for_each(workers, tasks, &|_, task| {
        let count = sorted.part(task, tasks).map(|row| distinct(row).count()).sum::<usize>();
        lock(&counts)[task] = count;
    });
    let counts = &*lock(&counts);
    let entries = counts.iter().sum();
    if entries == sorted.columns.len() {
        return Ok(None);
    }

    let (offsets, columns) = (allocate(sorted.rows + 1, size_of::<O>())?, allocate(entries, size_of::<I>())?);
    let starts = allocate(entries + 1, size_of::<O>())?;
    cpu.for_each(workers, tasks, &|_, task| {
        let mut at: usize = counts[..task].iter().sum();
        for row in sorted.part(task, tasks) {
            let mut start = sorted.start(row);
            // SAFETY: each row belongs to one task, whose entries were counted above.
            unsafe {
                offsets.address().pointer::<O>().add(row).write(O::from_usize(at + sorted.base));
                for repeats in distinct(row) {
                    columns.address().pointer::<I>().add(at).write(repeats[0]);
                    starts.address().pointer::<O>().add(at).write(O::from_usize(start));
                    (at, start) = (at + 1, start + repeats.len());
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
        let to = unsafe { part_mut::<T>(to, range.clone()) }.iter_mut();
        match starts {
            None => to.zip(&sources[range]).for_each(|(to, source)| *to = apply(op, value(source))),
            Some(starts) => to.zip(starts[range.start..].windows(2)).for_each(|(to, ends)| {
                let repeats = &sources[ends[0].to_usize()..ends[1].to_usize()];
                *to = apply(op, repeats[1..].iter().map(value).fold(value(&repeats[0]), T::plus));
            }),
        }
    });
}
