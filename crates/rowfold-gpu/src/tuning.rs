//! Every threshold of the GPU back end, with the reason for its value. None changes a result's bits.

use rowfold_core::{Error, Result};

macro_rules! tuning {
    ($($(#[doc = $reason:literal])+ $name:ident: $default:expr, shrunk $shrunk:expr;)*) => {
        /// The thresholds by which the GPU back end chooses its methods. The defaults were measured on an H100.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Tuning {
            $($(#[doc = $reason])+ pub(crate) $name: usize,)*
        }

        impl Default for Tuning {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Tuning {
            /// Tiny size classes, so that a test's small inputs reach every kernel and every window.
            pub fn shrunk() -> Self {
                Self { $($name: $shrunk,)* }
            }

            /// Changes one threshold, for experiments. The names are those in the source of this table.
            ///
            /// # Safety
            /// Kernels size their memory by these numbers, and assume the ranges that the table gives.
            pub unsafe fn set(&mut self, name: &str, value: usize) -> Result<()> {
                match name {
                    $(stringify!($name) => self.$name = value,)*
                    _ => return Err(Error::Argument(format!("there is no threshold called {name}"))),
                }
                Ok(())
            }
        }
    };
}

tuning! {
    /// Counts that one thread of a scan takes. Odd, so that the threads of a plane use different banks.
    scan_depth: 15, shrunk 1;
}
