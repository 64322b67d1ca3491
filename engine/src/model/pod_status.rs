//! How a pod stands.

use std::num::NonZero;
use std::ops::Deref;

use super::{Lifetime, Rare, Text, Timestamp, Usual};

/// It reads as its [`StatusDetails`] too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    /// The API server has it: it came with a `uid`, or has passed admission here.
    pub exists: bool,
    pub phase: Phase,
    /// False if the Ready condition says so.
    pub ready: bool,
    /// It has a `deletionTimestamp`.
    pub terminating: bool,
    /// It is still terminating after its grace period, and no longer counts against a quota.
    pub overdue: bool,
    /// It was taken off its node to be placed afresh, so its being pending is news.
    pub repacked: bool,
    /// An embedding scheduler has bound it, and the API server has not yet said so.
    pub assumed: bool,
    pub details: Rare<StatusDetails>,
}

/// What a new replica has none of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusDetails {
    /// It is terminating because the scheduler preempted it.
    pub preempted: bool,
    /// It stands for a static pod.
    pub mirror: bool,
    /// `controller.kubernetes.io/pod-deletion-cost`.
    pub deletion_cost: i32,
    /// The most of any of its containers.
    pub restarts: u16,
    /// When it last turned Ready, if that was before the input was taken.
    pub ready_since: Option<NonZero<Timestamp>>,
    pub created: Option<NonZero<Timestamp>>,
    pub started: Option<NonZero<Timestamp>>,
    pub nominated_node: Option<Text>,
    pub lifetime: Option<Box<Lifetime>>,
}

impl StatusDetails {
    pub const NONE: Self = Self {
        preempted: false,
        mirror: false,
        deletion_cost: 0,
        restarts: 0,
        ready_since: None,
        created: None,
        started: None,
        nominated_node: None,
        lifetime: None,
    };
}

impl Usual for StatusDetails {
    const USUAL: &Self = &Self::NONE;
}

impl Deref for PodStatus {
    type Target = StatusDetails;

    #[inline]
    fn deref(&self) -> &StatusDetails {
        &self.details
    }
}

impl PodStatus {
    pub fn edit<R>(&mut self, change: impl FnOnce(&mut StatusDetails) -> R) -> R {
        self.details.edit(change)
    }

    /// Returns the node that it was nominated to.
    #[inline]
    pub fn nominate(&mut self, node: Option<Text>) -> Option<Text> {
        if self.nominated_node == node { node } else { self.edit(|it| std::mem::replace(&mut it.nominated_node, node)) }
    }

    #[inline]
    pub fn set_lifetime(&mut self, lifetime: Option<Box<Lifetime>>) {
        if self.lifetime != lifetime {
            self.edit(|it| it.lifetime = lifetime);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}
