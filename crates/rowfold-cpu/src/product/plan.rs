//! What is decided before the count: how many threads, how much scratch, and which aids to build.

use super::count::Chunk;
use super::hits::{self, ByColumn, Hit};
use super::packed::Packed;
use super::runs::Runs;
use super::scaled;
use super::workspace::Needs;
use crate::Cpu;
use crate::device::share;
use crate::simd::MAX_SLOTS;

use crate::tuning::{LANES, Tuning};
use crate::view::Rows;
use rowfold_core::backend::{ProductPatterns, Selection};
use rowfold_core::{Error, Index, RUN_LENGTH, Result, ValueType};

/// The bounds within which rows choose their methods.
#[derive(Clone, Copy)]
pub struct Limits {
    /// B's columns.
    pub cols: usize,
    /// The width of a window that holds them all.
    pub full_width: usize,
    /// The mean length of the rows of B that A selects.
    pub mean_selected: usize,
    /// Whether those lie so far apart that they are best asked for ahead of time.
    pub scattered: bool,
    /// The entries from which a row of A takes the full width as its window.
    pub unmeasured_from: usize,
    /// The most columns in a window: a multiple of 64.
    pub window: usize,
    /// The most dense sums: enough for two windows, as a long row needs.
    pub sums: usize,
    /// The most products that are sorted at one time, or under a mask handed over at one time.
    pub sorted: usize,
    /// The most columns of a mask that are computed together; 0 if there is none.
    pub wanted: usize,
    /// The most columns in their map: a multiple of 64.
    pub mapped: usize,
    /// The length at which a selection's list of candidates is cut down; 0 if there is none.
    pub candidates: usize,
    /// Whether they are short enough to be asked for whole.
    pub selects_short: bool,
    /// Whether they are so short that a row's products are best listed first. Then positions fit 31 bits.
    pub lists_first: bool,
    /// Whether B has one entry in each row, further right each time, so that C has A's rows with other columns.
    pub scales: bool,
    /// Whether short rows can be summed in registers.
    pub expands: bool,
    /// The products for each word from which a window counts as dense.
    pub marks_per_word: usize,
    pub tuning: &'static Tuning,
}

impl Limits {
    /// The most that a row can ask for.
    pub fn needs(&self) -> Needs {
        let Self { wanted, mapped, candidates, .. } = *self;
        let either = Needs { candidates, ..Needs::default() };
        if wanted > 0 {
            return Needs { sums: 2 * wanted, entries: wanted, wanted, mapped, hits: self.sorted, ..either };
        }
        let entries = self.window.max(self.sorted).max(MAX_SLOTS);
        Needs {
            window: self.window,
            flags: self.window.min(self.tuning.flagged_window),
            sums: self.sums,
            entries,
            sorted: self.sorted,
            ..either
        }
    }
}

pub struct Plan {
    pub limits: Limits,
    pub workers: usize,
    pub chunks: usize,
    pub pack: bool,
    pub fill_packed: bool,
    pub find_shifts: bool,
    pub split_runs: bool,
    pub by_column: bool,
    pub note_bytes: usize,
    /// The scratch that is not in workspaces or notes.
    pub shared_bytes: usize,
}

/// What some evenly spread entries of A say about the rows of B that they select.
#[derive(Default)]
struct Sample {
    rows: usize,
    products: usize,
    /// The words that those products would take up.
    words: usize,
    shifted: usize,
    /// The rows that are far from all those selected just before.
    scattered: usize,
}

/// Some evenly spread numbers below `len`.
fn sampled(len: usize, tuning: &Tuning) -> impl ExactSizeIterator<Item = usize> + use<> {
    let samples = len.div_ceil(tuning.samples).min(tuning.samples);
    (0..samples).map(move |i| {
        // An uneven step within each share keeps regular matrices from showing just one kind of entry.
        let [start, end] = [i, i + 1].map(|i| share(len, i, samples));
        start + i * i % (end - start)
    })
}

/// What finding the hits on a mask would take.
#[derive(Clone, Copy)]
struct MaskedSteps {
    by_row: usize,
    /// With the transposition of B, whose columns are taken to be of one length.
    as_dots: usize,
}

impl MaskedSteps {
    fn estimate<I: Index>([a, b, mask]: [&Rows<I>; 3], cols: usize, tuning: &Tuning) -> Self {
        let total = |chooser: &Rows<I>, targets: &Rows<I>, len: &dyn Fn(usize) -> usize| {
            let positions = sampled(chooser.columns.len(), tuning);
            let each = chooser.columns.len() / positions.len().max(1);
            let steps = |position: usize| {
                let number = chooser.columns[position].to_usize() - chooser.base;
                hits::steps(len(number), targets.range(chooser.row_of(position)).len(), tuning)
            };
            positions.map(steps).sum::<usize>().saturating_mul(each)
        };
        let transposition = b.columns.len().saturating_add(cols / 4).saturating_mul(tuning.steps_per_transposed);
        let as_dots = total(mask, a, &|_| b.columns.len() / cols).saturating_add(transposition);
        Self { by_row: total(a, mask, &|k| b.range(k).len()), as_dots }
    }
}

