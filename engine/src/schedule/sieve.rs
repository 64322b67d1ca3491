//! The filter pass: all that a pod's node rules say of each row. No placement can change it, so it is done once for
//! each distinct set of rules, by bitset algebra, and in parallel where there are many.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use crate::cluster::{View, hash_of};
use crate::kernels::Bits;
use crate::model::{Plugin, PodRules, Profile};
use crate::rules::{Reason, Surroundings, node_affinity, taints};
use crate::runtime::Runtime;

/// The raw scores of TaintToleration and NodeAffinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Level {
    pub taints: i64,
    pub affinity: i64,
}

pub struct Sieve {
    profile: Arc<Profile>,
    rules: Arc<PodRules>,
    /// The rows that the pod does not name, if it names its nodes.
    pub unnamed: Option<Bits>,
    /// The nodes that its terms name have none in common.
    pub is_contradictory: bool,
    cordoned: Bits,
    tainted: Bits,
    unenforced: Bits,
    selected: Bits,
    unselected: Bits,
    /// The rows that pass every filter here, and the same by their raw scores.
    pub allowed: Bits,
    pub levels: Vec<(Level, Bits)>,
    /// A preferred term is malformed, which fails any cycle that gets as far as scoring.
    pub is_unscorable: bool,
}

impl Sieve {
    fn new(view: View, profile: &Arc<Profile>, rules: &Arc<PodRules>) -> Self {
        let present = view.table.present();
        let names =
            node_affinity::named(&rules.node_affinity).filter(|_| profile.pre_filters.contains(&Plugin::NodeAffinity));
        let named = names
            .as_ref()
            .map(|names| Bits::of(view.table.len(), names.iter().filter_map(|name| view.row_named(name))));
        let selected = node_affinity::selected(view, rules);
        let is_malformed = rules.node_affinity.preferred.iter().any(|it| !it.term.is_well_formed());
        let mut sieve = Self {
            profile: profile.clone(),
            rules: rules.clone(),
            unnamed: named.as_ref().map(|named| present.without(named)),
            is_contradictory: names.is_some_and(|names| names.is_empty()),
            cordoned: taints::cordoned(view, &rules.tolerations),
            tainted: taints::tainted(view, &rules.tolerations),
            unenforced: present.without(&node_affinity::admitted(view, &profile.added_affinity)),
            unselected: present.without(&selected),
            selected,
            allowed: Bits::default(),
            levels: Vec::new(),
            is_unscorable: is_malformed && profile.weight(Plugin::NodeAffinity) > 0,
        };
        let mut allowed = named.unwrap_or_else(|| present.clone());
        profile.filters.iter().flat_map(|plugin| sieve.refused_by(*plugin)).for_each(|(_, rows)| allowed -= rows);
        (sieve.levels, sieve.allowed) = (levels(view, profile, rules, &allowed), allowed);
        sieve
    }

    /// The rows that a plugin refuses, for each of its reasons in the order it checks them.
    pub fn refused_by(&self, plugin: Plugin) -> impl Iterator<Item = (Reason, &Bits)> {
        let sets = match plugin {
            Plugin::NodeUnschedulable => [Some((Reason::Cordoned, &self.cordoned)), None],
            Plugin::TaintToleration => [Some((Reason::Taints, &self.tainted)), None],
            Plugin::NodeAffinity => {
                [Some((Reason::EnforcedAffinity, &self.unenforced)), Some((Reason::NodeAffinity, &self.unselected))]
            }
            _ => [None, None],
        };
        sets.into_iter().flatten()
    }

    pub fn surroundings(&self) -> Surroundings<'_> {
        Surroundings { selected: &self.selected, tainted: &self.tainted }
    }

    /// Of a row that is allowed.
    #[inline]
    pub fn level_of(&self, row: usize) -> Level {
        self.levels.iter().find(|(_, rows)| rows.has(row)).map_or_else(Level::default, |(level, _)| *level)
    }

    fn serves(&self, profile: &Arc<Profile>, rules: &Arc<PodRules>) -> bool {
        Arc::ptr_eq(&self.profile, profile)
            && (Arc::ptr_eq(&self.rules, rules) || node_rules(&self.rules) == node_rules(rules))
    }
}

