//! One sampled product with any settings, laid out in arrays of exactly its size and compared with the reference.

use crate::support::Array;
use crate::support::samples::Sample;
use fastrand::Rng;
use rowfold::raw::{
    self, Address, Batches, Format, RawDense, RawFactor, RawPlaces, Sampling, Scalar, with_element_type,
};
use rowfold::{Complex64, Device, Element, ElementType, IndexType, Value, reference};

const NAN: Complex64 = Complex64::new(f64::NAN, f64::NAN);

/// How an operand's lines (rows of X, columns of Y) lie in memory.
#[derive(Clone, Copy, Debug)]
pub enum Strides {
    /// One after another.
    Packed,
    /// With a gap of this many elements, and a first element that is aligned only as its type demands.
    Padded(usize),
    /// In the other order.
    Crossed,
    /// Backwards, with every other element.
    Reversed,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub format: Format,
    pub index_type: IndexType,
    pub element: ElementType,
    pub half_values: bool,
    pub inner: usize,
    pub strides: [Strides; 2],
    pub conjugates: [bool; 2],
    pub scalars: [Complex64; 2],
    pub scalars_on_device: bool,
    pub batches: usize,
    /// Whether all batches share X, Y and the pattern.
    pub shared: [bool; 3],
    pub budget: usize,
    /// Whether elements are small multiples of ½, so that every order of summation gives the same value.
    pub is_exact: bool,
}

impl Default for Trial {
    fn default() -> Self {
        Self {
            format: Format::Csr,
            index_type: IndexType::I32,
            element: ElementType::F32,
            half_values: false,
            inner: 32,
            strides: [Strides::Packed; 2],
            conjugates: [false; 2],
            scalars: [Complex64::ONE, Complex64::ZERO],
            scalars_on_device: false,
            batches: 1,
            shared: [false; 3],
            budget: usize::MAX,
            is_exact: true,
        }
    }
}

fn encode(element: ElementType, values: &[Complex64]) -> Vec<u8> {
    with_element_type!(element, E => {
        let narrowed: Vec<E> = values.iter().map(|&value| E::narrow(Value::from_complex64(value))).collect();
        bytemuck::cast_slice(&narrowed).to_vec()
    })
}

fn decode(element: ElementType, bytes: &[u8]) -> Vec<Complex64> {
    with_element_type!(element, E => {
        bytes.chunks(size_of::<E>()).map(|bytes| bytemuck::pod_read_unaligned::<E>(bytes).widen().to_complex64()).collect()
    })
}

fn rounded(element: ElementType, values: &[Complex64]) -> Vec<Complex64> {
    decode(element, &encode(element, values))
}

pub fn index_array(device: &Device, width: usize, indices: &[i64]) -> Array<u8> {
    let narrow: Vec<i32> = indices.iter().map(|&index| index as i32).collect();
    Array::new(device, if width == 4 { bytemuck::cast_slice(&narrow) } else { bytemuck::cast_slice(indices) })
}

/// The place of each stored value, unless it is padding, and the format's two arrays.
pub type Listing = (Vec<Option<(usize, usize)>>, Vec<i64>, Vec<i64>);

/// Lists a matrix whose rows are turned by `shift`, which gives each batch a pattern of its own.
pub fn list(sample: &Sample, format: Format, shift: usize) -> Listing {
    let (mut rows, base) = (sample.rows.clone(), sample.base.get() as i64);
    rows.rotate_left(shift % sample.rows.len());
    let mut places: Vec<_> = Sample { rows: rows.clone(), ..sample.clone() }.places().collect();
    let stored = |index: usize| index as i64 + base;
    if format == Format::Ell {
        let slots = 0..rows.iter().map(Vec::len).max().unwrap();
        let slot = |slot| rows.iter().enumerate().map(move |(i, row): (_, &Vec<_>)| row.get(slot).map(|&j| (i, j)));
        let places: Vec<Option<(usize, usize)>> = slots.flat_map(slot).collect();
        let columns = places.iter().map(|place| place.map_or(-1, |(_, j)| stored(j))).collect();
        return (places, Vec::new(), columns);
    }
    match format {
        Format::Csc => places.sort_by_key(|&(_, j)| j),
        Format::InterleavedCoo => Rng::with_seed(sample.seed).shuffle(&mut places),
        _ => {}
    }
    let (is, js): (Vec<_>, Vec<_>) = places.iter().map(|&(i, j)| (stored(i), stored(j))).unzip();
    let offsets =
        |lines, sorted: &[i64]| (0..=lines).map(|line| stored(sorted.partition_point(|&i| i < stored(line)))).collect();
    let (outer, indices) = match format {
        Format::Csr => (offsets(rows.len(), &is), js),
        Format::Csc => (offsets(sample.cols, &js), is),
        Format::Coo => (is, js),
        _ => (Vec::new(), is.iter().zip(js).flat_map(|(&i, j)| [i, j]).collect()),
    };
    (places.into_iter().map(Some).collect(), outer, indices)
}

