//! Turns an operation's operands into what a back end takes: canonical matrices of one index type, none transposed.

use super::phases::Reuse;
use super::squeeze::UsedColumns;
use super::{Formula, Role};
use crate::matrix::{AnyPattern, AnyView, Array, ArrayRef, GatherMap, Signature, SortedCopy};
use crate::{Error, IndexType, Op, Result, ValueType};
use rowfold_core::raw::Scalar;
use std::sync::Arc;

/// An operation's operands as they were counted, in the order of their roles.
#[derive(Debug)]
pub(super) struct PreparedOperands(Vec<PreparedOperand>);

#[derive(Debug)]
struct PreparedOperand {
    role: Role,
    signature: Signature,
    /// Absent if the back end reads the caller's arrays. Operands that are the same matrix share one.
    copy: Option<Arc<OperandCopy>>,
    /// Where each fill gathers the values, if the copy has a map.
    gathered: Option<Array>,
}

#[derive(Debug)]
struct OperandCopy {
    pattern: AnyPattern,
    values: CopiedValues,
}

/// Where the values that go with a copied pattern are.
#[derive(Debug)]
enum CopiedValues {
    /// In the caller's array, since no entry has moved.
    Callers,
    /// In a copy that was made with the pattern, if they were wanted.
    Snapshot(Option<Array>),
    /// Wherever a fill gathers them.
    Gathered(GatherMap),
}

impl PreparedOperands {
    /// Copies those of a checked formula's operands that need it. All are valid.
    ///
    /// `reuse` says which values fills will see, and is absent if they will read none.
    pub fn new(formula: &Formula<AnyView>, index_type: IndexType, reuse: Option<Reuse>) -> Result<Self> {
        let used_columns = UsedColumns::of(formula)?;
        let keeps_map = |role: Role| reuse == Some(Reuse::Refill) && !role.is_mask();
        let to_copy = formula.map(|role, &view| match reuse == Some(Reuse::Once) && formula.reads_values_of(role) {
            true => view,
            false => view.without_values(formula.a().raw().value_type),
        });
        let mut prepared = Self(Vec::new());
        for (role, &view) in to_copy.operands() {
            let is_twin = |(_, other): &(Role, &AnyView)| (other.raw(), other.op()) == (view.raw(), view.op());
            let twin = to_copy.operands().zip(&prepared.0).find(|(other, _)| is_twin(other));
            let squeezed = used_columns.as_ref().map(|used| used.squeeze(role, view)).transpose()?.flatten();
            let copy = match (&squeezed, twin) {
                (Some(pattern), _) => {
                    let squeezed = with_values(pattern.view(), view.values(), view.raw().value_type)?;
                    Some(OperandCopy::new(role, squeezed.with_op(view.op()), index_type, keeps_map(role))?.into())
                }
                (None, _) if is_ready(&view) && view.index_type() == index_type => None,
                (None, Some((_, twin))) => twin.copy.clone(),
                (None, None) => Some(OperandCopy::new(role, view, index_type, keeps_map(role))?.into()),
            };
            prepared.0.push(PreparedOperand { role, signature: Signature::of(&view), copy, gathered: None });
        }
        prepared.allocate_gathered(formula)?;
        Ok(prepared)
    }

    /// Makes sure that each operand with a map has room for values of the formula's type.
    fn allocate_gathered(&mut self, formula: &Formula<AnyView>) -> Result<()> {
        let (device, data_type) = (formula.a().device(), formula.a().raw().value_type.into());
        for operand in self.0.iter_mut().filter(|operand| !operand.role.is_mask()) {
            let has_room = operand.gathered.as_ref().is_some_and(|room| room.as_ref().data_type() == data_type);
            if let Some(OperandCopy { values: CopiedValues::Gathered(map), .. }) = operand.copy.as_deref()
                && !has_room
            {
                operand.gathered = Some(Array::allocate(device, map.entries(), data_type)?);
            }
        }
        Ok(())
    }

    /// Whether the back end reads every operand from the caller's arrays.
    pub fn are_uncopied(&self) -> bool {
        self.0.iter().all(|operand| operand.copy.is_none())
    }

    /// That of the operand with this role, which was there at the count.
    pub fn signature(&self, role: Role) -> &Signature {
        &self.get(role).signature
    }

