//! Asking the GPU drivers what an address is. Only drivers that the process has loaded are asked, since no other
//! can have given out memory. This needs no GPU back end, so a build without one can refuse a card's arrays.

use libloading::os::unix::Library;
use rowfold::raw::Address;
use rowfold::{Device, Error, Result};
use std::ffi::{c_int, c_void};
use std::fmt;
use std::sync::{Mutex, PoisonError};

/// The statuses, alike for both makers, that mean "not my memory": an invalid value, a driver that has not started or
/// has ended, a stub or outdated driver, no device, an invalid device, and no context.
const NOT_MINE: [c_int; 8] = [1, 3, 4, 34, 35, 100, 101, 201];

/// `CU_POINTER_ATTRIBUTE_MEMORY_TYPE`, `_IS_MANAGED` and `_DEVICE_ORDINAL`.
const CUDA_ATTRIBUTES: [c_int; 3] = [2, 8, 9];

/// Kinds of memory, as CUDA and ROCm 6 number them. ROCm 5's numbers are one less.
const PINNED: c_int = 1;
const ON_CARD: c_int = 2;

type Wait = unsafe extern "C" fn(*mut c_void) -> c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Card {
    Cuda(usize),
    Hip(usize),
}

impl Card {
    pub fn open(self) -> Result<Device> {
        match self {
            Self::Cuda(ordinal) => Device::cuda(ordinal),
            Self::Hip(ordinal) => Device::hip(ordinal),
        }
    }

    pub fn has_maker_of(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::Hip(ordinal) => write!(f, "hip:{ordinal}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    Pageable,
    Pinned(Card),
    Managed(Card),
    On(Card),
}

impl Residence {
    fn new(kind: c_int, is_managed: bool, card: Card) -> Self {
        match kind {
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

#[derive(Clone, Copy)]
struct Cuda {
    attributes: unsafe extern "C" fn(c_int, *const c_int, *const *mut c_int, usize) -> c_int,
    wait: Wait,
}

#[derive(Clone, Copy)]
struct Hip {
    attributes: unsafe extern "C" fn(*mut HipAttributes, usize) -> c_int,
    take_last_error: unsafe extern "C" fn() -> c_int,
    wait: Wait,
    kind_shift: c_int,
}

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
struct HipAttributes {
    kind: c_int,
    device: c_int,
    addresses: [usize; 2],
    is_managed: c_int,
    flags: c_int,
}

#[derive(Clone, Copy, Default)]
pub struct Drivers {
    cuda: Option<Cuda>,
    hip: Option<Hip>,
}

impl Drivers {
    /// Those that are loaded now. Looking for an absent one searches the disk, so that is done only after the process
    /// has loaded some library.
    pub fn loaded() -> Self {
        static KNOWN: Mutex<Option<(u64, Drivers)>> = Mutex::new(None);
        let (loads, known) = (libraries_loaded(), *KNOWN.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, drivers)) = known.filter(|&(then, _)| then == loads) {
            return drivers;
        }
        let hip = [("libamdhip64.so.7", 0), ("libamdhip64.so.6", 0), ("libamdhip64.so.5", 1)];
        let drivers = Self { cuda: bind_cuda(), hip: hip.into_iter().find_map(bind_hip) };
        *KNOWN.lock().unwrap_or_else(PoisonError::into_inner) = Some((loads, drivers));
        drivers
    }

    pub fn locate(&self, address: Address) -> Result<Residence> {
        if let Some(cuda) = self.cuda {
            let (mut kind, mut is_managed, mut ordinal) = (0, 0, 0);
            let places = [&raw mut kind, &raw mut is_managed, &raw mut ordinal];
            // SAFETY: each attribute is an integer with a writable place, and the address is only looked up.
            let status = unsafe { (cuda.attributes)(3, CUDA_ATTRIBUTES.as_ptr(), places.as_ptr(), address.0) };
            if answered("cuPointerGetAttributes", status)? && kind != 0 {
                return Ok(Residence::new(kind, is_managed != 0, Card::Cuda(ordinal as usize)));
            }
        }
        if let Some(hip) = self.hip {
            let mut found = HipAttributes::default();
            // SAFETY: the record is writable, and the address is only looked up.
            if hip.answered("hipPointerGetAttributes", unsafe { (hip.attributes)(&mut found, address.0) })? {
                let card = Card::Hip(found.device as usize);
                return Ok(Residence::new(found.kind + hip.kind_shift, found.is_managed != 0, card));
            }
        }
        Ok(Residence::Pageable)
    }

    /// Waits for a stream of this card's maker.
    ///
    /// # Safety
    /// The stream is null or alive.
    pub unsafe fn wait(&self, card: Card, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe {
            match (card, self.cuda, self.hip) {
                (Card::Cuda(_), Some(cuda), _) => answered("cuStreamSynchronize", (cuda.wait)(stream)).map(drop),
                (Card::Hip(_), _, Some(hip)) => hip.answered("hipStreamSynchronize", (hip.wait)(stream)).map(drop),
                _ => Ok(()),
            }
        }
    }
}

impl Hip {
    /// HIP remembers a failure for the thread, but this one is not the program's.
    fn answered(&self, call: &str, status: c_int) -> Result<bool> {
        if status != 0 {
            // SAFETY: the call has no requirements.
            unsafe { (self.take_last_error)() };
        }
        answered(call, status)
    }
}

fn answered(call: &str, status: c_int) -> Result<bool> {
    if status == 0 || NOT_MINE.contains(&status) {
        return Ok(status == 0);
    }
    Err(Error::Driver(format!("{call} failed with error {status}")))
}

/// The library of this name if it is loaded, which it then stays.
fn if_loaded(name: &str) -> Option<&'static Library> {
    // SAFETY: nothing is loaded, so no initialiser runs.
    let library = unsafe { Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

fn bind_cuda() -> Option<Cuda> {
    let library = if_loaded("libcuda.so.1")?;
    // SAFETY: each symbol has the type of its field.
    unsafe {
        Some(Cuda {
            attributes: *library.get("cuPointerGetAttributes").ok()?,
            wait: *library.get("cuStreamSynchronize").ok()?,
        })
    }
}

fn bind_hip((name, kind_shift): (&str, c_int)) -> Option<Hip> {
    let library = if_loaded(name)?;
    // SAFETY: each symbol has the type of its field.
    unsafe {
        Some(Hip {
            attributes: *library.get("hipPointerGetAttributes").ok()?,
            take_last_error: *library.get("hipGetLastError").ok()?,
            wait: *library.get("hipStreamSynchronize").ok()?,
            kind_shift,
        })
    }
}

/// How many libraries the process has ever loaded.
fn libraries_loaded() -> u64 {
    unsafe extern "C" fn first(library: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the place that it was given below.
        unsafe { count.cast::<u64>().write((*library).dlpi_adds) };
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback writes only the count.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}