impl Trial {
    pub fn any(rng: &mut Rng, element: ElementType, format: Format) -> Self {
        let strides = |rng: &mut Rng| {
            let padded = Strides::Padded(rng.usize(..5));
            rng.choice([Strides::Packed, Strides::Packed, padded, Strides::Crossed, Strides::Reversed]).unwrap()
        };
        let scalar = |rng: &mut Rng| {
            let general = Complex64::new(-1.5, if element.sum_type().is_complex() { 2.0 } else { 0.0 });
            rng.choice([Complex64::ZERO, Complex64::ONE, general, general, general]).unwrap()
        };
        Self {
            format,
            index_type: rng.choice(IndexType::ALL).unwrap(),
            element,
            half_values: element.is_half() && rng.bool(),
            inner: rng.choice([0, 1, 2, 3, 6, 8, 13, 16, 32, 37, 64, 100]).unwrap(),
            strides: [strides(rng), strides(rng)],
            conjugates: [rng.bool(), rng.bool()],
            scalars: [scalar(rng), scalar(rng)],
            scalars_on_device: rng.bool(),
            batches: rng.usize(1..4),
            shared: [rng.bool(), rng.bool(), rng.bool()],
            budget: if rng.bool() { 0 } else { usize::MAX },
            is_exact: rng.usize(..4) > 0,
        }
    }

    fn draw(&self, rng: &mut Rng, element: ElementType, len: usize) -> Vec<Complex64> {
        let mut part = || if self.is_exact { f64::from(rng.i32(-12..=12)) / 2.0 } else { rng.f64() - 0.5 };
        rounded(element, &(0..len).map(|_| Complex64::new(part(), part())).collect::<Vec<_>>())
    }

    /// X or Yᵀ on the device, with NaN in every gap, and its elements line after line.
    fn operand(
        &self,
        device: &Device,
        rng: &mut Rng,
        side: usize,
        lines: usize,
    ) -> (RawFactor, Array<u8>, Vec<Complex64>) {
        let (inner, bytes) = (self.inner, self.element.bytes());
        let batches = if self.shared[side] { 1 } else { self.batches };
        let (row_stride, col_stride, skipped) = match self.strides[side] {
            Strides::Packed => (inner as isize, 1, 0),
            Strides::Padded(gap) => ((inner + gap) as isize, 1, with_element_type!(self.element, E => align_of::<E>())),
            Strides::Crossed => (1, lines as isize + 1, 0),
            Strides::Reversed => (-2 * inner as isize, -2, 0),
        };
        let span = (lines - 1) * row_stride.unsigned_abs() + inner.saturating_sub(1) * col_stride.unsigned_abs() + 1;
        let first = if col_stride < 0 { span - 1 } else { 0 };
        let (elements, mut stored) = (self.draw(rng, self.element, batches * lines * inner), vec![NAN; batches * span]);
        for (n, &element) in elements.iter().enumerate() {
            let within = first as isize + (n / inner % lines) as isize * row_stride + (n % inner) as isize * col_stride;
            let element = if self.conjugates[side] { element.conj() } else { element };
            stored[n / inner / lines * span + within as usize] =
                if self.scalars[0] == Complex64::ZERO { NAN } else { element };
        }
        let array = Array::new(device, &[vec![0; skipped], encode(self.element, &stored)].concat());
        let address = array.buffer.address().plus(skipped + first * bytes);
        let matrix = RawDense { address, rows: lines, cols: inner, row_stride, col_stride, element_type: self.element };
        let batch_stride = if self.shared[side] { 0 } else { span as isize };
        (RawFactor { matrix, conjugate: self.conjugates[side], batch_stride }, array, elements)
    }

