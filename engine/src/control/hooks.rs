//! Helm's hooks: one at a time, each gone before the next starts, with the release between the two kinds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::backlog::Backlog;
use super::controllers::desired_replicas;
use super::owners::pods_of;
use super::record::{Origin, PodRecord, Rollout, Status, WorkloadRecord};
use super::server::ApiServer;
use crate::admission;
use crate::cluster::{PodId, Snapshot};
use crate::model::*;

/// What the controller manager must do for the hooks.
pub(super) enum Order {
    Hold(WorkloadKey),
    /// Sync it, and hold it no longer.
    Start(WorkloadKey),
    Submit(Pod),
    /// The same for a bare pod that has waited in the cluster.
    Admit(PodId),
}

/// The releases that have hooks left, of which the first is under way.
#[derive(Clone, Default)]
pub(super) struct Helm {
    releases: VecDeque<Release>,
    /// The first hook that is left has been created, or has been refused and so never ends.
    is_running: bool,
    is_refused: bool,
    /// The first release has begun, and its workloads have been let go.
    has_begun: bool,
    is_applied: bool,
    /// How many hooks have been started.
    started: usize,
    /// What the workloads that wait were before their release.
    earlier: BTreeMap<WorkloadKey, Arc<Workload>>,
    /// The hooks that it has given up on and that may yet run, and the workloads of their releases, each with why.
    abandoned: Vec<Hook>,
    failed: BTreeMap<WorkloadKey, Text>,
    /// The bare pods of those releases, which were never created.
    dropped: BTreeMap<Key, PodRecord>,
}

