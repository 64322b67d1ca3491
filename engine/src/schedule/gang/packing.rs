//! Kueue's choice among the nodes of a domain, in which scores play no part.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::cluster::{NodeId, Snapshot};
use crate::model::Text;

/// The fewest of `nodes` that hold so many pods. At each of the `levels` and then among nodes, the roomiest are taken
/// first, and for the last the smallest that suffices.
pub fn fewest(snapshot: &Snapshot, counts: &[u16], nodes: &[NodeId], levels: &[Text], mut pods: usize) -> Vec<NodeId> {
    let nodes = nodes.iter().copied().filter(|node| counts[node.index()] > 0);
    let groups: Vec<Vec<NodeId>> = match levels.first() {
        None => nodes.map(|node| vec![node]).collect(),
        Some(label) => {
            let mut by_value = BTreeMap::<_, Vec<_>>::new();
            nodes.for_each(|node| by_value.entry(snapshot.node(node).labels.get(label)).or_default().push(node));
            by_value.into_values().collect()
        }
    };
    let room = |nodes: &[NodeId]| nodes.iter().map(|node| usize::from(counts[node.index()])).sum::<usize>();
    let (mut groups, mut taken) = (Vec::from_iter(groups.into_iter().map(|it| (room(&it), it))), Vec::new());
    groups.sort_by_key(|(room, _)| Reverse(*room));
    for (at, (room, nodes)) in groups.iter().enumerate() {
        if let Some((_, last)) = groups[at..].iter().take_while(|(room, _)| *room >= pods).min_by_key(|(room, _)| *room)
        {
            taken.extend(if levels.is_empty() {
                last.clone()
            } else {
                fewest(snapshot, counts, last, &levels[1..], pods)
            });
            break;
        }
        taken.extend(nodes);
        pods -= room;
    }
    taken
}

/// Enough of `nodes` for so many pods, those with the least room first.
pub fn smallest_gaps(counts: &[u16], nodes: &[NodeId], mut pods: usize) -> Vec<NodeId> {
    let mut nodes = Vec::from_iter(nodes.iter().copied().filter(|node| counts[node.index()] > 0));
    nodes.sort_by_key(|node| counts[node.index()]);
    nodes.retain(|node| {
        let left = pods.saturating_sub(counts[node.index()].into());
        std::mem::replace(&mut pods, left) > 0
    });
    nodes
}
