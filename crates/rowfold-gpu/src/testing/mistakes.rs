//! The emulator catches each kind of mistake in a kernel. This is tested here, where kernels can be written.

use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch, shared_memory};
use crate::testing::{download, upload};
use cubecl::prelude::*;
use rowfold_core::IndexType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Mistake {
    None,
    NoBarrier,
    TwoBarriers,
    HalfAWarp,
    EndlessWait,
    GlobalOverrun,
    SharedOverrun,
    ReadFarAway,
    Misaligned,
    WarpBarrierOnly,
    ShuffleAsBarrier,
    OverwriteAfterRead,
}

/// Reverses 128 words through shared memory.
#[cube]
fn reverse(data: Ptr<u32>, #[comptime] mistake: Mistake) {
    let staged = shared_memory::<u32>();
    staged.set(UNIT_POS_X, data.get(UNIT_POS_X));
    match mistake {
        Mistake::None => {}
        Mistake::NoBarrier => {}
        Mistake::TwoBarriers => {
            if UNIT_POS_X < 64 {
                sync_cube();
            }
        }
        Mistake::HalfAWarp => {
            if UNIT_POS_X < 16 {
                sync_plane();
            }
        }
        Mistake::EndlessWait => {
            if UNIT_POS_X == 0 {
                while data.atomic(1u32).load() != 0 {}
            }
        }
        Mistake::GlobalOverrun => data.set(128u32, 0u32),
        Mistake::SharedOverrun => staged.set(128u32, 0u32),
        Mistake::ReadFarAway => staged.set(UNIT_POS_X, data.get(UNIT_POS_X + 1_000_000_000)),
        Mistake::Misaligned => data.cast::<u64>().set(0u32, 0u64),
        Mistake::WarpBarrierOnly => {
            sync_plane();
            data.set(UNIT_POS_X, staged.get(UNIT_POS_X ^ 32));
        }
        Mistake::ShuffleAsBarrier => {
            let neighbour = plane_shuffle_xor(UNIT_POS_X, 1u32);
            data.set(UNIT_POS_X, staged.get(neighbour));
        }
        Mistake::OverwriteAfterRead => {
            sync_cube();
            data.set(UNIT_POS_X, staged.get(0u32));
            sync_plane();
            if UNIT_POS_X == 70 {
                staged.cast::<u16>().set(1u32, 0u16);
            }
        }
    }
    if comptime![mistake != Mistake::NoBarrier] {
        sync_cube();
    }
    data.set(UNIT_POS_X, staged.get(127 - UNIT_POS_X));
}

fn reverses(lanes: usize, mistake: Mistake) -> Result<bool, String> {
    let gpu = Gpu::emulator(lanes).unwrap();
    let data = upload(&gpu, &[0].into_iter().chain(0..128).collect::<Vec<u32>>());
    let (types, grid) = (Types::pattern(IndexType::I32), Grid::new(1, 128).shared(512));
    let launch = launch!(reverse, types, grid, (Ptr::<u32>::new(data.address().plus(4))), (mistake));
    // SAFETY: the emulator stops a kernel before an access that is out of bounds.
    unsafe { gpu.run(launch) }.map_err(|error| error.to_string())?;
    Ok(download::<u32>(&gpu, &data).into_iter().skip(1).eq((0..128).rev()))
}

#[test]
fn a_sound_kernel_works_at_both_widths() {
    assert_eq!([32, 64].map(|lanes| reverses(lanes, Mistake::None)), [Ok(true), Ok(true)]);
    assert_eq!(reverses(64, Mistake::WarpBarrierOnly), Ok(true));
}

#[test]
fn each_mistake_in_a_kernel_is_caught() {
    for (mistake, cause) in [
        (Mistake::TwoBarriers, "divergent barriers"),
        (Mistake::HalfAWarp, "divergent warp"),
        (Mistake::EndlessWait, "deadlock"),
        (Mistake::GlobalOverrun, "writes 4 bytes at 516 of the 516 of pointer 0's allocation: out of bounds"),
        (Mistake::SharedOverrun, "writes 4 bytes at 512 of the 512 of shared memory: out of bounds"),
        (Mistake::ReadFarAway, "out of bounds"),
        (Mistake::Misaligned, "misaligned"),
        (Mistake::NoBarrier, "a race"),
        (Mistake::WarpBarrierOnly, "a race"),
        (Mistake::ShuffleAsBarrier, "a race"),
        (Mistake::OverwriteAfterRead, "a race"),
    ] {
        let message = reverses(32, mistake).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
