//! C = α·A + β·B: csrgeam and csrgeam2.

use crate::arguments::{Array, Integer, Object};
use crate::call::{Offsets, PlacedCall};
use crate::descriptors::CsrArguments;
use crate::handle::Handle;
use crate::saved::SavedAnalysis;
use crate::status::Result;
use crate::terms::Terms;
use rowfold::ValueType;
use rowfold::raw::{Address, Formula, Parts, RawPattern};
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A fill that is more counts than this behind its own finds its size by waiting.
const MOST_RECORDS: usize = 64;

/// A count of canonical operands on a GPU. A fill is not told C's entries, and with this it need not wait for them.
struct Record {
    operands: [RawPattern; 2],
    c_offsets: Address,
    entries: usize,
}

/// The last count into each array of offsets, on any handle, newest first.
fn records() -> MutexGuard<'static, VecDeque<Record>> {
    static RECORDS: Mutex<VecDeque<Record>> = Mutex::new(VecDeque::new());
    RECORDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Sum {
    pub handle: Object<Handle>,
    pub m: Integer,
    pub n: Integer,
    pub a: CsrArguments,
    pub b: CsrArguments,
    pub c: CsrArguments,
}

impl Sum {
    pub fn count(&self, count: Array) -> Result {
        let (settings, (shape, is_empty)) = (self.handle.settings()?, self.check()?);
        count.require()?;
        // The analysis of a sum serves every type.
        let (terms, c) = if is_empty {
            let mut c = self.c.raw((0, 0), ValueType::F32)?;
            c.pattern.rows = shape.0;
            // Entries in a shape without places make no sense, and the vendors then leave the offsets alone.
            if self.a.claims_entries() || self.b.claims_entries() {
                c.pattern.offsets = Address::NULL;
            }
            (Terms::Nothing, c)
        } else {
            let c = self.c.raw(shape, ValueType::F32)?;
            (Terms::sum(self.a.raw(shape, c.value_type)?, self.b.raw(shape, c.value_type)?), c)
        };
        let (call, count) = PlacedCall::counting(&settings, terms, c, Offsets::Callers, count)?;
        let (slot, c_offsets) = (&mut self.handle.get_mut()?.saved, c.pattern.offsets);
        records().retain(|record| record.c_offsets != c_offsets);
        let entries = call.count(slot)?;
        if let Terms::Formula(Formula::Sum(sum)) = terms
            && !call.device.is_cpu()
            && slot.as_ref().is_some_and(SavedAnalysis::operands_were_canonical)
        {
            let mut records = records();
            let operands = [sum.a, sum.b].map(|term| term.matrix.matrix.pattern);
            records.push_front(Record { operands, c_offsets, entries });
            records.truncate(MOST_RECORDS);
        }
        count.set(&call.device, entries as u64)
    }

    pub fn fill(&self, value_type: ValueType, scalars: [Array; 2]) -> Result {
        let settings = self.handle.settings()?;
        scalars.iter().try_for_each(|scalar| scalar.require().map(drop))?;
        let (shape, false) = self.check()? else { return Ok(()) };
        let [a, b, c] = [self.a, self.b, self.c].map(|matrix| matrix.raw(shape, value_type));
        let (a, b, mut c) = (a?, b?, c?);
        let is_this =
            |record: &&Record| (record.operands, record.c_offsets) == ([a.pattern, b.pattern], c.pattern.offsets);
        let recorded = records().iter().find(is_this).map(|record| record.entries);
        c.pattern.entries = recorded.unwrap_or(0);
        let call =
            PlacedCall::filling(&settings, Terms::sum(a, b), scalars.map(Some), c, recorded.is_some(), Parts::Both)?;
        // A graph outlives the handle's analysis, and so does without it.
        let slot = if call.device.is_capturing()? { &mut None } else { &mut self.handle.get_mut()?.saved };
        if recorded.is_some() { call.fill_assuming_sorted(slot, Parts::Both) } else { call.fill(slot, Parts::Both) }?;
        SavedAnalysis::release_if_for(slot, &call.device, c.pattern.offsets);
        Ok(())
    }

    /// Checks the descriptors and sizes, and gives the shape and whether there is nothing to add.
    fn check(&self) -> Result<((usize, usize), bool)> {
        let matrices = [self.a, self.b, self.c];
        matrices.iter().try_for_each(|matrix| matrix.descr.get().map(drop))?;
        matrices.iter().try_for_each(CsrArguments::check_general)?;
        let (rows, cols, entries) = (self.m.size()?, self.n.size()?, self.a.len()? + self.b.len()?);
        Ok(((rows, cols), rows == 0 || cols == 0 || entries == 0))
    }
}
