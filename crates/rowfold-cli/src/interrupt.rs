//! Removes a half-written file when a signal ends the process.

use libc::{SIG_DFL, SIG_IGN, SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ, c_char, c_int};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

static DOOMED: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

/// From now on, a fatal signal removes `path` first. It is harmless once the file has been renamed.
pub fn remove_on_signal(path: &Path) {
    let path = CString::new(path.as_os_str().as_bytes()).expect("the file exists, so its name has no zero byte");
    // Never freed, because a handler may be reading it.
    DOOMED.store(path.into_raw(), Ordering::Release);
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGXCPU, SIGXFSZ] {
        // SAFETY: the handler makes only calls that are allowed in one.
        unsafe {
            // A signal that was ignored, as under nohup, stays so.
            if libc::signal(signal, SIG_IGN) != SIG_IGN {
                libc::signal(signal, remove_and_die as *const () as libc::sighandler_t);
            }
        }
    }
}

extern "C" fn remove_and_die(signal: c_int) {
    // SAFETY: the path was stored before this handler was set, and all three calls are async-signal-safe.
    unsafe {
        libc::unlink(DOOMED.load(Ordering::Acquire));
        libc::signal(signal, SIG_DFL);
        libc::raise(signal);
    }
}
