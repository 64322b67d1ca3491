//! One attempt to place a gang: domain by domain, each in a transaction.

use std::cmp::Reverse;
use std::sync::Arc;

use super::domains::{Domains, Level, path_around};
use super::packing;
use super::rooms::{self, Rooms};
use super::unit::{Unit, is_seated};
use crate::cluster::{NodeId, PodId};
use crate::model::{Containers, Packing, Pod, Request, Text, TopologyLevels};
use crate::rules::{self, Footprint, NodeInfo, Refusal};
use crate::schedule::cycle::Reasons;
use crate::schedule::placer::{Placer, rows_of};

/// With preemption, the domain of least harm is chosen among the first so many that would do.
const DOMAINS_COMPARED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    Preempting,
    /// It tries only the roomiest domain, keeps what fits there, and notes what stops the rest.
    Diagnosing,
}

/// A pod that was removed to make room for a member.
pub struct Eviction {
    pub pod: Pod,
    /// The id that it had, and its place in input order.
    pub id: PodId,
    pub sequence: u64,
    pub by: PodId,
}

/// Pending pods that must share a domain.
pub struct Need {
    pub pods: Vec<PodId>,
    /// For each new node, its domain if they may use that, and how many of them the other nodes there have room for.
    pub rooms: Vec<Option<(Text, usize)>>,
}

pub struct Trial<'a> {
    placer: &'a mut Placer,
    pub mode: Mode,
    pub evictions: Vec<Eviction>,
    /// What a diagnosis has found: why the first pod failed, and in which domain.
    pub stop: Option<Text>,
    pub domain: Option<Text>,
}

/// `None` for the whole cluster.
type Offered<'a> = Option<&'a [NodeId]>;

/// The commonest shape among a unit's pending members, by which room is counted.
struct Demand {
    pod: Pod,
    /// How many have it, and how many of those must be placed.
    all: usize,
    needed: usize,
}

impl<'a> Trial<'a> {
    pub fn new(placer: &'a mut Placer, mode: Mode) -> Self {
        Self { placer, mode, evictions: Vec::new(), stop: None, domain: None }
    }

    /// Seats members up to `goal`, and says whether the unit is then met. If not, nothing has changed.
    pub fn place(&mut self, unit: &Unit, offered: Offered, goal: usize) -> bool {
        let (seated, mut levels) = (unit.seated(self.placer), Level::all_of(self.placer, unit.topology.as_ref()));
        let is_met = unit.is_met(self.placer);
        let Some(demand) = self.demand(unit, seated).filter(|_| seated < goal || !is_met) else { return is_met };
        if self.mode == Mode::Diagnosing {
            return self.diagnose(unit, offered, levels.pop(), &demand);
        }
        let widest = levels.last().cloned();
        for level in levels {
            let (domains, mut best) = (self.domains(&level), None);
            let mut candidates = self.candidates(unit, offered, &domains, &demand, Some(&level) == widest.as_ref());
            // The smallest that holds them all comes first. Failing that, the roomiest needs the fewest victims.
            candidates.retain(|(_, room)| *room >= demand.needed.max(1) || self.mode == Mode::Preempting);
            candidates.sort_by_key(|(_, room)| if *room >= demand.all { Ok(*room) } else { Err(Reverse(*room)) });
            let (is_contest, mut compared) = (self.mode == Mode::Preempting && candidates.len() > 1, 0);
            for (domain, _) in candidates {
                let nodes = among(&domains, domain, offered);
                if self.mode == Mode::Preempting && self.room_after_evictions(&demand.pod, &nodes) < demand.needed {
                    continue;
                }
                let (only, before) =
                    ((level != Level::Cluster || offered.is_some()).then_some(&nodes[..]), self.begin());
                let is_met = self.fill(unit, &level, only, &demand, goal);
                if is_met && !is_contest {
                    self.placer.commit();
                    return true;
                }
                let victims = self.evictions[before..].iter().map(|it| it.pod.priority());
                let harm = (victims.clone().max(), victims.count());
                self.rollback(before);
                compared += usize::from(is_met);
                if is_met && best.as_ref().is_none_or(|(least, _)| harm < *least) {
                    best = Some((harm, nodes));
                }
                if compared == DOMAINS_COMPARED {
                    break;
                }
            }
            if let Some((_, nodes)) = best {
                let before = self.begin();
                if self.fill(unit, &level, Some(&nodes), &demand, goal) {
                    self.placer.commit();
                    return true;
                }
                self.rollback(before);
            }
        }
        is_met
    }

