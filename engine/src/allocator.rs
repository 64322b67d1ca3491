//! The allocator of the command and of the Python package. The library leaves the choice to its user.
//!
//! It is mimalloc, without three ways in which version 3 wastes memory behind the `mimalloc` crate. Together they are
//! over a quarter of the peak of a usual run, whose fresh pages also take time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::RangeInclusive;

use libmimalloc_sys::{mi_collect, mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_zalloc, mi_zalloc_aligned};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// mimalloc opens 4 MiB on each thread for each size in this range, so the system has those blocks.
const LARGE: RangeInclusive<usize> = (80 << 10) + 1..=512 << 10;

/// mimalloc keeps what is freed for a second, and seldom uses a block so large again, so it is told to let go.
const HUGE: usize = 12 << 20;

/// Every block is aligned to a word. mimalloc pads one that is asked for with that alignment: 80 bytes take 96.
#[inline(always)]
fn is_plain(layout: Layout) -> bool {
    layout.align() <= align_of::<usize>() && !LARGE.contains(&layout.size())
}

// SAFETY: each block has the size and the alignment that were asked for, and its size says whose it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is valid, and not empty.
        unsafe {
            match layout.size() {
                size if is_plain(layout) => mi_malloc(size).cast(),
                size if LARGE.contains(&size) => System.alloc(layout),
                size => mi_malloc_aligned(size, layout.align()).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: likewise.
        unsafe {
            match layout.size() {
                size if is_plain(layout) => mi_zalloc(size).cast(),
                size if LARGE.contains(&size) => System.alloc_zeroed(layout),
                size => mi_zalloc_aligned(size, layout.align()).cast(),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller has `old` from here with that layout, and promises that the new one is valid.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if is_plain(layout) && is_plain(wanted) {
                return mi_realloc(old.cast(), size).cast();
            }
            let block = self.alloc(wanted);
            if !block.is_null() {
                block.copy_from_nonoverlapping(old, size.min(layout.size()));
                self.dealloc(old, layout);
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller has the block from here with that layout.
        unsafe { if layout.size() < *LARGE.start() { mi_free(block.cast()) } else { free_large(block, layout) } }
    }
}

/// The block must be from [`Allocator`], with that layout.
#[inline(never)]
unsafe fn free_large(block: *mut u8, layout: Layout) {
    // SAFETY: its size says whose it is.
    unsafe {
        if LARGE.contains(&layout.size()) {
            return System.dealloc(block, layout);
        }
        mi_free(block.cast());
        if layout.size() >= HUGE {
            mi_collect(true);
        }
    }
}

#[cfg(test)]
mod tests {
    // Benchmarks include this file without a harness, so a helper outside the test would be dead there.
    #[test]
    fn a_block_keeps_its_contents_and_alignment_whoever_has_it() {
        use super::{HUGE, LARGE};

        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(align(64))]
        struct Line(u8);

        /// Has a block grow past each limit and shrink again, and makes a zeroed one where it has been.
        fn resize_through_the_limits<T: Copy + Default + PartialEq>(filler: T) {
            let sizes = [64, LARGE.start() - 1, *LARGE.start(), *LARGE.end(), LARGE.end() + 1, HUGE];
            let mut block = vec![filler];
            for len in sizes.iter().chain(sizes.iter().rev()).map(|size| size.div_ceil(size_of::<T>())) {
                block.reserve_exact(len.saturating_sub(block.len()));
                block.resize(len, filler);
                block.shrink_to_fit();
                assert!(block.as_ptr().is_aligned() && block.iter().all(|it| *it == filler), "{len}");
                assert!(vec![T::default(); len].iter().all(|it| *it == T::default()), "{len}");
            }
        }

        resize_through_the_limits(7_u8);
        resize_through_the_limits(7_u128);
        resize_through_the_limits(Line(7));
    }
}
