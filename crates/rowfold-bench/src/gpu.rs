//! Measuring on an NVIDIA card: Rowfold with each tuning, its scratch and launches, and cuSPARSE.

use crate::check::{self, Agreement, Host};
use crate::cusparse::Cusparse;
use crate::dense;
use crate::operands::{Operands, bytes_of};
use crate::options::{Operation, Options, Variant};
use crate::sampled;
use crate::timing::Measurement;
use crate::worker::{Bench, Library, Machine, Work, processor};
use anyhow::Result;
use rowfold::gpu::{Gpu, Timing, Tuning};
use rowfold::{Device, Size};
use rowfold_core::backend::Memory;
use rowfold_core::raw::RawCsr;
use rowfold_driver::Vendor;
use rowfold_driver::runtime::Runtime;

pub struct Card<'a> {
    options: &'a Options,
    /// With the default tuning, and then with each variant's.
    gpus: Vec<Gpu>,
    /// Loaded when it is first needed.
    cusparse: Option<Cusparse>,
    description: String,
}

impl<'a> Card<'a> {
    pub fn open(options: &'a Options) -> Result<Self> {
        let gpu = Gpu::cuda(0)?;
        let tuned = |Variant(settings): &Variant| {
            let mut tuning = Tuning::default();
            // SAFETY: whoever tunes answers for the ranges. A kernel that faults takes only this worker with it.
            settings.iter().try_for_each(|(name, value)| unsafe { tuning.set(name, *value) })?;
            Ok(gpu.with_tuning(tuning))
        };
        let gpus = std::iter::once(&Variant::default()).chain(&options.variants).map(tuned).collect::<Result<_>>()?;
        let mut version = 0;
        // SAFETY: the call writes one integer.
        unsafe { Runtime::load(Vendor::Nvidia)?.version(&mut version) }?;
        let (model, major, minor) = (&gpu.info().model, version / 1000, version % 1000 / 10);
        let description = format!("{model}, driver for CUDA {major}.{minor}; {}", processor().1);
        Ok(Self { options, gpus, cusparse: None, description })
    }

    fn measure_rowfold(&self, gpu: &Gpu, work: &Work) -> Result<Measurement> {
        let device = Device::from(gpu.clone());
        let operands = work.operands.to(&device)?;
        let mut measurement = work.measure(&device, &*operands)?;
        if matches!(work.operation, Operation::Product | Operation::Top10) {
            gpu.reset_usage();
            let (c, usage) = (operands.run(work.operation)?, gpu.usage());
            let scratch = usage.peak_bytes - usage.live_bytes;
            if work.operation == Operation::Product {
                (measurement.bytes, measurement.limit) = (Some(scratch), Some(scratch_target(operands.raw())));
            } else {
                let Size { entries, bytes, .. } = operands.product_size()?;
                measurement.bytes = Some(scratch + operands.bytes_with(&c.raw()));
                measurement.note =
                    Some(format!("the whole product has {entries} entries, in {:.1} GB", bytes as f64 / 1e9));
            }
        }
        if self.options.profile && !matches!(work.operation, Operation::First | Operation::CProduct | Operation::CSum) {
            let profiled = gpu.profiled();
            let launches = launches(&profiled, work.operation, &*operands.to(&Device::from(profiled.clone()))?)?;
            measurement.profile = Some(describe(&launches));
        }
        Ok(measurement)
    }

    fn cusparse(&mut self) -> Result<&Cusparse> {
        let load = || Cusparse::load(self.options.cusparse.as_deref(), self.options.values.into());
        let cusparse = self.cusparse.take().map_or_else(load, Ok)?;
        Ok(self.cusparse.insert(cusparse))
    }

