//! Putting pods on nodes, and taking them off.

use std::sync::Arc;

use super::{Choices, CompiledPod, Error, LiveCluster, NodeId, Result, check_name};
use crate::cluster::{self, PodId};
use crate::model::Pod;
use crate::rules::Reservation;

impl LiveCluster {
    /// Binds a replica called `name` to the best node, in place of any waiting pod of that name. It never preempts.
    pub fn place(&mut self, pod: &CompiledPod, name: &str, choices: &Choices) -> Result<Option<NodeId>> {
        let offered = self.offered(choices)?;
        self.place_among(pod, name, offered.as_deref(), choices.extra_scores)
    }

    /// The same for each name in turn. If the call fails, none is placed.
    pub fn place_replicas(
        &mut self,
        pod: &CompiledPod,
        names: &[&str],
        choices: &Choices,
    ) -> Result<Vec<Option<NodeId>>> {
        let (_, offered) = (self.own(pod)?, self.offered(choices)?);
        self.atomically(|live| {
            names.iter().map(|name| live.place_among(pod, name, offered.as_deref(), choices.extra_scores)).collect()
        })
    }

    fn place_among(
        &mut self,
        pod: &CompiledPod,
        name: &str,
        offered: Option<&[cluster::NodeId]>,
        extra: Option<&[i32]>,
    ) -> Result<Option<NodeId>> {
        let replica = self.replica(pod, name)?;
        let node = self.placer.choose_among(&replica, offered, extra);
        self.placer.check_policy()?;
        node.map(|node| self.assume(pod, replica, node).map(|()| self.public(node))).transpose()
    }

    /// Binds a replica to a node of the caller's choosing, whether it fits there or not.
    pub fn bind(&mut self, pod: &CompiledPod, name: &str, node: NodeId) -> Result<()> {
        let (replica, node) = (self.replica(pod, name)?, self.private(node)?);
        self.assume(pod, replica, node)
    }

    pub(super) fn replica(&self, compiled: &CompiledPod, name: &str) -> Result<Pod> {
        let mut pod = self.own(compiled)?.clone();
        check_name(name)?;
        if pod.name != name {
            pod.name = name.into();
            pod.status.nominate(None);
        }
        match self.placer.find_pod(pod.namespace(), name) {
            Some(id) if self.placer.pod(id).node.is_some() => Err(Error::AlreadyBound(pod.key().to_string())),
            Some(id) => {
                pod.status.nominate(self.placer.pod(id).status.nominated_node.clone());
                Ok(pod)
            }
            None => Ok(pod),
        }
    }

    pub(super) fn assume(&mut self, compiled: &CompiledPod, mut pod: Pod, node: cluster::NodeId) -> Result<()> {
        self.placer.pick_gpu(&mut pod, node);
        let reservations = self.placer.reservations(&pod, node);
        (pod.node, pod.status.assumed) = (Some(self.placer.node(node).name.clone()), true);
        pod.status.nominate(None);
        let uid = if pod.name == compiled.pod.name { compiled.uid } else { 0 };
        let id = self.placer.put_pod(pod)?;
        self.pod_uids.note(id.index(), self.placer.sequence(id), uid);
        reservations.iter().for_each(|reservation| reservation.apply(&mut self.placer));
        if !reservations.is_empty() {
            Arc::make_mut(&mut self.reservations).insert(id, reservations);
        }
        Ok(())
    }

    /// The claims that binding the pod `NAMESPACE/NAME` settled, which the caller must settle with the API server too.
    /// Each has the volume that it took, or none if one is to be provisioned for the pod's node.
    pub fn reservations(&self, key: &str) -> Result<Vec<(&str, Option<&str>)>> {
        let held = self.reservations.get(&self.stored(key)?).into_iter().flatten();
        Ok(held.filter(|it| !it.is_of_devices).map(|it| (it.claim.as_str(), it.taken.as_deref())).collect())
    }

    /// The devices that the claims of the pod `NAMESPACE/NAME` hold, each as `[claim, request, driver, pool, device]`.
    /// A caller who has bound the pod must write them to the claims' status.
    pub fn devices(&self, key: &str) -> Result<Vec<[&str; 5]>> {
        let (pod, mut devices) = (self.placer.pod(self.stored(key)?), Vec::new());
        for claim in self.placer.claim_entries(pod).filter_map(|entry| self.placer.claim_of(pod, entry)) {
            let named = claim.devices().iter().map(|it| [&claim.name, &it.request, &it.driver, &it.pool, &it.device]);
            devices.extend(named.map(|names| names.map(|name| name.as_str())));
        }
        Ok(devices)
    }

    /// Takes the pod `NAMESPACE/NAME` off its node, and frees the volumes and devices that binding it reserved.
    pub fn unbind(&mut self, key: &str) -> Result<()> {
        let id = self.stored(key)?;
        if self.placer.pod(id).node.is_none() {
            return Err(Error::NotBound(key.to_owned()));
        }
        self.undo_reservations(id);
        self.placer.update_pod(id, |pod| (pod.node, pod.status.assumed) = (None, false));
        Ok(())
    }

    pub(super) fn keep_reservations(&mut self, pod: PodId) {
        self.take_reservations(pod);
    }

    /// A claim that the watch has reported on since is left as the watch has it.
    pub(super) fn undo_reservations(&mut self, pod: PodId) {
        self.take_reservations(pod).iter().for_each(|reservation| reservation.undo(&mut self.placer));
    }

    fn take_reservations(&mut self, pod: PodId) -> Vec<Reservation> {
        let held = self.reservations.contains_key(&pod).then(|| Arc::make_mut(&mut self.reservations).remove(&pod));
        held.flatten().unwrap_or_default()
    }
}
