//! Switching between stacks.
//!
//! A kernel that blocks passes control straight to the next one. Coroutine libraries go by way of a parent, and
//! mispredict two returns on the way, which would be most of the cost of a shallow channel.

use std::arch::naked_asm;
use std::cell::Cell;

/// Where a suspended stack goes on.
#[derive(Default)]
#[repr(transparent)]
pub struct Context(Cell<usize>);

impl Context {
    /// Each stack is on a page of its own, which the processor cannot foresee.
    #[inline]
    pub fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch cannot fault.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(self.0.get() as *const i8);
        }
    }

    /// Makes the next switch to this context call `entry` with `argument`.
    ///
    /// # Safety
    /// `top` is the end of an unused stack, aligned to 16 bytes.
    pub unsafe fn prepare(&self, top: usize, entry: unsafe extern "C" fn(usize) -> !, argument: usize) {
        let frame = first_frame(entry as usize, argument);
        let at = top - size_of_val(&frame);
        // SAFETY: the frame lies on the stack.
        unsafe { (at as *mut [usize; FRAME_WORDS]).write(frame) };
        self.0.set(at);
    }
}

#[cfg(target_arch = "x86_64")]
const FRAME_WORDS: usize = 7;

#[cfg(target_arch = "x86_64")]
fn first_frame(entry: usize, argument: usize) -> [usize; FRAME_WORDS] {
    #[unsafe(naked)]
    unsafe extern "C" fn begin() {
        naked_asm!("mov rdi, r14", "call r15", "ud2")
    }
    [entry, argument, 0, 0, 0, 0, begin as *const () as usize]
}

/// Suspends the caller in `from` and goes on in `to`, which may be the same.
///
/// # Safety
/// `to` was prepared or suspended, and has not been switched to since.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: &Context, to: &Context) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "mov rsp, [rsi]",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        // A jump is predicted from history, which learns the order of the kernels; a return would not be.
        "pop rax",
        "jmp rax",
    )
}

#[cfg(target_arch = "aarch64")]
const FRAME_WORDS: usize = 20;

#[cfg(target_arch = "aarch64")]
fn first_frame(entry: usize, argument: usize) -> [usize; FRAME_WORDS] {
    #[unsafe(naked)]
    unsafe extern "C" fn begin() {
        naked_asm!("mov x0, x20", "blr x19", "brk 1")
    }
    let mut frame = [0; FRAME_WORDS];
    (frame[0], frame[1], frame[11]) = (entry, argument, begin as *const () as usize);
    frame
}

/// Suspends the caller in `from` and goes on in `to`, which may be the same.
///
/// # Safety
/// `to` was prepared or suspended, and has not been switched to since.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: &Context, to: &Context) {
    naked_asm!(
        "stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]",
        "stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]",
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]",
        "mov x2, sp; str x2, [x0]",
        "ldr x2, [x1]; mov sp, x2",
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]",
        "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]",
        "ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]; ldp x19, x20, [sp], 160",
        "ret",
    )
}
