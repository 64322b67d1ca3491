//! NodeResourcesFit, NodeResourcesBalancedAllocation and NodePorts: the rules that read only a node's usage.

use smallvec::SmallVec;

use super::{Reason, Refusal};
use crate::cluster::{Demand, Load, Usage, View};
use crate::kernels::{self, Ask, Bits};
use crate::model::{FitArgs, Plugin, PodSpec, Profile, Request, Strategy, Text, is_extended, is_scalar};

/// A resource, without the cost of its name where it is cpu or memory.
#[derive(Clone)]
enum Resource {
    Main(usize),
    Other(Text),
}

impl Resource {
    fn named(name: &Text) -> Self {
        match name.as_str() {
            "cpu" => Self::Main(0),
            "memory" => Self::Main(1),
            _ => Self::Other(name.clone()),
        }
    }

    /// Allocatable and requested.
    #[inline]
    fn of(&self, usage: &Usage) -> (i64, i64) {
        match self {
            Self::Main(at) => (usage.load.allocatable[*at], usage.load.requested[*at]),
            Self::Other(name) => usage.of(name),
        }
    }

    #[inline]
    fn free(&self, usage: &Usage) -> i64 {
        let (allocatable, requested) = self.of(usage);
        allocatable.saturating_sub(requested)
    }
}

/// What a pod needs of a node, as one profile filters and scores it.
pub struct Needs {
    pub demand: Demand,
    counts_pods: bool,
    checks_ports: bool,
    /// What must be free, with its position in `Request::iter`.
    filtered: SmallVec<[(Resource, i64, u32); 2]>,
    /// The amounts that the fit score adds, with their weights.
    scored: SmallVec<[(Resource, i64, i64); 2]>,
    /// Empty if the balance score is skipped.
    balanced: SmallVec<[(Resource, i64); 2]>,
    strategy: Strategy,
    /// The cpu and memory of `scored` and of `balanced`, if they are as the default profile has them. Both scores are
    /// then worked out with no loop.
    usual: Option<[[i64; 2]; 2]>,
}

impl Needs {
    pub fn new(profile: &Profile, spec: &PodSpec, demand: Demand) -> Self {
        let (request, fit) = (&demand.request, &profile.fit);
        let counts_pods = profile.filters_by(Plugin::NodeResourcesFit);
        let filtered =
            request.iter().zip(0..).filter(|((name, amount), _)| counts_pods && *amount > 0 && !ignores(fit, name));
        let counts = |name: &Text, amount: i64| amount != 0 || !is_scalar(name);
        let scored = fit.resources.iter().map(|(name, weight)| (name, spec.scored_request(name), *weight));
        let balanced = profile.balanced_resources.iter().map(|name| (name, request.get(name)));
        let is_balanced = balanced.clone().any(|(_, amount)| amount != 0);
        let mut needs = Self {
            counts_pods,
            checks_ports: !demand.ports.is_empty() && profile.filters_by(Plugin::NodePorts),
            filtered: filtered.map(|((name, amount), at)| (Resource::named(&name), amount, at)).collect(),
            scored: scored
                .filter(|(name, amount, _)| counts(name, *amount))
                .map(|(name, amount, weight)| (Resource::named(name), amount, weight))
                .collect(),
            balanced: balanced
                .filter(|(name, amount)| is_balanced && counts(name, *amount))
                .map(|(name, amount)| (Resource::named(name), amount))
                .collect(),
            strategy: fit.strategy.clone(),
            usual: None,
            demand,
        };
        if let (
            Strategy::LeastAllocated,
            [(Resource::Main(0), scored_cpu, 1), (Resource::Main(1), scored_memory, 1)],
            [(Resource::Main(0), cpu), (Resource::Main(1), memory)],
        ) = (&needs.strategy, &needs.scored[..], &needs.balanced[..])
        {
            needs.usual = Some([[*scored_cpu, *scored_memory], [*cpu, *memory]]);
        }
        needs
    }

    pub fn request(&self) -> &Request {
        &self.demand.request
    }
}

fn ignores(fit: &FitArgs, resource: &Text) -> bool {
    let in_group = |group: &Text| resource.split('/').next() == Some(group);
    (fit.ignored_resources.contains(resource) || fit.ignored_groups.iter().any(in_group)) && is_extended(resource)
}

