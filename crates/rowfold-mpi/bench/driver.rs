//! Times A·A across the ranks, for `scaling.py`: `rowfold-mpi-bench FILE SECONDS DEVICE`.
//!
//! It reads and reports what `petsc.c` does, and also the bytes that were sent.

use bytemuck::Pod;
use rowfold::{Csr, Device};
use rowfold_mpi::mpi::collective::SystemOperation;
use rowfold_mpi::mpi::topology::SimpleCommunicator;
use rowfold_mpi::mpi::traits::CommunicatorCollectives;
use rowfold_mpi::mpi::{self, Threading};
use rowfold_mpi::{Distributed, Team, product};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() {
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started only here");
    if let Err(error) = run(&universe.world()) {
        eprintln!("rowfold-mpi-bench: {error}");
        // Finalising would wait for the other ranks.
        std::process::exit(1);
    }
}

fn run(world: &SimpleCommunicator) -> Result<()> {
    let [_, path, seconds, device] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected FILE SECONDS DEVICE".into());
    };
    let (seconds, device) =
        (seconds.parse()?, if device == "cpu" { Device::cpu_with_threads(1)? } else { device.parse()? });
    let (team, idle_bytes) = (Team::new(world, &device), peak_bytes());
    let a = read_band(&team, &File::open(path)?)?;

    let (first, c) = timed(world, || product(&a, &a).run())?;
    let memory = reduce(world, peak_bytes() - idle_bytes, SystemOperation::max());
    let sent = reduce(world, team.sent_bytes() as f64, SystemOperation::max());
    let (entries, checksum) = (c.entries(), reduce(world, c.local_values().iter().sum(), SystemOperation::sum()));
    drop(c);
    let once = least_time(world, seconds, || product(&a, &a).run())?.min(first);

    let ((mut plan, mut c), before) = (product(&a, &a).plan()?, team.sent_bytes());
    plan.refill(&mut c, product(&a, &a))?;
    let resent = reduce(world, (team.sent_bytes() - before) as f64, SystemOperation::max());
    let refill = least_time(world, seconds, || plan.refill(&mut c, product(&a, &a)))?;
    if team.rank() == 0 {
        println!("first={first} once={once} refill={refill} memory={memory} sent={sent} resent={resent}");
        println!("entries={entries} checksum={checksum}");
    }
    Ok(())
}

/// This rank's even share of the rows of a file in the format of the benchmark's `csr_file.py`.
fn read_band(team: &Team, file: &File) -> Result<Distributed<f64>> {
    fn read<E: Pod>(file: &File, start: usize, first: usize, len: usize) -> Result<Vec<E>> {
        let mut array = vec![E::zeroed(); len];
        file.read_exact_at(bytemuck::cast_slice_mut(&mut array), (start + first * size_of::<E>()) as u64)?;
        Ok(array)
    }
    let sizes = read::<u64>(file, 0, 0, 3)?;
    let [rows, cols, entries] = [0, 1, 2].map(|at| sizes[at] as usize);
    let [start, end] = [team.rank(), team.rank() + 1].map(|rank| rows * rank / team.size());
    let mut offsets = read::<i32>(file, 24, start, end - start + 1)?;
    let first = offsets[0];
    offsets.iter_mut().for_each(|offset| *offset -= first);
    let (len, columns_at) = (offsets[end - start] as usize, 24 + 4 * (rows + 1));
    let columns = read::<i32>(file, columns_at, first as usize, len)?;
    let values = read(file, columns_at + 4 * entries, first as usize, len)?;
    let host = Device::cpu_with_threads(1)?;
    let band = Csr::new_on(&host, (end - start, cols), Default::default(), offsets, columns, values)?;
    Ok(Distributed::new(team, &band)?)
}

/// The seconds that the slowest rank takes.
fn timed<R>(world: &SimpleCommunicator, work: impl FnOnce() -> rowfold_mpi::Result<R>) -> Result<(f64, R)> {
    world.barrier();
    let (start, outcome) = (Instant::now(), work()?);
    Ok((reduce(world, start.elapsed().as_secs_f64(), SystemOperation::max()), outcome))
}

/// The least of the runs that fill `seconds`.
fn least_time<R>(
    world: &SimpleCommunicator,
    seconds: f64,
    mut work: impl FnMut() -> rowfold_mpi::Result<R>,
) -> Result<f64> {
    let (mut least, mut spent) = (f64::INFINITY, 0.0);
    while spent <= seconds {
        let time = timed(world, &mut work)?.0;
        (least, spent) = (least.min(time), spent + time);
    }
    Ok(least)
}

fn reduce(world: &SimpleCommunicator, own: f64, operation: SystemOperation) -> f64 {
    let mut all = 0.0;
    world.all_reduce_into(&own, &mut all, operation);
    all
}

fn peak_bytes() -> f64 {
    // SAFETY: zeros are a valid `rusage`, which the call then fills in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss as f64 * 1024.0
}
