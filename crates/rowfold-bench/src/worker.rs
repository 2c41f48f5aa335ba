//! The process that measures: it reads a job a line, and answers a line for each.

use crate::c_calls;
use crate::check::{self, Agreement, Formula, Host};
use crate::dense;
#[cfg(feature = "gpu")]
use crate::gpu::Card;
use crate::operands::{self, Matrix, Operands};
use crate::options::{DeviceChoice, Operation, Options};
use crate::sampled;
use crate::suite::Case;
use crate::supervisor::MARK;
use crate::timing::{self, Measurement, Outcome};
use anyhow::{Result, anyhow, ensure};
use rowfold::Device;
use rowfold_core::raw::RawCsr;
use serde::{Deserialize, Serialize};
use std::io::Write;

/// What a worker runs on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Machine {
    pub gpu: bool,
    /// The maker's name for the GPU or the CPU.
    pub device: String,
    pub description: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Library {
    /// With the default tuning for 0, or else with the variant of this number.
    Rowfold(usize),
    Cusparse,
    /// A pass that only reads a dense matrix.
    OneRead,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub operation: Operation,
    pub case: Case,
    pub library: Library,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Outcome,
    /// Whether the worker can take another job.
    pub usable: bool,
}

/// A device, with the libraries that run on it inside the worker.
pub trait Bench {
    fn machine(&self) -> Machine;
    fn measure(&mut self, library: Library, work: &Work) -> Result<Measurement>;
    fn device(&self) -> Device;
    fn measure_dense(&mut self, library: Library, work: &dense::Work) -> Result<Measurement>;
    fn measure_sampled(&mut self, library: Library, work: &sampled::Work) -> Result<Measurement>;
    fn is_usable(&self) -> bool;
}

pub fn serve(options: &Options) -> Result<()> {
    let opened = open(options).map_err(|error| format!("{error:#}"));
    send(&opened.as_ref().map(|bench| bench.machine()))?;
    let Ok(mut bench) = opened else { return Ok(()) };
    let mut kept: Option<Work> = None;
    let (mut kept_dense, mut kept_sampled) = (None, None);
    for line in std::io::stdin().lines() {
        let Job { operation, case, library } = serde_json::from_str(&line?)?;
        let (earlier, earlier_dense, earlier_sampled) = (kept.take(), kept_dense.take(), kept_sampled.take());
        let outcome = if operation == Operation::Dense {
            let work = dense::Work::load(earlier_dense, &bench.device(), &case, options.runs.get());
            work.and_then(|work| bench.measure_dense(library, kept_dense.insert(work)))
        } else if operation.is_sampled() {
            let work = sampled::Work::load(earlier_sampled, options, &bench.device(), &case);
            work.and_then(|work| bench.measure_sampled(library, kept_sampled.insert(work)))
        } else {
            let loaded = earlier.filter(|work| (work.operation, &work.case) == (operation, &case));
            let work = loaded.map_or_else(|| Work::load(options, operation, case, bench.machine().gpu), Ok);
            work.and_then(|work| bench.measure(library, kept.insert(work)))
        };
        send(&Reply { outcome: outcome.map_err(|error| format!("{error:#}")), usable: bench.is_usable() })?;
    }
    Ok(())
}

fn send(message: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{MARK}{}", serde_json::to_string(message)?)?)
}

fn open(options: &Options) -> Result<Box<dyn Bench + '_>> {
    let needs_gpu = options.device == DeviceChoice::Cuda || options.profile || !options.variants.is_empty();
    if options.device == DeviceChoice::Cpu {
        ensure!(!needs_gpu, "--variant and --profile need a GPU");
        return Ok(Box::new(Cpu));
    }
    match Device::cuda(0) {
        #[cfg(feature = "gpu")]
        Ok(_) => Ok(Box::new(Card::open(options)?)),
        Err(error) if needs_gpu => Err(error.into()),
        _ => Ok(Box::new(Cpu)),
    }
}

/// The processor's name as Linux gives it, and the threads in use.
pub fn processor() -> (String, String) {
    let facts = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = facts.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let name = model.map_or(std::env::consts::ARCH, |(_, name)| name.trim());
    (name.into(), format!("{name}, threads: {}", rayon::current_num_threads()))
}

/// The most memory that this process has had, as Linux reports it.
fn peak_resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<usize>().ok()? << 10)
}

struct Cpu;

impl Bench for Cpu {
    fn machine(&self) -> Machine {
        let (device, description) = processor();
        Machine { gpu: false, device, description }
    }

    fn measure(&mut self, _: Library, work: &Work) -> Result<Measurement> {
        let measurement = work.measure(&Device::cpu(), &*work.operands)?;
        Ok(Measurement {
            bytes: if work.operation == Operation::Top10 { peak_resident_bytes() } else { measurement.bytes },
            ..measurement
        })
    }

    fn device(&self) -> Device {
        Device::cpu()
    }