    fn measure_cusparse(&mut self, work: &Work) -> Result<Measurement> {
        let (device, cusparse) = (self.device(), self.cusparse()?);
        let operands = work.operands.to(&device)?;
        let (a, b) = operands.raw();
        let unfiltered = (work.operation == Operation::Triangles).then(|| work.operands.run(Operation::Product));
        let unfiltered = unfiltered.transpose()?;
        // SAFETY: the cache's matrices are canonical, and these copies live on the first GPU until the call is over.
        // cuSPARSE is asked only for index types that it has, and its result is on that GPU with the operands' types.
        unsafe {
            cusparse.measure(work.operation, (&a, &b), work.runs, |c| match &unfiltered {
                Some(whole) => check::compare(device.backend(), c, Host::new(whole.raw()), Agreement::Rounding),
                None => work.fault_of(&device, c, Agreement::Rounding),
            })
        }
    }
}

impl Bench for Card<'_> {
    fn machine(&self) -> Machine {
        Machine { gpu: true, device: self.gpus[0].info().model.clone(), description: self.description.clone() }
    }

    fn measure(&mut self, library: Library, work: &Work) -> Result<Measurement> {
        match library {
            Library::Rowfold(variant) => self.measure_rowfold(&self.gpus[variant], work),
            Library::Cusparse => self.measure_cusparse(work),
            Library::OneRead => anyhow::bail!("only a dense matrix is read once"),
        }
    }

    fn device(&self) -> Device {
        self.gpus[0].clone().into()
    }

    fn measure_dense(&mut self, library: Library, work: &dense::Work) -> Result<Measurement> {
        let device = self.device();
        let gpu = match library {
            Library::Rowfold(variant) => &self.gpus[variant],
            // SAFETY: the work was loaded for this device, the first GPU.
            Library::Cusparse => return unsafe { self.cusparse()?.measure_dense(&device, work) },
            Library::OneRead => return work.measure_one_read(),
        };
        let mut measurement = work.measure(&gpu.clone().into())?;
        if self.options.profile {
            let profiled = gpu.profiled();
            work.measure(&profiled.clone().into())?;
            let launches = profiled.take_profile();
            let last_call = launches.iter().rposition(|launch| launch.name == launches[0].name).unwrap_or(0);
            measurement.profile = Some(describe(&launches[last_call..]));
        }
        Ok(measurement)
    }

    fn measure_sampled(&mut self, library: Library, work: &sampled::Work) -> Result<Measurement> {
        let Library::Rowfold(variant) = library else {
            // SAFETY: the work was loaded for the first GPU, and cuSPARSE is asked only for index types that it has.
            return unsafe { self.cusparse()?.measure_sampled(work) };
        };
        let mut measurement = work.measure(&self.gpus[variant].clone().into())?;
        if self.options.profile {
            let profiled = self.gpus[variant].profiled();
            work.run(&profiled.clone().into())?;
            measurement.profile = Some(describe(&profiled.take_profile()));
        }
        Ok(measurement)
    }

    /// A kernel's fault spoils the context for the rest of the process.
    fn is_usable(&self) -> bool {
        self.gpus[0].synchronize().is_ok()
    }
}

fn describe(launches: &[Timing]) -> String {
    let described = |&Timing { name, blocks, threads, shared, microseconds }| {
        format!("{name} {blocks}x{threads}+{shared} {microseconds:.0}us")
    };
    launches.iter().map(described).collect::<Vec<_>>().join(", ")
}

/// Twice the inputs' bytes, 200 bytes a row of A and B, and 64 MB.
fn scratch_target((a, b): (RawCsr, RawCsr)) -> usize {
    let share = |matrix: RawCsr| 2 * bytes_of(&matrix) + 200 * matrix.pattern.rows;
    share(a) + share(b) + 64_000_000
}

/// The launches of one call on operands that are on `profiled`.
fn launches(profiled: &Gpu, operation: Operation, operands: &dyn Operands) -> Result<Vec<Timing>> {
    let planned = (operation == Operation::Refill).then(|| operands.plan()).transpose()?;
    profiled.take_profile();
    match planned {
        Some(mut planned) => planned.refill()?,
        None => drop(operands.run(operation)?),
    }
    Ok(profiled.take_profile())
}
