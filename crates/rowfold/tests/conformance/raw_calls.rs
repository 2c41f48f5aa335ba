//! The type-erased layer, used as a C or Python front end would use it.

use crate::support::{Array, message, targets};
use rowfold::raw::{Address, Call, Operand, Parts, Prepared, RawCsr, RawOffsets, RawPattern, Reuse, Scalar, Trust};
use rowfold::{Device, IndexBase, IndexType, Op, Result, ValueType};

/// A square matrix in arrays that the test owns and may rewrite.
struct Square {
    device: Device,
    offsets: Array<i32>,
    columns: Array<i32>,
    values: Array<f64>,
}

impl Square {
    fn new(device: &Device, offsets: &[i32], columns: &[i32], values: &[f64]) -> Self {
        let (offsets, columns) = (Array::new(device, offsets), Array::new(device, columns));
        Self { device: device.clone(), offsets, columns, values: Array::new(device, values) }
    }

    fn raw(&self) -> RawCsr {
        let (rows, entries) = (self.offsets.buffer.bytes() / 4 - 1, self.columns.buffer.bytes() / 4);
        let unless_empty = |address| if entries == 0 { Address::NULL } else { address };
        let (offsets, columns) = (self.offsets.buffer.address(), unless_empty(self.columns.buffer.address()));
        let (index_type, base) = (IndexType::I32, IndexBase::Zero);
        let pattern = RawPattern { rows, cols: rows, entries, index_type, base, offsets, columns };
        RawCsr { pattern, value_type: ValueType::F64, values: unless_empty(self.values.buffer.address()) }
    }

    fn operand(&self) -> Operand<'_> {
        Operand::unchecked(&self.device, self.raw())
    }

    fn without_values(&self) -> Operand<'_> {
        Operand::unchecked(&self.device, RawCsr { values: Address::NULL, ..self.raw() })
    }

    fn read(&self) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
        (self.offsets.read(), self.columns.read(), self.values.read())
    }
}

/// Counts a call on `Square`s, and makes room for the result.
fn count(call: &Call) -> Result<(Prepared, Square)> {
    let (device, offsets) = (call.device().clone(), Array::garbage(call.device(), call.shape()?.0 + 1));
    // SAFETY: a square's arrays have their stated lengths.
    let prepared =
        unsafe { call.count(RawOffsets { address: offsets.buffer.address(), base: IndexBase::Zero }, Reuse::Refill) }?;
    let (columns, values) = (Array::garbage(&device, prepared.entries()), Array::garbage(&device, prepared.entries()));
    Ok((prepared, Square { device, offsets, columns, values }))
}

/// Fills with the kept analysis if it still matches, and tells whether it did.
fn fill(prepared: &mut Prepared, call: &Call, c: &Square) -> Result<bool> {
    // SAFETY: a square's arrays have their stated lengths, and the analysis is used only if it matches.
    unsafe {
        let matches = prepared.matches(call)?;
        if matches { prepared.fill(call, &c.raw(), Parts::Both) } else { call.fill(&c.raw(), Parts::Both) }?;
        Ok(matches)
    }
}

fn run(call: &Call) -> Result<(Vec<i32>, Vec<i32>, Vec<f64>)> {
    let (mut prepared, c) = count(call)?;
    assert!(fill(&mut prepared, call, &c)?);
    Ok(c.read())
}

#[test]
fn malformed_arrays_are_blamed_on_their_operand() {
    for target in targets() {
        let good = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, 3.0]);
        let bad = Square::new(&target.device, &[0, 1, 2], &[1, 2], &[2.0, 3.0]);
        let fault = "row 1 stores column 2, but there are 2 columns, numbered from 0";
        assert_eq!(message(run(&Call::product(bad.operand(), bad.operand()))), format!("A: {fault}"));
        assert_eq!(message(run(&Call::sum(good.operand(), bad.operand()))), format!("B: {fault}"));
        let mut call = Call::product(good.operand(), good.operand());
        assert_eq!(run(&call).unwrap().2, [6.0, 6.0]);
        call.d = Some(bad.operand());
        assert_eq!(message(run(&call)), format!("D: {fault}"));
    }
}

