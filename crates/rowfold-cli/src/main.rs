//! The rowfold command. Results go to standard output or a file, and all else to standard error.

use clap::Parser;
use rowfold_cli::placement::Placement;
use rowfold_cli::{commands, output, report, values};
use std::process::ExitCode;

/// Sparse matrix products and sums on GPUs and CPUs, from Matrix Market files
#[derive(Parser)]
#[command(name = "rowfold", version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// auto, cpu, cuda, hip, or a numbered card such as cuda:1; auto takes whichever finishes first
    #[arg(long, global = true, default_value = "auto", display_order = 100)]
    device: String,
    /// The CPU threads for files and arithmetic [default: all]
    #[arg(long, global = true, value_name = "N", display_order = 101)]
    threads: Option<usize>,
}

fn main() -> ExitCode {
    let stopwatch = report::Stopwatch::start();
    let Arguments { command, device, threads } = Arguments::parse();
    match Placement::new(&device, threads).and_then(|placement| command.run(&placement, stopwatch)) {
        Err(error) if !output::is_closed_pipe(&error) => {
            let advice = if values::is_inexact(&error) { values::ADVICE_IF_INEXACT } else { "" };
            report::say(format_args!("rowfold: {error}{advice}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
