//! What runs kernels and owns memory. A driver stands for one card and lives as long as the process.

#[cfg(feature = "emulator")]
pub mod emulator;
pub mod vendor;

use crate::hardware::Hardware;
use crate::jit::Launch;
use rowfold_core::Result;
use rowfold_core::raw::Address;

/// A vendor's stream handle. Zero is the legacy default stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(pub usize);

/// A loaded kernel, which only the driver that loaded it can read. It is never unloaded.
#[derive(Clone, Copy, Debug)]
pub struct Function(pub usize);

/// Host memory that kernels can read and write. It is never freed.
#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    /// Its address for the host.
    pub host: Address,
    /// Its address for kernels.
    pub device: Address,
}

/// A card, as users are told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The name by which Rowfold knows it, such as "cuda:0".
    pub name: String,
    /// The maker's name for it.
    pub model: String,
    /// What kernels are compiled for, such as "sm_90" or "gfx90a".
    pub architecture: String,
    /// The size of its memory.
    pub memory_bytes: usize,
}

/// Turns source into an image that a driver can load.
pub trait Compiler: Send + Sync {
    /// What images are built for.
    fn architecture(&self) -> &str;

    /// All but the source that shapes an image: the compiler's version, the architecture and the flags.
    fn identity(&self) -> &str;

    /// Compiles the source of the kernel called `name`.
    fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>>;
}

/// One card.
///
/// # Safety
/// For every unsafe method: the stream is alive and belongs to this card, each address names enough memory of the
/// right side, and each function was loaded here for a launch with the same key.
pub trait Driver: Send + Sync {
    /// The card's names and size.
    fn info(&self) -> &DeviceInfo;

    /// The card's target and capacities.
    fn hardware(&self) -> &Hardware;

    /// The compiler for this card.
    fn compiler(&self) -> &dyn Compiler;

    /// Loads an image that [`Self::compiler`] made from `launch`'s source.
    fn load(&self, image: &[u8], launch: &Launch) -> Result<Function>;

    /// Queues launches that do not depend on each other, and may overlap.
    unsafe fn launch(&self, stream: Stream, launches: &[(Function, &Launch)]) -> Result<()>;

    /// Runs one launch, waits, and gives its time in microseconds.
    unsafe fn time(&self, stream: Stream, function: Function, launch: &Launch) -> Result<f64>;

    /// Memory for work queued from now on, aligned to 256 bytes, or `None` if there is not enough.
    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<Option<Address>>;

    /// Frees an allocation of `bytes` bytes after the work queued so far.
    unsafe fn free(&self, stream: Stream, address: Address, bytes: usize);

    /// Waits for the card, and gives it back the memory that is kept for later allocations.
    fn trim(&self) -> Result<()>;

    /// Waits for the work that is queued so far on every stream.
    fn wait_for_card(&self) -> Result<()> {
        self.trim()
    }

    /// New host memory that kernels can reach, or `None` if there is not enough.
    fn map(&self, bytes: usize) -> Result<Option<Mapped>>;

    /// Copies from the host, and is done with `from` on return.
    unsafe fn upload(&self, stream: Stream, to: Address, from: &[u8]) -> Result<()>;

    /// Queues a copy to the host.
    unsafe fn download(&self, stream: Stream, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Queues a copy within the card.
    unsafe fn copy(&self, stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Queues the clearing of memory.
    unsafe fn zero(&self, stream: Stream, address: Address, bytes: usize) -> Result<()>;

    /// Waits for the work queued so far.
    unsafe fn wait(&self, stream: Stream) -> Result<()>;
}
