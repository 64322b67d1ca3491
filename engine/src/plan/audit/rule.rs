//! The rules by name. `docs/audit.md` has each one's remedy.

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::input::likely;

/// How much a finding of an audit matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// It will hurt when something else goes wrong.
    #[default]
    Warning,
    /// It cannot work as written.
    Error,
}

impl Severity {
    pub(crate) const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Info];

    pub(crate) fn name(self) -> &'static str {
        ["info", "warning", "error"][self as usize]
    }
}

impl FromStr for Severity {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|severity| severity.name() == name);
        found.ok_or_else(|| Error::usage(format!("no severity {name:?}: expected info, warning or error")))
    }
}

macro_rules! rules {
    ($($rule:ident = $name:literal, $severity:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum AuditRule { $($rule),* }

        impl AuditRule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$rule => Severity::$severity),* }
            }
        }
    };
}

rules! {
    Skew = "skew", Warning;
    SpreadStrands = "spread-strands-pods", Warning;
    WildcardToleration = "wildcard-toleration", Warning;
    TolerationMismatch = "toleration-mismatch", Warning;
    TolerationWithoutAffinity = "toleration-without-affinity", Info;
    AffinityViolated = "affinity-violated", Warning;
    TooFewDomains = "too-few-domains", Error;
    RolloutLacksDomain = "rollout-lacks-domain", Warning;
    MissingTopologyKey = "missing-topology-key", Warning;
    SelectorMatchesNothing = "selector-matches-nothing", Warning;
    SingleDomain = "single-domain", Warning;
    BudgetBlocksDrain = "budget-blocks-drain", Warning;
    BestEffort = "best-effort", Warning;
    MemoryOvercommit = "memory-overcommit", Warning;
    LowReserve = "low-reserve", Info;
    QuotaNearlySpent = "quota-nearly-spent", Warning;
    StrandedResources = "stranded-resources", Info;
    EvictedFirst = "evicted-first", Info;
    UpgradeBlocks = "upgrade-blocks", Warning;
    NodeNeverScalesDown = "node-never-scales-down", Info;
    MaximaExceedPool = "maxima-exceed-pool", Warning;
    TargetWithoutRequests = "target-without-requests", Error;
}

impl FromStr for AuditRule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|rule| rule.name()).collect();
            let hint = likely(name, names.iter().copied())
                .map_or_else(|| format!("expected {}", names.join(", ")), |it| format!("did you mean {it}?"));
            Error::usage(format!("no rule {name:?}: {hint}"))
        })
    }
}
