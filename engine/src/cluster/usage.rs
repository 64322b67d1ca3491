//! What a node has, and what its pods take of it.

use std::sync::Arc;

use super::gpus::{Count, SharedGpus};
use crate::kernels;
use crate::model::{Containers, GpuShare, Node, PodRules, PodSpec, Port, Request, Switches, Text, amount_of, names};

/// What one pod takes of its node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub request: Request,
    pub ports: Vec<Port>,
    gpu_share: Option<Arc<GpuShare>>,
}

impl Demand {
    pub fn of(spec: &PodSpec, switches: &Switches) -> Self {
        let ports = spec.host_ports(switches.sidecars_hold_ports).cloned().collect();
        Self { request: Request::on_node(spec, switches), ports, gpu_share: spec.rules.gpu_share.clone() }
    }
}

/// Of a pod that takes nothing else.
impl From<Request> for Demand {
    fn from(request: Request) -> Self {
        Self { request, ports: Vec::new(), gpu_share: None }
    }
}

/// The demand of the latest spec, which is known by the addresses of its parts.
#[derive(Default)]
pub(super) struct LastDemand {
    parts: Option<(Containers, Arc<PodRules>)>,
    demand: Demand,
}

impl LastDemand {
    #[inline]
    pub fn of(&mut self, spec: &PodSpec, switches: &Switches) -> &Demand {
        let is_it = |(containers, rules): &(_, _)| {
            Containers::ptr_eq(containers, &spec.containers) && Arc::ptr_eq(rules, &spec.rules)
        };
        if !self.parts.as_ref().is_some_and(is_it) {
            *self =
                Self { parts: Some((spec.containers.clone(), spec.rules.clone())), demand: Demand::of(spec, switches) };
        }
        &self.demand
    }
}

/// The amounts that every cycle reads, in one cache line. Each pair is cpu and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub allocatable: [i64; 2],
    pub requested: [i64; 2],
    pub non_zero: [i64; 2],
    pub max_pods: i64,
    pub pods: i64,
}

impl Load {
    /// Adds so many pods, or takes them away. Sums wrap, so that the second always undoes the first.
    #[inline]
    pub fn shift(&mut self, request: &Request, sign: i64) {
        for (index, amount) in [request.cpu, request.memory].into_iter().enumerate() {
            self.requested[index] = self.requested[index].wrapping_add(amount.wrapping_mul(sign));
            self.non_zero[index] = self.non_zero[index].wrapping_add(request.non_zero[index].wrapping_mul(sign));
        }
        self.pods += sign;
    }

    pub fn free(&self, index: usize) -> i64 {
        self.allocatable[index].saturating_sub(self.requested[index])
    }

    /// What is free, and what is as the fit score counts it.
    #[inline]
    pub fn left(&self) -> [[i64; 2]; 2] {
        let free = [self.free(0), self.free(1)];
        let scored = || [0, 1].map(|at| self.allocatable[at].saturating_sub(self.non_zero[at]));
        [free, if self.non_zero == self.requested { free } else { scored() }]
    }

    /// For a pod that asks for so much cpu and memory, and nothing else.
    #[inline]
    pub fn has_room(&self, amounts: [i64; 2]) -> bool {
        self.pods < self.max_pods && amounts[0] <= self.free(0) && amounts[1] <= self.free(1)
    }

    /// The exact score that the kernels bound for their usual ask, if there is room. The `amounts` must be above 0.
    #[inline]
    pub fn usual_score(&self, [amounts, scored]: [[i64; 2]; 2], scores_change: bool) -> Option<i64> {
        let whole = self.has_room(amounts).then_some(self.allocatable)?;
        let left = |at: usize| (whole[at] - self.non_zero[at].saturating_add(scored[at])).max(0);
        let balance = |more: [i64; 2]| {
            kernels::balance([0, 1].map(|at| kernels::fraction(self.requested[at] + more[at], whole[at])))
        };
        let fit = (kernels::percent(left(0), whole[0]) + kernels::percent(left(1), whole[1])) / 2;
        Some(fit + if scores_change { (150 + balance(amounts) - balance([0; 2])) / 2 } else { balance(amounts) })
    }
}

/// What a binding writes comes first.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Usage {
    /// No fewer than the volumes that its pods attach.
    pub volumes: usize,
    pub load: Load,
    others: Vec<Other>,
    pub ports: Vec<Port>,
    gpus: Option<Box<SharedGpus>>,
}

/// A resource that is not in [`Load`].
#[derive(Clone, Debug)]
struct Other {
    name: Text,
    allocatable: i64,
    requested: i64,
}

