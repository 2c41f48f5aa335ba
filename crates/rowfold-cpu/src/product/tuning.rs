//! The product's thresholds, each with the reason for its value. None of them changes a result.
//!
//! A *step* is about a nanosecond of work. A *window* is the range of columns that a dense accumulator covers.

use std::ops::Range;

/// The sizes of a thread's first and largest block of row records: a small job touches little memory, and a large one
/// gets huge pages.
pub const ARENA_BLOCKS: Range<usize> = 16 << 10..16 << 20;

/// Where rows of B are used in order, the entries past each that are prefetched: later rows of A will select them.
/// They make more streams than the hardware follows.
pub const STREAM_AHEAD: usize = 32;

/// Rows of B of up to this mean length are prefetched whole, well ahead. Of longer ones the start is enough, a little
/// ahead, and the hardware follows.
pub const PREFETCH_WHOLE_UP_TO: usize = 16;

/// The rows of a row group that are computed together: four `f64` fill an AVX2 register, and three or four unknowns a
/// node are the usual blocks.
pub const GROUP_LANES: usize = 4;

/// The short rows that are written as one: enough to share the cost of starting, and few enough to be scaled in cache.
pub const JOINED_ROWS: usize = 512;

/// About the steps that the short rows take which one choice of a method covers.
pub const STEPS_PER_CHOICE: usize = 256;

/// A row of A with this many entries, and as many as the row above, may repeat a shape whose slot map is known.
pub const RECURRING_FROM: usize = 8;

/// For slot maps, rows of B of up to this mean length are copied in half blocks, which cross fewer cache lines.
pub const HALF_BLOCKS_UP_TO: usize = 6;

/// Rows of B that miss the cache are summed in registers only from this mean length. Loading a whole register for a
/// shorter one often takes a further cache line.
pub const SCATTERED_IN_REGISTERS_FROM: usize = 4;

/// The most columns in a window for each entry of B, so that scratch follows B's entries and not its width.
pub const WINDOW_PER_ENTRY: usize = 16;

/// Where finding the columns of a row of B misses the cache, it costs as much as reading this many words of a bitmap.
pub const WORDS_PER_MISS: usize = 8;

/// A dense accumulator lists a row's products first if the rows of B have at most this mean length, since a loop over
/// each such row would mostly be mispredicted.
pub const LISTED_UP_TO: usize = 4;

/// A run's sums are added to the totals across the whole window if that has at most this many columns for each product.
pub const SWEPT_PER_PRODUCT: usize = 16;

/// The numbers of products that are sorted in buckets: enough to repay clearing those, and few enough for the stack.
pub const BUCKET_SORT_KEYS: Range<usize> = 32..2048;

/// Keys that might each have to pass more than this many others in their buckets are quicker to sort by comparison.
pub const MOVES_PER_KEY: usize = 4;

/// How many times as wide as a window a mask's map may be. It has no sums, so it stays in a nearer cache.
pub const MAP_PER_WINDOW: usize = 8;

/// Sorting a product costs as much as meeting an entry of A with this many parts of a mask's row.
pub const MASK_PARTS_PER_PRODUCT: usize = 4;

/// Under a mask, how many lists ahead the start of one is prefetched.
pub const LISTS_AHEAD: usize = 4;

/// The thresholds that tests shrink, so that small inputs reach every method.
pub struct ProductTuning {
    /// The fewest chunks of rows for each thread. A product's work is uneven, and not known before the count.
    pub min_chunks_per_thread: usize,
    /// The most chunks of rows for each thread. Every cut may part rows that could share their work.
    pub max_chunks_per_thread: usize,
    /// The steps of work in a chunk, as far as the chunks for each thread allow.
    pub work_per_chunk: usize,
    /// The entries of A that are sampled to estimate the work and the shape of B's rows.
    pub samples: usize,
    /// A B of up to this size stays in a core's own cache, so its rows need no prefetching.
    pub cached_bytes: usize,

    /// The most products in a slot map whose shape does not recur, if the instruction set can rank as many. A slot is a
    /// byte.
    pub slot_map_products: usize,
    /// The most short rows whose slot maps are counted as one batch.
    pub batch_rows: usize,
    /// A row that is one row of B is copied if it has more entries than this; below, one method for all short rows is
    /// better predicted.
    pub row_copy_from: usize,
    /// Rows of A with at most one entry are copied at any length once this many follow each other, as in a permutation.
    pub row_copy_streak: usize,

