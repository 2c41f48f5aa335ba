//! C = α·A + β·B: csrgeam and csrgeam2.

use crate::arguments::{Array, Integer, Object};
use crate::descriptors::Loose;
use crate::formula::{Job, Offsets, Terms};
use crate::handle::Handle;
use crate::kept::Kept;
use crate::status::Result;
use rowfold::ValueType;
use rowfold::raw::{Address, Parts, RawPattern};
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
    pub a: Loose,
    pub b: Loose,
    pub c: Loose,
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
            (Terms::Sum(self.a.raw(shape, c.value_type)?, self.b.raw(shape, c.value_type)?), c)
        };
        let (job, count) = Job::counting(&settings, terms, c, Offsets::Callers, count)?;
        let (slot, c_offsets) = (&mut self.handle.get_mut()?.kept, c.pattern.offsets);
        records().retain(|record| record.c_offsets != c_offsets);
        let entries = job.count(slot)?;
        if let Terms::Sum(a, b) = terms
            && !job.device.is_cpu()
            && slot.as_ref().is_some_and(Kept::operands_were_canonical)
        {
            let mut records = records();
            records.push_front(Record { operands: [a.pattern, b.pattern], c_offsets, entries });
            records.truncate(MOST_RECORDS);
        }
        count.set(&job.device, entries as u64)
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
        let job = Job::filling(&settings, Terms::Sum(a, b), scalars.map(Some), c, recorded.is_some(), Parts::Both)?;
        let slot = &mut self.handle.get_mut()?.kept;
        if recorded.is_some() { job.fill_believing(slot, Parts::Both) } else { job.fill(slot, Parts::Both) }?;
        Kept::release_if_for(slot, &job.device, c.pattern.offsets);
        Ok(())
    }

    /// Checks the descriptors and sizes, and gives the shape and whether there is nothing to add.
    fn check(&self) -> Result<((usize, usize), bool)> {
        let matrices = [self.a, self.b, self.c];
        matrices.iter().try_for_each(|matrix| matrix.descr.get().map(drop))?;
        matrices.iter().try_for_each(Loose::check_general)?;
        let (rows, cols, entries) = (self.m.size()?, self.n.size()?, self.a.len()? + self.b.len()?);
        Ok(((rows, cols), rows == 0 || cols == 0 || entries == 0))
    }
}
