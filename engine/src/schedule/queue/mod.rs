//! The one queue: by priority and then in order of arrival, pass after pass, until one changes nothing.
//!
//! It lives as long as its placer and reads the journal, so nobody has to tell it what has changed.

mod attempt;
mod gangs;
mod group;
mod unschedulable;
mod upcoming;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use ahash::HashMap;
use attempt::attempt;
pub use attempt::{Entry, Queueing, Round, Victim};
use gangs::Gangs;
use unschedulable::{Position, START, Unschedulable};
use upcoming::Upcoming;

use super::explain::Explanation;
use super::gang::Eviction;
use super::placer::{Placer, Skip};
use crate::cluster::{Change, Move, PodId, RestOfRun};
use crate::error::Result;
use crate::kernels::Bits;
use crate::model::{Key, Pod};

/// Arrivals of one priority, by their positions.
type Span = (Reverse<i32>, Range<usize>);

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// For its turn.
    Active,
    /// For an event that this group waits for.
    InGroup(u32),
    ForAnyChange,
    /// For its gang to be tried again.
    InGang,
    Skipped(Skip),
}

#[derive(Clone)]
struct Waiting<T> {
    entry: Entry<T>,
    position: Position,
    wait: Wait,
}

#[derive(Clone)]
pub struct Queue<T> {
    /// Those that have had no turn yet, and the ticket of the first of them.
    arrivals: Vec<Entry<T>>,
    tickets: u64,
    /// All the others, each of which is also in one of the lists below, unless it is gated or not ours.
    waiting: HashMap<PodId, Waiting<T>>,
    active: BTreeSet<(Position, PodId)>,
    unschedulable: Unschedulable,
    restless: Vec<PodId>,
    gangs: Gangs<Entry<T>>,
    followers: HashMap<PodId, Vec<PodId>>,
    /// No pod that waits has a higher one.
    highest_priority: i32,
    preempts: bool,
    cursor: u64,
    label_keys_read: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        let (arrivals, waiting, active, unschedulable, restless, followers) = Default::default();
        let (tickets, highest_priority, preempts, cursor, label_keys_read) = (0, i32::MIN, true, 0, 0);
        Self {
            arrivals,
            tickets,
            waiting,
            active,
            unschedulable,
            restless,
            gangs: Gangs::default(),
            followers,
            highest_priority,
            preempts,
            cursor,
            label_keys_read,
        }
    }
}

impl<T: Copy + Sync> Queue<T> {
    #[inline]
    pub fn add(&mut self, entry: Entry<T>) {
        self.arrivals.push(entry);
    }

    pub fn reserve(&mut self, more: usize) {
        self.arrivals.reserve(more);
    }

    /// Whether a run would try any pod.
    pub fn has_work(&mut self, placer: &mut Placer) -> bool {
        self.catch_up(placer);
        !(self.arrivals.is_empty() && self.active.is_empty()) || self.unschedulable.has_work()
    }

    /// Whether any of its pods outranks one that is placed.
    pub fn may_preempt(&self, placer: &Placer) -> bool {
        let arrivals = self.arrivals.iter().filter(|it| is_pending(placer, it.pod, it.sequence));
        let mut priorities = arrivals.map(|it| placer.glance(it.pod).like.priority()).chain([self.highest_priority]);
        placer.lowest_priority().is_some_and(|lowest| priorities.any(|priority| priority > lowest))
    }

    /// The pods that are still pending, in order of arrival, and why each was not tried if it was not.
    pub fn pending(&self, placer: &Placer) -> Vec<(Entry<T>, Option<Skip>)> {
        let mut waiting = Vec::from_iter(self.waiting.values());
        waiting.sort_unstable_by_key(|it| it.position.1);
        self.among(placer, waiting.into_iter().map(|it| it.entry).chain(self.arrivals.iter().copied()))
    }

    /// The same for some of its entries.
    pub fn among(&self, placer: &Placer, entries: impl IntoIterator<Item = Entry<T>>) -> Vec<(Entry<T>, Option<Skip>)> {
        let skip = |pod| if let Wait::Skipped(skip) = self.waiting.get(&pod)?.wait { Some(skip) } else { None };
        entries.into_iter().filter(|it| is_pending(placer, it.pod, it.sequence)).map(|it| (it, skip(it.pod))).collect()
    }

    /// To be called before a copy is made for a rollback to restore.
    pub fn catch_up(&mut self, placer: &mut Placer) {
        self.follow(placer, START);
    }

    /// For a queue that is restored together with its cluster, and so need not read what happened in between.
    pub fn pass_over_journal(&mut self, placer: &Placer) {
        self.cursor = placer.journal().end();
    }

