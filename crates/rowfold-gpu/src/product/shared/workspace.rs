//! The device memory that a count takes.

use crate::Gpu;
use crate::scratch::Budget;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};

/// Buffers that live as long as a count's analysis, and what is left of the budget for more.
pub struct Workspace<'a> {
    pub gpu: &'a Gpu,
    pub budget: Budget,
    pub buffers: Vec<Buffer>,
}

impl<'a> Workspace<'a> {
    pub fn new(gpu: &'a Gpu, budget: Budget) -> Self {
        Self { gpu, budget, buffers: Vec::new() }
    }

    /// Memory that the budget has allowed for already.
    pub fn required(&mut self, bytes: usize) -> Result<Address> {
        Ok(self.buffers.push_mut(self.gpu.allocate(bytes)?).address())
    }

    /// Memory that a method needs, or an error if the budget or the card lacks it.
    pub fn within_budget(&mut self, bytes: usize) -> Result<Address> {
        if !self.budget.spend(bytes) {
            return Err(Error::Budget { budget: self.budget.bytes(), minimum: bytes });
        }
        self.required(bytes)
    }

    /// Memory that the count can do without, if the budget and the card have it.
    pub fn optional(&mut self, bytes: usize) -> Result<Option<Address>> {
        let buffer = self.budget.allocate(self.gpu, bytes)?;
        Ok(buffer.map(|buffer| self.buffers.push_mut(buffer).address()))
    }
}