    /// Runs the product, asserts that it is right, and gives the bytes of its values.
    pub fn check(&self, device: &Device, sample: &Sample) -> Vec<u8> {
        let (rng, rows, cols) = (&mut Rng::with_seed(sample.seed), sample.rows.len(), sample.cols);
        let (x, _x_array, xs) = self.operand(device, rng, 0, rows);
        let (y, _y_array, ys) = self.operand(device, rng, 1, cols);
        let patterns = if self.shared[2] { 1 } else { self.batches };
        let listings: Vec<_> = (0..patterns).map(|batch| list(sample, self.format, batch)).collect();
        let stride = |len| if self.shared[2] { 0 } else { len };
        let (entries, outer_stride, indices_stride) =
            (listings[0].0.len(), stride(listings[0].1.len()), stride(listings[0].2.len()));
        let (index_type, format, values_stride) = (self.index_type, self.format, entries + 1);
        let outer_width = if format.is_compressed() { index_type.offset_bytes() } else { index_type.column_bytes() };
        let joined = |array: fn(&Listing) -> &[i64]| listings.iter().flat_map(array).copied().collect::<Vec<_>>();
        let outer_array = index_array(device, outer_width, &joined(|listing| &listing.1));
        let index_array = index_array(device, index_type.column_bytes(), &joined(|listing| &listing.2));
        let (outer, indices) = (outer_array.buffer.address(), index_array.buffer.address());

        let sum_type = ElementType::of(self.element.sum_type());
        let ([alpha, beta], value_type) = (self.scalars, if self.half_values { self.element } else { sum_type });
        let mut old = self.draw(rng, value_type, self.batches * values_stride);
        if beta == Complex64::ZERO {
            old = rounded(value_type, &vec![NAN; old.len()]);
        }
        let (values, scalars) =
            (Array::new(device, &encode(value_type, &old)), Array::new(device, &encode(sum_type, &self.scalars)));
        let scalar = |n: usize| match self.scalars_on_device {
            true => Scalar::At(Address::plus(scalars.buffer.address(), n * sum_type.bytes())),
            false => Scalar::Known(self.scalars[n]),
        };
        let sampling = Sampling {
            places: RawPlaces {
                format,
                rows,
                cols,
                entries,
                index_type,
                base: sample.base,
                outer,
                indices,
                checked: false,
            },
            values: values.buffer.address(),
            value_type,
            alpha: scalar(0),
            x,
            y: RawFactor { matrix: y.matrix.transposed(), ..y },
            beta: scalar(1),
            batches: Batches { count: self.batches, outer_stride, indices_stride, values_stride },
            budget: self.budget,
        };
        // SAFETY: the arrays were made for this description, and outlive the read that waits for the work.
        unsafe { raw::sample(device, &sampling) }.unwrap();
        let bytes = values.read();

        let unit = match value_type {
            ElementType::F16 | ElementType::Bf16 => 1e-2,
            ElementType::F32 | ElementType::C32 => 1e-5,
            ElementType::F64 | ElementType::C64 => 1e-13,
        };
        for (n, found) in decode(value_type, &bytes).into_iter().enumerate() {
            let (batch, position) = (n / values_stride, n % values_stride);
            let place = listings[batch % patterns].0.get(position).copied().flatten();
            let expected = place.map_or(old[n], |(i, j)| {
                let x = (0..self.inner).map(|k| xs[((batch * rows + i) * self.inner + k) % xs.len()]);
                let y = (0..self.inner).map(|k| ys[((batch * cols + j) * self.inner + k) % ys.len()]);
                rounded(value_type, &[reference::sampled_entry(alpha, x.zip(y), beta, old[n])])[0]
            });
            let tolerance = if self.is_exact || place.is_none() { 0.0 } else { unit * (1.0 + expected.norm()) };
            let is_right = found.same_bits(expected) || (found - expected).norm() <= tolerance;
            assert!(is_right, "batch {batch}, entry {position} at {place:?}: {found}, not {expected}, in {self:?}");
        }
        bytes
    }
}
