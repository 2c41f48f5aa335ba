//! Fast, reproducible sparse matrix products on GPUs and CPUs.

mod dense_matrix;
mod device;
pub mod generate;
pub mod market;
mod matrix;
mod operation;
pub mod raw;
mod zeroed;

pub use dense_matrix::{Dense, DenseOperand, DenseView, Order};
pub use device::{Device, DeviceInfo, devices};
pub use matrix::{Csr, CsrView, Operand, Pattern, Triplets, transpose};
pub use operation::{Counted, Operation, Output, Plan, Product, Sum, kind, product, sum};
pub use raw::{Op, Size};
pub use rowfold_core::{Element, ElementType, bf16, f16};
pub use rowfold_core::{
    Complex, Complex32, Complex64, Error, Index, IndexBase, IndexType, Offset, PatternFault, Result, Value, ValueType,
    reference,
};
/// The GPU back end, for a [`Device`] with other tuning, for its usage counts, and for the emulator.
#[cfg(feature = "gpu")]
pub use rowfold_gpu as gpu;
