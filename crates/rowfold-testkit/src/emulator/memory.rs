//! Memory that starts out poisoned, and the checks on every access to it.

use super::adapt::SHARED;
use super::races::{Access, Races};
use rowfold_core::raw::Address;
use std::alloc::{self, Layout};
use std::ops::Range;

/// The byte that fills new memory. As an index it is far out of range, and as a real number it is not zero.
const POISON: u8 = 0xa5;

/// The size of each guard zone, and the alignment of what lies between them.
const GUARD_BYTES: usize = 256;

/// Global memory, or a block's shared memory. Guard zones keep allocations apart, so that a pointer a little outside
/// one is not taken for a pointer into another.
pub struct Allocation {
    pub address: Address,
    pub bytes: usize,
    layout: Layout,
}

impl Allocation {
    /// `None` if the host is out of memory.
    pub fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.checked_add(2 * GUARD_BYTES)?, GUARD_BYTES).ok()?;
        // SAFETY: the layout is not empty.
        let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout) })?;
        let mut memory = Self { address: Address::of(start.as_ptr()).plus(GUARD_BYTES), bytes, layout };
        memory.poison();
        Some(memory)
    }

    /// The addresses that may be touched.
    pub fn range(&self) -> Range<usize> {
        self.address.0..self.address.0 + self.bytes
    }

    /// The addresses that may be touched, and the guard zones around them.
    pub fn extent(&self) -> Range<usize> {
        self.start().addr()..self.start().addr() + self.layout.size()
    }

    /// Overwrites the memory and its guards.
    pub fn poison(&mut self) {
        // SAFETY: this is exactly the allocation.
        unsafe { self.start().write_bytes(POISON, self.layout.size()) }
    }

    fn start(&self) -> *mut u8 {
        self.address.pointer::<u8>().wrapping_sub(GUARD_BYTES)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with the same layout.
        unsafe { alloc::dealloc(self.start(), self.layout) }
    }
}

/// The memory that one block can reach.
pub struct BlockMemory {
    pub shared: Allocation,
    pub races: Races,
    /// For each pointer argument, the addresses that may be touched through it.
    pub arguments: Vec<Range<usize>>,
}

impl BlockMemory {
    /// Checks an access through a pointer argument, or to [`SHARED`] memory, before it is made.
    pub fn check(
        &mut self,
        origin: u32,
        place: Range<usize>,
        access: Access,
        thread: u32,
        line: u32,
    ) -> Result<(), String> {
        let allowed = if origin == SHARED { self.shared.range() } else { self.arguments[origin as usize].clone() };
        let (offset, bytes) = (place.start.wrapping_sub(allowed.start), place.end.wrapping_sub(place.start));
        let cause = if !allowed.contains(&place.start) || place.end > allowed.end {
            "out of bounds".into()
        } else if place.start & (bytes.min(16) - 1) != 0 {
            "misaligned".into()
        } else if origin == SHARED
            && let Err(rival) = self.races.touch(offset, bytes, access, thread, line)
        {
            format!("a race, since {rival}")
        } else {
            return Ok(());
        };
        let memory = if origin == SHARED { "shared memory".into() } else { format!("pointer {origin}'s allocation") };
        let (verb, offset, size) = (access.verb(), offset as isize, allowed.len());
        Err(format!(
            "in line {line}, thread {thread} {verb} {bytes} bytes at {offset} of the {size} of {memory}: {cause}"
        ))
    }
}
