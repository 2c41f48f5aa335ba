//! The fill: a launch for each list that the count made.

use super::classes::ResidentShape;
use super::kernels::lists::Summary;
use super::kernels::operands::{Job, Operands};
use super::kernels::sieve::Sieve;
use super::kernels::streamed::Filling;
use super::kernels::survey::{COPIED, DOTTED, MERGED, RESIDENT, RESIDENT_CLASSES};
use super::kernels::{addend, copy, dots, merge, resident, streamed};
use super::{Sorted, marks, pattern_operands};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Value, launch};
use crate::kernels::value::ScalarSource;
use rowfold_core::Result;
use rowfold_core::backend::ProductFill;
use rowfold_core::raw::{Address, Scalar};

const ADDEND_THREADS: usize = 256;

/// # Safety
/// As for [`Product::fill_product`](rowfold_core::backend::Product::fill_product).
pub unsafe fn fill(gpu: &Gpu, sorted: &Sorted, fill: &ProductFill) -> Result<()> {
    let (patterns, semiring) = (&fill.terms.patterns, fill.terms.semiring);
    let (columns, values) = (fill.parts.columns(), fill.parts.values());
    let job = Job { addend: patterns.d.is_some(), masked: sorted.classes.masked, columns, values, semiring };
    let operands = Operands {
        c: (&fill.c.pattern).into(),
        a_values: Ptr::new(fill.terms.a_values),
        b_values: Ptr::new(fill.terms.b_values),
        c_values: Ptr::new(fill.c.values),
        alpha: fill.terms.alpha.into(),
        ..pattern_operands(&fill.terms.patterns)
    };
    // Under a zero α the factors' values may be null, and every fold comes to +0.
    let folds = job.values
        && fill.terms.alpha != Scalar::of(0.0)
        && ![fill.terms.a_values, fill.terms.b_values].contains(&Address::NULL);
    let launches = match &sorted.refills {
        Some(refills) => refills.launches(sorted, operands, Job { values: folds, ..job })?,
        None => row_launches(sorted, operands, patterns.into(), Job { values: folds, ..job }),
    };
    let cleared = if job.values && !folds { operands.c.entries * fill.c.value_type.bytes() } else { 0 };

    let added = if job.values { operands.d.entries } else { 0 };
    let grid = sorted.classes.grid(added.div_ceil(ADDEND_THREADS), ADDEND_THREADS);
    let (d_values, beta) = (Ptr::<Value>::new(fill.terms.d_values), ScalarSource::from(fill.terms.beta));
    let add = launch!(addend::add_addend, sorted.classes.types_for(job), grid, (operands, d_values, beta), ());
    // SAFETY: the lists came from these patterns, each row is in one, and every write is bounded by C's entries.
    unsafe {
        gpu.prepare(launches.iter().chain([&add]))?;
        gpu.zero(fill.c.values, cleared)?;
        gpu.run_together(launches)?;
        gpu.run(add)
    }
}

/// The launches that fill every row, heaviest first.
fn row_launches(sorted: &Sorted, operands: Operands, sieve: Sieve, job: Job) -> Vec<Launch> {
    if job.counts() {
        return Vec::new();
    }
    let (classes, rows) = (&sorted.classes, &sorted.rows);
    let types = classes.types_for(job);
    let mut launches = streamed_launches(sorted, operands, sieve, job);
    if job.masked {
        launches.extend(dots_launch(sorted, operands, sieve, job));
        return launches;
    }
    launches.extend(resident_launches(sorted, operands, job));
    launches.push(merge_launch(sorted, operands, job));
    let copied = rows.list(COPIED);
    launches.push(launch!(copy::copy_fill, types, classes.copy_grid(copied.len), (operands, copied), (job)));
    launches
}

/// The launch that counts or fills a masked product's rows of dot products.
pub fn dots_launch(sorted: &Sorted, operands: Operands, sieve: Sieve, job: Job) -> Option<Launch> {
    let (types, list) = (sorted.classes.types_for(job), sorted.rows.list(DOTTED));
    job.masked.then(|| launch!(dots::dots, types, sorted.classes.dots_grid(list.len), (operands, sieve, list), (job)))
}

/// The launch that fills the merged rows.
pub fn merge_launch(sorted: &Sorted, operands: Operands, job: Job) -> Launch {
    let (classes, rows, types) = (&sorted.classes, &sorted.rows, sorted.classes.types_for(job));
    let (grid, room) = classes.merge_fill_grid(operands.a.rows, sorted.widest_merge, job);
    let (ways, most) = (classes.merge_ways(rows.summaries[MERGED]), classes.tuning.merge_products);
    launch!(merge::merge_fill, types, grid, (operands, sorted.notes.merged, most, room), (ways, job))
}

/// The launches that count or fill the resident rows, heaviest first.
pub fn resident_launches(sorted: &Sorted, operands: Operands, job: Job) -> Vec<Launch> {
    let (classes, rows) = (&sorted.classes, &sorted.rows);
    let (types, spread) = (classes.types_for(job), classes.tuning.resident_spread as u32);
    let launch = |class: usize| {
        let ResidentShape { grid, depth, room } = classes.resident_shape(class, rows.summaries[RESIDENT + class], job);
        let list = rows.list(RESIDENT + class);
        if job.counts() {
            launch!(resident::resident_count, types, grid, (operands, list), (depth, job))
        } else {
            launch!(resident::resident_fill, types, grid, (operands, list, room, spread), (depth, job))
        }
    };
    (0..RESIDENT_CLASSES).rev().filter(|class| rows.summaries[RESIDENT + class].len > 0).map(launch).collect()
}

fn streamed_launches(sorted: &Sorted, operands: Operands, sieve: Sieve, job: Job) -> Vec<Launch> {
    let (classes, fills) = (&sorted.classes, &sorted.fills);
    let rows = sorted.streamed();
    let (marks, stride) = (marks(operands.b, sorted.packed), classes.stride(rows));
    // Without columns to write, the bitmaps come from C's own, so one kernel serves with or without D and packing.
    let marking = if job.columns {
        classes.marking(rows, sorted.packed.is_some())
    } else {
        classes.marking(Summary::default(), false)
    };
    let job = Job { addend: job.columns && job.addend, ..job };
    let launch = |class: usize| {
        let tasks = fills.summaries[class];
        let (room, saved) = (tasks.largest as u32, Ptr::new(sorted.saved));
        let filling = Filling { list: fills.list(class), layouts: classes.layouts(), room, saved };
        let (types, grid) = (classes.types_for(job), classes.fill_grid(class, tasks, job));
        launch!(
            streamed::streamed_fill,
            types,
            grid,
            (operands, marks, sieve, filling, sorted.tasks),
            (marking, stride, job)
        )
    };
    let count = classes.fill_classes(Summary::default()).count as usize;
    (0..count).rev().filter(|&class| fills.summaries[class].len > 0).map(launch).collect()
}
