//! ImageLocality.

use crate::cluster::View;
use crate::model::Container;

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_PER_CONTAINER: i64 = 1000 << 20;

/// Each row's score, or `None` if no node has any of the images.
pub fn scores(view: View, containers: &[Container]) -> Option<Vec<u8>> {
    if !view.table.has_images() {
        return None;
    }
    let (snapshot, mut sums) = (view.snapshot, Vec::new());
    for Container { image, .. } in containers {
        let name = if image.rfind(':') > image.rfind('/') { image.clone() } else { arcstr::format!("{image}:latest") };
        let holders: Vec<_> = snapshot.holders_of(&name).collect();
        // kube-scheduler keeps the size that the first node reported.
        let first = holders.iter().min_by_key(|node| snapshot.node_stamp(**node));
        let Some(held) = first.and_then(|node| snapshot.node(*node).images.iter().find(|held| held.name == name))
        else {
            continue;
        };
        let bytes = (held.size as f64 * (holders.len() as f64 / snapshot.node_count() as f64)) as i64;
        sums.resize(view.table.len(), 0_i64);
        for row in holders.into_iter().filter_map(|node| view.table.row_of(node)) {
            sums[row] = sums[row].saturating_add(bytes);
        }
    }
    let most = MOST_BYTES_PER_CONTAINER * containers.len() as i64;
    let score =
        |sum: i64| if sum <= LEAST_BYTES { 0 } else { 100 * (sum.min(most) - LEAST_BYTES) / (most - LEAST_BYTES) };
    (!sums.is_empty()).then(|| sums.into_iter().map(|sum| score(sum) as u8).collect())
}
