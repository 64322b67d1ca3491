//! What a pod asks of a node, summed over its containers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Container, ContainerRole, GpuShare, Notation, PodSpec, Quantity, ResourceList, Switches, Text, amount_of,
    is_pod_level, is_scalar, names,
};

/// What scoring assumes of a container that requests no cpu, and no memory.
const ASSUMED: [(&str, i128); 2] = [("cpu", 100), ("memory", 209_715_200_000)];

/// A pod's effective request in the scheduler's units: millicores for cpu, whole units for all else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub cpu: i64,
    pub memory: i64,
    /// Ephemeral storage and scalars, where above zero, by name.
    pub others: SmallVec<[(Text, i64); 1]>,
    /// Cpu and memory as NodeResourcesFit scores them once the pod is on a node, with a default for what is unstated.
    pub non_zero: [i64; 2],
}

impl Request {
    #[inline]
    pub fn of(spec: &PodSpec) -> Self {
        Self::of_plain(spec).unwrap_or_else(|| Self::of_any(spec))
    }

    /// Most pods have only regular containers, which ask for cpu and memory and nothing else.
    #[inline]
    pub fn of_plain(spec: &PodSpec) -> Option<Self> {
        (spec.rules.pod_requests.is_empty() && spec.rules.overhead.is_empty()).then_some(())?;
        let mut each = spec.containers.iter().map(|container| {
            let requests = (container.role == ContainerRole::Regular).then(|| container.held_requests())?;
            requests.usual_amounts().or_else(|| {
                let mut entries = requests.iter();
                let [(first, cpu), (second, memory)] = [entries.next()?, entries.next()?];
                // Bytes are rounded up only once they are summed.
                let is_plain = (first.as_str(), second.as_str()) == ("cpu", "memory") && memory.is_whole();
                (is_plain && entries.next().is_none()).then(|| [amount_of("cpu", cpu), memory.units()])
            })
        });
        let first = each.next()??;
        let add = |sum: [i64; 2], more: [i64; 2]| Some([sum[0].checked_add(more[0])?, sum[1].checked_add(more[1])?]);
        let [cpu, memory] = each.try_fold(first, |sum, more| add(sum, more?))?;
        Some(Self { cpu, memory, others: SmallVec::new(), non_zero: [cpu, memory] })
    }

    fn of_any(spec: &PodSpec) -> Self {
        let amount = |name: &str| spec.effective_request(name).map_or(0, |quantity| amount_of(name, quantity));
        let mut others = SmallVec::<[(Text, i64); 1]>::new();
        for name in spec.requested_names().filter(|name| !matches!(name.as_str(), "cpu" | "memory")) {
            let tracked = *name == names::EPHEMERAL_STORAGE || is_scalar(name);
            let is_share = |share: &Arc<GpuShare>| {
                share.is_in_resources && (*name == names::NVIDIA_GPU || GpuShare::RESOURCES.contains(&name.as_str()))
            };
            if tracked
                && !spec.rules.gpu_share.as_ref().is_some_and(is_share)
                && others.iter().all(|(seen, _)| seen != name)
                && amount(name) > 0
            {
                others.push((name.clone(), amount(name)));
            }
        }
        others.sort_unstable();
        let real = [amount("cpu"), amount("memory")];
        let non_zero = std::array::from_fn(|index| {
            let name = ASSUMED[index].0;
            let stated = spec.containers.iter().all(|container| container.held_requests().get(name).is_some());
            let pod_level = !spec.rules.pod_requests.is_empty() && spec.effective_request(name).is_some();
            if stated || pod_level { real[index] } else { spec.scored_request(name) }
        });
        Self { cpu: real[0], memory: real[1], others, non_zero }
    }

    /// What a pod holds of its node in some version. [`Self::of`] differs only for a pod with a sidecar or a resize.
    #[inline]
    pub fn on_node(spec: &PodSpec, switches: &Switches) -> Self {
        let differs =
            |it: &Container| it.resizing.is_some() || (it.role == ContainerRole::Sidecar && !switches.scores_sidecars);
        let is_usual = !spec.containers.iter().any(differs) && spec.rules.pod_resizing.is_none();
        if is_usual { Self::of(spec) } else { Self::of_unusual(spec.clone(), switches) }
    }

    #[cold]
    fn of_unusual(mut spec: PodSpec, switches: &Switches) -> Self {
        if let Some(held) = spec.rules.pod_resizing.clone().filter(|_| switches.pod_level_resize) {
            spec.rules_mut().pod_requests = *held;
        }
        if !switches.in_place_resize {
            spec.containers_mut().iter_mut().for_each(|container| container.resizing = None);
        }
        let mut request = if switches.resize_compares_totals { Self::largest_total(&spec) } else { Self::of(&spec) };
        if !switches.scores_sidecars {
            let sidecars = spec.containers_mut().iter_mut().filter(|it| it.role == ContainerRole::Sidecar);
            sidecars.for_each(|container| container.role = ContainerRole::Init);
            request.non_zero = Self::of(&spec).non_zero;
        }
        request
    }

