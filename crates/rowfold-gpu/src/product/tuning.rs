//! The thresholds of the product, each with the reason for its value.

crate::thresholds::table! {
    ProductTuning;

    /// Threads that fill values on one processor, which leaves each 64 registers.
    processor_threads: 1024, shrunk 1024;
    /// Threads that count on one processor.
    count_processor_threads: 1536, shrunk 1536;

    /// The average row of B from which it is packed into words. Shorter rows share too few words to repay the pass.
    pack_row_length: 14, shrunk 6;
    /// The longest average row that is packed. A warp packs a row alone, and would take longer than the whole count.
    pack_longest: 16384, shrunk 16384;
    /// About the products from which packing saves more than its launch takes.
    pack_products: 1 << 18, shrunk 0;

    /// A narrow product needs no survey if it has at most this many rows, so that the card holds a block for each,
    unsurveyed_rows: 1584, shrunk 4;
    /// of this many threads or more;
    unsurveyed_threads: 128, shrunk 64;
    /// if B has at most this many entries, which bounds the time that such a block can take over an uneven row;
    unsurveyed_entries: 1 << 18, shrunk 1000;
    /// and if it has at most about this many products. More gain from bundles, and beside them a survey is brief.
    unsurveyed_products: 1 << 24, shrunk 1000;

    /// The most entries in a merged row of A. Every cursor costs registers, and work for each entry of C.
    merge_entries: 12, shrunk 3;
    /// The most products in a merged row. Each entry of C waits for a load, and a warp waits for its longest row.
    merge_products: 96, shrunk 12;
    /// The same for a row that is like the one before, as in a band. Its warp's rows are equally long, and share loads.
    merge_alike_products: 144, shrunk 16;
    /// Up to this many products, a row is merged whatever its segments are like.
    merge_any_products: 12, shrunk 6;
    /// Past that, the longest segment of a merged row. One long segment keeps a thread going alone.
    merge_segment: 12, shrunk 4;
    /// Past that too, a merged row must resemble the one before it, so that they share cache lines, unless B has at
    /// most this many entries and stays in the cache anyway.
    cached_entries: 1 << 20, shrunk 100;
    /// Up to this many rows, there is a warp for each, and none is merged or copied: that saves launches.
    few_rows: 8448, shrunk 10;
    /// The entries of C that a warp of merged rows gathers for each lane before it writes.
    merge_room: 32, shrunk 2;
    /// The percentage of on-chip memory that the merge's fill uses as shared memory, or 0 for the driver's choice.
    /// Its gathers gain more from cache than from resident warps.
    merge_carve_out: 44, shrunk 0;

    /// Products that a thread of a resident row holds: at most 32.
    resident_depth: 8, shrunk 2;
    /// Blocks of resident rows for each that the card holds. Few have many rows each, and so can fetch ahead.
    resident_waves: 8, shrunk 1;
    /// Classes of resident rows that are used: at most 5.
    resident_classes: 5, shrunk 3;
    /// Words of bitmap for each product of a resident row. More gives wider digits, and more to clear and rank.
    resident_spread: 2, shrunk 1;
    /// Up to this width in words, streaming takes a single pass to mark, and fewer classes mean fewer launches.
    narrow_words: 384, shrunk 2;
    /// From this many eighths of a product a packed word, marking words beats ranking every product.
    clustered_eighths: 16, shrunk 24;

    /// Up to this many words of span for each product, clearing and ranking a whole bitmap beats ranking by digits.
    thin_words: 2, shrunk 1;

    /// The lanes that take a piece of a streamed segment, in eighths of the average segment, before rounding up.
    group_eighths: 6, shrunk 6;
    /// The same for the marks of a segment. Groups that take one whole need no search to find it.
    mark_group_eighths: 10, shrunk 6;
    /// The eighths of A's rows that must repeat the row before for bundles to repay their larger kernel.
    bundle_eighths: 2, shrunk 1;
    /// The rows from which they are chained. With fewer, chains would leave too few tasks to fill the card.
    chain_rows: 1 << 16, shrunk 100;
    /// The most products of a row in a chain, which the card might otherwise wait for.
    chain_products: 1 << 14, shrunk 600;
    /// The steps of a chain's first row whose slots are noted for the others: a multiple of `fill_depth`. More would
    /// take the memory that caches B.
    chain_notes: 32, shrunk 4;
    /// The largest block that notes them. It takes that memory on top of its class's, so it is less than the largest.
    chain_note_threads: 64, shrunk 64;
    /// The most words that one warp marks when counting a streamed row. Each further class has 8 times as many.
    streamed_words: 1024, shrunk 16;
    /// The bitmap of a warp that counts, in words: small enough for a processor to hold its most blocks.
    count_words_small: 768, shrunk 4;
    /// The bitmap of a middling block that counts.
    count_words_medium: 8192, shrunk 16;
    /// The bitmap of a large block that counts: two fit on a processor.
    count_words_large: 24576, shrunk 64;
    /// The threads of a middling block that counts; large blocks have twice as many, and the largest four times.
    count_threads: 256, shrunk 64;
    /// A list gets blocks of four times its size while the card holds them all, or with two levels this many times as many.
    count_boost: 2, shrunk 1;
    /// Products for which a row of the last class gets another block, while the card has room for them.
    slice_products: 32768, shrunk 256;
    /// Words for each counting thread in which a bitmap of part of the width is saved for the fill, or 0 to save none,
    saved_words: 4, shrunk 1;
    /// and up to this many, as far as there is memory for every task to have them.
    saved_most_words: 16, shrunk 2;
    /// The most memory for saved bitmaps, in KiB, whatever the budget. It is held while C is allocated.
    saved_kibibytes: 1 << 19, shrunk 8;

    /// Shared memory for each thread of a streamed fill: a processor's, divided by its threads.
    fill_bytes: 218, shrunk 64;
    /// The largest block of a streamed fill. A long row then takes half as many parts.
    fill_threads: 1024, shrunk 128;
    /// Products that a thread of a streamed fill loads at once.
    fill_depth: 4, shrunk 2;
    /// A task should take no longer than an even share of all the work, but its threads get at least this many
    /// products each, which repay a block's fixed costs,
    fill_least_products: 128, shrunk 4;
    /// and at most this many.
    fill_most_products: 512, shrunk 16;
    /// Where there are too few tasks to fill the card, each gets up to this many threads,
    fill_boost_threads: 256, shrunk 32;
    /// as long as they have this many products each.
    fill_boost_products: 16, shrunk 16;
    /// A fill's bitmap has one level up to this span in words,
    flat_words: 256, shrunk 2;
    /// or up to this many times the words that two levels would take, since those cost a second pass.
    flat_ratio: 3, shrunk 2;

    /// A task whose segments are on average shorter spends its time on turns, which a larger block does not speed up.
    short_segment: 32, shrunk 16;
    /// So its products alone earn it at most this many threads, unless the card has more to spare.
    short_threads: 64, shrunk 64;
    /// It is dealt if it needs the memory of a block this large, which leaves no other blocks to take turns meanwhile,
    dealt_class_threads: 1024, shrunk 128;
    /// or if it has this many entries of A, and more than its share, so that the card would wait for its turns.
    dealt_entries: 2048, shrunk 60;
    /// The block of a dealt task: a power of two, and two warps or more. It has a processor's registers to itself.
    dealt_threads: 1024, shrunk 128;
    /// The most products that a thread deals at once,
    dealt_depth: 4, shrunk 2;
    /// within this many 256ths of a block's most shared memory, which is taken from its sums.
    dealt_share: 44, shrunk 8;
    /// The widest C, in words, whose long rows have a task for each run. Each run takes a row of sums that wide.
    run_words: 1024, shrunk 4;
    /// The average segment, for each run, past which slices of columns give a long row more blocks than runs do.
    run_segment: 32, shrunk 32;
    /// The most memory for the sums of runs, in KiB. Further long rows fold theirs one after another.
    run_kibibytes: 1 << 16, shrunk 2;
    /// A list joins a larger class's launch while the card holds all their blocks at once; or, with blocks up to this size,
    join_small_threads: 128, shrunk 0;
    /// while they take this many turns.
    join_small_waves: 3, shrunk 1;
    /// The most blocks of a survey that tells the host by itself. More lose more by their fences than a launch takes.
    publishing_blocks: 2048, shrunk 1;

    /// A masked row takes dot products if they need at most this many searches, which cost what streaming any row does,
    dot_searches: 192, shrunk 8;
    /// and one more for each so many products. One warp makes them all, where a streamed row may have many blocks.
    dot_products: 32, shrunk 8;
    /// The lanes for a row of dot products where the average row of A is no longer: a power of two,
    dot_team: 4, shrunk 16;
    /// from this many rows. Fewer leave the card idle, waiting for the longest.
    dot_team_rows: 1 << 15, shrunk 10;
    /// The most memory for a band of a product with a threshold or top-k, in KiB. Larger bands save no more time.
    band_kibibytes: 1 << 20, shrunk 8;
    /// The entries for each thread from which a row's choice gets a larger block.
    select_entries: 8, shrunk 1;

    /// The most memory for a plan's tape, as a percentage of a plain list of every product's two factors.
    replay_percent: 25, shrunk 100_000;
    /// Up to this many rows, merged rows join the tape. With more, merging is as fast and needs no memory.
    replay_merged_rows: 1 << 18, shrunk 100;
    /// The most entries of C in a task: at most 256.
    replay_sums: 256, shrunk 20;
    /// Products for which a row gets another task, since one group adds all of a task's in turn.
    replay_task_products: 4096, shrunk 64;
    /// The most bits, up to 25, of a position in B that shares its word with the rest of a piece.
    replay_position_bits: 25, shrunk 11;
    /// The most bits, at least 1, for the entries of A that a piece moves on.
    replay_move_bits: 13, shrunk 2;
    /// The lanes that share a task: 4, 8, 16 or 32, or 0 for the quickest by the next two.
    replay_group: 0, shrunk 0;
    /// The cycles for which a batch keeps a processor busy, besides one for every two lanes.
    replay_batch_cycles: 16, shrunk 16;
    /// The cycles from one batch of a task to its next.
    replay_wait_cycles: 700, shrunk 700;
    /// The most batches that a group loads at once, up to 4, where the card would wait for the longest task.
    /// Elsewhere one is best, since it leaves registers for more warps.
    replay_depth: 4, shrunk 2;
    /// The threads that refill on one processor, times their batches.
    replay_processor_threads: 1280, shrunk 1280;
    /// The tasks that are sorted by length among themselves. More would part rows that share cache lines.
    replay_neighbours: 128, shrunk 8;
}
