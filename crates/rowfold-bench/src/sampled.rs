//! The sampled product on the pattern of each case's A, in place and with β = 0.

use crate::options::{Operation, Options};
use crate::suite::{Case, Stored};
use crate::timing::{self, Measurement};
use anyhow::{Context, Result};
use rayon::prelude::*;
use rowfold::raw::{
    Buffer, RawCsr, RawDense, RawPattern, RawPlaces, Sampling, with_element_type, with_index_types, with_value_type,
};
use rowfold::{Complex64, Csr, Device, Element, ElementType, Index, IndexBase, IndexType, Value};
use serde::{Deserialize, Serialize};
use std::any::Any;

/// The elements after which those of X and Y repeat: a prime, so that few lines are alike.
const PERIOD: usize = 65_521;
/// About this many entries are compared with their exact value. All others must at least have been written.
const COMPARED: usize = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Elements {
    F16,
    F32,
    F64,
    C32,
}

/// The dense operands of one line of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub inner: usize,
    pub elements: Elements,
    pub x_row_major: bool,
    pub y_row_major: bool,
}

impl Spec {
    const fn usual(inner: usize) -> Self {
        Self { inner, elements: Elements::F32, x_row_major: true, y_row_major: false }
    }

    fn element_type(self) -> ElementType {
        match self.elements {
            Elements::F16 => ElementType::F16,
            Elements::F32 => ElementType::F32,
            Elements::F64 => ElementType::F64,
            Elements::C32 => ElementType::C32,
        }
    }

    fn label(self) -> String {
        let [x, y] = [self.x_row_major, self.y_row_major].map(|row_major| if row_major { "row" } else { "col" });
        format!("k{}-{:?}-{x}-{y}", self.inner, self.elements).to_lowercase()
    }
}

/// The lines of an operation's table.
pub fn cases(options: &Options, operation: Operation, cases: &[Case]) -> Vec<Case> {
    let all_with =
        |inner| cases.iter().map(|case| Case { sampled: Some(Spec::usual(inner)), ..case.clone() }).collect();
    match operation {
        Operation::Sampled32 => all_with(32),
        Operation::Sampled128 => all_with(128),
        Operation::SampledSweep => {
            let usual = Spec::usual(128);
            let sizes = [3, 8, 100, 101, 128, 1000].map(Spec::usual);
            let orders = [(false, false), (true, true), (false, true)];
            let layouts = orders.map(|(x_row_major, y_row_major)| Spec { x_row_major, y_row_major, ..usual });
            let types = [Elements::F16, Elements::F64, Elements::C32].map(|elements| Spec { elements, ..usual });
            let specs = [&sizes[..], &layouts, &types].concat();
            let line = |case: &Case, spec: Spec| Case {
                name: format!("{}-{}", case.name, spec.label()),
                sampled: Some(spec),
                ..case.clone()
            };
            let chosen = cases.iter().filter(|case| options.sweep_cases.contains(&case.name));
            chosen.flat_map(|case| specs.iter().map(move |&spec| line(case, spec))).collect()
        }
        _ => cases.to_vec(),
    }
}

/// Elements that repeat one period. They are eighths, so every sum is exact in every type and order.
struct Pool {
    element: ElementType,
    period: Vec<Complex64>,
    buffer: Buffer,
}

impl Pool {
    fn new(device: &Device, element: ElementType, len: usize) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut part = || f64::from(rng.i32(-8..=8)) / 8.0;
        let (period, bytes) = with_element_type!(element, E => {
            let draw = |_| E::narrow(Value::from_complex64(Complex64::new(part(), part())));
            let period: Vec<E> = (0..PERIOD).map(draw).collect();
            (period.iter().map(|element| element.widen().to_complex64()).collect(), bytemuck::cast_slice::<E, u8>(&period).to_vec())
        });
        let buffer = device.backend().allocate(len.max(PERIOD) * element.bytes())?;
        let (start, mut filled) = (buffer.address(), bytes.len());
        // SAFETY: the buffer holds a period or more, and each copy takes what is filled to a part that is not.
        unsafe {
            device.backend().upload(start, &bytes)?;
            while filled < buffer.bytes() {
                device.backend().copy(start.plus(filled), start, filled.min(buffer.bytes() - filled))?;
                filled *= 2;
            }
        }
        Ok(Self { element, period, buffer })
    }

    fn at(&self, matrix: &RawDense, row: usize, col: usize) -> Complex64 {
        self.period[(matrix.at(row, col).0 - self.buffer.address().0) / self.element.bytes() % PERIOD]
    }
}

/// One line's operands on a device.
pub struct Work {
    case: Case,
    device: Device,
    stored: Stored,
    pool: Pool,
    _owners: (Box<dyn Any>, Buffer),
    pub s: RawCsr,
    pub x: RawDense,
    pub y: RawDense,
    pub runs: usize,
}

