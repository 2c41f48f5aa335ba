//! Hashes everything that shapes a kernel's source, so that the kernel cache never serves another build's code.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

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
    // The manifest pins CubeCL's exact version. Kernels take constants from the core's arithmetic, which lies
    // beside this crate in a checkout and is fixed by the version number in a published package.
    for path in ["src", "Cargo.toml", "../rowfold-core/src/value.rs"].map(Path::new) {
        if path.exists() {
            println!("cargo::rerun-if-changed={}", path.display());
            hash_tree(path, &mut hasher)?;
        }
    }
    println!("cargo::rustc-env=ROWFOLD_SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
