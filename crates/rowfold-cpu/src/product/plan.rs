//! What is decided before the count: how many threads, how much scratch, and which aids to build.

use super::count::Chunk;
use super::packed::Packed;
use super::runs::Runs;
use super::workspace::Needs;
use crate::Cpu;
use crate::device::share;
use crate::simd::MAX_SLOTS;
use crate::tuning::{LANES, Tuning};
use crate::view::Rows;
use rowfold_core::backend::ProductPatterns;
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
    /// The most products that are sorted at one time.
    pub sorted: usize,
    /// The products for each word from which a window counts as dense.
    pub marks_per_word: usize,
    pub tuning: &'static Tuning,
}

impl Limits {
    /// The most that a row can ask for.
    pub fn needs(&self) -> Needs {
        let entries = self.window.max(self.sorted).max(MAX_SLOTS);
        Needs {
            window: self.window,
            flags: self.window.min(self.tuning.flagged_window),
            sums: self.sums,
            entries,
            sorted: self.sorted,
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

impl Sample {
    fn take<I: Index>(a: &Rows<I>, b: &Rows<I>, tuning: &Tuning) -> Self {
        let rows = a.columns.len().div_ceil(tuning.samples).min(tuning.samples);
        let mut sample = Self { rows, ..Self::default() };
        for i in 0..rows {
            // An uneven step within each share keeps regular matrices from showing just one kind of entry.
            let [start, end] = [i, i + 1].map(|i| share(a.columns.len(), i, rows));
            let position = start + i * i % (end - start);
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
        budget: usize,
    ) -> Result<Self> {
        let (tuning, value_bytes) = (cpu.tuning, value_type.bytes());
        let sample = Sample::take(a, b, tuning);
        let mean_selected = sample.products.div_ceil(sample.rows.max(1));
        let products = (sample.products as f64 / sample.rows.max(1) as f64 * a.columns.len() as f64) as usize;
        let work = products.saturating_add(4 * (a.columns.len() + a.rows + patterns.d.map_or(0, |d| d.entries)));
        let large = patterns.b.bytes() + b.columns.len() * value_bytes > tuning.cached_bytes;
        let full_width = (patterns.b.cols / 64 + 1).saturating_mul(64);
        let limits = |window: usize, sorted: usize, lanes: usize| {
            let window = window.max(tuning.min_window).min(full_width).next_multiple_of(64);
            let always_windowed = window == full_width && window / tuning.window_per_product <= 1;
            Limits {
                cols: patterns.b.cols,
                full_width,
                mean_selected,
                scattered: large && 2 * sample.scattered > sample.rows,
                unmeasured_from: if window == full_width {
                    tuning.unmeasured_from.max(window / 64)
                } else {
                    usize::MAX
                },
                window,
                sums: lanes * window,
                sorted: if always_windowed { 0 } else { sorted.max(tuning.min_sorted).min(b.columns.len()) },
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
        let runs = if narrow { Runs::count(a) } else { 0 };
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
        let find_shifts = afford(sample.shifted * 3 > sample.rows && products >= b.columns.len(), Some(b.rows));
        let stencil = find_shifts && a.rows > 1 && (1..=8).any(|i| a.repeats(share(a.rows - 1, i, 11), 1, 1) == 1);
        let repays = products / tuning.pack_reuse >= b.columns.len() + b.rows
            && products / a.rows.max(1) > tuning.slotted_products
            && sample.products >= tuning.pack_density * sample.words;
        let pack = afford(repays && !stencil, Packed::bytes(&patterns.b));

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
            fill_packed: sample.products >= tuning.fill_pack_density * sample.words,
            find_shifts,
            split_runs: split_runs && limits.window == full_width,
            note_bytes,
            shared_bytes: a.rows + chunks * Chunk::BYTES + aid_bytes,
        })
    }
}
