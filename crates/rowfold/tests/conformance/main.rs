//! Holds every device to the result contract, through the public API and against the serial reference.
//!
//! `ROWFOLD_TEST_DEVICES=cpu,emulator,cuda,hip` (any subset) narrows the devices; a card that is named must work.
//! `ROWFOLD_TEST_ALL=1` runs more seeds, and every type combination on the emulator. `--skip huge` leaves out the
//! tests that would crawl under a sanitizer.

mod cases;
mod errors;
mod huge;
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
