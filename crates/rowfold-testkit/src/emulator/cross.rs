//! Has the vendors' compilers build each kernel that the emulator runs, which finds their errors without a card.

use crate::settings::run_all;
use rowfold_core::{Error, Result};
use rowfold_driver::{Kernel, RuntimeCompiler};
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

/// How many of a kernel's variants are compiled, unless `ROWFOLD_TEST_ALL` asks for all. Each takes seconds.
const VARIANTS: usize = 2;

/// The compilers for real cards, and how many variants of each kernel they have been given.
#[derive(Default)]
pub struct CrossCompilers {
    compilers: Vec<RuntimeCompiler>,
    variants: Mutex<HashMap<&'static str, usize>>,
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
        Ok(Self { compilers, variants: Mutex::default() })
    }

    /// Compiles a kernel that is being loaded for the first time.
    pub fn check(&self, kernel: &Kernel) -> Result<()> {
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = *variants.entry(kernel.name).and_modify(|seen| *seen += 1).or_default();
        drop(variants);
        if seen >= VARIANTS && !run_all() {
            return Ok(());
        }
        self.compilers.iter().try_for_each(|compiler| (kernel.image)(compiler).map(drop))
    }
}
