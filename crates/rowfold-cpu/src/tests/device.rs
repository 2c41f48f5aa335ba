//! Threads, memory and the floating-point mode.

use super::product::Case;
use crate::Cpu;
use crate::tuning::Tuning;
use rowfold_core::Error;
use rowfold_core::backend::{Buffer, Memory, Selection};
use rowfold_core::raw::Parts;
use rowfold_core::reference::Matrix;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

thread_local! {
    /// How many more allocations this thread is granted, of those of at least the given size.
    static ALLOWANCE: Cell<(usize, usize)> = const { Cell::new((usize::MAX, 0)) };
}

struct Rationed;

// SAFETY: every call is refused or passed to the system's allocator.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (left, from) = ALLOWANCE.get();
        let Some(left) = left.checked_sub(usize::from(layout.size() >= from)) else { return std::ptr::null_mut() };
        ALLOWANCE.set((left, from));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

fn three_threads() -> Cpu {
    let mut cpu = Cpu::with_threads(3).unwrap();
    cpu.tuning = &Tuning::SHRUNK;
    cpu
}

/// The square of a full 40 × 40 matrix of one value.
fn square(value: f32) -> Case<f32> {
    let a = Matrix::from_triplets(40, 40, (0..1600).map(|at| (at / 40, at % 40, value)));
    Case::plain(&a, &a, 1600)
}

fn squares_to(cpu: &Cpu, case: &mut Case<f32>, bits: u32) -> bool {
    let counted = case.count(cpu, usize::MAX).unwrap();
    case.fill(cpu, &counted, Parts::Both);
    case.c.values.iter().all(|value| value.to_bits() == bits)
}

/// That square of ones: whole, under a mask, and with a top-k. The last two drop nothing.
fn each_kind_of_square() -> [Case<f32>; 3] {
    let (mut masked, mut selected) = (square(1.0), square(1.0));
    masked.mask = Some(masked.a.clone());
    selected.selection = Selection { above: None, top_k: Some(40) };
    [square(1.0), masked, selected]
}

#[test]
fn refills_allocate_nothing() {
    for mut case in each_kind_of_square() {
        let cpu = three_threads();
        let counted = case.count(&cpu, usize::MAX).unwrap();
        case.fill(&cpu, &counted, Parts::Columns);
        let before = ALLOWANCE.get();
        (0..300).for_each(|_| case.fill(&cpu, &counted, Parts::Values));
        assert_eq!(ALLOWANCE.get(), before);
        assert_eq!(case.c.values, [40.0; 1600]);
    }
}

#[test]
fn each_failed_allocation_of_scratch_is_an_error() {
    for mut case in each_kind_of_square() {
        let cpu = three_threads();
        assert!(squares_to(&cpu, &mut case, 40f32.to_bits()));
        let fails = |&granted: &usize| {
            // Anything smaller is a handle of fixed size.
            ALLOWANCE.set((granted, 1000));
            let outcome = case.count(&cpu, usize::MAX);
            ALLOWANCE.set((usize::MAX, 0));
            outcome.is_err_and(|error| matches!(error, Error::OutOfMemory { .. }))
        };
        assert!((0..).take_while(fails).count() >= 4);
        assert!(squares_to(&cpu, &mut case, 40f32.to_bits()));
    }
}

#[test]
fn a_masked_or_selecting_count_can_be_stopped() {
    let cpu = Cpu::with_threads(1).unwrap();
    for mut case in each_kind_of_square().into_iter().skip(1) {
        assert!(crate::interruptible(&|| true, || case.count(&cpu, usize::MAX)).is_none());
        assert!(squares_to(&cpu, &mut case, 40f32.to_bits()));
    }
}

#[test]
fn reused_blocks_are_never_handed_out_twice() {
    let (cpu, mut rng, mut live) = (Cpu::new(), fastrand::Rng::with_seed(0), Vec::new());
    for _ in 0..500 {
        if live.len() > rng.usize(..12) {
            drop(live.swap_remove(rng.usize(..live.len())));
        }
        let new = cpu.allocate(rng.choice([100, 1 << 20, 3 << 20, 40 << 20]).unwrap()).unwrap();
        let (start, end) = (new.address().0, new.address().0 + new.bytes());
        assert!(live.iter().all(|old: &Buffer| old.address().0 >= end || old.address().0 + old.bytes() <= start));
        assert_eq!(start % 64, 0);
        live.push(new);
    }
}

#[test]
fn an_impossible_allocation_is_an_error() {
    for bytes in [1 << 60, usize::MAX] {
        let refusal = Error::OutOfMemory { device: "cpu".into(), bytes: bytes as u128 };
        assert_eq!(Cpu::new().allocate(bytes).unwrap_err(), refusal);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn arrays_that_cannot_fit_together_are_refused_before_they_are_touched() {
    assert_eq!(Cpu::new().check_room(1 << 20), Ok(()));
    assert_eq!(Cpu::new().check_room(1 << 50), Err(Error::OutOfMemory { device: "cpu".into(), bytes: 1 << 50 }));
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn subnormals_survive_a_caller_who_flushes_them() {
    use crate::threads::float_mode::register;
    let flushing = register::DEFAULT | if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };
    let mut case = square(2f32.powi(-74));
    register::set(flushing);
    let kept = squares_to(&three_threads(), &mut case, 80);
    let after = register::get();
    register::set(register::DEFAULT);
    assert!(kept);
    assert_eq!(after & flushing, flushing);
}

/// Returns only if all three threads take part.
fn meet(cpu: &Cpu) {
    let barrier = Barrier::new(3);
    cpu.for_each(3, 3, &|_, _| _ = barrier.wait());
}

#[test]
#[cfg(unix)]
fn a_forked_child_gets_threads_of_its_own() {
    let cpu = three_threads();
    let works = || {
        meet(&cpu);
        cpu.install(rayon::current_num_threads) == 3 && squares_to(&cpu, &mut square(1.0), 40f32.to_bits())
    };
    assert!(works());
    // SAFETY: the child leaves without running anything of the parent's, and an alarm ends it if it hangs.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(60);
            libc::_exit(i32::from(!works()));
        }
        libc::waitpid(child, &raw mut status, 0);
        assert_eq!(status, 0);
    }
}

#[test]
fn callers_on_several_threads_share_one_device() {
    let cpu = three_threads();
    std::thread::scope(|scope| {
        for value in [1.0f32, 2.0, 3.0, 4.0] {
            let (cpu, mut case) = (cpu.clone(), square(value));
            scope
                .spawn(move || assert!((0..50).all(|_| squares_to(&cpu, &mut case, (40.0 * value * value).to_bits()))));
        }
    });
}

#[test]
fn a_panic_on_a_helper_reaches_the_caller_and_leaves_the_threads_usable() {
    let (cpu, barrier, finished) = (three_threads(), Barrier::new(3), AtomicUsize::new(0));
    let job = |worker, _| {
        barrier.wait();
        assert_ne!(worker, 1);
        finished.fetch_add(1, Ordering::Relaxed);
    };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| cpu.for_each(3, 3, &job))).is_err());
    assert_eq!(finished.into_inner(), 2);
    meet(&cpu);
}

#[test]
fn no_threads_is_refused() {
    assert_eq!(Cpu::with_threads(0).unwrap_err().to_string(), "the number of threads is 0, but must be 1 to 4096");
}
