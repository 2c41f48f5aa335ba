//! Finding and loading the vendors' shared libraries.

use libloading::Library;
use rowfold_core::{Error, Result};
use std::borrow::Borrow;
use std::cmp::Reverse;
use std::ffi::{CStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Loads the first of `names` that the system's loader finds or that lies in one of `folders`, and keeps it
/// loaded. The error ends with `advice`.
///
/// # Safety
/// Libraries of these names are safe to load.
pub unsafe fn load(names: &[impl Borrow<str>], folders: &[PathBuf], advice: &str) -> Result<&'static Library> {
    let mut cause = String::new();
    for name in names.iter().map(Borrow::borrow) {
        let installed = folders.iter().map(|folder| folder.join(name)).filter(|path| path.exists());
        for path in std::iter::once(PathBuf::from(name)).chain(installed) {
            // SAFETY: the caller vouches for the library.
            match unsafe { Library::new(&path) } {
                Ok(library) => {
                    // SAFETY: the caller vouches for the library.
                    unsafe { load_builtins(&path) };
                    return Ok(Box::leak(Box::new(library)));
                }
                Err(error) if path.is_absolute() => {
                    cause = format!(" ({})", std::error::Error::source(&error).unwrap_or(&error));
                }
                Err(_) => {}
            }
        }
    }
    Err(Error::Unavailable(format!("could not load {}{cause}; {advice}", names.join(" or "))))
}

/// The library of this name if the process has loaded it, which it then stays.
pub fn if_loaded(name: &str) -> Option<&'static Library> {
    // SAFETY: nothing is loaded, so no initialiser runs.
    let library =
        unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
    Some(Box::leak(Box::new(library.into())))
}

/// How many libraries the process has ever loaded, which is at least one.
pub fn loads_so_far() -> u64 {
    unsafe extern "C" fn read_first(library: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        const STOP: c_int = 1;
        // SAFETY: the loader passes a valid record, and the place that it was given below.
        unsafe { count.cast::<u64>().write((*library).dlpi_adds) };
        STOP
    }
    let mut count = 0u64;
    // SAFETY: the callback writes only the count.
    unsafe { libc::dl_iterate_phdr(Some(read_first), (&raw mut count).cast()) };
    count
}

/// The text in a buffer that a library has filled with a C string.
pub fn text_of(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// A compiler opens its library of built-in functions by name, which fails off the loader's path unless that is
/// loaded already.
///
/// # Safety
/// As for [`load`].
unsafe fn load_builtins(compiler: &Path) {
    let name = compiler.file_name().unwrap_or_default().to_string_lossy().replace(".so", "-builtins.so");
    for path in compiler.parent().into_iter().flat_map(|folder| children(folder, &name)) {
        // SAFETY: it is a part of the library that the caller vouches for.
        std::mem::forget(unsafe { Library::new(path) });
    }
}

/// The CUDA toolkit's library folders, and those of NVIDIA's Python wheels.
pub fn cuda_folders() -> Vec<PathBuf> {
    let mut folders =
        library_folders(roots(["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"], &["/usr/local/cuda", "/opt/cuda"]));
    let wheels = |packages: PathBuf| ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"].map(|wheel| packages.join(wheel));
    folders.extend(python_packages().into_iter().flat_map(wheels));
    folders
}

/// ROCm's library folders.
pub fn rocm_folders() -> Vec<PathBuf> {
    library_folders(roots(["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"], &["/opt/rocm"]).flat_map(with_rocm_versions))
}

/// A root, and then its folders `core-X.Y`, newest first. ROCm 7.13 and later are installed in those.
fn with_rocm_versions(root: PathBuf) -> Vec<PathBuf> {
    const PREFIX: &str = "core-";
    let version = |folder: &PathBuf| -> Option<Vec<u32>> {
        folder.file_name()?.to_str()?.strip_prefix(PREFIX)?.split('.').map(|part| part.parse().ok()).collect()
    };
    let mut versions = children(&root, PREFIX);
    versions.sort_by_key(|folder| Reverse(version(folder)));
    std::iter::once(root).chain(versions).collect()
}

/// The folders that some variables name, and then the usual ones.
fn roots(variables: [&str; 3], usual: &[&str]) -> impl Iterator<Item = PathBuf> {
    variables.into_iter().filter_map(folder_in).chain(usual.iter().map(PathBuf::from))
}

fn library_folders(roots: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    roots.flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
}

/// The folder of Python packages that this library was loaded from, and that of the active environment.
fn python_packages() -> Vec<PathBuf> {
    let own_file = file_of(python_packages as *const c_void).unwrap_or_default();
    let own = own_file.ancestors().find(|path| path.ends_with("site-packages") || path.ends_with("dist-packages"));
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in);
    let active = environments.flat_map(|root| children(&root.join("lib"), "python3"));
    own.map(PathBuf::from).into_iter().chain(active.map(|python| python.join("site-packages"))).collect()
}

/// The program or shared library that holds some code.
pub fn file_of(code: *const c_void) -> Option<PathBuf> {
    // SAFETY: the record is plain data, and `dladdr` only looks the address up, setting the name to a C string.
    let name = unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(code, &mut record);
        (!record.dli_fname.is_null()).then(|| CStr::from_ptr(record.dli_fname))?
    };
    std::path::absolute(name.to_str().ok()?).ok()
}

/// The folder that a variable names. An empty one names none, lest code be loaded from the working directory.
fn folder_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect()
}
