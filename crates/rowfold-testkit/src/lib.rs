//! What Rowfold's tests share, and its users never get: the devices under test, a GPU emulator and fault injection.
//!
//! This crate lies below the back ends, so that their own tests can use it. It therefore gives out drivers, from
//! which `Gpu::new` makes devices. `docs/development.md` describes the environment variables.

mod devices;
mod emulator;
mod faults;
mod settings;

pub use devices::{TestDevice, card, devices, emulator, gpus, non_empty};
pub use emulator::Emulator;
pub use faults::with_failing_allocation;
pub use settings::run_all;
