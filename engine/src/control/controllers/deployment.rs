//! Deployments, which keep their pods through a ReplicaSet for each template, and only ever scale those.

use std::cmp::Reverse;
use std::sync::Arc;

use arcstr::literal;

use super::reconciler::{Progress, REPLACED, Reconciler, SCALED_DOWN};
use super::replica_set::add_replicas;
use super::replicas::{Counts, Replicas, with_replicas};
use crate::admission::admit_workload;
use crate::cluster::{Draft, Snapshot};
use crate::control::owners::{children, is_stuck};
use crate::control::{partial, revision};
use crate::error::{Result, Warnings};
use crate::model::{DeploymentDetails, ReplicaSetDetails, Text, Timestamp, Workload, WorkloadDetails, names};

/// A ReplicaSet, as the sync means to leave it.
struct Set {
    workload: Arc<Workload>,
    replicas: u32,
    details: ReplicaSetDetails,
    pods: Counts,
}

impl Set {
    /// Those that are not available go first, so scaling down costs these last.
    fn available(&self) -> u32 {
        self.pods.available.min(self.replicas)
    }
}

/// One Deployment's ReplicaSets, and the limits within which it scales them.
struct Sets {
    /// The oldest first.
    all: Vec<Set>,
    /// The position of the one that has its template. The others are old.
    new: Option<usize>,
    desired: u32,
    /// The surge and the unavailability, or `None` for the `Recreate` strategy.
    limits: Option<(u32, u32)>,
    /// Why the new set could not be created.
    refusal: Option<Text>,
}

pub fn sync(api: &mut Reconciler, workload: &Workload, details: &DeploymentDetails) -> Result<Progress> {
    with_replicas(api, workload, |api, pods| {
        let mut sets = Sets::of(api, workload, details, pods);
        let rolls = sets.old().any(|set| set.replicas > 0 || set.pods.active > 0);
        let is_scaled = details.paused || sets.is_scaling_event();
        let mut has_acted = is_scaled && sets.scale();
        if !details.paused && !sets.is_scaling_event() {
            // New pods meet the scheduler while the old ones are still there, so a sync takes one step. But after
            // scaling it takes all that it can, as the controller would before any pod that it asked for is available.
            while sets.roll(api, workload) {
                has_acted = true;
                if !is_scaled {
                    break;
                }
            }
        }
        sets.carry_out(api, workload, pods, rolls && !details.paused)?;

        if let Some(why) = sets.refusal {
            return Ok(api.stall(why));
        }
        let new = sets.new.map(|at| &sets.all[at]);
        if details.paused && sets.all.is_empty() && sets.desired > 0 {
            api.warnings.raise("paused", &workload.key.name, || {
                format!("{} is paused and has no ReplicaSet, so it makes no pods", workload.key)
            });
        }
        let is_whole = match new {
            Some(new) if api.state.is_rolling => new.pods.available >= sets.desired,
            new => details.paused || new.is_some_and(|new| new.replicas == sets.desired),
        };
        Ok(match (rolls, details.paused) {
            (true, true) => {
                Progress { rolls, unfinished: Some(literal!("the Deployment is paused")), goes_on: has_acted }
            }
            (false, _) if is_whole => Progress::default(),
            _ => Progress::awaiting(rolls, has_acted),
        })
    })
}

impl Sets {
    fn of(api: &Reconciler, workload: &Workload, details: &DeploymentDetails, pods: &Replicas) -> Self {
        // The manager has brought it within the bounds of its autoscaler.
        let (sets, desired) = (sets_of(&api.placer, workload), workload.replicas.unwrap_or(1));
        let limits = details.rolling.map(|it| {
            let (surge, unavailable) = (it.max_surge.rounded_up(desired), it.max_unavailable.rounded_down(desired));
            (surge, unavailable.max(u32::from(surge == 0)).min(desired))
        });
        let limits = if workload.is_blue_green() { Some((desired, 0)) } else { limits };
        let new = new_among(&sets, workload);
        let set = |workload: Arc<Workload>| {
            let pods = pods.counts(&workload);
            Set { replicas: workload.replicas.unwrap_or(pods.active), details: details_of(&workload), pods, workload }
        };
        Self { all: sets.into_iter().map(set).collect(), new, desired, limits, refusal: None }
    }

    fn old(&self) -> impl Iterator<Item = &Set> {
        self.all.iter().enumerate().filter(|(at, _)| Some(*at) != self.new).map(|(_, set)| set)
    }

    fn sum(&self, count: impl Fn(&Set) -> u32) -> i64 {
        self.all.iter().map(|set| i64::from(count(set))).sum()
    }

    fn most(&self) -> u32 {
        self.desired.saturating_add(self.limits.map_or(0, |(surge, _)| surge))
    }

