//! The bitmap method, for rows of any length and width.
//!
//! A block reads a row's products once to mark their columns in a bitmap, whose set bits are the row's size. A fill
//! reads them again, to add each to a dense accumulator at its column's rank. A *word* is 32 columns of a bitmap.
//!
//! One block's work is a *task*, which is usually a row. The count records each task, and bins it by the block that its
//! fill needs.
//!
//! | Where | Then |
//! | --- | --- |
//! | the bitmap exceeds shared memory | the task takes several [*windows*](kernels::window) of columns in turn |
//! | the accumulator exceeds it | a window takes several *parts* in turn |
//! | a row is very heavy | it is cut into *slices* of columns, each a task |
//! | a row has several runs and C is narrow | each [run](kernels::runs) is a task |
//! | neighbours are [equal](kernels::equal_rows) or [shifted](kernels::shifted_rows) | a group of rows is one task |
//! | B's columns cluster | B is [packed](kernels::pack) into words |
//! | segments are many and short | products are [*bucketed*](kernels::owner_buckets) by the thread that adds them |

mod analysis;
mod count;
mod fill;
mod fill_shapes;
pub mod kernels;
mod prepare;

pub use analysis::BitmapAnalysis;
pub use count::{count, task_binning};
pub use fill::{add_runs, fill};
pub use fill_shapes::task_bytes;
pub use kernels::task::TASK_FIELDS;
pub use prepare::{TaskOptions, reserve_runs};
