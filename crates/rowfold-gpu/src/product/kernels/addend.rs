//! Adding β·D to a filled C, whose pattern already includes what masks leave of D's.

use super::operands::Operands;
use crate::jit::{Column, Ptr, Real, Value};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::semiring;
use crate::kernels::value::{self, ScalarSource};
use cubecl::prelude::*;

/// A thread finds an entry of D in C, and adds it.
///
/// Where no product reaches, the fill has left α times the identity, which must take no part. In an ordinary product
/// that shows only in the sign of a zero or with an α that is not finite. Only where it shows is the row searched.
#[cube]
pub fn add_addend(operands: Operands, d_values: Ptr<Value>, beta: ScalarSource) {
    let beta = beta.load();
    let unreached = operands.alpha.load().scale(semiring::identity());
    for entry in
        range_stepped(operands.d.start(0usize) + global_thread(), operands.d.start(operands.d.rows), global_threads())
    {
        let (row, column) = (operands.d.row_of(entry), operands.d.column(entry));
        let (start, len) = operands.result_row(row);
        let at = operands.c.lower_bound(start, len, column);
        let mut is_kept = at < start + len;
        if is_kept {
            is_kept = operands.c.column(at) == column;
        }
        if is_kept {
            let (product, term) = (operands.c_values.get(at), beta.read(d_values, entry));
            let mut sum = beta.add_scaled(term, product);
            let alone = beta.scale(term);
            if same_bits(product, unreached) && !same_bits(sum, alone) {
                sum = select(is_reached(operands, row, column), sum, alone);
            }
            operands.c_values.set(at, sum);
        }
    }
}

#[cube]
fn is_reached(operands: Operands, row: usize, column: Column) -> bool {
    let mut reached = false;
    for entry in operands.a.start(row)..operands.a.start(row + 1) {
        reached |= operands.b.stores(usize::cast_from(operands.a.column(entry)), column);
    }
    reached
}

/// All NaNs count as the same.
#[cube]
fn same_bits(x: Value, y: Value) -> bool {
    let (x_re, x_im) = value::parts(x);
    let (y_re, y_im) = value::parts(y);
    canonical_bits(x_re) == canonical_bits(y_re) && canonical_bits(x_im) == canonical_bits(y_im)
}

#[cube]
fn canonical_bits(part: Real) -> u64 {
    select(value::is_nan(part), comptime![u64::MAX].runtime(), u64::reinterpret(f64::cast_from(part)))
}
