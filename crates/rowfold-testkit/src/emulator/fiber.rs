//! Stacks, and switching between them without a system call.

use std::arch::naked_asm;
use std::io;
use std::sync::{Mutex, PoisonError};

/// Far more than a kernel needs. Only the pages that it touches take memory.
const STACK_BYTES: usize = 256 << 10;

/// The lowest part of a stack faults when touched. This is a multiple of every page size.
const GUARD_BYTES: usize = 64 << 10;

/// The lowest addresses of the stacks that no launch is using.
static SPARE: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// A suspended fiber or scheduler: its stack pointer, above which its registers are saved.
pub type Context = *mut usize;

/// A fiber's stack.
pub struct Stack(usize);

impl Stack {
    pub fn new() -> io::Result<Self> {
        if let Some(bottom) = SPARE.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(Self(bottom));
        }
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping and protects only a part of it.
        unsafe {
            let bottom = libc::mmap(std::ptr::null_mut(), STACK_BYTES, access, flags, -1, 0);
            if bottom == libc::MAP_FAILED || libc::mprotect(bottom, GUARD_BYTES, libc::PROT_NONE) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(Self(bottom.expose_provenance()))
        }
    }

    /// A context that runs `start` on this stack, with the argument of the first [`switch`] to it.
    /// `index` staggers the stacks, whose tops would otherwise all compete for one cache set.
    pub fn context<T>(&mut self, index: usize, start: unsafe extern "C" fn(*mut T) -> !) -> Context {
        let top: Context = std::ptr::with_exposed_provenance_mut(self.0 + STACK_BYTES - index % 64 * 64);
        // SAFETY: the frame lies within the stack, which no fiber is using.
        unsafe {
            let frame = top.sub(FRAME_WORDS);
            frame.write_bytes(0, FRAME_WORDS);
            frame.add(RETURN_WORD).write(start as usize);
            frame
        }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        SPARE.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

/// The size of a new fiber's frame, which leaves its stack aligned as after a call.
const FRAME_WORDS: usize = if cfg!(target_arch = "x86_64") { 8 } else { 20 };

/// Where in a frame [`switch`] finds the address to go on from.
const RETURN_WORD: usize = if cfg!(target_arch = "x86_64") { 6 } else { 11 };

/// Saves the caller's context in `save` and goes on in `resume`. `argument` stays in its register for a new fiber.
///
/// # Safety
/// `resume` is suspended, and its stack is still there.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(argument: *mut (), save: *mut Context, resume: Context) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rsi], rsp; mov rsp, rdx",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "pop rax; jmp rax",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x19, x20, [sp, #-160]!",
        "stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]",
        "stp x29, x30, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "mov x9, sp; str x9, [x1]; mov sp, x2",
        "ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]",
        "ldp x29, x30, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "ldp x19, x20, [sp], #160",
        "ret",
    );
}
