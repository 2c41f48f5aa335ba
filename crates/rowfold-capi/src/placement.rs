//! Finding a call's device from the memory that it will touch, and moving single numbers to and from there.

use crate::arguments::{Array, check_address};
use crate::enums::PointerMode;
use crate::handle::Settings;
use crate::status::{Result, Status};
use rowfold::raw::{Address, IndexArray, RawDense, RawPattern, Scalar, with_element_type};
use rowfold::{Complex64, Device, Element, ElementType, Value};
use rowfold_driver::CardId;
use rowfold_driver::runtime::{LoadedRuntimes, Residence};
use std::fmt;

/// What an error calls an array: a part of a matrix, such as the "columns" of "A", or with no part an argument.
#[derive(Clone, Copy)]
struct Name {
    owner: &'static str,
    part: &'static str,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { owner, part } = self;
        if part.is_empty() { f.write_str(owner) } else { write!(f, "the array of {owner}'s {part}") }
    }
}

/// The arrays of one call, as far as they decide its device.
pub struct Placement<'a> {
    settings: &'a Settings,
    runtimes: LoadedRuntimes,
    /// The array that decides the device: the first on a card, or else the first in managed or pageable memory.
    deciding: Option<(Name, Residence)>,
    /// Pinned memory decides nothing, but work on it follows the stream.
    pinned_by: Option<CardId>,
    /// On some systems the host may touch managed memory only after a wait in the driver.
    has_managed: bool,
    /// A complex array that is aligned well enough for the host alone, and the alignment that a GPU needs.
    misaligned: Option<(Name, Address, usize)>,
}

impl<'a> Placement<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let runtimes = LoadedRuntimes::find();
        Self { settings, runtimes, deciding: None, pinned_by: None, has_managed: false, misaligned: None }
    }

    /// Adds `len` integers of `width` bytes.
    pub fn indices(
        &mut self,
        owner: &'static str,
        part: &'static str,
        at: Address,
        len: usize,
        width: usize,
    ) -> Result {
        if len == 0 { Ok(()) } else { self.add(Name { owner, part }, at, width) }
    }

    pub fn offsets(&mut self, owner: &'static str, pattern: &RawPattern) -> Result {
        self.indices(owner, "offsets", pattern.offsets, 1, pattern.index_type.offset_bytes())
    }

    pub fn columns(&mut self, owner: &'static str, pattern: &RawPattern) -> Result {
        self.indices(owner, "columns", pattern.columns, pattern.entries, pattern.index_type.column_bytes())
    }

    /// Adds the `len` values of a sparse matrix.
    pub fn values(&mut self, owner: &'static str, at: Address, len: usize, element: ElementType) -> Result {
        if len == 0 { Ok(()) } else { self.add_whole(Name { owner, part: "values" }, at, element) }
    }

    pub fn dense(&mut self, owner: &'static str, matrix: &RawDense) -> Result {
        if matrix.is_empty() {
            return Ok(());
        }
        self.add(Name { owner, part: "elements" }, matrix.address, matrix.element_type.alignment())
    }

    /// Adds α or β, and reads it if the pointer mode puts it on the host.
    pub fn scalar(&mut self, Array { name, address }: Array, element: ElementType) -> Result<Scalar> {
        if self.settings.pointer_mode == PointerMode::Device {
            return self.add_whole(Name { owner: name, part: "" }, address, element).map(|()| Scalar::At(address));
        }
        self.check_on_host(name, address)?;
        // SAFETY: it is on the host, and of this type by the caller's promise.
        Ok(Scalar::Known(unsafe { read_scalar(address, element) }))
    }

    /// Adds the place for a count, which may be null if it is not wanted.
    pub fn count(&mut self, Array { name, address }: Array) -> Result<Count> {
        match self.settings.pointer_mode {
            _ if address == Address::NULL => Ok(Count::Unwanted),
            PointerMode::Host => self.check_on_host(name, address).map(|()| Count::Host(address)),
            PointerMode::Device => {
                self.indices(name, "", address, 1, size_of::<i32>()).map(|()| Count::Device(address))
            }
        }
    }

    /// The device, on the handle's stream.
    pub fn device(self) -> Result<Device> {
        if let Some((_, Residence::On(card) | Residence::Managed(card))) = self.deciding {
            self.misaligned.map_or(Ok(()), |(name, address, alignment)| check_address(name, address, alignment))?;
            return self.settings.queue_on(card, self.has_managed);
        }
        let vendor = self.pinned_by.map(|card| card.vendor);
        // SAFETY: the stream is alive by the caller's promise. Its copies and kernels may still be using the arrays.
        unsafe { self.runtimes.wait(vendor, self.settings.stream.addr()) }?;
        Ok(Device::cpu())
    }

    fn check_on_host(&mut self, name: &str, address: Address) -> Result {
        check_address(name, address, 1)?;
        if let Residence::On(card) = self.locate(address)? {
            return Status::InvalidPointer.because(format!("the pointer mode is host, but {name} is on {card}"));
        }
        Ok(())
    }

    fn locate(&mut self, address: Address) -> Result<Residence> {
        let residence = self.runtimes.locate(address)?;
        self.has_managed |= matches!(residence, Residence::Managed(_));
        Ok(residence)
    }

    fn add_whole(&mut self, name: Name, address: Address, element: ElementType) -> Result {
        if !address.0.is_multiple_of(element.bytes()) {
            self.misaligned = Some((name, address, element.bytes()));
        }
        self.add(name, address, element.alignment())
    }

    fn add(&mut self, name: Name, address: Address, alignment: usize) -> Result {
        use Residence::{Managed, On, Pageable, Pinned};
        check_address(name, address, alignment)?;
        let new = self.locate(address)?;
        let reaches_pageable = |card| self.runtimes.reaches_pageable_memory(card);
        match (self.deciding, new) {
            (_, Pinned(card)) => self.pinned_by = Some(card),
            (Some((_, old)), _) if old == new => {}
            (Some((_, On(card) | Managed(card))), Managed(other)) if card.vendor == other.vendor => {}
            (Some((_, Managed(card))), On(other)) if card.vendor == other.vendor => self.deciding = Some((name, new)),
            (Some((_, On(card) | Managed(card))), Pageable) if reaches_pageable(card)? => {}
            (Some((_, Pageable)), On(card) | Managed(card)) if reaches_pageable(card)? => {
                self.deciding = Some((name, new));
            }
            (Some((first, old)), _) => {
                return Status::InvalidPointer.because(format!("{first} is {old}, but {name} is {new}"));
            }
            (None, Pageable | Managed(_) | On(_)) => self.deciding = Some((name, new)),
        }
        Ok(())
    }
}

