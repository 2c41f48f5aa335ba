//! Count and fill, for every formula.

use super::call::VALUED;
use super::inputs::{Inputs, Keep, inspect};
use super::{Address, Backend, Buffer, Call, Formula, Op, Operand, Parts, RawCsr, RawOffsets, RawPattern, Trust};
use super::{Prepared, Selection, galerkin};
use crate::{Error, IndexType, Result, ValueType};
use rowfold_core::backend::{Analysis, Counted, ProductFill, ProductPatterns, ProductTerms, SumFill, SumPatterns};

/// The size of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Its stored entries.
    pub entries: u64,
    /// The multiplications in op(A)·op(B), whatever the masks; 0 for a sum; both products' for a Galerkin product.
    pub products: u64,
    /// The bytes of its three arrays, with 64-bit offsets if it needs them.
    pub bytes: u64,
}

/// Which values the fills after a count will see. It matters only for operands that are transposed or unsorted,
/// for a selection, and for a Galerkin product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// Those that the operands have at the count, under the same scalars. This is the fastest way to one result.
    Once,
    /// Any. The count reads no values, and each fill arranges them anew without allocating.
    Refill,
}

/// What a count depends on besides the operands' patterns.
pub(super) type Kind = (Formula, IndexType, Option<ValueType>, Selection);

