//! The type-erased layer, used as a C or Python front end would use it.

use crate::support::{Array, message, targets};
use rowfold::raw::{self, Address, Analysis, AnyOperation, AnyPlan, AnyView, ArrayRef, DataType, Formula, Indexing};
use rowfold::raw::{Parts, Product, RawCsr, RawPattern, Scalar, Scaled, Sum, Target};
use rowfold::{Device, IndexBase, IndexType, Op, Result, Semiring, ValueType};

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

    fn view(&self) -> AnyView<'_> {
        // SAFETY: the arrays have their stated lengths, and are rewritten only through a mutable borrow.
        unsafe { AnyView::from_raw(&self.device, self.raw()) }
    }

    fn without_values(&self) -> AnyView<'_> {
        self.view().without_values(ValueType::F64)
    }

    fn target(&self, parts: Parts) -> Target<'_> {
        // SAFETY: the arrays have their stated lengths, and only the fill uses them meanwhile.
        unsafe { Target::from_raw(&self.device, &self.raw(), parts) }
    }

    fn read(&self) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
        (self.offsets.read(), self.columns.read(), self.values.read())
    }
}

fn product<'a>(a: AnyView<'a>, b: AnyView<'a>) -> AnyOperation<'a> {
    AnyOperation::new(Product::new(a, b)).unwrap()
}

fn sum<'a>(a: AnyView<'a>, b: AnyView<'a>) -> AnyOperation<'a> {
    AnyOperation::new(Sum::new(a, b)).unwrap()
}

/// Counts an operation on `Square`s, and makes room for the result.
fn count(operation: &AnyOperation) -> Result<(Analysis, Square)> {
    let (device, len) = (operation.device().clone(), operation.shape().0 + 1);
    let offsets = Array::garbage(&device, len);
    // SAFETY: the offsets have this length, and outlive every use of the analysis.
    let analysis =
        operation.count(unsafe { raw::Array::from_raw(&device, offsets.buffer.address(), len, DataType::I32) })?;
    let (columns, values) = (Array::garbage(&device, analysis.entries()), Array::garbage(&device, analysis.entries()));
    Ok((analysis, Square { device, offsets, columns, values }))
}

/// Fills with the kept analysis if it still matches, and tells whether it did.
fn fill(analysis: &mut Analysis, operation: &AnyOperation, c: &Square) -> Result<bool> {
    let matches = analysis.fill_after_comparing(operation, &mut c.target(Parts::Both))?;
    if !matches {
        operation.fill_without_analysis(c.view().offsets(), &mut c.target(Parts::Both))?;
    }
    Ok(matches)
}

fn run(operation: &AnyOperation) -> Result<(Vec<i32>, Vec<i32>, Vec<f64>)> {
    let (mut analysis, c) = count(operation)?;
    assert!(fill(&mut analysis, operation, &c)?);
    Ok(c.read())
}

#[test]
fn malformed_arrays_are_blamed_on_their_operand() {
    for target in targets() {
        let good = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, 3.0]);
        let bad = Square::new(&target.device, &[0, 1, 2], &[1, 2], &[2.0, 3.0]);
        let fault = "row 1 stores column 2, but there are 2 columns, numbered from 0";
        assert_eq!(message(run(&product(bad.view(), bad.view()))), format!("A: {fault}"));
        assert_eq!(message(run(&sum(good.view(), bad.view()))), format!("B: {fault}"));
        assert_eq!(run(&product(good.view(), good.view())).unwrap().2, [6.0, 6.0]);
        let addend = Some(Scaled { scalar: Scalar::ONE, matrix: bad.view() });
        let operation = AnyOperation::new(Product { addend, ..Product::new(good.view(), good.view()) }).unwrap();
        assert_eq!(message(run(&operation)), format!("D: {fault}"));
    }
}

#[test]
fn a_product_of_matrices_without_entries_needs_no_arrays() {
    for target in targets() {
        let a = Square::new(&target.device, &[0, 0, 0], &[], &[]);
        assert_eq!(run(&product(a.view(), a.view().with_op(Op::Transpose))).unwrap(), (vec![0, 0, 0], vec![], vec![]));
    }
}

#[test]
fn d_is_all_of_a_min_plus_product_whose_factor_has_no_arrays() {
    for target in targets() {
        let empty = Square::new(&target.device, &[0, 0, 0], &[], &[]);
        let d = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, -3.0]);
        let (addend, semiring) = (Some(Scaled { scalar: Scalar::ONE, matrix: d.view() }), Some(Semiring::MinPlus));
        for (a, b) in [(&empty, &d), (&d, &empty)] {
            let operation = AnyOperation::new(Product { addend, semiring, ..Product::new(a.view(), b.view()) });
            assert_eq!(run(&operation.unwrap()).unwrap(), d.read());
        }
    }
}

