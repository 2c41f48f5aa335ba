//! Asking the runtimes where an address is.

use super::calls::{Handle, HipPointerAttributes, Runtime, Status, output};
use super::code::*;
use crate::vendor::{CardId, Vendor};
use rowfold_core::Result;
use rowfold_core::raw::Address;
use std::ffi::c_int;
use std::fmt;

/// The statuses with which a runtime says that it has given out no such memory, or none at all.
const NOT_MINE: [c_int; 8] = [
    INVALID_VALUE,
    NOT_INITIALIZED,
    DEINITIALIZED,
    STUB_LIBRARY,
    INSUFFICIENT_DRIVER,
    NO_DEVICE,
    INVALID_DEVICE,
    INVALID_CONTEXT,
];

/// Types of memory, as CUDA and ROCm 6 number them. ROCm 5's numbers are one less.
const UNREGISTERED: c_int = 0;
const PINNED: c_int = 1;
const ON_CARD: c_int = 2;

/// The vendors' numbers for the attribute of a device that says whether it can reach pageable memory.
const CUDA_PAGEABLE_MEMORY_ACCESS: c_int = 88;
const HIP_PAGEABLE_MEMORY_ACCESS: c_int = 65;

/// Where an array is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// In ordinary host memory.
    Pageable,
    /// In host memory that was pinned for this card.
    Pinned(CardId),
    /// In managed memory, which moves between the host and the cards of this one's vendor.
    Managed(CardId),
    /// In this card's own memory.
    On(CardId),
}

impl Residence {
    fn new(memory_type: c_int, is_managed: bool, card: CardId) -> Self {
        match memory_type {
            _ if is_managed => Self::Managed(card),
            PINNED => Self::Pinned(card),
            ON_CARD => Self::On(card),
            _ => Self::Pageable,
        }
    }
}

impl fmt::Display for Residence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pageable => f.write_str("in pageable host memory"),
            Self::Pinned(_) => f.write_str("in pinned host memory"),
            Self::Managed(card) => write!(f, "in managed memory of {card}"),
            Self::On(card) => write!(f, "on {card}"),
        }
    }
}

/// The runtimes that the process has loaded. No other can have given out memory, so none is loaded to be asked.
#[derive(Clone, Copy)]
pub struct LoadedRuntimes {
    cuda: Option<&'static Runtime>,
    hip: Option<&'static Runtime>,
}

impl LoadedRuntimes {
    /// Those that are loaded at the time of this call.
    pub fn find() -> Self {
        Self { cuda: Runtime::if_loaded(Vendor::Nvidia), hip: Runtime::if_loaded(Vendor::Amd) }
    }

    /// Where an address is. One that no runtime knows is in pageable memory.
    pub fn locate(&self, address: Address) -> Result<Residence> {
        if let Some(cuda) = self.cuda
            && let Some(residence) = locate_with_cuda(cuda, address)?
        {
            return Ok(residence);
        }
        let residence = self.hip.map_or(Ok(None), |hip| locate_with_hip(hip, address))?;
        Ok(residence.unwrap_or(Residence::Pageable))
    }

    /// Whether a card's kernels can reach pageable memory, as on machines where host and card share theirs.
    pub fn reaches_pageable_memory(&self, card: CardId) -> Result<bool> {
        let (runtime, attribute) = match card.vendor {
            Vendor::Nvidia => (self.cuda, CUDA_PAGEABLE_MEMORY_ACCESS),
            Vendor::Amd => (self.hip, HIP_PAGEABLE_MEMORY_ACCESS),
        };
        let Some(runtime) = runtime else { return Ok(false) };
        // SAFETY: the runtime checks the number, and the answer's place is writable.
        let device = output(|device| unsafe { runtime.device(device, card.ordinal as c_int) })?;
        Ok(runtime.attribute_of(device, attribute)? != 0)
    }

    /// Waits for a stream, if any runtime is loaded and running. The stream is of this `vendor` if that is known, and
    /// otherwise HIP's unless HIP has no card.
    ///
    /// # Safety
    /// The stream is null or alive.
    pub unsafe fn wait(&self, vendor: Option<Vendor>, stream: Handle) -> Result<()> {
        let runtime = match vendor {
            Some(Vendor::Nvidia) => self.cuda,
            Some(Vendor::Amd) => self.hip,
            None => self.hip.filter(|hip| hip.count_cards().is_ok_and(|cards| cards > 0)).or(self.cuda),
        };
        if let Some(runtime) = runtime {
            // SAFETY: the caller vouches for the stream.
            is_answered(unsafe { runtime.wait_for_stream(stream) })?;
        }
        Ok(())
    }
}

fn locate_with_cuda(cuda: &'static Runtime, address: Address) -> Status<Option<Residence>> {
    const MEMORY_TYPE: c_int = 2;
    const IS_MANAGED: c_int = 8;
    const DEVICE_ORDINAL: c_int = 9;
    let attributes = [MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL];
    let (mut memory_type, mut is_managed, mut ordinal) = (0, 0, 0);
    let values = [&raw mut memory_type, &raw mut is_managed, &raw mut ordinal];
    // SAFETY: each attribute is an integer with a writable place, and the address is only looked up.
    let status =
        unsafe { cuda.cuda_pointer_attributes(attributes.len() as _, attributes.as_ptr(), values.as_ptr(), address.0) };
    let is_known = is_answered(status)? && memory_type != UNREGISTERED;
    Ok(is_known.then(|| Residence::new(memory_type, is_managed != 0, Vendor::Nvidia.card(ordinal as usize))))
}

fn locate_with_hip(hip: &'static Runtime, address: Address) -> Status<Option<Residence>> {
    let mut found = HipPointerAttributes::default();
    // SAFETY: the record is writable, and the address is only looked up.
    if !is_answered(unsafe { hip.hip_pointer_attributes(&mut found, address.0) })? {
        return Ok(None);
    }
    let memory_type = found.memory_type + c_int::from(hip.major_version()? < 6);
    Ok(Some(Residence::new(memory_type, found.is_managed != 0, Vendor::Amd.card(found.device as usize))))
}

/// Whether a call succeeded. A status in [`NOT_MINE`] is no error.
fn is_answered(status: Status) -> Status<bool> {
    match status {
        Err(failure) if NOT_MINE.contains(&failure.code) => Ok(false),
        status => status.map(|()| true),
    }
}
