//! Where matrices live and work runs.

use crate::raw::{Backend, Buffer};
use crate::{Error, Result};
use rowfold_core::backend::Sum;
use std::fmt;
use std::sync::{Arc, LazyLock};

/// A CPU with a number of threads, or a GPU with one queue of work. Cloning is cheap.
///
/// A call runs on the device of its operands. Matrices on different CPU devices go together, and the first
/// operand's threads do the work. On a GPU, a call may return before its work is done; later calls on the same
/// device wait their turn, and dropping a matrix is safe at any time.
#[derive(Clone)]
pub struct Device(Arc<Kind>);

enum Kind {
    Cpu(Cpu),
}

impl Device {
    /// The CPU, with all of its threads.
    pub fn cpu() -> Self {
        Self::all_threads().clone()
    }

    pub(crate) fn all_threads() -> &'static Self {
        static CPU: LazyLock<Device> = LazyLock::new(|| Device(Arc::new(Kind::Cpu(Cpu::new()))));
        &CPU
    }

    /// This device if it is a CPU, or else the CPU with all threads.
    pub(crate) fn host(&self) -> &Self {
        if self.is_cpu() { self } else { Self::all_threads() }
    }

    /// The CPU, with this many threads.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Ok(Self(Arc::new(Kind::Cpu(Cpu::with_threads(threads)?))))
    }

    /// An NVIDIA card. The error says what is missing if it cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Err(Error::Unavailable(format!("cuda:{ordinal} needs a build of Rowfold with the `gpu` feature")))
    }

    /// An AMD card. The error says what is missing if it cannot be used.
    pub fn hip(ordinal: usize) -> Result<Self> {
        Err(Error::Unavailable(format!("hip:{ordinal} needs a build of Rowfold with the `gpu` feature")))
    }

    /// "cpu", "cuda:0" and so on.
    pub fn name(&self) -> &str {
        self.backend().name()
    }

    /// Whether this is the CPU, whose matrices can be read as slices.
    pub fn is_cpu(&self) -> bool {
        self.as_cpu().is_some()
    }

    /// The number of threads of a CPU device.
    pub fn threads(&self) -> Option<usize> {
        self.as_cpu().map(Cpu::threads)
    }

    /// Runs `work` so that its use of rayon goes to this CPU device's threads. A GPU lends those of [`Self::cpu`].
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.as_cpu() {
            Some(cpu) => cpu.install(work),
            None => Self::cpu().install(work),
        }
    }

    /// Waits for all work so far, and reports any fault that it met.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    /// The device's memory and kernels, for use with [`raw`](crate::raw).
    pub fn backend(&self) -> &dyn Backend {
        match &*self.0 {
            Kind::Cpu(_) => unimplemented!("the CPU back end"),
        }
    }

    pub(crate) fn sum_backend(&self) -> Result<&dyn Sum> {
        Err(Error::Unavailable(format!("{self} cannot add matrices")))
    }

    fn as_cpu(&self) -> Option<&Cpu> {
        match &*self.0 {
            Kind::Cpu(cpu) => Some(cpu),
        }
    }

    /// Whether work on this device can reach the other's memory.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        self.shares_queue_with(other)
    }

    /// Whether it also runs in order with the other's work.
    pub(crate) fn shares_queue_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.is_cpu() && other.is_cpu())
    }

    /// Checks that `second`, which is on `other`, can be used with `first`, which is on this device.
    pub(crate) fn check_holds(&self, first: &str, second: &str, other: &Self) -> Result<()> {
        if self.shares_queue_with(other) {
            return Ok(());
        }
        let place = if self.name() == other.name() { "another queue of " } else { "" };
        Err(Error::Argument(format!("{first} is on {self}, but {second} is on {place}{other}")))
    }

    /// The size of an array, or the error of an allocation that no device could make.
    pub(crate) fn array_bytes(&self, len: usize, width: usize) -> Result<usize> {
        let bytes = len as u128 * width as u128;
        match isize::try_from(bytes) {
            Ok(bytes) => Ok(bytes as usize),
            Err(_) => Err(Error::OutOfMemory { device: self.name().into(), bytes }),
        }
    }

    pub(crate) fn allocate_array(&self, len: usize, width: usize) -> Result<Buffer> {
        self.backend().allocate(self.array_bytes(len, width)?)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

struct Cpu;

impl Cpu {
    fn new() -> Self {
        Self
    }
    fn with_threads(_: usize) -> Result<Self> {
        Ok(Self)
    }
    fn threads(&self) -> usize {
        1
    }
    fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }
}
