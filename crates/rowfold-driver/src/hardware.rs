//! What kernels and their launches need to know of a card.

/// The language in which a driver's compiler takes its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// CUDA C++.
    Cuda,
    /// HIP C++.
    Hip,
}

/// The properties of a card that change a kernel's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The compiler's language.
    pub dialect: Dialect,
    /// Threads that run in step, a *warp*: 32 or 64.
    pub lanes: usize,
    /// Whether one instruction reduces a value over a warp (`redux.sync`, from compute capability 8.0).
    pub warp_reduce: bool,
}

impl Target {
    /// For an NVIDIA card of this compute capability, as ten times the major number plus the minor.
    pub fn cuda(capability: usize) -> Self {
        Self { dialect: Dialect::Cuda, lanes: 32, warp_reduce: capability >= 80 }
    }

    /// For an AMD card whose warps have this many lanes.
    pub fn hip(lanes: usize) -> Self {
        Self { dialect: Dialect::Hip, lanes, warp_reduce: false }
    }
}

/// A card's target and capacities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    /// What kernels are compiled for.
    pub target: Target,
    /// Multiprocessors or compute units.
    pub processors: usize,
    /// The most shared memory that one block can have, in bytes.
    pub shared_per_block: usize,
    /// The shared memory that the blocks on one processor divide, in bytes.
    pub shared_per_processor: usize,
}

impl Hardware {
    /// The most blocks of `threads` threads in one launch. HIP counts a launch's threads in 32 bits.
    pub fn most_blocks(&self, threads: usize) -> usize {
        match self.target.dialect {
            Dialect::Cuda => i32::MAX as usize,
            Dialect::Hip => u32::MAX as usize / threads,
        }
    }
}
