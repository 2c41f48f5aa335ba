//! Chooses the sizes of groups, subtiles, blocks and chunks, and makes the launches.
//!
//! The sizes of groups and subtiles fix the order of each sum, and so its rounding.

use super::dots::{DotOptions, ValueArrays};
use super::kernel::{self, Chunks};
use super::operand::{DenseOperand, WIDEST};
use super::places::{IndexFormat, Places};
use super::rows::OFFSETS_PER_THREAD;
use crate::Gpu;
use crate::jit::{Grid, Hints, Launch, Ptr, Types, launch};
use rowfold_core::IndexType;
use rowfold_core::backend::Sampling;

/// With fewer entries than this for each right line, lines *stream* past a processor's cache. Groups are then as wide
/// as a line, which memory serves best whole.
const LEAST_REUSE: usize = 8;
/// The bytes of a line that a group reads at once. Less than a cache line wastes the load, and more costs shuffles.
const GROUP_BYTES: usize = 128;
/// Loads along one line beyond which a group is widened, so that fewer lines compete for the cache.
const GROUP_LOADS: usize = 4;
/// The lanes of the narrowest warp.
const WIDEST_GROUP: usize = 32;
/// The most entries in a subtile. Each takes up to ten registers.
const SUBTILE: usize = 8;
/// The most entries in a subtile whose group loops along a line with the widest loads. With 8, the lines crowd each
/// other out.
const LONG_SUBTILE: usize = 4;
/// The most bytes of sums that a thread holds without spilling, on a full processor.
const LEAN_SUM_BYTES: usize = 32;

/// One launch, unless that would have too many blocks.
pub fn launches(
    gpu: &Gpu,
    sampling: &Sampling,
    places: Places,
    left: &DenseOperand,
    right: &DenseOperand,
    vector_bytes: usize,
) -> Vec<Launch> {
    let tuning = &gpu.tuning().sampled;
    let format = IndexFormat::of(sampling);
    let options = dot_options(gpu, sampling, left, right, vector_bytes);
    let arrays = ValueArrays {
        left: left.lines(options.left),
        right: right.lines(options.right),
        vectors: left.vectors(vector_bytes),
        values: Ptr::new(sampling.values),
        values_stride: sampling.batches.values_stride,
        alpha: sampling.alpha.into(),
        beta: sampling.beta.into(),
    };

    let batch_stride = arrays.values_stride.max(places.outer_stride).max(places.indices_stride);
    let sparse_span = (sampling.batches.count - 1) * batch_stride + places.rows.max(places.entries * places.index_step);
    let sizes = [
        left.span(options.left),
        right.span(options.right),
        sparse_span,
        places.cols,
        places.unchecked,
        arrays.vectors,
    ];
    let types = tuning.types_for(&sizes, options.element.sum_type());

    let occupancy = Occupancy::choose(gpu, options, types);
    let Occupancy { threads, processor_threads } = occupancy;
    let chunks = chunks(gpu, sampling, options, occupancy);
    let blocks = chunks.count.max(places.unchecked.div_ceil(threads * OFFSETS_PER_THREAD));
    let shared = kernel::shared_elements(chunks, threads / options.entry_lanes(), format) * types.index.offset_bytes();
    let launch = |first: usize| {
        let grid = Grid::new((blocks - first).min(tuning.launch_blocks), threads).shared(shared);
        let grid = Grid { hints: Hints { processor_threads, short_loops: true }, ..grid };
        let places = Places { unchecked: if first == 0 { places.unchecked } else { 0 }, ..places };
        let chunks = Chunks { first, ..chunks };
        launch!(kernel::sample, types, grid, (places, arrays, chunks), (format, options))
    };
    (0..blocks).step_by(tuning.launch_blocks).map(launch).collect()
}

fn is_streaming(sampling: &Sampling) -> bool {
    let (_, right_lines) = sampling.places.stored_shape();
    sampling.places.entries / LEAST_REUSE < right_lines
}

