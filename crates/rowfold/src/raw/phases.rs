//! Count and fill, for every formula.

use super::inputs::{Inputs, Keep};
use super::{Address, Call, Formula, Parts, RawCsr, RawOffsets};
use crate::{Error, IndexBase, IndexType, Result, ValueType};
use rowfold_core::backend::{Analysis, Counted, ProductFill, ProductPatterns, SumFill, SumPatterns};

/// The size of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Its stored entries.
    pub entries: u64,
    /// The multiplications in op(A)·op(B); 0 for a sum.
    pub products: u64,
    /// The bytes of its three arrays, with 64-bit offsets if it needs them.
    pub bytes: u64,
}

/// Which values the fills after a count will see. It matters only for operands that are transposed or unsorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// Those that the operands have at the count, under the same scalars. This is the fastest way to one result.
    Once,
    /// Any. The count reads no values, and each fill arranges them anew without allocating.
    Refill,
}

/// What a count leaves for the fills that follow it.
///
/// Its memory is freed in the order of the queue that counted. To fill on another queue of the same card, order
/// the two queues yourself: before the fill, and again before this is dropped.
#[derive(Debug)]
pub struct Prepared {
    inputs: Inputs,
    counted: Counted,
    kind: (Formula, IndexType, Option<ValueType>),
    base: IndexBase,
    device: crate::Device,
}

