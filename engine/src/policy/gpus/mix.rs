//! The classes of pod that a cluster is expected to get, which the FGD paper calls its target workload.

use std::cmp::Reverse;
use std::sync::Arc;

use ahash::HashMap;

use crate::cluster::Snapshot;
use crate::model::{Node, PodRules, PodTemplate, Request, Workload, names};

/// What a pod asks for: millicores, bytes, and so many thousandths of each of so many GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ask {
    pub cpu: i64,
    pub memory: i64,
    pub thousandths: i32,
    pub gpus: i32,
}

impl Ask {
    /// `mebibytes` is the memory of a GPU, for a share that is stated so.
    pub fn of(template: &PodTemplate, mebibytes: u32) -> Self {
        let (request, share) = (Request::of(&template.spec), template.spec.rules.gpu_share.as_deref());
        let whole = request.get(&names::NVIDIA_GPU).min(1 << 20) as i32;
        let (gpus, thousandths) = share.map_or((whole, 1000 * whole.signum()), |share| {
            (share.gpus.into(), share.thousandths(mebibytes).clamp(1, 1000) as i32)
        });
        Self { cpu: request.cpu, memory: request.memory, thousandths, gpus }
    }

    /// In thousandths of a GPU.
    pub fn demand(self) -> i64 {
        i64::from(self.gpus) * i64::from(self.thousandths)
    }
}

pub struct Class {
    /// Its memory is the mean of its pods'.
    pub ask: Ask,
    /// Its share of the pods that are kept.
    pub weight: f64,
    /// The position of its node selector and affinity in [`Mix::selectors`].
    pub selector: usize,
}

#[derive(Default)]
pub struct Mix {
    /// The most popular first.
    pub classes: Vec<Class>,
    selectors: Vec<Arc<PodRules>>,
    /// How many pods it was made from.
    pub pods: usize,
}

impl Mix {
    /// The share of the pods that the FGD paper keeps.
    pub const POPULAR: f64 = 0.95;
    /// Where nearly all pods differ, more classes than this would only cost time.
    const MOST: usize = 512;

    /// The most popular classes that have `share` of some pods, each of which is a template and a count.
    pub fn new<'a>(snapshot: &Snapshot, pods: impl Iterator<Item = (&'a Arc<PodTemplate>, usize)>, share: f64) -> Self {
        let mebibytes = Self::usual_mebibytes(snapshot);
        let (mut found, mut positions) = (Vec::<(Ask, &Arc<PodRules>, usize, i128)>::new(), HashMap::default());
        for (template, count) in pods.filter(|(_, count)| *count > 0) {
            let (ask, rules) = (Ask::of(template, mebibytes), &template.spec.rules);
            let key = (Ask { memory: 0, ..ask }, &rules.node_selector, &rules.node_affinity.required);
            let at = *positions.entry(key).or_insert(found.len());
            found.extend((at == found.len()).then_some((ask, rules, 0, 0)));
            (found[at].2, found[at].3) = (found[at].2 + count, found[at].3 + i128::from(ask.memory) * count as i128);
        }
        found.sort_by_cached_key(|(ask, rules, count, _)| {
            let terms = rules.node_affinity.required.iter().flatten().flat_map(|term| &term.expressions);
            let models = Vec::from_iter(terms.flat_map(|it| &it.values).map(|model| model.as_str())).join("|");
            Reverse((*count, ask.cpu, ask.thousandths, ask.gpus, models))
        });
        let (mut mix, mut kept) = (Self { pods: found.iter().map(|it| it.2).sum(), ..Self::default() }, 0);
        for (ask, rules, count, memory) in found.into_iter().take(Self::MOST) {
            if kept as f64 >= share * mix.pods as f64 {
                break;
            }
            let is_alike = |other: &Arc<PodRules>| {
                other.node_selector == rules.node_selector
                    && other.node_affinity.required == rules.node_affinity.required
            };
            let selector = mix.selectors.iter().position(is_alike).unwrap_or(mix.selectors.len());
            mix.selectors.extend((selector == mix.selectors.len()).then(|| rules.clone()));
            let ask = Ask { memory: (memory / count as i128) as i64, ..ask };
            mix.classes.push(Class { ask, weight: count as f64, selector });
            kept += count;
        }
        mix.classes.iter_mut().for_each(|class| class.weight /= kept as f64);
        mix
    }

    /// The paper's mix of a cluster's pods, and of those that its workloads have yet to make.
    pub fn of_cluster(snapshot: &Snapshot) -> Self {
        let pods = snapshot.pods().filter(|(_, pod)| pod.is_active()).map(|(_, pod)| (&pod.template, 1));
        let is_unmade = |workload: &&Arc<Workload>| {
            let key = &workload.key;
            snapshot.children_of::<Workload>(&key.namespace, &key.name).next().is_none()
                && snapshot.pods_of_workload(key).is_empty()
        };
        let unmade = snapshot.workloads().filter(is_unmade).map(|it| (&it.template, it.replicas.unwrap_or(1) as usize));
        Self::new(snapshot, pods.chain(unmade), Self::POPULAR)
    }

    /// The median memory of the GPUs that state theirs, or 0.
    pub fn usual_mebibytes(snapshot: &Snapshot) -> u32 {
        let sizes = snapshot.nodes().map(|(id, _)| snapshot.usage(id).gpus().0.mebibytes);
        let mut sizes = Vec::from_iter(sizes.filter(|size| *size > 0));
        sizes.sort_unstable();
        sizes.get(sizes.len() / 2).copied().unwrap_or(0)
    }

    /// For each selector, whether it allows the node.
    pub fn allowed_on(&self, node: &Node) -> Vec<bool> {
        self.selectors.iter().map(|rules| rules.selects_node(node)).collect()
    }
}
