//! The pods of a cohort. A large one is in pages, so that a write to a clone copies only one of them.

use smallvec::SmallVec;

use super::{NodeId, PodId};
use crate::model::{Rare, Shared, unshared_slice};

/// With its count of references, a page fills a block of 8 KiB.
const PAGE: usize = if cfg!(test) { 4 } else { 1023 };

/// A pod, and the node that it occupies.
pub type Member = (PodId, NodeId);

/// In no order.
#[derive(Default)]
pub struct Members {
    full: Rare<Vec<Shared<[Member]>>>,
    /// At most a page.
    rest: SmallVec<[Member; 2]>,
}

/// It is copied to be changed, so the copy has room for one more.
impl Clone for Members {
    fn clone(&self) -> Self {
        let mut rest = SmallVec::with_capacity(self.rest.len() + 1);
        rest.extend_from_slice(&self.rest);
        Self { full: self.full.clone(), rest }
    }
}

impl Members {
    #[inline]
    pub fn len(&self) -> usize {
        self.full.len() * PAGE + self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn pages(&self) -> impl Iterator<Item = &[Member]> {
        (0..self.full.len() + 1).map(|at| self.full.get(at).map_or(&self.rest[..], |page| page))
    }

    #[inline]
    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.pages().flatten().map(|(pod, _)| *pod)
    }

    /// Returns its position.
    #[inline]
    pub(super) fn push(&mut self, member: Member) -> u32 {
        self.turn_if_full();
        self.rest.push(member);
        self.len() as u32 - 1
    }

    /// Adds the pods with these ids, which occupy no node.
    #[inline]
    pub(super) fn extend(&mut self, mut ids: std::ops::Range<u32>) {
        while !ids.is_empty() {
            self.turn_if_full();
            let end = ids.end.min(ids.start + (PAGE - self.rest.len()) as u32);
            self.rest.extend((std::mem::replace(&mut ids.start, end)..end).map(|id| (PodId(id), NodeId::NONE)));
        }
    }

    /// Writes over those from `position` on.
    #[inline(always)]
    pub(super) fn set(&mut self, mut position: usize, mut members: &[Member]) {
        while let Some(here) =
            members.split_off(..members.len().min(PAGE - position % PAGE)).filter(|it| !it.is_empty())
        {
            self.page_mut(position / PAGE)[position % PAGE..][..here.len()].copy_from_slice(here);
            position += here.len();
        }
    }

    /// Returns the pod that takes over the position.
    pub(super) fn swap_remove(&mut self, position: usize) -> Option<PodId> {
        if self.rest.is_empty() {
            self.rest.extend_from_slice(&self.full.make_mut().pop().expect("the position is taken"));
        }
        let last = self.rest.pop().filter(|_| position < self.len())?;
        self.set(position, &[last]);
        Some(last.0)
    }

    #[inline(always)]
    fn turn_if_full(&mut self) {
        if self.rest.len() == PAGE {
            self.full.make_mut().push(self.rest[..].into());
            self.rest.clear();
        }
    }

    #[inline(always)]
    fn page_mut(&mut self, at: usize) -> &mut [Member] {
        if at < self.full.len() { unshared_slice(&mut self.full.make_mut()[at]) } else { &mut self.rest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_list_wherever_its_pages_end_and_a_clone_stays_as_it_was() {
        let (mut members, mut plain, mut clones) = (Members::default(), Vec::new(), Vec::new());
        for step in 0..200_u32 {
            let (ids, position) = (10 * step..10 * step + step % 7, step as usize * 5 % plain.len().max(1));
            if step < 60 {
                members.extend(ids.clone());
                members.push((PodId(ids.end), NodeId::NONE));
                plain.extend((ids.start..=ids.end).map(|id| (PodId(id), NodeId::NONE)));
                plain[position..].iter_mut().take(6).for_each(|(_, node)| *node = NodeId(step));
                members.set(position, &plain[position..plain.len().min(position + 6)]);
            } else {
                plain.swap_remove(position);
                assert_eq!(members.swap_remove(position), plain.get(position).map(|(pod, _)| *pod));
            }
            clones.push((members.clone(), plain.clone()));
        }
        for (members, plain) in clones {
            assert!(members.len() == plain.len() && members.pages().flatten().eq(&plain));
        }
    }
}
