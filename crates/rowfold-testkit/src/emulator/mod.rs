//! A card for tests, which runs the real kernels on the host.
//!
//! A kernel's HIP source is built by the host's C++ compiler, and each of its threads is a fiber. All work is
//! done at once on the calling thread, so streams mean nothing here.

mod adapt;
mod block;
mod compiler;
mod cross;
mod fiber;
mod memory;
mod races;
mod random;

use adapt::ENTRY;
use block::{Block, Entry};
use compiler::HostCompiler;
use cross::CrossCompilers;
use memory::Allocation;
use random::Random;
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};
use rowfold_driver::{Compiler, DeviceInfo, Driver, Function, Hardware, Kernel, KernelCall, MappedPage, Stream};
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// How many blocks take turns. With three, a chained scan meets predecessors in each of their states.
const PROCESSORS: usize = 3;

/// A block's shared memory: as on AMD's cards, which have the least.
const SHARED_BYTES: usize = 64 << 10;

/// The largest allocation. Poisoning touches all of it, so the host's own limit would come too late.
const MEMORY_BYTES: usize = 4 << 30;

/// What an emulator's [`Function`] points to.
struct LoadedKernel {
    name: String,
    entry: Entry,
}

impl LoadedKernel {
    /// # Safety
    /// An emulator loaded the function.
    unsafe fn of(function: Function) -> &'static Self {
        // SAFETY: `Emulator::load_image` leaked it.
        unsafe { &*Address(function.0).pointer() }
    }
}

/// One emulated card.
pub struct Emulator {
    info: DeviceInfo,
    hardware: Hardware,
    compiler: HostCompiler,
    cross_compilers: CrossCompilers,
    /// Whether kernels may touch any of the host's memory, as on machines where host and card share theirs.
    reaches_host: bool,
    seed: u64,
    /// The live allocations, by the start of their first guard zone.
    allocations: Mutex<BTreeMap<usize, Allocation>>,
}

impl Emulator {
    /// A card with warps of 32 or 64 lanes. Its order of threads follows from `ROWFOLD_EMULATOR_SEED`.
    pub fn new(lanes: usize) -> Result<Self> {
        let compiler = HostCompiler::find(lanes)?;
        let seed = std::env::var_os("ROWFOLD_EMULATOR_SEED").unwrap_or_default();
        Ok(Self {
            info: DeviceInfo {
                name: format!("emulator:{lanes}"),
                model: format!("emulator with warps of {lanes} lanes"),
                architecture: std::env::consts::ARCH.into(),
                memory_bytes: MEMORY_BYTES,
            },
            hardware: Hardware {
                target: compiler.target(),
                processors: PROCESSORS,
                shared_per_block: SHARED_BYTES,
                shared_per_processor: SHARED_BYTES,
            },
            compiler,
            cross_compilers: CrossCompilers::default(),
            reaches_host: false,
            seed: xxh3_64(seed.as_encoded_bytes()),
            allocations: Mutex::default(),
        })
    }

    /// Has each kernel compiled for the real cards that `ROWFOLD_CROSS_COMPILE` names, too.
    pub fn cross_compiling(self) -> Result<Self> {
        Ok(Self { cross_compilers: CrossCompilers::find(self.hardware.target.lanes)?, ..self })
    }

    /// Sets whether kernels may touch the host's memory, whose bounds are not checked.
    pub fn reaching_host(self, reaches_host: bool) -> Self {
        Self { reaches_host, ..self }
    }

    /// The compiler whose images [`Self::load_image`] takes.
    pub fn compiler(&self) -> &dyn Compiler {
        &self.compiler
    }

    /// Loads the kernel called `name`.
    ///
    /// # Safety
    /// [`Self::compiler`] made the image.
    pub unsafe fn load_image(&self, name: &str, image: &[u8]) -> Result<Function> {
        let load = || -> Result<Entry, Box<dyn std::error::Error>> {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(image)?;
            // SAFETY: the library is a kernel built with the prelude. It has no initialisers, and is never unloaded.
            unsafe {
                let library = std::mem::ManuallyDrop::new(libloading::Library::new(file.path())?);
                Ok(*library.get(ENTRY)?)
            }
        };
        let entry = load().map_err(|error| Error::Driver(format!("the emulator could not load {name}: {error:?}")))?;
        let kernel = Box::leak(Box::new(LoadedKernel { name: name.into(), entry }));
        Ok(Function(Address::of(kernel).0))
    }

    fn allocations(&self) -> MutexGuard<'_, BTreeMap<usize, Allocation>> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Choices that differ from launch to launch, but not from run to run of a test.
    fn random(&self, kernel: &LoadedKernel, call: &KernelCall) -> Random {
        let kernel_seed = xxh3_64_with_seed(kernel.name.as_bytes(), self.seed);
        Random(xxh3_64_with_seed(bytemuck::cast_slice(call.scalars), kernel_seed))
    }

