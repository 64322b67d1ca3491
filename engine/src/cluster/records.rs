//! Pods under dense ids, where a replica is a number until something singles it out.
//!
//! A run of new replicas is kept as one pod and a column of nodes. Placing them, counting them and printing them need
//! no more than a [`Glance`]. Whoever wants a [`Record`] of one gets them spelt out for its whole chunk.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use triomphe::Arc;

use super::shared::Chunks;
use super::{NodeId, PodId};
use crate::model::{Pod, PodName, PodStatus, PodTemplate, Text, unshared, unshared_slice};

/// As many as fill a block of 12 KiB behind their count of references. Allocators have few sizes of block.
const CHUNK: usize = ((12 << 10) - size_of::<usize>()) / size_of::<Option<Record>>();
const _: () = assert!(CHUNK <= u8::MAX as usize);

#[derive(Clone)]
pub struct Record {
    pub pod: Pod,
    pub sequence: u64,
    /// The slot that it occupies, or `NodeId::NONE`.
    pub node: NodeId,
    pub(super) cohort: u32,
    pub(super) position: u32,
}

/// It clones in constant time. The id freed last is reused first, so undoing changes in reverse restores every id.
#[derive(Clone, Default)]
pub struct Records {
    chunks: Chunks<Chunk>,
    free: Arc<Vec<u32>>,
    end: u32,
    /// By id, the names of the nodes that runs are on.
    node_names: Arc<Vec<Option<Text>>>,
}

#[derive(Clone)]
enum Chunk {
    Spelt(Arc<[Option<Record>]>),
    Runs(Arc<Runs>),
    Patched(Arc<Patched>),
}

/// A chunk that is shared, but for one slot. Many a clone of a cluster changes a single pod, and copying a chunk counts
/// the references of all its pods.
#[derive(Clone)]
struct Patched {
    others: Arc<[Option<Record>]>,
    slot: usize,
    record: Option<Record>,
}

impl Patched {
    #[inline]
    fn get(&self, slot: usize) -> Option<&Record> {
        if slot == self.slot { self.record.as_ref() } else { self.others[slot].as_ref() }
    }
}

impl Chunk {
    /// Makes it one in which the slot can be written.
    #[inline(never)]
    fn open(&mut self, slot: usize, node_names: &[Option<Text>]) {
        *self = match self {
            Self::Spelt(all) => {
                Self::Patched(Arc::new(Patched { others: all.clone(), slot, record: all[slot].clone() }))
            }
            Self::Runs(runs) => Self::Spelt(runs.spelt(node_names).clone()),
            Self::Patched(it) if it.slot == slot => return,
            Self::Patched(it) => {
                let Patched { others, slot, record } = unshared(it);
                unshared_slice(others)[*slot] = record.take();
                Self::Spelt(others.clone())
            }
        };
    }
}

#[derive(Clone)]
struct Runs {
    runs: Vec<Run>,
    len: u8,
    run_of: [u8; CHUNK],
    nodes: [NodeId; CHUNK],
    spelt: OnceLock<Arc<[Option<Record>]>>,
}

/// Replicas whose names, ids, sequence numbers and positions in their cohort all count up, or one pod among such runs.
#[derive(Clone)]
struct Run {
    /// The first as it was made, with only the stem of its name, or the single pod as it is.
    first: Record,
    number: u32,
    start: u8,
    is_single: bool,
}

impl Record {
    #[inline(always)]
    fn glance(&self) -> Glance<'_> {
        Glance { sequence: self.sequence, node: self.node, ..Glance::of(&self.pod) }
    }
}

/// A pod that may not be spelt out.
#[derive(Clone, Copy)]
pub struct Glance<'a> {
    /// The pod, or for a numbered replica one that lacks its number and its node.
    pub like: &'a Pod,
    pub sequence: u64,
    pub(super) node: NodeId,
    number: Option<u32>,
    node_names: &'a [Option<Text>],
}

impl<'a> Glance<'a> {
    /// Of a pod that is in no cluster.
    pub fn of(pod: &'a Pod) -> Self {
        Self { like: pod, sequence: 0, node: NodeId::NONE, number: None, node_names: &[] }
    }

