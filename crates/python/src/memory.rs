//! The system's allocator, with some of the large buffers that were freed last kept for the next call.
//!
//! glibc gives such buffers back at once, and faulting them in anew takes longer than a recording's features. Its own
//! settings would change the whole interpreter, and another allocator is too much to bring into a process that forks.
#![expect(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::RangeInclusive;
use std::sync::Mutex;

const MAX_KEPT: usize = 32;
/// Enough for a mixture of ten minutes and its noise.
const MAX_KEPT_BYTES: usize = 512 << 20;
const SIZES_BYTES: RangeInclusive<usize> = 256 << 10..=MAX_KEPT_BYTES;

#[global_allocator]
static ALLOCATOR: Keeping = Keeping(Mutex::new([None; MAX_KEPT]));

#[derive(Clone, Copy)]
struct Buffer(*mut u8, Layout);

// SAFETY: nothing refers to a buffer while it is kept.
unsafe impl Send for Buffer {}

/// The newest first. The lock is never waited for, so a fork cannot turn it into a deadlock.
struct Keeping(Mutex<[Option<Buffer>; MAX_KEPT]>);

/// What is taken from the system for a buffer that may be kept: up to a quarter more, so that similar sizes share it.
fn rounded(layout: Layout) -> Option<Layout> {
    let size = Some(layout.size()).filter(|size| SIZES_BYTES.contains(size))?;
    Layout::from_size_align(size.next_multiple_of(1 << (size.ilog2() - 2)), layout.align()).ok()
}

impl Keeping {
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let mut kept = self.0.try_lock().ok()?;
        let at = kept.iter().position(|slot| slot.is_some_and(|buffer| buffer.1 == layout))?;
        kept[at..].rotate_left(1);
        kept[MAX_KEPT - 1].take().map(|buffer| buffer.0)
    }

    /// Returns those that there is no room for.
    fn keep(&self, buffer: Buffer) -> [Option<Buffer>; MAX_KEPT] {
        let mut surplus = [None; MAX_KEPT];
        let Ok(mut kept) = self.0.try_lock() else {
            surplus[0] = Some(buffer);
            return surplus;
        };
        kept.rotate_right(1);
        surplus[0] = kept[0].replace(buffer);
        let mut bytes = buffer.1.size();
        for (slot, out) in kept.iter_mut().zip(&mut surplus).skip(1) {
            bytes += slot.map_or(0, |it| it.1.size());
            *out = slot.take_if(|_| bytes > MAX_KEPT_BYTES);
        }
        surplus
    }
}

// SAFETY: every buffer comes from `System` and goes back to it with one layout, `rounded` of its caller's, which is at
// least as large and as aligned. Between the two it belongs either to one caller or to the list.
unsafe impl GlobalAlloc for Keeping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let large = rounded(layout);
        large.and_then(|it| self.take(it)).unwrap_or_else(|| unsafe { System.alloc(large.unwrap_or(layout)) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let large = rounded(layout);
        let used = large
            .and_then(|it| self.take(it))
            .inspect(|start| unsafe { start.write_bytes(0, layout.size()) });
        used.unwrap_or_else(|| unsafe { System.alloc_zeroed(large.unwrap_or(layout)) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let Some(large) = rounded(layout) else { return unsafe { System.dealloc(start, layout) } };
        for Buffer(start, layout) in self.keep(Buffer(start, large)).into_iter().flatten() {
            unsafe { System.dealloc(start, layout) }
        }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        let [old, new] = [layout, wanted].map(|it| rounded(it).unwrap_or(it));
        if old == new { start } else { unsafe { System.realloc(start, old, new.size()) } }
    }
}
