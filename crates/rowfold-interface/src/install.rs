//! Laying out the libraries, headers, modules and package files. Nothing in them names the prefix, so it can be moved.

use crate::{Interface, Vendor, c, fortran, join};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

macro_rules! installed {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../installed/", $path)))),*] };
}

/// The files that are installed as they are, but for `@VERSION@`.
const FILES: &[(&str, &str)] = &installed![
    "include/rocsparse/rocsparse-complex-types.h",
    "include/rowfold/hip.h",
    "include/rowfold/hip_types.h",
    "include/rowfold/vendor_spgemm.hpp",
    "include/rowfold-hip/hip/hip_complex.h",
    "include/rowfold-hip/hip/hip_runtime.h",
    "include/rowfold-hip/hip/hip_runtime_api.h",
    "include/rowfold-hip/hip/library_types.h",
    "lib/pkgconfig/rowfold.pc",
    "lib/pkgconfig/rowfold-hip.pc",
    "share/rowfold/hip/hip-config.cmake",
];

/// Installs the C interface under `prefix`. `built` is the folder in which cargo left `librowfold_capi.so` and
/// `librowfold_hip.so`. The vendors' libraries are compiled with `$CC`, or else `cc`.
pub fn install(built: &Path, prefix: &Path) -> io::Result<()> {
    let (interface, lib) = (Interface::new(), prefix.join("lib"));
    for (path, text) in FILES {
        write(&prefix.join(path), &text.replace("@VERSION@", env!("CARGO_PKG_VERSION")))?;
    }
    for (folder, files) in
        [("include", c::headers(&interface)), ("share/rowfold/fortran", fortran::modules(&interface))]
    {
        files.iter().try_for_each(|(name, text)| write(&prefix.join(folder).join(name), text))?;
    }
    for name in ["librowfold_capi.so", "librowfold_hip.so"] {
        replace(&lib.join(name), |path| fs::copy(built.join(name), path).map(drop))?;
    }
    for vendor in Vendor::BOTH {
        link_vendor_libraries(&interface, vendor, prefix)?;
        let (library, version) = (vendor.library(), join(vendor.version(), ".", |number| number.to_string()));
        for (suffix, template) in [
            ("config", include_str!("../installed/lib/cmake/config.cmake")),
            ("config-version", include_str!("../installed/lib/cmake/config-version.cmake")),
        ] {
            let text = template.replace("@LIBRARY@", library).replace("@VERSION@", &version);
            write(&lib.join(format!("cmake/{library}/{library}-{suffix}.cmake")), &text)?;
        }
    }
    Ok(())
}

/// Builds one library for each name that a program linked against the vendor's may ask for.
fn link_vendor_libraries(interface: &Interface, vendor: Vendor, prefix: &Path) -> io::Result<()> {
    let (library, lib) = (vendor.library(), prefix.join("lib"));
    let [source, object] = ["c", "o"].map(|extension| lib.join(format!("{library}-forwarders.{extension}")));
    write(&source, &c::forwarders(interface, vendor))?;
    compile(&object, |cc| {
        cc.args(["-O1", "-foptimize-sibling-calls", "-fPIC", "-DROWFOLD_WITHOUT_HIP", "-c", "-I"]);
        cc.arg(prefix.join("include")).arg(&source)
    })?;
    for version in vendor.pick::<&[u32]>(&[1, 4], &[1]) {
        let name = format!("lib{library}.so.{version}");
        compile(&lib.join(&name), |cc| {
            cc.args(["-shared", "-Wl,-rpath,$ORIGIN", &format!("-Wl,-soname,{name}")]).arg(&object);
            cc.arg("-L").arg(&lib).arg("-lrowfold_capi")
        })?;
    }
    [source, object].iter().try_for_each(fs::remove_file)?;
    replace(&lib.join(format!("lib{library}.so")), |path| {
        std::os::unix::fs::symlink(format!("lib{library}.so.1"), path)
    })
}

fn compile(output: &Path, arguments: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<()> {
    replace(output, |output| {
        let mut command = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        let status = arguments(&mut command).arg("-o").arg(output).status()?;
        if status.success() { Ok(()) } else { Err(io::Error::other(format!("{command:?} failed"))) }
    })
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    replace(path, |path| fs::write(path, text))
}

/// Makes a new file in place of any old one, which a running program may have mapped.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let steps = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        make(path)
    };
    steps().map_err(|error| io::Error::new(error.kind(), format!("could not make {}: {error}", path.display())))
}
