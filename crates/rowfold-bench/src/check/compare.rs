//! Compares a result on any device with the expected one on the host.

use super::{Host, arrays, index, is_rounding, value};
use anyhow::Result;
use rayon::prelude::*;
use rowfold_core::Value;
use rowfold_core::backend::Memory;
use rowfold_core::raw::{Address, RawCsr};

/// Results are fetched in pieces into buffers that are used again, since fresh pages cost more than the copy.
const PIECE_BYTES: usize = 2 << 20;

/// How closely values must agree. Patterns must always be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    Bits,
    /// To rounding, at the scale of the row's largest value.
    Rounding,
}

/// # Safety
/// `c`'s arrays have the stated lengths on `device`, and `expected`'s types.
pub unsafe fn compare(device: &dyn Memory, c: &RawCsr, expected: Host, agreement: Agreement) -> Result<Option<String>> {
    let size = |matrix: &RawCsr| (matrix.pattern.rows, matrix.pattern.cols, matrix.pattern.entries);
    let ([offsets, columns, values], value_type) = (arrays(c), c.value_type);
    if size(c).0 != size(&expected.raw).0 || size(c).1 != size(&expected.raw).1 {
        return Ok(Some(format!("rows, columns and entries are {:?}, not {:?}", size(c), size(&expected.raw))));
    }
    let place = |position| {
        let row = expected.row_of(position);
        let positions = expected.positions(row);
        format!("row {row}, entry {} of {}", position - positions.start, positions.len())
    };
    let offset_fault = |row: usize, found: &[u8]| {
        let (found, wanted) = (index(found, offsets.width, 0), index(expected.offsets(), offsets.width, row));
        Some(format!("offset {row} is {}, not {wanted}", found as i64))
    };
    let column_fault = |position: usize, found: &[u8]| {
        let found = index(found, columns.width, 0) as i64;
        Some(format!("{} has column {found}, not {}", place(position), expected.column(position)))
    };
    let value_fault = |position: usize, found: &[u8]| {
        let (found, wanted) = (value(found, value_type, 0), expected.value(position));
        let within = |scale| agreement == Agreement::Rounding && is_rounding(found - wanted, scale, value_type);
        let largest = || expected.row(expected.row_of(position)).map(|(_, value)| value.l1_norm()).fold(0.0, f64::max);
        let agrees = found.same_bits(wanted) || within(wanted.l1_norm()) || within(largest());
        (!agrees).then(|| format!("{} is {found:e}, not {wanted:e}", place(position)))
    };
    // SAFETY: the caller vouches for `c`'s arrays, which are as long as the expected ones once the counts agree.
    unsafe {
        if let Some(fault) = first_fault(device, offsets.address, offsets.width, expected.offsets(), &offset_fault)? {
            return Ok(Some(fault));
        }
        if size(c) != size(&expected.raw) {
            return Ok(Some(format!("there are {} entries, not {}", c.pattern.entries, expected.raw.pattern.entries)));
        }
        match first_fault(device, columns.address, columns.width, expected.columns(), &column_fault)? {
            None => first_fault(device, values.address, values.width, expected.values(), &value_fault),
            fault => Ok(fault),
        }
    }
}

/// Says what is wrong with the element at a position, given the bytes that were found there.
type Judge<'a> = dyn Fn(usize, &[u8]) -> Option<String> + Sync + 'a;

/// Puts each element of `width` bytes that differs from the expected one to `judge`.
///
/// # Safety
/// `array` is as long as `expected`, on `device`.
unsafe fn first_fault(
    device: &dyn Memory,
    array: Address,
    width: usize,
    expected: &[u8],
    judge: &Judge,
) -> Result<Option<String>> {
    thread_local!(static BUFFER: std::cell::RefCell<Vec<u8>> = vec![0; PIECE_BYTES].into());
    let fault_in = |(piece, expected): (usize, &[u8])| {
        BUFFER.with_borrow_mut(|buffer| {
            let (start, found) = (piece * PIECE_BYTES, &mut buffer[..expected.len()]);
            // SAFETY: the piece lies within the array, and the buffer has its length.
            if let Err(error) = unsafe { device.download(found.as_mut_ptr(), array.plus(start), found.len()) } {
                return Some(Err(error));
            }
            if found == expected {
                return None;
            }
            let elements = found.chunks(width).zip(expected.chunks(width)).zip(start / width..);
            elements
                .filter(|((found, expected), _)| found != expected)
                .find_map(|((found, _), at)| judge(at, found))
                .map(Ok)
        })
    };
    Ok(expected.par_chunks(PIECE_BYTES).enumerate().find_map_first(fault_in).transpose()?)
}

/// Overwrites a result's values with NaNs, so that a later call cannot pass by leaving them as they were.
///
/// # Safety
/// The values are on `device`, and nothing else is using them.
pub unsafe fn spoil(device: &dyn Memory, c: &RawCsr) -> Result<()> {
    let bytes = c.pattern.entries * c.value_type.bytes();
    let mut done = bytes.min(4096);
    // SAFETY: each step stays within the values, and copies from the finished part to the rest.
    unsafe {
        device.upload(c.values, &[0xff; 4096][..done])?;
        while done < bytes {
            let step = done.min(bytes - done);
            device.copy(c.values.plus(done), c.values, step)?;
            done += step;
        }
    }
    Ok(())
}
