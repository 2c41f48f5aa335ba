//! Rowfold behind the C interfaces of hipSPARSE and rocSPARSE. `docs/porting.md` is the guide.
//!
//! The [`exports`] are generated from `rowfold-interface`. Each wraps its arguments, and calls one translation that
//! serves both vendors and all precisions. A translation checks the arguments in the vendor's order, finds the device
//! from the arrays, and hands over to [`rowfold::raw`].
//!
//! # Safety
//!
//! Every address here came through an export, whose caller promises what the vendors' documents ask: objects are
//! alive and used by one writer at a time, arrays have their stated lengths, and streams are alive when work is
//! queued. The SAFETY comments call this *the caller's promise*.

mod arguments;
mod call;
mod cards;
mod descriptors;
mod enums;
mod handle;
mod nonzeros;
mod placement;
mod product;
mod queues;
mod sampled;
mod saved;
mod status;
mod sum;
mod terms;

/// The exported functions, each named `rowfold_capi_` and then as the vendor names it.
#[allow(
    unused,
    clippy::let_and_return,
    clippy::redundant_locals,
    clippy::undocumented_unsafe_blocks,
    reason = "generated code treats every parameter alike"
)]
pub mod exports {
    use crate::TOKEN_BUFFER_BYTES;
    use crate::arguments::{Answer, Array, Integer, Member, Object, Table};
    use crate::descriptors::{CsrArguments, Dense, Properties, SparseDescriptor, Token, Types};
    use crate::enums::*;
    use crate::handle::Handle;
    use crate::nonzeros::{ColumnMajor, Conversion};
    use crate::product::{Described, Info, Product, query_or};
    use crate::sampled::Sampled;
    use crate::status::{self, Status};
    use crate::sum::Sum;
    use rowfold::raw::{Format, Op, Parts};
    use rowfold::{IndexBase, ValueType};
    use std::ffi::{c_char, c_int, c_void};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

/// The size reported for a work buffer where a null one has a meaning. Rowfold allocates its own scratch.
const TOKEN_BUFFER_BYTES: usize = 4;