impl Usage {
    /// Allocatable and requested, in the scheduler's units.
    pub fn of(&self, resource: &str) -> (i64, i64) {
        match resource {
            "cpu" => (self.load.allocatable[0], self.load.requested[0]),
            "memory" => (self.load.allocatable[1], self.load.requested[1]),
            "pods" => (self.load.max_pods, self.load.pods),
            _ => {
                let other = self.others.iter().find(|other| other.name == resource);
                other.map_or((0, 0), |other| (other.allocatable, other.requested))
            }
        }
    }

    /// Below zero on a node that is overcommitted.
    pub fn free(&self, resource: &str) -> i64 {
        let (allocatable, requested) = self.of(resource);
        allocatable.saturating_sub(requested)
    }

    /// Each GPU that is shared also counts as one `nvidia.com/gpu` that is requested.
    #[inline]
    pub fn gpus(&self) -> (&SharedGpus, Count) {
        let (gpus, (all, requested)) = (self.gpus.as_deref().unwrap_or(SharedGpus::NONE), self.of(&names::NVIDIA_GPU));
        (gpus, Count { all, whole: requested - gpus.shared })
    }

    /// Of the untouched GPUs, and what is left on the shared ones.
    pub fn free_gpu_thousandths(&self) -> i64 {
        self.free(&names::NVIDIA_GPU).saturating_mul(1000).saturating_add(self.gpus().0.remainders())
    }

    /// The resources besides cpu, memory and pods that the node has or its pods ask for.
    pub fn other_resources(&self) -> impl Iterator<Item = &Text> {
        self.others.iter().map(|other| &other.name)
    }

    /// Adds a pod if `sign` is 1 and takes it away if -1.
    #[inline]
    pub fn shift(&mut self, demand: &Demand, sign: i64) {
        self.load.shift(&demand.request, sign);
        if !(demand.request.others.is_empty() && demand.ports.is_empty() && demand.gpu_share.is_none()) {
            self.shift_the_rest(demand, sign);
        }
    }

    fn shift_the_rest(&mut self, demand: &Demand, sign: i64) {
        for (name, amount) in &demand.request.others {
            let other = self.other(name);
            other.requested = other.requested.wrapping_add(amount.wrapping_mul(sign));
        }
        if let Some(share) = &demand.gpu_share {
            let (count, gpus) = (self.gpus().1, self.gpus.get_or_insert_default());
            let (before, held) = (gpus.shared, gpus.seats(count, share));
            gpus.shift(share, &held, sign);
            let opened = gpus.shared - before;
            self.other(&names::NVIDIA_GPU).requested += opened;
        }
        self.drop_unused();
        for port in &demand.ports {
            if sign > 0 {
                self.ports.push(port.clone());
            } else if let Some(index) = self.ports.iter().position(|held| held == port) {
                self.ports.swap_remove(index);
            }
        }
    }

    /// The resource whose sum would pass 64 bits with `request` added.
    pub(super) fn overflow(&self, request: &Request) -> Option<Text> {
        let scored = self.load.non_zero.into_iter().zip(request.non_zero).chain(std::iter::repeat((0, 0)));
        let mut sums = request.iter().zip(scored);
        let overflows = |(held, more): (i64, i64)| held.checked_add(more).is_none();
        sums.find(|((name, amount), scored)| overflows((self.of(name).1, *amount)) || overflows(*scored))
            .map(|((name, _), _)| name)
    }

    pub(super) fn set_allocatable(&mut self, node: Option<&Node>) {
        (self.load.allocatable, self.load.max_pods) = ([0; 2], 0);
        self.others.iter_mut().for_each(|other| other.allocatable = 0);
        for (name, quantity) in node.into_iter().flat_map(|node| node.allocatable.iter()) {
            let amount = amount_of(name, quantity);
            match name.as_str() {
                "cpu" => self.load.allocatable[0] = amount,
                "memory" => self.load.allocatable[1] = amount,
                "pods" => self.load.max_pods = amount,
                _ => self.other(name).allocatable = amount,
            }
        }
        let limits = node.map_or([0; 2], SharedGpus::limits_of);
        if limits != [0; 2] || self.gpus.is_some() {
            self.gpus.get_or_insert_default().set_limits(limits);
        }
        self.drop_unused();
    }

    fn other(&mut self, name: &Text) -> &mut Other {
        let index = self.others.iter().position(|other| other.name == *name).unwrap_or_else(|| {
            self.others.push(Other { name: name.clone(), allocatable: 0, requested: 0 });
            self.others.len() - 1
        });
        &mut self.others[index]
    }

    fn drop_unused(&mut self) {
        self.others.retain(|other| (other.allocatable, other.requested) != (0, 0));
    }
}