    /// # Safety
    /// As for [`Driver::launch`], and `kernel` is the call's.
    unsafe fn run(&self, kernel: &LoadedKernel, call: &KernelCall) -> Result<(), String> {
        let words = [call.pointers, &[call.scalars.as_ptr().expose_provenance() as u64]].concat();
        let bounds: Vec<_> = call.pointers.iter().map(|&pointer| self.bounds(pointer as usize)).collect();
        let lanes = self.hardware.target.lanes;
        let mut random = self.random(kernel, call);
        let mut waiting = random.order(call.blocks);
        let mut running = Vec::new();
        for index in waiting.by_ref().take(PROCESSORS) {
            // SAFETY: the caller vouches for the launch, and the blocks are dropped before the words.
            let mut block = unsafe { Block::new(kernel.entry, &words, bounds.clone(), call, lanes) }?;
            block.begin(index);
            running.push(block);
        }
        while !running.is_empty() {
            let turn = random.below(running.len());
            if running[turn].advance(&mut random)? {
                match waiting.next() {
                    Some(index) => running[turn].begin(index),
                    None => drop(running.swap_remove(turn)),
                }
            }
        }
        Ok(())
    }

    /// The allocation that a pointer belongs to. Nothing may be touched through any other pointer, as on a card.
    fn bounds(&self, pointer: usize) -> Range<usize> {
        let allocations = self.allocations();
        let nearest = allocations.range(..=pointer).next_back().map(|(_, memory)| memory);
        let elsewhere = if self.reaches_host { 1..usize::MAX } else { pointer..pointer };
        nearest.filter(|memory| memory.extent().contains(&pointer)).map_or(elsewhere, Allocation::range)
    }

    /// Checks that a copy or a clearing stays within one allocation.
    fn check(&self, address: Address, bytes: usize) -> Result<()> {
        let bounds = self.bounds(address.0);
        if bounds.start <= address.0 && address.0.saturating_add(bytes) <= bounds.end {
            return Ok(());
        }
        Err(Error::Driver(format!(
            "{bytes} bytes at {:#x} are not within an allocation of {}",
            address.0, self.info.name
        )))
    }
}

// SAFETY: all memory is the host's, and all work is done before its call returns.
unsafe impl Driver for Emulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    unsafe fn load(&self, kernel: &Kernel) -> Result<Function> {
        self.cross_compilers.check(kernel)?;
        // SAFETY: the caller vouches that this is the compiler's image.
        unsafe { self.load_image(kernel.name, &(kernel.image)(&self.compiler)?) }
    }

    unsafe fn launch(&self, _: Stream, calls: &[KernelCall]) -> Result<()> {
        let Some(first) = calls.first() else { return Ok(()) };
        // SAFETY: the caller vouches for the calls.
        unsafe {
            let order = self.random(LoadedKernel::of(first.function), first).order(calls.len());
            order.map(|index| &calls[index]).try_for_each(|call| {
                let kernel = LoadedKernel::of(call.function);
                let outcome = self.run(kernel, call);
                outcome.map_err(|cause| Error::Driver(format!("{} on {}: {cause}", kernel.name, self.info.name)))
            })
        }
    }

    unsafe fn time(&self, stream: Stream, call: &KernelCall) -> Result<f64> {
        let start = Instant::now();
        // SAFETY: the caller vouches for the call.
        unsafe { self.launch(stream, &[*call]) }?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    }

    unsafe fn allocate(&self, _: Stream, bytes: usize) -> Result<Option<Address>> {
        let memory = (bytes <= MEMORY_BYTES).then(|| Allocation::new(bytes)).flatten();
        Ok(memory.map(|memory| self.allocations().entry(memory.extent().start).or_insert(memory).address))
    }

    unsafe fn free(&self, _: Stream, address: Address, _: usize) {
        let mut allocations = self.allocations();
        if let Some((&start, _)) = allocations.range(..=address.0).next_back() {
            allocations.remove(&start);
        }
    }

    fn trim(&self) -> Result<()> {
        Ok(())
    }

    fn keep_at_most(&self, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn is_capturing(&self, _: Stream) -> Result<bool> {
        Ok(false)
    }

    fn allocate_page(&self) -> Result<Option<MappedPage>> {
        // SAFETY: the emulator ignores streams.
        let address = unsafe { self.allocate(Stream::default(), MappedPage::BYTES) }?;
        Ok(address.map(|address| MappedPage { host: address, device: address }))
    }

    unsafe fn free_page(&self, page: MappedPage) {
        // SAFETY: the emulator ignores streams, and the caller is done with the page.
        unsafe { self.free(Stream::default(), page.device, MappedPage::BYTES) }
    }

    unsafe fn upload(&self, _: Stream, to: Address, from: &[u8]) -> Result<()> {
        self.check(to, from.len())?;
        // SAFETY: the caller vouches for the memory, which is all on the host.
        unsafe { to.pointer::<u8>().copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Ok(())
    }

    unsafe fn download(&self, _: Stream, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        self.check(from, bytes)?;
        // SAFETY: the caller vouches for the memory, which is all on the host.
        unsafe { to.copy_from_nonoverlapping(from.pointer(), bytes) };
        Ok(())
    }

    unsafe fn copy(&self, stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()> {
        self.check(to, bytes)?;
        // SAFETY: the caller vouches for the memory, which is all on the host.
        unsafe { self.download(stream, to.pointer(), from, bytes) }
    }

    unsafe fn zero(&self, _: Stream, address: Address, bytes: usize) -> Result<()> {
        self.check(address, bytes)?;
        // SAFETY: the caller vouches for the memory, which is on the host.
        unsafe { address.pointer::<u8>().write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn wait(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    fn wait_for_card(&self) -> Result<()> {
        Ok(())
    }
}