    #[inline]
    pub fn template(self) -> &'a std::sync::Arc<PodTemplate> {
        &self.like.template
    }

    #[inline]
    pub fn status(self) -> &'a PodStatus {
        &self.like.status
    }

    #[inline]
    pub fn is_numbered(self) -> bool {
        self.number.is_some()
    }

    #[inline]
    pub fn is_bound(self) -> bool {
        self.node != NodeId::NONE || self.like.node.is_some()
    }

    #[inline]
    pub fn is_pending(self) -> bool {
        self.node == NodeId::NONE && self.like.is_pending()
    }

    #[inline]
    pub fn node_name(self) -> Option<&'a Text> {
        self.like.node.as_ref().or_else(|| self.node_names.get(self.node.index())?.as_ref())
    }

    #[inline]
    pub fn name(self) -> Cow<'a, str> {
        let numbered = |number| {
            let mut name = String::with_capacity(self.like.name.len() + 11);
            push_numbered(&mut name, &self.like.name, number);
            name.into()
        };
        self.number.map_or(Cow::Borrowed(&self.like.name), numbered)
    }

    pub fn to_pod(self) -> Pod {
        let mut pod = self.like.clone();
        if let Some(number) = self.number {
            (pod.name, pod.node) = (numbered(&pod.name, number), self.node_name().cloned());
        }
        pod
    }
}

/// The replicas that follow one in its run, for as long as they are on no node. They are like it without being read.
#[derive(Default)]
pub struct RestOfRun {
    ids: Range<u32>,
    /// That of the one before them.
    sequence: u64,
}

impl RestOfRun {
    /// The pod's sequence number, if it is the next of them.
    #[inline(always)]
    pub fn take(&mut self, id: PodId) -> Option<u64> {
        (id.0 == self.ids.start).then(|| self.ids.next())??;
        self.sequence += 1;
        Some(self.sequence)
    }
}

pub(super) fn numbered(stem: &PodName, number: u32) -> PodName {
    let mut name = PodName::default();
    push_numbered(&mut name, stem, number);
    name
}

#[inline]
fn push_numbered(name: &mut impl for<'a> Extend<&'a str>, stem: &str, number: u32) {
    name.extend([stem, "-", itoa::Buffer::new().format(number)]);
}

impl Runs {
    #[inline(always)]
    fn run(&self, slot: usize) -> Option<&Run> {
        (slot < self.len.into()).then(|| &self.runs[usize::from(self.run_of[slot])])
    }

    /// Whether it may be changed, which it may not once it has been spelt out.
    #[inline(always)]
    fn is_open(&self) -> bool {
        self.spelt.get().is_none()
    }

    fn push(&mut self, first: Record, number: Option<u32>, count: usize) {
        self.run_of[self.len.into()..][..count].fill(self.runs.len() as u8);
        self.runs.push(Run { first, number: number.unwrap_or(0), start: self.len, is_single: number.is_none() });
        self.len += count as u8;
        if usize::from(self.len) == CHUNK {
            self.runs.shrink_to_fit();
        }
    }

    #[inline(always)]
    fn glance<'a>(&'a self, slot: usize, node_names: &'a [Option<Text>]) -> Option<(Glance<'a>, &'a Record)> {
        let Run { first, number, start, is_single } = self.run(slot)?;
        if *is_single {
            return Some((first.glance(), first));
        }
        let (offset, node) = (slot as u32 - u32::from(*start), self.nodes[slot]);
        let sequence = first.sequence + u64::from(offset);
        Some((Glance { like: &first.pod, sequence, node, number: Some(number + offset), node_names }, first))
    }

    #[inline(never)]
    fn spelt(&self, node_names: &[Option<Text>]) -> &Arc<[Option<Record>]> {
        let record = |slot| {
            let (it, first) = self.glance(slot, node_names)?;
            let (sequence, position) = (it.sequence, first.position + (it.sequence - first.sequence) as u32);
            Some(Record { pod: it.to_pod(), sequence, node: it.node, cohort: first.cohort, position })
        };
        self.spelt.get_or_init(|| (0..CHUNK).map(record).collect())
    }
}

impl Records {
    pub fn len(&self) -> usize {
        self.end as usize - self.free.len()
    }

    /// One more than the highest id ever given.
    pub fn end(&self) -> u32 {
        self.end
    }

