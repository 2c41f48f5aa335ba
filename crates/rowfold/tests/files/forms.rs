//! Small files in each form, checked by eye.

use crate::{entries, file, gzipped, read_on, written};
use rowfold::market::{self, Reader};
use rowfold::{Complex64, Csr, Device, IndexBase, IndexType};

const CLEAN: &str = "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 150\n1 3 -0.25\n2 2 0\n";

fn dense(text: &str) -> Vec<f64> {
    Reader::new("a.mtx", text.as_bytes()).unwrap().read_dense(&Device::cpu()).unwrap().matrix.values
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(unit).collect();
    let texts = [
        CLEAN.into(),
        format!("\u{feff}{CLEAN}"),
        format!("\n \n{CLEAN}\n\n% the end"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', " \t\n\n  "),
        CLEAN.replace('\n', " % note\n% Größe\n"),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "   "),
        CLEAN.replace("%%", "%"),
        CLEAN.replace("real", "double"),
        CLEAN.to_uppercase(),
        CLEAN.trim_end().into(),
        file("coordinate real general", "2 3 3\n2 2 0.\n+1 3 -.25d0\n1 1 +1.5D+02\n"),
        file("coordinate real general", "2.0 3.0 3.0\n1.0e+00 1.0 1.5E2\n00000000000000000001 3 -25e-2\n2 2 0\n"),
    ];
    let encoded = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [CLEAN.as_bytes(), b"% Latin-1: \xe9\n"].concat(),
        gzipped(format!("\u{feff}{CLEAN}")),
        [gzipped(&CLEAN[..55]), gzipped(&CLEAN[55..])].concat(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let shown = String::from_utf8_lossy(&bytes);
        assert_eq!(entries::<f64>(&bytes), [(0, 0, 150.0), (0, 2, -0.25), (1, 1, 0.0)], "{shown:?}");
    }
}

#[test]
fn either_triangle_is_mirrored_as_the_symmetry_says() {
    let z = Complex64::new;
    for (symmetry, image) in
        [("symmetric", z(1.0, 2.0)), ("skew-symmetric", z(-1.0, -2.0)), ("hermitian", z(1.0, -2.0))]
    {
        let text = file(&format!("coordinate complex {symmetry}"), "3 3 3\n2 1 1 2\n2 3 1 2\n3 3 0 0\n");
        let expected = [(0, 1, image), (1, 0, z(1.0, 2.0)), (1, 2, z(1.0, 2.0)), (2, 1, image), (2, 2, z(0.0, 0.0))];
        assert_eq!(entries::<Complex64>(text), expected, "{symmetry}");
    }
}

#[test]
fn repeats_are_added_in_the_order_of_the_file() {
    let text = file("coordinate real general", "2 2 5\n2 1 1e100\n1 2 4\n2 1 1\n2 1 -1e100\n2 1 3\n");
    assert_eq!(entries::<f64>(&text), [(0, 1, 4.0), (1, 0, 3.0)]);
    assert_eq!(dense(&text), [0.0, 3.0, 4.0, 0.0]);
}

#[test]
fn a_pattern_is_ones_and_a_vector_is_a_column() {
    assert_eq!(entries::<f32>(file("coordinate pattern symmetric", "2 2 1\n2 1")), [(0, 1, 1.0), (1, 0, 1.0)]);
    assert_eq!(dense("%%MatrixMarket vector coordinate real general\n3 1\n2 7\n"), [0.0, 7.0, 0.0]);
    assert_eq!(entries::<f64>("%%MatrixMarket vector array integer general\n2\n0\n7\n"), [(1, 0, 7.0)]);
}

#[test]
fn arrays_run_down_the_columns_and_their_zeros_are_not_stored() {
    let general = file("array real general", "2 3\n1\n2\n0\n4\n-0\n6\n");
    assert_eq!(entries::<f64>(&general), [(0, 0, 1.0), (1, 0, 2.0), (1, 1, 4.0), (1, 2, 6.0)]);
    assert_eq!(dense(&general), [1.0, 2.0, 0.0, 4.0, 0.0, 6.0]);
    assert_eq!(dense(&file("array real symmetric", "2 2\n1\n2\n3\n")), [1.0, 2.0, 2.0, 3.0]);
    let skew = file("array real skew-symmetric", "3 3\n1\n0\n3\n");
    assert_eq!(dense(&skew), [0.0, 1.0, 0.0, -1.0, 0.0, 3.0, 0.0, -3.0, 0.0]);
    assert_eq!(entries::<f64>(&skew), [(0, 1, -1.0), (1, 0, 1.0), (1, 2, -3.0), (2, 1, 3.0)]);
}

