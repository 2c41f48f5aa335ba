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
#[cfg(test)]
mod tests;

use super::vendor::hip;
use super::{Compiler, DeviceInfo, Driver, Function, Mapped, Stream};
use crate::hardware::Hardware;
use crate::jit::Launch;
use adapt::ENTRY;
use block::{Block, Entry};
use compiler::HostCompiler;
use cross::CrossCompilers;
use memory::Guarded;
use random::Random;
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Blocks that take turns. With three, a chained scan meets predecessors in each of their states.
const PROCESSORS: usize = 3;

/// As on AMD's cards, which have the least.
const SHARED_BYTES: usize = 64 << 10;

/// The largest allocation. Poisoning touches all of it, so the host's own limit would come too late.
const MEMORY_BYTES: usize = 4 << 30;

/// One emulated card.
pub struct Emulator {
    info: DeviceInfo,
    hardware: Hardware,
    compiler: HostCompiler,
    cross_compilers: CrossCompilers,
    seed: u64,
    /// By the start of their first guard zone.
    allocations: Mutex<BTreeMap<usize, Guarded>>,
}

impl Emulator {
    /// The name of the card with warps of this width.
    pub fn name(lanes: usize) -> String {
        format!("emulator:{lanes}")
    }

    /// A card whose order of threads follows from `ROWFOLD_EMULATOR_SEED`, which may be any text.
    pub fn open(lanes: usize) -> Result<Self> {
        if !matches!(lanes, 32 | 64) {
            return Err(Error::Argument(format!("the emulator's warps have 32 or 64 lanes, not {lanes}")));
        }
        let seed = std::env::var_os("ROWFOLD_EMULATOR_SEED").unwrap_or_default();
        Ok(Self {
            info: DeviceInfo {
                name: Self::name(lanes),
                model: format!("emulator with warps of {lanes} lanes"),
                architecture: std::env::consts::ARCH.into(),
                memory_bytes: MEMORY_BYTES,
            },
            hardware: Hardware {
                target: hip::target(lanes),
                processors: PROCESSORS,
                shared_per_block: SHARED_BYTES,
                shared_per_processor: SHARED_BYTES,
            },
            compiler: HostCompiler::find(lanes)?,
            cross_compilers: CrossCompilers::find(lanes)?,
            seed: xxhash_rust::xxh3::xxh3_64(seed.as_encoded_bytes()),
            allocations: Mutex::default(),
        })
    }

    fn allocations(&self) -> MutexGuard<'_, BTreeMap<usize, Guarded>> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Choices that differ from launch to launch, but not from run to run of a test.
    fn random(&self, launch: &Launch) -> Random {
        let scalars = bytemuck::cast_slice(&launch.arguments.scalars);
        Random(xxhash_rust::xxh3::xxh3_64_with_seed(scalars, self.seed ^ launch.key as u64))
    }

    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn run(&self, function: Function, launch: &Launch) -> Result<(), String> {
        // SAFETY: `load` made the function from an `Entry`.
        let entry = unsafe { std::mem::transmute::<*const (), Entry>(std::ptr::with_exposed_provenance(function.0)) };
        let (grid, arguments) = (launch.grid, &launch.arguments);
        let words = [&arguments.pointers[..], &[arguments.scalars.as_ptr().expose_provenance() as u64]].concat();
        let reach: Vec<_> = arguments.pointers.iter().map(|&pointer| self.reach(pointer as usize)).collect();
        let mut random = self.random(launch);
        let mut waiting = random.order(grid.blocks);
        let mut running = Vec::new();
        for index in waiting.by_ref().take(PROCESSORS) {
            // SAFETY: the caller vouches for the launch, and the blocks are dropped before the words.
            let mut block = unsafe { Block::new(entry, &words, reach.clone(), grid, self.hardware.target.lanes) }?;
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
    fn reach(&self, pointer: usize) -> Range<usize> {
        let allocations = self.allocations();
        let nearest = allocations.range(..=pointer).next_back().map(|(_, memory)| memory);
        nearest.filter(|memory| memory.extent().contains(&pointer)).map_or(pointer..pointer, Guarded::range)
    }

    /// Checks that a copy or a clearing stays within one allocation.
    fn check(&self, address: Address, bytes: usize) -> Result<()> {
        let reach = self.reach(address.0);
        if reach.start <= address.0 && address.0.saturating_add(bytes) <= reach.end {
            return Ok(());
        }
        Err(Error::Driver(format!(
            "{bytes} bytes at {:#x} are not within an allocation of {}",
            address.0, self.info.name
        )))
    }
}

impl Driver for Emulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn compiler(&self) -> &dyn Compiler {
        &self.compiler
    }

    fn load(&self, image: &[u8], launch: &Launch) -> Result<Function> {
        self.cross_compilers.check(launch)?;
        let load = || -> Result<Function, Box<dyn std::error::Error>> {
            let mut file = tempfile::NamedTempFile::new()?;
            file.write_all(image)?;
            // SAFETY: the library is a kernel built with the prelude. It has no initialisers, and is never unloaded.
            unsafe {
                let library = std::mem::ManuallyDrop::new(libloading::Library::new(file.path())?);
                Ok(Function(library.get::<*const ()>(ENTRY)?.expose_provenance()))
            }
        };
        load().map_err(|error| Error::Driver(format!("the emulator could not load {}: {error:?}", launch.name)))
    }

    unsafe fn launch(&self, _: Stream, launches: &[(Function, &Launch)]) -> Result<()> {
        let Some((_, first)) = launches.first() else { return Ok(()) };
        self.random(first).order(launches.len()).map(|index| launches[index]).try_for_each(|(function, launch)| {
            // SAFETY: the caller vouches for the launch.
            let outcome = unsafe { self.run(function, launch) };
            outcome.map_err(|cause| Error::Driver(format!("{} on {}: {cause}", launch.name, self.info.name)))
        })
    }

    unsafe fn time(&self, stream: Stream, function: Function, launch: &Launch) -> Result<f64> {
        let start = Instant::now();
        // SAFETY: the caller vouches for the launch.
        unsafe { self.launch(stream, &[(function, launch)]) }?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    }

    unsafe fn allocate(&self, _: Stream, bytes: usize) -> Result<Option<Address>> {
        let memory = (bytes <= MEMORY_BYTES).then(|| Guarded::new(bytes)).flatten();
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

    fn map(&self, bytes: usize) -> Result<Option<Mapped>> {
        // SAFETY: the emulator ignores streams.
        let address = unsafe { self.allocate(Stream::default(), bytes) }?;
        Ok(address.map(|address| Mapped { host: address, device: address }))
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
}
