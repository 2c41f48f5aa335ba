//! The operations.
//!
//! Those whose result is a new sparse pattern share one path:
//!
//! | Step | Module | What happens |
//! | --- | --- | --- |
//! | state it | [`product`](mod@product), [`sum`](mod@sum), [`galerkin`](mod@galerkin), joined in [`formula`] | a struct names the operands and scalars |
//! | check it | [`operation`] | shapes, devices and types are compared, once |
//! | prepare it | [`operands`] | operands that are transposed, unsorted or too narrow are copied |
//! | count and fill | [`analysis`] | the back end's symbolic and numeric phases run |
//!
//! [`builder`] is the typed cover over that path.

mod analysis;
mod builder;
pub mod exact;
mod formula;
mod galerkin;
mod integers;
mod nonzeros;
mod operands;
mod operation;
mod phases;
mod product;
mod sampled;
mod squeeze;
mod sum;

pub use analysis::Analysis;
pub(crate) use analysis::cannot_plan_a_selection;
pub use builder::{Counted, Operation};
pub use formula::{Formula, Role, Scaled};
pub use galerkin::{Galerkin, galerkin};
pub use integers::IntegerType;
pub use nonzeros::{CountedCoordinates, CountedNonzeros, DenseCall, Nonzeros, NonzerosAnalysis, nonzeros};
pub use operation::{AnyOperation, Size};
pub use product::{Product, product};
pub use sampled::{AnySampled, Sampled, check_sampling, sample, sampled};
pub use sum::{Sum, sum};