    /// The widest window, in columns. Sums beyond this fall out of the last-level cache.
    pub max_window: usize,
    /// The window that the least budget allows.
    pub min_window: usize,
    /// A row uses a dense accumulator if its window has at most this many columns for each product. Scanning them costs
    /// as much as sorting one product.
    pub window_per_product: usize,
    /// A row of A with this many entries, and one for each word of B's width, takes all that width as its window.
    /// Finding a narrower one would cost more than it saves.
    pub full_width_from: usize,
    /// The widest window that is marked with a byte a column. Bytes are set without being read, so neighbouring
    /// columns do not wait for each other, but they take eight times the cache.
    pub byte_map_window: usize,
    /// With this many products for each word of a bitmap, all words are read and no summary is kept.
    pub dense_marks_per_word: usize,
    /// The most products sorted at one time; a row with more is cut into panels. Each panel goes over the whole row of
    /// A, so the longest row's length takes the place of this if it is more.
    pub max_sorted: usize,
    /// The products sorted at one time that the least budget allows.
    pub min_sorted: usize,

    /// B's pattern is compressed only if each of its entries is used this often, to repay the pass over it.
    pub compress_reuse: usize,
    /// B's pattern is compressed only if a word holds this many entries on average, since a word takes longer to mark.
    pub compress_density: usize,
    /// A fill uses the compressed pattern only from this many entries a word: below, it does better to mark as it adds.
    pub fill_compress_density: usize,

    /// The most columns of a mask that are computed together, if a hit can number as many.
    pub mask_columns: usize,
    /// What it costs, in entries intersected, to start on a list: a mispredicted branch and a miss in the nearest
    /// cache.
    pub steps_per_list: usize,
    /// What it costs, in entries intersected, to search a list for one column.
    pub steps_per_search: usize,
    /// What it costs, in entries intersected, to transpose an entry of B for dot products.
    pub steps_per_transposed: usize,
    /// B is transposed only if dot products seem this many times cheaper. In graphs, a mask's columns are the long
    /// ones.
    pub dot_product_margin: usize,
    /// A list this long is first cut to the span that it is intersected with, which costs two searches.
    pub clipped_from: usize,
    /// The candidates beyond twice k that a top-k gathers, so that a small k does not cut them down too often.
    pub spare_candidates: usize,
}

impl ProductTuning {
    pub const MEASURED: Self = Self {
        min_chunks_per_thread: 8,
        max_chunks_per_thread: 128,
        work_per_chunk: 400_000,
        samples: 64,
        cached_bytes: 1 << 20,
        slot_map_products: 256,
        batch_rows: 128,
        row_copy_from: 16,
        row_copy_streak: 6,
        max_window: 1 << 21,
        min_window: 1 << 10,
        window_per_product: 8192,
        full_width_from: 32,
        byte_map_window: 1 << 15,
        dense_marks_per_word: 1,
        max_sorted: 1 << 18,
        min_sorted: 1 << 8,
        compress_reuse: 6,
        compress_density: 2,
        fill_compress_density: 4,
        mask_columns: usize::MAX,
        steps_per_list: 16,
        steps_per_search: 48,
        steps_per_transposed: 24,
        dot_product_margin: 2,
        clipped_from: 128,
        spare_candidates: 12,
    };

    #[cfg(test)]
    pub const SHRUNK: Self = Self {
        min_chunks_per_thread: 1,
        max_chunks_per_thread: 3,
        work_per_chunk: 200,
        samples: 8,
        cached_bytes: 100,
        slot_map_products: 24,
        batch_rows: 5,
        row_copy_from: 3,
        row_copy_streak: 2,
        max_window: 256,
        min_window: 64,
        window_per_product: 16,
        full_width_from: 4,
        byte_map_window: 128,
        dense_marks_per_word: 8,
        max_sorted: 64,
        min_sorted: 8,
        compress_reuse: 1,
        compress_density: 1,
        fill_compress_density: 2,
        mask_columns: 20,
        steps_per_list: 1,
        steps_per_search: 4,
        steps_per_transposed: 0,
        dot_product_margin: 1,
        clipped_from: 6,
        spare_candidates: 1,
    };
}