    /// Members beyond the minimum go where they fit, which may be a wider domain each time.
    pub fn place_the_rest(&mut self, unit: &Unit) {
        let mut seated = unit.seated(self.placer);
        while seated < unit.members.len() && self.place(unit, None, usize::MAX) && unit.seated(self.placer) > seated {
            seated = unit.seated(self.placer);
        }
    }

    fn diagnose(&mut self, unit: &Unit, offered: Offered, widest: Option<Level>, demand: &Demand) -> bool {
        let roomiest = widest.and_then(|level| {
            let domains = self.domains(&level);
            let (domain, _) = self
                .candidates(unit, offered, &domains, demand, true)
                .into_iter()
                .min_by_key(|(_, room)| Reverse(*room))?;
            Some((level, domains.all[domain].0.clone(), among(&domains, domain, offered)))
        });
        let Some((level, name, nodes)) = roomiest else {
            self.stop.get_or_insert(arcstr::literal!("no node is in a domain of the topology that it asks for"));
            return false;
        };
        if level != Level::Cluster && self.stop.is_none() {
            self.domain = Some(name);
        }
        let only = (level != Level::Cluster || offered.is_some()).then_some(&nodes[..]);
        self.fill(unit, &level, only, demand, usize::MAX)
    }

    fn begin(&mut self) -> usize {
        self.placer.begin();
        self.evictions.len()
    }

    fn rollback(&mut self, evictions: usize) {
        self.placer.rollback();
        self.evictions.truncate(evictions);
    }

    /// The same in one domain, leaving what it has done.
    fn fill(&mut self, unit: &Unit, level: &Level, offered: Offered, demand: &Demand, goal: usize) -> bool {
        // What each child must have comes before what any would like.
        let mut met = unit.met_children(self.placer);
        for child in &unit.children {
            if met < unit.min_children && !child.is_met(self.placer) {
                met += usize::from(self.place(child, offered, child.minimum));
            }
        }
        if met < unit.min_children && self.mode != Mode::Diagnosing {
            return false;
        }
        let mut seated = unit.seated(self.placer);
        for child in &unit.children {
            let own = child.seated(self.placer);
            if seated < goal && own < child.members.len() {
                self.place(child, offered, own.saturating_add(goal - seated));
                seated += child.seated(self.placer) - own;
            }
        }
        let mut waiting = unit.loose();
        waiting.retain(|id| !is_seated(self.placer, *id));
        let packed = (!waiting.is_empty()).then(|| self.packed(unit, level, offered, demand)).flatten();
        for nodes in packed.as_deref().map(Some).into_iter().chain([offered]) {
            // One member may make a place for another, through its affinity.
            while let more @ 1.. = self.seat_each(&mut waiting, nodes, goal.saturating_sub(seated), false) {
                seated += more;
            }
        }
        if self.mode == Mode::Preempting {
            self.seat_each(&mut waiting, offered, goal.saturating_sub(seated), true);
        } else if let Some(id) = waiting.first().filter(|_| self.mode == Mode::Diagnosing && self.stop.is_none()) {
            self.stop = Some(self.refusal(&self.placer.pod(*id).clone(), offered));
        }
        unit.is_met(self.placer)
    }

    /// kube-scheduler's sentence, with the nodes that are not offered counted apart.
    fn refusal(&mut self, pod: &Pod, offered: Offered) -> Text {
        let (mut cycle, mut reasons) = (self.placer.cycle(pod), Reasons::default());
        let (view, nodes) = (cycle.view, cycle.view.snapshot.node_count());
        let rows = rows_of(view, offered).filter(|rows| rows.count() < nodes && cycle.rejection().is_none());
        let Some(rows) = rows else { return cycle.refusal() };
        rows.iter().filter_map(|row| cycle.verdict(&NodeInfo::new(view, row)).err()).for_each(|it| reasons.add(it, 1));
        reasons.add(
            Refusal::unresolvable(arcstr::literal!("node(s) were outside the gang's domain")),
            nodes - rows.count(),
        );
        reasons.sentence(nodes)
    }

    /// Seats up to `most` pods, takes them off the list, and returns how many.
    fn seat_each(&mut self, waiting: &mut Vec<PodId>, offered: Offered, most: usize, preempts: bool) -> usize {
        let (mut seated, mut failed) = (0, None::<PodId>);
        waiting.retain(|id| {
            let is_hopeless = seated == most || failed.is_some_and(|other| self.placer.are_replicas(other, *id));
            let is_seated = !is_hopeless && self.seat(*id, offered, preempts);
            (seated, failed) = if is_seated { (seated + 1, None) } else { (seated, Some(*id)) };
            !is_seated
        });
        seated
    }