#[test]
fn a_count_needs_no_values_and_serves_equal_patterns_at_other_addresses() {
    for target in targets() {
        let unsorted = || Square::new(&target.device, &[0, 2, 3], &[1, 0, 1], &[2.0, 1.0, 3.0]);
        let (counted, later) = (unsorted(), unsorted());
        let (mut analysis, c) = count(&product(counted.without_values(), counted.without_values())).unwrap();
        drop(counted);
        let valueless = product(later.view(), later.without_values());
        assert_eq!(message(fill(&mut analysis, &valueless, &c)), "B has 3 entries, but no values");
        let operation = product(later.view(), later.view());
        assert!(message(analysis.fill(&operation, &mut c.target(Parts::Both))).starts_with("A has another pattern"));
        assert!(fill(&mut analysis, &operation, &c).unwrap());
        assert_eq!(c.read(), (vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 8.0, 9.0]));
    }
}

#[test]
fn a_fill_is_right_for_its_own_arrays_when_the_analysis_is_stale() {
    for target in targets() {
        let i = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[1.0, 1.0]);
        let mut a = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[2.0, 3.0]);
        let (mut analysis, c) = count(&product(a.view(), i.view())).unwrap();
        a.columns.write(&[1, 0]);
        assert!(!fill(&mut analysis, &product(a.view(), i.view()), &c).unwrap());
        assert_eq!(c.read(), (vec![0, 1, 2], vec![1, 0], vec![2.0, 3.0]));

        a.offsets.write(&[0, 2, 2]);
        let refusal = message(fill(&mut analysis, &product(a.view(), i.view()), &c));
        assert!(refusal.starts_with("C's pattern is not this result's"), "{refusal}");

        let larger = Square::new(&target.device, &[0, 2, 3], &[0, 1, 1], &[1.0; 3]);
        let refusal = message(fill(&mut analysis, &product(larger.view(), i.view()), &c));
        assert_eq!(refusal, "C has 2 entries, but the result has 3");
    }
}

#[test]
fn values_alone_are_never_written_under_other_columns() {
    for target in targets() {
        let i = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[1.0, 1.0]);
        let swapped = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, 3.0]);
        let c = Square::new(&target.device, &[0, 1, 2], &[0, 1], &[0.0, 0.0]);
        let fill =
            |operation: AnyOperation| operation.fill_without_analysis(c.view().offsets(), &mut c.target(Parts::Values));
        for operation in [product(swapped.view(), i.view()), sum(swapped.view(), swapped.view())] {
            assert!(message(fill(operation)).contains("has changed since the count"));
            assert_eq!(c.read().2, [0.0, 0.0]);
        }
        fill(product(swapped.view(), swapped.view())).unwrap();
        assert_eq!(c.read().2, [6.0, 6.0]);
    }
}

#[test]
fn a_guarded_fill_never_uses_a_stale_count_and_waits_only_for_a_products_columns() {
    for target in targets() {
        let device = &target.device;
        let i = Square::new(device, &[0, 1, 2], &[0, 1], &[1.0, 1.0]);
        let mut a = Square::new(device, &[0, 1, 2], &[0, 1], &[2.0, 3.0]);
        let b = Square::new(device, &[0, 2, 4], &[0, 1, 0, 1], &[10.0; 4]);
        let (mut of_product, c) = count(&product(a.view(), i.view())).unwrap();
        let (mut of_sum, e) = count(&sum(a.view(), b.view())).unwrap();
        let mut multiply =
            |a: &Square, parts| of_product.fill_if_unchanged(&product(a.view(), i.view()), &mut c.target(parts));
        let mut add = |a: &Square| of_sum.fill_if_unchanged(&sum(a.view(), b.view()), &mut e.target(Parts::Both));
        assert!(multiply(&a, Parts::Columns).unwrap());
        #[cfg(feature = "gpu")]
        device.as_gpu().inspect(|gpu| gpu.reset_usage());
        assert!(multiply(&a, Parts::Values).unwrap());
        assert!(add(&a).unwrap());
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
            let (offsets, columns, values) = c.read();
            assert_eq!((offsets, columns), (vec![0, 1, 2], vec![0, 1]));
            assert!(if queued { values.iter().all(|value| value.is_nan()) } else { values == [2.0, 3.0] });
        }
        if add(&a).unwrap() {
            assert_eq!(e.read().2, [10.0, 14.0, 15.0, 10.0]);
        }
        a.columns.write(&[0, 1]);
        assert!(multiply(&a, Parts::Values).unwrap());
        assert_eq!(c.read().2, [4.0, 5.0]);
    }
}