/// The filters.
impl Needs {
    pub fn check_ports(&self, usage: &Usage) -> Option<Reason> {
        let clashes = || self.demand.ports.iter().any(|own| usage.ports.iter().any(|held| held.clashes_with(own)));
        (self.checks_ports && clashes()).then_some(Reason::Ports)
    }

    pub fn check_room(&self, usage: &Usage) -> Refusal {
        let mut refusal = Refusal::from(self.lacks_slot(usage).then_some(Reason::TooManyPods));
        for (resource, amount, at) in
            self.filtered.iter().filter(|(resource, amount, _)| *amount > resource.free(usage))
        {
            refusal.push(Reason::Insufficient(*at));
            refusal.hopeless |= *amount > resource.of(usage).0;
        }
        refusal
    }

    /// Whether both filters pass.
    #[inline]
    pub fn fit(&self, usage: &Usage) -> bool {
        !self.lacks_slot(usage)
            && self.filtered.iter().all(|(resource, amount, _)| *amount <= resource.free(usage))
            && self.check_ports(usage).is_none()
    }

    /// How much cpu and memory, and how many pods, must leave a node before the pod can fit.
    #[inline]
    pub fn shortfall(&self, usage: &Usage) -> [i64; 3] {
        let mut short = [0, 0, if self.counts_pods { usage.load.pods + 1 - usage.load.max_pods } else { 0 }];
        for (resource, amount, _) in &self.filtered {
            if let Resource::Main(at) = resource {
                short[*at] = amount.saturating_sub(usage.load.free(*at));
            }
        }
        short
    }

    /// Each reason that `check_room` may give, with those of `rows` for which it does.
    pub fn shortages(&self, view: View, rows: &Bits) -> Vec<(Reason, Bits)> {
        let full = self.counts_pods.then(|| (Reason::TooManyPods, rows.and(&view.table.amounts().full)));
        let short = self
            .filtered
            .iter()
            .map(|(resource, amount, at)| (Reason::Insufficient(*at), short_of(view, resource, *amount, rows)));
        full.into_iter().chain(short).collect()
    }

    /// Drops the rows that fail on anything but cpu and memory, which the score kernel sees to.
    pub fn keep_roomy(&self, view: View, rows: &mut Bits) {
        if self.counts_pods {
            *rows -= &view.table.amounts().full;
        }
        for (resource, amount, _) in self.filtered.iter().filter(|(it, ..)| matches!(it, Resource::Other(_))) {
            *rows -= &short_of(view, resource, *amount, rows);
        }
        if self.checks_ports {
            rows.retain(|row| self.check_ports(view.usage(row)).is_none());
        }
    }

    #[inline]
    fn lacks_slot(&self, usage: &Usage) -> bool {
        self.counts_pods && usage.load.pods >= usage.load.max_pods
    }
}

fn short_of(view: View, resource: &Resource, amount: i64, rows: &Bits) -> Bits {
    let name = match resource {
        Resource::Main(at) => ["cpu", "memory"][*at],
        Resource::Other(name) => name,
    };
    let (mut short, mut unsure) = (rows.clone(), rows.clone());
    if let Some(free) = view.table.amounts().free(name) {
        kernels::rows_below(view.isa, free, amount as f32, short.words_mut(), unsure.words_mut());
    }
    unsure.iter().for_each(|row| short.set(row, amount > resource.free(view.usage(row))));
    short
}

/// The scores.
impl Needs {
    #[inline]
    pub fn fit_score(&self, usage: &Usage) -> i64 {
        if let Some([amounts, _]) = self.usual_on(usage) {
            let Load { allocatable, non_zero, .. } = usage.load;
            let part = |at: usize| {
                percent((allocatable[at] - non_zero[at].saturating_add(amounts[at])).max(0), allocatable[at])
            };
            return (part(0) + part(1)) / 2;
        }
        let (mut sum, mut weights) = (0, 0);
        for (resource, amount, weight) in &self.scored {
            let (whole, held) = match resource {
                Resource::Main(at) => (usage.load.allocatable[*at], usage.load.non_zero[*at]),
                other => other.of(usage),
            };
            if whole == 0 {
                continue;
            }
            let used = whole.min(held.saturating_add(*amount));
            let score = match &self.strategy {
                Strategy::LeastAllocated => percent(whole - used, whole),
                Strategy::MostAllocated => percent(used, whole),
                Strategy::RequestedToCapacityRatio(points) => match shape(points, percent(used, whole)) {
                    0 => continue,
                    score => score,
                },
            };
            (sum, weights) = (sum + score * weight, weights + weight);
        }
        match (&self.strategy, weights) {
            (_, 0) => 0,
            (Strategy::RequestedToCapacityRatio(_), _) => (sum as f64 / weights as f64).round() as i64,
            (_, 2) => sum / 2,
            _ => sum / weights,
        }
    }