/// Where a 32-bit count goes.
#[derive(Clone, Copy)]
pub enum Count {
    Unwanted,
    Host(Address),
    Device(Address),
}

impl Count {
    pub fn set(self, device: &Device, entries: u64) -> Result {
        let overflow = || rowfold::Error::Overflow { entries, limit: i32::MAX as u64 };
        let entries = i32::try_from(entries).map_err(|_| overflow())?;
        // SAFETY: the place was found on the host or on this device, and is writable by the caller's promise.
        unsafe {
            match self {
                Self::Unwanted => {}
                Self::Host(address) => address.pointer::<i32>().write_unaligned(entries),
                Self::Device(address) => device.backend().upload(address, &entries.to_ne_bytes())?,
            }
        }
        Ok(())
    }
}

/// # Safety
/// There is one element at this address on the host.
unsafe fn read_scalar(address: Address, element: ElementType) -> Complex64 {
    // SAFETY: passed on from the caller.
    with_element_type!(element, E => unsafe { address.pointer::<E>().read_unaligned() }.widen().to_complex64())
}

/// A scalar's value, which takes a wait if it is on a GPU.
///
/// # Safety
/// The scalar came from the placement that gave `device`, for this type.
pub unsafe fn fetch_scalar(device: &Device, scalar: Scalar, element: ElementType) -> Result<Complex64> {
    let mut bytes = [0; size_of::<Complex64>()];
    match scalar {
        Scalar::Known(value) => Ok(value),
        // SAFETY: the caller vouches for the scalar, and no element is larger than the buffer.
        Scalar::At(address) => unsafe {
            device.backend().download(bytes.as_mut_ptr(), address, element.bytes())?;
            Ok(read_scalar(Address::of(&bytes), element))
        },
    }
}

/// The entries that a pattern's offsets give it. Waits.
///
/// # Safety
/// The offsets are on the device.
pub unsafe fn read_entries(device: &Device, name: &str, pattern: &RawPattern) -> Result<usize> {
    let (width, mut wide, mut narrow) = (pattern.index_type.offset_bytes(), 0i64, 0i32);
    let place = if width == size_of::<i32>() { (&raw mut narrow).cast() } else { (&raw mut wide).cast() };
    // SAFETY: the caller vouches for the offsets, and the place has their width.
    unsafe { device.backend().download(place, pattern.offsets.plus(pattern.rows * width), width) }?;
    let (end, base) = (wide + i64::from(narrow), pattern.base.get());
    let entries = usize::try_from(end).ok().and_then(|end| end.checked_sub(base));
    entries.map_or_else(|| Status::InvalidValue.because(format!("{name}'s last offset is {end}, from base {base}")), Ok)
}

/// Sets `len` integers to `value`.
///
/// # Safety
/// They are writable on the device.
pub unsafe fn set_indices(device: &Device, to: IndexArray, len: usize, value: usize) -> Result {
    // SAFETY: passed on from the caller.
    Ok(unsafe { device.backend().write_sequence(to, len, value, 0) }?)
}

/// Writes the offsets of a pattern without entries.
///
/// # Safety
/// They are writable on the device.
pub unsafe fn clear_offsets(device: &Device, pattern: &RawPattern) -> Result {
    let offsets = IndexArray { address: pattern.offsets, width: pattern.index_type.offset_bytes() };
    // SAFETY: passed on from the caller.
    unsafe { set_indices(device, offsets, pattern.rows + 1, pattern.base.get()) }
}
