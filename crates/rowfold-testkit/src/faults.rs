//! Fault injection: making a GPU run out of memory at a chosen allocation.

use rowfold_core::Result;
use rowfold_core::raw::Address;
use rowfold_driver::{DeviceInfo, Driver, Function, Hardware, Kernel, KernelCall, MappedPage, Stream};
use std::cell::Cell;

thread_local! {
    /// How many more allocations succeed before one fails. Each test has a thread, so none disturbs another.
    static UNTIL_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `work`, and has one of this thread's allocations on the GPUs under test run out of memory: the one that
/// follows the first `after`.
pub fn with_failing_allocation<R>(after: usize, work: impl FnOnce() -> R) -> R {
    UNTIL_FAILURE.set(Some(after));
    let outcome = work();
    UNTIL_FAILURE.set(None);
    outcome
}

/// A driver whose allocations obey [`with_failing_allocation`].
pub struct WithFaults(pub &'static dyn Driver);

/// Defines methods that call those of the wrapped driver.
macro_rules! forward {
    ($(unsafe fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        unsafe fn $name(&self, $($argument: $type),*) -> $output {
            // SAFETY: passed on from the caller.
            unsafe { self.0.$name($($argument),*) }
        }
    )*};
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $output {
            self.0.$name($($argument),*)
        }
    )*};
}

// SAFETY: the wrapped driver does all the work, and any allocation may fail.
unsafe impl Driver for WithFaults {
    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<Option<Address>> {
        let until_failure = UNTIL_FAILURE.get();
        UNTIL_FAILURE.set(until_failure.and_then(|count| count.checked_sub(1)));
        // SAFETY: passed on from the caller.
        if until_failure == Some(0) { Ok(None) } else { unsafe { self.0.allocate(stream, bytes) } }
    }

    forward! {
        fn info() -> &DeviceInfo;
        fn hardware() -> &Hardware;
        fn allocate_page() -> Result<Option<MappedPage>>;
        fn trim() -> Result<()>;
        fn keep_at_most(bytes: usize) -> Result<()>;
        fn wait_for_card() -> Result<()>;
    }

    forward! {
        unsafe fn load(kernel: &Kernel) -> Result<Function>;
        unsafe fn launch(stream: Stream, calls: &[KernelCall]) -> Result<()>;
        unsafe fn time(stream: Stream, call: &KernelCall) -> Result<f64>;
        unsafe fn free(stream: Stream, address: Address, bytes: usize) -> ();
        unsafe fn free_page(page: MappedPage) -> ();
        unsafe fn upload(stream: Stream, to: Address, from: &[u8]) -> Result<()>;
        unsafe fn download(stream: Stream, to: *mut u8, from: Address, bytes: usize) -> Result<()>;
        unsafe fn copy(stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()>;
        unsafe fn zero(stream: Stream, address: Address, bytes: usize) -> Result<()>;
        unsafe fn is_capturing(stream: Stream) -> Result<bool>;
        unsafe fn wait(stream: Stream) -> Result<()>;
    }
}