impl Work {
    /// Keeps an `earlier` one if it is for the same line.
    pub fn load(earlier: Option<Self>, options: &Options, device: &Device, case: &Case) -> Result<Self> {
        if let Some(earlier) = earlier.filter(|earlier| earlier.case == *case) {
            return Ok(earlier);
        }
        let (spec, stored) =
            (case.sampled.context("the case is not a sampled one")?, Stored::read(&case.folder.join("a.bin"))?);
        let (rows, cols, inner, element_type) = (stored.rows(), stored.cols, spec.inner, spec.element_type());
        let (pattern, owner): (RawPattern, Box<dyn Any>) = with_index_types!(IndexType::from(options.indices), O, I => {
            let offsets = stored.offsets.iter().map(|&offset| O::from_usize(offset as usize)).collect();
            let columns = stored.columns.iter().map(|&column| I::from_usize(column as usize)).collect();
            let unused = vec![0.0_f32; stored.columns.len()];
            let pattern = Csr::<_, O, I>::new_on(device, (rows, cols), IndexBase::Zero, offsets, columns, unused)?.pattern();
            (pattern.raw(), Box::new(pattern))
        });
        let y_start = (rows * inner).next_multiple_of(256);
        let pool = Pool::new(device, element_type, y_start + inner * cols)?;
        let matrix = |start: usize, rows, cols, row_major| {
            let (row_stride, col_stride) = if row_major { (cols as isize, 1) } else { (1, rows as isize) };
            let address = pool.buffer.address().plus(start * element_type.bytes());
            RawDense { address, rows, cols, row_stride, col_stride, element_type }
        };
        let (x, y) = (matrix(0, rows, inner, spec.x_row_major), matrix(y_start, inner, cols, spec.y_row_major));
        let value_type = element_type.sum_type();
        let values = device.backend().allocate(pattern.entries * value_type.bytes())?;
        let (s, runs) = (RawCsr { pattern, value_type, values: values.address() }, options.runs.get());
        Ok(Self { case: case.clone(), device: device.clone(), stored, pool, _owners: (owner, values), s, x, y, runs })
    }

    /// Queues Rowfold's product on `device`, which is the operands' with any tuning.
    pub fn run(&self, device: &Device) -> Result<()> {
        let places = RawPlaces { checked: true, ..RawPlaces::csr(&self.s.pattern) };
        let sampling = Sampling::new(places, self.s.values, self.x.into(), self.y.into());
        // SAFETY: the arrays are owned here, on this device, and the pattern came from a checked matrix.
        Ok(unsafe { rowfold::raw::sample(device, &Sampling { value_type: self.s.value_type.into(), ..sampling }) }?)
    }

    /// Times Rowfold, and checks its result.
    pub fn measure(&self, device: &Device) -> Result<Measurement> {
        self.time(|| self.run(device).and_then(|()| Ok(device.synchronize()?)))
    }

    /// Times a call that fills S's values and waits, and checks them.
    pub fn time(&self, run: impl FnMut() -> Result<()>) -> Result<Measurement> {
        /// Repeated, this is a finite value that no sum reaches.
        const UNWRITTEN: u8 = 0x7e;
        let (entries, width, memory) = (self.s.pattern.entries, self.s.value_type.bytes(), self.device.backend());
        let mut bytes = vec![UNWRITTEN; entries * width];
        // SAFETY: the values are owned here, and have this size.
        unsafe { memory.upload(self.s.values, &bytes) }?;
        memory.synchronize()?;
        let (ms, ()) = timing::median(self.runs, run)?;
        // SAFETY: as above.
        unsafe { memory.download(bytes.as_mut_ptr(), self.s.values, bytes.len()) }?;
        let Self { stored, pool, s, x, y, .. } = self;
        let exact = |position: usize| {
            let row = stored.offsets.partition_point(|&offset| offset as usize <= position) - 1;
            (0..x.cols).map(|k| pool.at(x, row, k) * pool.at(y, k, stored.columns[position] as usize)).sum()
        };
        let is_wrong = |(position, value): (usize, &[u8])| {
            let found = with_value_type!(s.value_type, T => bytemuck::pod_read_unaligned::<T>(value).to_complex64());
            let is_compared = position % entries.div_ceil(COMPARED) == 0 || position == entries - 1;
            if is_compared { found != exact(position) } else { found.is_nan() || found.re.abs() > 1e9 }
        };
        let wrong = bytes.par_chunks(width).enumerate().position_first(is_wrong);
        Ok(Measurement {
            ms,
            entries,
            wrong: wrong.map(|position| format!("entry {position} is off")),
            ..Measurement::default()
        })
    }
}