impl Call<'_> {
    /// The result's size, which may be more than its offsets could hold. Reads no values, and waits.
    ///
    /// # Safety
    /// The operands' arrays have their stated lengths on their device, deserve the stated trust, and stay as they
    /// are until the queued work has run.
    pub unsafe fn size(&self) -> Result<Size> {
        let (rows, _) = self.shape()?;
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays.
        let (entries, products) = unsafe {
            let inputs = Inputs::new(self, Keep::Nothing)?;
            let entries = self.count_canonical(&inputs, None)?.entries;
            let products = match self.formula {
                Formula::Product => self.device().backend().count_multiplications(&self.patterns(&inputs))?,
                Formula::Sum => 0,
            };
            (entries, products)
        };
        let fits = entries <= self.index_type.max_entries(self.a.matrix.pattern.base);
        let index_type = if fits { self.index_type } else { self.index_type.max(IndexType::Mixed) };
        let entry_bytes = (index_type.column_bytes() + self.value_type().bytes()) as u64;
        let offset_bytes = (rows as u64 + 1) * index_type.offset_bytes() as u64;
        Ok(Size { entries, products, bytes: entries.saturating_mul(entry_bytes).saturating_add(offset_bytes) })
    }

    /// Counts the result's entries, writes its offsets, and waits.
    ///
    /// # Safety
    /// As for [`Self::size`]. `offsets` has room for one more than the result's rows, of [`Self::index_type`].
    pub unsafe fn count(&self, offsets: RawOffsets, reuse: Reuse) -> Result<Prepared> {
        self.shape()?;
        let keep = if reuse == Reuse::Once { Keep::Values } else { Keep::Map };
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays.
        let inputs = unsafe { Inputs::new(self, keep) }?;
        // SAFETY: the inputs are this call's, and the caller vouches for the offsets.
        let counted = unsafe { self.count_canonical(&inputs, Some(offsets)) }?;
        Ok(Prepared { inputs, counted, kind: self.kind(reuse), base: offsets.base, device: self.device().clone() })
    }

    /// Writes `parts` of a result whose offsets are in place, with nothing kept from their count.
    ///
    /// A product counts again, checks C's offsets, and so waits. A sum of plain [canonical](super::Trust::Canonical)
    /// operands of the result's index type neither waits nor allocates, and stays in bounds even if they do not
    /// deserve that trust.
    ///
    /// # Safety
    /// As for [`Self::size`]. C's arrays have their stated lengths, and those that are written overlap no others.
    pub unsafe fn fill(&self, c: &RawCsr, parts: Parts) -> Result<()> {
        self.check_result(c, parts)?;
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays. A product is filled
        // through offsets of its own, and C's are only compared with them.
        unsafe {
            let mut inputs = Inputs::new(self, if parts.values() { Keep::Values } else { Keep::Nothing })?;
            if self.formula == Formula::Sum {
                return self.fill_canonical(&mut inputs, None, c, parts);
            }
            let own = self.device().allocate_array(c.pattern.rows + 1, self.index_type.offset_bytes())?;
            let offsets = RawOffsets { address: own.address(), base: c.pattern.base };
            let counted = self.count_canonical(&inputs, Some(offsets))?;
            check_entries(c, &counted)?;
            let pattern = self.result_pattern(offsets, c.pattern.columns, c.pattern.entries);
            self.fill_canonical(&mut inputs, Some(&counted.analysis), &RawCsr { pattern, ..*c }, parts)?;
            let found = self.device().backend().inspect(&[("C", c.pattern), ("C", pattern)])?;
            if found[0] == found[1] {
                return Ok(());
            }
        }
        Err(Error::Argument("C's offsets are not those of this product: an operand has changed since the count".into()))
    }

    /// What a count depends on besides the operands' patterns. A sum's count serves every value type, unless it
    /// holds values.
    fn kind(&self, reuse: Reuse) -> (Formula, IndexType, Option<ValueType>) {
        let is_typed = self.formula == Formula::Product || reuse == Reuse::Once;
        (self.formula, self.index_type, is_typed.then(|| self.value_type()))
    }

    fn patterns(&self, inputs: &Inputs) -> ProductPatterns {
        let d = self.d.as_ref().map(|d| inputs.pattern(2, d));
        ProductPatterns { a: inputs.pattern(0, &self.a), b: inputs.pattern(1, &self.b), d }
    }

    fn budget_for(&self, patterns: &ProductPatterns) -> usize {
        self.budget.unwrap_or_else(|| patterns.default_budget(self.value_type()))
    }

    /// # Safety
    /// `inputs` were made from this call, and `offsets` has room for the result's.
    unsafe fn count_canonical(&self, inputs: &Inputs, offsets: Option<RawOffsets>) -> Result<Counted> {
        let patterns @ ProductPatterns { a, b, .. } = self.patterns(inputs);
        // SAFETY: inputs are canonical, on the device, of the call's index type and of matching shapes.
        unsafe {
            match self.formula {
                Formula::Product => {
                    let budget = self.budget_for(&patterns);
                    self.device().backend().count_product(&patterns, self.value_type(), offsets, budget)
                }
                Formula::Sum => self.device().backend().count_sum(&SumPatterns { a, b }, offsets),
            }
        }
    }

    /// # Safety
    /// `inputs` and `analysis` were made for this call's patterns, and `c` passed [`Self::check_result`].
    unsafe fn fill_canonical(
        &self,
        inputs: &mut Inputs,
        analysis: Option<&Analysis>,
        c: &RawCsr,
        parts: Parts,
    ) -> Result<()> {
        let mut values = [Address::NULL; 3];
        if parts.values() {
            // SAFETY: passed on from the caller.
            values = unsafe { inputs.values(self) }?;
            self.check_values(&values)?;
        }
        let ([a_values, b_values, d_values], Self { alpha, beta, .. }, c) = (values, *self, *c);
        let patterns @ ProductPatterns { a, b, .. } = self.patterns(inputs);
        // SAFETY: passed on from the caller.
        unsafe {
            if let (Formula::Product, Some(analysis)) = (self.formula, analysis) {
                let fill = ProductFill { patterns, alpha, a_values, b_values, beta, d_values, c, parts };
                self.device().backend().fill_product(analysis, &fill)
            } else {
                let fill = SumFill { patterns: SumPatterns { a, b }, alpha, a_values, beta, b_values, c, parts };
                self.device().backend().fill_sum(analysis, &fill)
            }
        }
    }
}

