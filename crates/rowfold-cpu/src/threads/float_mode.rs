//! The thread's floating-point mode, which a caller or a library may have set to flush subnormals to zero.

/// Runs `work` with subnormals kept and rounding to nearest, then restores the thread's mode.
pub fn with_default_mode(work: &dyn Fn()) {
    struct Restore(register::Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            register::set(self.0);
        }
    }
    let _restore = Restore(register::get());
    register::set(register::DEFAULT);
    // Opaque, so that the compiler cannot move any arithmetic across the changes of mode.
    std::hint::black_box(work)();
}

#[cfg(target_arch = "x86_64")]
pub mod register {
    use std::arch::asm;

    pub type Mode = u32;
    /// MXCSR with every exception masked, rounding to nearest, and subnormals kept.
    pub const DEFAULT: Mode = 0x1f80;

    pub fn get() -> Mode {
        let mut mode = 0;
        // SAFETY: stores MXCSR to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn set(mode: Mode) {
        // SAFETY: loads MXCSR with the mode that Rust assumes, or with the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
pub mod register {
    use std::arch::asm;

    pub type Mode = u64;
    pub const DEFAULT: Mode = 0;

    pub fn get() -> Mode {
        let mode;
        // SAFETY: reads FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn set(mode: Mode) {
        // SAFETY: loads FPCR with the mode that Rust assumes, or with the one that the thread came with.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack, preserves_flags)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub mod register {
    pub type Mode = u8;
    pub const DEFAULT: Mode = 0;

    pub fn get() -> Mode {
        DEFAULT
    }

    pub fn set(_: Mode) {}
}
