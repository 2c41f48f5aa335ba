//! The command line.

use rowfold::raw::Formula;
use rowfold_cli::commands::add::Arguments as Add;
use rowfold_cli::commands::formula::{self, Operand, Output, Pair, Selection, Terms};
use std::path::Path;

/// Sparse matrix products and sums across the ranks of an MPI job, from Matrix Market files; start it with mpirun
#[derive(clap::Parser)]
#[command(name = "rowfold-mpi", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// cpu; cuda or hip, with a machine's ranks taking its cards in turn; or one card for all, such as cuda:1
    #[arg(long, global = true, default_value = "cpu", display_order = 100)]
    pub device: String,
    /// The CPU threads of each rank [default: the cores it may use, divided by the ranks that share them]
    #[arg(long, global = true, value_name = "N", display_order = 101)]
    pub threads: Option<usize>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// C = alpha op(A) op(B) + beta D
    Multiply(Multiply),
    /// C = alpha op(A) + beta op(B)
    Add(Add),
}

#[derive(clap::Args)]
pub struct Multiply {
    #[command(flatten)]
    pair: Pair,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    selection: Selection,
    /// Print the number of entries of the result, without computing it
    #[arg(long)]
    count: bool,
}

impl Command {
    pub fn formula(&self) -> Formula<Operand<&Path>> {
        match self {
            Self::Multiply(Multiply { pair, terms, selection, .. }) => formula::product(pair, terms, selection).into(),
            Self::Add(add) => add.formula(),
        }
    }

    pub fn output(&self) -> &Output {
        let (Self::Multiply(Multiply { pair, .. }) | Self::Add(Add { pair, .. })) = self;
        &pair.output
    }

    pub fn counts_only(&self) -> bool {
        matches!(self, Self::Multiply(Multiply { count: true, .. }))
    }
}