/// `formula` of the 1×1 matrices 2 and 5, with α = 0 and β = 3 in the device's memory and A's values missing.
fn with_scalars_on_the_device(
    device: &Device,
    formula: impl for<'a> Fn(AnyView<'a>, AnyView<'a>) -> Formula<AnyView<'a>>,
) -> f64 {
    let [a, b] = [2.0, 5.0].map(|value| Square::new(device, &[0, 1], &[0], &[value]));
    let scalars = [0.0_f64, 3.0].map(|scalar| Array::new(device, &[scalar]));
    let mut formula = formula(a.without_values(), b.view());
    formula.scalars_mut().zip(&scalars).for_each(|(scalar, array)| *scalar = Scalar::At(array.buffer.address()));
    assert!(message(AnyOperation::new(formula)).starts_with("a scalar at an address needs"));
    // SAFETY: the scalars are on the device, and that of the operand without values is zero.
    run(&unsafe { AnyOperation::with_device_scalars(formula) }.unwrap()).unwrap().2[0]
}

#[test]
fn a_product_reads_scalars_on_the_device_and_no_values_under_a_zero_one() {
    for target in targets() {
        let value = with_scalars_on_the_device(&target.device, |a, d| {
            Product { addend: Some(Scaled { scalar: Scalar::ONE, matrix: d }), ..Product::new(a, a) }.into()
        });
        assert_eq!(value, 15.0);
    }
}

#[test]
fn a_sum_reads_scalars_on_the_device_and_no_values_under_a_zero_one() {
    for target in targets() {
        let value = with_scalars_on_the_device(&target.device, |a, b| Sum::new(a.with_op(Op::Transpose), b).into());
        assert_eq!(value, 15.0);
    }
}

#[test]
fn operands_of_different_index_types_are_widened() {
    for target in targets() {
        let a = Square::new(&target.device, &[0, 1, 2], &[1, 0], &[2.0, 3.0]);
        let b = crate::support::identity(&target.device, 2).into_indices::<i64, i64>(IndexBase::One).unwrap();
        let operation = product(a.view(), b.op(Op::Plain).erase());
        assert_eq!(operation.size().unwrap().bytes, 3 * 8 + 2 * 16);
        let narrow = operation.with_indexing(Indexing::new(IndexType::I32, IndexBase::Zero));
        assert_eq!(message(narrow), "B has 64-bit indices, but C has only 32-bit indices");
    }
}

#[test]
fn a_plan_knows_unchecked_operands_by_their_contents_and_outlives_their_arrays() {
    for target in targets() {
        let device = &target.device;
        let square = |columns: &[i32], values: &[f64]| Square::new(device, &[0, 2, 3], columns, values);
        let planned = square(&[1, 0, 1], &[0.0; 3]);
        let plan = AnyPlan::new(&product(planned.view(), planned.view())).unwrap();
        drop(planned);
        let (equal, other) = (square(&[1, 0, 1], &[2.0, 1.0, 3.0]), square(&[0, 1, 1], &[0.0; 3]));
        let mut values = Array::<f64>::garbage(device, 3);

        plan.refill(&product(equal.view(), equal.view()), Some(other.view()), values.output().into_values()).unwrap();
        assert_eq!(values.read(), [1.0, 8.0, 9.0]);
        let mut refusal = |b: &Square, out: &Square| {
            message(plan.refill(&product(equal.view(), b.view()), Some(out.view()), values.output().into_values()))
        };
        assert!(refusal(&other, &other).starts_with("B has another pattern"));
        assert!(refusal(&equal, &equal).starts_with("out has another pattern"));

        let [a, b] = [[4.0, 2.0, 6.0], [2.0, 1.0, 3.0]].map(|values| ArrayRef::of_values(&values).to(device).unwrap());
        plan.refill_from_values(&Product::new(a.as_ref(), b.as_ref()).into(), values.output().into_values()).unwrap();
        assert_eq!(values.read(), [2.0, 16.0, 18.0]);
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
        let (_, c) = count(&sum(a.view(), b.view())).unwrap();
        let fill = |a: &Square| {
            sum(a.view(), b.view()).fill_assuming_sorted(c.view().offsets(), &mut c.target(Parts::Both))?;
            target.device.synchronize()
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
