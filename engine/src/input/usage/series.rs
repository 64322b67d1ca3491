//! What every export of real use comes to.

use crate::model::Text;

/// The use of one resource by one container or pod, in no order of time.
pub struct Series {
    pub namespace: Text,
    pub name: Text,
    pub subject: Subject,
    /// `None` for the whole pod.
    pub container: Option<Text>,
    /// A position in [`MEASURED`].
    pub resource: usize,
    /// In the scheduler's units.
    pub amounts: Vec<i64>,
}

pub const MEASURED: [&str; 2] = ["cpu", "memory"];

/// What a series' name is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Pod,
    /// Each of its pods uses this much.
    Workload,
    /// A workload too, but the amount is what a VerticalPodAutoscaler would have it request.
    Recommended,
}