    /// The id that the next pod will get.
    #[inline]
    pub fn next_id(&self) -> PodId {
        PodId(self.free.last().copied().unwrap_or(self.end))
    }

    #[inline]
    pub fn get(&self, id: PodId) -> Option<&Record> {
        let records = match self.chunks.get(id.index() / CHUNK)? {
            Chunk::Spelt(records) => records,
            Chunk::Patched(patched) => return patched.get(id.index() % CHUNK),
            Chunk::Runs(runs) => match runs.run(id.index() % CHUNK)? {
                Run { first, is_single: true, .. } => return Some(first),
                _ => runs.spelt(&self.node_names),
            },
        };
        records[id.index() % CHUNK].as_ref()
    }

    #[inline(always)]
    pub fn glance(&self, id: PodId) -> Option<Glance<'_>> {
        match self.chunks.get(id.index() / CHUNK)? {
            Chunk::Runs(runs) => Some(runs.glance(id.index() % CHUNK, &self.node_names)?.0),
            Chunk::Spelt(records) => records[id.index() % CHUNK].as_ref().map(Record::glance),
            Chunk::Patched(patched) => patched.get(id.index() % CHUNK).map(Record::glance),
        }
    }

    #[inline]
    pub fn rest_of_run(&self, id: PodId) -> RestOfRun {
        let Chunk::Runs(it) = &self.chunks[id.index() / CHUNK] else { return RestOfRun::default() };
        let slot = id.index() % CHUNK;
        let at = usize::from(it.run_of[slot]);
        let (Run { first, start, .. }, end) = (&it.runs[at], it.runs.get(at + 1).map_or(it.len, |next| next.start));
        let count = it.nodes[slot + 1..end.into()].iter().take_while(|node| **node == NodeId::NONE).count() as u32;
        RestOfRun { ids: id.0 + 1..id.0 + 1 + count, sequence: first.sequence + (slot - usize::from(*start)) as u64 }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: PodId) -> &mut Record {
        let (chunk, slot) = (id.index() / CHUNK, id.index() % CHUNK);
        let is_single = |runs: &Runs| runs.is_open() && runs.run(slot).is_some_and(|run| run.is_single);
        if !matches!(&self.chunks[chunk], Chunk::Runs(runs) if is_single(runs)) {
            return self.slot(id).as_mut().expect("the id is in use");
        }
        let Chunk::Runs(runs) = &mut self.chunks[chunk] else { unreachable!("it has just been read") };
        let Runs { runs, run_of, .. } = unshared(runs);
        &mut runs[usize::from(run_of[slot])].first
    }

    #[inline(always)]
    pub fn insert(&mut self, record: Record) {
        let id = self.next_id();
        if id.0 < self.end {
            unshared(&mut self.free).pop();
        } else {
            if id.index().is_multiple_of(CHUNK) {
                self.grow();
            }
            self.end += 1;
            if let Some(runs) = self.open_runs(id.0) {
                return runs.push(record, None, 1);
            }
        }
        *self.slot(id) = Some(record);
    }

    #[inline(never)]
    fn grow(&mut self) {
        self.chunks.add(self.end as usize / CHUNK, Chunk::Spelt((0..CHUNK).map(|_| None).collect()));
    }

    /// The chunk of an id that is new, if it can take a run.
    #[inline(always)]
    fn open_runs(&mut self, id: u32) -> Option<&mut Runs> {
        match &mut self.chunks[id as usize / CHUNK] {
            Chunk::Runs(runs) if runs.is_open() => Some(unshared(runs)),
            _ => None,
        }
    }

    /// Adds the pending pods `first.pod.name-number` for some `numbers`, while no id is free. Their sequence numbers and
    /// positions count up from the first's.
    pub fn extend(&mut self, mut first: Record, mut numbers: Range<u32>) {
        while !numbers.is_empty() {
            let (chunk, start) = (self.end as usize / CHUNK, self.end as usize % CHUNK);
            if start == 0 {
                let (runs, nodes, spelt) = (Vec::new(), [NodeId::NONE; CHUNK], OnceLock::new());
                self.chunks.add(chunk, Chunk::Runs(Arc::new(Runs { runs, len: 0, run_of: [0; CHUNK], nodes, spelt })));
            }
            let count = match self.open_runs(self.end) {
                Some(runs) => {
                    let count = numbers.len().min(CHUNK - start);
                    runs.push(first.clone(), Some(numbers.start), count);
                    self.end += count as u32;
                    count as u32
                }
                None => {
                    let mut record = first.clone();
                    record.pod.name = numbered(&first.pod.name, numbers.start);
                    self.insert(record);
                    1
                }
            };
            (numbers.start, first.position) = (numbers.start + count, first.position + count);
            first.sequence += u64::from(count);
        }
    }

    /// Puts the first of some pending pods on its node, and with it those that follow it in its run. Returns how many
    /// they are, and the record whose template and cohort they have, with the position of the first.
    #[inline(always)]
    pub fn bind<'a>(
        &mut self,
        bindings: &[(PodId, NodeId)],
        name_of: impl Fn(NodeId) -> &'a Text,
    ) -> (usize, &Record, u32) {
        let ((id, node), Self { chunks, node_names, .. }) = (bindings[0], &mut *self);
        let (chunk, slot) = (id.index() / CHUNK, id.index() % CHUNK);
        let is_in_run = |runs: &Runs| runs.is_open() && runs.run(slot).is_some_and(|run| !run.is_single);
        if !matches!(&chunks[chunk], Chunk::Runs(runs) if is_in_run(runs)) {
            let record = self.get_mut(id);
            (record.pod.node, record.node) = (Some(name_of(node).clone()), node);
            return (1, record, record.position);
        }
        let Chunk::Runs(runs) = &mut chunks[chunk] else { unreachable!("it has just been read") };
        let Runs { runs, len, run_of, nodes, .. } = unshared(runs);
        let at = usize::from(run_of[slot]);
        let (end, mut count) = (runs.get(at + 1).map_or(*len, |next| next.start), 0);
        for (held, (own, node)) in nodes[slot..end.into()].iter_mut().zip(bindings) {
            if own.index() != id.index() + count {
                break;
            }
            (*held, count) = (*node, count + 1);
            if !matches!(node_names.get(node.index()), Some(Some(known)) if Text::ptr_eq(known, name_of(*node))) {
                let names = unshared(node_names);
                names.resize(names.len().max(node.index() + 1), None);
                names[node.index()] = Some(name_of(*node).clone());
            }
        }
        let Chunk::Runs(runs) = &self.chunks[chunk] else { unreachable!("it has just been written") };
        let Run { first, start, .. } = &runs.runs[at];
        (count, first, first.position + slot as u32 - u32::from(*start))
    }

    pub fn remove(&mut self, id: PodId) -> Record {
        unshared(&mut self.free).push(id.0);
        self.slot(id).take().expect("the id is in use")
    }

    #[inline(always)]
    fn slot(&mut self, id: PodId) -> &mut Option<Record> {
        let (chunk, slot) = (&mut self.chunks[id.index() / CHUNK], id.index() % CHUNK);
        if !matches!(chunk, Chunk::Spelt(records) if records.is_unique()) {
            chunk.open(slot, &self.node_names);
        }
        match chunk {
            Chunk::Spelt(records) => &mut unshared_slice(records)[slot],
            Chunk::Patched(patched) => &mut unshared(patched).record,
            Chunk::Runs(_) => unreachable!("it has been spelt out"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(sequence: u64, position: u32) -> Record {
        Record { pod: Pod::new("web", Default::default()), sequence, node: NodeId::NONE, cohort: 3, position }
    }

    fn assert_counts_up(records: &Records, bound: &[u32]) {
        for id in 0..300 {
            let (glance, node) = (records.glance(PodId(id)).unwrap(), bound.contains(&id).then_some("n1"));
            let (name, sequence) = (format!("web-{}", id + 5), u64::from(id) + 10);
            assert_eq!(
                (&*glance.name(), glance.node_name().map(Text::as_str), glance.sequence),
                (&*name, node, sequence)
            );
            assert_eq!((glance.is_pending(), glance.is_bound()), (node.is_none(), node.is_some()));
            let record = records.get(PodId(id)).unwrap();
            assert_eq!((&record.pod, record.sequence, record.position), (&glance.to_pod(), sequence, id));
        }
        assert!(records.glance(PodId(300)).is_none() && records.get(PodId(300)).is_none());
    }

    #[test]
    fn a_replica_reads_the_same_before_and_after_it_is_spelt_out() {
        let (mut records, name) = (Records::default(), Text::from("n1"));
        records.extend(first(10, 0), 5..205);
        assert_eq!(records.bind(&[(PodId(129), NodeId(1))], |_| &name).2, 129);
        records.get(PodId(130));
        records.extend(first(210, 200), 205..305);
        let before = records.clone();
        [0, 131, 299].into_iter().for_each(|id| assert_eq!(records.bind(&[(PodId(id), NodeId(1))], |_| &name).2, id));
        assert_counts_up(&records, &[0, 129, 131, 299]);
        assert_counts_up(&before, &[129]);
        assert_eq!((records.remove(PodId(0)).pod.node, records.next_id()), (Some(name), PodId(0)));
    }

    #[test]
    fn each_write_to_a_shared_chunk_is_seen_by_the_writer_alone() {
        let (mut records, mut sequences, mut clones) = (Records::default(), [0; 3], Vec::new());
        (0..3).for_each(|position| records.insert(first(0, position)));
        for (sequence, id) in (1..).zip([0, 0, 1, 2, 2, 1, 0]) {
            clones.push((records.clone(), sequences));
            (records.get_mut(PodId(id)).sequence, sequences[id as usize]) = (sequence, sequence);
        }
        for (records, sequences) in clones.into_iter().chain([(records, sequences)]) {
            assert_eq!([0, 1, 2].map(|id| records.get(PodId(id)).unwrap().sequence), sequences);
            assert_eq!([0, 1, 2].map(|id| records.glance(PodId(id)).unwrap().sequence), sequences);
        }
    }

    #[test]
    fn replicas_are_bound_together_up_to_a_gap_or_the_end_of_their_run() {
        let (mut records, name) = (Records::default(), Text::from("n1"));
        records.extend(first(10, 0), 5..15);
        records.extend(first(20, 10), 15..305);
        let end = CHUNK as u32;
        for (ids, count) in
            [(&[2, 3, 5][..], 2), (&[8, 9, 10], 2), (&[end - 2, end - 1, end], 2), (&[200, 201, 202], 3)]
        {
            let (bound, _, position) =
                records.bind(&Vec::from_iter(ids.iter().map(|id| (PodId(*id), NodeId(1)))), |_| &name);
            assert_eq!((bound, position), (count, ids[0]));
        }
        assert_counts_up(&records, &[2, 3, 8, 9, end - 2, end - 1, 200, 201, 202]);
    }

    #[test]
    fn the_rest_of_a_run_ends_at_a_bound_replica_another_run_or_a_gap() {
        let (mut records, name) = (Records::default(), Text::from("n1"));
        records.extend(first(10, 0), 5..15);
        records.extend(first(20, 10), 15..305);
        records.bind(&[(PodId(4), NodeId(1))], |_| &name);
        for (id, end) in [(1, 4), (5, 10), (9, 10), (12, CHUNK as u32), (297, 300)] {
            let mut rest = records.rest_of_run(PodId(id));
            assert_eq!(rest.take(PodId(id + 2)), None);
            let sequences = (id + 1..).map_while(|id| rest.take(PodId(id)));
            assert!(sequences.eq((id + 1..end).map(|id| u64::from(id) + 10)), "{id}");
        }
    }

    #[test]
    fn a_single_pod_among_replicas_leaves_them_numbers() {
        let (mut records, name) = (Records::default(), Text::from("n1"));
        records.extend(first(10, 0), 5..15);
        records.insert(Record { pod: Pod::new("web-15", Default::default()), ..first(20, 10) });
        records.extend(first(21, 11), 16..305);
        let before = records.clone();
        assert_eq!(records.bind(&[(PodId(10), NodeId(1))], |_| &name).2, 10);
        assert_eq!(records.get(PodId(10)).unwrap().node, NodeId(1));
        assert!(matches!(&records.chunks[0], Chunk::Runs(runs) if runs.is_open()));
        assert_counts_up(&records, &[10]);
        assert_counts_up(&before, &[]);
    }
}
