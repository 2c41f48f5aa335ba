//! Counting and filling a sum or a product, once its arguments have passed the vendor's checks.

use crate::arguments::Array;
use crate::handle::Settings;
use crate::kept::Kept;
use crate::placement::{Count, Placement, clear_offsets, read_entries};
use crate::status::{Result, Status};
use rowfold::raw::{
    Address, Buffer, Call, Formula, Op, Operand, Parts, Prepared, RawCsr, RawOffsets, RawPattern, Reuse, Scalar, Trust,
};
use rowfold::{Complex64, Device};

/// The terms that have entries.
#[derive(Clone, Copy)]
pub enum Terms {
    Nothing,
    /// α·A + β·B
    Sum(RawCsr, RawCsr),
    /// α·op(A)·op(B), and perhaps β·D
    Product([(RawCsr, Op); 2], Option<RawCsr>),
    /// β·D
    Addend(RawCsr),
}

impl Terms {
    pub fn of_product(factors: Option<[(RawCsr, Op); 2]>, addend: Option<RawCsr>) -> Self {
        factors.map_or(addend.map_or(Self::Nothing, Self::Addend), |factors| Self::Product(factors, addend))
    }

    /// Each operand with its name and the number of its scalar.
    fn operands(&mut self) -> impl Iterator<Item = (&'static str, &mut RawCsr, usize)> {
        let (a, b, b_scalar, d) = match self {
            Self::Nothing => (None, None, 0, None),
            Self::Sum(a, b) => (Some(a), Some(b), 1, None),
            Self::Product([(a, _), (b, _)], d) => (Some(a), Some(b), 0, d.as_mut()),
            Self::Addend(d) => (None, None, 0, Some(d)),
        };
        let all = [("A", a, 0), ("B", b, b_scalar), ("D", d, 1)];
        all.into_iter().filter_map(|(name, matrix, scalar)| Some((name, matrix?, scalar)))
    }
}

/// Where a count writes C's offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offsets {
    Callers,
    /// In memory that is kept with the analysis.
    Own,
}

/// A formula whose device is known.
pub struct Job {
    pub device: Device,
    pub terms: Terms,
    pub scalars: [Scalar; 2],
    pub c: RawCsr,
    /// Whether the number of C's entries is given, and need not be read from its offsets.
    pub is_sized: bool,
}

impl Job {
    /// Places a count, whose answer also goes to `count` if that is not null. Without terms, C's offsets may be null.
    pub fn counting(
        settings: &Settings,
        mut terms: Terms,
        mut c: RawCsr,
        offsets: Offsets,
        count: Array,
    ) -> Result<(Self, Count)> {
        let mut placement = Placement::new(settings);
        let count = placement.count(count)?;
        for (name, matrix, _) in terms.operands() {
            placement.offsets(name, &matrix.pattern)?;
            placement.columns(name, &matrix.pattern)?;
        }
        if offsets == Offsets::Own {
            c.pattern.offsets = Address::NULL;
        } else if c.pattern.offsets != Address::NULL || !matches!(terms, Terms::Nothing) {
            placement.offsets("C", &c.pattern)?;
        }
        Ok((Self { device: placement.device()?, terms, scalars: [Scalar::ONE; 2], c, is_sized: false }, count))
    }

    /// Places a fill. A scalar that is absent is 1.
    pub fn filling(
        settings: &Settings,
        mut terms: Terms,
        given: [Option<Array>; 2],
        c: RawCsr,
        is_sized: bool,
        parts: Parts,
    ) -> Result<Self> {
        let (mut placement, element, mut scalars) = (Placement::new(settings), c.value_type.into(), [Scalar::ONE; 2]);
        for (scalar, given) in scalars.iter_mut().zip(given) {
            if let Some(given) = given.filter(|_| parts.values()) {
                *scalar = placement.scalar(given, element)?;
            }
        }
        for (name, matrix, scalar) in terms.operands() {
            placement.offsets(name, &matrix.pattern)?;
            placement.columns(name, &matrix.pattern)?;
            if parts.values() && scalars[scalar] != Scalar::Known(Complex64::ZERO) {
                placement.values(name, matrix.values, matrix.pattern.entries, element)?;
            }
        }
        // Null arrays of a result of unknown size are refused later, if its offsets give it entries.
        let len = |array: Address| if is_sized { c.pattern.entries } else { usize::from(array != Address::NULL) };
        placement.offsets("C", &c.pattern)?;
        placement.columns("C", &RawPattern { entries: len(c.pattern.columns), ..c.pattern })?;
        if parts.values() {
            placement.values("C", c.values, len(c.values), element)?;
        }
        Ok(Self { device: placement.device()?, terms, scalars, c, is_sized })
    }

