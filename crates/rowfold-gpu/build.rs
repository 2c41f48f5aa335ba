//! Hashes everything that shapes a kernel's source, so that the kernel cache never serves another build's code.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// The manifest pins CubeCL's exact version. Kernels may embed anything from Rowfold's crates below this one, which lie
/// beside it in a checkout and are fixed by the version number in a published package.
const SOURCES: [&str; 4] = ["src", "Cargo.toml", "../rowfold-core/src", "../rowfold-driver/src"];

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    path.hash(hasher);
    if path.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| hash_tree(child, hasher))
    } else {
        fs::read(path).map(|bytes| bytes.hash(hasher))
    }
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for path in SOURCES.map(Path::new) {
        if path.exists() {
            println!("cargo::rerun-if-changed={}", path.display());
            hash_tree(path, &mut hasher)?;
        }
    }
    println!("cargo::rustc-env=ROWFOLD_SOURCE_HASH={:016x}", hasher.finish());
    println!("cargo::rustc-env=ROWFOLD_HASHED_SOURCES={}", SOURCES.join(" "));
    Ok(())
}
