//! Damaged files either fail with a printable message, or read as a matrix that survives a round trip.

use crate::{file, read_on, written};
use fastrand::Rng;
use rowfold::Complex64;
use rowfold::market::Reader;

fn samples() -> [String; 5] {
    [
        file("coordinate real general", "% c\n3 4 3\n1 1 1.5e3\n3 4 -2\n2 1 .5\n"),
        file("coordinate complex hermitian", "3 3 2\r\n2 1 1 -1\r\n3 3 inf 0\r\n"),
        file("coordinate pattern symmetric", "20 20 2\n12 1\n3\t17"),
        file("array integer skew-symmetric", "3 3\n1\n9007199254740993\n0\n"),
        "%%MatrixMarket vector coordinate real general\n4 2\n1 1d0\n4 nan\n".into(),
    ]
}

fn mutate(text: &mut Vec<u8>, random: &mut Rng) {
    const PIECES: [&str; 16] =
        ["0", "1", "9", " ", "\t", "\n", "\r", "%", "-", "+", ".", "e", ",", "\0", "é", "99999999"];
    // The banner is mostly spared, or few files would get past it.
    let spared = if random.u8(..8) == 0 { 0 } else { text.len().min(44) };
    let at = random.usize(spared..=text.len());
    let end = text.len().min(at + random.usize(..3));
    match random.u8(..12) {
        0 => text.truncate(at),
        1 => text.insert(at, random.u8(..)),
        2 | 3 => drop(text.drain(at..end)),
        _ => drop(text.splice(at..end, PIECES[random.usize(..PIECES.len())].bytes())),
    }
}

/// The entries as text, or the error. Files that are within the limits but slow to hold give nothing.
fn outcome(text: &[u8]) -> Option<Result<Vec<u8>, String>> {
    if Reader::new("a.mtx", text).is_ok_and(|reader| reader.header().rows.max(reader.header().listed) > 10_000) {
        return None;
    }
    Some(read_on::<Complex64>(1, text).map(|matrix| written(&matrix, false)).map_err(|error| error.to_string()))
}

#[test]
fn damaged_files_never_crash_and_both_parsers_agree_on_them() {
    let rounds = if rowfold_testkit::run_all() { 100_000 } else { 3_000 };
    let (mut random, samples, mut accepted) = (Rng::with_seed(1), samples(), 0);
    for round in 0..rounds {
        let mut text = samples[round % samples.len()].clone().into_bytes();
        (0..random.u8(1..4)).for_each(|_| mutate(&mut text, &mut random));
        let Some(plain) = outcome(&text) else { continue };
        let shown = String::from_utf8_lossy(&text);
        // A comment at the end of each line sends it to the careful parser.
        let commented = text.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b" %\n"[..]);
        match plain {
            Ok(clean) => {
                accepted += 1;
                assert_eq!(outcome(&clean), Some(Ok(clean.clone())), "{shown:?}");
                if text.starts_with(b"%") {
                    assert_eq!(outcome(&commented), Some(Ok(clean)), "{shown:?}");
                }
            }
            Err(message) => {
                assert!(message.starts_with("a.mtx, line ") && !message.contains(char::is_control), "{message}");
                assert!(!matches!(outcome(&commented), Some(Ok(_))), "{shown:?}");
            }
        }
    }
    assert!(accepted > rounds / 20, "only {accepted} files were read");
}
