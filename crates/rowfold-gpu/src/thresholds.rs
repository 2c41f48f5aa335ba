//! The form of an operation's table of thresholds.

/// Defines a struct of thresholds. Each has a reason, a default that was measured on an H100, and a *shrunk* value,
/// with which a test's small inputs reach the code for large ones.
macro_rules! table {
    ($table:ident; $($(#[doc = $reason:literal])+ $name:ident: $default:expr, shrunk $shrunk:expr;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $table {
            $($(#[doc = $reason])+ pub $name: usize,)*
        }

        impl Default for $table {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl $table {
            pub fn shrunk() -> Self {
                Self { $($name: $shrunk,)* }
            }

            pub fn by_name(&mut self, name: &str) -> Option<&mut usize> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use table;
