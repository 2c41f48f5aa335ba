//! Every threshold, with the reason for its value. None of them changes a result.

use std::ops::Range;
use std::time::Duration;

/// Far above any machine's cores; a mistyped count should not exhaust the system's threads.
pub const MAX_THREADS: usize = 4096;

/// How long an idle thread polls before it sleeps: enough to bridge the gap between the phases of one call.
pub const SPIN: Duration = Duration::from_micros(50);

/// The size of a transparent huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// Clearing one huge page costs less than the faults on a quarter as many bytes of small ones.
pub const HUGE_PAGES_FROM: usize = 1 << 20;

/// How many freed blocks are kept for reuse: the arrays and scratch of a few calls.
pub const KEPT_BLOCKS: usize = 256;

/// By how much, beyond an eighth, kept and used memory together may exceed the most that was ever in use. The
/// scratch of a count and of a fill are never used together, yet both should be kept.
pub const KEPT_MARGIN: usize = 64 << 20;

/// Kept memory beyond this is offered back to the system. That interrupts every core, which small jobs would feel.
pub const KEPT_OUTRIGHT: usize = 256 << 20;

/// The most memory that is kept for reuse.
pub const KEPT_BYTES: usize = 2 << 30;

/// The sizes of a thread's first and largest block of notes: a small job touches little, a large one gets huge pages.
pub const NOTE_BLOCKS: Range<usize> = 16 << 10..16 << 20;

/// How far past a row of B, in entries, memory is asked for where rows are used in order: the rows that later rows of
/// A will select. They make more streams than the hardware follows.
pub const STREAM_AHEAD: usize = 32;

/// How many entries ahead scattered memory is asked for: enough to cover a miss in every cache.
pub const LOOKAHEAD: usize = 16;

/// The rows of one pattern that are computed together: four `f64` fill an AVX2 register, and three or four
/// unknowns a node are the usual blocks.
pub const LANES: usize = 4;

/// The short rows that are written as one: enough to share the cost of starting, and few enough to be scaled in cache.
pub const JOINED_ROWS: usize = 512;

/// The numbers of products that are sorted in buckets: enough to repay clearing those, and few enough for the stack.
pub const SPREAD_KEYS: Range<usize> = 32..2048;

/// Keys that might each have to pass more than this many others in their buckets are quicker to sort by comparison.
pub const MOVES_PER_KEY: usize = 4;