    /// Places pods as kube-scheduler's queue would. If it is interrupted, those placed so far stay.
    pub fn run(&mut self, placer: &mut Placer, queueing: &Queueing) -> Result<Round<T>> {
        let round = self.make_passes(placer, queueing);
        placer.caches.ahead = None;
        round
    }

    fn make_passes(&mut self, placer: &mut Placer, queueing: &Queueing) -> Result<Round<T>> {
        if std::mem::replace(&mut self.preempts, queueing.preempt) != queueing.preempt {
            self.activate_all(placer);
        }
        self.catch_up(placer);
        let (first, mut arrivals) = (self.tickets, std::mem::take(&mut self.arrivals));
        let (mut order, mut upcoming) = self.line_up(placer, &mut arrivals);
        let mut failed = Bits::none(arrivals.len());
        self.tickets += arrivals.len() as u64;

        let mut round =
            Round { placed: Vec::new(), left: Vec::new(), victims: Vec::new(), explanation: None, attempts: 0 };
        let (mut done, mut at, mut retried, mut steps) = (0, START, Vec::new(), 0);
        loop {
            steps += 1;
            if steps >= 1024 {
                steps = 0;
                placer.runtime.progress("placing", done, arrivals.len())?;
            }
            let arrival = order.last().map(|(priority, span)| (*priority, first + span.start as u64));
            if let Some((Waiting { entry, position, .. }, is_placed)) =
                self.retry(placer, queueing, &mut round, at, arrival)
            {
                retried.extend(is_placed.then_some((position.1, entry)));
                at = (position.0, position.1 + 1);
            } else if let Some((position, (_, span))) = arrival.zip(order.last_mut()) {
                // No pod that waits can have its turn between arrivals of one priority.
                upcoming.read_before(placer, (position.0, span.start as u32));
                let (entry, rest) = (arrivals[span.start], &arrivals[span.start + 1..span.end]);
                let placed = self.take_turn(placer, queueing, &mut round, entry, rest, position);
                failed.set(span.start, placed == 0);
                let count = placed.max(1);
                (span.start, steps, done) = (span.start + count, steps + count - 1, done + count);
                at = (position.0, first + span.start as u64);
                order.pop_if(|(_, span)| span.start == span.end);
            } else if self.active.is_empty() && !self.unschedulable.has_work() {
                break;
            } else {
                at = START;
                self.unschedulable.start_pass();
            }
            self.follow(placer, at);
        }

        retried.append(&mut self.gangs.placed);
        placer.check_policy()?;
        retried.retain(|(ticket, _)| *ticket < first);
        retried.sort_unstable_by_key(|(ticket, _)| *ticket);
        if !self.waiting.is_empty() {
            let mut has_failed = (0..).map(|at| failed.has(at));
            round.left.extend(
                arrivals.extract_if(.., |it| has_failed.next() == Some(true) && self.waiting.contains_key(&it.pod)),
            );
        }
        arrivals.splice(..0, retried.into_iter().map(|(_, entry)| entry));
        Ok(Round { placed: arrivals, ..round })
    }

    /// Drops the arrivals that are no longer pending, and returns the others in spans of one priority, the first last,
    /// with their workloads.
    fn line_up(&mut self, placer: &mut Placer, arrivals: &mut Vec<Entry<T>>) -> (Vec<Span>, Upcoming) {
        let (mut order, mut firsts, mut last) = (Vec::<Span>::new(), Vec::new(), None);
        let mut rest = RestOfRun::default();
        arrivals.retain_mut(|entry| {
            if rest.take(entry.pod) != Some(entry.sequence) {
                let Some(pod) = pending(placer, entry.pod, entry.sequence) else { return false };
                rest = if pod.rules().gang.is_none() { placer.rest_of_run(entry.pod) } else { RestOfRun::default() };
                self.join_gang(pod, entry);
                if last.replace((std::ptr::from_ref(pod.rules()), pod.owner().map(std::ptr::from_ref))) != last {
                    let (priority, end) = (Reverse(pod.priority()), order.last().map_or(0, |(_, span)| span.end));
                    let is_new = order.last().is_none_or(|(held, _)| *held != priority);
                    order.extend(is_new.then_some((priority, end..end)));
                    firsts.push(((priority, end as u32), entry.pod));
                }
            }
            order.last_mut().into_iter().for_each(|(_, span)| span.end += 1);
            true
        });
        order.sort_by_key(|(priority, _)| *priority);
        order.reverse();
        let upcoming = Upcoming::new(firsts);
        if upcoming.firsts().len() > 1 {
            placer.prefetch(upcoming.firsts());
        }
        (order, upcoming)
    }

