//! C = α·op(A)·op(B) + β·C at C's stored places: SDDMM.

use crate::arguments::{Answer, Array, Choice, Object};
use crate::descriptors::{Dense, SparseDescriptor};
use crate::enums::{Algorithm, DataType};
use crate::handle::Handle;
use crate::placement::{Placement, fetch_scalar};
use crate::status::{Result, Status};
use rowfold::raw::{Format, Op, RawFactor, Sampling, Scalar, check_sampling, sample};
use rowfold::{Complex64, ElementType};

pub struct Sampled {
    pub handle: Object<Handle>,
    pub ops: [Choice<Op>; 2],
    pub scalars: [Array; 2],
    pub a: Object<Dense>,
    pub b: Object<Dense>,
    pub c: Object<SparseDescriptor>,
    pub compute_type: Choice<DataType>,
    pub algorithm: Choice<Algorithm>,
}

impl Sampled {
    pub fn buffer_size(&self, size: Answer<usize>) -> Result {
        self.check(Some(size)).and_then(|_| size.set(0))
    }

    pub fn run(&self) -> Result {
        let Some(mut sampling) = self.check(None)? else { return Ok(()) };
        let (settings, compute_type) = (self.handle.settings()?, self.compute_type()?);
        let mut placement = Placement::new(&settings);
        sampling.alpha = placement.scalar(self.scalars[0], compute_type)?;
        sampling.beta = placement.scalar(self.scalars[1], compute_type)?;
        if sampling.alpha != Scalar::Known(Complex64::ZERO) {
            placement.dense("A", &sampling.x.matrix)?;
            placement.dense("B", &sampling.y.matrix)?;
        }
        let (places, index_type) = (sampling.places, sampling.places.index_type);
        if !matches!(places.format, Format::InterleavedCoo | Format::Ell) {
            placement.indices("C", "offsets or rows", places.outer, 1, index_type.offset_bytes())?;
        }
        placement.indices("C", "indices", places.indices, places.entries, index_type.column_bytes())?;
        placement.values("C", sampling.values, places.entries, sampling.value_type)?;
        let device = placement.device()?;
        // SAFETY: the arrays and scalars were found on the device, and have their extents by the caller's promise.
        unsafe {
            // Kernels read scalars in the type of their sums, which is never a 16-bit one.
            if compute_type.is_half() {
                sampling.alpha = Scalar::Known(fetch_scalar(&device, sampling.alpha, compute_type)?);
                sampling.beta = Scalar::Known(fetch_scalar(&device, sampling.beta, compute_type)?);
            }
            Ok(sample(&device, &sampling)?)
        }
    }

    /// Checks all but the arrays, and gives the work without its scalars, unless C is empty.
    pub fn check(&self, size: Option<Answer<usize>>) -> Result<Option<Sampling>> {
        self.handle.settings()?;
        let ops = [self.ops[0].get()?, self.ops[1].get()?];
        self.scalars[0].require()?;
        let (a, b) = (self.a.get()?, self.b.get()?);
        self.scalars[1].require()?;
        let c = self.c.matrix()?;
        let (compute_type, element, value_type) =
            (self.compute_type()?, a.data_type.element_type()?, c.data_type.element_type()?);
        let is_uniform = [compute_type, value_type] == [element; 2];
        let is_widened = compute_type == element.sum_type().into() && [element, compute_type].contains(&value_type);
        if b.data_type != a.data_type || !(is_uniform || is_widened) {
            let types = [a.data_type, b.data_type, c.data_type];
            return Status::NotImplemented.because(format!("A, B and C are {types:?}, for sums in {compute_type}"));
        }
        self.algorithm.get()?;
        size.map_or(Ok(()), |size| size.require())?;
        if ops.contains(&Op::ConjugateTranspose) {
            return Status::NotImplemented.because("the sampled product takes no conjugate transpose");
        }
        if c.entries == 0 {
            return Ok(None);
        }
        c.properties.check_general("C")?;
        let (x, y) = (factor("A", a, ops[0], c.batches.count)?, factor("B", b, ops[1], c.batches.count)?);
        let sampling = Sampling { value_type, batches: c.batches, ..Sampling::new(c.places()?, c.values, x, y) };
        check_sampling(&sampling)?;
        Ok(Some(sampling))
    }

    fn compute_type(&self) -> Result<ElementType> {
        self.compute_type.get()?.element_type()
    }
}

fn factor(name: &str, dense: &Dense, op: Op, batches: usize) -> Result<RawFactor> {
    let batch_stride = match dense.batches {
        1 => 0,
        own if own == batches => dense.batch_stride as isize,
        own => return Status::InvalidValue.because(format!("{name} has {own} batches, but C has {batches}")),
    };
    let matrix = if op == Op::Plain { dense.raw()? } else { dense.raw()?.transposed() };
    Ok(RawFactor { matrix, conjugate: false, batch_stride })
}