    fn get(&self, role: Role) -> &PreparedOperand {
        self.0.iter().find(|operand| operand.role == role).expect("the formula is like the counted one")
    }

    /// What the back end reads for a formula that is like the counted one, or an error unless its patterns are known
    /// to be the counted ones. Values are there only if they are wanted.
    pub fn views<'s>(&'s mut self, formula: &Formula<AnyView<'s>>, wants_values: bool) -> Result<Formula<AnyView<'s>>> {
        let formula = formula.try_map(|role, &view| self.signature(role).recognize(role.name(), view))?;
        let value_type = formula.a().raw().value_type;
        let values =
            formula.try_map(|role, view| if wants_values { values_to_read(&formula, role, view) } else { Ok(None) })?;
        if wants_values {
            self.allocate_gathered(&formula)?;
            self.gather(&values, value_type)?;
        }
        let prepared = &*self;
        formula.try_map(|role, &view| {
            let callers = values.operand(role).copied().flatten();
            let Some(copy) = &prepared.get(role).copy else { return with_values(view, callers, value_type) };
            let copied = match &copy.values {
                CopiedValues::Callers => callers,
                CopiedValues::Snapshot(snapshot) => callers.and(snapshot.as_ref()).map(Array::as_ref),
                CopiedValues::Gathered(_) => {
                    callers.and(prepared.get(prepared.first_alike(role, &values)).gathered.as_ref()).map(Array::as_ref)
                }
            };
            with_values(copy.pattern.view(), copied, value_type)
        })
    }

    /// Brings the values into the order of the copies that have a map.
    fn gather(&mut self, values: &Formula<Option<ArrayRef>>, value_type: ValueType) -> Result<()> {
        for position in 0..self.0.len() {
            let role = self.0[position].role;
            if self.0[position].gathered.is_none() || self.first_alike(role, values) != role {
                continue;
            }
            if let PreparedOperand { copy: Some(copy), gathered: Some(room), .. } = &mut self.0[position]
                && let CopiedValues::Gathered(map) = &copy.values
                && let Some(&Some(values)) = values.operand(role)
            {
                map.gather(values, room.as_mut(), value_type)?;
            }
        }
        Ok(())
    }

    /// The first operand with the copy and the values of the one with this role. Theirs are gathered once.
    fn first_alike(&self, role: Role, values: &Formula<Option<ArrayRef>>) -> Role {
        let source = |operand: &PreparedOperand| {
            let address = values.operand(operand.role).copied().flatten().map(ArrayRef::address);
            (operand.copy.as_ref().map(Arc::as_ptr), address)
        };
        let wanted = source(self.get(role));
        self.0.iter().find(|operand| source(operand) == wanted).map_or(role, |operand| operand.role)
    }
}

impl OperandCopy {
    fn new(role: Role, view: AnyView, index_type: IndexType, keeps_map: bool) -> Result<Self> {
        let widened = |view: AnyView| AnyPattern::converted(view, index_type, view.base());
        if is_ready(&view) {
            return Ok(Self { pattern: widened(view)?, values: CopiedValues::Callers });
        }
        let SortedCopy { pattern, values, map } = SortedCopy::new(role.name(), view, keeps_map)?;
        let pattern = if view.index_type() == index_type { pattern } else { widened(pattern.view())? };
        Ok(Self { pattern, values: map.map_or(CopiedValues::Snapshot(values), CopiedValues::Gathered) })
    }
}

fn is_ready(view: &AnyView) -> bool {
    view.op() == Op::Plain && view.is_canonical()
}

fn with_values<'a>(view: AnyView<'a>, values: Option<ArrayRef<'a>>, value_type: ValueType) -> Result<AnyView<'a>> {
    values.map_or(Ok(view.without_values(value_type)), |values| view.with_values(values))
}

/// An operand's values, unless a fill is sure not to read them. They may be missing under a scalar on the device.
pub(super) fn values_to_read<'a>(
    formula: &Formula<AnyView>,
    role: Role,
    view: &AnyView<'a>,
) -> Result<Option<ArrayRef<'a>>> {
    match (formula.scalar_of(role).filter(|scalar| !scalar.is_zero()), view.values()) {
        (Some(Scalar::Known(_)), None) => {
            Err(Error::Argument(format!("{} has {} entries, but no values", role.name(), view.entries())))
        }
        (scalar, values) => Ok(scalar.and(values)),
    }
}
