//! Where matrices live and work runs.

#[cfg(feature = "gpu")]
use crate::gpu::Gpu;
use crate::{Error, Result};
use rowfold_core::backend::Backend;
use rowfold_cpu::Cpu;
use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;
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
    #[cfg(feature = "gpu")]
    Gpu(Gpu),
}

/// A device, as [`devices`] lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// A name that parses to a [`Device`]: "cpu", "cuda:0".
    pub name: String,
    /// A CPU's threads, or a card's model, architecture and memory.
    pub description: String,
}

/// The CPU, and then for each GPU maker its cards, or an error that says why there are none.
pub fn devices() -> Vec<Result<DeviceInfo>> {
    let threads = Device::all_threads().threads().unwrap_or(1);
    let description = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
    let mut list = vec![Ok(DeviceInfo { name: "cpu".into(), description })];
    #[cfg(feature = "gpu")]
    for (_, cards) in crate::gpu::devices() {
        match cards {
            Ok(cards) => list.extend(cards.into_iter().map(|card| {
                let gib = card.memory_bytes as f64 / f64::from(1 << 30);
                let description = format!("{}, {}, {gib:.1} GiB", card.model, card.architecture);
                Ok(DeviceInfo { name: card.name, description })
            })),
            Err(error) => list.push(Err(error)),
        }
    }
    #[cfg(not(feature = "gpu"))]
    list.extend(["cuda", "hip"].map(|maker| Err(built_without_gpu(maker))));
    list
}

#[cfg(not(feature = "gpu"))]
fn built_without_gpu(name: &str) -> Error {
    Error::Unavailable(format!("{name} needs a build of Rowfold with the `gpu` feature"))
}

impl Device {
    /// The CPU, with all of its threads.
    pub fn cpu() -> Self {
        Self::all_threads().clone()
    }

