//! R·(A·P), as two of a back end's products. A, P and R take the places of A, B and D, and are canonical.

use super::{Address, Backend, Buffer, Call, IndexArray, Parts, RawCsr, RawOffsets, RawPattern, convert_indices};
use crate::{Error, IndexBase, IndexType, Result};
use rowfold_core::backend::{Analysis, Counted, ProductFill, ProductPatterns, ProductTerms};

/// The analysis of a Galerkin product.
struct Steps {
    /// The count of A·P, unless its values are already computed for good.
    inner: Option<Counted>,
    /// The count of R·(A·P).
    outer: Counted,
    ap: RawCsr,
    /// The offsets of A, P, R and C with 64 bits, if A·P needs them and the call has only 32.
    wide_offsets: Option<[Address; 4]>,
    /// The memory of A·P and of those offsets.
    arrays: Vec<Buffer>,
}

/// The patterns of A, P and R.
fn factors(patterns: &ProductPatterns) -> [RawPattern; 3] {
    [patterns.a, patterns.b, patterns.d.expect("`Call::shape` refuses a Galerkin product without R")]
}

fn with_wide_offsets(pattern: RawPattern, offsets: Address) -> RawPattern {
    RawPattern { index_type: IndexType::I64I32, offsets, ..pattern }
}

/// The terms of A·P.
fn inner_terms(terms: &ProductTerms, a: RawPattern, p: RawPattern) -> ProductTerms {
    ProductTerms { patterns: ProductPatterns::of(a, p), d_values: Address::NULL, ..*terms }
}

/// Counts the result. With `terms`, A·P is computed whole, and later fills never look at A and P again.
///
/// # Safety
/// As for a back end's count of a product. The patterns and the terms are the call's.
pub(super) unsafe fn count(
    call: &Call,
    patterns: &ProductPatterns,
    terms: Option<&ProductTerms>,
    offsets: Option<RawOffsets>,
) -> Result<Counted> {
    // SAFETY: passed on from the caller.
    unsafe {
        let counted = match count_as_given(call, factors(patterns), terms, offsets) {
            Err(Failure::Inner(Error::Overflow { .. })) if call.index_type == IndexType::I32 => {
                count_widened(call, factors(patterns), terms, offsets)
            }
            steps => steps.map(Steps::into_counted),
        };
        match counted {
            // The second product may need still more, which is known only once the first is counted.
            Err(Failure::Inner(Error::Budget { budget, minimum })) if minimum > budget => {
                match count(&Call { budget: Some(minimum), ..*call }, patterns, terms, offsets) {
                    Err(Error::Budget { minimum, .. }) => Err(Error::Budget { budget, minimum }),
                    outcome => outcome.and(Err(Error::Budget { budget, minimum })),
                }
            }
            counted => counted.map_err(|(Failure::Inner(error) | Failure::Other(error))| error),
        }
    }
}

