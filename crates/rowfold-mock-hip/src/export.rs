//! Defining the mock's functions.

use std::ffi::c_int;

pub const SUCCESS: c_int = 0;

/// Exports functions that run their bodies and succeed. A body that panics ends the process.
macro_rules! export {
    ($($name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "some bodies are safe")]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> std::ffi::c_int {
            // SAFETY: the caller vouches for the arguments, as HIP documents them.
            unsafe { $body };
            $crate::export::SUCCESS
        }
    )*};
}
pub(crate) use export;
