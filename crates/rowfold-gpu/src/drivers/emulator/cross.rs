//! Has the makers' compilers build each kernel that the emulator runs, which finds their errors without a card.

use crate::drivers::vendor::{RuntimeCompiler, cuda, hip};
use crate::hardware::Target;
use rowfold_core::{Error, Result};

/// A compiler for each architecture in `ROWFOLD_CROSS_COMPILE` whose planes have this width.
pub fn compilers(lanes: usize) -> Result<Vec<(Target, RuntimeCompiler)>> {
    let list = std::env::var("ROWFOLD_CROSS_COMPILE").unwrap_or_default();
    let mut compilers = Vec::new();
    for architecture in list.split([',', ' ']).filter(|name| !name.is_empty()) {
        if let Some(capability) = architecture.strip_prefix("sm_").and_then(|number| number.parse().ok()) {
            if lanes == 32 {
                compilers.push((cuda::target(capability), RuntimeCompiler::nvrtc(&[13, 12], architecture)?));
            }
        } else if !architecture.starts_with("gfx") {
            let advice = "which is not an architecture like sm_90 or gfx90a";
            return Err(Error::Argument(format!("ROWFOLD_CROSS_COMPILE names {architecture}, {advice}")));
        } else if architecture.starts_with("gfx9") == (lanes == 64) {
            compilers.push((hip::target(lanes), RuntimeCompiler::hiprtc(&[7, 6], architecture)?));
        }
    }
    Ok(compilers)
}