    /// Writes C's offsets, leaves the analysis in `slot`, and returns C's entries.
    pub fn count(&self, slot: &mut Option<Kept>) -> Result<usize> {
        Kept::release(slot, &self.device);
        let (pattern, mut held) = (self.c.pattern, Vec::new());
        let Some(call) = self.call(&[pattern.offsets], &mut held)? else {
            if pattern.offsets != Address::NULL {
                // SAFETY: the offsets were found on the device.
                unsafe { clear_offsets(&self.device, &pattern) }?;
            }
            return Ok(0);
        };
        let own = (pattern.offsets == Address::NULL).then(|| self.allocate_offsets()).transpose()?;
        let address = own.as_ref().map_or(pattern.offsets, Buffer::address);
        // SAFETY: the arrays were found on the device, and have their lengths by the caller's promise.
        let prepared = unsafe { call.count(RawOffsets { address, base: pattern.base }, Reuse::Refill) }?;
        let entries = prepared.entries();
        // A lone D was inspected beforehand, so its analysis has no fingerprint to be recognised by.
        if !matches!(self.terms, Terms::Addend(_)) {
            *slot = Some(Kept::new(&self.device, prepared, address, own));
        }
        Ok(entries)
    }

    /// Writes `parts` of C, from the analysis in `slot` if that is still this formula's.
    pub fn fill(&self, slot: &mut Option<Kept>, parts: Parts) -> Result {
        let (mut c, mut held) = (self.c, Vec::new());
        let Some(call) = self.call(&self.written(parts), &mut held)? else { return Ok(()) };
        // SAFETY: the arrays were found on the device, and have their lengths by the caller's promise. Operands in
        // arrays that are written have been copied.
        unsafe {
            if !self.fill_kept(slot, &call, &mut c, parts)? {
                if !self.is_sized {
                    c.pattern.entries = read_entries(&self.device, "C", &c.pattern)?;
                }
                check_arrays(&c, parts)?;
                return Ok(call.fill(&c, parts)?);
            }
        }
        if parts == Parts::Values
            && !self.device.is_cpu()
            && let Some(prepared) = slot.as_mut().and_then(Kept::note_refill)
            && self.plan_refills(prepared, &call, &c).is_err()
        {
            // The result is complete, and later fills can do without an analysis.
            Kept::release(slot, &self.device);
        }
        Ok(())
    }

    /// Writes `parts` of `c` from the analysis in `slot`, unless that is found not to be this call's.
    ///
    /// # Safety
    /// As for [`Call::fill`].
    unsafe fn fill_kept(&self, slot: &mut Option<Kept>, call: &Call, c: &mut RawCsr, parts: Parts) -> Result<bool> {
        let kept = slot.as_mut().and_then(|kept| kept.prepared_for(&self.device, c.pattern.offsets, parts));
        let Some(prepared) = kept else { return Ok(false) };
        if !self.is_sized {
            c.pattern.entries = prepared.entries();
        }
        // The counted size may stand for C's own only in a fill that learns whether the count is stale.
        let learns = call.formula == Formula::Product && parts.columns();
        // SAFETY: passed on from the caller, and the analysis is used only if the fingerprints match.
        unsafe {
            if self.is_sized || learns {
                return Ok(prepared.fill_if_unchanged(call, c, parts)?);
            }
            Ok(check_arrays(c, parts).is_ok()
                && prepared.matches(call)?
                && prepared.fill(call, c, parts).map(|()| true)?)
        }
    }

    /// Plans from a pattern of its own, since nothing vouches for the caller's columns.
    fn plan_refills(&self, prepared: &mut Prepared, call: &Call, c: &RawCsr) -> Result {
        let RawPattern { rows, entries, index_type, offsets, .. } = c.pattern;
        let offsets = self.duplicate(offsets, (rows + 1) * index_type.offset_bytes())?;
        let columns = self.device.backend().allocate(entries * index_type.column_bytes())?;
        let own = RawCsr {
            pattern: RawPattern { offsets: offsets.address(), columns: columns.address(), ..c.pattern },
            ..*c
        };
        // SAFETY: the analysis has just served this call, and the pattern's arrays are new and of its size.
        Ok(unsafe { prepared.fill(call, &own, Parts::Columns).and_then(|()| prepared.plan_refills(call, &own)) }?)
    }

    /// Writes a sum of operands that are believed to be canonical, without waiting. If they are not, or C is not
    /// their sum, the fill stays in bounds and the next call that waits says so.
    pub fn fill_believing(&self, slot: &mut Option<Kept>, parts: Parts) -> Result {
        check_arrays(&self.c, parts)?;
        let mut held = Vec::new();
        let Some(mut call) = self.call(&self.written(parts), &mut held)? else { return Ok(()) };
        // SAFETY: the arrays were found on the device, and such a fill of a sum checks what it follows.
        unsafe {
            if !self.fill_kept(slot, &call, &mut self.c.clone(), parts)? {
                (call.a.trust, call.b.trust) = (Trust::Canonical, Trust::Canonical);
                call.fill(&self.c, parts)?;
            }
        }
        Ok(())
    }

