//! The Python scripts, which travel inside the executable.

use crate::options::{Indices, Operation, Options, word};
use crate::suite::Case;
use crate::timing::{LEAST_MS, Measurement};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../python/", $name)))),*] };
}

/// An interpreter, and the scripts laid out for it.
pub struct Python<'a> {
    options: &'a Options,
    scripts: TempDir,
    has_torch: OnceCell<bool>,
}

impl<'a> Python<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let scripts = tempfile::tempdir()?;
        for (name, text) in scripts!(
            "catalogue.py",
            "chart.py",
            "csr_file.py",
            "dense.py",
            "libraries.py",
            "peer.py",
            "recipes.py",
            "sampled.py",
            "suite.py"
        ) {
            std::fs::write(scripts.path().join(name), text)?;
        }
        Ok(Self { options, scripts, has_torch: OnceCell::new() })
    }

    /// Generates or converts the chosen cases, unless the cache has them.
    pub fn cases(&self, size: &str, operations: &[Operation]) -> Result<Vec<Case>> {
        let Options { cache, suites, cases, files, seed, .. } = self.options;
        let suites: Vec<_> = suites.iter().filter(|&suite| suite != "none").collect();
        let request = json!({
            "cache": cache,
            "size": size,
            "seed": seed,
            "market": operations.iter().any(|operation| operation.uses_files()),
            "lower": operations.contains(&Operation::Triangles),
            "suites": suites,
            "cases": cases,
            "files": files,
        });
        Ok(serde_json::from_slice(&self.run("suite.py", [request.to_string()])?)?)
    }

    /// Times and checks a CPU peer.
    pub fn peer(&self, library: &str, operation: Operation, case: &Case) -> Result<Measurement> {
        let request = json!({
            "library": library,
            "operation": word(operation),
            "case": case,
            "value_type": word(self.options.values),
            "wide": self.options.indices != Indices::Narrow,
            "threads": self.options.threads(),
            "runs": self.options.runs,
            "least_ms": LEAST_MS,
        });
        let script = match operation {
            Operation::Dense => "dense.py",
            _ if operation.is_sampled() => "sampled.py",
            _ => "peer.py",
        };
        Ok(serde_json::from_slice(&self.run(script, [request.to_string()])?)?)
    }

    /// Whether PyTorch is installed. It is too large to be among the requirements.
    pub fn has_torch(&self) -> bool {
        let probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)";
        let is_found =
            || Command::new(&self.options.python).args(["-c", probe]).status().is_ok_and(|status| status.success());
        *self.has_torch.get_or_init(is_found)
    }

    pub fn chart(&self, table: &Path, chart: &Path) -> Result<()> {
        self.run("chart.py", [table, chart]).map(drop)
    }

    fn run(&self, script: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        let output = Command::new(&self.options.python)
            .arg(self.scripts.path().join(script))
            .args(arguments)
            .env("OMP_NUM_THREADS", self.options.threads().to_string())
            .env("OPENBLAS_NUM_THREADS", "1")
            .output()
            .with_context(|| format!("cannot run {}", self.options.python.display()))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let cause = errors.lines().last().map_or_else(|| output.status.to_string(), str::to_owned);
        ensure!(output.status.success(), "{script}: {cause}");
        Ok(output.stdout)
    }
}
