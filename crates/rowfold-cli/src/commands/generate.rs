//! `rowfold generate`

use crate::Result;
use crate::output::Destination;
use crate::placement::label;
use crate::report::Stopwatch;
use rowfold::generate::{Neighbours, rmat, stencil, uniform};
use rowfold::{Csr, Device};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    kind: Kind,
    /// Where the matrix goes, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
#[command(subcommand_value_name = "KIND", subcommand_help_heading = "Kinds")]
enum Kind {
    /// The Laplacian of a line of points
    Stencil3(Grid),
    /// The 5-point Laplacian of a square grid
    Stencil5(Grid),
    /// The 9-point Laplacian of a square grid
    Stencil9(Grid),
    /// The 7-point Laplacian of a cubic grid
    Stencil7(Grid),
    /// The 27-point Laplacian of a cubic grid
    Stencil27(Grid),
    /// A power-law graph (Graph500 R-MAT) on 2^SCALE vertices
    Rmat {
        /// The logarithm of the number of vertices
        scale: u32,
        /// The edges drawn for each vertex; repeats are kept once
        #[arg(long, default_value_t = 16)]
        degree: usize,
        /// Equal seeds give equal matrices
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Rows with equally many entries in random columns
    Uniform {
        /// The number of rows
        rows: usize,
        /// The number of columns [default: ROWS]
        columns: Option<usize>,
        /// The entries of each row [default: 8, or COLUMNS if that is less]
        #[arg(long)]
        degree: Option<usize>,
        /// Equal seeds give equal matrices
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
}

#[derive(clap::Args)]
struct Grid {
    /// The points along each axis
    side: usize,
}

impl Arguments {
    pub fn run(self, host: &Device, mut stopwatch: Stopwatch) -> Result<()> {
        let destination = Destination::for_matrix(self.output.as_deref())?;
        let matrix: Csr<f64, i64, i64> = match self.kind {
            Kind::Stencil3(Grid { side }) => stencil(host, [side, 1, 1], Neighbours::Faces),
            Kind::Stencil5(Grid { side }) => stencil(host, [side, side, 1], Neighbours::Faces),
            Kind::Stencil9(Grid { side }) => stencil(host, [side, side, 1], Neighbours::All),
            Kind::Stencil7(Grid { side }) => stencil(host, [side; 3], Neighbours::Faces),
            Kind::Stencil27(Grid { side }) => stencil(host, [side; 3], Neighbours::All),
            Kind::Rmat { scale, degree, seed } => rmat(host, scale, degree, seed),
            Kind::Uniform { rows, columns, degree, seed } => {
                let columns = columns.unwrap_or(rows);
                uniform(host, (rows, columns), degree.unwrap_or(columns.min(8)), seed)
            }
        }?;
        stopwatch.lap("generate");
        destination.deliver(&matrix, &label(host), stopwatch)
    }
}
