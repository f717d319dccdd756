//! The allocator.

/// Keeps freed buffers for a while, which spares a page fault for every 4 KiB of every mixture.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps freed buffers for good. Each pass through a network needs the same ones again, and faulting them in anew
/// takes a fifth of its time.
#[cfg(feature = "train")]
#[expect(unsafe_code, reason = "the allocator's options have only a C interface")]
pub fn keep_freed() {
    // SAFETY: it stores one integer. No other thread is at work yet to read it meanwhile.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, -1) }
}
