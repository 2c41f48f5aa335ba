use super::*;
use rowfold::{Csr, Device};

type Matrix = Csr<f64, i32, i32>;

fn matrix(offsets: &[i32], columns: &[i32], values: &[f64]) -> Matrix {
    Csr::new((offsets.len() - 1, 3), offsets.to_vec(), columns.to_vec(), values.to_vec()).unwrap()
}

fn host(matrix: &Matrix) -> Host<'_> {
    // SAFETY: the matrix is on the host, and borrowed.
    unsafe { Host::new(matrix.raw()) }
}

/// `[[1, 2, .], [., ., .], [., ., 3]]`
fn a() -> Matrix {
    matrix(&[0, 2, 2, 3], &[0, 1, 2], &[1.0, 2.0, 3.0])
}

fn square_with(columns: [i32; 3], last: f64) -> Matrix {
    matrix(&[0, 2, 2, 3], &columns, &[1.0, 2.0, last])
}

fn compared(c: &Matrix, agreement: Agreement) -> Option<String> {
    // SAFETY: the matrix is on the CPU, and has the expected one's types.
    unsafe { compare(Device::cpu().backend(), &c.raw(), host(&square_with([0, 1, 2], 9.0)), agreement) }.unwrap()
}

#[test]
fn verifying_accepts_right_results_and_names_the_row_of_a_wrong_one() {
    let a = a();
    let verified = |formula, c: Matrix| verify(formula, host(&a), host(&a), host(&c));
    assert_eq!(verified(Formula::Product, square_with([0, 1, 2], 9.0)), None);
    assert_eq!(verified(Formula::Sum, matrix(&[0, 2, 2, 3], &[0, 1, 2], &[2.0, 4.0, 6.0])), None);
    for (c, fault) in [
        (square_with([1, 0, 2], 9.0), "row 0 is malformed or unsorted"),
        (square_with([0, 1, 1], 9.0), "row 2 of C·x is off"),
        (square_with([0, 1, 2], f64::NAN), "row 2 of C·x is off"),
        (square_with([0, 1, 2], 9f64.next_up()), "row 2 differs from the serial reference"),
        (matrix(&[0, 2, 3, 4], &[0, 1, 0, 2], &[1.0, 2.0, 0.0, 9.0]), "row 1 differs from the serial reference"),
    ] {
        assert_eq!(verified(Formula::Product, c).unwrap(), fault);
    }
}

#[test]
fn verifying_finds_a_wrong_part_of_a_product() {
    let verified = |formula, a: &Matrix, c: Matrix| verify(formula, host(a), host(a), host(&c));
    let triangle = matrix(&[0, 0, 1, 3], &[0, 0, 1], &[1.0; 3]);
    let closing = |column, count| matrix(&[0, 0, 0, 1], &[column], &[count]);
    assert_eq!(verified(Formula::Triangles, &triangle, closing(0, 1.0)), None);
    for wrong in [closing(0, 2.0), closing(1, 1.0)] {
        assert_eq!(verified(Formula::Triangles, &triangle, wrong).unwrap(), "row 2 has a wrong count");
    }
    assert_eq!(verified(Formula::Top, &a(), square_with([0, 1, 2], 9.0)), None);
    let too_few = matrix(&[0, 1, 1, 2], &[1, 2], &[2.0, 9.0]);
    assert_eq!(verified(Formula::Top, &a(), too_few).unwrap(), "row 0 differs from the serial reference");
}

#[test]
fn only_a_peer_may_differ_by_rounding() {
    let close = square_with([0, 1, 2], 9f64.next_up());
    assert_eq!(compared(&square_with([0, 1, 2], 9.0), Agreement::Bits), None);
    assert!(compared(&close, Agreement::Bits).unwrap().starts_with("row 2, entry 0 of 1 is 9.000000000000002e0"));
    assert_eq!(compared(&close, Agreement::Rounding), None);
    assert!(compared(&square_with([0, 1, 2], 9.001), Agreement::Rounding).is_some());
}

#[test]
fn comparing_finds_another_pattern() {
    let fault = |c| compared(&c, Agreement::Rounding).unwrap();
    assert_eq!(fault(square_with([0, 2, 2], 9.0)), "row 0, entry 1 of 2 has column 2, not 1");
    assert_eq!(fault(matrix(&[0, 2, 2, 2], &[0, 1], &[1.0, 2.0])), "offset 3 is 2, not 3");
}

#[test]
fn spoiling_reaches_every_value() {
    let c = matrix(&(0..=1500).collect::<Vec<_>>(), &[0; 1500], &[1.0; 1500]);
    // SAFETY: the matrix is on the CPU, and nothing else uses it.
    unsafe { spoil(Device::cpu().backend(), &c.raw()) }.unwrap();
    assert!(c.values().unwrap().iter().all(|value| value.is_nan()));
}
