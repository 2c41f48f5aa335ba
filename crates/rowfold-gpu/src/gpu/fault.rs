//! How a kernel that nobody waits for reports bad input.
//!
//! The record is [`FAULT_WORDS`] 64-bit words of mapped memory: a code, which is zero while all is well, and then
//! the numbers that the code's message needs. A kernel writes the numbers and then the code, with plain stores.

use rowfold_core::backend::wrong_count;
use rowfold_core::{Error, Result};
use rowfold_driver::MappedPage;

/// The size of a fault record.
pub const FAULT_WORDS: usize = 4;

/// A row of the result does not have the room that the operands need. The number is the row.
pub const FAULT_ROW_LENGTH: u64 = 1;

/// An operand has an offset or a column out of range or order. The number is the row.
pub const FAULT_MALFORMED: u64 = 2;

/// An operand's pattern is not the one that was counted.
pub const FAULT_CHANGED: u64 = 3;

/// A count does not fit its integer. The numbers are the count and the limit.
pub const FAULT_OVERFLOW: u64 = 8;

/// A caller's count of nonzeros is wrong. The numbers are the row, that count and the true one.
pub const FAULT_WRONG_COUNT: u64 = 9;

/// An entry of a sampled product has a row or column out of range. The number is its position.
pub const FAULT_SAMPLED_INDEX: u64 = 16;

/// The offsets of a sampled product do not ascend from the first entry to the last. The number is a wrong one's place.
pub const FAULT_SAMPLED_OFFSET: u64 = 17;

/// Marks the record as holding no fault.
pub(super) fn clear(record: MappedPage) {
    // SAFETY: the record is a mapped page, which is never freed.
    unsafe { record.host.pointer::<u64>().write_volatile(0) }
}

/// Turns a recorded fault into an error, once.
pub(super) fn take(record: MappedPage) -> Result<()> {
    // SAFETY: the record is a mapped page, which is never freed, and any bits are valid words.
    let [code, numbers @ ..] = unsafe { record.host.pointer::<[u64; FAULT_WORDS]>().read_volatile() };
    let cause = match code {
        0 => return Ok(()),
        FAULT_ROW_LENGTH => format!("the result's offsets do not fit the operands at row {}", numbers[0]),
        FAULT_MALFORMED => format!("an operand has an offset or a column out of range or order at row {}", numbers[0]),
        FAULT_CHANGED => "an operand's pattern had changed since the count".into(),
        FAULT_OVERFLOW => {
            clear(record);
            return Err(Error::Overflow { entries: numbers[0], limit: numbers[1] });
        }
        FAULT_WRONG_COUNT => wrong_count(numbers[0], numbers[1] as i64, numbers[2]).to_string(),
        FAULT_SAMPLED_INDEX => format!("S: entry {} has a row or column out of range", numbers[0]),
        FAULT_SAMPLED_OFFSET => format!("S: offset {} is out of order or out of range", numbers[0]),
        _ => format!("a kernel recorded fault {code} with the numbers {numbers:?}"),
    };
    clear(record);
    Err(Error::Argument(format!("an earlier call on this device failed: {cause}")))
}
