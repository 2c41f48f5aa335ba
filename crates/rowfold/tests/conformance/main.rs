//! Holds every device to the result contract, through the public API and against the serial reference.
//!
//! `docs/development.md` says how to choose the devices. `--skip huge` leaves out the tests that would crawl under a
//! sanitizer.

mod cases;
mod coordinates;
mod errors;
mod huge;
mod integers;
mod kept;
mod matrices;
mod nonzeros;
mod plans;
mod properties;
mod raw_calls;
#[cfg(feature = "gpu")]
mod resources;
mod sampled;
mod support;
