//! Matrix Market files and generated matrices.

mod faults;
mod forms;
mod generated;
mod large;
mod mutations;

use flate2::write::GzEncoder;
use rowfold::market::{Error, Reader, Writer};
use rowfold::{Csr, Device, Index, Offset, Value};
use std::io::Write;

/// A file from the banner's last three words and the lines after it.
fn file(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {kind}\n{body}")
}

fn read_on<T: Value>(threads: usize, text: impl AsRef<[u8]>) -> Result<Csr<T, i64, i64>, Error> {
    Ok(Reader::new("a.mtx", text.as_ref())?.read(&Device::cpu_with_threads(threads).unwrap())?.matrix)
}

fn entries<T: Value>(text: impl AsRef<[u8]>) -> Vec<(usize, usize, T)> {
    read_on(1, text).unwrap().triplets().unwrap().collect()
}

fn written<T: Value, O: Offset<I>, I: Index>(matrix: &Csr<T, O, I>, gzip: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    Writer::new("c.mtx", &mut bytes).gzip(gzip).write(matrix).unwrap();
    bytes
}

fn gzipped(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}
