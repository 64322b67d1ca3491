//! Real use by workload and container, with the samples of pods that have since been replaced.

use std::collections::BTreeMap;
use std::str::FromStr;

use ahash::AHashMap;

use crate::cluster::Snapshot;
use crate::control::Family;
use crate::error::{Error, Result, Warnings};
use crate::input::table::TableSource;
use crate::input::usage::{self, Export, Series, Subject};
use crate::model::{Container, ContainerRole, PodSpec, Text};
use crate::simulate::Usage;

/// A generated name is cut to this length, and then gets [`RANDOM_LETTERS`].
const LONGEST_BASE: usize = 58;
const RANDOM_LETTERS: usize = 5;

pub fn read_series(sources: &[TableSource], namespace: &str, warnings: &mut Warnings) -> Result<Vec<Series>> {
    let mut series = Vec::new();
    for source in sources {
        series.extend(match usage::open(source, &Usage::COLUMNS, namespace, warnings)? {
            Export::Table(table) => Usage::of_table(&table, namespace, warnings)?.series(),
            Export::Series(series) => series,
        });
    }
    Ok(series)
}

/// One figure for many samples.
#[derive(Clone, Copy)]
pub enum Statistic {
    Mean,
    /// By nearest rank, so that it is a value that was seen.
    Percentile(f64),
}

impl Statistic {
    pub const MAX: Self = Self::Percentile(100.0);
}

impl FromStr for Statistic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rank = text.strip_prefix(['p', 'P']).and_then(|it| it.parse().ok()).filter(|it| (0.0..=100.0).contains(it));
        match (text, rank) {
            ("max", _) => Ok(Self::MAX),
            ("mean", _) => Ok(Self::Mean),
            (_, Some(rank)) => Ok(Self::Percentile(rank)),
            _ => Err(Error::usage(format!("no statistic {text:.60?}: expected max, mean or a percentile such as p95"))),
        }
    }
}

/// Of one resource, from all replicas together.
#[derive(Default)]
pub struct Samples {
    /// In rising order.
    used: Vec<i64>,
    pub recommended: Option<i64>,
}

impl Samples {
    pub fn count(&self) -> usize {
        self.used.len()
    }

    pub fn figure(&self, statistic: Statistic) -> Option<i64> {
        let count = Some(self.used.len() as f64).filter(|count| *count > 0.0)?;
        Some(match statistic {
            Statistic::Mean => (self.used.iter().map(|it| *it as f64).sum::<f64>() / count).round() as i64,
            Statistic::Percentile(rank) => self.used[((rank * count / 100.0 - 1e-9).ceil() as usize).max(1) - 1],
        })
    }
}

/// By container, or `None` for the whole pod, and by resource.
type Parts = BTreeMap<(Option<Text>, usize), Samples>;

pub struct Observed(AHashMap<Family, Parts>);

impl Observed {
    /// Warns of the series that belong to nothing in the cluster.
    pub fn new(series: &[Series], snapshot: &Snapshot, warnings: &mut Warnings) -> Self {
        let (names, mut families) = (Names::of(snapshot), AHashMap::<Family, Parts>::new());
        for Series { namespace, name, subject, container, resource, amounts } in series {
            let owners = match (subject, snapshot.find_pod(namespace, name)) {
                (Subject::Pod, Some(id)) => vec![Family::of(snapshot, snapshot.pod(id))],
                (Subject::Pod, None) => Vec::from_iter(names.maker_of(namespace, name)),
                _ => names.called(namespace, name).collect(),
            };
            if owners.is_empty() {
                warnings.raise("unmatched-usage", name, || {
                    format!("the usage names {namespace}/{name}, which belongs to nothing in the cluster")
                });
            }
            for family in owners {
                let samples = families.entry(family).or_default().entry((container.clone(), *resource)).or_default();
                match subject {
                    Subject::Recommended => samples.recommended = amounts.last().copied(),
                    _ => samples.used.extend(amounts),
                }
            }
        }
        families.values_mut().flat_map(Parts::values_mut).for_each(|samples| samples.used.sort_unstable());
        Self(families)
    }

    pub fn of_pods(&self, family: &Family, resource: usize) -> Option<&Samples> {
        self.0.get(family)?.get(&(None, resource))
    }

    /// A whole pod's samples are its container's too, if it has only one.
    pub fn of_container(&self, family: &Family, spec: &PodSpec, name: &Text, resource: usize) -> Option<&Samples> {
        let own = self.0.get(family)?.get(&(Some(name.clone()), resource));
        own.or_else(|| self.of_pods(family, resource).filter(|_| running(spec).count() == 1))
    }
}

/// The containers that run for as long as their pod does.
pub fn running(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.containers.iter().filter(|container| container.role != ContainerRole::Init)
}

/// The kinds of the controllers, by namespace and name.
struct Names(BTreeMap<Text, BTreeMap<Text, Vec<Text>>>);

impl Names {
    fn of(snapshot: &Snapshot) -> Self {
        let mut names = Self(BTreeMap::new());
        for Family { namespace, name, kind } in Family::all(snapshot).into_iter().filter(|it| it.kind != "Pod") {
            names.0.entry(namespace).or_default().entry(name).or_default().push(kind);
        }
        names
    }

    fn called(&self, namespace: &Text, name: &str) -> impl Iterator<Item = Family> {
        let found = self.0.get(namespace).and_then(|names| names.get_key_value(name));
        let pairs = found.into_iter().flat_map(|(name, kinds)| kinds.iter().map(move |kind| (name, kind)));
        pairs.map(|(name, kind)| Family { namespace: namespace.clone(), name: name.clone(), kind: kind.clone() })
    }

    /// The controller that would give a pod this name: `db-2`, `agent-x7k2p`, or `web-5d9c7b8f6-x7k2p`.
    fn maker_of(&self, namespace: &Text, pod: &str) -> Option<Family> {
        let (base, last) = pod.rsplit_once('-')?;
        let (is_ordinal, is_random) = (last.parse::<u32>().is_ok(), last.len() == RANDOM_LETTERS);
        let has_middle = |it: &Family| it.kind == "Deployment" || it.kind == "CronJob";
        let direct = |it: &Family| is_ordinal || is_random && !has_middle(it) && it.kind != "StatefulSet";
        // A template's hash has no vowels, and a CronJob's run is a number. Neither looks like a word of a longer name.
        let is_no_word = |part: &str| {
            part.len() > 4 && (part.contains(char::is_numeric) || !part.contains(['a', 'e', 'i', 'o', 'u']))
        };
        let through_middle = || {
            let (name, _) = base.rsplit_once('-').filter(|(_, middle)| is_no_word(middle))?;
            self.called(namespace, name).find(|it| !["StatefulSet", "DaemonSet", "Job"].contains(&it.kind.as_str()))
        };
        let cut_short = || {
            let base = pod.get(..LONGEST_BASE).filter(|_| pod.len() == LONGEST_BASE + RANDOM_LETTERS)?;
            let rest = |name: &Text| base.strip_prefix(name.as_str())?.strip_prefix('-');
            let fits = |name: &&Text| name.starts_with(base) || rest(name).is_some_and(|it| !it.contains('-'));
            let mut fitting = self.0.get(namespace)?.keys().filter(fits);
            self.called(namespace, fitting.next().filter(|_| fitting.next().is_none())?).next()
        };
        self.called(namespace, base).find(direct).or_else(through_middle).or_else(cut_short)
    }
}
