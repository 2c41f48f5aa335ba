use super::fault::FAULT_ROW_LENGTH;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::block::global_thread;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::testing::{download, gpus, upload};
use crate::{Gpu, Tuning, Usage};
use cubecl::prelude::*;
use rowfold_core::backend::Memory;
use rowfold_core::raw::{Address, RawOffsets};
use rowfold_core::{Error, IndexBase, IndexType};

#[cube]
fn count_from(to: Ptr<u64>, first: u64, len: usize) {
    if global_thread() < len {
        to.set(global_thread(), first + global_thread() as u64);
    }
}

fn counting(to: Address, first: u64, len: usize) -> Launch {
    let grid = Grid::new(len.div_ceil(64), 64);
    launch!(count_from, Types::pattern(IndexType::I32), grid, (Ptr::<u64>::new(to), first, len), ())
}

#[test]
fn a_chained_scan_gives_offsets_and_mails_its_total() {
    for gpu in gpus() {
        let mut counts: Vec<u32> = (0..5000).map(|i| i * 7 % 11).collect();
        let scan = Scan::new(&Tuning::shrunk().kernels, counts.len());
        counts.push(0);
        let expected: Vec<u32> = counts.iter().scan(1, |sum, n| Some(std::mem::replace(sum, *sum + n))).collect();
        let (data, chain) = (upload(&gpu, &counts), gpu.allocate(scan.state_bytes()).unwrap());
        let (offsets, mailbox) = (RawOffsets { address: data.address(), base: IndexBase::One }, gpu.mailbox().unwrap());
        let report = Report::total(mailbox.address());
        // SAFETY: the buffers have the sizes that the scan asks for.
        unsafe {
            gpu.zero(chain.address(), chain.bytes()).unwrap();
            gpu.run(scan.launch(IndexType::I32, offsets, TileStates::at(chain.address()), report)).unwrap();
        }
        assert_eq!(mailbox.wait().unwrap()[0], u64::from(expected[5000] - 1));
        assert_eq!(download::<u32>(&gpu, &data), expected);
    }
}

#[test]
fn launches_run_together_from_several_threads_and_are_profiled_alone() {
    let check = |gpu: &Gpu| {
        let buffer = upload(gpu, &[0u64; 1200]);
        let part = |i: usize, len| counting(buffer.address().plus(800 * i), 100 * i as u64, len);
        // SAFETY: each launch writes its own hundred words.
        unsafe { gpu.run_together((0..12).map(|i| part(i, 100)).chain([part(0, 0)]).collect()) }.unwrap();
        assert_eq!(download::<u64>(gpu, &buffer), (0..1200).collect::<Vec<_>>());
    };
    for gpu in gpus() {
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| check(&gpu)))));
        let profiled = gpu.profiled();
        check(&profiled);
        let shapes: Vec<_> = profiled.take_profile().iter().map(|timing| (timing.name, timing.blocks)).collect();
        assert_eq!(shapes, [("count_from", 2); 12]);
    }
}

#[test]
fn a_launch_of_more_threads_than_hip_can_count_is_refused() {
    // SAFETY: the launch is refused.
    let outcome = unsafe { Gpu::emulator(64).unwrap().run(counting(Address::NULL, 0, 1 << 32)) };
    assert!(outcome.unwrap_err().to_string().contains("cannot launch count_from"));
}

#[test]
fn a_recorded_fault_is_reported_by_the_next_wait_only() {
    let gpu = Gpu::emulator(32).unwrap();
    // SAFETY: the record has room for a code and a number.
    unsafe { gpu.run(counting(gpu.fault_address(), FAULT_ROW_LENGTH, 2)) }.unwrap();
    assert!(gpu.synchronize().unwrap_err().to_string().ends_with("do not fit the operands at row 2"));
    assert_eq!(gpu.synchronize(), Ok(()));
}

#[test]
fn allocations_are_counted_and_their_failure_leaves_the_card_usable() {
    for gpu in gpus() {
        let out_of_memory = |bytes: usize| Error::OutOfMemory { device: gpu.name().into(), bytes: bytes as u128 };
        let (first, second) = rowfold_testkit::with_failing_allocation(1, || (gpu.allocate(100), gpu.allocate(10)));
        let first = first.unwrap();
        assert_eq!(second.unwrap_err(), out_of_memory(10));
        for bytes in [1 << 44, usize::MAX] {
            assert_eq!(gpu.allocate(bytes).unwrap_err(), out_of_memory(bytes));
        }
        assert_eq!(download::<u8>(&gpu, &upload(&gpu, &[7u8; 20])), [7; 20]);
        assert_eq!(gpu.usage(), Usage { allocations: 5, live_bytes: 100, peak_bytes: 120, launches: 0, waits: 1 });
        assert_eq!(first.address().0 % 256, 0);
    }
}

#[test]
fn a_card_that_is_not_there_is_unavailable_and_says_why() {
    for (open, (vendor, cards)) in [Gpu::cuda, Gpu::hip].into_iter().zip(super::devices()) {
        let count = cards.as_ref().map_or(0, Vec::len);
        let Err(Error::Unavailable(message)) = open(count) else { panic!("{vendor}:{count} is not unavailable") };
        let cause =
            cards.map_or_else(|cause| cause.to_string(), |_| format!("the last card is {vendor}:{}", count - 1));
        assert_eq!(message, format!("{vendor}:{count} cannot be used: {cause}"));
    }
}
