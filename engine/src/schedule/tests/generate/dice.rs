//! Seeded draws (SplitMix64), and the features that one generated cluster may use.

use std::cell::Cell;
use std::ops::RangeInclusive;

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

features! {
    Taints,
    SoftTaints,
    NodeSelectors,
    NodePreferences,
    /// Pods that name their nodes, as a DaemonSet's do.
    NamedNodes,
    /// Nodes without a zone, a rack or a hostname, and nodes that share a hostname.
    MissingLabels,
    Images,
    /// Nodes that differ a little in size, so that few of them tie.
    UnevenNodes,
    /// Sizes that 32 bits and a float's mantissa cannot hold, and nodes that lack cpu or memory.
    ExtremeNodes,
    Ports,
    OtherResources,
    /// Several containers, unstated requests, overhead and pod-level requests.
    Containers,
    /// Replicas that each ask for another amount.
    OwnRequests,
    /// Replicas that each have a label of their own, as a StatefulSet's do.
    OwnLabels,
    /// Controllers and Services, which bring the default spread.
    Owners,
    HardSpread,
    SoftSpread,
    Affinity,
    AntiAffinity,
    SoftAffinity,
    /// Hard rules that select the pods of other workloads, so that a later pod can let an earlier one in.
    Dependencies,
    Namespaces,
    Terminating,
    Priorities,
    Nominations,
    Budgets,
    Claims,
    Disks,
    /// Scheduling gates, other schedulers, and replicas that wait for their predecessor.
    Waiting,
    Profiles,
    /// Weights whose sums overflow 16 and 32 bits.
    WideWeights,
}

#[derive(Debug)]
pub struct Dice {
    state: Cell<u64>,
    pub features: Vec<Feature>,
}

impl Dice {
    /// Some seeds get few features, which keeps the engine on its fastest paths, and some get nearly all.
    pub fn new(seed: u64, always: &[Feature], never: &[Feature]) -> Self {
        let mut dice = Self { state: seed.into(), features: Vec::new() };
        let share = dice.pick(&[8, 20, 40, 80]);
        let is_used = |feature: &Feature| (dice.chance(share) || always.contains(feature)) && !never.contains(feature);
        dice.features = Feature::ALL.iter().copied().filter(is_used).collect();
        dice
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether to use a feature this time.
    pub fn uses(&self, feature: Feature, percent: usize) -> bool {
        self.has(feature) && self.chance(percent)
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn below(&self, limit: usize) -> usize {
        self.state.set(self.state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let stir = |word: u64, shift: u32, factor: u64| (word ^ (word >> shift)).wrapping_mul(factor);
        let word = stir(stir(self.state.get(), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb);
        ((word ^ (word >> 31)) % limit as u64) as usize
    }

    pub fn within(&self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn any<T>(&self, mut items: impl ExactSizeIterator<Item = T>) -> Option<T> {
        items.nth(self.below(items.len().max(1)))
    }

    pub fn several<T>(&self, count: RangeInclusive<usize>, make: impl Fn() -> T) -> Vec<T> {
        (0..self.within(count)).map(|_| make()).collect()
    }

    pub fn subset<T>(&self, percent: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last + 1)));
    }
}
