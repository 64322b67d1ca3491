//! PodTopologySpread.

use super::Reason;
use super::neighbours::Surroundings;
use super::tally::{Cell, Tally};
use crate::cluster::{Snapshot, View};
use crate::kernels::{Bits, UNRANKED};
use crate::model::{Plugin, PodTemplate, Profile, Requirement, Selector, SpreadConstraint, Text, WorkloadKind, names};

/// The constraints in force for a pod, its own or else the profile's defaults, each with its whole selector.
pub fn constraints_of(snapshot: &Snapshot, profile: &Profile, pod: &PodTemplate) -> Vec<SpreadConstraint> {
    let mut constraints = pod.spec.rules.spread.clone();
    for SpreadConstraint { selector, match_label_keys, .. } in &mut constraints {
        let own = |key: &Text| Some(Requirement::equal(key.clone(), pod.labels.get(key)?.clone()));
        selector.iter_mut().for_each(|it| it.requirements.extend(match_label_keys.iter().filter_map(own)));
    }
    if constraints.is_empty()
        && let Some(selector) = default_selector(snapshot, pod)
    {
        let system =
            || [(names::HOSTNAME, 3), (names::ZONE, 5)].map(|(key, most)| SpreadConstraint::new(key, most, false));
        constraints = profile.default_spread.clone().unwrap_or_else(|| system().into());
        constraints.iter_mut().for_each(|constraint| constraint.selector = Some(selector.clone()));
    }
    constraints
}

/// What the pod's Services and its controller select, all at once.
fn default_selector(snapshot: &Snapshot, pod: &PodTemplate) -> Option<Selector> {
    use WorkloadKind::{ReplicaSet, ReplicationController, StatefulSet};
    let services = snapshot.services_selecting(&pod.namespace, &pod.labels);
    let mut requirements: Vec<_> = services.flat_map(|it| Selector::from_labels(&it.selector).requirements).collect();
    if let Some(owner) = &pod.owner
        && let Some(kind @ (ReplicaSet | ReplicationController | StatefulSet)) = owner.workload_kind()
        && let Some(controller) = snapshot.find_workload(&pod.namespace, kind, &owner.name)
    {
        requirements.extend(controller.selector.requirements.iter().cloned());
    }
    (!requirements.is_empty()).then_some(Selector { requirements })
}

/// One constraint. Its tally has the same position among the pod's tallies as it has among the constraints.
pub struct Skew {
    pub constraint: SpreadConstraint,
    selects_self: bool,
    /// Fewer domains than `minDomains` are eligible, so the lowest count is taken to be 0.
    lacks_domains: bool,
}

/// How the pods that a constraint counts stand now.
pub struct Balance {
    pub skew: i64,
    /// How many domains are eligible, and how many pods they have.
    pub domains: usize,
    pub pods: i64,
    /// By domain, unless there are many.
    pub counts: Vec<(Text, i64)>,
}

impl Balance {
    const MOST_NAMED: usize = 12;
}

/// A pod's constraints, the hard ones first.
#[derive(Default)]
pub struct Spread {
    pub skews: Vec<Skew>,
    pub hard: usize,
    /// A node that lacks the key of any soft constraint goes unranked. Only the system defaults are lenient.
    is_strict: bool,
}

