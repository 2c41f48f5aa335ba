//! The fill: a launch for each list that the count made.

use super::classes::ResidentShape;
use super::kernels::lists::Summary;
use super::kernels::operands::{Job, Operands};
use super::kernels::sieve::Sieve;
use super::kernels::streamed::Filling;
use super::kernels::survey::{COPIED, DOTTED, MERGED, RESIDENT, RESIDENT_CLASSES};
use super::kernels::{addend, copy, dots, merge, resident, runs, streamed};
use super::listed::Joined;
use super::{Sorted, marks, pattern_operands};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Value, launch};
use crate::kernels::value::ScalarSource;
use rowfold_core::Result;
use rowfold_core::backend::ProductFill;
use rowfold_core::raw::{Address, Scalar};

/// The block of the kernels that follow the rows' own.
const THREADS: usize = 256;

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
    let grid = sorted.classes.grid(added.div_ceil(THREADS), THREADS);
    let (d_values, beta) = (Ptr::<Value>::new(fill.terms.d_values), ScalarSource::from(fill.terms.beta));
    let add = launch!(addend::add_addend, sorted.classes.types_for(job), grid, (operands, d_values, beta), ());
    let run_sums = if folds { sorted.runs.len * sorted.runs.cols } else { 0 };
    let grid = sorted.classes.grid(run_sums.div_ceil(THREADS), THREADS);
    let add_runs = launch!(runs::add_runs, sorted.classes.types_for(job), grid, (operands, sorted.runs), ());
    // SAFETY: the lists came from these patterns, each row is in one, and every write is bounded by C's entries.
    unsafe {
        gpu.prepare(launches.iter().chain([&add_runs, &add]))?;
        gpu.zero(fill.c.values, cleared)?;
        gpu.run_together(launches)?;
        gpu.run(add_runs)?;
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
    let (grid, team) = sorted.classes.dots_grid(sorted.rows.summaries[DOTTED]);
    job.masked.then(|| launch!(dots::dots, types, grid, (operands, sieve, list), (team, job)))
}

/// The launch that fills the merged rows.
pub fn merge_launch(sorted: &Sorted, operands: Operands, job: Job) -> Launch {
    let (classes, rows, types) = (&sorted.classes, &sorted.rows, sorted.classes.types_for(job));
    let (grid, room) = classes.merge_fill_grid(operands.a.rows, sorted.widest_merge, job);
    let (ways, most) = (
        classes.merge_ways(rows.summaries[MERGED]),
        classes.tuning.merge_products.max(classes.tuning.merge_alike_products),
    );
    launch!(merge::merge_fill, types, grid, (operands, sorted.notes.merged, most, room), (ways, job))
}

/// The launches that count or fill the resident rows, heaviest first.
pub fn resident_launches(sorted: &Sorted, operands: Operands, job: Job) -> Vec<Launch> {
    let (classes, rows) = (&sorted.classes, &sorted.rows);
    let (types, spread) = (classes.types_for(job), classes.tuning.resident_spread as u32);
    let launch = |Joined { class, list, summary }| {
        let ResidentShape { grid, depth, room } = classes.resident_shape(class - RESIDENT, summary, job);
        if job.counts() {
            launch!(resident::resident_count, types, grid, (operands, list), (depth, job))
        } else {
            launch!(resident::resident_fill, types, grid, (operands, list, room, spread), (depth, job))
        }
    };
    let most = |class: usize| classes.most_joined(classes.lanes() << (class - RESIDENT));
    rows.launches(RESIDENT..RESIDENT + RESIDENT_CLASSES, most).into_iter().map(launch).collect()
}

fn streamed_launches(sorted: &Sorted, operands: Operands, sieve: Sieve, job: Job) -> Vec<Launch> {
    let (classes, fills) = (&sorted.classes, &sorted.fills);
    let rows = sorted.streamed();
    let marks = marks(operands.b, sorted.packed);
    // Without columns to write, the bitmaps come from C's own, so one kernel serves with or without D and packing.
    let marking = if job.columns {
        classes.marking(rows, sorted.packed.is_some())
    } else {
        classes.marking(Summary::default(), false)
    };
    let job = Job { addend: job.columns && job.addend, ..job };
    let count = classes.fill_classes(Summary::default()).count as usize;
    let threads = |list: usize| if list < count { classes.lanes() << list } else { classes.dealt_threads() };
    let launch = |Joined { class, list, summary }| {
        let stride = if class < count { classes.stride(rows, threads(class)) } else { classes.dealt_stride() };
        let (room, saved) = (summary.largest as u32, Ptr::new(sorted.saved));
        let filling = Filling { list, layouts: classes.layouts(), room, saved, runs: sorted.runs };
        let (types, grid) = (classes.types_for(job), classes.fill_grid(threads(class), summary, stride, job));
        launch!(
            streamed::streamed_fill,
            types,
            grid,
            (operands, marks, sieve, filling, sorted.tasks),
            (marking, stride, job)
        )
    };
    let kinds = [count..count + 1, 0..count];
    kinds
        .into_iter()
        .flat_map(|kind| fills.launches(kind, |list| classes.most_joined(threads(list))))
        .map(launch)
        .collect()
}
