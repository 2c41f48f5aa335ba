//! The thresholds of the product, each with the reason for its value.
//!
//! A threshold is here if tests change it, to reach some path with small inputs. The others are constants beside their
//! use. A *word* is 32 columns of a bitmap.

crate::thresholds::table! {
    ProductTuning;

    /// The most rows of a product that skips binning: the card holds a block for each.
    unbinned_rows: 1584, shrunk 4;
    /// The least block that counts a row of a product that skips binning.
    unbinned_threads: 128, shrunk 64;
    /// The most entries of B in a product that skips binning, which bounds a block's time over an uneven row.
    unbinned_entries: 1 << 18, shrunk 1000;
    /// About the most products of a product that skips binning. More gain from equal rows, and dwarf the binning.
    unbinned_products: 1 << 24, shrunk 1000;
    /// The widest C, in words, that counts as narrow. One pass marks its bitmaps, so the radix method would only add
    /// launches.
    narrow_words: 384, shrunk 2;
    /// Up to this many rows, the card has a warp for each, so none is copied and few are merged: that saves launches.
    few_rows: 8448, shrunk 10;
    /// The most blocks of a binning kernel that tells the host by itself. More lose more by their fences than a
    /// further launch takes.
    publishing_blocks: 2048, shrunk 1;
    /// Bins with small blocks share a launch while its blocks fill the card at most this many times.
    join_small_waves: 3, shrunk 1;

    /// The most entries in a merged row of A. Every cursor costs registers, and work for each entry of C.
    merge_entries: 12, shrunk 3;
    /// The most products in a merged row. Each entry of C waits for a load, and a warp waits for its longest row.
    merge_products: 96, shrunk 12;
    /// The most products in a merged row that is like the one before, as in a band. Its warp's rows are equally long,
    /// and share loads.
    merge_alike_products: 144, shrunk 16;
    /// Up to this many products, a row is merged whatever its segments are like.
    merge_any_products: 12, shrunk 6;
    /// The longest segment of a merged row with more than `merge_any_products`. A long one keeps a thread going alone.
    merge_segment: 12, shrunk 4;
    /// The most entries of a B that stays in the cache. With more, a row with more than `merge_any_products` is merged
    /// only if it shares cache lines with the row before.
    merge_cached_entries: 1 << 20, shrunk 100;
    /// The entries of C that a warp of merged rows gathers for each lane before it writes.
    merge_room: 32, shrunk 2;

    /// The products that a thread of the radix method holds: at most 32.
    radix_depth: 8, shrunk 2;
    /// The bins of the radix method that are used: at most 5.
    radix_bins: 5, shrunk 3;
    /// The radix method's words of bitmap for each product. More give wider digits, and more to clear and rank.
    radix_spread: 2, shrunk 1;
    /// From this many eighths of a product in a word of packed B, marking words beats ranking every product by digits.
    clustered_eighths: 16, shrunk 24;
    /// Up to this many words of span for each product, clearing and ranking a whole bitmap beats ranking by digits.
    dense_span_words: 2, shrunk 1;

    /// The average row of B from which it is packed into words. Shorter rows share too few words to repay the pass.
    pack_row_length: 14, shrunk 6;
    /// About the products from which packing B saves more than its launch takes.
    pack_products: 1 << 18, shrunk 0;
    /// The eighths of A's rows that must equal the row before for grouping them to repay its larger kernel.
    equal_eighths: 2, shrunk 1;
    /// The rows of A from which shifted rows are grouped. With fewer, too few tasks would be left to fill the card.
    shifted_least_rows: 1 << 16, shrunk 100;
    /// The most products of a row in a group of shifted rows, which the card might otherwise wait for.
    shifted_products: 1 << 14, shrunk 600;
    /// The steps whose slots the first of some shifted rows caches for the others: a multiple of `fill_depth`. More
    /// would take the memory that caches B.
    shifted_cached_steps: 32, shrunk 4;

    /// The most words that a row of the bitmap method's first bin marks, which one warp counts.
    bitmap_words: 1024, shrunk 16;
    /// The bitmap of a warp that counts, in words: small enough for a processor to hold its most blocks.
    count_words_small: 768, shrunk 4;
    /// The bitmap of a block that counts the bitmap method's second bin, in words.
    count_words_medium: 8192, shrunk 16;
    /// The bitmap of a larger block that counts, in words: two fit on a processor.
    count_words_large: 24576, shrunk 64;
    /// The block that counts the bitmap method's second bin. Each further bin has twice the threads.
    count_threads: 256, shrunk 64;
    /// A bin that needs two-level bitmaps gets larger blocks to count it while they fill the card this many times.
    count_waves: 2, shrunk 1;
    /// The products for which a row of the last bin gets another slice, while the card has room for its block.
    slice_products: 32768, shrunk 256;
    /// The least words, for each counting thread, that a task gets to save its bitmap in. At least 1.
    saved_least_words: 4, shrunk 1;
    /// The words, for each counting thread, that tasks get to save their bitmaps in if there is memory for all.
    saved_most_words: 16, shrunk 2;
    /// The most memory for saved bitmaps, in KiB, whatever the budget. It is held while C is allocated.
    saved_kibibytes: 1 << 19, shrunk 8;

    /// Shared memory for each thread of the bitmap method's fill: a processor's, divided by its threads.
    fill_bytes: 218, shrunk 64;
    /// The largest block of the bitmap method's fill. A long row takes half as many parts as with the next smaller.
    fill_threads: 1024, shrunk 128;
    /// The products that a thread of the bitmap method's fill loads at once.
    fill_depth: 4, shrunk 2;
    /// A task gets threads until it takes an even share of the whole time, but each keeps at least this many products,
    /// which repay a block's fixed costs.
    fill_least_products: 128, shrunk 4;
    /// The most products for each thread of a task, if a larger block is to be had.
    fill_most_products: 512, shrunk 16;
    /// The most threads that a task gets only because there are too few tasks to fill the card.
    fill_boost_threads: 256, shrunk 32;
    /// The widest span, in words, for which a fill's bitmap always has one level.
    flat_words: 256, shrunk 2;
    /// One level may take this many times the words of two, since two cost a second pass.
    flat_ratio: 3, shrunk 2;

    /// A task whose segments are on average shorter spends its time at barriers, which a larger block does not speed
    /// up.
    short_segment: 32, shrunk 16;
    /// A task of short segments is bucketed if it needs the memory of a block this large, which leaves its processor
    /// no other block to run meanwhile.
    bucketed_from_threads: 1024, shrunk 128;
    /// A task of short segments is bucketed if it has this many entries of A, and more than its share, since the card
    /// would wait for it.
    bucketed_from_entries: 2048, shrunk 60;
    /// The block of a bucketed task: a power of two, and two warps or more. It has a processor's registers to itself.
    bucketed_threads: 1024, shrunk 128;
    /// The most products that a thread puts in buckets at once.
    bucketed_depth: 4, shrunk 2;
    /// The most that buckets take from a block's sums, in 256ths of its most shared memory.
    bucketed_share: 44, shrunk 8;
    /// The widest C, in words, whose long rows have a task for each run. Each run takes a row of sums that wide.
    run_words: 1024, shrunk 4;
    /// The most memory for the sums of runs, in KiB. Further long rows fold theirs one after another.
    run_kibibytes: 1 << 16, shrunk 2;

    /// The entries from which a row of A is a hub: more than a run. The bitmap method would go over them ten times as
    /// often as it has products, and a hub's launches and waits no longer show.
    hub_entries: 1 << 18, shrunk 16_385;

    /// The searches that any masked row may spend on dot products. The bitmap method's fixed costs are as high.
    dot_searches: 192, shrunk 8;
    /// The products for which a masked row may spend one more search. One warp makes all of a row's searches, where
    /// the bitmap method may have many blocks.
    dot_products: 32, shrunk 8;
    /// The lanes for a row of dot products, where the average row of A is no longer: a power of two.
    dot_team: 4, shrunk 16;
    /// The rows of dot products from which several share a warp. Fewer leave the card idle, waiting for the longest.
    dot_team_rows: 1 << 15, shrunk 10;
    /// The most memory for a band of a product with a threshold or top-k, in KiB. Larger bands save no more time.
    band_kibibytes: 1 << 20, shrunk 8;
    /// The entries for each thread from which a threshold or top-k gets a larger block for each row.
    select_entries: 8, shrunk 1;

    /// The most memory for a plan's slot map, as a percentage of a plain list of every product's two factors.
    replay_percent: 25, shrunk 100_000;
    /// Up to this many rows, merged rows join the slot map. With more, merging is as fast and needs no memory.
    replay_merged_rows: 1 << 18, shrunk 100;
    /// The most entries of C in a replayed task: at most 256.
    replay_sums: 256, shrunk 20;
    /// The products for which a replayed row gets another task, since one group adds all of a task's in turn.
    replay_task_products: 4096, shrunk 64;
    /// The most bits, up to 25, of a position in B that is stored together with the rest of its chunk.
    replay_position_bits: 25, shrunk 11;
    /// The most bits, at least 1, for the entries of A that a chunk moves on.
    replay_move_bits: 13, shrunk 2;
    /// The lanes that share a replayed task: 4, 8, 16 or 32, or 0 for whichever is estimated to be quickest.
    replay_group: 0, shrunk 0;
    /// The most batches that a group loads at once, up to 4, where the card would wait for the longest task.
    /// Elsewhere one is best, since it leaves registers for more warps.
    replay_depth: 4, shrunk 2;
    /// The replayed tasks that are sorted by length among themselves. More would part rows that share cache lines.
    replay_neighbours: 128, shrunk 8;
}
