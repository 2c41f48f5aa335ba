//! What a phase tells every method.

use crate::jit::Types;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::config::Config;
use crate::product::shared::operands::{KernelMode, Operands};

/// One count or one fill.
#[derive(Clone, Copy)]
pub struct Phase<'a> {
    pub config: &'a Config,
    pub operands: Operands,
    pub filter: MaskFilter,
    pub mode: KernelMode,
}

impl Phase<'_> {
    /// What its kernels are compiled for. Those that write no values serve all value types and semirings.
    pub fn types(&self) -> Types {
        let types = self.config.types;
        if self.mode.values { Types { semiring: self.mode.semiring, ..types } } else { Types::pattern(types.index) }
    }
}