#[test]
fn empty_shapes_keep_their_sizes() {
    for (kind, sizes, shape) in [
        ("coordinate real general", "0 0 0", (0, 0)),
        ("coordinate real symmetric", "3 3 0", (3, 3)),
        ("array real general", "3 0", (3, 0)),
        ("array real general", "0 4000000000000000000", (0, 4_000_000_000_000_000_000)),
        ("array real skew-symmetric", "1 1", (1, 1)),
    ] {
        let matrix = read_on::<f64>(2, file(kind, sizes)).unwrap();
        assert_eq!((matrix.shape(), matrix.entries()), (shape, 0));
        assert_eq!(read_on::<f64>(1, written(&matrix, true)).unwrap().shape(), shape);
    }
}

#[test]
fn indices_of_every_length_are_read_and_ask_for_types_that_hold_them() {
    for digits in 1..=18 {
        let column: usize = "987654321098765432"[..digits].parse().unwrap();
        let text = file("coordinate pattern general", &format!("1 {column} 1\n1 {column}\n"));
        assert_eq!(entries::<f64>(&text), [(0, column - 1, 1.0)]);
        let index_type = Reader::new("a.mtx", text.as_bytes()).unwrap().header().index_type();
        assert_eq!(index_type, if digits < 10 { IndexType::I32 } else { IndexType::I64 });
    }
    let many = file("coordinate pattern symmetric", "9 9 1073741824\n");
    assert_eq!(Reader::new("a.mtx", many.as_bytes()).unwrap().header().index_type(), IndexType::I64I32);
}

#[test]
fn integers_that_must_be_rounded_are_counted() {
    let text = file("array integer general", "4 1\n9007199254740992\n9007199254740993\n-16777217\n1e3\n");
    let reader = || Reader::new("a.mtx", text.as_bytes()).unwrap();
    let double = reader().read_dense::<f64>(&Device::cpu()).unwrap();
    assert_eq!(double.matrix.values, [9007199254740992.0, 9007199254740992.0, -16777217.0, 1000.0]);
    assert_eq!((double.rounded_integers, reader().read_dense::<f32>(&Device::cpu()).unwrap().rounded_integers), (1, 2));
}

#[test]
fn single_precision_is_rounded_once() {
    // Just above the middle of two f32, but an f64 cannot tell, and would then round down to the even one.
    let text = file("array real general", "1 1\n1.00000005960464477539062500001\n");
    assert_eq!(entries::<f32>(text), [(0, 0, 1.0 + f32::EPSILON)]);
}

#[test]
fn special_values_have_one_spelling_whatever_the_base() {
    let values = vec![-0.0, -f64::NAN, f64::from_bits(0x7ff8_0000_0000_1234), f64::NEG_INFINITY, -12.0, 0.1];
    let matrix: Csr<f64> =
        Csr::new_on(&Device::cpu(), (3, 6), IndexBase::One, vec![1, 1, 7, 7], (1..=6).collect(), values).unwrap();
    let body = "3 6 6\n2 1 -0.0\n2 2 nan\n2 3 nan\n2 4 -inf\n2 5 -12\n2 6 0.1\n";
    assert_eq!(String::from_utf8(written(&matrix, false)).unwrap(), file("coordinate real general", body));
}

#[test]
fn a_path_is_gzipped_by_its_name_and_read_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    let (packed, renamed) = (folder.path().join("a.mtx.gz"), folder.path().join("a.mtx"));
    market::write(&packed, &read_on::<f64>(1, CLEAN).unwrap()).unwrap();
    assert_eq!(std::fs::read(&packed).unwrap()[..2], [0x1f, 0x8b]);
    std::fs::rename(&packed, &renamed).unwrap();
    assert_eq!(written(&market::read::<f64, i32, i32>(&renamed).unwrap(), false), CLEAN.as_bytes());
}
