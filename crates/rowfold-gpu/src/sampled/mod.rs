//! The sampled product: one launch, after one more for each operand that is worth copying into contiguous lines.

mod kernels;
mod side;
pub mod tuning;

use crate::Gpu;
use crate::jit::{Grid, Hints, Launch, Ptr, Types, launch};
use crate::kernels::value::ScalarSource;
use crate::scratch::Budget;
use kernels::dots::{self, Method, Operands, Tasks};
use kernels::lines::{self, Extent, GATHER_DEPTH, GATHER_LANES};
use kernels::places::{Listing, OFFSETS_PER_THREAD, Places, Rows};
use rowfold_core::backend::{Format, Sampled, Sampling};
use rowfold_core::raw::{Address, Scalar};
use rowfold_core::{IndexType, Result, ValueType};
use side::{Side, WIDEST};

const GATHER_THREADS: usize = 256;

/// The lanes of the narrowest warp.
const WIDEST_GROUP: usize = 32;

/// The most bytes of sums that a thread holds without spilling, on a full processor.
const LEAN_SUM_BYTES: usize = 32;

impl Sampled for Gpu {
    unsafe fn sample(&self, sampling: &Sampling) -> Result<()> {
        let mut sides = sampling.sides().map(|factor| Side::new(factor, sampling.batches.count));
        // Without lines on either side, every index is bad and there is no line to read in its place.
        let is_read = sampling.alpha != Scalar::of(0.0) && sides.iter().all(|side| !side.matrix.is_empty());
        if !is_read {
            sides.iter_mut().for_each(|side| side.matrix.cols = 0);
        }
        let piece = sides[0].largest_piece().min(sides[1].largest_piece());

        let (mut spare, mut copies, mut launches) = (Budget::new(sampling.budget, 0)?, Vec::new(), Vec::new());
        for side in sides.iter_mut().filter(|side| is_worth_copying(self, sampling, side)) {
            if let Some(copy) = spare.allocate(self, side.copy_bytes())? {
                launches.push(gather_launch(self, sampling, side, piece, copy.address()));
                *side = side.copied_to(copy.address());
                copies.push(copy);
            }
        }
        launches.extend(sample_launches(self, sampling, &sides, piece));
        // SAFETY: the caller vouches for the extents, the kernel bounds every index by them, and a copy is freed
        // only after the work that is queued here.
        unsafe { self.run_in_turn(launches) }
    }
}

fn is_worth_copying(gpu: &Gpu, sampling: &Sampling, side: &Side) -> bool {
    let (tuning, uses) = (gpu.tuning(), sampling.places.entries * sampling.batches.count);
    !side.is_contiguous()
        && uses.saturating_mul(side.matrix.cols) >= tuning.sampled.copy_products
        && uses.saturating_mul(tuning.sampled.copy_lines) >= side.matrix.rows * side.batches
}

/// Types with a `usize` of 32 bits if that holds these sizes with a bit to spare.
fn types_for(gpu: &Gpu, sizes: &[usize], value: ValueType) -> Types {
    let is_narrow = sizes.iter().all(|&size| size <= gpu.tuning().sampled.narrow_size);
    Types::new(if is_narrow { IndexType::I32 } else { IndexType::I64I32 }, value)
}

fn pieces(side: &Side, piece: usize) -> usize {
    side.matrix.cols * side.matrix.element_type.bytes() / piece
}

fn gather_launch(gpu: &Gpu, sampling: &Sampling, side: &Side, piece: usize, to: Address) -> Launch {
    let (from, access, span) = side.lines(piece);
    let extent = Extent { batches: side.batches, lines: side.matrix.rows, pieces: pieces(side, piece) };
    let tiles =
        extent.lines.div_ceil(GATHER_THREADS / GATHER_LANES) * extent.pieces.div_ceil(GATHER_LANES * GATHER_DEPTH);
    let grid = Grid::new((extent.batches * tiles).min(gpu.tuning().kernels.most_blocks), GATHER_THREADS);
    let types = types_for(gpu, &[span, side.copy_bytes() / piece], side.matrix.element_type.sum_type());
    let alpha = ScalarSource::from(sampling.alpha);
    launch!(lines::gather, types, grid, (from, Ptr::<u32>::new(to), extent, alpha), (access))
}

fn places_of(gpu: &Gpu, sampling: &Sampling) -> (Places, Listing) {
    let (raw, batches) = (&sampling.places, &sampling.batches);
    let ((rows, cols), index_bytes) = (raw.stored_shape(), raw.index_type.column_bytes());
    let mut places = Places {
        outer: Ptr::new(raw.outer),
        indices: Ptr::new(raw.indices),
        outer_stride: batches.outer_stride,
        indices_stride: batches.indices_stride,
        spacing: 1,
        base: raw.base.get() as u32,
        rows,
        cols,
        entries: raw.entries,
        slots: 0,
        unchecked: 0,
        slack: gpu.tuning().sampled.slack,
        fault: Ptr::new(gpu.fault_address()),
    };
    let mut listing = Listing { rows: Rows::Listed, wide_outer: index_bytes == 8, wide_indices: index_bytes == 8 };
    match raw.format {
        Format::Csr | Format::Csc => {
            (listing.rows, listing.wide_outer) = (Rows::Compressed, raw.index_type.offset_bytes() == 8);
            if !raw.checked {
                places.unchecked = (rows + 1) * if batches.outer_stride == 0 { 1 } else { batches.count };
            }
        }
        Format::Coo => {}
        Format::InterleavedCoo => {
            (places.outer, places.indices) = (places.indices, Ptr::new(raw.indices.plus(index_bytes)));
            (places.outer_stride, places.spacing) = (batches.indices_stride, 2);
        }
        Format::Ell => (listing.rows, places.slots) = (Rows::Slotted, raw.entries / rows),
    }
    (places, listing)
}

