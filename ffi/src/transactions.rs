//! Changes that stand or fall together.

use crate::handle::{Cluster, call};
use crate::status::Status;

/// Opens a transaction, which belongs to the cluster and not to a thread. Transactions nest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_begin(cluster: *mut Cluster) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        call(cluster, |live| {
            live.begin();
            Ok(())
        })
    }
}

/// Closes the innermost transaction and keeps its changes, which an outer one can still roll back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_commit(cluster: *mut Cluster) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.commit()?)) }
}

/// Closes the innermost transaction and undoes every change made in it, those of podfit_put and podfit_delete too.
/// A node that comes back has its old id, and the id of one that goes is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_rollback(cluster: *mut Cluster) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.rollback()?)) }
}
