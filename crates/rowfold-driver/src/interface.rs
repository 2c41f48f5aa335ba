//! What the GPU back end asks of a card: memory, and the compiling and running of kernels.

use crate::hardware::{Hardware, Target};
use rowfold_core::Result;
use rowfold_core::raw::Address;

/// A vendor's stream handle. Zero is the legacy default stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(pub usize);

/// A loaded kernel, which only the driver that loaded it can read. It is never unloaded.
#[derive(Clone, Copy, Debug)]
pub struct Function(pub usize);

/// A little host memory that kernels can read and write.
#[derive(Clone, Copy, Debug)]
pub struct MappedPage {
    /// Its address for the host.
    pub host: Address,
    /// Its address for kernels.
    pub device: Address,
}

impl MappedPage {
    /// The size of every page.
    pub const BYTES: usize = 8 << 10;
}

/// A card, as users are told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The name by which Rowfold knows it, such as "cuda:0".
    pub name: String,
    /// The vendor's name for it.
    pub model: String,
    /// What kernels are compiled for, such as "sm_90" or "gfx90a".
    pub architecture: String,
    /// The size of its memory.
    pub memory_bytes: usize,
}

/// Turns a kernel's source into an *image*: machine code that a driver can load.
pub trait Compiler: Send + Sync {
    /// What the source must be generated for.
    fn target(&self) -> Target;

    /// What images are built for, such as "sm_90".
    fn architecture(&self) -> &str;

    /// All but the source that shapes an image: the compiler's version, the architecture and the flags.
    fn identity(&self) -> &str;

    /// Compiles the source of the kernel called `name`.
    fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>>;
}

/// A kernel that is to be loaded.
pub struct Kernel<'a> {
    /// The name of its entry point.
    pub name: &'static str,
    /// The percentage of on-chip memory that it wants as shared memory, if it cares. A driver may ignore it.
    pub carve_out: Option<u8>,
    /// Gives the image that a compiler makes of it.
    pub image: &'a dyn Fn(&dyn Compiler) -> Result<Vec<u8>>,
}

/// A loaded kernel with a grid and arguments. It takes each pointer by itself, and then one struct of all the scalars.
#[derive(Clone, Copy)]
pub struct KernelCall<'a> {
    /// The kernel.
    pub function: Function,
    /// The blocks, in one dimension.
    pub blocks: usize,
    /// The threads of each block.
    pub threads: usize,
    /// The shared memory of each block.
    pub shared_bytes: usize,
    /// Addresses on the card.
    pub pointers: &'a [u64],
    /// Scalars, each in the low bits of a word.
    pub scalars: &'a [u64],
}

/// One card.
///
/// The caller of an unsafe method promises that the stream is alive and belongs to this card, that each address names
/// enough memory on the right side, and that each function was loaded here and is given the arguments that it takes.
///
/// # Safety
/// Each method does what it says, since safe code relies on the memory and the order of work that it promises.
#[allow(clippy::missing_safety_doc, reason = "the trait's documentation has it")]
pub unsafe trait Driver: Send + Sync {
    /// The card's names and size.
    fn info(&self) -> &DeviceInfo;

    /// The card's target and capacities.
    fn hardware(&self) -> &Hardware;

    /// Has a kernel compiled for this card, and loads it. The kernel's image must be the one that the compiler made.
    unsafe fn load(&self, kernel: &Kernel) -> Result<Function>;

    /// Queues kernels that do not depend on each other, and may overlap.
    unsafe fn launch(&self, stream: Stream, calls: &[KernelCall]) -> Result<()>;

    /// Runs one kernel, waits, and gives its time in microseconds.
    unsafe fn time(&self, stream: Stream, call: &KernelCall) -> Result<f64>;

    /// Memory for the work that is queued later, aligned to 256 bytes, or `None` if there is not enough.
    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<Option<Address>>;

    /// Frees an allocation of `bytes` bytes after the work queued so far.
    unsafe fn free(&self, stream: Stream, address: Address, bytes: usize);

    /// A page that may hold anything, or `None` if there is not enough memory.
    fn allocate_page(&self) -> Result<Option<MappedPage>>;

    /// Frees a page at once, so no queued kernel may touch it.
    unsafe fn free_page(&self, page: MappedPage);

    /// Waits for the card, and gives it back the memory that is kept for later allocations.
    fn trim(&self) -> Result<()>;

    /// Limits the memory that is kept for later allocations.
    fn keep_at_most(&self, bytes: usize) -> Result<()>;

    /// Whether the stream's work is being captured into a graph.
    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool>;

    /// Copies from the host, and is done with `from` on return.
    unsafe fn upload(&self, stream: Stream, to: Address, from: &[u8]) -> Result<()>;

    /// Queues a copy to the host.
    unsafe fn download(&self, stream: Stream, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Queues a copy within the card.
    unsafe fn copy(&self, stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Queues the clearing of memory.
    unsafe fn zero(&self, stream: Stream, address: Address, bytes: usize) -> Result<()>;

    /// Waits for the work queued so far on one stream.
    unsafe fn wait(&self, stream: Stream) -> Result<()>;

    /// Waits for the work queued so far on every stream.
    fn wait_for_card(&self) -> Result<()>;
}
