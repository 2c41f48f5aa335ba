//! The command line.

use clap::{Parser, ValueEnum};
use rowfold_core::{IndexType, ValueType};
use serde::{Deserialize, Serialize};
use std::num::NonZero;
use std::path::PathBuf;

/// Those of `catalogue.py`, or none.
const SUITES: [&str; 6] = ["main", "shapes", "sweep", "huge", "names", "none"];

/// Times Rowfold beside cuSPARSE on a GPU, or beside MKL, GraphBLAS and SciPy on a CPU, and checks every result.
#[derive(Debug, Parser)]
#[command(name = "rowfold-bench")]
pub struct Options {
    /// Further cases: .mtx or .mtx.gz files, or folders of them
    pub files: Vec<PathBuf>,
    /// Where to run; auto takes a CUDA GPU if there is one
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// The generated suites; with huge, Rowfold is timed alone
    #[arg(long, value_delimiter = ',', default_value = "main", value_parser = SUITES)]
    pub suites: Vec<String>,
    /// Only these cases, from any suite or file
    #[arg(long, value_delimiter = ',')]
    pub cases: Vec<String>,
    /// The size of the generated cases [default: large on a GPU, small on a CPU]
    #[arg(long, value_parser = ["large", "small"])]
    pub size: Option<String>,
    /// Any but 0 gives the generated cases other random choices, and somewhat other sizes
    #[arg(long, default_value = "0")]
    pub seed: u32,
    /// What to time [default: all that run on the device]
    #[arg(long, value_delimiter = ',')]
    pub operations: Vec<Operation>,
    /// The cases on which `first` is timed, if they were chosen
    #[arg(long, value_delimiter = ',', default_value = "stencil27,rmat16")]
    pub first_cases: Vec<String>,
    /// The cases on which `sampled-sweep` is timed, if they were chosen
    #[arg(long, value_delimiter = ',', default_value = "fem3,rmat16")]
    pub sweep_cases: Vec<String>,
    /// The type of the values
    #[arg(long, default_value = "f64")]
    pub values: Values,
    /// The bits of the offsets and columns
    #[arg(long, default_value = "32")]
    pub indices: Indices,
    /// Threads for Rowfold and for each peer [default: all]
    #[arg(long)]
    pub threads: Option<NonZero<usize>>,
    /// The least number of timed runs
    #[arg(long, default_value = "5")]
    pub runs: NonZero<usize>,
    /// Time Rowfold alone
    #[arg(long)]
    pub no_peers: bool,
    /// Recorded times of other peers, in place of the built-in recorded.tsv
    #[arg(long, value_name = "FILE")]
    pub recorded: Option<PathBuf>,
    /// A further column, with these changes to the GPU's tuning; may be repeated
    #[arg(long = "variant", value_name = "NAME=VALUE,...", value_parser = Variant::parse)]
    pub variants: Vec<Variant>,
    /// Print each GPU launch's kernel, blocks, threads, shared bytes and microseconds
    #[arg(long)]
    pub profile: bool,
    /// Where results.tsv, results.md and chart.svg go
    #[arg(long, value_name = "FOLDER", default_value = "target/bench/results")]
    pub out: PathBuf,
    /// Draw chart.svg, which needs Matplotlib
    #[arg(long)]
    pub chart: bool,
    /// Where the cases are kept between runs
    #[arg(long, value_name = "FOLDER", default_value = "target/bench/cases")]
    pub cache: PathBuf,
    /// A Python with NumPy, SciPy and the CPU peers
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    pub python: PathBuf,
    /// The cuSPARSE library [default: libcusparse.so.12, on the loader's path or in /usr/local/cuda/lib64]
    #[arg(long, value_name = "FILE")]
    pub cusparse: Option<PathBuf>,
    /// Seconds after which one measurement of Rowfold or cuSPARSE counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    pub timeout: u64,
    /// Give up after more crashes and hangs than this
    #[arg(long, value_name = "N", default_value = "8")]
    pub restarts: usize,
    /// Measure what standard input asks for
    #[arg(long, hide = true)]
    pub worker: bool,
}

impl Options {
    pub fn threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }
}

/// The word that chooses a value on the command line.
pub fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is skipped").get_name().to_owned()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Operation {
    /// A·B
    Product,
    /// A·B + A, where B is A
    ProductPlus,
    /// A·B, from Aᵀ and B
    TransposedProduct,
    /// L·L masked by L, where L is the strict lower triangle of A + Aᵀ
    Triangles,
    /// The ten largest entries in each row of A·B
    Top10,
    /// Pᵀ·A·P, where B is a prolongation P
    Galerkin,
    /// The values of A·B, from a plan
    Refill,
    /// A + Aᵀ, with the transpose given
    Sum,
    /// Aᵀ
    Transpose,
    /// A·B through the C interface, beside the same from Rust
    CProduct,
    /// The sum through the C interface, likewise
    CSum,
    /// The sampled product on A's pattern, in f32 with an inner size of 32
    Sampled32,
    /// The same with an inner size of 128
    Sampled128,
    /// The same with other inner sizes, layouts and types
    SampledSweep,
    /// Counts and conversions of dense f32 matrices
    Dense,
    /// The first product of a process on a GPU, with an empty and a warm kernel cache
    First,
    /// A from a Matrix Market file, on the CPU
    Read,
    /// A to a Matrix Market file, on the CPU
    Write,
}

impl Operation {
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Sampled32 | Self::Sampled128 | Self::SampledSweep)
    }

    /// For an operation through the C interface, the one that does the same work from Rust.
    pub fn in_rust(self) -> Self {
        match self {
            Self::CProduct => Self::Product,
            Self::CSum => Self::Sum,
            other => other,
        }
    }

    pub fn uses_files(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }

    /// The options without which this cannot run, if they are missing.
    pub fn lacks(self, gpu: bool, values: Values) -> Option<&'static str> {
        match self {
            Self::First if !gpu => Some("--device cuda"),
            Self::Read | Self::Write if gpu || values != Values::F64 => Some("--device cpu and --values f64"),
            Self::Triangles | Self::Top10 if ValueType::from(values).is_complex() => Some("real --values"),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Values {
    F32,
    F64,
    C32,
    C64,
}

impl From<Values> for ValueType {
    fn from(values: Values) -> Self {
        match values {
            Values::F32 => Self::F32,
            Values::F64 => Self::F64,
            Values::C32 => Self::C32,
            Values::C64 => Self::C64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Indices {
    #[value(name = "32")]
    Narrow,
    #[value(name = "64/32")]
    Mixed,
    #[value(name = "64")]
    Wide,
}

impl From<Indices> for IndexType {
    fn from(indices: Indices) -> Self {
        match indices {
            Indices::Narrow => Self::I32,
            Indices::Mixed => Self::I64I32,
            Indices::Wide => Self::I64,
        }
    }
}

/// Changes to the GPU's tuning table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant(pub Vec<(String, usize)>);

impl Variant {
    fn parse(text: &str) -> Result<Self, String> {
        let setting = |setting: &str| {
            let (name, value) = setting.split_once('=').ok_or(format!("{setting} is not NAME=VALUE"))?;
            Ok((name.to_owned(), value.parse().map_err(|error| format!("{setting}: {error}"))?))
        };
        text.split(',').map(setting).collect::<Result<_, _>>().map(Self)
    }
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(","))
    }
}
