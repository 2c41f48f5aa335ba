//! Makes A·Bᵀ cheap when the operands have far more columns than entries (are hypersparse), as with hashed features.
//!
//! Bᵀ would need an offset for each column. Leaving out the columns that neither operand uses keeps the others in
//! their order, so the result has the same bits.

use super::{Formula, Product, Role};
use crate::matrix::{AnyPattern, AnyView, Array, is_hypersparse};
use crate::zeroed::zeroed;
use crate::{Index, Op, Result};
use rowfold_core::with_index_types;

/// The columns that A or B uses, counted from 0, in order.
pub(super) struct UsedColumns(Vec<usize>);

impl UsedColumns {
    /// Those of a formula with valid operands, if the unused ones would cost much more than all else.
    pub fn of(formula: &Formula<AnyView>) -> Result<Option<Self>> {
        let &Formula::Product(Product { a, b, .. }) = formula else { return Ok(None) };
        let ((rows, inner), (_, cols), entries) = (a.shape(), b.shape(), a.entries() + b.entries());
        if a.op() != Op::Plain || b.op() == Op::Plain || !is_hypersparse(inner, entries + rows + cols) {
            return Ok(None);
        }
        let mut used = zeroed(entries)?;
        let (of_a, of_b) = used.split_at_mut(a.entries());
        read_columns(a, of_a)?;
        read_columns(b, of_b)?;
        used.sort_unstable();
        used.dedup();
        Ok(Some(Self(used)))
    }

    /// The stored pattern of a factor without the unused columns. Other operands need no change.
    pub fn squeeze(&self, role: Role, view: AnyView) -> Result<Option<AnyPattern>> {
        if !matches!(role, Role::A | Role::B) {
            return Ok(None);
        }
        let (device, base) = (view.device(), view.base());
        let columns = with_index_types!(view.index_type(), _O, I => {
            let mut renumbered = zeroed::<I>(view.entries())?;
            for (new, old) in renumbered.iter_mut().zip(&*view.columns().on_host::<I>()?) {
                let rank = self.0.partition_point(|&used| used + base.get() < old.to_usize());
                *new = I::from_usize(rank + base.get());
            }
            Array::of_indices(renumbered)
        });
        let shape = (view.outline().stored_shape.0, self.0.len());
        AnyPattern::new(device, shape, base, view.offsets().to(device)?, columns.into_device(device)?).map(Some)
    }
}

/// Writes a view's columns, counted from 0.
fn read_columns(view: AnyView, columns: &mut [usize]) -> Result<()> {
    with_index_types!(view.index_type(), _O, I => {
        for (column, stored) in columns.iter_mut().zip(&*view.columns().on_host::<I>()?) {
            *column = stored.to_usize() - view.base().get();
        }
    });
    Ok(())
}