#[test]
fn a_product_of_matrices_without_entries_needs_no_arrays() {
    for target in targets() {
        let a = Square::new(&target.device, &[0, 0, 0], &[], &[]);
        let transposed = Operand { op: Op::Transpose, ..a.operand() };
        assert_eq!(run(&Call::product(a.operand(), transposed)).unwrap(), (vec![0, 0, 0], vec![], vec![]));
    }
}

#[test]
fn a_count_needs_no_values_and_serves_equal_patterns_at_other_addresses() {
    for target in targets() {
        let unsorted = || Square::new(&target.device, &[0, 2, 3], &[1, 0, 1], &[2.0, 1.0, 3.0]);
        let (counted, later) = (unsorted(), unsorted());
        let (mut prepared, c) = count(&Call::product(counted.without_values(), counted.without_values())).unwrap();
        drop(counted);
        let valueless = Call::product(later.operand(), later.without_values());
        assert_eq!(message(fill(&mut prepared, &valueless, &c)), "B has 3 entries, but no values");
        assert!(fill(&mut prepared, &Call::product(later.operand(), later.operand()), &c).unwrap());
        assert_eq!(c.read(), (vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 8.0, 9.0]));
    }
}

#[test]
fn a_fill_is_right_for_its_own_arrays_when_the_analysis_is_stale() {
    for target in targets() {
        let i = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[1.0, 1.0]);
        let mut a = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[2.0, 3.0]);
        let (mut prepared, c) = count(&Call::product(a.operand(), i.operand())).unwrap();
        a.columns.write(&[1, 0]);
        assert!(!fill(&mut prepared, &Call::product(a.operand(), i.operand()), &c).unwrap());
        assert_eq!(c.read(), (vec![0, 1, 2], vec![1, 0], vec![2.0, 3.0]));

        a.offsets.write(&[0, 2, 2]);
        let refusal = message(fill(&mut prepared, &Call::product(a.operand(), i.operand()), &c));
        assert!(refusal.starts_with("C's offsets are not those of this product"), "{refusal}");

        let larger = Square::new(&target.device, &[0, 2, 3], &[0, 1, 1], &[1.0; 3]);
        let refusal = message(fill(&mut prepared, &Call::product(larger.operand(), i.operand()), &c));
        assert_eq!(refusal, "C has 2 entries, but the result has 3");
    }
}

#[test]
fn a_guarded_fill_never_uses_a_stale_count_and_waits_only_for_a_products_columns() {
    for target in targets() {
        let device = &target.device;
        let i = Square::new(device, &[0, 1, 2], &[0, 1], &[1.0, 1.0]);
        let mut a = Square::new(device, &[0, 1, 2], &[0, 1], &[2.0, 3.0]);
        let b = Square::new(device, &[0, 2, 4], &[0, 1, 0, 1], &[10.0; 4]);
        let (mut product, c) = count(&Call::product(a.operand(), i.operand())).unwrap();
        let (mut sum, e) = count(&Call::sum(a.operand(), b.operand())).unwrap();
        // SAFETY: a square's arrays have their stated lengths.
        let fill = |kept: &mut Prepared, call: Call, c: &Square, parts| unsafe {
            kept.fill_if_unchanged(&call, &c.raw(), parts)
        };
        let mut multiply = |a: &Square, parts| fill(&mut product, Call::product(a.operand(), i.operand()), &c, parts);
        assert!(multiply(&a, Parts::Columns).unwrap());
        #[cfg(feature = "gpu")]
        device.as_gpu().inspect(|gpu| gpu.reset_usage());
        assert!(multiply(&a, Parts::Values).unwrap());
        assert!(fill(&mut sum, Call::sum(a.operand(), b.operand()), &e, Parts::Both).unwrap());
        #[cfg(feature = "gpu")]
        device.as_gpu().inspect(|gpu| assert_eq!((gpu.usage().waits, gpu.usage().allocations), (0, 0)));
        assert_eq!((c.read().2, e.read().2), (vec![2.0, 3.0], vec![12.0, 10.0, 10.0, 13.0]));

        a.values.write(&[4.0, 5.0]);
        for columns in [[7, -1], [1, 0]] {
            a.columns.write(&columns);
            assert!(!multiply(&a, Parts::Both).unwrap_or(false));
            let queued = multiply(&a, Parts::Values).unwrap_or(false);
            assert_eq!(queued, !device.is_cpu());
            assert!(!queued || message(device.synchronize()).contains("had changed since the count"));
            assert_eq!(c.read(), (vec![0, 1, 2], vec![0, 1], vec![2.0, 3.0]));
        }
        if fill(&mut sum, Call::sum(a.operand(), b.operand()), &e, Parts::Both).unwrap() {
            assert_eq!(e.read().2, [10.0, 14.0, 15.0, 10.0]);
        }
        a.columns.write(&[0, 1]);
        assert!(multiply(&a, Parts::Values).unwrap());
        assert_eq!(c.read().2, [4.0, 5.0]);
    }
}