    /// Of what the pod asks for, has and is allocated. Only cpu and memory can be resized.
    fn largest_total(spec: &PodSpec) -> Self {
        let total = |reported: Option<usize>| {
            let mut spec = spec.clone();
            for container in spec.containers_mut() {
                if let Some((resizing, at)) = container.resizing.take().zip(reported) {
                    container.requests = resizing.reported[at].clone();
                }
            }
            Self::of(&spec)
        };
        let asked = (!spec.containers.iter().any(Container::is_refused_resize)).then_some(None);
        let none = Self { cpu: 0, memory: 0, non_zero: [0; 2], ..Self::of(spec) };
        asked.into_iter().chain([Some(0), Some(1)]).map(total).fold(none, |most, it| Self {
            cpu: most.cpu.max(it.cpu),
            memory: most.memory.max(it.memory),
            non_zero: [0, 1].map(|at| most.non_zero[at].max(it.non_zero[at])),
            ..most
        })
    }

    pub fn get(&self, resource: &str) -> i64 {
        match resource {
            "cpu" => self.cpu,
            "memory" => self.memory,
            _ => self.others.iter().find(|(name, _)| name == resource).map_or(0, |(_, amount)| *amount),
        }
    }

    /// Cpu, memory and the others.
    pub fn iter(&self) -> impl Iterator<Item = (Text, i64)> {
        [(names::CPU, self.cpu), (names::MEMORY, self.memory)].into_iter().chain(self.others.iter().cloned())
    }
}

impl PodSpec {
    /// The most that the containers need at one time: an init container runs beside the sidecars before it, and
    /// the regular ones beside all sidecars. `None` if `of` is `None` for each.
    pub fn aggregate(&self, of: impl Fn(&Container) -> Option<Quantity>) -> Option<Quantity> {
        if let [only] = &*self.containers {
            return of(only);
        }
        let (mut regular, mut sidecars, mut peak, mut any) = (Quantity::ZERO, Quantity::ZERO, Quantity::ZERO, false);
        for container in self.containers.iter() {
            let Some(quantity) = of(container) else { continue };
            any = true;
            match container.role {
                ContainerRole::Regular => regular = regular + quantity,
                ContainerRole::Sidecar => sidecars = sidecars + quantity,
                ContainerRole::Init => peak = peak.max(quantity + sidecars),
            }
        }
        any.then(|| peak.max(regular + sidecars))
    }

    /// The containers' aggregate request or the pod's own, plus overhead.
    pub fn effective_request(&self, resource: &str) -> Option<Quantity> {
        let own = self.rules.pod_requests.get(resource).filter(|_| is_pod_level(resource));
        self.with_overhead(
            resource,
            own.or_else(|| self.aggregate(|container| container.held_requests().get(resource))),
        )
    }

    /// The containers' aggregate limit or the pod's own, plus overhead if there is a limit.
    pub fn effective_limit(&self, resource: &str) -> Option<Quantity> {
        let own = self.rules.pod_limits.get(resource).filter(|_| is_pod_level(resource));
        let limit = own.or_else(|| self.aggregate(|container| container.held_limits().get(resource)))?;
        if limit.is_zero() { Some(limit) } else { self.with_overhead(resource, Some(limit)) }
    }

    /// What NodeResourcesFit scores an incoming pod by. It overlooks `spec.resources`, as Kubernetes 1.34 does.
    pub fn scored_request(&self, resource: &str) -> i64 {
        let assumed = ASSUMED.iter().find(|(name, _)| *name == resource);
        let assumed = || assumed.map(|(_, milli)| Quantity::from_milli(*milli, Notation::Decimal));
        let total = self.aggregate(|container| container.held_requests().get(resource).or_else(assumed));
        self.with_overhead(resource, total).map_or(0, |quantity| amount_of(resource, quantity))
    }

    /// What a HorizontalPodAutoscaler takes its utilisation of, in the pod or one container. `None` if any lacks it.
    pub fn scaling_request(&self, resource: &str, container: Option<&str>) -> Option<Quantity> {
        let counts = |it: &&Container| it.role != ContainerRole::Init && container.is_none_or(|name| it.name == name);
        let each = self.containers.iter().filter(counts).map(|it| it.requests.get(resource));
        let own = self.rules.pod_requests.get(resource).filter(|_| container.is_none());
        own.or_else(|| each.reduce(|sum, more| Some(sum? + more?))?)
    }

    /// Every resource that the pod requests, with repeats.
    pub fn requested_names(&self) -> impl Iterator<Item = &Text> {
        let containers = self.containers.iter().map(Container::held_requests);
        containers.chain([&self.rules.pod_requests, &self.rules.overhead]).flat_map(ResourceList::names)
    }

    fn with_overhead(&self, resource: &str, total: Option<Quantity>) -> Option<Quantity> {
        match (total, self.rules.overhead.get(resource)) {
            (Some(total), Some(overhead)) => Some(total + overhead),
            (total, overhead) => total.or(overhead),
        }
    }
}
