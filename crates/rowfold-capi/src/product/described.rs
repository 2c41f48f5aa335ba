//! The product of matrices that have descriptors, and rocSPARSE's stages of it. The state is in C's descriptor.

use super::check_some_scalar;
use crate::TOKEN_BUFFER_BYTES;
use crate::arguments::{Answer, Array, Choice, Object};
use crate::call::{Offsets, PlacedCall};
use crate::descriptors::{Sparse, SparseDescriptor};
use crate::enums::{Algorithm, DataType, Stage};
use crate::handle::{Handle, Settings};
use crate::status::{Result, Status};
use crate::terms::{CsrOperand, GivenTerms, Terms};
use rowfold::raw::{Format, Op, Parts, RawCsr};

pub struct Described {
    pub handle: Object<Handle>,
    pub ops: [Choice<Op>; 2],
    pub a: Object<SparseDescriptor>,
    pub b: Object<SparseDescriptor>,
    pub d: Option<Object<SparseDescriptor>>,
    pub c: Object<SparseDescriptor>,
    /// Absent in calls that take it from the matrices.
    pub compute_type: Option<Choice<DataType>>,
    pub algorithm: Choice<Algorithm>,
}

impl Described {
    pub fn run_stage(&self, stage: Choice<Stage>, scalars: [Array; 2], size: Answer<usize>, buffer: Array) -> Result {
        let (settings, stage) = (self.check_arguments()?, stage.get()?);
        let stage = match stage {
            Stage::Automatic if buffer.is_null() => Stage::BufferSize,
            Stage::Automatic if self.c.matrix()?.entries == 0 => Stage::Count,
            stage => stage,
        };
        if stage == Stage::BufferSize {
            size.require()?;
        }
        self.check_types()?;
        let mut given = GivenTerms::of(scalars);
        if given.is_none() && matches!(stage, Stage::Count | Stage::Symbolic) {
            given = self.c.get()?.given_terms;
        }
        check_some_scalar(given)?;
        let parts = match stage {
            Stage::BufferSize => {
                self.c.get_mut()?.given_terms = given;
                return size.set(TOKEN_BUFFER_BYTES);
            }
            Stage::Count => return self.count(&settings, given, Offsets::Callers),
            Stage::Compute | Stage::Automatic => Parts::Both,
            Stage::Symbolic => Parts::Columns,
            Stage::Numeric => Parts::Values,
        };
        let (terms, c) = self.terms(given)?;
        if let Terms::Nothing = terms {
            return Ok(());
        }
        let scalars = terms.scalars_among(scalars);
        PlacedCall::filling(&settings, terms, scalars, c, true, parts)?.fill(&mut self.c.get_mut()?.saved, parts)
    }

    /// Counts, and leaves the number of entries in C's descriptor: 0 after a failure, for callers that read no status.
    pub(super) fn count(&self, settings: &Settings, given: GivenTerms, offsets: Offsets) -> Result {
        let outcome = self.terms(given).and_then(|(terms, c)| {
            PlacedCall::counting(settings, terms, c, offsets, Array::ABSENT)?.0.count(&mut self.c.get_mut()?.saved)
        });
        self.c.matrix_mut()?.entries = *outcome.as_ref().unwrap_or(&0);
        outcome.map(drop)
    }

    /// Checks the handle, and that each descriptor is there and each enumeration known.
    pub(super) fn check_arguments(&self) -> Result<Settings> {
        let settings = self.handle.settings()?;
        self.ops.iter().try_for_each(|op| op.get().map(drop))?;
        self.descriptors().try_for_each(|descriptor| descriptor.get().map(drop))?;
        self.compute_type.map(Choice::get).transpose()?;
        self.algorithm.get().map(|_| settings)
    }

    pub(super) fn check_types(&self) -> Result {
        let first = self.a.matrix()?;
        let data_type = self.compute_type.map_or(Ok(first.data_type), Choice::get)?;
        let check = |status: Status, problem: &dyn Fn(&Sparse) -> Option<String>| {
            self.descriptors().try_for_each(|descriptor| match problem(&descriptor.get()?.matrix) {
                Some(problem) => status.because(format!("{} {problem}", descriptor.name)),
                None => Ok(()),
            })
        };
        check(Status::NotImplemented, &|Sparse { format, .. }| {
            (*format != Format::Csr).then(|| format!("is {format:?}, but a product takes Csr"))
        })?;
        check(Status::NotImplemented, &|Sparse { data_type: own, .. }| {
            (*own != data_type).then(|| format!("has {own:?} values, but the product is in {data_type:?}"))
        })?;
        check(Status::TypeMismatch, &|Sparse { widths, .. }| {
            (*widths != first.widths).then(|| format!("has {widths:?} indices, but A has {:?}", first.widths))
        })?;
        first.csr()?;
        self.descriptors().try_for_each(|descriptor| descriptor.matrix()?.check_plain(descriptor.name))
    }

    fn descriptors(&self) -> impl Iterator<Item = Object<SparseDescriptor>> {
        [self.a, self.b].into_iter().chain(self.d).chain([self.c])
    }

    /// The terms that have a scalar and entries, and C, after checking that their shapes go together.
    pub(super) fn terms(&self, given: GivenTerms) -> Result<(Terms, RawCsr)> {
        let c = self.c.matrix()?.csr()?;
        let check_shape = |name: &str, (rows, cols): (usize, usize)| match (c.pattern.rows, c.pattern.cols) {
            shape if shape == (rows, cols) => Ok(()),
            (m, n) => Status::InvalidSize.because(format!("{name} is {rows}×{cols}, but C is {m}×{n}")),
        };
        let [op_a, op_b] = self.ops;
        let a = CsrOperand { matrix: self.a.matrix()?.csr()?, op: op_a.get()? };
        let b = CsrOperand { matrix: self.b.matrix()?.csr()?, op: op_b.get()? };
        let factors = (given.product && a.matrix.pattern.entries > 0 && b.matrix.pattern.entries > 0).then_some((a, b));
        if factors.is_some() {
            let ((m, k), (inner, n)) = (a.shape(), b.shape());
            if k != inner {
                return Status::InvalidSize.because(format!("op(A) is {m}×{k}, but op(B) is {inner}×{n}"));
            }
            check_shape("op(A)·op(B)", (m, n))?;
        }
        let addend = self.d.map(|d| d.matrix()?.csr()).transpose()?.filter(|d| given.addend && d.pattern.entries > 0);
        addend.map_or(Ok(()), |d| check_shape("D", (d.pattern.rows, d.pattern.cols)))?;
        Ok((Terms::product(factors, addend), c))
    }
}
