//! Adding β·D to a filled C, whose pattern already includes what masks leave of D's.

use crate::jit::{Column, Launch, Ptr, Types, Value, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::semiring;
use crate::kernels::value::{ScalarSource, same_bits};
use crate::product::shared::config::Config;
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;
use rowfold_core::backend::ProductTerms;

const THREADS: usize = 256;

/// The launch that adds β·D, once all else of C is written. It is empty if there is no D.
///
/// In a row of A with `marked_from` entries or more, the fill has left −0 wherever no product reaches.
pub fn add(config: &Config, operands: Operands, terms: &ProductTerms, marked_from: usize) -> Launch {
    let types = Types { semiring: terms.semiring, ..config.types };
    let grid = config.grid(operands.d.entries.div_ceil(THREADS), THREADS);
    let d_values = Ptr::<Value>::new(terms.d_values);
    launch!(add_addend, types, grid, (operands, d_values, ScalarSource::from(terms.beta), marked_from as u64), ())
}

/// A thread finds an entry of D in C by a binary search, and adds it. There are no limits and no barriers.
///
/// Where no product reaches, the fill has left α times the identity, which must take no part. Under + that shows in the
/// sign of a zero or with an α that is not finite. Only where it shows is the row searched.
#[cube]
fn add_addend(operands: Operands, d_values: Ptr<Value>, beta: ScalarSource, marked_from: u64) {
    let adds_by_plus = semiring::adds_by_plus().comptime();
    let beta = beta.load();
    let unreached = operands.alpha.load().scale(semiring::identity());
    for entry in
        range_stepped(operands.d.start(0usize) + global_thread(), operands.d.start(operands.d.rows), global_threads())
    {
        let row = operands.d.row_of(entry);
        let column = operands.d.column(entry);
        let (at, is_kept) = operands.find_in_result(row, column);
        if is_kept {
            let product = operands.c_values.get(at);
            let term = beta.read(d_values, entry);
            if comptime![adds_by_plus] {
                let mut sum = beta.add_scaled(term, product);
                let alone = beta.scale(term);
                if same_bits(product, unreached) && !same_bits(sum, alone) {
                    let (_, a_entries) = operands.a.row(row);
                    if (a_entries as u64) < marked_from {
                        sum = select(is_reached(operands, row, column), sum, alone);
                    }
                }
                operands.c_values.set(at, sum);
            } else {
                // A factor without entries may have no array of values, and the fill has then left zeros.
                let has_products = operands.a.entries > 0 && operands.b.entries > 0;
                operands.c_values.set(at, semiring::add(select(has_products, product, semiring::identity()), term));
            }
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
