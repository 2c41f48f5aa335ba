//! Builds a kernel's HIP source into a shared library for the host.

use super::adapt::adapt;
use rowfold_core::{Error, Result};
use rowfold_driver::{Compiler, Target};
use std::ffi::OsString;
use std::process::Command;
use std::{fs, io};

/// Kernels reinterpret memory, count on integers wrapping, and round every operation as written.
const FLAGS: &str = "-std=c++17 -O1 -w -pipe -fPIC -shared -fno-strict-aliasing -fwrapv -ffp-contract=off \
                     -fno-exceptions -fno-math-errno -nodefaultlibs";

/// The compiler that `CXX` names, or else `c++`.
pub struct HostCompiler {
    program: OsString,
    lanes: usize,
    identity: String,
}

impl HostCompiler {
    pub fn find(lanes: usize) -> Result<Self> {
        let program = std::env::var_os("CXX").unwrap_or_else(|| "c++".into());
        let version = Command::new(&program).arg("--version").output().map_err(|error| {
            Error::Unavailable(format!("the emulator needs a C++ compiler, but {} failed: {error}", program.display()))
        })?;
        let version = String::from_utf8_lossy(&version.stdout);
        let recipe = [FLAGS, include_str!("prelude.hpp"), include_str!("adapt.rs")].concat();
        let recipe = xxhash_rust::xxh3::xxh3_64(recipe.as_bytes());
        Ok(Self { program, lanes, identity: format!("{version} {} {lanes} {recipe}", std::env::consts::ARCH) })
    }

    fn build(&self, name: &str, source: &str) -> io::Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let (input, output) = (folder.path().join("kernel.cpp"), folder.path().join("kernel.so"));
        fs::write(&input, adapt(name, source, self.lanes))?;
        let mut command = Command::new(&self.program);
        command.args(FLAGS.split(' ')).arg(input).arg("-o").arg(&output).args(["-lm", "-lc", "-lgcc"]);
        let outcome = command.output()?;
        if !outcome.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&outcome.stderr)));
        }
        fs::read(output)
    }
}

impl Compiler for HostCompiler {
    fn target(&self) -> Target {
        Target::hip(self.lanes)
    }

    fn architecture(&self) -> &str {
        if self.lanes == 32 { "emulator32" } else { "emulator64" }
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        self.build(name, source).map_err(|error| Error::Driver(format!("the emulator could not build {name}: {error}")))
    }
}
