//! How an autoscaler or an upgrade takes a node away: it waits, drains through the Eviction API, and terminates it.

use super::clock::{Time, next_tick, seconds};
use super::history::EventType;
use super::machines::Machines;
use super::timed::{Deletion, TimedCluster};
use crate::cluster::{NodeId, PodId};
use crate::control::is_per_node;
use crate::model::Text;

const RETRY: Time = Time::from_secs(5);

#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// As the events of its pods and of the node give it.
    pub reason: &'static str,
    /// Before the drain, and after it.
    pub delay: Time,
    pub linger: Time,
    /// How long it waits for a budget; `None` for ever.
    pub patience: Option<Time>,
    /// It then deletes the pods anyway, as opposed to giving up.
    pub forces: bool,
    pub longest_grace: Option<Time>,
}

pub struct Retirement {
    pub node: Text,
    terms: Terms,
    /// The new nodes that must join first.
    awaited: Vec<Text>,
    stage: Stage,
    pods: Vec<Leaver>,
    /// When it may next ask for evictions, and whether it has set a timer for that.
    next_ask: (Time, bool),
}

#[derive(Clone, Copy)]
enum Stage {
    Waiting(Time),
    Draining { since: Time },
    Lingering(Time),
}

struct Leaver {
    id: PodId,
    sequence: u64,
    protected_until: Time,
    was_refused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Idle,
    Evicted,
    Gone,
    GaveUp,
}

impl Retirement {
    /// Of a node that takes no more pods. Those that come all the same go with it.
    pub fn new(cluster: &mut TimedCluster, node: NodeId, terms: Terms, awaited: Vec<Text>) -> Self {
        let (start, placer) = (cluster.clock.now + terms.delay, &cluster.placer);
        let leaver = |id: &PodId| Leaver {
            id: *id,
            sequence: placer.sequence(*id),
            protected_until: Time::ZERO,
            was_refused: false,
        };
        let pods = placer.pods_on(node).iter().filter(|id| !is_per_node(placer.pod(**id))).map(leaver).collect();
        let node = placer.node(node).name.clone();
        cluster.wake_at(start);
        Self { node, terms, awaited, stage: Stage::Waiting(start), pods, next_ask: (start, false) }
    }

    /// Keeps a pod from being evicted until then, as a budget would.
    pub fn protect(&mut self, until: impl Fn(PodId) -> Time) {
        self.pods.iter_mut().for_each(|pod| pod.protected_until = until(pod.id));
    }

    /// Whether pods have yet to leave.
    pub fn has_pods(&self) -> bool {
        !self.pods.is_empty()
    }

    pub fn advance(&mut self, cluster: &mut TimedCluster, machines: &mut Machines) -> Progress {
        let (now, Some(node)) = (cluster.clock.now, cluster.placer.find_node(&self.node)) else {
            return Progress::Gone;
        };
        loop {
            self.stage = match self.stage {
                Stage::Waiting(start) if now < start || self.awaited.iter().any(|it| machines.is_launching(it)) => {
                    return Progress::Idle;
                }
                Stage::Waiting(_) => {
                    self.terms.patience.into_iter().for_each(|patience| cluster.wake_at(now + patience));
                    Stage::Draining { since: now }
                }
                Stage::Draining { since } => {
                    // Nobody waits for a kubelet that is silent.
                    let has_stopped = |id| !cluster.placer.pod(id).is_active() && cluster.is_on_failed_node(id);
                    self.pods.retain(|it| cluster.placer.holds(it.id, it.sequence) && !has_stopped(it.id));
                    if self.has_pods() {
                        return self.evict(cluster, since);
                    }
                    cluster.wake_at(now + self.terms.linger);
                    Stage::Lingering(now + self.terms.linger)
                }
                Stage::Lingering(end) if now < end => return Progress::Idle,
                Stage::Lingering(_) => {
                    machines.terminate(cluster, node, self.terms.reason);
                    return Progress::Gone;
                }
            }
        }
    }

    /// It asks again only once an eviction would be allowed, so a drain that is blocked for good lets the clock stop.
    fn evict(&mut self, cluster: &mut TimedCluster, since: Time) -> Progress {
        let (now, terms, mut progress) = (cluster.clock.now, self.terms, Progress::Idle);
        let is_late = terms.patience.is_some_and(|patience| now >= since + patience);
        let tick = next_tick(now.max(self.next_ask.0), since, RETRY);
        let asks = tick == now || is_late;
        if !asks && self.next_ask.1 {
            return progress;
        }
        for leaver in &mut self.pods {
            let pod = cluster.placer.pod(leaver.id).clone();
            let refusal = match leaver.protected_until > now {
                _ if !pod.is_active() => continue,
                true => Some(("DoNotDisrupt", "it is annotated karpenter.sh/do-not-disrupt".to_owned())),
                false => cluster.control.may_evict(leaver.id).err().map(|denial| ("Budget", denial.to_string())),
            };
            match refusal {
                None if !asks => {
                    self.next_ask = (tick, true);
                    cluster.wake_at(tick);
                    return progress;
                }
                Some((_, why)) if is_late && !terms.forces => {
                    let waited = (now - since).as_secs();
                    cluster.note_pod(
                        EventType::DrainBlocked,
                        "Timeout",
                        &pod,
                        format!("given up after {waited} s: {why}"),
                    );
                    return if progress == Progress::Idle { Progress::GaveUp } else { progress };
                }
                Some((reason, why)) if !is_late => {
                    if !std::mem::replace(&mut leaver.was_refused, true) {
                        cluster.note_pod(EventType::DrainBlocked, reason, &pod, why);
                        Some(leaver.protected_until)
                            .filter(|it| (now..Time::MAX).contains(it))
                            .inspect(|it| cluster.wake_at(*it));
                    }
                }
                _ => {
                    let grace = terms.longest_grace.map(|it| it.min(seconds(pod.rules().termination_grace_seconds)));
                    let why = match refusal {
                        None => arcstr::literal!("its node is being drained"),
                        Some(_) => arcstr::literal!("the drain has waited long enough, and deletes it anyway"),
                    };
                    cluster.evict(leaver.id, Deletion::eviction(terms.reason, grace), why);
                    progress = Progress::Evicted;
                }
            }
        }
        if asks {
            self.next_ask = (now + Time::from_nanos(1), false);
        }
        progress
    }
}