    #[inline]
    pub fn balance_score(&self, usage: &Usage) -> i64 {
        if let Some([_, amounts]) = self.usual_on(usage) {
            let Load { allocatable, requested, .. } = usage.load;
            let part = |at: usize| (requested[at].saturating_add(amounts[at]) as f64 / allocatable[at] as f64).min(1.0);
            return ((1.0 - ((part(0) - part(1)) / 2.0).abs()) * 100.0) as i64;
        }
        let fractions = self.balanced.iter().filter_map(|(resource, amount)| {
            let (whole, held) = resource.of(usage);
            (whole != 0).then(|| (held.saturating_add(*amount) as f64 / whole as f64).min(1.0))
        });
        let mut each = fractions.clone();
        let deviation = match (each.next(), each.next(), each.next()) {
            _ if self.balanced.is_empty() => return 0,
            (Some(first), Some(second), None) => ((first - second) / 2.0).abs(),
            (_, _, Some(_)) => {
                let count = fractions.clone().count() as f64;
                let mean = fractions.clone().sum::<f64>() / count;
                (fractions.map(|fraction| (fraction - mean) * (fraction - mean)).sum::<f64>() / count).sqrt()
            }
            _ => 0.0,
        };
        ((1.0 - deviation) * 100.0) as i64
    }

    #[inline(always)]
    fn usual_on(&self, usage: &Usage) -> Option<[[i64; 2]; 2]> {
        self.usual.filter(|_| usage.load.allocatable.iter().all(|whole| *whole > 0))
    }

    /// The pod as the score kernel takes it, or `None` if the profile scores in a way that the kernel cannot bound.
    pub fn ask(&self, fit_weight: i64, balance_weight: i64) -> Option<Ask> {
        let main = |resource: &Resource| if let Resource::Main(at) = resource { Some(*at) } else { None };
        let mut ask = Ask { needed: [f32::NEG_INFINITY; 2], fit_weight: fit_weight as f32, ..Ask::default() };
        for (resource, amount, _) in &self.filtered {
            main(resource).into_iter().for_each(|at| ask.needed[at] = *amount as f32);
        }
        ask.packs = match self.strategy {
            Strategy::LeastAllocated => false,
            Strategy::MostAllocated => true,
            Strategy::RequestedToCapacityRatio(_) => return None,
        };
        let weights: i64 = self.scored.iter().map(|(_, _, weight)| weight).sum();
        for (resource, amount, weight) in self.scored.iter().filter(|_| weights > 0) {
            ask.scored_amounts[main(resource)?] = *amount as f32;
            ask.shares[main(resource)?] += *weight as f32 / weights as f32;
        }
        match &self.balanced[..] {
            [] => return Some(ask),
            [_] => {}
            [(first, _), (second, _)] if main(first)? != main(second)? => ask.imbalance = 0.5,
            _ => return None,
        }
        ask.amounts = [self.request().cpu as f32, self.request().memory as f32];
        Some(Ask { balance_weight: balance_weight as f32, ..ask })
    }
}

#[inline]
fn percent(part: i64, whole: i64) -> i64 {
    part.checked_mul(100).map_or_else(|| (i128::from(part) * 100 / i128::from(whole)) as i64, |scaled| scaled / whole)
}

/// The broken line through `points`, whose scores from 0 to 10 are scaled to 100.
fn shape(points: &[(i64, i64)], utilization: i64) -> i64 {
    let after = points.partition_point(|(at, _)| *at < utilization);
    match (after.checked_sub(1).map(|before| points[before]), points.get(after)) {
        (Some((x0, y0)), Some((x1, y1))) => 10 * y0 + 10 * (y1 - y0) * (utilization - x0) / (x1 - x0),
        (Some((_, score)), None) | (None, Some(&(_, score))) => 10 * score,
        (None, None) => 0,
    }
}