impl Prepared {
    /// The result's entries.
    pub fn entries(&self) -> usize {
        self.counted.entries as usize
    }

    /// The most scratch memory that the count or a fill holds at one time, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.counted.scratch_bytes
    }

    /// Whether every operand was plain, canonical and of the result's index type, so that none was copied.
    pub fn operands_were_canonical(&self) -> bool {
        self.inputs.are_uncopied()
    }

    /// Whether this count serves `call`: the same formula, card, types and sizes, and for each operand that was
    /// counted unchecked, the same fingerprint. Taking fingerprints waits. Malformed arrays never match, and may give
    /// their error.
    ///
    /// # Safety
    /// The operands' arrays have their stated lengths on their device.
    pub unsafe fn matches(&self, call: &Call) -> Result<bool> {
        call.shape()?;
        // SAFETY: passed on from the caller.
        Ok(self.check_call(call).is_ok() && unsafe { self.inputs.fingerprints_match(call) }?)
    }

    /// Writes `parts` of the result. Never waits, and a fill of values alone never allocates.
    ///
    /// # Safety
    /// The operands' index arrays hold what they held at the count, at any addresses; [`Self::matches`] can tell.
    /// C has the offsets that the count wrote, and for [`Parts::Values`] the columns that a fill wrote. All arrays
    /// stay valid until the queued work has run, and those that are written overlap no others.
    pub unsafe fn fill(&mut self, call: &Call, c: &RawCsr, parts: Parts) -> Result<()> {
        self.check_fill(call, c, parts)?;
        // SAFETY: all that can be checked just was, and the caller vouches for what the arrays hold.
        unsafe { call.fill_canonical(&mut self.inputs, Some(&self.counted.analysis), c, parts) }
    }

    /// Spends time now, and scratch within the call's budget, to speed up later fills of [`Parts::Values`].
    /// Other parts may be refused afterwards, and any part after an error. Reads no values, and may wait.
    ///
    /// # Safety
    /// As for a [`Self::fill`] of [`Parts::Values`]. Nothing else uses C's offsets, which may be written again.
    pub unsafe fn plan_refills(&mut self, call: &Call, c: &RawCsr) -> Result<()> {
        self.check_fill(call, c, Parts::Columns)?;
        if call.formula == Formula::Sum {
            return Ok(());
        }
        let patterns = call.patterns(&self.inputs);
        // SAFETY: all that can be checked just was, and the caller vouches for what the arrays hold.
        unsafe {
            call.device().backend().plan_refills(&mut self.counted, &patterns, &c.pattern, call.budget_for(&patterns))
        }
    }

    fn check_fill(&self, call: &Call, c: &RawCsr, parts: Parts) -> Result<()> {
        self.check_call(call)?;
        call.check_result(c, parts)?;
        check_entries(c, &self.counted)?;
        if c.pattern.base != self.base {
            let (now, then) = (c.pattern.base.get(), self.base.get());
            return Err(Error::Argument(format!("C has index base {now}, but was counted with base {then}")));
        }
        Ok(())
    }

    /// Checks all that can be compared with the counted call without reading an array.
    fn check_call(&self, call: &Call) -> Result<()> {
        let kind = call.kind(if self.kind.2.is_some() { Reuse::Once } else { Reuse::Refill });
        if kind != self.kind {
            return Err(Error::Argument(format!("the call is {kind:?}, but the count was for {:?}", self.kind)));
        }
        if !self.device.shares_memory_with(call.device()) {
            let (now, then) = (call.device(), &self.device);
            return Err(Error::Argument(format!("the operands are on {now}, but were counted on {then}")));
        }
        self.inputs.check_alike(call)
    }
}

fn check_entries(c: &RawCsr, counted: &Counted) -> Result<()> {
    let (given, needed) = (c.pattern.entries, counted.entries);
    if given as u64 == needed {
        return Ok(());
    }
    Err(Error::Argument(format!("C has {given} entries, but the result has {needed}")))
}
