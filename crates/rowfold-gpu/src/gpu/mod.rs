//! A card and a stream on it: what every operation runs on.

mod card;
pub mod fault;
mod guard;
mod mailbox;
mod page;
mod queue;
mod record;
mod streams;
#[cfg(test)]
mod tests;

pub use guard::{Gate, Guard};
pub use mailbox::{MAILBOX_CAPACITY, Mailbox};
pub use queue::Usage;

use crate::jit::{Grid, Launch};
use crate::scratch::zeroed::ZeroedScratch;
use crate::tuning::Tuning;
use card::Card;
use page::Page;
use queue::Queue;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};
use rowfold_driver::{DeviceInfo, Driver, Hardware, KernelCall, Stream, Vendor};
use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The most threads that a block can have on any card.
const MOST_BLOCK_THREADS: usize = 1024;

/// The cards of each vendor, "cuda" and then "hip", or an error that says why there are none.
pub fn devices() -> [(&'static str, Result<Vec<DeviceInfo>>); 2] {
    Vendor::ALL.map(|vendor| (vendor.prefix(), rowfold_driver::list_cards(vendor)))
}

/// A card, a stream on it, and the thresholds by which methods are chosen. Clones share all three.
#[derive(Clone)]
pub struct Gpu {
    queue: Arc<Queue>,
    tuning: Arc<Tuning>,
    profile: Option<Arc<Mutex<Vec<Timing>>>>,
    guard: Option<Arc<Guard>>,
    /// Whether the host may poll a [`Mailbox`] in place of a wait for the stream.
    may_poll: bool,
}

/// One launch, timed alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// The kernel.
    pub name: &'static str,
    /// The launch's blocks.
    pub blocks: usize,
    /// The threads of each block.
    pub threads: usize,
    /// The shared memory of each block, in bytes.
    pub shared: usize,
    /// The launch's time on the card.
    pub microseconds: f64,
}