    /// Gives its turn to the first pod between `at` and `limit` that has had one before, and says if it was placed.
    #[inline]
    fn retry(
        &mut self,
        placer: &mut Placer,
        queueing: &Queueing,
        round: &mut Round<T>,
        at: Position,
        limit: Option<Position>,
    ) -> Option<(Waiting<T>, bool)> {
        (!self.waiting.is_empty()).then_some(())?;
        let active = self.active.range((at, PodId::FIRST)..).next().copied();
        let active = active.filter(|(position, _)| limit.is_none_or(|limit| *position < limit));
        if let Some((pod, group, size)) =
            self.unschedulable.next(placer, active.map(|(position, _)| position).or(limit))
        {
            let waiting = self.waiting[&pod].clone();
            let is_placed = attempt(placer, queueing, round, waiting.entry);
            if is_placed {
                _ = self.take(pod)
            } else {
                self.unschedulable.note_failure(group, size)
            }
            return Some((waiting, is_placed));
        }
        let waiting = self.take(active?.1)?;
        let is_placed = self.take_turn(placer, queueing, round, waiting.entry, &[], waiting.position) > 0;
        Some((waiting, is_placed))
    }

    /// Says how many were placed: the pod, and any batch that it leads from `rest`. If it was not, it waits.
    #[inline]
    fn take_turn(
        &mut self,
        placer: &mut Placer,
        queueing: &Queueing,
        round: &mut Round<T>,
        entry: Entry<T>,
        rest: &[Entry<T>],
        position: Position,
    ) -> usize {
        let (id, is_watched) = (entry.pod, queueing.watch == Some(entry.pod));
        // It may have been placed with its gang.
        let Some(pod) = pending(placer, id, entry.sequence) else { return 1 };
        let is_ahead =
            |pod: &PodId| placer.get_pod(*pod).is_some_and(Pod::is_pending) && placer.sequence(*pod) < entry.sequence;
        let may_follow = |before: &mut PodId, it: &Entry<T>| {
            let before = std::mem::replace(before, it.pod);
            (it.after.is_none_or(|after| after == before) && queueing.watch != Some(it.pod)).then_some(it.pod)
        };
        let wait = if let Some(earlier) = entry.after.filter(is_ahead) {
            self.followers.entry(earlier).or_default().push(id);
            Wait::Skipped(Skip::Predecessor)
        } else if let Some(skip) = placer.skip(pod) {
            self.restless.extend((skip == Skip::PreEnqueue).then_some(id));
            Wait::Skipped(skip)
        } else if let Some(gang) = pod.gang() {
            self.attempt_gang(placer, queueing, round, &gang);
            if !placer.pod(id).is_pending() {
                return 1;
            }
            Wait::InGang
        } else if let Some(group) = (!is_watched).then(|| self.unschedulable.join(placer, id, position.1)).flatten() {
            Wait::InGroup(group)
        } else if !is_watched && let count @ 1.. = placer.place_batch(id, rest.iter().scan(id, may_follow)) {
            round.attempts += count;
            return count;
        } else if attempt(placer, queueing, round, entry) {
            return 1;
        } else {
            self.follow(placer, position);
            // A nominated pod may lose its nomination at any turn, and a watched one is explained at each. An error
            // may end when a node fills up.
            let is_restless = is_watched || placer.ask(id, |cycle| cycle.filter_error(None).is_some());
            let pod = Some(placer.pod(id).clone()).filter(|pod| pod.status.nominated_node.is_none() && !is_restless);
            let group = pod.and_then(|pod| self.unschedulable.add(placer, &pod, id, position.1, self.preempts));
            self.restless.extend(group.is_none().then_some(id));
            group.map_or(Wait::ForAnyChange, Wait::InGroup)
        };
        self.highest_priority =
            position.0.0.max(if self.waiting.is_empty() { i32::MIN } else { self.highest_priority });
        self.waiting.insert(id, Waiting { entry, position, wait });
        0
    }

    /// Only a gang scheduler's own members wait for a StatefulSet's order.
    #[inline]
    fn join_gang(&mut self, pod: &Pod, entry: &mut Entry<T>) {
        if let Some(membership) = &pod.rules().gang {
            entry.after = entry.after.filter(|_| membership.pod_group.is_some());
            self.gangs.join(Key::new(pod.namespace(), &membership.gang), *entry);
        }
    }

