//! Following a watch.

use super::{CompiledPod, Error, LiveCluster, NodeId, Result, unique};
use crate::admission::{Admission, Mode};
use crate::control::{resource_claims, with_allocatable};
use crate::input;
use crate::input::table::{self, TableSource};
use crate::model::*;

impl LiveCluster {
    /// Adds or replaces an object, or every item of a list, from Kubernetes JSON.
    ///
    /// A pod that was bound here stays on its node through updates that do not yet show the binding.
    pub fn put(&mut self, json: &str) -> Result<()> {
        let objects = self.read(json)?;
        self.put_all(objects)
    }

    /// Adds or replaces the nodes of a table.
    pub fn put_node_table(&mut self, source: &TableSource) -> Result<()> {
        let objects = table::nodes(source, &mut self.warnings)?;
        self.put_all(objects)
    }

    /// Adds or replaces the pods of a table. A row with `replicas` is refused, since nothing here expands it.
    pub fn put_pod_table(&mut self, source: &TableSource) -> Result<()> {
        let objects = table::pods(source, None, &mut self.warnings)?;
        if objects.iter().any(|object| matches!(object, Object::Workload(_))) {
            return Err(crate::Error::input("expected a row for each pod").in_field("replicas").into());
        }
        self.put_all(objects)
    }

    fn read(&mut self, json: &str) -> Result<Vec<Object>> {
        // The interner holds on to all that it has seen, so it starts again before that could outgrow the cluster.
        if self.interner.1 > 256 + self.placer.pod_count() / 8 {
            self.interner = Default::default();
        }
        let objects = input::json(json, &mut self.interner.0, &mut self.warnings).map_err(Error::Syntax)??;
        self.interner.1 += objects.len();
        Ok(objects)
    }

    fn put_all(&mut self, mut objects: Vec<Object>) -> Result<()> {
        match objects.len() {
            1 => self.put_one(objects.remove(0)),
            _ => self.atomically(|live| objects.into_iter().try_for_each(|object| live.put_one(object))),
        }
    }

    fn put_one(&mut self, object: Object) -> Result<()> {
        let before = (self.node_count(), self.slots());
        if before.1 >= 1 << NodeId::SLOT_BITS && matches!(object, Object::Node(_) | Object::Pod(_)) {
            return Err(
                crate::Error::limit("past the limit of 1,048,576 nodes, counting those that pods only name").into()
            );
        }
        match object {
            Object::Node(node) => {
                let node = with_allocatable(&self.placer, node);
                self.placer.put_node(node)?;
            }
            Object::Pod(pod) => self.put_pod(pod)?,
            other => self.placer.put(other)?,
        }
        if before != (self.node_count(), self.slots()) {
            self.layout = unique();
        }
        Ok(())
    }

    fn put_pod(&mut self, mut pod: Pod) -> Result<()> {
        if pod.node.is_some() && !pod.status.exists {
            // Written by hand, so it lacks what an API server fills in.
            pod.template = Admission::new().running(&self.placer, &pod.template);
            pod.status.exists = true;
        }
        resource_claims::warn(&self.placer, &pod, &mut self.warnings);
        let held = self.placer.find_pod(pod.namespace(), &pod.name);
        let assumed = held.filter(|id| self.placer.pod(*id).status.assumed);
        if let Some(id) = assumed.filter(|_| pod.node.is_none()) {
            (pod.node, pod.status.assumed) = (self.placer.pod(id).node.clone(), true);
        }
        let is_confirmed = !pod.status.assumed;
        self.placer.put_pod(pod)?;
        assumed.filter(|_| is_confirmed).into_iter().for_each(|id| self.keep_reservations(id));
        Ok(())
    }

    /// Deletes the object of the same kind, namespace and name, if there is one. A node's pods stay.
    pub fn delete(&mut self, json: &str) -> Result<()> {
        let Some((kind, key)) = input::identity(json).map_err(Error::Syntax)?? else { return Ok(()) };
        match (kind.as_str(), WorkloadKind::from_name(&kind)) {
            (_, Some(kind)) => {
                _ = self.placer.remove_workload(&WorkloadKey { namespace: key.namespace, name: key.name, kind })
            }
            ("Pod", _) => {
                self.placer.find_pod(&key.namespace, &key.name).into_iter().for_each(|id| self.remove_pod(id))
            }
            ("Node", _) => {
                if let Some(id) = self.placer.find_node(&key.name) {
                    self.placer.remove_node(id);
                    self.layout = unique();
                }
            }
            (kind, _) => self.placer.remove_of_kind(kind, &key),
        }
        Ok(())
    }

    /// Deletes the pod `NAMESPACE/NAME`, if there is one.
    pub fn delete_pod(&mut self, key: &str) -> Result<()> {
        self.find_pod(key)?.into_iter().for_each(|id| self.remove_pod(id));
        Ok(())
    }

    fn remove_pod(&mut self, id: crate::cluster::PodId) {
        self.undo_reservations(id);
        self.placer.remove_pod(id);
    }

    /// Compiles a Pod without adding it. One that has no `uid` first goes through admission, quota aside.
    pub fn compile(&mut self, json: &str) -> Result<CompiledPod> {
        match <[Object; 1]>::try_from(self.read(json)?) {
            Ok([Object::Pod(pod)]) => self.compiled(pod),
            _ => Err(crate::Error::input("expected one Pod").into()),
        }
    }

    /// Compiles the pod `NAMESPACE/NAME` that the cluster holds.
    pub fn compile_stored(&mut self, key: &str) -> Result<CompiledPod> {
        self.compiled(self.placer.pod(self.stored(key)?).clone())
    }

    pub(super) fn compiled(&mut self, mut pod: Pod) -> Result<CompiledPod> {
        if !pod.status.exists {
            let admitted = Admission::new().template(&self.placer, &pod.template, Mode::New);
            pod.template = admitted.map_err(|rejection| Error::Rejected(rejection.message(&pod.name).to_string()))?;
        }
        resource_claims::warn(&self.placer, &pod, &mut self.warnings);
        let status =
            PodStatus { exists: true, ready: true, nominated_node: pod.status.nominated_node, ..PodStatus::default() };
        Ok(CompiledPod { pod: Pod { node: None, status, ..pod }, lineage: self.lineage })
    }
}