    fn annotate(&mut self, at: usize) {
        let (desired_replicas, max_replicas) = (Some(self.desired), Some(self.most()));
        self.all[at].details = ReplicaSetDetails { desired_replicas, max_replicas, ..self.all[at].details };
    }

    /// Says whether that is a change.
    fn resize(&mut self, at: usize, replicas: u32) -> bool {
        let differs = std::mem::replace(&mut self.all[at].replicas, replicas) != replicas;
        if differs {
            self.annotate(at);
        }
        differs
    }

    fn empty_old(&mut self) -> bool {
        let new = self.new;
        (0..self.all.len()).filter(|at| Some(*at) != new).fold(false, |any, at| self.resize(at, 0) | any)
    }

    fn is_scaling_event(&self) -> bool {
        self.all.iter().any(|set| set.replicas > 0 && set.details.desired_replicas.is_some_and(|it| it != self.desired))
    }

    /// Brings the sets to the Deployment's size without moving a rollout on. Says whether any changed.
    fn scale(&mut self) -> bool {
        let active: Vec<_> = (0..self.all.len()).filter(|at| self.all[*at].replicas > 0).collect();
        let is_saturated = |new: &Set| {
            [new.replicas, new.pods.available] == [self.desired; 2]
                && new.details.desired_replicas == Some(self.desired)
        };
        match active[..] {
            [] => self.new.or(self.all.len().checked_sub(1)).is_some_and(|at| self.resize(at, self.desired)),
            [only] => self.resize(only, self.desired),
            _ if self.new.is_some_and(|at| is_saturated(&self.all[at])) => self.empty_old(),
            _ => self.limits.is_some() && self.scale_in_proportion(active),
        }
    }

    /// The largest set takes its share first, and what rounding leaves over.
    fn scale_in_proportion(&mut self, mut active: Vec<usize>) -> bool {
        let allowed = if self.desired > 0 { self.most() } else { 0 };
        let change = i64::from(allowed) - self.sum(|set| set.replicas);
        // Of equal ones, the newer grows first and the older shrinks first.
        active.sort_by_key(|at| (Reverse(self.all[*at].replicas), -change.signum() * *at as i64));
        let (mut left, mut sizes) = (change, Vec::new());
        for Set { replicas, details, .. } in active.iter().map(|at| &self.all[*at]) {
            let before = details.max_replicas.filter(|it| *it > 0).map_or(self.sum(|set| set.pods.active), i64::from);
            let fair = match before {
                0 => 0,
                _ => (f64::from(*replicas) * f64::from(allowed) / before as f64).round() as i64 - i64::from(*replicas),
            };
            let share = match (left, change) {
                (0, _) => 0,
                (_, 1..) => fair.min(left),
                _ => fair.max(left),
            };
            sizes.push(i64::from(*replicas) + share);
            left -= share;
        }
        sizes[0] += left;
        active.into_iter().zip(sizes).fold(false, |any, (at, size)| {
            self.annotate(at);
            self.resize(at, size.clamp(0, u32::MAX.into()) as u32) | any
        })
    }

    /// Takes one step of the rollout, and says whether there was one to take.
    fn roll(&mut self, api: &mut Reconciler, workload: &Workload) -> bool {
        let Some((_, unavailable)) = self.limits else {
            let lingers = |set: &Set| {
                set.pods.terminating > 0
                    && (api.policy.timed || api.pods_of(&set.workload).any(|it| is_stuck(&api.placer, it.pod)))
            };
            if self.empty_old() {
                return true;
            }
            let is_clear = !self.old().any(|set| set.pods.active > 0 || lingers(set));
            let new = is_clear.then(|| self.new_or_create(api, workload)).flatten();
            return new.is_some_and(|new| self.resize(new, self.desired));
        };
        let Some(new) = self.new_or_create(api, workload) else { return false };
        let may_shrink = !workload.is_blue_green() || self.all[new].available() >= self.desired;
        let room = (i64::from(self.most()) - self.sum(|set| set.replicas)).max(0) as u32;
        self.resize(new, self.desired.min(self.all[new].replicas.saturating_add(room)))
            || (may_shrink && self.scale_down_old(new, i64::from(self.desired - unavailable)))
    }

    /// Old pods that are not available anyway go first, and then the oldest sets' while `least` stay available.
    fn scale_down_old(&mut self, new: usize, least: i64) -> bool {
        let lacking = i64::from(self.all[new].replicas - self.all[new].available());
        let spare = self.sum(|set| set.replicas) - least - lacking;
        spare > 0
            && self.shrink_old(spare, |set| set.replicas - set.available())
                | self.shrink_old(self.sum(Set::available) - least, |set| set.replicas)
    }

    fn shrink_old(&mut self, mut count: i64, most: impl Fn(&Set) -> u32) -> bool {
        let new = self.new;
        (0..self.all.len()).filter(|at| Some(*at) != new).fold(false, |any, at| {
            let share = count.clamp(0, most(&self.all[at]).into());
            count -= share;
            self.resize(at, self.all[at].replicas - share as u32) | any
        })
    }