/// `formula` of the 1×1 matrices 2 and 5, with α = 0 and β = 3 in the device's memory and A's values missing.
fn with_scalars_on_the_device(device: &Device, formula: impl for<'a> Fn(Operand<'a>, Operand<'a>) -> Call<'a>) -> f64 {
    let [a, b] = [2.0, 5.0].map(|value| Square::new(device, &[0, 1], &[0], &[value]));
    let scalars = Array::new(device, &[0.0f64, 3.0]);
    let mut call = formula(a.without_values(), b.operand());
    (call.alpha, call.beta) = (Scalar::At(scalars.buffer.address()), Scalar::At(scalars.buffer.address().plus(8)));
    run(&call).unwrap().2[0]
}

#[test]
fn a_product_reads_scalars_on_the_device_and_no_values_under_a_zero_one() {
    for target in targets() {
        let value = with_scalars_on_the_device(&target.device, |a, d| {
            let mut call = Call::product(a, a);
            call.d = Some(d);
            call
        });
        assert_eq!(value, 15.0);
    }
}

#[test]
fn a_sum_reads_scalars_on_the_device_and_no_values_under_a_zero_one() {
    for target in targets() {
        let value = with_scalars_on_the_device(&target.device, |a, b| Call::sum(Operand { op: Op::Transpose, ..a }, b));
        assert_eq!(value, 15.0);
    }
}

#[test]
fn operands_of_different_index_types_are_widened() {
    for target in targets() {
        let a = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, 3.0]);
        let b = crate::support::identity(&target.device, 2).into_indices::<i64, i64>(IndexBase::One).unwrap();
        let mut call = Call::product(a.operand(), b.op(Op::Plain).raw());
        // SAFETY: the arrays have their stated lengths.
        let size = |call: &Call| unsafe { call.size() };
        assert_eq!(size(&call).unwrap().bytes, 3 * 8 + 2 * 16);
        call.index_type = IndexType::I32;
        assert_eq!(message(size(&call)), "B has 64-bit indices, but C has only 32-bit indices");
    }
}

#[test]
fn a_sum_fills_from_its_arguments_alone_and_reports_arrays_that_changed() {
    let changes: [([i32; 3], [i32; 3]); 5] = [
        ([0, 2, 3], [0, 1, 2]),
        ([0, 2, 3], [1, 0, 1]),
        ([0, 1, 3], [0, 0, 1]),
        ([0, 1 << 30, 3], [0, 1, 1]),
        ([-7, 2, 3], [0, 1, 1]),
    ];
    for target in targets() {
        let mut a = Square::new(&target.device, &[0, 2, 3], &[0, 1, 1], &[1.0, 2.0, 3.0]);
        let b = Square::new(&target.device, &[0, 1, 2], &[1, 1], &[10.0, 20.0]);
        let (_, c) = count(&Call::sum(a.operand(), b.operand())).unwrap();
        let fill = |a: &Square| {
            let [a, b] = [a, &b].map(|term| Operand { trust: Trust::Canonical, ..term.operand() });
            // SAFETY: the arrays have their stated lengths, which is all that this fill relies on.
            unsafe { Call::sum(a, b).fill(&c.raw(), Parts::Both) }.and_then(|()| target.device.synchronize())
        };
        fill(&a).unwrap();
        assert_eq!(c.read(), (vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 12.0, 23.0]));
        for (offsets, columns) in changes {
            a.offsets.write(&offsets);
            a.columns.write(&columns);
            let refusal = message(fill(&a));
            assert!(refusal.contains("row") || refusal.contains("first offset"), "{offsets:?} {columns:?}: {refusal}");
        }
    }
}