/// The length of a selection's list of candidates: enough beyond k, or more than any row has entries.
fn candidates<I: Index>(
    patterns: &ProductPatterns,
    [a, b]: [&Rows<I>; 2],
    selection: Selection,
    tuning: &Tuning,
) -> usize {
    let for_top_k = selection.top_k.map_or(usize::MAX, |k| k.saturating_mul(2).saturating_add(tuning.spare_candidates));
    let enough = for_top_k.min(patterns.b.cols.saturating_add(1));
    if enough <= tuning.max_sorted {
        return enough;
    }
    // SAFETY: D and the mask are as valid as the factors.
    let [d, mask] = [patterns.d, patterns.mask].map(|other| other.map(|other| unsafe { Rows::<I>::new(&other) }));
    let most_entries = |row: usize| match &mask {
        Some(mask) => mask.range(row).len(),
        None => {
            let products: usize = a.row(row).iter().map(|k| b.range(k.to_usize() - a.base).len()).sum();
            products + d.map_or(0, |d| d.range(row).len())
        }
    };
    enough.min((0..a.rows).map(most_entries).max().unwrap_or(0) + 1)
}

impl Sample {
    fn take<I: Index>(a: &Rows<I>, b: &Rows<I>, tuning: &Tuning) -> Self {
        let mut sample = Self::default();
        for position in sampled(a.columns.len(), tuning) {
            sample.rows += 1;
            let k = a.columns[position].to_usize() - a.base;
            let row = b.row(k);
            let head = &row[..row.len().min(64)];
            let words = head.chunk_by(|x, y| x.to_usize() / 64 == y.to_usize() / 64).count();
            sample.products += row.len();
            sample.words += words * row.len() / head.len().max(1);
            sample.shifted += usize::from(k > 0 && !row.is_empty() && b.repeats(k - 1, 1, 1) == 1);
            let near = |other: &I| other.to_usize().abs_diff(k + a.base) <= 2;
            sample.scattered += usize::from(!a.columns[position.saturating_sub(128)..position].iter().rev().any(near));
        }
        sample
    }
}