    fn measure_dense(&mut self, _: Library, work: &dense::Work) -> Result<Measurement> {
        work.measure(&Device::cpu())
    }

    fn measure_sampled(&mut self, _: Library, work: &sampled::Work) -> Result<Measurement> {
        work.measure(&Device::cpu())
    }

    fn is_usable(&self) -> bool {
        true
    }
}

/// One operation on one case, loaded on the CPU.
pub struct Work {
    pub operation: Operation,
    case: Case,
    pub operands: Box<dyn Operands>,
    pub runs: usize,
    /// The CPU's verified result, where a GPU's is to be compared with it or it takes several steps.
    expected: Option<Box<dyn Matrix>>,
}

impl Work {
    fn load(options: &Options, operation: Operation, case: Case, for_gpu: bool) -> Result<Self> {
        let operands = operands::load(options, operation, &case)?;
        let expected = operands.stepwise(operation)?;
        let mut work = Self { operation, case, operands, runs: options.runs.get(), expected };
        if for_gpu && work.formula().is_some() {
            let c = work.operands.run(operation)?;
            // SAFETY: the result is on the CPU, and has the operands' types.
            if let Some(fault) = unsafe { work.fault_of(&Device::cpu(), &c.raw(), Agreement::Bits) }? {
                return Err(anyhow!("the CPU's result, which the GPU's is compared with, is wrong: {fault}"));
            }
            work.expected = Some(c);
        }
        Ok(work)
    }

    fn formula(&self) -> Option<Formula> {
        match self.operation.in_rust() {
            Operation::Product | Operation::Refill | Operation::First => Some(Formula::Product),
            Operation::Sum => Some(Formula::Sum),
            Operation::Triangles => Some(Formula::Triangles),
            Operation::Top10 => Some(Formula::Top),
            _ => None,
        }
    }

    /// # Safety
    /// `c` has the operands' types and its stated lengths on `device`, which is the CPU unless this was loaded for a
    /// GPU.
    pub unsafe fn fault_of(&self, device: &Device, c: &RawCsr, agreement: Agreement) -> Result<Option<String>> {
        let (a, b) = self.operands.raw();
        // SAFETY: this owns the operands and the expected result, on the host. The caller vouches for `c`.
        unsafe {
            let expected = match (&self.expected, self.formula()) {
                (Some(expected), _) => expected.raw(),
                (None, Some(formula)) => return Ok(check::verify(formula, Host::new(a), Host::new(b), Host::new(*c))),
                // B is Aᵀ for a transpose, and A for a file.
                (None, None) => b,
            };
            check::compare(device.backend(), c, Host::new(expected), agreement)
        }
    }

    /// Times Rowfold on `operands`, which are this work's on `device`, and checks the last timed result.
    pub fn measure(&self, device: &Device, operands: &dyn Operands) -> Result<Measurement> {
        let finished = |c: Result<Box<dyn Matrix>>| c.and_then(|c| Ok(device.synchronize().map(|()| c)?));
        let mut bytes = None;
        device.synchronize()?;
        let (ms, c): (f64, Box<dyn Matrix>) = match self.operation {
            Operation::First => timing::once(|| finished(operands.run(self.operation)))?,
            Operation::CProduct | Operation::CSum => {
                let call = if self.operation == Operation::CSum { c_calls::sum } else { c_calls::product };
                // SAFETY: the operands count from 0, and are on the device, which is on its default stream.
                timing::median(self.runs, || finished(unsafe { call(device, operands.raw()) }))?
            }
            Operation::Read => timing::median(self.runs, || operands.read(&self.case.folder.join("a.mtx")))?,
            Operation::Write => {
                let folder = tempfile::tempdir_in(&self.case.folder)?;
                let path = folder.path().join("c.mtx");
                let write = || operands.write(&path).and_then(|()| Ok(tempfile::TempPath::try_from_path(&path)?));
                let (ms, file) = timing::median(self.runs, write)?;
                (ms, operands.read(&file)?)
            }
            Operation::Refill => {
                let mut planned = operands.plan()?;
                // SAFETY: the result is on the device, and is owned here.
                unsafe { check::spoil(device.backend(), &planned.raw()) }?;
                bytes = Some(planned.plan_bytes());
                (timing::median(self.runs, || planned.refill().and_then(|()| Ok(device.synchronize()?)))?.0, planned)
            }
            _ => timing::median(self.runs, || finished(operands.run(self.operation)))?,
        };
        // SAFETY: the result is on the device, has the operands' types, and is owned here.
        let wrong = unsafe { self.fault_of(device, &c.raw(), Agreement::Bits) }?;
        // SAFETY: as above. The next variant may be handed the same memory.
        unsafe { check::spoil(device.backend(), &c.raw()) }?;
        let limit = (self.operation == Operation::Top10).then(|| 3 * operands.bytes_with(&c.raw()));
        Ok(Measurement { ms, entries: c.raw().pattern.entries, wrong, bytes, limit, ..Measurement::default() })
    }
}
