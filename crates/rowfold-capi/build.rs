//! Generates the exported functions.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    // The CPU's worker threads run this library's code until the process ends, so it is never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librowfold_capi.so,-z,nodelete");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(folder.join("exports.rs"), rowfold_interface::exports())
}
