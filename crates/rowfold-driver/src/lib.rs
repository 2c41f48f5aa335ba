//! The CUDA and HIP runtimes: found, loaded and bound once for all of Rowfold. Nothing here is needed to build.
//!
//! [`runtime`] has the vendors' calls under one name each. [`Driver`] is what the GPU back end asks of a card, and
//! [`CardId::open`] gives one that is made of those calls.

mod card;
mod compiler;
mod hardware;
mod interface;
mod libraries;
pub mod runtime;
mod vendor;

pub use card::list_cards;
pub use compiler::RuntimeCompiler;
pub use hardware::{Dialect, Hardware, Target};
pub use interface::{Compiler, DeviceInfo, Driver, Function, Kernel, KernelCall, MappedPage, Stream};
pub use vendor::{CardId, Vendor};