    /// `None` if the API server refuses it.
    fn new_or_create(&mut self, api: &mut Reconciler, deployment: &Workload) -> Option<usize> {
        if self.new.is_none() {
            let mut sets =
                (0..).map(|salt| api.first.set.take().unwrap_or_else(|| Arc::new(new_set(deployment, salt))));
            let workload = sets.find(|set| api.server.placer.workload(&set.key).is_none())?;
            admit_workload(&mut api.placer, &workload.key).map_err(|why| self.refusal = Some(why)).ok()?;
            self.all.push(Set { workload, replicas: 0, details: Default::default(), pods: Counts::default() });
            self.annotate(self.all.len() - 1);
            self.new = Some(self.all.len() - 1);
        }
        self.new
    }

    /// Writes the sets, and does what their own controller then would.
    fn carry_out(&mut self, api: &mut Reconciler, workload: &Workload, pods: &mut Replicas, rolls: bool) -> Result<()> {
        let surplus =
            Vec::from_iter(self.all.iter().map(|set| pods.surplus(api, workload, &set.workload, set.replicas)));
        // A set that a quota has refused backs off, so room that a step frees goes to a set that is scaled up next.
        let is_resized = |set: &Set| set.workload.replicas.is_some_and(|before| before != set.replicas);
        let is_stepping = rolls && self.all.iter().any(is_resized);
        let waits =
            Vec::from_iter(self.all.iter().map(|set| is_stepping && set.workload.replicas == Some(set.replicas)));
        for (at, (set, surplus)) in self.all.iter_mut().zip(surplus).enumerate() {
            if (set.workload.replicas, details_of(&set.workload)) != (Some(set.replicas), set.details) {
                let written = Arc::make_mut(&mut set.workload);
                (written.replicas, written.details) = (Some(set.replicas), WorkloadDetails::Replicas(set.details));
                api.placer.store(set.workload.clone());
            }
            let why = if rolls && Some(at) != self.new { REPLACED } else { SCALED_DOWN };
            surplus.into_iter().for_each(|id| api.scale_away(id, why.clone()));
        }
        let mut due = self.all.iter().zip(waits).filter(|(_, waits)| !waits);
        due.try_for_each(|(set, _)| add_replicas(api, &set.workload, set.pods.active, set.replicas))
    }
}

/// The ReplicaSet for a Deployment's template. Each `salt` gives another name.
pub fn new_set(deployment: &Workload, salt: u64) -> Workload {
    let hash = revision::salted(&deployment.template, salt);
    partial::replica_set(deployment, [&deployment.key.name, "-", &hash].concat().into(), Some(hash))
}

fn details_of(set: &Workload) -> ReplicaSetDetails {
    if let WorkloadDetails::Replicas(details) = set.details { details } else { ReplicaSetDetails::default() }
}

/// The oldest first.
fn sets_of(snapshot: &Snapshot, deployment: &Workload) -> Vec<Arc<Workload>> {
    let mut sets = Vec::from_iter(children(snapshot, &deployment.key).into_iter().cloned());
    sets.sort_by_cached_key(|set| {
        (set.created.map_or(Timestamp::MAX, |it| it.get()), snapshot.workload_position(&set.key))
    });
    sets
}

/// Several look alike only where the input has lost part of their templates, and the latest in use is then the one.
fn new_among(sets: &[Arc<Workload>], deployment: &Workload) -> Option<usize> {
    let alike = (0..sets.len()).filter(|at| revision::same_template(&sets[*at].template, &deployment.template));
    alike.max_by_key(|at| (sets[*at].replicas != Some(0), details_of(&sets[*at]).revision))
}

/// A live Deployment has made a ReplicaSet of its template. If none shows it, theirs were stripped or redacted, and
/// the latest is given it back.
pub fn restore_template(draft: &mut Draft, warnings: &mut Warnings, live: &Workload, details: &DeploymentDetails) {
    let sets = if live.exists && !details.paused && !details.is_unobserved { sets_of(draft, live) } else { return };
    let latest = sets.iter().max_by_key(|set| (details_of(set).revision, set.replicas != Some(0)));
    let is_lost = sets.iter().any(|set| set.replicas != Some(0)) && new_among(&sets, live).is_none();
    if let Some(set) = latest.filter(|_| is_lost) {
        let hash = set.template.labels.get(&names::POD_TEMPLATE_HASH).cloned();
        let template = partial::replica_set(live, set.key.name.clone(), hash).template;
        draft.store(Arc::new(Workload { template, ..Workload::clone(set) }));
        warnings.raise("assumed-revision", "Deployment", || {
            format!("no ReplicaSet of {} has its template, so {} is taken to be up to date", live.key, set.key.name)
        });
    }
}