/// The thresholds that tests shrink, so that small inputs reach every method.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Steps of work for each thread used. Waking one takes tens of microseconds.
    pub work_per_thread: usize,
    /// Tasks for each thread when the work is even: a late thread then delays the end by a fraction of its share.
    pub tasks_per_thread: usize,
    /// The fewest and the most chunks of rows for each thread in a product, whose work is uneven and not known
    /// before the count.
    pub chunks_per_thread: (usize, usize),
    /// Between those, the steps of work for each chunk. Every cut may part rows that could share their work.
    pub work_per_chunk: usize,
    /// The entries of A that are sampled to estimate the work and the shape of B's rows.
    pub samples: usize,
    /// The most products in a slotted row, if the instruction set can take as many. A slot is a byte.
    pub slotted_products: usize,
    /// Rows of B of up to this mean length are queued in half blocks, which cross fewer cache lines.
    pub half_blocks_up_to: usize,
    /// A row of A with this many entries, and one for each word of B's width, takes all that width as its window.
    /// Finding a narrower one would cost more than it saves.
    pub unmeasured_from: usize,
    /// Where measuring a row of B misses the cache, it costs as much as reading this many words.
    pub words_per_miss: usize,
    /// The products of a long row are listed first if the rows of B have at most this mean length.
    pub listed_up_to: usize,
    /// Up to this mean length, whole rows of B are asked for [`LOOKAHEAD`] entries ahead. Of longer ones the start is
    /// enough, a little ahead, and the hardware follows.
    pub fetched_whole_up_to: usize,
    /// A run of a long row sweeps its whole window if that has at most this many columns for each product.
    pub swept_per_product: usize,
    /// A B of up to this size stays in a core's own cache, so its rows need not be asked for ahead of time.
    pub cached_bytes: usize,
    /// The widest window that is marked with a byte a column. Bytes are set without being read, so neighbouring
    /// columns do not wait for each other, but they take eight times the cache.
    pub flagged_window: usize,
    /// A row that is one row of B is copied if it has more entries than this; below, one method for all
    /// short rows is better predicted.
    pub copied_from: usize,
    /// Shorter and empty ones are copied too once this many come in a row, as in a permutation or a scaling.
    pub copied_rows: usize,
    /// Rows of B that miss the cache are summed in registers only from this mean length. Loading a whole register for a
    /// shorter one often takes a further cache line.
    pub scattered_expands_from: usize,
    /// The most short rows that are counted as one batch.
    pub queued_rows: usize,
    /// The widest window, in columns. Sums beyond this fall out of the last-level cache.
    pub max_window: usize,
    /// The window that the least budget allows.
    pub min_window: usize,
    /// The window's columns for each entry of B at most, so that scratch follows the entries, not the width.
    pub window_per_entry: usize,
    /// A row uses a window if that has at most this many columns for each product. Scanning them costs as
    /// much as sorting one product.
    pub window_per_product: usize,
    /// With this many marks for each word of the bitmap, all words are read and no summary is kept.
    pub dense_marks_per_word: usize,
    /// The most products sorted at one time; a row with more is cut into ranges of columns.
    pub max_sorted: usize,
    /// The products sorted at one time that the least budget allows.
    pub min_sorted: usize,
    /// B is packed only if each of its entries is used this often, to repay the pass over it.
    pub pack_reuse: usize,
    /// B is packed only if a word holds this many entries on average, since a word takes longer to mark.
    pub pack_density: usize,
    /// A fill uses the packed B only from this density: below, it does better to mark while it adds.
    pub fill_pack_density: usize,
    /// The most columns of a mask that are computed together, if a hit can number as many.
    pub wanted_columns: usize,
    /// How many times as wide as a window a mask's map may be. It has no sums, so it stays in a nearer cache.
    pub mapped_per_window: usize,
    /// What it costs, in entries sifted, to start on a list: a mispredicted branch and a miss in the nearest cache.
    pub steps_per_list: usize,
    /// Likewise, to search a list for one column.
    pub steps_per_search: usize,
    /// Likewise, to transpose an entry of B for dot products.
    pub steps_per_transposed: usize,
    /// B is transposed only if dot products seem this many times cheaper. In graphs, the wanted columns are the long ones.
    pub dots_margin: usize,
    /// A list this long is first cut to the span that it is compared with, which costs two searches.
    pub clipped_from: usize,
    /// How many lists ahead the start of one is asked for.
    pub lists_ahead: usize,
    /// The candidates beyond twice k that a top-k gathers, so that a small k does not cut them down too often.
    pub spare_candidates: usize,
    /// A transpose of up to this many entries stays in the last-level cache.
    pub scattered_entries: usize,
    /// In a larger one, neighbouring entries this many columns apart are written to places that miss it.
    pub scattered_span: usize,
}

impl Tuning {
    pub const MEASURED: Self = Self {
        work_per_thread: 50_000,
        tasks_per_thread: 4,
        chunks_per_thread: (8, 128),
        work_per_chunk: 400_000,
        samples: 64,
        slotted_products: 256,
        half_blocks_up_to: 6,
        unmeasured_from: 32,
        words_per_miss: 8,
        listed_up_to: 4,
        fetched_whole_up_to: 16,
        swept_per_product: 16,
        cached_bytes: 1 << 20,
        flagged_window: 1 << 15,
        copied_from: 16,
        copied_rows: 6,
        scattered_expands_from: 4,
        queued_rows: 128,
        max_window: 1 << 21,
        min_window: 1 << 10,
        window_per_entry: 16,
        window_per_product: 8192,
        dense_marks_per_word: 1,
        max_sorted: 1 << 18,
        min_sorted: 1 << 8,
        pack_reuse: 6,
        pack_density: 2,
        fill_pack_density: 4,
        wanted_columns: usize::MAX,
        mapped_per_window: 8,
        steps_per_list: 16,
        steps_per_search: 48,
        steps_per_transposed: 24,
        dots_margin: 2,
        clipped_from: 128,
        lists_ahead: 4,
        spare_candidates: 12,
        scattered_entries: 1 << 20,
        scattered_span: 1 << 16,
    };
}
