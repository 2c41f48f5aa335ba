//! The rowfold-mpi command. Rank 0 has the files, standard input and standard output, and alone speaks.

mod arguments;
mod device;
mod files;
mod job;

use arguments::Arguments;
use clap::Parser;
use rowfold_cli::report::{Stopwatch, say};
use rowfold_cli::values::ADVICE_IF_INEXACT;
use rowfold_mpi::ErrorKind;
use rowfold_mpi::mpi::traits::Communicator;
use rowfold_mpi::mpi::{self, Threading};
use std::process::ExitCode;

fn main() -> ExitCode {
    // A rank that unwound would wait in MPI's finalisation for ranks that wait for it.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        std::process::abort();
    }));
    let (universe, threading) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started only here");
    let (world, stopwatch) = (universe.world(), Stopwatch::start());
    let speaks = world.rank() == 0;
    let Arguments { command, device, threads } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => {
            if speaks {
                // There is nowhere to report that a message could not be printed.
                let _ = usage.print();
            }
            return ExitCode::from(usage.exit_code() as u8);
        }
    };
    match device::team(&world, &device, threads, threading).and_then(|team| job::run(&team, &command, stopwatch)) {
        Err(error) if error.kind() != ErrorKind::ClosedPipe => {
            if speaks {
                let advice = if error.kind() == ErrorKind::Inexact { ADVICE_IF_INEXACT } else { "" };
                say(format_args!("rowfold-mpi: {error}{advice}"));
            }
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
