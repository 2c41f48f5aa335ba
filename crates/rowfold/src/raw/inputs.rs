//! Turns a call's operands into what a back end takes: canonical matrices of one index type.

use super::call::{OPERANDS, VALUED};
use super::{Address, Buffer, Call, CanonicalCopy, Op, Operand, RawPattern, Trust, convert_indices};
use crate::{Error, IndexType, Result};
use rowfold_core::backend::{Inspection, ProductPatterns};

/// What a copy of an operand holds besides its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keep {
    Nothing,
    /// The values as they are now.
    Values,
    /// Room for values, and where they come from.
    Map,
}

/// The operands as they were counted.
#[derive(Debug)]
pub(super) struct Inputs([Option<Input>; OPERANDS]);

/// What was found of each operand that came unchecked.
pub(super) type Found = [Option<Inspection>; OPERANDS];

#[derive(Debug)]
struct Input {
    /// The operand's own pattern. Its addresses mean nothing after the count.
    given: RawPattern,
    op: Op,
    /// Taken if the operand came unchecked.
    fingerprint: Option<u64>,
    source: Source,
    /// Where each fill arranges the values.
    room: Option<Buffer>,
}

/// Where the back end finds an operand.
#[derive(Debug)]
enum Source {
    /// In the caller's arrays.
    Caller,
    Copy(Box<Copied>),
    /// In the copy made for the earlier operand with this number.
    SameAs(usize),
}

#[derive(Debug)]
struct Copied {
    /// Absent if the indices were only widened. The values are then the caller's, and the columns may be.
    arranged: Option<CanonicalCopy>,
    pattern: RawPattern,
    _widened: Vec<Buffer>,
}

impl Inputs {
    /// # Safety
    /// The call passed [`Call::shape`]. Its arrays have their stated lengths and deserve the stated trust.
    pub(super) unsafe fn new(call: &Call, keep: Keep) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Self::inspected(call, keep, inspect(call, |batch| call.device().backend().inspect(batch))?) }
    }

    /// # Safety
    /// As for [`Self::new`], and `found` is this call's.
    pub(super) unsafe fn inspected(call: &Call, keep: Keep, found: Found) -> Result<Self> {
        let mut operands = [None::<Operand>; OPERANDS];
        let mut inputs = Self([const { None }; OPERANDS]);
        for (number, given) in call.operands() {
            let (mut operand, keep) = (*given, if number < VALUED { keep } else { Keep::Nothing });
            operand.trust = found[number].map_or(given.trust, |found| Trust::inspected(found.canonical));
            if keep != Keep::Values || !call.is_live(number) {
                operand.matrix.values = Address::NULL;
            }
            let is_twin =
                |other: &Option<Operand>| other.is_some_and(|o| (o.matrix, o.op) == (operand.matrix, operand.op));
            let source = if is_ready(&operand) && operand.matrix.pattern.index_type == call.index_type {
                Source::Caller
            } else if let Some(twin) = operands.iter().position(is_twin) {
                Source::SameAs(twin)
            } else {
                // SAFETY: the operand was valid or has just passed its inspection.
                Source::Copy(Box::new(unsafe { Copied::new(&operand, call.index_type, keep) }?))
            };
            operands[number] = Some(operand);
            let fingerprint = found[number].map(|found| found.fingerprint);
            inputs.0[number] =
                Some(Input { given: given.matrix.pattern, op: given.op, fingerprint, source, room: None });
        }
        if keep == Keep::Map {
            inputs.make_room(call)?;
        }
        Ok(inputs)
    }

    /// Makes sure that each arranged operand has room for values of the call's type.
    fn make_room(&mut self, call: &Call) -> Result<()> {
        let width = call.value_type().bytes();
        for number in 0..VALUED {
            let Some(entries) = self.map_entries(number) else { continue };
            if let Some(input) = &mut self.0[number]
                && input.room.as_ref().is_none_or(|room| room.bytes() < entries * width)
            {
                input.room = Some(call.device().allocate_array(entries, width)?);
            }
        }
        Ok(())
    }

    fn map_entries(&self, number: usize) -> Option<usize> {
        Some(self.copy(number)?.arranged.as_ref()?.map.as_ref()?.entries)
    }

    fn copy(&self, number: usize) -> Option<&Copied> {
        match &self.0[number].as_ref()?.source {
            Source::Caller => None,
            Source::Copy(copy) => Some(copy),
            Source::SameAs(twin) => self.copy(*twin),
        }
    }

    /// Whether the back end reads every operand from the caller's arrays.
    pub(super) fn are_uncopied(&self) -> bool {
        (0..self.0.len()).all(|number| self.copy(number).is_none())
    }

    /// The canonical patterns of the call's operands.
    pub(super) fn patterns(&self, call: &Call) -> ProductPatterns {
        call.patterns(|number, operand| self.pattern(number, operand))
    }

    fn pattern(&self, number: usize, operand: &Operand) -> RawPattern {
        let given = operand.matrix.pattern;
        match self.copy(number) {
            None => given,
            Some(Copied { arranged: None, pattern, .. })
                if pattern.index_type.column_bytes() == given.index_type.column_bytes() =>
            {
                RawPattern { columns: given.columns, ..*pattern }
            }
            Some(copy) => copy.pattern,
        }
    }

    /// The values that go with [`Self::patterns`], arranged anew where a map was kept.
    ///
    /// # Safety
    /// The call's patterns equal the counted ones, and its values are on the device.
    pub(super) unsafe fn values(&mut self, call: &Call) -> Result<[Address; VALUED]> {
        self.make_room(call)?;
        let mut values = [Address::NULL; VALUED];
        for (number, operand) in call.operands() {
            if !call.is_live(number) || operand.matrix.values == Address::NULL {
                continue;
            }
            let Some(Input { source, room, .. }) = &self.0[number] else { continue };
            let Some(arranged) = self.copy(number).and_then(|copy| copy.arranged.as_ref()) else {
                values[number] = operand.matrix.values;
                continue;
            };
            let same_values =
                |twin: usize| call.slots()[twin].is_some_and(|o| o.matrix.values == operand.matrix.values);
            values[number] = match (source, &arranged.map, room) {
                (&Source::SameAs(twin), ..) if values[twin] != Address::NULL && same_values(twin) => values[twin],
                (_, Some(map), Some(room)) => {
                    // SAFETY: the map was made for this pattern and op, and `make_room` has sized the room.
                    unsafe { call.device().backend().gather_values(map, &operand.matrix, operand.op, room.address()) }?;
                    room.address()
                }
                _ => arranged.values.as_ref().map_or(Address::NULL, Buffer::address),
            };
        }
        Ok(values)
    }

    /// Checks all that can be compared with the counted operands without reading an array.
    /// Masks may be left out unless they are needed.
    pub(super) fn check_alike(&self, call: &Call, needs_masks: bool) -> Result<()> {
        let outline =
            |pattern: RawPattern, op| (RawPattern { offsets: Address::NULL, columns: Address::NULL, ..pattern }, op);
        for (number, (then, now)) in self.0.iter().zip(call.slots()).enumerate() {
            let then = then.as_ref().map(|input| outline(input.given, input.op));
            let now = now.map(|operand| outline(operand.matrix.pattern, operand.op));
            if then != now && (now.is_some() || number < VALUED || needs_masks) {
                let (name, now, then) = (call.name(number), describe_outline(now), describe_outline(then));
                return Err(Error::Argument(format!("{name} is {now}, but when the result was counted it was {then}")));
            }
        }
        Ok(())
    }

    /// The call's patterns that were counted unchecked, each with the fingerprint that it had.
    pub(super) fn watched(&self, call: &Call) -> Vec<(RawPattern, u64)> {
        let watch = |(number, operand): (usize, &Operand)| Some((operand.matrix.pattern, self.fingerprint(number)?));
        let mut watched: Vec<_> = call.operands().filter_map(watch).collect();
        watched.dedup();
        watched
    }

    fn fingerprint(&self, number: usize) -> Option<u64> {
        self.0[number].as_ref()?.fingerprint
    }

    /// Whether each operand that came unchecked has the fingerprint that it had.
    ///
    /// # Safety
    /// The call's arrays have their stated lengths.
    pub(super) unsafe fn fingerprints_match(&self, call: &Call) -> Result<bool> {
        // SAFETY: passed on from the caller.
        let fingerprints = |batch: &Batch| unsafe { call.device().backend().fingerprints(batch) };
        let now = examine(call, |number, _| self.fingerprint(number).is_some(), fingerprints)?;
        Ok(call.operands().all(|(number, _)| now[number] == self.fingerprint(number)))
    }
}

