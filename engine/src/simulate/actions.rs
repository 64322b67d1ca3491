//! Carrying out an event.

use std::sync::Arc;

use super::clock::Timer;
use super::event::{Action, Change, Nodes};
use super::{Kind, Simulation, Zones};
use crate::cluster::NodeId;
use crate::error::Result;
use crate::model::{Effect, Node, Object, Taint, Text};

impl Simulation<'_> {
    pub(super) fn act(&mut self, action: Action) -> Result<()> {
        match action {
            Action::On(nodes, change) => {
                let placer = &self.control.placer;
                let nodes: Vec<_> = match nodes {
                    Nodes::Named(names) => names.iter().filter_map(|name| placer.find_node(name)).collect(),
                    Nodes::Selected(selector) => {
                        placer.nodes().filter(|(_, it)| selector.matches(&it.labels)).map(|(id, _)| id).collect()
                    }
                };
                nodes.iter().try_for_each(|node| self.change(*node, &change))?;
                match change {
                    Change::Drain(flags) => self.start_drain(&nodes, flags),
                    Change::Label(_) | Change::Remove => self.outages.set_zones(Zones::of(&self.control.placer)),
                    _ => {}
                }
            }
            Action::Scale(key, replicas) => {
                self.history.note_workload(self.clock.now, Kind::Scaled, &key, format!("to {replicas} replicas"));
                self.control.scale(&key, replicas)?;
            }
            Action::Apply(file, objects) => {
                self.history.note(self.clock.now, Kind::Applied, None, "", || file.into());
                let nodes: Vec<_> = objects
                    .iter()
                    .filter_map(|it| if let Object::Node(node) = it { Some(node.name.clone()) } else { None })
                    .collect();
                self.control.apply(objects)?;
                self.outages.set_zones(Zones::of(&self.control.placer));
                nodes.iter().for_each(|name| {
                    self.control.placer.find_node(name).into_iter().for_each(|id| self.review_taints(id))
                });
            }
            Action::Use(usage) => {
                for (time, readings) in usage.by_time() {
                    self.clock.after(time, Timer::Use(readings));
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, node: NodeId, change: &Change) -> Result<()> {
        match change {
            Change::Taint(removed, added) => {
                let goes = |taint: &Taint| {
                    removed.iter().any(|(key, effect)| *key == taint.key && effect.is_none_or(|it| it == taint.effect))
                };
                self.retaint(node, goes, added)
            }
            Change::Label(labels) => self.edit_node(node, |node| {
                for (key, value) in labels {
                    node.labels = node.labels.without(key).with(value.clone().map(|value| (key.clone(), value)));
                }
                (
                    Kind::Labelled,
                    Vec::from_iter(labels.iter().map(|(key, value)| {
                        value.as_ref().map_or(format!("{key}-"), |value| format!("{key}={value}"))
                    }))
                    .join(" "),
                )
            }),
            Change::Cordon(is_on) => self.cordon(node, *is_on),
            Change::Drain(_) => self.cordon(node, true),
            Change::Fail => {
                self.fail(node);
                Ok(())
            }
            Change::Recover => self.recover(node),
            Change::Remove => {
                self.remove(node);
                Ok(())
            }
        }
    }

    fn cordon(&mut self, node: NodeId, is_on: bool) -> Result<()> {
        self.edit_node(node, |node| {
            node.set_cordon(is_on);
            (if is_on { Kind::Cordoned } else { Kind::Uncordoned }, String::new())
        })
    }

    /// Takes off the taints that `goes` picks, and puts on those `added`.
    pub(super) fn retaint(&mut self, id: NodeId, goes: impl Fn(&Taint) -> bool, added: &[Taint]) -> Result<()> {
        self.edit_node(id, |node| {
            let removed: Vec<_> = node.taints.extract_if(.., |taint| goes(taint) && !added.contains(taint)).collect();
            let fresh: Vec<_> = added.iter().filter(|taint| !node.taints.contains(taint)).cloned().collect();
            node.taints.extend(fresh.iter().cloned());
            let (kind, told) = if fresh.is_empty() { (Kind::Untainted, removed) } else { (Kind::Tainted, fresh) };
            (kind, Vec::from_iter(told.iter().map(Taint::to_string)).join(" "))
        })?;
        self.review_taints(id);
        Ok(())
    }

    /// A condition's `NoSchedule` taint.
    pub(super) fn set_condition(&mut self, node: NodeId, key: Text, is_on: bool) -> Result<()> {
        let taint = Taint::new(key, Effect::NoSchedule);
        self.retaint(node, |held| *held == taint, if is_on { std::slice::from_ref(&taint) } else { &[] })
    }

    /// `edit` says what to tell of the change, if it turns out to be one.
    fn edit_node(&mut self, id: NodeId, edit: impl FnOnce(&mut Node) -> (Kind, String)) -> Result<()> {
        let mut node = Node::clone(self.control.placer.node(id));
        let (kind, message) = edit(&mut node);
        if node != **self.control.placer.node(id) {
            self.history.note(self.clock.now, kind, Some(&node.name), "", || message.into());
            self.control.put_node(Arc::new(node))?;
        }
        Ok(())
    }
}
