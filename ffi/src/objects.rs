//! Keeping the cluster up to date.

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use podfit::TableSource;
use podfit::embed::Error;

use crate::border::{self, Str};
use crate::handle::{Cluster, call};
use crate::status::{Failure, Result, Status};

/// Adds or replaces a Kubernetes object, or every item of a list, from JSON. Nothing is expanded, admitted or placed,
/// and kinds with no bearing on placement are passed over. A node that is replaced keeps its id. A pod that the caller
/// has bound counts once, and stays on its node even through updates that do not yet show the binding. A pod or
/// a node with a new uid is a new one. A DELETED line of a watch is refused, and is for podfit_watch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_put(cluster: *mut Cluster, json: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.put(json.read("json")?)?)) }
}

/// Applies one line of a watch, with its `type` and `object`. ADDED and MODIFIED are as podfit_put, and BOOKMARK changes
/// nothing. DELETED is as podfit_delete, but spares a pod or a node that has another uid. ERROR is PODFIT_WATCH_ENDED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_watch(cluster: *mut Cluster, line: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.watch(line.read("line")?)?)) }
}

/// Puts a new list of one kind, such as "Pod", and deletes those of that kind that it lacks. The list must be whole, and
/// not one page.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_replace(cluster: *mut Cluster, kind: Str, list: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.replace(kind.read("kind")?, list.read("list")?)?)) }
}

/// Deletes the object that has the same `apiVersion`, `kind`, namespace and name; nothing else in the JSON is read.
/// An object that is not there is no failure. The pods of a deleted node stay, and count again if it returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_delete(cluster: *mut Cluster, json: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.delete(json.read("json")?)?)) }
}

/// Deletes a pod by its key. A pod that is not there is no failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_delete_pod(cluster: *mut Cluster, key: Str) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.delete_pod(key.read("key")?)?)) }
}

/// Adds or replaces the nodes of a table, with the columns `name`, `cpu`, `memory` and so on. The call releases the
/// stream and all its arrays, even if it fails, unless `cluster` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_put_node_table(cluster: *mut Cluster, stream: *mut FFI_ArrowArrayStream) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.put_node_table(&take_table(stream, "nodes")?)?)) }
}

/// As podfit_put_node_table, for pods. Those with no `node` wait, and podfit_compile_stored finds them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn podfit_put_pod_table(cluster: *mut Cluster, stream: *mut FFI_ArrowArrayStream) -> Status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { call(cluster, |live| Ok(live.put_pod_table(&take_table(stream, "pods")?)?)) }
}

/// `stream` must be NULL, or keep to the Arrow C stream interface.
unsafe fn take_table(stream: *mut FFI_ArrowArrayStream, name: &str) -> Result<TableSource> {
    // SAFETY: the caller vouches for the stream, which is left marked as released.
    let reader = unsafe {
        border::input(stream, "stream")?;
        RecordBatchStreamReader::from_raw(stream)
    };
    let reader = reader.map_err(|error| Failure::new(Status::PODFIT_BAD_OBJECT, format_args!("{name}: {error}")))?;
    Ok(TableSource::arrow(name, reader).map_err(Error::from)?)
}
