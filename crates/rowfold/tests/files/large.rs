//! Files of many blocks, on several threads.

use crate::faults::assert_refused;
use crate::{file, gzipped, read_on, written};
use fastrand::Rng;
use rowfold::generate::uniform;
use rowfold::market::Writer;
use rowfold::{Complex32, Complex64, Csr, Device, Value};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::Read;

const ENTRIES: usize = 120_000;

fn round_trip<T: Value>(seed: u64) {
    let mut matrix: Csr<T> = uniform(&Device::cpu_with_threads(3).unwrap(), (ENTRIES / 12, 1 << 30), 12, seed).unwrap();
    Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(matrix.values_mut().unwrap()));
    let again = read_on::<T>(3, written(&matrix, false)).unwrap();
    assert_eq!((again.shape(), again.entries()), (matrix.shape(), ENTRIES));
    for (old, new) in matrix.triplets().unwrap().zip(again.triplets().unwrap()) {
        assert!((old.0, old.1) == (new.0, new.1) && old.2.same_bits(new.2), "{old:?} became {new:?}");
    }
}

#[test]
fn any_bits_round_trip_in_each_value_type() {
    round_trip::<f32>(1);
    round_trip::<f64>(2);
    round_trip::<Complex32>(3);
    round_trip::<Complex64>(4);
}

#[test]
fn gzipped_output_is_one_member_and_does_not_depend_on_the_threads() {
    let on =
        |threads| uniform::<f64, i32, i32>(&Device::cpu_with_threads(threads).unwrap(), (5000, 5000), 10, 1).unwrap();
    let packed = written(&on(4), true);
    assert!(packed == written(&on(1), true));
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut text).unwrap();
    assert!(text == written(&on(1), false));
}

#[test]
fn a_failed_write_stops_all_threads_with_its_reason() {
    let matrix: Csr<f64> = uniform(&Device::cpu_with_threads(4).unwrap(), (ENTRIES, 9), 1, 1).unwrap();
    let mut room = vec![0; 600_000];
    let error = Writer::new("c.mtx", &mut &mut room[..]).write(&matrix).unwrap_err();
    assert!(
        matches!(error, rowfold::market::Error::Io { source, .. } if source.kind() == std::io::ErrorKind::WriteZero)
    );
}

#[test]
fn entries_in_any_order_match_a_map_that_adds_them_up() {
    let mut random = Rng::with_seed(5);
    for (symmetry, sorted, side) in
        [("general", true, 900), ("general", false, 900), ("skew-symmetric", false, 700), ("general", false, 900_000)]
    {
        let mut listed: Vec<_> = (0..ENTRIES).map(|_| random.usize(1..side)).map(|row| (row, 0, 0.0)).collect();
        listed.iter_mut().for_each(|entry| *entry = (entry.0, random.usize(..entry.0), random.f64()));
        if sorted {
            listed.sort_by_key(|entry| entry.0);
        }
        let mut text = file(&format!("coordinate real {symmetry}"), &format!("{side} {side} {ENTRIES}\n"));
        let mut expected = BTreeMap::new();
        for (row, column, value) in listed {
            writeln!(text, "{} {} {value:e}", row + 1, column + 1).unwrap();
            *expected.entry((row, column)).or_insert(0.0) += value;
            if symmetry != "general" {
                *expected.entry((column, row)).or_insert(0.0) -= value;
            }
        }
        for matrix in [read_on::<f64>(1, &text), read_on(4, &text), read_on(2, gzipped(&text))] {
            let expected = expected.iter().map(|(&(row, column), &value)| (row, column, value));
            assert!(matrix.unwrap().triplets().unwrap().eq(expected), "{symmetry}, {sorted}, {side}");
        }
    }
}

#[test]
fn the_first_fault_keeps_its_line_wherever_the_blocks_are_cut() {
    // Each shift moves the cuts by a byte, so that one falls between a CR and its LF.
    for shift in 0..9 {
        let start = file("coordinate real general", &format!("{}9 9 {}\r\n", " ".repeat(shift), 2 * ENTRIES));
        let lines = "1 2 3\r\n\r\n".repeat(ENTRIES);
        assert_refused(format!("{start}{lines}1 2 x\r\n{lines}1 2 y\r\n"), 3 + 2 * ENTRIES, "\"x\"");
        assert_refused(format!("{start}{lines}"), 2 + 2 * ENTRIES, "cut short");
    }
}
