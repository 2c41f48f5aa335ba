//! Files read and written by all ranks, beside one process's reader and writer.

use crate::launch::{RANK_COUNTS, on_ranks};
use crate::samples::{anyhow, assert_same, matrix, value};
use fastrand::Rng;
use rowfold::market::{Reader, Writer};
use rowfold::reference::Matrix;
use rowfold::{Complex64, Csr, Device, Value};
use rowfold_mpi::{Distributed, ErrorKind, Source, Team};
use std::io::Cursor;

/// Enough for more than one round on four ranks, since the lines are padded to 150 bytes.
const LINES: usize = 9000;

/// Whether a file may list this row and column.
type Places = fn(usize, usize) -> bool;

/// A file with a byte-order mark, CRLF, blank lines and comments.
fn file(kind: &str, sizes: &str, lines: &[String]) -> Vec<u8> {
    let mut text = format!("\u{feff}%%MatrixMarket {kind}\r\n% a comment\r\n\r\n{sizes}\r\n");
    for (number, line) in lines.iter().enumerate() {
        text += &format!("{line:150}{}\r\n", ["", " % a remark", "\r\n", "\r\n% a comment"][number % 7 % 4]);
    }
    text.into_bytes()
}

/// Entries of a 60×60 matrix in random order and with many repeats, at the places that `keep` allows.
fn entries(random: &mut Rng, values: usize, keep: Places) -> Vec<String> {
    let mut line = || {
        let (row, column) = (random.usize(1..=60), random.usize(1..=60));
        let values: String = (0..values).map(|_| format!(" {:e}", value::<f64>(random))).collect();
        keep(row, column).then(|| format!("{row} {column}{values}"))
    };
    std::iter::repeat_with(&mut line).flatten().take(LINES).collect()
}

fn written<T: Value>(whole: &Matrix<T>, gzip: bool) -> Vec<u8> {
    let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) =
        whole.triplets().map(|(i, j, x)| (i as i64, j as i64, x)).collect();
    let matrix = Csr::<T, i64, i64>::from_triplets((whole.rows.len(), whole.cols), &rows, &columns, &values).unwrap();
    let mut bytes = Vec::new();
    Writer::new("out", &mut bytes).gzip(gzip).write(&matrix).unwrap();
    bytes
}

/// Asserts that the ranks find the matrix or the error that one process finds, and returns any error.
#[track_caller]
fn read_alike<T: Value>(team: &Team, text: &[u8], case: &str) -> Option<String> {
    let open = || Reader::new("in", text);
    match (
        Source::new(team, open).and_then(Source::read::<T>),
        open().and_then(|file| file.read::<T, i64, i64>(&Device::cpu())),
    ) {
        (Ok((matrix, rounded_integers)), Ok(loaded)) => {
            let (rows, cols) = loaded.matrix.shape();
            assert_same(&matrix, &Matrix::from_triplets(rows, cols, loaded.matrix.triplets().unwrap()), case);
            assert_eq!(rounded_integers, loaded.rounded_integers, "{case}");
            None
        }
        (together, alone) => {
            let (together, alone) = (together.err().map(|error| (error.kind(), error.to_string())), alone.err());
            assert_eq!(together, alone.map(|error| (ErrorKind::File, error.to_string())), "{case}");
            together.map(|(_, message)| message)
        }
    }
}

#[test]
fn every_kind_of_file_reads_as_in_one_process() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(1));
        let either_side = |row: usize, column: usize| (row + column).is_multiple_of(2) == (row >= column);
        let coordinates: [(_, _, Places); 5] = [
            ("real general", 1, |_, _| true),
            ("real symmetric", 1, either_side),
            ("real skew-symmetric", 1, |row, column| row > column),
            ("complex hermitian", 2, |row, column| row <= column),
            ("pattern symmetric", 0, |row, column| row >= column),
        ];
        for (kind, values, keep) in coordinates {
            let text =
                file(&format!("matrix coordinate {kind}"), &format!("60 60 {LINES}"), &entries(random, values, keep));
            assert_eq!(read_alike::<Complex64>(&team, &text, kind), None);
        }
        let arrays = [
            ("matrix array integer general", "70 130", 9100),
            ("matrix array integer symmetric", "134 134", 9045),
            ("matrix array integer skew-symmetric", "135 135", 9045),
            ("vector array integer general", "9000", 9000),
        ];
        for (kind, sizes, count) in arrays {
            let lines: Vec<_> = (0..count).map(|_| (random.i64(-1..2) * random.i64(0..1 << 26)).to_string()).collect();
            assert_eq!(read_alike::<f32>(&team, &file(kind, sizes, &lines), kind), None);
        }
        let small = "%%MatrixMarket matrix coordinate real general\r2 4000000000000 1\r2 3999999999999 1D-3";
        let others = [
            written(&matrix::<f64>(random, (9000, 500), 9, 1), true),
            small.into(),
            format!("\u{feff}{small}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            file("vector coordinate real general", "5 1", &["4 0.5".into()]),
            file("matrix coordinate real general", "0 0 0", &[]),
        ];
        for (number, text) in others.iter().enumerate() {
            assert_eq!(read_alike::<f64>(&team, text, &format!("file {number}")), None);
        }
    });
}