impl Helm {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.releases.is_empty() && self.abandoned.is_empty()
    }

    /// Takes the backlog's releases.
    pub fn add(&mut self, backlog: &mut Backlog) -> Vec<Order> {
        let releases = std::mem::take(&mut backlog.releases);
        for key in releases.iter().flat_map(|release| &release.workloads) {
            if let Some(earlier) = backlog.get(key).and_then(|applied| applied.earlier.clone()) {
                self.earlier.entry(key.clone()).or_insert(earlier);
            }
        }
        let held = releases.iter().flat_map(|release| &release.workloads).cloned().map(Order::Hold).collect();
        self.releases.extend(releases);
        held
    }

    /// A number for the hook that it waits for, which no other has.
    pub fn awaited(&self) -> Option<usize> {
        self.is_running.then_some(self.started)
    }

    /// Fails the first release, as its hook has timed out. Returns the workloads that go on as they were before it.
    pub fn give_up(&mut self, server: &mut ApiServer) -> Vec<WorkloadKey> {
        let Some(Release { mut hooks, workloads, pods, .. }) = self.releases.pop_front() else { return Vec::new() };
        let hook = hooks.swap_remove(0);
        let why = arcstr::format!("Helm gave up on the hook {}", hook.name);
        server.warnings.raise("failed-release", &hook.name, || why.to_string());
        self.failed
            .extend(workloads.iter().chain(hook.job().map(|job| &job.key)).map(|key| (key.clone(), why.clone())));
        for key in pods.into_iter().filter(|key| self.releases.iter().all(|later| !later.pods.contains(key))) {
            let Some(id) = unadmitted(&server.placer, &key) else { continue };
            let (sequence, pod) = (server.placer.sequence(id), server.placer.remove_pod(id));
            self.dropped.insert(key, PodRecord::absent(pod, sequence, Status::Skipped, why.clone(), Origin::New));
        }
        match hook.is_deleted_on_failure {
            _ if self.is_refused => {}
            true => delete(server, &hook),
            false => self.abandoned.push(Hook { is_deleted_after: false, ..hook }),
        }
        (self.is_running, self.is_refused, self.has_begun, self.is_applied) = Default::default();
        let is_free = |key: &&WorkloadKey| self.releases.iter().all(|later| !later.workloads.contains(key));
        let restored = Vec::from_iter(workloads.iter().filter(is_free).filter_map(|key| self.earlier.remove(key)));
        restored.iter().for_each(|earlier| server.placer.store(earlier.clone()));
        restored.into_iter().map(|earlier| earlier.key.clone()).collect()
    }

    /// What is still to run, for a controller manager that starts afresh.
    pub fn left(&self) -> Vec<Release> {
        let mut left = Vec::from(self.releases.clone());
        if let Some(first) = left.first_mut() {
            first.workloads.retain(|_| !self.is_applied);
            first
                .hooks
                .iter_mut()
                .take(1)
                .for_each(|hook| hook.replaces_earlier |= self.is_running && !self.is_refused);
        }
        left
    }

    /// The bare pods that wait for a hook.
    pub fn held_pods(&self, snapshot: &Snapshot) -> BTreeSet<PodId> {
        let held = self.releases.iter().flat_map(|release| &release.pods);
        held.filter_map(|key| unadmitted(snapshot, key)).collect()
    }

    /// Those, and the ones of releases that have failed.
    pub fn skipped_pods(&self, snapshot: &Snapshot) -> Vec<PodRecord> {
        let why = self.delay();
        let record = |id| PodRecord::present(id, snapshot.sequence(id), Status::Skipped, why.clone(), Origin::New);
        let dropped = self.dropped.iter().filter(|(key, _)| snapshot.find_pod(&key.namespace, &key.name).is_none());
        self.held_pods(snapshot).into_iter().map(record).chain(dropped.map(|(_, it)| it.clone())).collect()
    }

    fn delay(&self) -> Option<Text> {
        Some(arcstr::format!("Helm waits for the hook {}", self.releases.front()?.hooks.first()?.name))
    }

    /// Marks the workloads that a hook keeps waiting, and those whose writes were refused.
    pub fn amend(&self, server: &ApiServer, records: &mut Vec<WorkloadRecord>) {
        let held = self.releases.iter().skip(usize::from(self.is_applied)).flat_map(|release| &release.workloads);
        let waits = |key: &WorkloadKey| Some((key.clone(), Rollout::Stalled(self.delay()?)));
        let rejected =
            server.rejected.iter().filter_map(|it| Some((it.workload()?, Rollout::Rejected(it.message.clone()))));
        let failed = self.failed.iter().map(|(key, why)| (key.clone(), Rollout::Stalled(why.clone())));
        let mut marks: BTreeMap<_, _> = failed.chain(held.filter_map(waits)).chain(rejected).collect();
        for record in records.iter_mut() {
            if let Some(rollout) = marks.remove(&record.key) {
                (record.rollout, record.fails) = (Some(rollout), true);
            }
        }
        records.extend(marks.into_iter().map(|(key, rollout)| {
            let desired = server.placer.workload(&key).map_or(0, |it| desired_replicas(&server.placer, it));
            WorkloadRecord { key, desired, rollout: Some(rollout), fails: true }
        }));
    }

    /// Goes on as far as it can before the scheduler's next turn. A release begins only once the cluster `is_settled`.
    pub fn advance(&mut self, server: &mut ApiServer, is_settled: bool) -> Vec<Order> {
        let mut orders = Vec::new();
        self.abandoned.retain(|hook| !complete(server, hook));
        while let Some(release) =
            self.releases.front_mut().filter(|_| self.has_begun || (is_settled && orders.is_empty()))
        {
            self.has_begun = true;
            if self.is_running {
                if self.is_refused || !complete(server, &release.hooks[0]) {
                    break;
                }
                release.hooks.remove(0);
                self.is_running = false;
            }
            if !self.is_applied && release.hooks.first().is_none_or(|hook| hook.is_post) {
                orders.extend(release.workloads.iter().cloned().map(Order::Start));
                self.dropped.retain(|key, _| !release.pods.contains(key));
                orders.extend(
                    release.pods.drain(..).filter_map(|key| unadmitted(&server.placer, &key)).map(Order::Admit),
                );
                self.earlier.retain(|key, _| !release.workloads.contains(key));
                self.failed.retain(|key, _| !release.workloads.contains(key));
                self.is_applied = true;
            }
            let Some(hook) = release.hooks.first() else {
                self.releases.pop_front();
                (self.has_begun, self.is_applied) = (false, false);
                continue;
            };
            self.abandoned.retain(|old| !hook.replaces_earlier || old.name != hook.name);
            hook.job().into_iter().for_each(|job| _ = self.failed.remove(&job.key));
            match create(server, hook) {
                Ok(None) => {
                    release.hooks.remove(0);
                    continue;
                }
                Ok(order) => orders.extend(order),
                Err(rejected) => {
                    server.warnings.raise("rejected-write", &rejected.message, || rejected.warning());
                    server.rejected.push(rejected);
                    self.is_refused = true;
                }
            }
            (self.is_running, self.started) = (true, self.started + 1);
            break;
        }
        orders
    }
}