fn dot_options(
    gpu: &Gpu,
    sampling: &Sampling,
    left: &DenseOperand,
    right: &DenseOperand,
    vector_bytes: usize,
) -> DotOptions {
    let element = sampling.x.matrix.element_type;
    let vectors = left.vectors(vector_bytes);
    let group = group_lanes(gpu, sampling, vector_bytes, vectors);
    let [left_is_conjugate, right_is_conjugate] =
        sampling.sides().map(|factor| factor.conjugate && element.sum_type().is_complex());
    DotOptions {
        element,
        half_values: sampling.value_type.is_half(),
        left: left.access(vector_bytes),
        right: right.access(vector_bytes),
        // x·ȳ is the conjugate of x̄·y.
        conjugate_left: left_is_conjugate != right_is_conjugate,
        conjugate_sum: right_is_conjugate,
        group,
        subtile: subtile_len(group, vector_bytes, vectors),
        is_short: vectors <= group,
        is_batched: sampling.batches.count > 1,
    }
}

/// The lanes that share a line: those of one cache line, or more if a line would take too many loads or the card's
/// lanes would be idle.
fn group_lanes(gpu: &Gpu, sampling: &Sampling, vector_bytes: usize, vectors: usize) -> usize {
    let entries = sampling.places.entries * sampling.batches.count;
    let card_threads = gpu.hardware().processors * gpu.tuning().sampled.processor_threads;
    let fits_card = |group: usize| entries * (group / subtile_len(group, vector_bytes, vectors)) <= card_threads;
    let most_loads = if is_streaming(sampling) { 1 } else { GROUP_LOADS };
    let widest = vectors.next_power_of_two().min(WIDEST_GROUP);
    let mut group = (GROUP_BYTES / vector_bytes).clamp(1, widest);
    while group < widest && (vectors > group * most_loads || fits_card(2 * group)) {
        group *= 2;
    }
    group
}

fn subtile_len(group: usize, vector_bytes: usize, vectors: usize) -> usize {
    let is_long = vectors > group && vector_bytes == WIDEST;
    group.min(if is_long { LONG_SUBTILE } else { SUBTILE })
}

/// The threads of a block, and of a processor.
#[derive(Clone, Copy)]
struct Occupancy {
    threads: usize,
    processor_threads: usize,
}

impl Occupancy {
    fn choose(gpu: &Gpu, options: DotOptions, types: Types) -> Self {
        let tuning = &gpu.tuning().sampled;
        // Wide positions, and many wide sums, take more registers than the table allows for.
        if types.index != IndexType::I32 || options.subtile * types.value.bytes() > LEAN_SUM_BYTES {
            return Self { threads: tuning.threads, processor_threads: tuning.processor_threads * 3 / 4 };
        }
        let threads = if options.is_short { tuning.threads } else { tuning.long_threads };
        Self { threads, processor_threads: tuning.processor_threads }
    }
}

/// Equal chunks of whole tiles, and as many for each processor. In one *step*, each warp of a block takes a tile.
fn chunks(gpu: &Gpu, sampling: &Sampling, options: DotOptions, occupancy: Occupancy) -> Chunks {
    let tuning = &gpu.tuning().sampled;
    let processors = gpu.hardware().processors;
    let entries = sampling.places.entries;
    let all_entries = entries * sampling.batches.count;
    let tile_len = gpu.hardware().target.lanes / options.entry_lanes();
    let step_len = occupancy.threads / options.entry_lanes();
    let mut most_steps = tuning.depth;
    if is_streaming(sampling) && entries >= tuning.streaming_entries {
        most_steps = most_steps.min(tuning.streaming_chunk.div_ceil(step_len));
    }
    let resident_blocks = (occupancy.processor_threads / occupancy.threads).max(1);
    let processor_steps = all_entries.div_ceil(processors * step_len);
    let processor_blocks = processor_steps.div_ceil(most_steps).next_multiple_of(resident_blocks).min(processor_steps);
    let len = all_entries.div_ceil(processors * processor_blocks).min(entries).next_multiple_of(tile_len);
    let per_batch = entries.div_ceil(len);
    Chunks { len, per_batch, count: per_batch * sampling.batches.count, first: 0 }
}
