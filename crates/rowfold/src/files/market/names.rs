//! What the name of an output says about its format.

use std::io::{self, ErrorKind};
use std::path::Path;

/// The extensions of formats that are not written: of matrices and tables, of compressions and archives, and of
/// pictures.
const OTHER_FORMATS: &str = "npz npy csv tsv edges edgelist mat h5 hdf5 h5ad nc json parquet feather arrow pkl pickle \
    pt safetensors rds rb hb rua xls xlsx \
    zst zstd bz2 xz lz4 lzma lz br z zip 7z tar tgz \
    png svg jpg pdf";

/// Whether a file of this name is written gzipped: whether it ends in `.gz`.
pub fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// Refuses a name that says another format than Matrix Market, plain or gzipped.
pub fn check_output_name(path: &Path) -> io::Result<()> {
    let uncompressed = if is_gzip_name(path) { path.with_extension("") } else { path.into() };
    let extension = uncompressed.extension().unwrap_or_default();
    match OTHER_FORMATS.split(' ').find(|other| extension.eq_ignore_ascii_case(other)) {
        None => Ok(()),
        Some(other) => Err(io::Error::new(
            ErrorKind::Unsupported,
            format!("the name says .{other}, but Rowfold writes Matrix Market; end it in .mtx or .mtx.gz"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_says_another_format_is_refused() {
        let is_taken = |name| check_output_name(Path::new(name)).is_ok();
        assert!(
            ["c.mtx", "c.MTX.GZ", "c.gz", "c.txt", "c", "csv", "a.npz.mtx", "/dev/stdout"].into_iter().all(is_taken)
        );
        assert!(!["c.npz", "c.CSV", "c.mtx.zst", "c.csv.gz", "c.tar.gz", "c.mtx.bz2"].into_iter().any(is_taken));
    }
}
