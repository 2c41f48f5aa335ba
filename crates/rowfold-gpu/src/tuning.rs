//! Joins the tables of thresholds, each of which is the `tuning.rs` in its operation's folder.

use crate::kernels::tuning::KernelTuning;
use crate::nonzeros::tuning::NonzerosTuning;
use crate::pattern::tuning::PatternTuning;
use crate::product::tuning::ProductTuning;
use crate::sampled::tuning::SampledTuning;
use crate::sum::tuning::SumTuning;
use crate::transpose::tuning::TransposeTuning;
use rowfold_core::{Error, Result};

/// The thresholds by which the GPU back end chooses its methods. The defaults were measured on an H100.
///
/// None changes a result's bits, but for the rounding of a sampled product.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    pub(crate) kernels: KernelTuning,
    pub(crate) nonzeros: NonzerosTuning,
    pub(crate) pattern: PatternTuning,
    pub(crate) product: ProductTuning,
    pub(crate) sampled: SampledTuning,
    pub(crate) sum: SumTuning,
    pub(crate) transpose: TransposeTuning,
}

impl Tuning {
    /// Tiny thresholds, so that a test's small inputs reach every kernel and every path through it.
    pub fn shrunk() -> Self {
        Self {
            kernels: KernelTuning::shrunk(),
            nonzeros: NonzerosTuning::shrunk(),
            pattern: PatternTuning::shrunk(),
            product: ProductTuning::shrunk(),
            sampled: SampledTuning::shrunk(),
            sum: SumTuning::shrunk(),
            transpose: TransposeTuning::shrunk(),
        }
    }

    /// Changes one threshold, for experiments. `sum.depth` names the `depth` in this crate's `src/sum/tuning.rs`.
    ///
    /// # Safety
    /// Kernels size their memory by these numbers, and assume the ranges that the tables give.
    pub unsafe fn set(&mut self, name: &str, value: usize) -> Result<()> {
        let threshold =
            self.by_name(name).ok_or_else(|| Error::Argument(format!("there is no threshold called {name}")))?;
        *threshold = value;
        Ok(())
    }

    fn by_name(&mut self, name: &str) -> Option<&mut usize> {
        let (table, name) = name.split_once('.')?;
        match table {
            "kernels" => self.kernels.by_name(name),
            "nonzeros" => self.nonzeros.by_name(name),
            "pattern" => self.pattern.by_name(name),
            "product" => self.product.by_name(name),
            "sampled" => self.sampled.by_name(name),
            "sum" => self.sum.by_name(name),
            "transpose" => self.transpose.by_name(name),
            _ => None,
        }
    }
}
