//! The pod that is being placed, as a policy sees it.

use crate::model::{self, Request, Text, names};

/// The pod that is being placed.
#[derive(Clone, Debug)]
pub struct Pod {
    pub(super) pod: model::Pod,
    pub(super) request: Request,
}

impl Pod {
    pub(crate) fn new(pod: &model::Pod) -> Self {
        Self { pod: pod.clone(), request: Request::of(pod.spec()) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.pod.name
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.pod.namespace()
    }

    /// Its priority, which is 0 if it has none.
    pub fn priority(&self) -> i32 {
        self.pod.priority()
    }

    /// Its labels, by key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pod.labels().iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// What it requests of a resource, in cores, bytes or units: 0 if nothing, and 1 of `pods`. A share of a GPU is
    /// a fraction, unless it is stated only in mebibytes.
    pub fn request(&self, resource: &str) -> f64 {
        let share = self.pod.rules().gpu_share.as_ref().filter(|_| resource == names::NVIDIA_GPU);
        let shared = share.map_or(0, |share| i64::from(share.gpus) * share.thousandths(0)) as f64 / 1000.0;
        if resource == "pods" { 1.0 } else { in_units(resource, self.request.get(resource)) + shared }
    }

    /// `cpu`, `memory`, `pods` and whatever else it requests.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        static GPU: Text = names::NVIDIA_GPU;
        let shared = (self.pod.rules().gpu_share.is_some() && self.request.get(&GPU) == 0).then_some(&GPU);
        let others = self.request.others.iter().map(|(name, _)| name).chain(shared);
        ["cpu", "memory", "pods"].into_iter().chain(others.map(Text::as_str))
    }
}

/// From the scheduler's units.
#[inline]
pub fn in_units(resource: &str, amount: i64) -> f64 {
    if resource == "cpu" { amount as f64 / 1000.0 } else { amount as f64 }
}
