//! The card's memory. Kernels can reach every kind, so all kinds are allocations of the emulator.

use crate::device::CARD;
use crate::export::export;
use rowfold_core::raw::Address;
use rowfold_driver::runtime::Handle;
use rowfold_driver::{Driver, Stream};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::Mutex;

/// The emulator ignores streams.
const ANY_STREAM: Stream = Stream(0);

/// `hipMemoryType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
enum MemoryType {
    Unregistered,
    Pinned,
    OnCard,
    Managed,
}

/// `hipPointerAttribute_t`.
#[repr(C)]
pub struct PointerAttributes {
    memory_type: MemoryType,
    device: c_int,
    addresses: [usize; 2],
    is_managed: c_int,
    flags: c_uint,
}

struct Allocation {
    bytes: usize,
    memory_type: MemoryType,
}

/// The live allocations, by their addresses.
static ALLOCATIONS: Mutex<BTreeMap<usize, Allocation>> = Mutex::new(BTreeMap::new());

fn allocate(bytes: usize, memory_type: MemoryType) -> usize {
    if bytes == 0 {
        return Address::NULL.0;
    }
    // SAFETY: the emulator ignores streams.
    let address = unsafe { CARD.allocate(ANY_STREAM, bytes) }.unwrap().expect("the emulator has room");
    ALLOCATIONS.lock().unwrap().insert(address.0, Allocation { bytes, memory_type });
    address.0
}

/// # Safety
/// The memory is not used again.
unsafe fn free(address: usize) {
    if address != Address::NULL.0 {
        let allocation = ALLOCATIONS.lock().unwrap().remove(&address).expect("only an allocation is freed");
        // SAFETY: passed on from the caller.
        unsafe { CARD.free(ANY_STREAM, Address(address), allocation.bytes) }
    }
}

fn attributes(address: usize) -> PointerAttributes {
    let allocations = ALLOCATIONS.lock().unwrap();
    let holder = allocations.range(..=address).next_back().filter(|&(start, found)| address < start + found.bytes);
    let memory_type = holder.map_or(MemoryType::Unregistered, |(_, allocation)| allocation.memory_type);
    let is_managed = (memory_type == MemoryType::Managed).into();
    PointerAttributes { memory_type, device: 0, addresses: [address; 2], is_managed, flags: 0 }
}

fn bytes_on_card() -> usize {
    let allocations = ALLOCATIONS.lock().unwrap();
    let on_card = allocations.values().filter(|allocation| allocation.memory_type == MemoryType::OnCard);
    on_card.map(|allocation| allocation.bytes).sum()
}

export! {
    hipMalloc(address: *mut usize, bytes: usize) { address.write(allocate(bytes, MemoryType::OnCard)) }
    hipMallocManaged(address: *mut usize, bytes: usize, _: c_uint) {
        address.write(allocate(bytes, MemoryType::Managed))
    }
    hipHostMalloc(address: *mut usize, bytes: usize, _: c_uint) { address.write(allocate(bytes, MemoryType::Pinned)) }
    hipFree(address: usize) { free(address) }
    hipHostFree(address: usize) { free(address) }
    hipHostGetDevicePointer(address: *mut usize, host: usize, _: c_uint) { address.write(host) }
    hipPointerGetAttributes(found: *mut PointerAttributes, address: usize) { found.write(attributes(address)) }

    mock_count_bytes_on_card(bytes: *mut usize) { bytes.write(bytes_on_card()) }

    // Rowfold makes these calls, and the emulator checks that each stays within an allocation.
    hipMemcpyHtoDAsync(to: usize, from: usize, bytes: usize, _: Handle) {
        CARD.upload(ANY_STREAM, Address(to), Address(from).slice(bytes)).unwrap()
    }
    hipMemcpyDtoHAsync(to: *mut u8, from: usize, bytes: usize, _: Handle) {
        CARD.download(ANY_STREAM, to, Address(from), bytes).unwrap()
    }
    hipMemcpyDtoDAsync(to: usize, from: usize, bytes: usize, _: Handle) {
        CARD.copy(ANY_STREAM, Address(to), Address(from), bytes).unwrap()
    }
    hipMemsetD8Async(to: usize, byte: u8, bytes: usize, _: Handle) {
        assert_eq!(byte, 0, "the mock only clears memory");
        CARD.zero(ANY_STREAM, Address(to), bytes).unwrap()
    }

    // The test programs make these calls, some with null for no bytes.
    hipMemcpy(to: *mut u8, from: *const u8, bytes: usize, _: c_int) { to.copy_from(from, bytes) }
    hipMemcpyAsync(to: *mut u8, from: *const u8, bytes: usize, _: c_int, _: Handle) { to.copy_from(from, bytes) }
    hipMemset(to: *mut u8, byte: c_int, bytes: usize) { to.write_bytes(byte as u8, bytes) }
    hipMemsetAsync(to: *mut u8, byte: c_int, bytes: usize, _: Handle) { to.write_bytes(byte as u8, bytes) }
}
