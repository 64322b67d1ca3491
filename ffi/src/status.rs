//! Status codes, and the failures behind them.

use std::ffi::{CStr, c_char};

use podfit::ErrorKind;
use podfit::embed::Error;

/// How a call ended. Later versions may add codes.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(non_camel_case_types, reason = "these are the names in C")]
pub enum Status {
    /// The call did its work. A pod that fits nowhere is an answer, not a failure.
    PODFIT_OK = 0,
    /// A pointer that is needed is NULL.
    PODFIT_NULL_POINTER = 1,
    /// A buffer, bitmap or column is too short.
    PODFIT_SHORT_BUFFER = 2,
    /// Text is not UTF-8.
    PODFIT_BAD_UTF8 = 3,
    /// Text is not JSON.
    PODFIT_BAD_JSON = 4,
    /// The JSON is not a valid object of the kind needed, or a table cannot be read.
    PODFIT_BAD_OBJECT = 5,
    /// A name, a key, a struct or a policy is malformed, or the call comes from a callback.
    PODFIT_BAD_ARGUMENT = 6,
    /// The node is not in the cluster, or slots have changed since the `layout` given.
    PODFIT_STALE_NODE = 7,
    /// The pod was compiled for an unrelated cluster.
    PODFIT_FOREIGN_POD = 8,
    /// No transaction is open.
    PODFIT_NO_TRANSACTION = 9,
    /// Nothing has that name.
    PODFIT_NOT_FOUND = 10,
    /// A pod of that name is on a node already.
    PODFIT_ALREADY_BOUND = 11,
    /// The pod is on no node.
    PODFIT_NOT_BOUND = 12,
    /// The API server would refuse the pod.
    PODFIT_REJECTED = 13,
    /// The input is past one of the stated limits.
    PODFIT_LIMIT = 14,
    /// A fault in podfit. From then on the cluster answers only podfit_error and podfit_cluster_free.
    PODFIT_INTERNAL = 15,
    /// The policy's callback failed, or the policy gave NaN for a node that the pod fits.
    PODFIT_POLICY = 16,
    /// The API server has ended the watch. List its kind again, for podfit_replace.
    PODFIT_WATCH_ENDED = 17,
}

/// The name of a status, such as "PODFIT_OK", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn podfit_status_name(status: i32) -> *const c_char {
    const NAMES: [&CStr; Status::PODFIT_WATCH_ENDED as usize + 1] = [
        c"PODFIT_OK",
        c"PODFIT_NULL_POINTER",
        c"PODFIT_SHORT_BUFFER",
        c"PODFIT_BAD_UTF8",
        c"PODFIT_BAD_JSON",
        c"PODFIT_BAD_OBJECT",
        c"PODFIT_BAD_ARGUMENT",
        c"PODFIT_STALE_NODE",
        c"PODFIT_FOREIGN_POD",
        c"PODFIT_NO_TRANSACTION",
        c"PODFIT_NOT_FOUND",
        c"PODFIT_ALREADY_BOUND",
        c"PODFIT_NOT_BOUND",
        c"PODFIT_REJECTED",
        c"PODFIT_LIMIT",
        c"PODFIT_INTERNAL",
        c"PODFIT_POLICY",
        c"PODFIT_WATCH_ENDED",
    ];
    usize::try_from(status).ok().and_then(|index| NAMES.get(index).copied()).unwrap_or(c"unknown").as_ptr()
}

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

pub(crate) struct Failure {
    pub status: Status,
    pub text: String,
}

impl Failure {
    #[cold]
    pub fn new(status: Status, text: impl ToString) -> Self {
        Self { status, text: text.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Syntax(_) => Status::PODFIT_BAD_JSON,
            Error::Input(cause) if cause.kind() == ErrorKind::Limit => Status::PODFIT_LIMIT,
            Error::Input(cause) if cause.kind() == ErrorKind::Policy => Status::PODFIT_POLICY,
            Error::WatchEnded(_) => Status::PODFIT_WATCH_ENDED,
            Error::Input(_) => Status::PODFIT_BAD_OBJECT,
            Error::BadName(_) => Status::PODFIT_BAD_ARGUMENT,
            Error::ShortBuffer { .. } => Status::PODFIT_SHORT_BUFFER,
            Error::StaleNode(_) | Error::StaleLayout => Status::PODFIT_STALE_NODE,
            Error::ForeignPod => Status::PODFIT_FOREIGN_POD,
            Error::NoTransaction => Status::PODFIT_NO_TRANSACTION,
            Error::NotFound(_) => Status::PODFIT_NOT_FOUND,
            Error::AlreadyBound(_) => Status::PODFIT_ALREADY_BOUND,
            Error::NotBound(_) => Status::PODFIT_NOT_BOUND,
            Error::Rejected(_) => Status::PODFIT_REJECTED,
            _ => Status::PODFIT_BAD_ARGUMENT,
        };
        Self::new(status, error)
    }
}