/// A written pod that the API server has not seen.
fn unadmitted(snapshot: &Snapshot, key: &Key) -> Option<PodId> {
    snapshot.find_pod(&key.namespace, &key.name).filter(|id| !snapshot.pod(*id).status.exists)
}

/// `None` if it does not run, because a server-side apply finds it there.
fn create(server: &mut ApiServer, hook: &Hook) -> Result<Option<Order>, RejectedWrite> {
    let reject = |kind: &str, namespace: &Text, message| {
        Err(RejectedWrite { kind: kind.into(), key: Key::new(namespace, &hook.name), message })
    };
    if hook.replaces_earlier {
        delete(server, hook);
    }
    match &hook.object {
        Object::Workload(job) => match server.placer.workload(&job.key) {
            Some(earlier) if admission::is_applied_server_side(&server.placer, earlier) => Ok(None),
            Some(_) => {
                reject("Job", &job.key.namespace, arcstr::format!("jobs.batch \"{}\" already exists", hook.name))
            }
            None => match admission::admit_workload(&mut server.placer, &job.key) {
                Err(message) => reject("Job", &job.key.namespace, message),
                Ok(()) => {
                    server.placer.store(job.clone());
                    Ok(Some(Order::Start(job.key.clone())))
                }
            },
        },
        Object::Pod(pod) if server.placer.find_pod(pod.namespace(), &pod.name).is_some() => {
            reject("Pod", pod.namespace(), arcstr::format!("pods \"{}\" already exists", pod.name))
        }
        Object::Pod(pod) => Ok(Some(Order::Submit(pod.clone()))),
        _ => Ok(None),
    }
}

fn pods(snapshot: &Snapshot, hook: &Hook) -> Vec<PodId> {
    match &hook.object {
        Object::Workload(job) => pods_of(snapshot, job),
        Object::Pod(pod) => Vec::from_iter(snapshot.find_pod(pod.namespace(), &pod.name)),
        _ => Vec::new(),
    }
}

/// Ends a hook whose pods all have nodes, and says whether it has ended.
fn complete(server: &mut ApiServer, hook: &Hook) -> bool {
    let pods = pods(&server.placer, hook);
    let wanted = match &hook.object {
        Object::Workload(job) => desired_replicas(&server.placer, job) as usize,
        _ => 1,
    };
    if pods.iter().filter(|id| server.placer.node_of(**id).is_some()).count() < wanted {
        return false;
    }
    pods.into_iter().for_each(|id| server.succeed(id));
    if let Object::Workload(job) = &hook.object {
        let mut job = Workload::clone(job);
        if let WorkloadDetails::Job(details) = &mut job.details {
            details.status.finished = true;
        }
        server.placer.store(Arc::new(job));
    }
    if hook.is_deleted_after {
        delete(server, hook);
    }
    true
}

fn delete(server: &mut ApiServer, hook: &Hook) {
    pods(&server.placer, hook).into_iter().for_each(|id| server.collect(id));
    if let Object::Workload(job) = &hook.object {
        server.placer.remove_workload(&job.key);
    }
}