/// The entries that a group takes at once.
fn bundle_for(gpu: &Gpu, group: usize, piece: usize, pieces: usize) -> usize {
    let is_heavy = pieces > group && piece == WIDEST;
    group.min(if is_heavy { gpu.tuning().sampled.long_bundle } else { gpu.tuning().sampled.bundle })
}

/// The lanes that share a line: those of one cache line, or more if a line would take over `steps` loads or lanes
/// would be idle.
fn group_for(gpu: &Gpu, entries: usize, piece: usize, pieces: usize, steps: usize) -> usize {
    let (tuning, widest) = (gpu.tuning(), pieces.next_power_of_two().min(WIDEST_GROUP));
    let mut group = (tuning.sampled.group_bytes / piece).clamp(1, widest);
    let threads = gpu.hardware().processors * tuning.sampled.processor_threads;
    let has_room = |group: usize| entries * (group / bundle_for(gpu, group, piece, pieces)) <= threads;
    while group < widest && (pieces > group * steps || has_room(2 * group)) {
        group *= 2;
    }
    group
}

/// The threads of a block, and of a processor.
fn threads_for(gpu: &Gpu, method: Method, types: Types) -> (usize, usize) {
    let tuning = gpu.tuning();
    // Wide places, and many wide sums, take more registers than the table allows for.
    if types.index != IndexType::I32 || method.bundle * types.value.bytes() > LEAN_SUM_BYTES {
        return (tuning.sampled.threads, tuning.sampled.processor_threads * 3 / 4);
    }
    let threads = if method.is_short { tuning.sampled.threads } else { tuning.sampled.long_threads };
    (threads, tuning.sampled.processor_threads)
}

/// Equal chunks of whole tiles, and as many for each processor, which holds `resident` blocks at a time. A block
/// works on `step` entries at once, up to `depth` times.
fn tasks_for(gpu: &Gpu, entries: usize, batches: usize, [tile, step, depth]: [usize; 3], resident: usize) -> Tasks {
    let processors = gpu.hardware().processors;
    let steps = (entries * batches).div_ceil(processors * step);
    let blocks = steps.div_ceil(depth).next_multiple_of(resident).min(steps);
    let len = (entries * batches).div_ceil(processors * blocks).min(entries).next_multiple_of(tile);
    let per_batch = entries.div_ceil(len);
    Tasks { len, per_batch, count: per_batch * batches, first: 0 }
}

/// One launch, unless that would have too many blocks.
fn sample_launches(gpu: &Gpu, sampling: &Sampling, sides: &[Side; 2], piece: usize) -> Vec<Launch> {
    let (tuning, batches, element) = (gpu.tuning(), sampling.batches, sampling.x.matrix.element_type);
    let (places, listing) = places_of(gpu, sampling);
    let [(left, left_access, left_span), (right, right_access, right_span)] = sides.map(|side| side.lines(piece));
    let operands = Operands {
        left,
        right,
        pieces: pieces(&sides[0], piece),
        values: Ptr::new(sampling.values),
        values_stride: batches.values_stride,
        alpha: sampling.alpha.into(),
        beta: sampling.beta.into(),
    };

    let is_streaming = places.entries / tuning.sampled.reuse < places.cols;
    let steps = if is_streaming { 1 } else { tuning.sampled.group_steps };
    let group = group_for(gpu, places.entries * batches.count, piece, operands.pieces, steps);
    let conjugates = sampling.sides().map(|factor| factor.conjugate && element.sum_type().is_complex());
    let method = Method {
        element,
        half_values: sampling.value_type.is_half(),
        left: left_access,
        right: right_access,
        // x·ȳ is the conjugate of x̄·y.
        conjugate_left: conjugates[0] != conjugates[1],
        conjugate_sum: conjugates[1],
        group,
        bundle: bundle_for(gpu, group, piece, operands.pieces),
        is_short: operands.pieces <= group,
        is_batched: batches.count > 1,
    };

    let stride = batches.values_stride.max(places.outer_stride).max(places.indices_stride);
    let arrays = (batches.count - 1) * stride + places.rows.max(places.entries * places.spacing);
    let sizes = [left_span, right_span, arrays, places.cols, places.unchecked, operands.pieces];
    let types = types_for(gpu, &sizes, element.sum_type());
    let (threads, processor_threads) = threads_for(gpu, method, types);
    let (tile, step) = (gpu.hardware().target.lanes / method.spread(), threads / method.spread());
    let mut depth = tuning.sampled.depth;
    if is_streaming && places.entries >= tuning.sampled.streaming_entries {
        depth = depth.min(tuning.sampled.streaming_chunk.div_ceil(step));
    }
    let tasks =
        tasks_for(gpu, places.entries, batches.count, [tile, step, depth], (processor_threads / threads).max(1));
    let blocks = tasks.count.max(places.unchecked.div_ceil(threads * OFFSETS_PER_THREAD));
    let shared = dots::shared_elements(tasks, step, listing) * types.index.offset_bytes();
    let launch = |first: usize| {
        let grid = Grid::new((blocks - first).min(tuning.sampled.launch_blocks), threads).shared(shared);
        let grid = Grid { hints: Hints { processor_threads, short_loops: true }, ..grid };
        let places = Places { unchecked: if first == 0 { places.unchecked } else { 0 }, ..places };
        let tasks = Tasks { first, ..tasks };
        launch!(dots::sample, types, grid, (places, operands, tasks), (listing, method))
    };
    (0..blocks).step_by(tuning.sampled.launch_blocks).map(launch).collect()
}
