//! Starts MPI jobs.

use rowfold::Device;
use rowfold_mpi::mpi::topology::SimpleCommunicator;
use rowfold_mpi::mpi::{self, Threading};
use rowfold_testkit::{TestDevice, non_empty};
use std::process::Command;

pub const RANK_COUNTS: [usize; 4] = [1, 2, 3, 4];

const PASSED: &str = "this rank has passed";

/// A command whose `mpirun` may have more ranks than there are cores, may be root's, and ends a job that hangs.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        // The same, for Open MPI 5.
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        // Looking for other networks than shared memory takes longer than most tests.
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        // A failed job is otherwise given a second to end.
        ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
        ("MPIEXEC_TIMEOUT", "600"),
    ]);
    command
}

/// Runs the calling test again under `mpirun` with each number of ranks. There, each rank runs `test`.
pub fn on_ranks(counts: &[usize], test: impl FnOnce(&SimpleCommunicator)) {
    if std::env::var_os("OMPI_COMM_WORLD_RANK").is_some() {
        // A rank that unwound would wait in MPI's finalisation for ranks that wait for it.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        test(&universe.world());
        return println!("{PASSED}");
    }
    let thread = std::thread::current();
    for ranks in counts {
        let mut mpirun = command("mpirun");
        mpirun.args(["-n", &ranks.to_string()]).arg(std::env::current_exe().unwrap());
        mpirun.args([thread.name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        let output = mpirun.output().expect("mpirun should be installed, as `make setup` does");
        let passed = String::from_utf8_lossy(&output.stdout).matches(PASSED).count();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && passed == *ranks, "{passed} of {ranks} ranks passed:\n{errors}");
    }
}

/// The CPU and the real cards under test. The emulator is too slow for most of these tests.
pub fn devices() -> Vec<Device> {
    non_empty(rowfold_testkit::devices(cfg!(feature = "gpu")).into_iter().filter_map(|device| match device {
        TestDevice::Cpu => Some(Device::cpu_with_threads(2).unwrap()),
        TestDevice::Card(driver) => Some(driver.info().name.parse().unwrap()),
        TestDevice::Emulator(_) => None,
    }))
}
