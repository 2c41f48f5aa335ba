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
    HalfAPlane,
    EndlessWait,
    GlobalOverrun,
    SharedOverrun,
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
        Mistake::HalfAPlane => {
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
    }
    if comptime![mistake != Mistake::NoBarrier] {
        sync_cube();
    }
    data.set(UNIT_POS_X, staged.get(127 - UNIT_POS_X));
}

fn reverses(lanes: usize, mistake: Mistake) -> Result<bool, String> {
    let gpu = Gpu::emulator(lanes).unwrap();
    let data = upload(&gpu, &(0..128).collect::<Vec<u32>>());
    let (types, grid) = (Types::pattern(IndexType::Narrow), Grid::new(1, 128).shared(512));
    let launch = launch!(reverse, types, grid, (Ptr::<u32>::new(data.address())), (mistake));
    // SAFETY: the kernel's mistakes stay within the emulator's guard zones.
    unsafe { gpu.run(launch) }.map_err(|error| error.to_string())?;
    Ok(download::<u32>(&gpu, &data).into_iter().eq((0..128).rev()))
}

#[test]
fn a_sound_kernel_works_at_both_widths() {
    assert_eq!([32, 64].map(|lanes| reverses(lanes, Mistake::None)), [Ok(true), Ok(true)]);
}

#[test]
fn each_mistake_in_a_kernel_is_caught() {
    assert_ne!(reverses(32, Mistake::NoBarrier), Ok(true));
    for (mistake, cause) in [
        (Mistake::TwoBarriers, "divergent barriers"),
        (Mistake::HalfAPlane, "divergent plane"),
        (Mistake::EndlessWait, "deadlock"),
        (Mistake::GlobalOverrun, "byte 512 of the 512 bytes"),
        (Mistake::SharedOverrun, "byte 512 of 512 bytes of shared memory"),
    ] {
        let message = reverses(32, mistake).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