fn node_rules(rules: &PodRules) -> impl std::hash::Hash + PartialEq {
    (&rules.node_selector, &rules.node_affinity, &rules.tolerations, &rules.scheduler_name)
}

fn levels(view: View, profile: &Profile, rules: &PodRules, allowed: &Bits) -> Vec<(Level, Bits)> {
    let mut raw = HashMap::<usize, Level>::default();
    if profile.weight(Plugin::TaintToleration) > 0 {
        let rows = taints::discouraged(view, &rules.tolerations).filter(|row| allowed.has(*row));
        rows.for_each(|row| raw.entry(row).or_default().taints += 1);
    }
    let mut levels = BTreeMap::from([(Level::default(), allowed.clone())]);
    for (row, level) in raw {
        levels.entry(Level::default()).and_modify(|rows| rows.set(row, false));
        levels.entry(level).or_insert_with(|| view.no_rows()).set(row, true);
    }
    let preferred = rules.node_affinity.preferred.iter().chain(&profile.added_affinity.preferred);
    for weighted in preferred.filter(|_| profile.weight(Plugin::NodeAffinity) > 0) {
        let matching = node_affinity::matching(view, &weighted.term);
        for (level, rows) in std::mem::take(&mut levels) {
            let raised = Level { affinity: level.affinity + i64::from(weighted.weight), ..level };
            for (level, rows) in [(level, rows.without(&matching)), (raised, rows.and(&matching))] {
                if !rows.is_empty() {
                    *levels.entry(level).or_insert_with(|| view.no_rows()) |= &rows;
                }
            }
        }
    }
    levels.into_iter().filter(|(_, rows)| !rows.is_empty()).collect()
}

/// The sieves made since the nodes last changed.
#[derive(Default)]
pub struct Sieves(HashMap<u64, Arc<Sieve>>);

impl Sieves {
    /// A sieve takes about a byte a row, so this many are at most 32 MiB, or 32 of them on the largest cluster.
    fn capacity(view: View) -> usize {
        let rows = view.table.len().max(1);
        (rows / 4).min((32 << 20) / rows).max(32)
    }

    pub fn get(&mut self, view: View, profile: &Arc<Profile>, rules: &Arc<PodRules>) -> Arc<Sieve> {
        let hash = hash_of(node_rules(rules));
        if let Some(sieve) = self.0.get(&hash).filter(|sieve| sieve.serves(profile, rules)) {
            return sieve.clone();
        }
        if self.0.len() >= Self::capacity(view) {
            self.0.clear();
        }
        self.0.entry(hash).insert_entry(Arc::new(Sieve::new(view, profile, rules))).get().clone()
    }

    /// Makes the sieves that a queue will need first, on all threads, if that is enough work to pay for waking them.
    pub fn prepare<'a>(&mut self, view: View, runtime: &Runtime, queue: impl Iterator<Item = &'a Arc<PodRules>>) {
        const ROWS_WORTH_SHARING: usize = 200_000;
        let (mut seen, mut latest, mut wanted) = (HashSet::default(), std::ptr::null(), Vec::new());
        for rules in queue.filter(|rules| std::mem::replace(&mut latest, Arc::as_ptr(rules)) != Arc::as_ptr(rules)) {
            let hash = hash_of(node_rules(rules));
            if self.0.len() + wanted.len() >= Self::capacity(view) {
                break;
            }
            if !self.0.contains_key(&hash) && seen.insert(hash) {
                wanted.extend(
                    view.snapshot.scheduler_config().profile(&rules.scheduler_name).map(|it| (hash, it, rules)),
                );
            }
        }
        if wanted.len() * view.table.len() >= ROWS_WORTH_SHARING {
            self.0.extend(
                runtime.map(&wanted, |(hash, profile, rules)| (*hash, Arc::new(Sieve::new(view, profile, rules)))),
            );
        }
    }
}