    /// The CPU, with this many threads.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Ok(Self(Arc::new(Kind::Cpu(Cpu::with_threads(threads)?))))
    }

    /// An NVIDIA card, on its default stream. The error says what is missing if it cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "gpu")]
        return Gpu::cuda(ordinal).map(Self::from);
        #[cfg(not(feature = "gpu"))]
        Err(built_without_gpu(&format!("cuda:{ordinal}")))
    }

    /// An AMD card, on its default stream. The error says what is missing if it cannot be used.
    pub fn hip(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "gpu")]
        return Gpu::hip(ordinal).map(Self::from);
        #[cfg(not(feature = "gpu"))]
        Err(built_without_gpu(&format!("hip:{ordinal}")))
    }

    /// The same card, with work queued on your `cudaStream_t` or `hipStream_t`. The CPU has no streams, and
    /// gives itself.
    ///
    /// # Safety
    /// The stream belongs to this card (with CUDA, to its primary context), and is one stream for all threads that
    /// use the result. It outlives the result, its clones, and every matrix and plan on them.
    #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Self {
        match &*self.0 {
            Kind::Cpu(_) => self.clone(),
            // SAFETY: passed on from the caller.
            #[cfg(feature = "gpu")]
            Kind::Gpu(gpu) => unsafe { gpu.on_stream(stream) }.into(),
        }
    }

    /// Drops matrices or plans even if their streams have been destroyed. For each that is on a stream from
    /// [`Self::on_stream`], it first waits for the whole card.
    pub fn drop_without_stream<T>(&self, held: T) {
        match &*self.0 {
            Kind::Cpu(_) => drop(held),
            #[cfg(feature = "gpu")]
            Kind::Gpu(gpu) => gpu.drop_without_stream(held),
        }
    }

    /// Whether the stream's work is being captured into a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        match &*self.0 {
            Kind::Cpu(_) => Ok(false),
            #[cfg(feature = "gpu")]
            Kind::Gpu(gpu) => gpu.is_capturing(),
        }
    }

    /// Gives back the memory that is kept for later results and scratch. On a GPU, it waits for the whole card.
    pub fn release_memory(&self) -> Result<()> {
        self.backend().release_memory()
    }

    /// Fails if `len` new elements of `width` bytes are sure not to fit. The host's allocations succeed one by one even
    /// if they do not fit together, and the system then kills the process.
    pub fn check_room(&self, len: usize, width: usize) -> Result<()> {
        self.backend().check_room(len as u128 * width as u128)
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

    /// The GPU behind this device, with its tuning and usage.
    #[cfg(feature = "gpu")]
    pub fn as_gpu(&self) -> Option<&Gpu> {
        if let Kind::Gpu(gpu) = &*self.0 { Some(gpu) } else { None }
    }

    /// Runs `work` so that its use of rayon goes to this CPU device's threads. A GPU lends those of [`Self::cpu`].
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.as_cpu() {
            Some(cpu) => cpu.install(work),
            None => Self::all_threads().install(work),
        }
    }

    /// Waits for all work so far, and reports any fault that it met.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    /// The device's memory and kernels, for use with [`raw`](crate::raw).
    pub fn backend(&self) -> &dyn Backend {
        match &*self.0 {
            Kind::Cpu(cpu) => cpu,
            #[cfg(feature = "gpu")]
            Kind::Gpu(gpu) => gpu,
        }
    }

    pub(crate) fn all_threads() -> &'static Self {
        static CPU: LazyLock<Device> = LazyLock::new(|| Device(Arc::new(Kind::Cpu(Cpu::new()))));
        &CPU
    }

    /// This device if it is a CPU, or else the CPU with all threads.
    pub(crate) fn host(&self) -> &Self {
        if self.is_cpu() { self } else { Self::all_threads() }
    }

    fn as_cpu(&self) -> Option<&Cpu> {
        match &*self.0 {
            Kind::Cpu(cpu) => Some(cpu),
            #[cfg(feature = "gpu")]
            Kind::Gpu(_) => None,
        }
    }

    fn stream(&self) -> Option<*mut c_void> {
        match &*self.0 {
            Kind::Cpu(_) => None,
            #[cfg(feature = "gpu")]
            Kind::Gpu(gpu) => Some(gpu.stream()),
        }
    }

    /// Whether work on this device can reach the other's memory.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.name() == other.name()
    }

    /// Whether this device reaches the other's memory, and runs in order with its work.
    pub fn shares_queue_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.shares_memory_with(other) && self.stream() == other.stream())
    }

    /// Checks that `second`, which is on `other`, can be used with `first`, which is on this device.
    pub(crate) fn check_holds(&self, first: &str, second: &str, other: &Self) -> Result<()> {
        if self.shares_queue_with(other) {
            return Ok(());
        }
        let place = if self.shares_memory_with(other) { "another stream of " } else { "" };
        Err(Error::Argument(format!("{first} is on {self}, but {second} is on {place}{other}")))
    }

    /// Checks that a matrix on this device can be read as slices.
    pub(crate) fn check_is_host(&self) -> Result<()> {
        if self.is_cpu() {
            return Ok(());
        }
        Err(Error::Argument(format!("the matrix is on {self}; copy it to the host with `to(&Device::cpu())`")))
    }

    /// Checks that a view on this device can be used on `other` without a copy.
    pub(crate) fn check_can_lend_to(&self, other: &Self) -> Result<()> {
        if self.shares_queue_with(other) {
            return Ok(());
        }
        Err(Error::Argument(format!("a view on {self} reaches {other} only by `to`")))
    }

    /// The size of an array, or the error of an allocation that no device could make.
    pub(crate) fn array_bytes(&self, len: usize, width: usize) -> Result<usize> {
        let bytes = len as u128 * width as u128;
        match isize::try_from(bytes) {
            Ok(bytes) => Ok(bytes as usize),
            Err(_) => Err(Error::OutOfMemory { device: self.name().into(), bytes }),
        }
    }
}

#[cfg(feature = "gpu")]
impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self(Arc::new(Kind::Gpu(gpu)))
    }
}

/// Opens "cpu", "cuda:N" or "hip:N". Without a number, a maker's first card.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (maker, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        match (maker, ordinal.parse()) {
            _ if name == "cpu" => Ok(Self::cpu()),
            ("cuda", Ok(ordinal)) => Self::cuda(ordinal),
            ("hip", Ok(ordinal)) => Self::hip(ordinal),
            _ => Err(Error::Argument(format!("{name:?} is not a device; the names are cpu, cuda:N and hip:N"))),
        }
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