#[test]
fn a_bad_file_gives_every_rank_the_message_of_one_process() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(2));
        let lines = entries(random, 1, |row, column| row > column);
        let damaged = |symmetry: &str, declared: usize, changes: &[(usize, &str)]| {
            let mut lines = lines.clone();
            changes.iter().for_each(|&(number, line)| lines[number] = line.into());
            file(&format!("matrix coordinate real {symmetry}"), &format!("60 60 {declared}"), &lines)
        };
        let gzipped = written(&matrix::<f64>(random, (9000, 500), 9, 1), true);
        let cases = [
            (damaged("general", LINES, &[(3000, "1 1 0,5"), (5000, "0 1 1")]), "has a comma"),
            (damaged("general", LINES, &[(LINES - 1, "61 1 1")]), "row 61 is out of range"),
            (damaged("general", 4000, &[(6000, "x")]), "extra entry"),
            (damaged("general", LINES + 1, &[]), "ends after 9000 entries"),
            (damaged("symmetric", LINES, &[(8000, "1 2 1"), (8001, "5 7 1"), (8002, "3 7 1")]), "lists one triangle"),
            ([damaged("general", LINES + 1, &[]), b"2 1".into()].concat(), "seems cut short"),
            (gzipped[..gzipped.len() * 2 / 3].to_vec(), "gzip stream stops"),
            (file("matrix coordinate complex general", "1 1 0", &[]), "the file is complex"),
            (b"1 1 1\n".into(), "starts with a banner"),
        ];
        for (text, cause) in cases {
            let message = read_alike::<f64>(&team, &text, cause).expect(cause);
            assert!(message.contains(cause), "{message}");
        }
    });
}

#[test]
fn the_written_bytes_are_those_of_one_process() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(3));
        for (rows, gzip) in [(0, true), (3, false), (20_000, false), (20_000, true)] {
            let whole = matrix::<f64>(random, (rows, 1 << 40), 9, 2);
            let mut bytes = Vec::new();
            anyhow(&team, random, &whole).write_to("out", &mut bytes, gzip).unwrap();
            assert!(bytes == if team.rank() == 0 { written(&whole, gzip) } else { Vec::new() }, "{rows} rows");
        }
    });
}

#[test]
fn a_path_is_written_whole_or_fails_on_every_rank() {
    on_ranks(&RANK_COUNTS, |world| {
        let (team, random) = (Team::new(world, &Device::cpu()), &mut Rng::with_seed(4));
        let (whole, folder) = (matrix::<f64>(random, (20_000, 50), 9, 2), tempfile::tempdir().unwrap());
        let (a, path) = (anyhow(&team, random, &whole), folder.path().join("a.mtx.gz"));
        assert_eq!(Distributed::<f64>::read(&team, &path).unwrap_err().kind(), ErrorKind::File);
        assert_eq!(a.write(path.join("below")).unwrap_err().kind(), ErrorKind::File);
        let error = a.write_to("small", &mut Cursor::new(&mut vec![0; 600_000][..]), false).unwrap_err();
        assert_eq!(error.to_string(), "small: failed to write whole buffer");

        a.write(&path).unwrap();
        assert_same(&Distributed::read(&team, &path).unwrap(), &whole, "read back");
        assert_eq!(folder.path().read_dir().unwrap().count(), usize::from(team.rank() == 0));
    });
}
