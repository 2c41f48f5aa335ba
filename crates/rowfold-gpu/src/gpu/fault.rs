//! How a kernel that nobody waits for reports bad input.
//!
//! The record is [`FAULT_WORDS`] 64-bit words of mapped memory: a code, which is zero while all is well, and then
//! the numbers that the code's message needs. A kernel writes the numbers and then the code, with plain stores.

use crate::drivers::Mapped;
use rowfold_core::{Error, Result};

/// The size of the record.
pub const FAULT_WORDS: usize = 4;

/// A row of the result does not have the room that the operands need. The number is the row.
pub const FAULT_ROW_LENGTH: u64 = 1;

/// An operand has an offset or a column out of range. The number is the row.
pub const FAULT_MALFORMED: u64 = 2;

/// Marks the record as holding no fault.
pub(super) fn clear(record: Mapped) {
    // SAFETY: the record is a mapped page, which is never freed.
    unsafe { record.host.pointer::<u64>().write_volatile(0) }
}

/// Turns a recorded fault into an error, once.
pub(super) fn take(record: Mapped) -> Result<()> {
    // SAFETY: the record is a mapped page, which is never freed, and any bits are valid words.
    let [code, numbers @ ..] = unsafe { record.host.pointer::<[u64; FAULT_WORDS]>().read_volatile() };
    let cause = match code {
        0 => return Ok(()),
        FAULT_ROW_LENGTH => format!("the result's offsets do not fit the operands at row {}", numbers[0]),
        FAULT_MALFORMED => format!("an operand has an offset or a column out of range at row {}", numbers[0]),
        _ => format!("a kernel recorded fault {code} with the numbers {numbers:?}"),
    };
    clear(record);
    Err(Error::Argument(format!("an earlier call on this device failed: {cause}")))
}
