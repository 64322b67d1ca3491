//! Events for [`Cluster::simulate`](crate::Cluster::simulate), as values. `docs/simulation.md` says what each does.

use std::time::Duration;

use crate::model::Effect;
use crate::options::options;

/// The nodes that an event befalls.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Nodes<'a> {
    /// The node of this name.
    Named(&'a str),
    /// Those that a selector such as `zone=a` picks.
    Selected(&'a str),
}

options! {
    /// The flags of `kubectl drain`.
    pub struct DrainOptions {
        /// Passes over the pods of DaemonSets, which otherwise stop the drain.
        ignore_daemonsets: bool,
        /// Evicts pods that have an `emptyDir` too.
        delete_emptydir_data: bool,
        /// Evicts pods that have no controller too.
        force: bool,
        /// When to give up. The default is never.
        timeout: Duration,
    }
}

options! {
    /// How a pool is upgraded. The defaults are its cloud's.
    pub struct UpgradeOptions {
        /// How many nodes are launched beyond the pool's size.
        max_surge: Option<u32>,
        /// How many are drained with no new node waiting for their pods.
        max_unavailable: Option<u32>,
        /// The type of the new nodes.
        to: Option<String>,
        /// Deletes the pods that a budget holds for too long, where the cloud would give up.
        force: bool,
    }
}

/// One event. It holds the line that the command would be given, so the two cannot come to differ in meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Event(String);

impl Event {
    fn of<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self(shlex::Quoter::new().allow_nul(true).join(words).expect("only a nul can be refused"))
    }

    fn on(verb: &str, nodes: Nodes, rest: &[&str]) -> Self {
        let nodes = match nodes {
            Nodes::Named(name) => format!("node/{name}"),
            Nodes::Selected(selector) => format!("-l={selector}"),
        };
        Self::of([&[verb, &nodes], rest].concat())
    }

    /// The same event, this long after the start or, with [`then`](Self::then), after the one before it has settled.
    pub fn at(self, time: Duration) -> Self {
        let (then, line) = self.0.strip_prefix("then ").map_or(("", &*self.0), |line| ("then ", line));
        let untimed = line.strip_prefix('@').and_then(|line| line.split_once(' ')).map_or(line, |(_, rest)| rest);
        Self(format!("{then}@{} {untimed}", time.as_secs_f64()))
    }

    /// The same event, once the one before it has settled.
    pub fn then(self) -> Self {
        Self(format!("then {}", self.0.trim_start_matches("then ")))
    }

    /// Launches copies of a node, or nodes of a type.
    pub fn add(node_or_type: &str, count: u32, zone: Option<&str>) -> Self {
        let (count, zone) = (format!("--count={count}"), zone.map(|zone| format!("--zone={zone}")));
        Self::of(["add", node_or_type, &count].into_iter().chain(zone.as_deref()))
    }

    /// Deletes an object such as `deployment/web`.
    pub fn delete(namespace: &str, object: &str) -> Self {
        Self::of(["delete", object, &format!("-n={namespace}")])
    }

    /// Replaces the pods of a workload such as `deployment/web`, as a rollout does.
    pub fn restart(namespace: &str, workload: &str) -> Self {
        Self::of(["restart", workload, &format!("-n={namespace}")])
    }

    /// Replaces each node by a new one, as its cloud would.
    pub fn upgrade(nodes: Nodes, options: &UpgradeOptions) -> Self {
        let UpgradeOptions { max_surge, max_unavailable, to, force } = options;
        let flags = [
            max_surge.map(|count| format!("--max-surge={count}")),
            max_unavailable.map(|count| format!("--max-unavailable={count}")),
            to.as_ref().map(|kind| format!("--to={kind}")),
            force.then(|| "--force".into()),
        ];
        Self::on("upgrade", nodes, &Vec::from_iter(flags.iter().flatten().map(String::as_str)))
    }

    /// Adds a taint.
    pub fn taint(nodes: Nodes, key: &str, value: &str, effect: Effect) -> Self {
        Self::on("taint", nodes, &[&format!("{key}={value}:{effect:?}")])
    }

    /// Removes the taints that have this key.
    pub fn untaint(nodes: Nodes, key: &str) -> Self {
        Self::on("taint", nodes, &[&format!("{key}-")])
    }

    /// Sets a label, or with `None` removes it.
    pub fn label(nodes: Nodes, key: &str, value: Option<&str>) -> Self {
        Self::on("label", nodes, &[&value.map_or_else(|| format!("{key}-"), |value| format!("{key}={value}"))])
    }

    /// Cordons the nodes and evicts their pods, one node after another.
    pub fn drain(nodes: Nodes, options: &DrainOptions) -> Self {
        let DrainOptions { ignore_daemonsets: daemons, delete_emptydir_data: data, force, timeout } = options;
        let flags = format!("--ignore-daemonsets={daemons} --delete-emptydir-data={data} --force={force}");
        Self(format!("{} {flags} --timeout={}", Self::on("drain", nodes, &[]).0, timeout.as_secs_f64()))
    }

    /// Sets the replicas of a workload such as `deployment/web`.
    pub fn scale(namespace: &str, workload: &str, replicas: u32) -> Self {
        Self::of(["scale", workload, &format!("--replicas={replicas}"), &format!("-n={namespace}")])
    }
}

macro_rules! verbs {
    ($($verb:ident),*) => {
        impl Event {$(
            #[doc = concat!("`", stringify!($verb), " NODES`.")]
            pub fn $verb(nodes: Nodes) -> Self {
                Self::on(stringify!($verb), nodes, &[])
            }
        )*}
    };
}
verbs!(cordon, uncordon, fail, recover, remove);

impl AsRef<str> for Event {
    fn as_ref(&self) -> &str {
        &self.0
    }
}
