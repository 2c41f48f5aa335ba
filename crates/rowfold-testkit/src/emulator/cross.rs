//! Has the vendors' compilers build each kernel that the emulator runs, which finds their errors without a card.

use crate::settings::run_all;
use rowfold_core::{Error, Result};
use rowfold_driver::{Kernel, RuntimeCompiler};
use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

/// The compilers for real cards, and the kernels of which they have been given a variant.
#[derive(Default)]
pub struct CrossCompilers {
    compilers: Vec<RuntimeCompiler>,
    seen: Mutex<HashSet<&'static str>>,
}

impl CrossCompilers {
    /// A compiler for each architecture in `ROWFOLD_CROSS_COMPILE` whose warps have this width.
    pub fn find(lanes: usize) -> Result<Self> {
        let list = std::env::var("ROWFOLD_CROSS_COMPILE").unwrap_or_default();
        let mut compilers = Vec::new();
        for architecture in list.split([',', ' ']).filter(|name| !name.is_empty()) {
            if let Some(capability) = architecture.strip_prefix("sm_").and_then(|number| number.parse().ok()) {
                if lanes == 32 {
                    compilers.push(RuntimeCompiler::nvrtc(&[13, 12], capability)?);
                }
            } else if !architecture.starts_with("gfx") {
                let advice = "which is not an architecture like sm_90 or gfx90a";
                return Err(Error::Argument(format!("ROWFOLD_CROSS_COMPILE names {architecture}, {advice}")));
            } else if architecture.starts_with("gfx9") == (lanes == 64) {
                compilers.push(RuntimeCompiler::hiprtc(&[7, 6], architecture, lanes)?);
            }
        }
        Ok(Self { compilers, seen: Mutex::default() })
    }

    /// Compiles a kernel's first variant, or under `ROWFOLD_TEST_ALL` each one. That takes seconds.
    pub fn check(&self, kernel: &Kernel) -> Result<()> {
        let is_first = self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(kernel.name);
        if !is_first && !run_all() {
            return Ok(());
        }
        self.compilers.iter().try_for_each(|compiler| (kernel.image)(compiler).map(drop))
    }
}