impl Gpu {
    /// The NVIDIA card with this number, on the legacy default stream of its primary context.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::new(Vendor::Nvidia.card(ordinal).open()?)
    }

    /// The AMD card with this number, on its default stream.
    pub fn hip(ordinal: usize) -> Result<Self> {
        Self::new(Vendor::Amd.card(ordinal).open()?)
    }

    /// The card that a driver stands for, on its default stream.
    pub fn new(driver: &'static dyn Driver) -> Result<Self> {
        let queue = Queue::new(Card::of(driver)?, Stream::default());
        Ok(Self { queue, tuning: Arc::default(), profile: None, guard: None, may_poll: true })
    }

    /// The same card and stream, with other thresholds. Results do not depend on them.
    pub fn with_tuning(&self, tuning: Tuning) -> Self {
        Self { tuning: Arc::new(tuning), ..self.clone() }
    }

    /// The same card and stream, running each launch alone and timing it for [`Self::take_profile`].
    pub fn profiled(&self) -> Self {
        Self { profile: Some(Arc::default()), ..self.clone() }
    }

    /// The launches since the last call, in order. Empty unless this came from [`Self::profiled`].
    pub fn take_profile(&self) -> Vec<Timing> {
        let take = |profile: &Mutex<_>| std::mem::take(&mut *profile.lock().unwrap_or_else(PoisonError::into_inner));
        self.profile.as_deref().map(take).unwrap_or_default()
    }

    /// The stream on which work is queued.
    pub fn stream(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.queue.own_stream.0)
    }

    /// The card's names and size.
    pub fn info(&self) -> &DeviceInfo {
        self.driver().info()
    }

    /// The card's target and capacities.
    pub fn hardware(&self) -> &Hardware {
        self.driver().hardware()
    }

    /// The thresholds by which methods are chosen.
    pub fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    /// Waits for the card, and gives it back the memory that Rowfold keeps for later allocations.
    pub fn trim(&self) -> Result<()> {
        ZeroedScratch::free_idle(self)?;
        self.driver().trim()
    }

    /// Limits the unused memory that the card keeps for Rowfold's later allocations, which is otherwise all of it.
    pub fn keep_at_most(&self, bytes: usize) -> Result<()> {
        self.driver().keep_at_most(bytes)
    }

    /// What this and its clones have done.
    pub fn usage(&self) -> Usage {
        *self.queue.usage()
    }

    /// Restarts the counts from zero, and the peak from the bytes that are live.
    pub fn reset_usage(&self) {
        let mut usage = self.queue.usage();
        *usage = Usage { live_bytes: usage.live_bytes, peak_bytes: usage.live_bytes, ..Usage::default() };
    }

    /// The same card and stream, with all launches behind a guard.
    pub(crate) fn guarded(&self, guard: Arc<Guard>) -> Self {
        Self { guard: Some(guard), ..self.clone() }
    }

    fn active_guard(&self) -> Option<&Arc<Guard>> {
        self.guard.as_ref().filter(|guard| !guard.is_lifted())
    }

    fn behind_guard(&self, launch: Launch) -> Launch {
        match self.active_guard() {
            Some(guard) => guard.apply(launch),
            None => launch,
        }
    }

    /// Compiles, side by side, the kernels of these launches that are not loaded yet.
    /// Behind a guard it does nothing, since a gate makes other kernels of them.
    pub(crate) fn prepare<'a>(&self, launches: impl IntoIterator<Item = &'a Launch>) -> Result<()> {
        if self.active_guard().is_some() { Ok(()) } else { self.queue.card.kernels.prepare(self.driver(), launches) }
    }

    /// The launches that have blocks, as they are to be queued, with their kernels compiled side by side.
    fn ready(&self, launches: Vec<Launch>) -> Result<Vec<Launch>> {
        let needed = launches.into_iter().filter(|launch| launch.grid.blocks > 0);
        let launches: Vec<_> = needed.map(|launch| self.behind_guard(launch)).collect();
        self.queue.card.kernels.prepare(self.driver(), &launches).map(|()| launches)
    }

    /// Queues a launch.
    ///
    /// # Safety
    /// With these arguments, the kernel touches only memory that is its to touch.
    pub(crate) unsafe fn run(&self, launch: Launch) -> Result<()> {
        if launch.grid.blocks == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the launch.
        unsafe { self.submit(&self.behind_guard(launch)) }
    }

    /// Queues launches one after another, having compiled them side by side.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn run_in_turn(&self, launches: Vec<Launch>) -> Result<()> {
        // SAFETY: the caller vouches for the launches.
        self.ready(launches)?.iter().try_for_each(|launch| unsafe { self.submit(launch) })
    }

    /// Queues launches that may overlap each other, after all earlier work and before all later work.
    /// They start in the order given, so the longest should come first.
    ///
    /// # Safety
    /// As for [`Self::run`], and no launch depends on another.
    pub(crate) unsafe fn run_together(&self, launches: Vec<Launch>) -> Result<()> {
        if self.profile.is_some() {
            // SAFETY: the caller vouches for the launches.
            return unsafe { self.run_in_turn(launches) };
        }
        let launches = self.ready(launches)?;
        let calls = launches.iter().map(|launch| self.resolve(launch)).collect::<Result<Vec<_>>>()?;
        self.queue.usage().launches += calls.len();
        // SAFETY: the stream is alive, and the caller vouches for the launches.
        unsafe { self.driver().launch(self.queue.stream(), &calls) }
    }

    /// Queues the clearing of memory.
    ///
    /// # Safety
    /// `address` is `bytes` writable bytes on this card.
    pub(crate) unsafe fn zero(&self, address: Address, bytes: usize) -> Result<()> {
        // SAFETY: the stream is alive, and the caller vouches for the memory.
        if bytes == 0 { Ok(()) } else { unsafe { self.driver().zero(self.queue.stream(), address, bytes) } }
    }

    /// Words through which kernels can answer the host.
    pub(crate) fn mailbox(&self) -> Result<Mailbox> {
        Ok(Mailbox::new(Page::new(self.queue.clone())?, self.active_guard().cloned(), self.may_poll))
    }

    /// Where kernels record a [`fault`], which the next wait reports.
    pub(crate) fn fault_address(&self) -> Address {
        self.queue.record.address()
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        self.queue.card.driver
    }

    /// Checks that a launch fits the card, and finds its loaded kernel.
    fn resolve<'a>(&self, launch: &'a Launch) -> Result<KernelCall<'a>> {
        let (grid, hardware) = (launch.grid, self.hardware());
        let whole_warps =
            (1..=MOST_BLOCK_THREADS).contains(&grid.threads) && grid.threads.is_multiple_of(hardware.target.lanes);
        if !whole_warps || grid.shared > hardware.shared_per_block || grid.blocks > hardware.most_blocks(grid.threads) {
            return Err(Error::Driver(format!("{} cannot launch {} with {grid:?}", self.name(), launch.name)));
        }
        Ok(KernelCall {
            function: self.queue.card.kernels.get(self.driver(), launch)?,
            blocks: grid.blocks,
            threads: grid.threads,
            shared_bytes: grid.shared,
            pointers: &launch.arguments.pointers,
            scalars: &launch.arguments.scalars,
        })
    }

    /// Queues a launch as it is, or runs and times it if this is being profiled.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn submit(&self, launch: &Launch) -> Result<()> {
        let call = self.resolve(launch)?;
        self.queue.usage().launches += 1;
        let Some(profile) = &self.profile else {
            // SAFETY: the stream is alive, and the caller vouches for the launch.
            return unsafe { self.driver().launch(self.queue.stream(), &[call]) };
        };
        // SAFETY: the stream is alive, and the caller vouches for the launch.
        let microseconds = unsafe { self.driver().time(self.queue.stream(), &call) }?;
        let Grid { blocks, threads, shared, .. } = launch.grid;
        let timing = Timing { name: launch.name, blocks, threads, shared, microseconds };
        profile.lock().unwrap_or_else(PoisonError::into_inner).push(timing);
        Ok(())
    }
}

impl Memory for Gpu {
    fn name(&self) -> &str {
        &self.info().name
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.queue.allocate(bytes)
    }

    fn check_room(&self, bytes: u128) -> Result<()> {
        let fits = bytes <= self.info().memory_bytes as u128;
        if fits { Ok(()) } else { Err(Error::OutOfMemory { device: self.name().into(), bytes }) }
    }

    fn release_memory(&self) -> Result<()> {
        self.trim()
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the stream is alive, and the caller vouches for the memory.
        if from.is_empty() { Ok(()) } else { unsafe { self.driver().upload(self.queue.stream(), to, from) } }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        if bytes > 0 {
            // SAFETY: the stream is alive, and the caller vouches for the memory, which is written before this returns.
            unsafe { self.driver().download(self.queue.stream(), to, from, bytes) }?;
        }
        self.synchronize()
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the stream is alive, and the caller vouches for the memory.
        if bytes == 0 { Ok(()) } else { unsafe { self.driver().copy(self.queue.stream(), to, from, bytes) } }
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.wait()?;
        self.active_guard().map_or(Ok(()), |guard| guard.check_after_wait())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gpu({}, stream {:?})", self.name(), self.stream())
    }
}
