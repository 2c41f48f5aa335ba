//! From a launch to a loaded kernel, doing each step once.
//!
//! A process keeps what it has loaded. On disk, an image is stored under the hash of its source, and that hash
//! under the launch's key and this build's. So a warm cache generates no source, and a new build compiles only
//! the kernels that changed.

mod disk;

use crate::jit::{Launch, STACK_BYTES};
use disk::Disk;
use rowfold_core::{Error, Result};
use rowfold_driver::{Compiler, Driver, Function, Kernel};
use std::collections::HashMap;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, RwLock};
use std::{fs, thread};
use xxhash_rust::xxh3::Xxh3Default;

static DISK: LazyLock<Option<Disk>> = LazyLock::new(Disk::of_user);

/// The kernels that are loaded on one card.
#[derive(Default)]
pub struct Kernels {
    slots: RwLock<HashMap<u128, Arc<Slot>>>,
}

/// The place for one kernel.
#[derive(Default)]
struct Slot {
    function: OnceLock<Function>,
    /// Held while the kernel is built, so that other threads wait for it. A failure is not remembered.
    building: Mutex<()>,
}

impl Kernels {
    /// The launch's kernel, built if need be.
    pub fn get(&self, driver: &dyn Driver, launch: &Launch) -> Result<Function> {
        loop {
            match self.loaded(launch) {
                Some(function) => return Ok(function),
                None => self.prepare(driver, std::slice::from_ref(launch))?,
            }
        }
    }

    /// Builds the missing kernels side by side, on threads whose stacks are deep enough for the compilers.
    pub fn prepare<'a>(&self, driver: &dyn Driver, launches: impl IntoIterator<Item = &'a Launch>) -> Result<()> {
        let mut missing: Vec<_> =
            launches.into_iter().filter(|launch| launch.grid.blocks > 0 && self.loaded(launch).is_none()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        missing.sort_by_key(|launch| launch.key);
        missing.dedup_by_key(|launch| launch.key);
        let workers = thread::available_parallelism().map_or(1, usize::from).min(missing.len());
        let missing = Mutex::new(missing);
        let next = || missing.lock().unwrap_or_else(PoisonError::into_inner).pop();
        // CubeCL panics on what it cannot translate.
        let build = |launch: &Launch| {
            let outcome = catch_unwind(AssertUnwindSafe(|| self.build(driver, launch)));
            outcome.unwrap_or_else(|_| Err(Error::Driver(format!("generating the kernel {} panicked", launch.name))))
        };
        let work = || std::iter::from_fn(next).try_for_each(build);
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let workers: Vec<_> = (0..workers).map(spawn).collect();
            workers.into_iter().try_for_each(|worker| match worker {
                Ok(worker) => worker.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(error) => Err(Error::Driver(format!("could not start a thread to compile kernels: {error}"))),
            })
        })
    }

    fn loaded(&self, launch: &Launch) -> Option<Function> {
        self.slots.read().unwrap_or_else(PoisonError::into_inner).get(&launch.key)?.function.get().copied()
    }

    fn build(&self, driver: &dyn Driver, launch: &Launch) -> Result<()> {
        let slot = self.slots.write().unwrap_or_else(PoisonError::into_inner).entry(launch.key).or_default().clone();
        let _building = slot.building.lock().unwrap_or_else(PoisonError::into_inner);
        if slot.function.get().is_none() {
            let image = |compiler: &dyn Compiler| image(compiler, launch);
            // SAFETY: the image is the one that the compiler made, in this process or under a checksum in another.
            let function =
                unsafe { driver.load(&Kernel { name: launch.name, carve_out: launch.grid.carve_out, image: &image }) }?;
            slot.function.get_or_init(|| function);
        }
        Ok(())
    }
}

/// A launch's compiled kernel. With `ROWFOLD_DUMP_DIR` set, it and its source are also written there to be read.
fn image(compiler: &dyn Compiler, launch: &Launch) -> Result<Vec<u8>> {
    let Some(folder) = std::env::var_os("ROWFOLD_DUMP_DIR").map(PathBuf::from) else {
        return stored_image(compiler, launch);
    };
    let path = folder.join(format!("{}-{:08x}-{}", launch.name, launch.key as u32, compiler.architecture()));
    let dump = |extension, bytes: &[u8]| {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(path.with_extension(extension), bytes));
        written.map_err(|error| Error::Argument(format!("could not write to {}: {error}", folder.display())))
    };
    dump("cpp", launch.source(compiler.target())?.as_bytes())?;
    let image = stored_image(compiler, launch)?;
    dump("bin", &image).map(|()| image)
}

fn stored_image(compiler: &dyn Compiler, launch: &Launch) -> Result<Vec<u8>> {
    let target = compiler.target();
    let Some(disk) = &*DISK else { return compiler.compile(launch.name, &launch.source(target)?) };

    let launch_key = hash((env!("ROWFOLD_SOURCE_HASH"), compiler.identity(), target, launch.key));
    let known_source = disk.get(launch_key).and_then(|bytes| bytes.try_into().ok()).map(u128::from_le_bytes);
    if let Some(image) = known_source.and_then(|source_key| disk.get(source_key)) {
        return Ok(image);
    }

    let source = launch.source(target)?;
    let source_key = hash((compiler.identity(), &source));
    let image = match disk.get(source_key) {
        Some(image) => image,
        None => compiler.compile(launch.name, &source).inspect(|image| disk.put(source_key, image))?,
    };
    disk.put(launch_key, &source_key.to_le_bytes());
    Ok(image)
}

fn hash(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_key_covers_every_crate_of_ours_that_a_kernel_can_embed() {
        let (_, dependencies) = include_str!("../../Cargo.toml").split_once("[dependencies]").unwrap();
        let dependencies = dependencies.split("\n[").next().unwrap().lines();
        let ours: Vec<_> = dependencies.filter_map(|line| line.split('.').next()?.strip_prefix("rowfold-")).collect();
        assert!(ours.contains(&"core"));
        for name in ours {
            let folder = format!("../rowfold-{name}/src");
            assert!(env!("ROWFOLD_HASHED_SOURCES").split(' ').any(|hashed| hashed == folder), "{folder}");
        }
    }
}