    fn seat(&mut self, id: PodId, offered: Offered, preempts: bool) -> bool {
        let (pod, placer) = (self.placer.pod(id).clone(), &mut *self.placer);
        let mut node = placer.choose_among(&pod, offered, None);
        if node.is_none() && preempts {
            let gang = |pod: &Pod| (pod.namespace().clone(), pod.rules().gang.as_ref().map(|it| it.gang.clone()));
            let mut cycle = placer.cycle(&pod);
            let found = cycle
                .ineligibility()
                .is_none()
                .then(|| cycle.preemption(rows_of(cycle.view, offered).as_ref()))
                .flatten();
            let Some(found) = found.filter(|it| it.victims.iter().all(|id| gang(placer.pod(*id)) != gang(&pod))) else {
                return false;
            };
            let evict = |victim| Eviction {
                sequence: placer.sequence(victim),
                pod: placer.remove_pod(victim),
                id: victim,
                by: id,
            };
            self.evictions.extend(found.victims.into_iter().map(evict));
            node = placer.choose_among(&pod, Some(&[found.node]), None);
        }
        node.map(|node| placer.assume_chosen(id, node)).is_some()
    }
}

/// Estimates, which only choose what to try.
impl Trial<'_> {
    /// `None` if every member is seated.
    fn demand(&self, unit: &Unit, seated: usize) -> Option<Demand> {
        let pending =
            Vec::from_iter(unit.members.iter().filter_map(|id| self.placer.get_pod(*id)).filter(|it| it.is_pending()));
        let same = |one: &&Pod, other: &&Pod| {
            let [a, b] = [one, other].map(|pod| pod.spec());
            Containers::ptr_eq(&a.containers, &b.containers) && a.rules == b.rules && a.volumes == b.volumes
        };
        let run = pending.chunk_by(same).max_by_key(|run| run.len())?;
        let needed = unit.minimum.saturating_sub(seated + pending.len() - run.len());
        Some(Demand { pod: run[0].clone(), all: run.len(), needed })
    }

    fn with_rooms<R>(&mut self, ask: impl FnOnce(&mut Rooms, &mut Placer) -> R) -> R {
        let mut rooms = std::mem::take(&mut self.placer.rooms);
        rooms.follow(self.placer);
        let answer = ask(&mut rooms, self.placer);
        self.placer.rooms = rooms;
        answer
    }

    fn domains(&mut self, level: &Level) -> Arc<Domains> {
        self.with_rooms(|rooms, placer| rooms.domains(placer, level))
    }

    fn counts(&mut self, pod: &Pod) -> Arc<Vec<u16>> {
        self.with_rooms(|rooms, placer| {
            let footprint = placer.footprint(pod);
            let (view, rows) = placer.eligible_rows(pod);
            rooms.counts(view.snapshot, footprint, rows, |row| view.table.id(row))
        })
    }

    /// Each domain that the unit's seated members allow, with the number of pods that it has room for.
    fn candidates(
        &mut self,
        unit: &Unit,
        offered: Offered,
        domains: &Domains,
        demand: &Demand,
        is_widest: bool,
    ) -> Vec<(usize, usize)> {
        let counts = self.counts(&demand.pod);
        let room = |node: &NodeId| usize::from(counts[node.index()]);
        let mut rooms = vec![None; domains.all.len()];
        match offered {
            None => rooms
                .iter_mut()
                .zip(&domains.all)
                .for_each(|(sum, (_, nodes))| *sum = Some(nodes.iter().map(room).sum())),
            Some(nodes) => {
                for (node, domain) in nodes.iter().filter_map(|node| Some((node, domains.of(*node)?))) {
                    *rooms[domain].get_or_insert(0) += room(node);
                }
            }
        }
        let mut homes = self.homes(unit, domains);
        // Members that have strayed already do not keep the others from joining the first.
        homes.truncate(if is_widest { 1 } else { usize::MAX });
        let open = rooms.into_iter().enumerate().filter(|(domain, _)| homes.iter().all(|home| *home == Some(*domain)));
        open.filter_map(|(domain, room)| Some((domain, room?))).collect()
    }

    /// The domains that its members run in, without repeats in a row.
    fn homes(&self, unit: &Unit, domains: &Domains) -> Vec<Option<usize>> {
        let present = unit.members.iter().filter(|id| self.placer.get_pod(**id).is_some());
        let mut homes = Vec::from_iter(present.filter_map(|id| self.placer.node_of(*id)).map(|node| domains.of(node)));
        homes.dedup();
        homes
    }

    /// How many such pods the nodes would hold, at most, if all of lower priority left.
    fn room_after_evictions(&mut self, pod: &Pod, nodes: &[NodeId]) -> usize {
        let footprint = Footprint { slots: Vec::new(), ..self.placer.footprint(pod) };
        let placer = &*self.placer;
        let room = |node: &NodeId| {
            let lower =
                placer.pods_on(*node).iter().map(|id| placer.pod(*id)).filter(|it| it.priority() < pod.priority());
            let freed = Vec::from_iter(lower.map(|it| Request::of(it.spec())));
            let freed = |name: &str| {
                if name == "pods" { freed.len() as i64 } else { freed.iter().map(|it| it.get(name)).sum() }
            };
            usize::from(rooms::count(&footprint, |name| rules::free(placer, *node, name).saturating_add(freed(name))))
        };
        nodes.iter().map(room).sum()
    }

    /// The nodes to try before the rest of the domain, if the unit asks to be packed.
    fn packed(&mut self, unit: &Unit, level: &Level, offered: Offered, demand: &Demand) -> Option<Vec<NodeId>> {
        let packing = unit.topology.as_ref().map(|it| it.packing).filter(|it| *it != Packing::Scores)?;
        let (counts, everywhere) = (self.counts(&demand.pod), self.domains(&Level::Cluster));
        let nodes = offered.unwrap_or(&everywhere.all[0].1);
        let narrower = match level {
            Level::Labels(path) => path_around(self.placer, path.last()?).1,
            _ => self.placer.all::<TopologyLevels>().next().map(|it| it.labels.clone()).unwrap_or_default(),
        };
        Some(match packing {
            Packing::SmallestGaps => packing::smallest_gaps(&counts, nodes, demand.all),
            _ => packing::fewest(self.placer, &counts, nodes, &narrower, demand.all),
        })
    }

    /// Adds what the unit, or else each of its children, needs of one domain.
    pub fn needs(&mut self, unit: &Unit, new_nodes: &[Option<NodeId>], needs: &mut Vec<Need>) {
        let level = Level::all_of(self.placer, unit.topology.as_ref()).pop().filter(|it| *it != Level::Cluster);
        let Some((level, demand)) = level.zip(self.demand(unit, 0)) else {
            return unit.children.iter().for_each(|child| self.needs(child, new_nodes, needs));
        };
        let (domains, counts) = (self.domains(&level), self.counts(&demand.pod));
        let mut open = ahash::AHashMap::from_iter(self.candidates(unit, None, &domains, &demand, true));
        for node in new_nodes.iter().flatten() {
            let room = domains.of(*node).and_then(|domain| open.get_mut(&domain));
            room.into_iter().for_each(|room| *room -= usize::from(counts[node.index()]));
        }
        let room = |node: &Option<NodeId>| {
            domains.of((*node)?).and_then(|at| Some((domains.all[at].0.clone(), *open.get(&at)?)))
        };
        let pods = unit.members.iter().copied().filter(|id| !is_seated(self.placer, *id)).collect();
        needs.push(Need { pods, rooms: new_nodes.iter().map(room).collect() });
    }

    /// The narrowest domain that holds the unit among those that it asks for, or else those of its children.
    pub fn domain_of(&mut self, unit: &Unit) -> Option<Text> {
        for level in Level::all_of(self.placer, unit.topology.as_ref()).iter().filter(|it| **it != Level::Cluster) {
            let domains = self.domains(level);
            if let [Some(domain)] = self.homes(unit, &domains)[..] {
                return Some(domains.all[domain].0.clone());
            }
        }
        let names = std::collections::BTreeSet::from_iter(unit.children.iter().filter_map(|it| self.domain_of(it)));
        (!names.is_empty()).then(|| Vec::from_iter(names).join(",").into())
    }
}

/// The nodes of a domain that are offered.
fn among(domains: &Domains, domain: usize, offered: Offered) -> Vec<NodeId> {
    match offered {
        Some(nodes) => nodes.iter().copied().filter(|node| domains.of(*node) == Some(domain)).collect(),
        None => domains.all[domain].1.clone(),
    }
}
