//! Following a watch.

use ahash::AHashSet;

use super::{CompiledPod, Error, LiveCluster, NodeId, Result, unique};
use crate::admission::{Admission, Mode};
use crate::control::{resource_claims, with_allocatable};
use crate::input;
use crate::input::table::{self, TableSource};
use crate::input::watch::{Event, Reader, Uid};
use crate::model::*;

impl LiveCluster {
    /// Adds or replaces an object, or every item of a list, from Kubernetes JSON.
    ///
    /// A pod that was bound here stays on its node through updates that do not yet show the binding. A pod or a node
    /// with a new uid takes nothing over from the one before it.
    pub fn put(&mut self, json: &str) -> Result<()> {
        let objects = self.read(json, None)?;
        self.put_all(objects)
    }

    /// Applies one line of a watch. The deletion of a pod or a node that has since been made anew changes nothing.
    pub fn watch(&mut self, line: &str) -> Result<()> {
        self.objects_interned += 1;
        match self.reader().line(line).map_err(Error::Syntax)?? {
            Event::Present(objects) => return self.put_all(objects),
            Event::Deleted(Some((kind, key, uid))) if !self.has_another(&kind, &key, uid) => self.remove(&kind, key),
            Event::Deleted(_) => {}
            Event::Ended(why) => return Err(Error::WatchEnded(why)),
        }
        Ok(())
    }

    /// Puts a whole list of one kind, such as `Pod`, and deletes the others of that kind.
    pub fn replace(&mut self, kind: &str, list: &str) -> Result<()> {
        let objects = self.read(list, Some(kind))?;
        // Nodes and pods have ids and bindings to keep. The others can all go, and come again.
        let listed = AHashSet::from_iter(objects.iter().filter_map(|(object, _)| Some(identity(object)?.1)));
        let held = match kind {
            "Node" => self.placer.nodes().map(|(_, node)| Key::global(&node.name)).collect(),
            "Pod" => self.placer.pods().map(|(_, pod)| key_of(pod)).collect(),
            _ => self.placer.keys_of_kind(kind),
        };
        self.atomically(|live| {
            held.into_iter().filter(|key| !listed.contains(key)).for_each(|key| live.remove(kind, key));
            live.put_all(objects)
        })
    }

    /// Adds or replaces the nodes of a table.
    pub fn put_node_table(&mut self, source: &TableSource) -> Result<()> {
        let objects = table::nodes(source, &mut self.warnings)?;
        self.put_all(objects.into_iter().map(|object| (object, 0)).collect())
    }

    /// Adds or replaces the pods of a table. A row with `replicas` is refused, since nothing here expands it.
    pub fn put_pod_table(&mut self, source: &TableSource) -> Result<()> {
        let objects = table::pods(source, None, &mut self.warnings)?;
        if objects.iter().any(|object| matches!(object, Object::Workload(_))) {
            return Err(crate::Error::input("expected a row for each pod").in_field("replicas").into());
        }
        self.put_all(objects.into_iter().map(|object| (object, 0)).collect())
    }

