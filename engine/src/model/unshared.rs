//! Writing to what may be shared.

use triomphe::Arc;

/// `Arc::make_mut` with the copy out of line, which keeps a chunk-sized frame off the callers' stacks.
#[inline(always)]
pub fn unshared<T: Clone>(shared: &mut Arc<T>) -> &mut T {
    #[cold]
    #[inline(never)]
    fn copy<T: Clone>(shared: &mut Arc<T>) {
        *shared = Arc::new(T::clone(shared));
    }
    if !shared.is_unique() {
        copy(shared);
    }
    Arc::get_mut(shared).expect("it has one holder")
}

/// The same for a slice.
#[inline(always)]
pub fn unshared_slice<T: Clone>(shared: &mut Arc<[T]>) -> &mut [T] {
    #[cold]
    #[inline(never)]
    fn copy<T: Clone>(shared: &mut Arc<[T]>) {
        *shared = shared.iter().cloned().collect();
    }
    if !shared.is_unique() {
        copy(shared);
    }
    Arc::get_mut(shared).expect("it has one holder")
}
