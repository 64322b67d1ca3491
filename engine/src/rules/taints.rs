//! NodeUnschedulable and TaintToleration.

use crate::cluster::View;
use crate::kernels::Bits;
use crate::model::{Effect, Taint, Toleration, names};

/// The rows whose cordon keeps the pod out.
pub fn cordoned(view: View, tolerations: &[Toleration]) -> Bits {
    let is_tolerated = Taint::new(names::UNSCHEDULABLE, Effect::NoSchedule).is_tolerated_by(tolerations);
    if is_tolerated { view.no_rows() } else { view.table.cordoned().clone() }
}

/// The rows that have a hard taint which the pod does not tolerate.
pub fn tainted(view: View, tolerations: &[Toleration]) -> Bits {
    Bits::of(view.table.len(), untolerated(view, tolerations, true))
}

/// Each row, once for each `PreferNoSchedule` taint of it that the pod does not tolerate.
pub fn discouraged(view: View, tolerations: &[Toleration]) -> impl Iterator<Item = usize> {
    untolerated(view, tolerations, false)
}

/// `most` is the highest count among the feasible nodes.
#[inline]
pub fn score(count: i64, most: i64) -> i64 {
    if count == 0 { 100 } else { 100 - 100 * count / most }
}

fn untolerated(view: View, tolerations: &[Toleration], hard: bool) -> impl Iterator<Item = usize> {
    let taints = view.table.taints().filter(move |(taint, _)| taint.is_hard() == hard);
    taints.filter(|(taint, _)| !taint.is_tolerated_by(tolerations)).flat_map(|(_, rows)| rows)
}
