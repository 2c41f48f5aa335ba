//! Each wrong file gets its line and its cause.

use crate::{file, gzipped, read_on};
use rowfold::Device;
use rowfold::market::{MAX_LINE_BYTES, Reader};
use std::io::{self, Read};

#[track_caller]
pub fn assert_refused(text: impl AsRef<[u8]>, line: usize, cause: &str) {
    let message = read_on::<f64>(3, text).expect_err(cause).to_string();
    assert!(
        message.starts_with(&format!("a.mtx, line {line}: ")) && message.contains(cause),
        "{line}, {cause}: {message}"
    );
}

#[test]
fn wrong_entries_are_named() {
    for (body, line, cause) in [
        ("2 2 3\n1 1 1\n2 2 1\n", 4, "cut short: it ends after 2 entries, but line 2 declares 3"),
        ("2 2 2\n1 1 1\n2 2", 4, "cut short"),
        ("2 2 1\n1 1 1e", 3, "cut short"),
        ("2 2 1\n1 1 1\n\n% more\n2 2 1\nnonsense\n", 6, "extra entry: line 2 declares only 1"),
        ("2 2 0\n1 1 1\n", 3, "extra entry"),
        ("% c\r\n2 2 1\r\n\r\n3 1 1\r\n", 5, "row 3 is out of range: the matrix has 2 rows"),
        ("2 2 1\n1 3 1\n", 3, "column 3 is out of range"),
        ("2 2 1\n0 1 1\n", 3, "numbers rows from 1"),
        ("2 2 1\n-1 1 1\n", 3, "the row \"-1\" is not a whole number"),
        ("2 2 1\n1 1.5 1\n", 3, "the column \"1.5\""),
        ("2000 2000 1\n1.000 1 1\n", 3, "the row \"1.000\""),
        ("2 2 1\n18446744073709551617 1 1\n", 3, "from 1 to 2"),
        ("2 2 1\n1 1 0,5\n", 3, "\"0,5\" has a comma"),
        ("2 2 1\n1,1,0.5\n", 3, "with spaces between"),
        ("2 2 1\n1 2.5\n", 3, "\"row, column, value\""),
        ("2 2 1\n1 1 1 0\n", 3, "\"row, column, value\""),
        ("2 2 1\n1 1 1.2.3\n", 3, "not a number"),
        ("2 2 1\n1 1 0x10\n", 3, "not a number"),
        ("2 2 1\n1 1 \x1b[0m\n", 3, "\"\\u{1b}[0m\" is not a number"),
        ("2 2 1\n1 1 -1e999\n", 3, "too large for a 64-bit float"),
    ] {
        assert_refused(file("coordinate real general", body), line, cause);
    }
}

#[test]
fn entries_that_contradict_the_banner_are_named() {
    for (kind, body, line, cause) in [
        ("coordinate pattern general", "2 2 1\n1 1 5\n", 3, "\"row, column\""),
        ("coordinate integer general", "2 2 1\n1 1 1.5\n", 3, "not a whole number"),
        ("coordinate integer general", "2 2 1\n1 1 inf\n", 3, "not a whole number"),
        ("coordinate real symmetric", "2 2 3\n1 2 5\n\n1 1 1\n2 1 5\n", 6, "(2, 1) is here and (1, 2) is on line 3"),
        ("coordinate real skew-symmetric", "2 2 1\n2 2 5\n", 3, "zeros on its diagonal"),
        ("coordinate complex general", "2 2 1\n1 1 1 1\n", 1, "cannot be read into a real matrix"),
        ("array real general", "2 2\n1 2\n3 4\n", 3, "\"value\""),
        ("array real symmetric", "2 2\n1\n2\n2\n3\n", 6, "extra entry"),
    ] {
        assert_refused(file(kind, body), line, cause);
    }
}

#[test]
fn wrong_and_absurd_headers_are_named() {
    assert_refused("", 1, "empty");
    assert_refused("3 3 1\n1 1 1\n", 1, "starts with a banner");
    for (kind, body, line, cause) in [
        ("coordinate real", "", 1, "stops before the symmetry"),
        ("coordinate rational general", "", 1, "real, integer, complex, pattern"),
        ("coordinate real general symmetric", "", 1, "extra word"),
        ("array pattern general", "", 1, "cannot be pattern"),
        ("coordinate pattern skew-symmetric", "", 1, "no signs"),
        ("coordinate real general", "% c\n", 3, "ends before the size line"),
        ("coordinate real general", "2 2\n", 2, "\"rows, columns, entries\""),
        ("coordinate real general", "2 -2 1\n", 2, "number of columns"),
        ("coordinate real symmetric", "2 3 1\n", 2, "is square"),
        ("coordinate real general", "3 3 999999999999999\n", 2, "limit of 1099511627776"),
        ("coordinate real general", "2000000000 2000000000 1\n1 1 1\n", 2, "limit of 500000000 rows"),
        ("coordinate real general", "1 99999999999999999999999 1\n", 2, "limit"),
        ("array real general", "4294967296 4294967296\n", 2, "limit"),
        ("array real general", "9223372036854775807 0\n", 2, "limit"),
    ] {
        assert_refused(file(kind, body), line, cause);
    }
}

#[test]
fn types_that_are_too_narrow_are_an_error() {
    let read = |body| {
        let text = file("coordinate real general", body);
        Reader::new("a.mtx", text.as_bytes()).unwrap().read::<f32, i32, i32>(&Device::cpu()).unwrap_err().to_string()
    };
    assert!(read("1 3000000000 0\n").ends_with("needs 64-bit offsets and columns"));
    assert!(read("1 1 3000000000\n").ends_with("needs 64-bit offsets"));
    assert!(read("1 1 1\n1 1 1e39\n").ends_with("too large for a 32-bit float"));
}

#[test]
fn a_gzip_stream_that_is_cut_or_damaged_is_never_taken_for_whole() {
    let mut packed = gzipped(file("coordinate real general", "2 2 1\n1 1 1.25\n"));
    for len in 2..packed.len() {
        let message = read_on::<f64>(1, &packed[..len]).unwrap_err().to_string();
        assert!(message.contains("cut short"), "{len}: {message}");
    }
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    assert_refused(packed, 4, "damaged");
}

#[test]
fn an_endless_line_is_refused_and_a_long_comment_is_not() {
    let message = Reader::new("zeros", io::repeat(0)).err().unwrap().to_string();
    assert_eq!(message, "zeros, line 1: the line is longer than the limit of 16 MiB");
    let comment = "%".repeat(MAX_LINE_BYTES / 16);
    let text = file("coordinate real general", &format!("{comment}\n1 1 1\n{comment}\n1 1 5\n"));
    assert_eq!(read_on::<f64>(1, text).unwrap().values().unwrap(), [5.0]);
}

#[test]
fn a_failed_read_is_reported_even_after_the_last_entry() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk is gone"))
        }
    }
    let text = file("coordinate real general", "1 1 1\n1 1 5\n");
    let reader = Reader::new("a.mtx", text.as_bytes().chain(Failing)).unwrap();
    assert_eq!(reader.read_dense::<f64>(&Device::cpu()).unwrap_err().to_string(), "a.mtx: the disk is gone");
}