    /// A copy of `bytes` bytes of one of the call's arrays.
    pub fn duplicate(&self, array: Address, bytes: usize) -> Result<Buffer> {
        let copy = self.device.backend().allocate(bytes)?;
        // SAFETY: the array was found on the device, and the copy is new.
        unsafe { self.device.backend().copy(copy.address(), array, bytes) }?;
        Ok(copy)
    }

    /// The arrays that a fill writes.
    fn written(&self, parts: Parts) -> [Address; 2] {
        let arrays = [(parts.columns(), self.c.pattern.columns), (parts.values(), self.c.values)];
        arrays.map(|(is_written, array)| if is_written { array } else { Address::NULL })
    }

    fn allocate_offsets(&self) -> Result<Buffer> {
        let RawPattern { rows, index_type, .. } = self.c.pattern;
        Ok(self.device.backend().allocate((rows + 1).saturating_mul(index_type.offset_bytes()))?)
    }

    /// The call, if there are terms. It reads nothing from the `written` arrays, and needs what it adds to `held`.
    fn call(&self, written: &[Address], held: &mut Vec<Buffer>) -> Result<Option<Call<'_>>> {
        let mut terms = self.terms;
        for (name, matrix, _) in terms.operands() {
            self.move_aside(name, matrix, written, held)?;
        }
        let operand = |matrix, op| Operand { op, ..Operand::unchecked(&self.device, matrix) };
        let [alpha, beta] = self.scalars;
        let (mut call, scalars) = match terms {
            Terms::Nothing => return Ok(None),
            Terms::Sum(a, b) => (Call::sum(operand(a, Op::Plain), operand(b, Op::Plain)), (alpha, beta)),
            Terms::Product([(a, op_a), (b, op_b)], d) => {
                let mut call = Call::product(operand(a, op_a), operand(b, op_b));
                call.d = d.map(|d| operand(d, Op::Plain));
                (call, (alpha, beta))
            }
            Terms::Addend(d) => {
                let offsets = held.push_mut(self.allocate_offsets()?).address();
                let nothing = RawCsr { pattern: RawPattern { entries: 0, offsets, ..self.c.pattern }, ..d };
                // SAFETY: the offsets are new and have C's length, and D's arrays were found on the device.
                let d = unsafe {
                    clear_offsets(&self.device, &nothing.pattern)?;
                    operand(d, Op::Plain).checked("D")?
                };
                let nothing = Operand { trust: Trust::Canonical, ..operand(nothing, Op::Plain) };
                (Call::sum(d, nothing), (beta, Scalar::Known(Complex64::ZERO)))
            }
        };
        (call.alpha, call.beta) = scalars;
        Ok(Some(call))
    }

    /// Replaces those of an operand's arrays that are about to be written by copies.
    fn move_aside(
        &self,
        name: &'static str,
        matrix: &mut RawCsr,
        written: &[Address],
        held: &mut Vec<Buffer>,
    ) -> Result {
        let (given, RawPattern { rows, entries, index_type, .. }) = (*matrix, matrix.pattern);
        let arrays = [
            (&mut matrix.pattern.offsets, (rows + 1).saturating_mul(index_type.offset_bytes())),
            (&mut matrix.pattern.columns, entries.saturating_mul(index_type.column_bytes())),
            (&mut matrix.values, entries.saturating_mul(given.value_type.bytes())),
        ];
        let mut shared =
            arrays.into_iter().filter(|(array, _)| **array != Address::NULL && written.contains(array)).peekable();
        if shared.peek().is_none() {
            return Ok(());
        }
        // SAFETY: the arrays were found on the device, and have their lengths by the caller's promise.
        if unsafe { Operand::unchecked(&self.device, given).checked(name) }?.trust != Trust::Canonical {
            return Status::InvalidValue
                .because(format!("C shares an array with {name}, which has unsorted or repeated columns"));
        }
        shared.try_for_each(|(array, bytes)| {
            self.duplicate(*array, bytes).map(|copy| *array = held.push_mut(copy).address())
        })
    }
}

/// Refuses null arrays of a result that has entries.
fn check_arrays(c: &RawCsr, parts: Parts) -> Result {
    let entries = c.pattern.entries;
    if entries > 0 && (c.pattern.columns == Address::NULL || (parts.values() && c.values == Address::NULL)) {
        return Status::InvalidPointer.because(format!("C has {entries} entries, but its columns or values are null"));
    }
    Ok(())
}
