//! Adding β·D to a filled C, whose pattern already includes what masks leave of D's.

use crate::jit::{Column, Launch, Ptr, Real, Types, Value, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::semiring;
use crate::kernels::value::{self, ScalarSource};
use crate::product::shared::config::Config;
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;
use rowfold_core::backend::ProductTerms;

const THREADS: usize = 256;

/// The launch that adds β·D, once all else of C is written. It is empty if there is no D.
pub fn add(config: &Config, operands: Operands, terms: &ProductTerms) -> Launch {
    let types = Types { semiring: terms.semiring, ..config.types };
    let grid = config.grid(operands.d.entries.div_ceil(THREADS), THREADS);
    let d_values = Ptr::<Value>::new(terms.d_values);
    launch!(add_addend, types, grid, (operands, d_values, ScalarSource::from(terms.beta)), ())
}

/// A thread finds an entry of D in C by a binary search, and adds it. There are no limits and no barriers.
///
/// Where no product reaches, the fill has left α times the identity, which must take no part. In an ordinary product
/// that shows only in the sign of a zero or with an α that is not finite. Only where it shows is the row searched.
#[cube]
fn add_addend(operands: Operands, d_values: Ptr<Value>, beta: ScalarSource) {
    let beta = beta.load();
    let unreached = operands.alpha.load().scale(semiring::identity());
    for entry in
        range_stepped(operands.d.start(0usize) + global_thread(), operands.d.start(operands.d.rows), global_threads())
    {
        let row = operands.d.row_of(entry);
        let column = operands.d.column(entry);
        let (start, len) = operands.result_row(row);
        let at = operands.c.lower_bound(start, len, column);
        let mut is_kept = at < start + len;
        if is_kept {
            is_kept = operands.c.column(at) == column;
        }
        if is_kept {
            let product = operands.c_values.get(at);
            let term = beta.read(d_values, entry);
            let mut sum = beta.add_scaled(term, product);
            let alone = beta.scale(term);
            if same_bits(product, unreached) && !same_bits(sum, alone) {
                sum = select(is_reached(operands, row, column), sum, alone);
            }
            operands.c_values.set(at, sum);
        }
    }
}

/// Whether A·B has a product at a place.
#[cube]
fn is_reached(operands: Operands, row: usize, column: Column) -> bool {
    let mut reached = false;
    for entry in operands.a.start(row)..operands.a.start(row + 1) {
        reached |= operands.b.stores(usize::cast_from(operands.a.column(entry)), column);
    }
    reached
}

/// Whether two values have the same bits. All NaNs count as the same.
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