impl Copied {
    /// # Safety
    /// The operand is valid, and canonical if that is claimed.
    unsafe fn new(operand: &Operand, index_type: IndexType, keep: Keep) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let arranged =
            (!is_ready(operand)).then(|| unsafe { operand.canonicalize_valid(keep == Keep::Map) }).transpose()?;
        let narrow = arranged.as_ref().map_or(operand.matrix.pattern, |copy| operand.pattern_of(copy));
        // SAFETY: the pattern is valid, and the call's index type is at least as wide as its own.
        let (pattern, _widened) =
            unsafe { convert_indices(operand.device, &narrow, (index_type, narrow.base), false) }?;
        Ok(Self { arranged, pattern, _widened })
    }
}

fn is_ready(operand: &Operand) -> bool {
    operand.op == Op::Plain && operand.trust == Trust::Canonical
}

/// Patterns, with their operands' names.
pub(super) type Batch = [(&'static str, RawPattern)];

/// What `look` finds of the operands that came unchecked. It is not called if there are none.
pub(super) fn inspect(call: &Call, look: impl FnOnce(&Batch) -> Result<Vec<Inspection>>) -> Result<Found> {
    examine(call, |_, operand| operand.trust == Trust::Unchecked, look)
}

/// What `look` finds of each wanted operand. It is given one batch, with each pattern once.
fn examine<T: Copy>(
    call: &Call,
    wanted: impl Fn(usize, &Operand) -> bool,
    look: impl FnOnce(&Batch) -> Result<Vec<T>>,
) -> Result<[Option<T>; OPERANDS]> {
    let mut batch: Vec<(&'static str, RawPattern)> = Vec::new();
    let mut places = [None; OPERANDS];
    for (number, operand) in call.operands().filter(|&(number, operand)| wanted(number, operand)) {
        let pattern = operand.matrix.pattern;
        places[number] = Some(batch.iter().position(|entry| entry.1 == pattern).unwrap_or_else(|| {
            batch.push((call.name(number), pattern));
            batch.len() - 1
        }));
    }
    if batch.is_empty() {
        return Ok([None; OPERANDS]);
    }
    let found = look(&batch)?;
    Ok(places.map(|place| place.map(|place| found[place])))
}

fn describe_outline(outline: Option<(RawPattern, Op)>) -> String {
    let Some((RawPattern { rows, cols, entries, index_type, base, .. }, op)) = outline else { return "absent".into() };
    let op = match op {
        Op::Plain => "not transposed",
        Op::Transpose => "transposed",
        Op::ConjugateTranspose => "conjugate-transposed",
    };
    let (indices, base) = (super::describe_indices(index_type), base.get());
    format!("{rows}×{cols} ({entries} entries, {indices} from {base}, {op})")
}