impl Call<'_> {
    /// The result's size, which may be more than its offsets could hold. Waits. Only a selection reads values.
    ///
    /// # Safety
    /// The operands' arrays have their stated lengths on their device, deserve the stated trust, and stay as they
    /// are until the queued work has run.
    pub unsafe fn size(&self) -> Result<Size> {
        let (rows, _) = self.shape()?;
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays.
        let (entries, products) = unsafe {
            let mut inputs = Inputs::new(self, self.keep_for(Parts::Columns))?;
            let Counted { entries, analysis, .. } = self.count_canonical(&mut inputs, None)?;
            let (backend, patterns) = (self.device().backend(), inputs.patterns(self));
            let products = match self.formula {
                Formula::Product => backend.count_multiplications(&patterns)?,
                Formula::Galerkin => galerkin::multiplications(backend, &analysis, &patterns)?,
                Formula::Sum => 0,
            };
            (entries, products)
        };
        let fits = entries <= self.index_type.max_entries(self.a.matrix.pattern.base);
        let index_type = if fits { self.index_type } else { self.index_type.max(IndexType::I64I32) };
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
        if self.selection.is_set() && reuse == Reuse::Refill {
            return Err(Error::Argument(
                "a product with a threshold or top-k cannot be planned, because its pattern depends on the values"
                    .into(),
            ));
        }
        let keep = if reuse == Reuse::Once { Keep::Values } else { Keep::Map };
        let (backend, mut early, mut verdict) = (self.device().backend(), None, None);
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays and the offsets. The early count
        // has no effect unless the operands are canonical as they stand.
        unsafe {
            let found = inspect(self, |batch| {
                let Some(guards) = backend.guards() else { return backend.inspect(batch) };
                let verdict: &Buffer = verdict.insert(guards.new_validation_flag()?);
                if !self.may_need_no_copies() {
                    return backend.inspect(batch);
                }
                let patterns = self.patterns(|_, operand| operand.matrix.pattern);
                guards.inspect_ahead_of(batch, verdict, &mut |backend| {
                    early = Some(self.count_patterns(backend, &patterns, Some(offsets))?);
                    Ok(())
                })
            })?;
            let mut inputs = Inputs::inspected(self, keep, found)?;
            let early = early.filter(|_| inputs.are_uncopied());
            let counted = if self.formula == Formula::Galerkin && reuse == Reuse::Once {
                let terms = self.terms(&mut inputs, Parts::Both)?;
                galerkin::count(self, &terms.patterns, Some(&terms), Some(offsets))?
            } else {
                early.map_or_else(|| self.count_canonical(&mut inputs, Some(offsets)), Ok)?
            };
            let (kind, base, device) = (self.kind(reuse), offsets.base, self.device().clone());
            Ok(Prepared { inputs, counted, kind, base, device, verdict })
        }
    }

    /// Whether the operands' own patterns can be counted, if they prove canonical.
    fn may_need_no_copies(&self) -> bool {
        let may_be_ready = |Operand { op, trust, matrix, .. }: Operand| {
            op == Op::Plain && trust != Trust::Valid && matrix.pattern.index_type == self.index_type
        };
        let is_one_count = !self.selection.is_set() && self.formula != Formula::Galerkin;
        is_one_count && self.operands().all(|(_, operand)| may_be_ready(*operand))
    }

    fn keep_for(&self, parts: Parts) -> Keep {
        if parts.values() || self.selection.is_set() { Keep::Values } else { Keep::Nothing }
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
        let backend = self.device().backend();
        // SAFETY: the shapes were just checked, and the caller vouches for the arrays. A product is filled
        // through offsets of its own, and C's are only compared with them.
        unsafe {
            let mut inputs = Inputs::new(self, self.keep_for(parts))?;
            if self.formula == Formula::Sum {
                return self.fill_canonical(backend, &mut inputs, None, c, parts);
            }
            let own = self.device().allocate_array(c.pattern.rows + 1, self.index_type.offset_bytes())?;
            let offsets = RawOffsets { address: own.address(), base: c.pattern.base };
            let counted = self.count_canonical(&mut inputs, Some(offsets))?;
            check_entries(c, &counted)?;
            let pattern = self.result_pattern(offsets, c.pattern.columns, c.pattern.entries);
            self.fill_canonical(backend, &mut inputs, Some(&counted.analysis), &RawCsr { pattern, ..*c }, parts)?;
            let found = backend.inspect(&[("C", c.pattern), ("C", pattern)])?;
            if found[0] == found[1] {
                return Ok(());
            }
        }
        Err(Error::Argument("C's offsets are not those of this product: an operand has changed since the count".into()))
    }

    /// A sum's count serves every value type, unless it holds values.
    pub(super) fn kind(&self, reuse: Reuse) -> Kind {
        let is_typed = self.formula != Formula::Sum || reuse == Reuse::Once;
        (self.formula, self.index_type, is_typed.then(|| self.value_type()), self.selection)
    }

    /// The pattern that `of` gives for each operand and its number.
    pub(super) fn patterns(&self, of: impl Fn(usize, &Operand) -> RawPattern) -> ProductPatterns {
        let [d, mask, exclude] = [2, 3, 4].map(|number| self.slots()[number].map(|operand| of(number, operand)));
        ProductPatterns { a: of(0, &self.a), b: of(1, &self.b), d, mask, exclude }
    }

    pub(super) fn budget_for(&self, patterns: &ProductPatterns) -> usize {
        self.budget.unwrap_or_else(|| patterns.default_budget(self.value_type()))
    }

    /// # Safety
    /// `inputs` were made from this call, and `offsets` has room for the result's.
    unsafe fn count_canonical(&self, inputs: &mut Inputs, offsets: Option<RawOffsets>) -> Result<Counted> {
        let (backend, patterns) = (self.device().backend(), inputs.patterns(self));
        // SAFETY: inputs are canonical, on the device, of the call's index type and of matching shapes.
        unsafe {
            if !self.selection.is_set() {
                return self.count_patterns(backend, &patterns, offsets);
            }
            let terms = self.terms(inputs, Parts::Both)?;
            backend.count_selected(&terms, self.selection, offsets, self.budget_for(&patterns))
        }
    }

    /// # Safety
    /// As for the back end's counts.
    unsafe fn count_patterns(
        &self,
        backend: &dyn Backend,
        patterns: &ProductPatterns,
        offsets: Option<RawOffsets>,
    ) -> Result<Counted> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.formula {
                Formula::Product => {
                    backend.count_product(patterns, self.value_type(), offsets, self.budget_for(patterns))
                }
                Formula::Sum => backend.count_sum(&SumPatterns { a: patterns.a, b: patterns.b }, offsets),
                Formula::Galerkin => galerkin::count(self, patterns, None, offsets),
            }
        }
    }

    /// What a fill of `parts` reads, with the values arranged if need be.
    ///
    /// # Safety
    /// `inputs` were made for patterns of this call's sizes, and its values are on the device.
    pub(super) unsafe fn terms(&self, inputs: &mut Inputs, parts: Parts) -> Result<ProductTerms> {
        let (mut patterns, mut values) = (inputs.patterns(self), [Address::NULL; VALUED]);
        if self.keep_for(parts) == Keep::Values {
            // SAFETY: passed on from the caller.
            values = unsafe { inputs.values(self) }?;
            self.check_values(&values)?;
        }
        if parts == Parts::Values && !self.selection.is_set() {
            (patterns.mask, patterns.exclude) = (None, None);
        }
        Ok(self.terms_of(patterns, values))
    }

    pub(super) fn terms_of(&self, patterns: ProductPatterns, values: [Address; VALUED]) -> ProductTerms {
        let ([a_values, b_values, d_values], Self { alpha, beta, semiring, .. }) = (values, *self);
        ProductTerms { patterns, value_type: self.value_type(), semiring, alpha, a_values, b_values, beta, d_values }
    }

    /// # Safety
    /// `inputs` and `analysis` were made for this call's patterns, and `c` passed [`Self::check_result`].
    pub(super) unsafe fn fill_canonical(
        &self,
        backend: &dyn Backend,
        inputs: &mut Inputs,
        analysis: Option<&Analysis>,
        c: &RawCsr,
        parts: Parts,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.fill_terms(backend, self.terms(inputs, parts)?, analysis, c, parts) }
    }

    /// # Safety
    /// As for the back end's fills. A product has an analysis.
    pub(super) unsafe fn fill_terms(
        &self,
        backend: &dyn Backend,
        terms: ProductTerms,
        analysis: Option<&Analysis>,
        &c: &RawCsr,
        parts: Parts,
    ) -> Result<()> {
        let fill = ProductFill { terms, c, parts };
        // SAFETY: passed on from the caller.
        unsafe {
            match (self.formula, analysis) {
                (Formula::Product, Some(analysis)) if self.selection.is_set() => backend.fill_selected(analysis, &fill),
                (Formula::Product, Some(analysis)) => backend.fill_product(analysis, &fill),
                (Formula::Galerkin, Some(analysis)) => galerkin::fill(backend, analysis, &fill),
                _ => {
                    let ProductTerms {
                        patterns: ProductPatterns { a, b, .. }, alpha, a_values, beta, b_values, ..
                    } = terms;
                    let patterns = SumPatterns { a, b };
                    backend.fill_sum(analysis, &SumFill { patterns, alpha, a_values, beta, b_values, c, parts })
                }
            }
        }
    }
}

pub(super) fn check_entries(c: &RawCsr, counted: &Counted) -> Result<()> {
    let (given, needed) = (c.pattern.entries, counted.entries);
    if given as u64 == needed {
        return Ok(());
    }
    Err(Error::Argument(format!("C has {given} entries, but the result has {needed}")))
}
