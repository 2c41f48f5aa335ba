//! Installs the C interface in a temporary prefix, and builds and runs programs against it as users do.
//!
//! Programs that use the stand-in run on an NVIDIA card if there is one, and otherwise on the CPU. Those that use the
//! mock of HIP run on the emulator.

use rowfold_testkit::TestDevice;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};
use tempfile::TempDir;

const C: &str = "cc -std=c99 -Wall -Wextra -Wpedantic -Werror";
const CPP: &str = "c++ -std=c++17 -Wall -Werror -pthread";

/// What each of the examples prints.
const SQUARE: &str = "0 0 1\n0 1 8\n1 1 9\n";

/// The folder of this test, in which cargo also leaves the libraries.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap().parent().unwrap().to_owned());

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = BUILT.with_file_name("test-prefix");
    rowfold_interface::install(&BUILT, &prefix).unwrap();
    prefix
});

/// A path from this crate's folder, in which tests start.
fn source(path: &str) -> PathBuf {
    std::path::absolute(path).unwrap()
}

/// Runs a script in a new folder, and returns what it prints.
fn shell(script: &str) -> String {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&folder).envs([
        ("BUILT", BUILT.clone()),
        ("PREFIX", PREFIX.clone()),
        ("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig")),
        ("PROGRAMS", source("tests/programs")),
        ("EXAMPLES", source("../../examples")),
    ]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}\n{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn build_and_run(compiler: &str, sources: &str, package: &str) -> String {
    shell(&format!("{compiler} {sources} $(pkg-config --cflags --libs {package}) -o program; ./program"))
}

/// Runs a script that builds and runs a program, and says whether the program loaded any GPU kernel.
fn loads_kernels(script: &str) -> bool {
    shell(&format!("export ROWFOLD_DUMP_DIR=kernels; mkdir kernels; {script} >&2; ls kernels")).contains(".bin")
}

/// Runs a C++ program with the stand-in. If an NVIDIA card is under test, the program must have used it.
fn run_on_stand_in(program: &str) {
    let mut drivers = rowfold_testkit::devices(cfg!(feature = "gpu")).into_iter().filter_map(TestDevice::driver);
    let needs_card = drivers.any(|driver| driver.info().name == "cuda:0");
    let build = format!(r#"{CPP} "$PROGRAMS/{program}" $(pkg-config --cflags --libs rowfold-hip)"#);
    let used_card = loads_kernels(&format!("{build}; ./a.out"));
    assert!(used_card || !needs_card, "{program} ran on the CPU");
}

/// Runs a C++ program with the mock of HIP in place of ROCm's libraries. `command` starts it as `./a.out`.
///
/// The library with the runtime's bare name is another release's, which must not be loaded beside the program's own.
#[cfg(feature = "gpu")]
fn run_on_mock(program: &str, command: &str) {
    let used_emulator = loads_kernels(&format!(
        r#"ln -s "$BUILT/librowfold_mock_hip.so" libamdhip64.so.6
        ln -s libamdhip64.so.6 libhiprtc.so.6
        {C} -shared -fPIC "$PROGRAMS/driver.c" -o libamdhip64.so
        {CPP} "$PROGRAMS/{program}" $(pkg-config --cflags rowfold-hip) $(pkg-config --libs rowfold) libamdhip64.so.6
        LD_LIBRARY_PATH="$PWD:$LD_LIBRARY_PATH" {command}"#
    ));
    assert!(used_emulator, "{program} ran on the CPU");
}

/// The functions that headers declare, each with its parameters' types as the C compiler gives them.
fn declared(headers: &[&str], flags: &str) -> BTreeMap<String, String> {
    let includes: String = headers.iter().map(|header| format!(" -include {header}")).collect();
    let text = shell(&format!("gcc -fsyntax-only -aux-info list {flags}{includes} -x c /dev/null; cat list"));
    let parse = |line: &str| {
        let (head, parameters) = line.split_once("*/ extern ")?.1.split_once(" (")?;
        let name = head.rsplit([' ', '*']).next()?;
        name.starts_with(['h', 'r']).then(|| (name.to_owned(), parameters.to_owned()))
    };
    text.lines().filter_map(parse).collect()
}

#[test]
fn every_route_gives_the_reference_result() {
    run_on_stand_in("routes.cpp");
}

#[test]
fn known_hard_cases_are_right() {
    run_on_stand_in("cases.cpp");
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn calls_that_never_wait_are_captured_on_a_card() {
    run_on_stand_in("capture.cpp");
}

/// Each type has kernels of its own to compile, so the short form takes the one with complex values and mixed indices.
#[cfg(feature = "gpu")]
#[test]
fn every_route_gives_the_reference_result_on_the_emulator() {
    run_on_mock("routes.cpp", if rowfold_testkit::run_all() { "./a.out" } else { "./a.out 2" });
}

#[cfg(feature = "gpu")]
#[test]
fn known_hard_cases_are_right_on_the_emulator() {
    run_on_mock("cases.cpp", "./a.out");
}

#[cfg(feature = "gpu")]
#[test]
fn the_runtime_is_waited_for_and_gets_its_memory_back() {
    run_on_mock("runtime.cpp", "ROWFOLD_MOCK_PAGEABLE=1 ./a.out");
}

#[test]
fn the_stand_in_reports_its_device_and_errors() {
    build_and_run(C, r#""$PROGRAMS/stand_in.c""#, "rowfold-hip");
}

#[test]
fn bad_arguments_get_the_vendors_statuses_and_are_logged_on_request() {
    let build = format!(r#"{C} -DROWFOLD_WITHOUT_HIP "$PROGRAMS/statuses.c" $(pkg-config --cflags --libs rowfold)"#);
    let text = shell(&format!(
        "{build}; ROWFOLD_LOG= ./a.out >&2; ROWFOLD_LOG= ./a.out 2>&1; echo next; ROWFOLD_LOG=1 ./a.out 2>&1"
    ));
    assert!(text.starts_with("next\nrowfold: rocsparse_create_handle: handle is null\n"), "{text}");
}

#[test]
fn the_pointers_decide_the_device() {
    shell(&format!(
        r#"{C} -DROWFOLD_WITHOUT_HIP "$PROGRAMS/placement.c" $(pkg-config --cflags --libs rowfold) -ldl
        for name in libcuda.so.1 libamdhip64.so.6; do
            {C} -shared -fPIC -Wl,-soname,$name "$PROGRAMS/driver.c" -o $name
            ln -s $name ${{name%.*}}
        done
        export LD_LIBRARY_PATH="$PWD"
        ./a.out libcuda.so.1 cuda
        ./a.out libamdhip64.so.6 hip"#
    ));
}

#[test]
fn every_fortran_form_reaches_the_library() {
    let modules = r#""$PREFIX"/share/rowfold/fortran/*.f90"#;
    build_and_run("gfortran -std=f2018", &format!(r#"{modules} "$PROGRAMS/forms.f90""#), "rowfold");
}

#[test]
fn the_examples_print_the_square_and_are_those_of_the_guide() {
    let module = r#""$PREFIX/share/rowfold/fortran/hipfort_hipsparse.f90""#;
    let guide = include_str!("../../../docs/porting.md");
    for (compiler, name, package) in [
        (C, "product.c", "rowfold-hip"),
        ("c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -DROWFOLD_WITHOUT_HIP", "product.cpp", "rowfold"),
        (&format!("gfortran {module}"), "product.f90", "rowfold"),
    ] {
        assert_eq!(build_and_run(compiler, &format!(r#""$EXAMPLES/{name}""#), package), SQUARE);
        assert!(guide.contains(&fs::read_to_string(source("../../examples").join(name)).unwrap()), "{name}");
    }
}

#[test]
fn a_cmake_project_finds_both_packages() {
    let text = shell(
        r#"cp "$PROGRAMS/cmake/CMakeLists.txt" "$EXAMPLES/product.c" .
        cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_DISABLE_FIND_PACKAGE_hip=ON >&2
        cmake --build build >&2
        build/product"#,
    );
    assert_eq!(text, SQUARE);
}

#[test]
fn each_library_has_its_own_name_and_exactly_the_functions_of_its_header() {
    for (library, header) in [
        ("libhipsparse.so.1", "hipsparse.h"),
        ("libhipsparse.so.4", "hipsparse.h"),
        ("librocsparse.so.1", "rocsparse.h"),
        ("librowfold_hip.so", "hip/hip_runtime_api.h"),
    ] {
        let path = format!(r#""$PREFIX/lib/{library}""#);
        assert!(shell(&format!("LC_ALL=C readelf -d {path}")).contains(&format!("soname: [{library}]")));
        let symbols = shell(&format!("nm -D --defined-only {path}"));
        let exported = symbols.lines().filter_map(|line| Some(line.split_once(" T ")?.1.to_owned()));
        let declared = declared(&[header], "-DROWFOLD_WITHOUT_HIP $(pkg-config --cflags rowfold-hip)").into_keys();
        assert_eq!(exported.filter(|name| !name.starts_with('_')).collect::<BTreeSet<_>>(), declared.collect());
    }
}

#[test]
#[ignore = "needs the vendors' headers: make test-abi"]
fn the_vendors_headers_declare_the_same_interface() {
    let folder = env::var("ROWFOLD_VENDOR_HEADERS").unwrap();
    let flags = format!(r#"-D__HIP_PLATFORM_AMD__ -D__HIP_PLATFORM_HCC__ -I"{folder}""#);
    let headers = ["hipsparse/hipsparse.h", "rocsparse/rocsparse.h"];
    let (theirs, ours) =
        (declared(&headers, &flags), declared(&headers, r#"-DROWFOLD_WITHOUT_HIP -I"$PREFIX/include""#));
    // Later releases made some descriptors constant, which changes no call.
    let unqualified = |types: &str| {
        ["const_", "Const", "const", " ", "rocsparse_"]
            .iter()
            .fold(types.to_owned(), |types, word| types.replace(word, ""))
    };
    let shared: Vec<_> = ours.iter().filter_map(|(name, ours)| Some((name, ours, theirs.get(name)?))).collect();
    let differing: Vec<_> =
        shared.iter().filter(|(_, ours, theirs)| unqualified(ours) != unqualified(theirs)).collect();
    assert!(shared.len() > 150 && differing.is_empty(), "{differing:#?}");

    let their_text = shell(&format!(r#"cat "{folder}"/*sparse/*.h "{folder}/hip/library_types.h""#));
    let their_words: BTreeSet<_> = their_text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let our_text = shell(r#"cat "$PREFIX"/include/*sparse/*sparse-types.h "$PREFIX/include/rowfold/hip_data_type.h""#);
    let members = our_text.lines().filter_map(|line| line.trim().trim_end_matches(',').split_once(" = "));
    // ROCm 6 renumbered the row order and two algorithms. The old numbers are accepted too.
    let assertions: String = members
        .filter(|&(name, _)| their_words.contains(name) && name != "HIPSPARSE_ORDER_ROW" && !name.contains("_CSR_ALG_"))
        .map(|(name, number)| format!("_Static_assert({name} == {number}, \"{name}\");\n"))
        .collect();
    assert!(assertions.lines().count() > 100);
    shell(&format!(
        "echo '{assertions}' | gcc -fsyntax-only {flags} -include {} -include {} -x c -",
        headers[0], headers[1]
    ));
    let build = format!(r#"gcc {flags} "$EXAMPLES/product.c" $(pkg-config --libs rowfold-hip)"#);
    assert_eq!(shell(&format!("{build}; ./a.out")), SQUARE);
}