/// Tells an error in the count of A·P from any other, since the caller knows only of the whole.
#[derive(Debug)]
enum Failure {
    Inner(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// # Safety
/// As for [`count`], with factors and offsets of any one index type.
unsafe fn count_as_given(
    call: &Call,
    [a, p, r]: [RawPattern; 3],
    terms: Option<&ProductTerms>,
    offsets: Option<RawOffsets>,
) -> Result<Steps, Failure> {
    let (device, value_type, index_type) = (call.device(), call.value_type(), a.index_type);
    let (backend, base) = (device.backend(), IndexBase::Zero);
    // SAFETY: the caller vouches for the factors and the offsets. The arrays of A·P are new and have the counted size,
    // and once filled they are canonical.
    unsafe {
        let count = |left, right, offsets| {
            let patterns = ProductPatterns::of(left, right);
            backend.count_product(&patterns, value_type, offsets, call.budget_for(&patterns))
        };
        let ap_offsets = device.allocate_array(a.rows + 1, index_type.offset_bytes())?;
        let inner = count(a, p, Some(RawOffsets { address: ap_offsets.address(), base })).map_err(Failure::Inner)?;
        let entries = inner.entries as usize;
        let columns = device.allocate_array(entries, index_type.column_bytes())?;
        // Without offsets no fill can follow.
        let values = device.allocate_array(if offsets.is_some() { entries } else { 0 }, value_type.bytes())?;
        let pattern =
            RawPattern { cols: p.cols, entries, base, offsets: ap_offsets.address(), columns: columns.address(), ..a };
        let ap = RawCsr { pattern, value_type, values: values.address() };
        let fill = match terms {
            Some(terms) => ProductFill { terms: inner_terms(terms, a, p), c: ap, parts: Parts::Both },
            None => {
                let terms = call.terms_of(ProductPatterns::of(a, p), [Address::NULL; 3]);
                ProductFill { terms, c: RawCsr { values: Address::NULL, ..ap }, parts: Parts::Columns }
            }
        };
        backend.fill_product(&inner.analysis, &fill)?;
        let inner = terms.is_none().then_some(inner);
        let outer = count(r, pattern, offsets)?;
        Ok(Steps { inner, outer, ap, wide_offsets: None, arrays: vec![ap_offsets, columns, values] })
    }
}

/// Counts with 64-bit offsets throughout, and then narrows the result's. Columns keep their width, and so their arrays.
///
/// # Safety
/// As for [`count`], with 32-bit indices.
unsafe fn count_widened(
    call: &Call,
    mut factors: [RawPattern; 3],
    terms: Option<&ProductTerms>,
    offsets: Option<RawOffsets>,
) -> Result<Counted, Failure> {
    let (device, rows, mut arrays) = (call.device(), factors[2].rows, Vec::new());
    let own = device.allocate_array(rows + 1, size_of::<i64>())?;
    // SAFETY: widening keeps a pattern canonical. Both arrays of offsets have room, and the count fits the narrow one.
    unsafe {
        for factor in &mut factors {
            let (wide, buffers) = convert_indices(device, factor, (IndexType::I64I32, factor.base), false)?;
            *factor = wide;
            arrays.extend(buffers);
        }
        let place = offsets.map(|offsets| RawOffsets { address: own.address(), ..offsets });
        let mut steps = count_as_given(call, factors, terms, place)?;
        if let Some(RawOffsets { address, base }) = offsets {
            IndexType::I32.check_entries(base, steps.outer.entries)?;
            let from = IndexArray { address: own.address(), width: size_of::<i64>() };
            device.backend().convert_indices(IndexArray { address, width: size_of::<i32>() }, from, rows + 1, 0)?;
        }
        steps.wide_offsets = Some([factors[0].offsets, factors[1].offsets, factors[2].offsets, own.address()]);
        steps.arrays.extend(arrays.into_iter().chain([own]));
        Ok(steps.into_counted())
    }
}

const FOREIGN: &str = "the analysis of a Galerkin product comes from its count";

impl Steps {
    fn of(analysis: &Analysis) -> &Self {
        analysis.downcast_ref().expect(FOREIGN)
    }

    fn scratch_bytes(&self) -> usize {
        self.inner.as_ref().map_or(0, |inner| inner.scratch_bytes) + self.outer.scratch_bytes
    }

    fn into_counted(self) -> Counted {
        Counted { entries: self.outer.entries, scratch_bytes: self.scratch_bytes(), analysis: Box::new(self) }
    }

    /// The patterns of A, P and R, as they were counted.
    fn factors(&self, patterns: &ProductPatterns) -> [RawPattern; 3] {
        let given = factors(patterns);
        self.wide_offsets.map_or(given, |offsets| std::array::from_fn(|at| with_wide_offsets(given[at], offsets[at])))
    }

    /// Likewise C's.
    fn result(&self, c: RawPattern) -> RawPattern {
        self.wide_offsets.map_or(c, |[.., offsets]| with_wide_offsets(c, offsets))
    }
}

/// # Safety
/// As for a back end's fill of a product, with an analysis from [`count`] that no other fill is using.
pub(super) unsafe fn fill(backend: &dyn Backend, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
    let (steps, &ProductFill { terms, c, parts }) = (Steps::of(analysis), fill);
    let [a, p, r] = steps.factors(&terms.patterns);
    let outer = ProductTerms {
        a_values: terms.d_values,
        b_values: steps.ap.values,
        ..inner_terms(&terms, r, steps.ap.pattern)
    };
    // SAFETY: each analysis goes with its patterns, and A·P has had its columns since the count.
    unsafe {
        if let Some(inner) = steps.inner.as_ref().filter(|_| parts.values()) {
            let fill = ProductFill { terms: inner_terms(&terms, a, p), c: steps.ap, parts: Parts::Values };
            backend.fill_product(&inner.analysis, &fill)?;
        }
        let c = RawCsr { pattern: steps.result(c.pattern), ..c };
        backend.fill_product(&steps.outer.analysis, &ProductFill { terms: outer, c, parts })
    }
}

/// # Safety
/// As for a back end's `plan_refills`, with a count from [`count`].
pub(super) unsafe fn plan_refills(
    call: &Call,
    counted: &mut Counted,
    patterns: &ProductPatterns,
    c: &RawPattern,
) -> Result<()> {
    let steps: &mut Steps = counted.analysis.downcast_mut().expect(FOREIGN);
    let ([a, p, r], ap, c) = (steps.factors(patterns), steps.ap.pattern, steps.result(*c));
    for (step, left, right, result) in [(steps.inner.as_mut(), a, p, ap), (Some(&mut steps.outer), r, ap, c)] {
        let (Some(step), patterns) = (step, ProductPatterns::of(left, right)) else { continue };
        // SAFETY: each count goes with its patterns, and both results have their columns.
        unsafe { call.device().backend().plan_refills(step, &patterns, &result, call.budget_for(&patterns)) }?;
    }
    counted.scratch_bytes = steps.scratch_bytes();
    Ok(())
}

/// The multiplications of both products.
///
/// # Safety
/// The analysis came from a [`count`] of these patterns.
pub(super) unsafe fn multiplications(
    backend: &dyn Backend,
    analysis: &Analysis,
    patterns: &ProductPatterns,
) -> Result<u64> {
    let steps = Steps::of(analysis);
    let [a, p, r] = steps.factors(patterns);
    // SAFETY: the factors are canonical, and so is A·P.
    let count = |left, right| unsafe { backend.count_multiplications(&ProductPatterns::of(left, right)) };
    Ok(count(a, p)? + count(r, steps.ap.pattern)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Csr, galerkin};

    /// The real cause, an A·P of more than 2³¹ entries, is among the tests that need a card.
    #[test]
    fn a_widened_count_gives_the_narrow_result() {
        let matrix = |shape, rows: &[i32], columns: &[i32], values: &[f64]| {
            Csr::<f64>::from_triplets(shape, rows, columns, values).unwrap()
        };
        let a = matrix((3, 3), &[0, 0, 1, 2, 2], &[0, 2, 1, 0, 2], &[1.0, 2.0, 3.0, 4.0, 5.0]);
        let p = matrix((3, 2), &[0, 1, 2], &[0, 0, 1], &[1.0, 2.0, 3.0]);
        let r = p.t().to_csr().unwrap();
        let call = galerkin(&a, &p).restrict(&r).raw();
        let factors = [&a, &p, &r].map(|matrix| matrix.raw().pattern);
        let patterns = ProductPatterns { d: Some(factors[2]), ..ProductPatterns::of(factors[0], factors[1]) };
        let terms = call.terms_of(patterns, [&a, &p, &r].map(|matrix| matrix.raw().values));
        for known in [None, Some(&terms)] {
            let (mut offsets, mut columns, mut values) = ([0; 3], [0; 4], [0.0; 4]);
            let place = RawOffsets { address: Address::of(offsets.as_mut_ptr()), base: IndexBase::One };
            let pattern = call.result_pattern(place, Address::of(columns.as_mut_ptr()), 4);
            let c = RawCsr { pattern, value_type: call.value_type(), values: Address::of(values.as_mut_ptr()) };
            // SAFETY: the factors are canonical, and the result's arrays have room for its four entries.
            unsafe {
                let counted = count_widened(&call, factors, known, Some(place)).unwrap();
                assert_eq!(counted.entries, 4);
                let whole = ProductFill { terms, c, parts: Parts::Both };
                fill(call.device().backend(), &counted.analysis, &whole).unwrap();
            }
            assert_eq!((offsets, columns, values), ([1, 3, 5], [1, 2, 1, 2], [13.0, 6.0, 12.0, 45.0]));
        }
    }
}
