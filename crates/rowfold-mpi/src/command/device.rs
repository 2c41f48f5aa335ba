//! Shares out a machine's cores and cards among its ranks.

use rowfold::{Device, Error};
use rowfold_mpi::mpi::Threading;
use rowfold_mpi::mpi::traits::{Communicator, CommunicatorCollectives};
use rowfold_mpi::{Result, Team};
use rustix::thread::{CpuSet, sched_getaffinity};

/// For each of a machine's cores, whether a rank may run on it.
type Binding = [bool; CpuSet::MAX_CPU];

/// The team in which each rank has the device that `--device` and `--threads` give it, under the support for threads
/// that MPI has granted. Collective.
pub fn team(world: &impl Communicator, name: &str, threads: Option<usize>, granted: Threading) -> Result<Team> {
    let machine = world.split_shared(world.rank());
    let share = Device::cpu().threads().unwrap_or(1) / ranks_on_own_cores(&machine);
    let device = count_threads(threads, share, granted)
        .and_then(|threads| open(&name.to_ascii_lowercase(), threads, machine.rank() as usize));
    Ok(Team::new(world, &Team::new(world, &Device::cpu()).agree(device)?))
}

/// How many of a machine's ranks may run on some core of this one's. Collective.
fn ranks_on_own_cores(machine: &impl Communicator) -> usize {
    let allowed = sched_getaffinity(None).ok();
    let own: Binding = std::array::from_fn(|core| allowed.is_none_or(|allowed| allowed.is_set(core)));
    let mut all = vec![own; machine.size() as usize];
    machine.all_gather_into(&own[..], all.as_flattened_mut());
    let overlaps = |other: &&Binding| own.iter().zip(other.iter()).any(|(&own, &other)| own && other);
    all.iter().filter(overlaps).count()
}

/// The threads that were `asked` for, or else this rank's `share` of its cores if MPI allows threads.
fn count_threads(asked: Option<usize>, share: usize, granted: Threading) -> rowfold::Result<usize> {
    match (asked, granted >= Threading::Funneled) {
        (Some(2..), false) => Err(Error::Unavailable("this MPI allows no threads, so --threads must be 1".into())),
        (Some(threads), _) => Ok(threads),
        (None, true) => Ok(share.max(1)),
        (None, false) => Ok(1),
    }
}

/// The device of one of a machine's ranks.
fn open(name: &str, threads: usize, rank: usize) -> rowfold::Result<Device> {
    let host = Device::cpu_with_threads(threads)?;
    match name {
        "cpu" => Ok(host),
        "cuda" | "hip" => {
            let cards = rowfold::devices().into_iter().flatten().filter(|card| card.name.starts_with(name)).count();
            // Without cards, opening the first says what is missing.
            format!("{name}:{}", rank % cards.max(1)).parse()
        }
        _ => name.parse(),
    }
}
