//! The threads that work on a call, and the state that each must set up or must not inherit.

pub mod float_mode;
pub mod interrupt;

mod lock;
mod per_process;
mod schedule;
mod team;
mod turns;

pub use lock::lock;
pub use per_process::PerProcess;
pub use schedule::{Schedule, balanced_part, equal_part};
pub use team::Team;
pub use turns::Turns;
