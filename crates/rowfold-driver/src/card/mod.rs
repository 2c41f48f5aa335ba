//! Listing and opening real cards.

mod blocks;
mod description;
mod driver;
mod launcher;
mod pages;
mod pool;

use crate::compiler::RuntimeCompiler;
use crate::interface::{DeviceInfo, Driver};
use crate::runtime::{Failure, Runtime};
use crate::vendor::{CardId, Vendor};
use description::Description;
use driver::VendorDriver;
use rowfold_core::{Error, Result};
use std::sync::{Mutex, PoisonError};

/// The major versions of the oldest runtimes that have every call that a card needs.
const OLDEST_CUDA: u32 = 12;
const OLDEST_ROCM: u32 = 6;

/// Compute capabilities, as ten times the major number plus the minor.
const OLDEST_CAPABILITY: usize = 70;
const OLDEST_CAPABILITY_OF_CUDA_13: usize = 75;

/// A vendor's cards, without opening any, or an [`Error::Unavailable`] that says why there are none.
pub fn list_cards(vendor: Vendor) -> Result<Vec<DeviceInfo>> {
    let (runtime, count) = start(vendor)?;
    (0..count).map(|ordinal| Ok(Description::of(runtime, ordinal).map_err(unavailable)?.info)).collect()
}

impl CardId {
    /// The card's driver, which is made on first use and then kept.
    /// Whatever is missing gives an [`Error::Unavailable`], which is not remembered.
    pub fn open(self) -> Result<&'static dyn Driver> {
        static OPEN: Mutex<Vec<(CardId, &'static VendorDriver)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, driver)) = open.iter().find(|&&(card, _)| card == self) {
            return Ok(driver);
        }
        let driver = new_driver(self).map_err(|cause| Error::Unavailable(format!("{self} cannot be used: {cause}")))?;
        let driver = Box::leak(Box::new(driver));
        open.push((self, driver));
        Ok(driver)
    }
}

fn new_driver(CardId { vendor, ordinal }: CardId) -> Result<VendorDriver> {
    let (runtime, count) = start(vendor)?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!("the last card is {}", vendor.card(count - 1))));
    }
    let description = Description::of(runtime, ordinal)?;
    let compiler = find_compiler(runtime, &description)?;
    Ok(VendorDriver::new(runtime, ordinal, description, compiler)?)
}

/// A vendor's runtime, if it is new enough, and the number of its cards, of which there is at least one.
fn start(vendor: Vendor) -> Result<(&'static Runtime, usize)> {
    let runtime = Runtime::load(vendor)?;
    let major = runtime.major_version().map_err(unavailable)?;
    let cause = match vendor {
        Vendor::Nvidia if major < OLDEST_CUDA => {
            format!("NVIDIA's driver supports CUDA {major}, but {OLDEST_CUDA} or later is needed")
        }
        Vendor::Amd if major < OLDEST_ROCM => {
            format!("the installed HIP runtime is too old; ROCm {OLDEST_ROCM} or later is needed")
        }
        _ => match runtime.count_cards() {
            Ok(0) => "the driver finds no card".into(),
            Ok(count) => return Ok((runtime, count)),
            Err(failure) => format!("the driver finds no usable card: {failure}"),
        },
    };
    Err(Error::Unavailable(cause))
}

/// A compiler that knows the card, and whose images the runtime can load.
fn find_compiler(runtime: &'static Runtime, card: &Description) -> Result<RuntimeCompiler> {
    let architecture = &card.info.architecture;
    let major = runtime.major_version()?;
    match card.capability {
        None => RuntimeCompiler::hiprtc(&[major], architecture, card.hardware.target.lanes),
        Some(..OLDEST_CAPABILITY) => Err(Error::Unavailable(format!(
            "the card is {architecture}, but sm_{OLDEST_CAPABILITY} or later is needed"
        ))),
        Some(capability @ OLDEST_CAPABILITY_OF_CUDA_13..) if major >= 13 => {
            RuntimeCompiler::nvrtc(&[13, 12], capability)
        }
        Some(capability) => RuntimeCompiler::nvrtc(&[12], capability),
    }
}

/// A failure that keeps a vendor's cards from being used at all.
fn unavailable(failure: Failure) -> Error {
    Error::Unavailable(failure.to_string())
}
