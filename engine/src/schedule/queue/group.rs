//! Unschedulable pods that the filters can tell apart only by the cpu and memory that they ask for.

use smallvec::SmallVec;

use crate::cluster::{NodeId, PodId};
use crate::model::{Pod, Text};
use crate::rules::Events;

/// Cpu and memory. What is not asked for is the lowest number, which any room holds.
pub type Size = [i64; 2];

const NOBODY: Size = [i64::MAX; 2];

pub fn holds(room: Size, size: Size) -> bool {
    size[0] <= room[0] && size[1] <= room[1]
}

/// Where a group's pods might fit now, although they did not when they were tried.
#[derive(Clone)]
pub enum Openings {
    Nodes(SmallVec<[NodeId; 4]>),
    Anywhere,
}

#[derive(Clone)]
pub struct Group {
    /// One of its pods, which may have left since.
    pub example: Pod,
    pub key: u64,
    /// What each of its pods needs besides cpu and memory.
    pub needs: Vec<(Text, i64)>,
    /// The priority below which it may preempt, if it may.
    pub preempts_below: Option<i32>,
    pub events: Events,
    /// Whether the selectors of its events are in the index. They need not be while it is open anywhere.
    pub is_listening: bool,
    /// Some of its pods differ in labels that nothing read when they came.
    pub is_mixed: bool,
    pub openings: Openings,
    /// It was woken when the pass had gone by some of its pods.
    pub awaits_next_pass: bool,
    /// The ticket under which it is on the agenda of this pass.
    pub listed_at: Option<u64>,
    /// Sizes that have failed since it was last woken. No larger one is worth trying.
    pub failures: SmallVec<[Size; 2]>,
    pub members: Members,
}

impl Group {
    pub fn note_failure(&mut self, size: Size) {
        const MOST: usize = 32;
        self.failures.retain(|failed| !holds(*failed, size));
        if self.failures.len() == MOST {
            self.failures.remove(0);
        }
        self.failures.push(size);
    }

    /// `rooms` has what the open nodes could give, or is `None` if any node may.
    pub fn is_worth_trying(&self, rooms: Option<&[Size]>, size: Size) -> bool {
        rooms.is_none_or(|rooms| rooms.iter().any(|room| holds(*room, size)))
            && !self.failures.iter().any(|failed| holds(size, *failed))
    }
}

/// Pods in order of ticket, under a tree whose every branch knows the least that a pod below it asks for. A search
/// leaves a branch as soon as even that is too much.
#[derive(Clone, Default)]
pub struct Members {
    pods: Vec<(u64, PodId)>,
    /// The root is at 1 and the leaves are the second half.
    least: Vec<Size>,
    count: usize,
}

impl Members {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn least(&self) -> Size {
        self.least.get(1).copied().unwrap_or(NOBODY)
    }

    pub fn last_ticket(&self) -> Option<u64> {
        self.pods.last().map(|(ticket, _)| *ticket)
    }

    /// The ticket must be the highest yet.
    pub fn push(&mut self, ticket: u64, pod: PodId, size: Size) {
        if self.pods.len() == self.least.len() / 2 {
            self.regrow();
        }
        self.pods.push((ticket, pod));
        self.count += 1;
        self.set(self.pods.len() - 1, size);
    }

    pub fn remove(&mut self, ticket: u64) {
        self.count -= 1;
        self.set(self.pods.partition_point(|(held, _)| *held < ticket), NOBODY);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, PodId, Size)> {
        let leaves = self.pods.iter().zip(&self.least[self.least.len() / 2..]).filter(|(_, size)| **size != NOBODY);
        leaves.map(|((ticket, pod), size)| (*ticket, *pod, *size))
    }

    /// The first pod from a ticket on whose size will do. If one size will, a smaller one must.
    pub fn first(&self, from: u64, will_do: impl Fn(Size) -> bool) -> Option<(u64, PodId, Size)> {
        let (leaves, start) = (self.least.len() / 2, self.pods.partition_point(|(held, _)| *held < from));
        let mut at = (start < self.pods.len()).then_some(leaves + start)?;
        loop {
            if self.least[at] == NOBODY || !will_do(self.least[at]) {
                // On to the next branch to the right, as high up as it starts here.
                at = (at + 1) >> (at + 1).trailing_zeros();
                (at > 1).then_some(())?;
            } else if at < leaves {
                at *= 2;
            } else {
                let (ticket, pod) = self.pods[at - leaves];
                return Some((ticket, pod, self.least[at]));
            }
        }
    }

    fn set(&mut self, index: usize, size: Size) {
        let mut at = self.least.len() / 2 + index;
        self.least[at] = size;
        while at > 1 {
            at /= 2;
            let [left, right] = [self.least[2 * at], self.least[2 * at + 1]];
            let least = [left[0].min(right[0]), left[1].min(right[1])];
            if std::mem::replace(&mut self.least[at], least) == least {
                break;
            }
        }
    }

    /// Drops the pods that have gone, and leaves room for as many again.
    fn regrow(&mut self) {
        let least = vec![NOBODY; 2 * (2 * self.count).next_power_of_two()];
        let old = std::mem::replace(self, Self { least, ..Self::default() });
        old.iter().for_each(|(ticket, pod, size)| self.push(ticket, pod, size));
    }
}
