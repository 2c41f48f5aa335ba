//! Memory that starts out poisoned and lies between guard zones.

use rowfold_core::raw::Address;
use std::alloc::{self, Layout};

/// As an index this is far out of range, and as a real number it is not zero.
const POISON: u8 = 0xa5;

/// The size of each guard zone, and the alignment of what lies between them.
const GUARD_BYTES: usize = 256;

/// An allocation, or a block's shared memory.
pub struct Guarded {
    pub address: Address,
    pub bytes: usize,
    layout: Layout,
}

impl Guarded {
    /// `None` if the host is out of memory.
    pub fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.checked_add(2 * GUARD_BYTES)?, GUARD_BYTES).ok()?;
        // SAFETY: the layout is not empty.
        let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout) })?;
        let mut memory = Self { address: Address::of(start.as_ptr()).plus(GUARD_BYTES), bytes, layout };
        memory.poison();
        Some(memory)
    }

    /// Overwrites the memory and its guards.
    pub fn poison(&mut self) {
        // SAFETY: this is exactly the allocation.
        unsafe { self.start().write_bytes(POISON, self.layout.size()) }
    }

    /// The offset of the first byte of a guard zone that was written to, if any was. The guards are then mended.
    pub fn take_overrun(&mut self) -> Option<isize> {
        [-(GUARD_BYTES as isize), self.bytes as isize].into_iter().find_map(|offset| {
            // SAFETY: a guard zone is a part of the allocation, which nothing should be using.
            let zone = unsafe { &mut *self.address.pointer::<u8>().offset(offset).cast::<[u8; GUARD_BYTES]>() };
            let zone = std::mem::replace(zone, [POISON; GUARD_BYTES]);
            zone.iter().position(|&byte| byte != POISON).map(|position| offset + position as isize)
        })
    }

    fn start(&self) -> *mut u8 {
        self.address.pointer::<u8>().wrapping_sub(GUARD_BYTES)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with the same layout.
        unsafe { alloc::dealloc(self.start(), self.layout) }
    }
}
