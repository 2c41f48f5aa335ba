//! The operations that take cuSPARSE several calls. Each product among them gets its own fastest algorithm.

use super::Cusparse;
use super::memory::Output;
use crate::timing;
use anyhow::Result;
use rowfold_core::raw::RawCsr;

impl Cusparse {
    /// A·B + A.
    pub(super) fn product_plus(&self, a: &RawCsr, b: &RawCsr, runs: usize) -> Result<(f64, Output)> {
        let algorithm = self.fastest_algorithm(a, b);
        timing::median(runs, || {
            let ab = self.multiply(a, b, algorithm)?;
            self.sum(&ab.raw, a)
        })
    }

    /// Aᵀ·B.
    pub(super) fn transposed_product(&self, a: &RawCsr, b: &RawCsr, runs: usize) -> Result<(f64, Output)> {
        let algorithm = self.transpose(a).map(|at| self.fastest_algorithm(&at.raw, b))?;
        timing::median(runs, || {
            let at = self.transpose(a)?;
            self.multiply(&at.raw, b, algorithm)
        })
    }

    /// Pᵀ·(A·P).
    pub(super) fn galerkin(&self, a: &RawCsr, p: &RawCsr, runs: usize) -> Result<(f64, Output)> {
        let inner = self.fastest_algorithm(a, p);
        let factors = || anyhow::Ok((self.transpose(p)?, self.multiply(a, p, inner)?));
        let outer = factors().map(|(r, ap)| self.fastest_algorithm(&r.raw, &ap.raw))?;
        timing::median(runs, || {
            let (r, ap) = factors()?;
            self.multiply(&r.raw, &ap.raw, outer)
        })
    }
}
