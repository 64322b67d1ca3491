//! Reading ahead, for work that would mostly wait for memory.

/// Brings into the cache what `read` reads of each item. The processor overlaps those reads, as they come in one short
/// loop and none needs another.
#[inline(always)]
pub fn touch<T>(items: &[T], read: impl Fn(&T) -> usize) {
    std::hint::black_box(items.iter().fold(0, |all, item| all ^ read(item)));
}
