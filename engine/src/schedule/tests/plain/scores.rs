//! The scores that look at one node alone (§6.1 to §6.4, §6.7), and the weighted sum.

use std::collections::BTreeMap;

use super::{Cycle, Host};
use crate::model::*;

impl Cycle<'_> {
    /// Each plugin's weighted score for each of the `feasible` nodes.
    pub fn scores(&self, feasible: &[&Host]) -> Vec<BTreeMap<Plugin, i64>> {
        let each = |score: &dyn Fn(&Host) -> i64| feasible.iter().map(|host| score(host)).collect::<Vec<i64>>();
        let mut rows = vec![BTreeMap::new(); feasible.len()];
        for &(plugin, weight) in &self.profile.scores {
            let column = match plugin {
                Plugin::TaintToleration => {
                    normalised(each(&|host| self.soft_taints(host.node))).iter().map(|score| 100 - score).collect()
                }
                Plugin::NodeAffinity => normalised(each(&|host| self.node_preference(host.node))),
                Plugin::NodeResourcesFit => each(&|host| self.score_fit(host)),
                Plugin::NodeResourcesBalancedAllocation => each(&|host| self.score_balance(host)),
                Plugin::PodTopologySpread => self.score_spread(feasible),
                Plugin::InterPodAffinity => self.score_affinity(feasible),
                Plugin::ImageLocality => self.score_images(feasible),
                Plugin::VolumeBinding if self.cluster.minor >= 37 => each(&|host| self.score_volumes(host.node)),
                _ => continue,
            };
            for (row, score) in rows.iter_mut().zip(column) {
                row.insert(plugin, weight * score);
            }
        }
        rows
    }

    fn soft_taints(&self, node: &Node) -> i64 {
        let soft = node.taints.iter().filter(|taint| taint.effect == Effect::PreferNoSchedule);
        soft.filter(|taint| !taint.is_tolerated_by(&self.pod.rules().tolerations)).count() as i64
    }

    fn node_preference(&self, node: &Node) -> i64 {
        let preferred = self.pod.rules().node_affinity.preferred.iter().chain(&self.profile.added_affinity.preferred);
        preferred.filter(|it| it.term.matches(node)).map(|it| i64::from(it.weight)).sum()
    }

    fn score_fit(&self, host: &Host) -> i64 {
        let FitArgs { strategy, resources, .. } = &self.profile.fit;
        let (mut sum, mut weights) = (0, 0);
        for (resource, weight) in resources {
            let (allocatable, own) = (host.node.allocatable.amount(resource), self.pod.spec().scored_request(resource));
            if allocatable == 0 || (is_scalar(resource) && own == 0) {
                continue;
            }
            let held = host.tenants.iter().map(|tenant| match resource.as_str() {
                "cpu" => tenant.request.non_zero[0],
                "memory" => tenant.request.non_zero[1],
                _ => tenant.request.get(resource),
            });
            let requested = allocatable.min(own + held.sum::<i64>());
            let score = match strategy {
                Strategy::LeastAllocated => (allocatable - requested) * 100 / allocatable,
                Strategy::MostAllocated => requested * 100 / allocatable,
                Strategy::RequestedToCapacityRatio(points) => shape(points, requested * 100 / allocatable),
            };
            if score > 0 || !matches!(strategy, Strategy::RequestedToCapacityRatio(_)) {
                (sum, weights) = (sum + score * weight, weights + weight);
            }
        }
        match strategy {
            _ if weights == 0 => 0,
            Strategy::RequestedToCapacityRatio(_) => (sum as f64 / weights as f64).round() as i64,
            _ => sum / weights,
        }
    }

    fn score_balance(&self, host: &Host) -> i64 {
        let asks_nothing = self.profile.balanced_resources.iter().all(|resource| self.request.get(resource) == 0);
        match self.cluster.minor {
            33.. if asks_nothing => 0,
            36.. => 50 + (50 + self.balance(host, true) - self.balance(host, false)) / 2,
            _ => self.balance(host, true),
        }
    }

    fn score_volumes(&self, node: &Node) -> i64 {
        let classes = self.cluster.storage.shares(&self.pod, node, &self.cluster.settled_claims(&self.pod));
        let points = self.profile.volume_shape.clone().unwrap_or(vec![(0, 10), (100, 0)]);
        let sum: i64 =
            classes.iter().map(|(requested, whole)| shape(&points, (requested * 100 / whole).min(100))).sum();
        if classes.is_empty() { 0 } else { (sum as f64 / classes.len() as f64).round() as i64 }
    }

    fn balance(&self, host: &Host, with_pod: bool) -> i64 {
        let mut fractions = Vec::new();
        for resource in &self.profile.balanced_resources {
            let (allocatable, own) = (host.node.allocatable.amount(resource), self.request.get(resource));
            if allocatable != 0 && !(is_scalar(resource) && own == 0) {
                let held: i64 = host.tenants.iter().map(|tenant| tenant.request.get(resource)).sum();
                fractions.push(((if with_pod { own + held } else { held }) as f64 / allocatable as f64).min(1.0));
            }
        }
        let count = fractions.len() as f64;
        let deviation = match fractions[..] {
            [] | [_] => 0.0,
            [first, second] => ((first - second) / 2.0).abs(),
            _ => {
                let mean = fractions.iter().sum::<f64>() / count;
                (fractions.iter().map(|fraction| (fraction - mean) * (fraction - mean)).sum::<f64>() / count).sqrt()
            }
        };
        ((1.0 - deviation) * 100.0) as i64
    }

    fn score_images(&self, feasible: &[&Host]) -> Vec<i64> {
        let (spec, minor) = (self.pod.spec(), self.cluster.minor);
        let mut images = Vec::from_iter(spec.containers.iter().map(|container| &container.image));
        images.extend(spec.image_volumes().filter(|_| minor >= 36));
        let count = if minor >= 37 { images.len() } else { spec.containers.len() };
        let mut sums = vec![0; feasible.len()];
        for image in images {
            let is_tagged = image.rfind(':') > image.rfind('/');
            let name = if is_tagged { image.to_string() } else { format!("{image}:latest") };
            let size_on = |host: &Host| host.node.images.iter().find(|held| held.name == name).map(|held| held.size);
            let share = self.hosts.iter().filter_map(size_on).count() as f64 / self.hosts.len() as f64;
            for (sum, host) in sums.iter_mut().zip(feasible) {
                *sum += size_on(host).map_or(0, |size| (size as f64 * share) as i64);
            }
        }
        let (low, high) = (23 << 20, (1000 << 20) * count as i64);
        sums.iter().map(|sum| 100 * (sum.clamp(&low, &high) - low) / (high - low)).collect()
    }
}

fn normalised(raw: Vec<i64>) -> Vec<i64> {
    let most = raw.iter().copied().max().unwrap_or(0);
    raw.iter().map(|raw| if most == 0 { 0 } else { 100 * raw / most }).collect()
}

fn shape(points: &[(i64, i64)], utilization: i64) -> i64 {
    let point = |index: usize| (points[index].0, points[index].1 * 10);
    match points.iter().position(|(x, _)| utilization <= *x) {
        None => point(points.len() - 1).1,
        Some(0) => point(0).1,
        Some(index) => {
            let ((x0, y0), (x1, y1)) = (point(index - 1), point(index));
            y0 + (y1 - y0) * (utilization - x0) / (x1 - x0)
        }
    }
}