impl Plan {
    pub fn new<I: Index>(
        cpu: &Cpu,
        patterns: &ProductPatterns,
        [a, b]: [&Rows<I>; 2],
        value_type: ValueType,
        selection: Option<Selection>,
        budget: usize,
    ) -> Result<Self> {
        let (tuning, value_bytes) = (cpu.tuning, value_type.bytes());
        let sample = Sample::take(a, b, tuning);
        let mean_selected = sample.products.div_ceil(sample.rows.max(1));
        let products = (sample.products as f64 / sample.rows.max(1) as f64 * a.columns.len() as f64) as usize;
        // SAFETY: the mask is as valid as the factors.
        let mask = patterns.mask.map(|mask| unsafe { Rows::<I>::new(&mask) });
        if mask.is_some() && b.columns.len() as u64 > Hit::POSITIONS {
            return Err(Error::Argument(format!("under a mask, B may have at most {} entries", Hit::POSITIONS)));
        }
        let steps = mask.map(|mask| MaskedSteps::estimate([a, b, &mask], patterns.b.cols, tuning));
        let others: usize = [patterns.d, patterns.mask, patterns.exclude].iter().flatten().map(|m| m.entries).sum();
        let work = steps.map_or(products, |steps| steps.by_row).saturating_add(4 * (a.columns.len() + a.rows + others));
        let wanted = mask
            .map_or(0, |mask| mask.columns.len().min(patterns.b.cols).min(tuning.wanted_columns).clamp(1, Hit::SLOTS));
        let candidates = selection.map_or(0, |selection| candidates(patterns, [a, b], selection, tuning));
        let large = patterns.b.bytes() + b.columns.len() * value_bytes > tuning.cached_bytes;
        let scattered = large && 2 * sample.scattered > sample.rows;
        let scales = patterns.mask.is_none()
            && sample.products == sample.rows
            && b.rows <= 4 * a.columns.len()
            && scaled::is_scaling(cpu, b);
        let full_width = (patterns.b.cols / 64 + 1).saturating_mul(64);
        let limits = |window: usize, sorted: usize, lanes: usize| {
            let mapped = (window.max(tuning.min_window) * tuning.mapped_per_window).min(full_width.max(b.rows));
            let window = window.max(tuning.min_window).min(full_width).next_multiple_of(64);
            let always_windowed = mask.is_none() && window == full_width && window / tuning.window_per_product <= 1;
            Limits {
                cols: patterns.b.cols,
                full_width,
                mean_selected,
                scattered,
                scales,
                selects_short: mean_selected <= tuning.fetched_whole_up_to,
                lists_first: mean_selected <= tuning.listed_up_to && b.rows.max(b.columns.len()) < i32::MAX as usize,
                unmeasured_from: if window == full_width {
                    tuning.unmeasured_from.max(window / 64 / if scattered { tuning.words_per_miss } else { 1 })
                } else {
                    usize::MAX
                },
                window,
                sums: lanes * window,
                sorted: if always_windowed { 0 } else { sorted.max(tuning.min_sorted).min(b.columns.len().max(1)) },
                wanted,
                mapped: mapped.next_multiple_of(64),
                candidates,
                expands: cpu.level.expands()
                    && !value_type.is_complex()
                    && !(scattered && mean_selected < tuning.scattered_expands_from),
                marks_per_word: tuning.dense_marks_per_word,
                tuning,
            }
        };
        let chunks_for = |workers: usize| {
            let (fewest, most) = tuning.chunks_per_thread;
            let chunks = (work / tuning.work_per_chunk).clamp(workers * fewest, workers * most);
            if workers == 1 { 1 } else { a.rows.clamp(1, chunks) }
        };
        let cost = |workers: usize, limits: &Limits| {
            let workspace = limits.needs().bytes(value_bytes).max(limits.needs().bytes(0));
            a.rows + chunks_for(workers) * Chunk::BYTES + workers * workspace
        };
        let minimum = cost(1, &limits(0, 0, 2));
        if budget < minimum {
            return Err(Error::Budget { budget, minimum });
        }

        // A run's own window must not cost more than its products.
        let narrow = full_width <= RUN_LENGTH * mean_selected.min(64);
        // Runs and shifts serve methods that a count of the whole pattern chooses.
        let is_whole = mask.is_none() && selection.is_none();
        let runs = if narrow && is_whole { Runs::count(a) } else { 0 };
        let mut workers = cpu.workers_for(work).min((a.rows + runs).max(1));

        // Threads come first, then the aids from up to half of what is left, then room for wide rows, then notes.
        while cost(workers, &limits(0, 0, 2)) > budget {
            workers -= 1;
        }
        let mut spare = (budget - cost(workers, &limits(0, 0, 2))) / 2;
        let mut aid_bytes = 0;
        let mut afford = |wanted: bool, bytes: Option<usize>| {
            let bytes = bytes.filter(|&bytes| wanted && bytes <= spare);
            (spare, aid_bytes) = (spare - bytes.unwrap_or(0), aid_bytes + bytes.unwrap_or(0));
            bytes.is_some()
        };
        let run_bytes = (runs > 0).then(|| runs * Runs::bytes_each(full_width, value_bytes));
        let split_runs = afford(true, run_bytes);
        let find_shifts = afford(
            is_whole && !scales && sample.shifted * 3 > sample.rows && products >= b.columns.len(),
            Some(b.rows),
        );
        let stencil = find_shifts && a.rows > 1 && (1..=8).any(|i| a.repeats(share(a.rows - 1, i, 11), 1, 1) == 1);
        let repays = products / tuning.pack_reuse >= b.columns.len() + b.rows
            && products / a.rows.max(1) > tuning.slotted_products
            && sample.products >= tuning.pack_density * sample.words;
        let fill_packed = sample.products >= tuning.fill_pack_density * sample.words;
        let pack =
            afford(repays && !stencil && mask.is_none() && (is_whole || fill_packed), Packed::bytes(&patterns.b));
        let by_column = afford(
            steps.is_some_and(|steps| steps.as_dots.saturating_mul(tuning.dots_margin) < steps.by_row),
            ByColumn::bytes(&patterns.b, cpu.threads()),
        );

        let mut window = tuning.max_window.min(b.columns.len().saturating_mul(tuning.window_per_entry));
        let (mut sorted, mut lanes) = (tuning.max_sorted, LANES);
        while cost(workers, &limits(window, sorted, lanes)) + aid_bytes + spare / 2 > budget {
            if sorted > window / 8 {
                sorted /= 2;
            } else if lanes > 2 {
                lanes = 2;
            } else {
                window /= 2;
            }
        }
        let mut limits = limits(window, sorted, lanes);
        let note_bytes = (budget - cost(workers, &limits) - aid_bytes).min(patterns.default_budget(value_type));
        if pack {
            limits.marks_per_word *= sample.products / sample.words.max(1);
        }
        let chunks = chunks_for(workers);
        Ok(Self {
            limits,
            workers,
            chunks,
            pack,
            fill_packed,
            by_column,
            find_shifts,
            split_runs: split_runs && limits.window == full_width,
            note_bytes,
            shared_bytes: a.rows + chunks * Chunk::BYTES + aid_bytes,
        })
    }
}