    fn reader(&mut self) -> Reader<'_> {
        // The interner holds on to all that it has seen, so it starts again before that could outgrow the cluster.
        if self.objects_interned > 256 + self.placer.pod_count() / 8 {
            (self.interner, self.objects_interned) = (None, 0);
        }
        Reader { interner: self.interner.get_or_insert_default(), warnings: &mut self.warnings }
    }

    fn read(&mut self, json: &str, kind: Option<&str>) -> Result<Vec<(Object, Uid)>> {
        let objects = self.reader().objects(json, kind).map_err(Error::Syntax)??;
        self.objects_interned += objects.len();
        Ok(objects)
    }

    fn put_all(&mut self, mut objects: Vec<(Object, Uid)>) -> Result<()> {
        match objects.len() {
            1 => self.put_one(objects.remove(0)),
            _ => self.atomically(|live| objects.into_iter().try_for_each(|object| live.put_one(object))),
        }
    }

    /// Whether the pod or node of that name is known to have some other uid.
    fn has_another(&self, kind: &str, key: &Key, uid: Uid) -> bool {
        let Self { placer, pod_uids, node_uids, .. } = self;
        let pod = || placer.find_pod(&key.namespace, &key.name);
        match kind {
            "Pod" => pod().is_some_and(|id| pod_uids.differs(id.index(), placer.sequence(id), uid)),
            "Node" => {
                placer.find_node(&key.name).is_some_and(|id| node_uids.differs(id.index(), placer.node_stamp(id), uid))
            }
            _ => false,
        }
    }

    fn put_one(&mut self, (object, uid): (Object, Uid)) -> Result<()> {
        if uid != 0
            && let Some((kind, key)) = identity(&object).filter(|(kind, key)| self.has_another(kind, key, uid))
        {
            return self.atomically(|live| {
                live.remove(kind, key);
                live.put_one((object, uid))
            });
        }
        let before = (self.node_count(), self.slots());
        if before.1 >= 1 << NodeId::SLOT_BITS && matches!(object, Object::Node(_) | Object::Pod(_)) {
            return Err(
                crate::Error::limit("past the limit of 1,048,576 nodes, counting those that pods only name").into()
            );
        }
        match object {
            Object::Node(node) => {
                let node = with_allocatable(&self.placer, node);
                let id = self.placer.put_node(node)?;
                self.node_uids.note(id.index(), self.placer.node_stamp(id), uid);
            }
            Object::Pod(pod) => self.put_pod(pod, uid)?,
            other => self.placer.put(other)?,
        }
        if before != (self.node_count(), self.slots()) {
            self.layout = unique();
        }
        Ok(())
    }

    fn put_pod(&mut self, mut pod: Pod, uid: Uid) -> Result<()> {
        resource_claims::warn(&self.placer, &pod, &mut self.warnings);
        let held = self.placer.find_pod(pod.namespace(), &pod.name);
        let assumed = held.filter(|id| self.placer.pod(*id).status.assumed);
        if let Some(id) = assumed.filter(|_| pod.node.is_none()) {
            (pod.node, pod.status.assumed) = (self.placer.pod(id).node.clone(), true);
        }
        if pod.node.is_some() && !pod.status.exists {
            // Written by hand, so it lacks what an API server fills in.
            pod.template = Admission::new().running(&self.placer, &pod.template);
            pod.status.exists = true;
        }
        let is_confirmed = !pod.status.assumed;
        let id = self.placer.put_pod(pod)?;
        self.pod_uids.note(id.index(), self.placer.sequence(id), uid);
        assumed.filter(|_| is_confirmed).into_iter().for_each(|id| self.keep_reservations(id));
        Ok(())
    }

    /// Deletes the object of the same kind, namespace and name, if there is one. A node's pods stay.
    pub fn delete(&mut self, json: &str) -> Result<()> {
        input::identity(json).map_err(Error::Syntax)??.into_iter().for_each(|(kind, key)| self.remove(&kind, key));
        Ok(())
    }

    fn remove(&mut self, kind: &str, key: Key) {
        match (kind, WorkloadKind::from_name(kind)) {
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
        match <[_; 1]>::try_from(self.read(json, None)?) {
            Ok([(Object::Pod(pod), uid)]) => self.compiled(pod, uid),
            _ => Err(crate::Error::input("expected one Pod").into()),
        }
    }

    /// Compiles the pod `NAMESPACE/NAME` that the cluster holds.
    pub fn compile_stored(&mut self, key: &str) -> Result<CompiledPod> {
        self.compiled(self.placer.pod(self.stored(key)?).clone(), 0)
    }

    pub(super) fn compiled(&mut self, mut pod: Pod, uid: Uid) -> Result<CompiledPod> {
        if !pod.status.exists {
            let admitted = Admission::new().template(&self.placer, &pod.template, Mode::New);
            pod.template = admitted.map_err(|rejection| Error::Rejected(rejection.message(&pod.name).to_string()))?;
        }
        resource_claims::warn(&self.placer, &pod, &mut self.warnings);
        let mut status = PodStatus { exists: true, ready: true, ..PodStatus::default() };
        status.nominate(pod.status.nominated_node.clone());
        Ok(CompiledPod { pod: Pod { node: None, status, ..pod }, uid, lineage: self.lineage })
    }
}

/// The kind and the key of a pod or a node.
fn identity(object: &Object) -> Option<(&'static str, Key)> {
    match object {
        Object::Pod(pod) => Some(("Pod", key_of(pod))),
        Object::Node(node) => Some(("Node", Key::global(&node.name))),
        _ => None,
    }
}

fn key_of(pod: &Pod) -> Key {
    Key::new(pod.namespace(), &pod.name.as_str().into())
}
