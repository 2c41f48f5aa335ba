//! Shares out a machine's cores and cards among its ranks.

use rowfold::Device;
use rowfold_mpi::mpi::traits::Communicator;
use rowfold_mpi::{Result, Team};

/// The team in which each rank has the device that `--device` and `--threads` give it. Collective.
pub fn team(world: &impl Communicator, name: &str, threads: Option<usize>) -> Result<Team> {
    let machine = world.split_shared(world.rank());
    let device = open(&name.to_ascii_lowercase(), threads, machine.rank() as usize, machine.size() as usize);
    Ok(Team::new(world, &Team::new(world, &Device::cpu()).agree(device)?))
}

/// The device of one of a machine's ranks.
fn open(name: &str, threads: Option<usize>, rank: usize, ranks: usize) -> rowfold::Result<Device> {
    let share = Device::cpu().threads().unwrap_or(1) / ranks;
    let host = Device::cpu_with_threads(threads.unwrap_or(share.max(1)))?;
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
