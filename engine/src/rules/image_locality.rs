//! A node scores higher for the pod's images that it has, each counted by how widely it is spread.

use std::hash::Hash;

use smallvec::SmallVec;

use super::contract::{Enabled, Rule, Scope};
use super::partition::Partition;
use super::values::{Incoming, NodeInfo};
use crate::cluster::{Change, View};
use crate::kernels::Bits;
use crate::model::{Image, Node, Plugin, Text};

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_PER_CONTAINER: i64 = 1000 << 20;

#[derive(Clone)]
pub struct ImageLocality {
    images: SmallVec<[Text; 2]>,
    /// The sum that scores 100.
    most: i64,
    /// For each image that some node has: what it counts for, and those nodes.
    held: Vec<(i64, Bits)>,
}

impl Rule for ImageLocality {
    const ENABLED: Enabled = Enabled::By(Plugin::ImageLocality);
    const SCOPE: Scope = Scope::Usage;
    const ALLOWS_BATCHES: bool = true;

    fn key<'a>(incoming: &Incoming<'a>) -> impl Hash + PartialEq + use<'a> {
        (SmallVec::<[_; 4]>::from_iter(images(incoming)), incoming.pod.spec().containers.len())
    }

    fn prepare(view: View, incoming: &Incoming) -> Result<Option<Self>, Text> {
        let (snapshot, images) = (view.snapshot, SmallVec::<[_; 2]>::from_iter(images(incoming).cloned()));
        let count =
            if snapshot.switches().counts_image_volumes { images.len() } else { incoming.pod.spec().containers.len() };
        let held = images.iter().filter(|_| view.table.has_images()).map(tagged).filter_map(|name| {
            // kube-scheduler keeps the size that the first node reported.
            let first = snapshot.holders_of(&name).min_by_key(|node| snapshot.node_stamp(*node))?;
            let size = image_on(snapshot.node(first), &name)?.size;
            let rows = view.rows(snapshot.holders_of(&name).filter_map(|node| view.table.row_of(node)));
            Some(((size as f64 * (rows.count() as f64 / snapshot.node_count() as f64)) as i64, rows))
        });
        Ok(Some(Self { held: held.collect(), images, most: MOST_BYTES_PER_CONTAINER * count as i64 }))
    }

    fn filters(&self) -> bool {
        false
    }

    fn scores(&self) -> bool {
        !self.held.is_empty()
    }

    fn score(&self, node: &NodeInfo) -> i64 {
        let held = self.held.iter().filter(|(_, rows)| rows.has(node.row));
        let sum = held.fold(0, |sum: i64, (bytes, _)| sum.saturating_add(*bytes));
        100 * (sum.clamp(LEAST_BYTES, self.most) - LEAST_BYTES) / (self.most - LEAST_BYTES)
    }

    #[inline]
    fn follow(&mut self, _: View, change: &Change, _: &mut Vec<usize>) -> bool {
        let Change::Node(change) = change else { return true };
        let is_held_alike = |name: Text| {
            let [before, after] = [&change.before, &change.after].map(|node| image_on(node.as_ref()?, &name));
            before == after
        };
        let keeps_count = change.before.is_some() == change.after.is_some();
        (keeps_count || self.held.is_empty()) && self.images.iter().map(tagged).all(is_held_alike)
    }

    fn each_score(&self, view: View, rows: &Bits, mut report: impl FnMut(usize, i64)) {
        let mut partition = Partition::new(view.isa, rows.clone());
        self.held.iter().for_each(|(_, rows)| partition.split_by(rows));
        for part in partition.into_parts() {
            let score = Some(self.score(&NodeInfo::new(view, part.example))).filter(|score| *score > 0);
            score.into_iter().for_each(|score| part.for_each(|row| report(row, score)));
        }
    }
}

fn images<'a>(incoming: &Incoming<'a>) -> impl Iterator<Item = &'a Text> + use<'a> {
    let (spec, with_volumes) = (incoming.pod.spec(), incoming.snapshot.switches().scores_image_volumes);
    spec.containers.iter().map(|container| &container.image).chain(spec.image_volumes().filter(move |_| with_volumes))
}

fn tagged(image: &Text) -> Text {
    if image.rfind(':') > image.rfind('/') { image.clone() } else { arcstr::format!("{image}:latest") }
}

fn image_on<'a>(node: &'a Node, name: &str) -> Option<&'a Image> {
    node.images.iter().find(|image| image.name == name)
}