impl Spread {
    /// Also returns an empty tally for each constraint.
    pub fn new(view: View, profile: &Profile, pod: &PodTemplate, around: Surroundings) -> (Self, Vec<Tally>) {
        let plugin = Plugin::PodTopologySpread;
        let mut constraints = constraints_of(view.snapshot, profile, pod);
        constraints.retain(|it| if it.hard { profile.filters_by(plugin) } else { profile.weight(plugin) > 0 });
        constraints.sort_by_key(|constraint| !constraint.hard);
        let hard = constraints.partition_point(|constraint| constraint.hard);
        let is_strict = !pod.spec.rules.spread.is_empty() || profile.default_spread.is_some();

        let tally = |constraint: &SpreadConstraint| {
            if !constraint.hard && constraint.topology_key == names::HOSTNAME {
                return (Tally::new(view.table.hosts()), false);
            }
            let keyed = if constraint.hard { &constraints[..hard] } else { &constraints[hard..] };
            let eligible =
                eligible_rows(view, constraint, if constraint.hard || is_strict { keyed } else { &[] }, around);
            let mut tally = Tally::new(view.table.topology(&constraint.topology_key));
            let domains = if constraint.hard { tally.topology.domains_among(&eligible) } else { 0 };
            tally.track_lowest(domains);
            (tally.fallback, tally.eligible) = (tally.topology.domain_named(""), Some(eligible));
            (tally, (domains as i64) < constraint.min_domains.unwrap_or(1).into())
        };
        let (tallies, lacking): (Vec<_>, Vec<_>) = constraints.iter().map(tally).unzip();
        let skew = |(constraint, lacks_domains): (SpreadConstraint, bool)| {
            let selects_self = constraint.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels));
            Skew { constraint, selects_self, lacks_domains }
        };
        (Self { skews: constraints.into_iter().zip(lacking).map(skew).collect(), hard, is_strict }, tallies)
    }

    /// The constraints that count a pod of the same namespace. A trial counts what the settled state leaves out:
    /// terminating pods, and all pods under an empty selector.
    pub fn counting(&self, other: &PodTemplate, terminating: bool, is_trial: bool) -> impl Iterator<Item = usize> {
        let counts = move |selector: &Selector| {
            (is_trial || !(terminating || selector.is_empty())) && selector.matches(&other.labels)
        };
        (0..self.skews.len()).filter(move |at| self.skews[*at].constraint.selector.as_ref().is_some_and(counts))
    }

    /// `shift` is what a trial adds to each tally at this node, and is empty otherwise.
    #[inline]
    pub fn check(&self, tallies: &[Tally], cells: &[Cell], shift: &[i64]) -> Option<Reason> {
        for (at, (skew, tally)) in self.skews[..self.hard].iter().zip(tallies).enumerate() {
            let Some(count) = tally.count(cells[at]) else { return Some(Reason::SpreadLabel) };
            let change = shift.get(at).copied().unwrap_or(0);
            let lowest = match change {
                _ if skew.lacks_domains => 0,
                0 => tally.lowest(),
                _ => tally.lowest_after(count, count + change),
            };
            if count + change + i64::from(skew.selects_self) - lowest > skew.constraint.max_skew.into() {
                return Some(Reason::Spread);
            }
        }
        None
    }

    /// How the pods stand under each hard constraint.
    pub fn balances(&self, view: View, tallies: &[Tally]) -> Vec<Balance> {
        let balance = |(skew, tally): (&Skew, &Tally)| {
            let (histogram, topology) = (tally.histogram(), &tally.topology);
            let domains = histogram.iter().map(|(_, domains)| domains).sum();
            let named = |domain| {
                let row = topology.rows_of(domain).find(|row| tally.is_eligible(*row))?;
                Some((
                    view.table.node(row).labels.get(&skew.constraint.topology_key)?.clone(),
                    tally.count(tally.cell(row))?,
                ))
            };
            let listed = if domains <= Balance::MOST_NAMED { 0..topology.domain_count() as u32 } else { 0..0 };
            let mut counts: Vec<_> = listed.filter_map(named).collect();
            counts.sort_unstable();
            let (highest, lowest) = (histogram.last().map_or(0, |(count, _)| *count), tally.lowest());
            Balance {
                skew: highest - if skew.lacks_domains { 0 } else { lowest },
                domains,
                pods: tally.total(),
                counts,
            }
        };
        self.skews[..self.hard].iter().zip(tallies).map(balance).collect()
    }

    /// The positions of the soft constraints.
    #[inline]
    pub fn soft(&self) -> std::ops::Range<usize> {
        self.hard..self.skews.len()
    }

    #[inline]
    pub fn ranks(&self, cells: &[Cell]) -> bool {
        !self.is_strict || !cells[self.soft()].contains(&Cell::Unlabelled)
    }

    /// How many domains of the soft constraint `at` the feasible rows are in. Rows without the label share one.
    pub fn domains_among(&self, tallies: &[Tally], at: usize, feasible: &Bits) -> usize {
        let mut ranked = feasible.clone();
        if self.is_strict {
            tallies[self.soft()].iter().for_each(|tally| ranked &= tally.topology.labelled());
        }
        let topology = &tallies[at].topology;
        if self.is_by_host(at) {
            return ranked.count();
        }
        let has_blank =
            topology.domain_named("").is_some_and(|blank| topology.rows_of(blank).any(|row| ranked.has(row)));
        topology.domains_among(&ranked)
            + usize::from(!has_blank && ranked.count_in(topology.labelled()) < ranked.count())
    }

    /// The same from groups of alike rows and their sizes, or `None` where cells cannot tell domains apart.
    #[inline]
    pub fn domains_of<'a>(
        &self,
        tallies: &[Tally],
        at: usize,
        groups: impl Iterator<Item = (&'a [Cell], usize)>,
    ) -> Option<usize> {
        let ranked = groups.filter(|(cells, _)| self.ranks(cells));
        if self.is_by_host(at) {
            return Some(ranked.map(|(_, size)| size).sum());
        }
        let (mut large, mut small, mut unlabelled) = (0_u64, 0, false);
        for (cells, size) in ranked {
            match cells[at] {
                Cell::Large(domain) => large |= 1 << domain,
                Cell::Small(_) if tallies[at].topology.is_per_row() => small += size,
                Cell::Unlabelled if tallies[at].fallback.is_none() => unlabelled = true,
                _ => return None,
            }
        }
        Some(large.count_ones() as usize + small + usize::from(unlabelled))
    }

    /// `weights` has the logarithm of each soft constraint's number of domains plus two.
    #[inline]
    pub fn raw_score(&self, tallies: &[Tally], cells: &[Cell], weights: &[f64]) -> f64 {
        if !self.ranks(cells) {
            return UNRANKED;
        }
        let part = |(at, weight): (usize, &f64)| {
            Some(tallies[at].count(cells[at])? as f64 * weight + f64::from(self.skews[at].constraint.max_skew - 1))
        };
        self.soft().zip(weights).filter_map(part).fold(0.0, |sum, part| sum + part)
    }

    #[inline]
    fn is_by_host(&self, at: usize) -> bool {
        self.skews[at].constraint.topology_key == names::HOSTNAME
    }
}

/// The rows whose pods a constraint counts: they have the keys of all `keyed`, and pass its two policies.
fn eligible_rows(view: View, constraint: &SpreadConstraint, keyed: &[SpreadConstraint], around: Surroundings) -> Bits {
    let mut rows = if constraint.honor_affinity { around.selected } else { view.table.present() }.clone();
    if constraint.honor_taints {
        rows -= around.tainted;
    }
    keyed.iter().for_each(|other| rows &= view.table.topology(&other.topology_key).labelled());
    rows
}