    #[cold]
    fn attempt_gang(&mut self, placer: &mut Placer, queueing: &Queueing, round: &mut Round<T>, gang: &Key) {
        let Some(mut members) = self.gangs.take_turn(gang, |it| is_pending(placer, it.pod, it.sequence)) else {
            return;
        };
        let (all, is_behind) =
            (members.len(), |it: &Entry<T>| it.after.and_then(|id| placer.get_pod(id)).is_some_and(Pod::is_pending));
        members.retain(|it| placer.skip(placer.pod(it.pod)).is_none() && !is_behind(it));
        members.sort_by_key(|it| it.pod);
        members.dedup_by_key(|it| it.pod);
        let ids = Vec::from_iter(members.iter().map(|it| it.pod));
        let watched = queueing.watch.filter(|id| ids.contains(id));
        let explanation = watched.map(|id| placer.explain(&placer.pod(id).clone()));
        round.attempts += 1;
        // What was rolled back must wake nobody.
        let Some(evictions) = placer.place_gang(gang, &ids, queueing.preempt) else {
            return self.pass_over_journal(placer);
        };
        if let Some((id, explanation)) = watched.zip(explanation) {
            let victims = evictions.iter().filter(|it| it.by == id).map(|it| it.pod.clone()).collect();
            round.explanation = Some(Explanation { chosen: placer.pod(id).node.clone(), victims, ..explanation });
        }
        let by = |id| members[ids.partition_point(|held| *held < id)];
        let victim = |it: Eviction| Victim { pod: it.pod, id: it.id, sequence: it.sequence, by: by(it.by) };
        round.victims.extend(evictions.into_iter().map(victim));
        for id in ids.iter().filter(|id| !placer.pod(**id).is_pending()) {
            let waiting = self.take(*id);
            self.gangs.placed.extend(waiting.map(|it| (it.position.1, it.entry)));
        }
        if ids.iter().filter(|id| !placer.pod(**id).is_pending()).count() == all {
            self.gangs.forget_latest();
        }
    }

    /// Gives a turn to one member of each gang that sleeps.
    fn wake_gangs(&mut self, placer: &Placer, due: &mut Vec<PodId>) {
        let waits = |it: &Entry<T>| self.waiting.get(&it.pod).is_some_and(|it| it.wait == Wait::InGang);
        self.gangs.wake(|it| is_pending(placer, it.pod, it.sequence), waits, |it| due.push(it.pod));
    }

    fn take(&mut self, pod: PodId) -> Option<Waiting<T>> {
        let waiting = self.waiting.remove(&pod)?;
        match waiting.wait {
            Wait::Active => drop(self.active.remove(&(waiting.position, pod))),
            Wait::InGroup(group) => self.unschedulable.remove(group, waiting.position.1),
            Wait::ForAnyChange | Wait::InGang | Wait::Skipped(_) => {}
        }
        Some(waiting)
    }

    /// Gives a pod another turn, or forgets it if it is no longer pending.
    fn activate(&mut self, placer: &Placer, pod: PodId) {
        if let Some(Waiting { entry, position, .. }) =
            self.take(pod).filter(|it| is_pending(placer, pod, it.entry.sequence))
        {
            let position = (Reverse(placer.pod(pod).priority()), position.1);
            self.active.insert((position, pod));
            self.waiting.insert(pod, Waiting { entry, position, wait: Wait::Active });
        }
    }

    fn activate_all(&mut self, placer: &Placer) {
        Vec::from_iter(self.waiting.keys().copied()).into_iter().for_each(|pod| self.activate(placer, pod));
        self.wake_gangs(placer, &mut Vec::new());
        (self.unschedulable, self.restless, self.followers) = Default::default();
    }

    /// Reads the journal. `at` is how far the pass has come.
    #[inline]
    fn follow(&mut self, placer: &mut Placer, at: Position) {
        let changes = placer.journal().read(&mut self.cursor);
        let reads_more = std::mem::replace(&mut self.label_keys_read, placer.label_keys_read()) != self.label_keys_read;
        if self.waiting.is_empty() {
            return self.unschedulable.forget_nodes();
        }
        let Some(changes) = changes.filter(|changes| !changes.iter().any(Change::reconfigures)) else {
            return self.activate_all(placer);
        };
        let (mut due, mut freed) = (if reads_more { self.unschedulable.mixed() } else { Vec::new() }, Vec::new());
        let mut latest = None;
        for change in changes {
            self.unschedulable.follow(change, &mut latest, at, &mut freed);
            if let Change::Pending(pod) | Change::Moved(Move { pod, .. }) = change {
                due.extend(self.waiting.contains_key(pod).then_some(*pod));
                if !self.followers.is_empty() {
                    due.extend(self.followers.remove(pod).into_iter().flatten());
                }
            }
        }
        if !changes.is_empty() {
            due.append(&mut self.restless);
            self.wake_gangs(placer, &mut due);
        }
        due.into_iter().for_each(|pod| self.activate(placer, pod));
        if !freed.is_empty() {
            self.unschedulable.offer(placer, freed, at);
        }
    }
}

#[inline]
fn is_pending(placer: &Placer, pod: PodId, sequence: u64) -> bool {
    pending(placer, pod, sequence).is_some()
}

/// One like it, if it is pending.
#[inline(always)]
fn pending(placer: &Placer, pod: PodId, sequence: u64) -> Option<&Pod> {
    placer.get_glance(pod).filter(|it| it.sequence == sequence && it.is_pending()).map(|it| it.like)
}
