//! Events, which read like the kubectl commands that they stand for.

use std::collections::VecDeque;

use super::clock::Time;
use super::kind::Kind;
use super::load::Load;
use super::usage::Usage;
use crate::cluster::Snapshot;
use crate::error::{Error, Result, Warnings};
use crate::input::table::{Seconds, TableSource};
use crate::input::{self, Source, likely, parse_selector, taint_parts};
use crate::model::*;
use crate::runtime::Runtime;

pub struct Event {
    /// Within a sequence, from when the one before it has settled.
    pub time: Time,
    pub action: Action,
    /// As it was written.
    pub(super) text: String,
}

impl Event {
    /// Whether it says what pods use, without which the kubelet evicts none.
    pub fn gives_usage(&self) -> bool {
        match &self.action {
            Action::Sequence(events) => events.iter().any(Self::gives_usage),
            action => matches!(action, Action::Use(_)),
        }
    }

    /// `load`, for a table that need not be a file.
    pub fn load(table: &TableSource, namespace: &str, warnings: &mut Warnings) -> Result<Self> {
        let action = Action::Request(Request::Load(Load::read(table, namespace, warnings)?));
        Ok(Self { time: Time::ZERO, action, text: "load".into() })
    }

    /// The objects that it applies.
    pub fn applied(&mut self) -> Vec<&mut Object> {
        match &mut self.action {
            Action::Apply(_, objects) => objects.iter_mut().collect(),
            Action::Sequence(events) => events.iter_mut().flat_map(Self::applied).collect(),
            _ => Vec::new(),
        }
    }
}

pub enum Action {
    On(Nodes, Change),
    Scale(WorkloadKey, u32),
    Apply(String, Vec<Object>),
    Use(Usage),
    Request(Request),
    /// An event, and those that follow it with `then`.
    Sequence(VecDeque<Event>),
}

pub enum Request {
    /// So many of a node or a type, perhaps in a zone.
    Add(Text, u32, Option<Text>),
    Delete(Kind, Key),
    Restart(WorkloadKey),
    Load(Load),
}

pub enum Nodes {
    Named(Vec<Text>),
    Selected(Selector),
}

pub enum Change {
    /// Those to remove, by key and perhaps effect, and those to add.
    Taint(Vec<(Text, Option<Effect>)>, Vec<Taint>),
    /// `None` removes a label.
    Label(Vec<(Text, Option<Text>)>),
    Cordon(bool),
    Drain(DrainFlags),
    Fail,
    Recover,
    Remove,
    Upgrade(UpgradeFlags),
}

#[derive(Default)]
pub struct UpgradeFlags {
    pub max_surge: Option<Portion>,
    pub max_unavailable: Option<Portion>,
    /// The new nodes' type.
    pub to: Option<Text>,
    /// Pods that a budget holds for too long are deleted.
    pub force: bool,
}

#[derive(Clone, Default)]
pub struct DrainFlags {
    pub force: bool,
    pub ignore_daemon_sets: bool,
    pub delete_empty_dirs: bool,
    pub disable_eviction: bool,
    pub grace: Option<Time>,
    pub timeout: Option<Time>,
    pub pods: Selector,
}

const FORMS: [(&str, &str); 16] = [
    ("taint", "NODES KEY[=VALUE]:EFFECT, with - at the end to remove it"),
    ("label", "NODES KEY=VALUE, or KEY- to remove it"),
    ("cordon", "NODES"),
    ("uncordon", "NODES"),
    (
        "drain",
        "NODES [--ignore-daemonsets] [--delete-emptydir-data] [--force] [--disable-eviction] [--grace-period N] [--timeout 5m] [--pod-selector SELECTOR]",
    ),
    ("fail", "NODES"),
    ("recover", "NODES"),
    ("remove", "NODES"),
    ("scale", "KIND/NAME --replicas N [-n NAMESPACE]"),
    ("apply", "FILE [-n NAMESPACE]"),
    ("usage", "FILE"),
    ("load", "FILE [-n NAMESPACE]"),
    ("add", "NODE-OR-TYPE [--count N] [--zone ZONE]"),
    ("delete", "KIND/NAME [-n NAMESPACE]"),
    ("restart", "KIND/NAME [-n NAMESPACE]"),
    ("upgrade", "NODES [--max-surge N] [--max-unavailable N] [--to TYPE] [--force]"),
];

/// Reads events, and the files that they name. Each text may hold several lines, and `#` starts a comment.
pub fn parse_events<'a>(
    scripts: impl IntoIterator<Item = (Option<&'a str>, &'a str)>,
    namespace: &str,
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Vec<Event>> {
    let mut sequences = Vec::<VecDeque<Event>>::new();
    for (file, script) in scripts {
        for (line, number) in script.lines().zip(1..) {
            let text = line.split('#').next().unwrap_or_default().trim();
            let locate = |error: Error| {
                file.filter(|_| error.file().is_none())
                    .map_or(error.clone(), |file| error.in_file(file).at_line(number))
            };
            if text.is_empty() {
                continue;
            }
            match (parse(text, namespace, runtime, warnings).map_err(locate)?, sequences.last_mut()) {
                ((event, false), _) => sequences.push(VecDeque::from([event])),
                ((event, true), Some(sequence)) => sequence.push_back(event),
                (_, None) => {
                    return Err(locate(Error::usage(format!("the event {text:.200?}: no event comes before it"))));
                }
            }
        }
    }
    sequences.sort_by_key(|events| events[0].time);
    let joined =
        |events: VecDeque<Event>| Event { time: events[0].time, text: String::new(), action: Action::Sequence(events) };
    Ok(sequences.into_iter().map(joined).collect())
}

/// Also says whether it starts with `then`.
fn parse(text: &str, namespace: &str, runtime: &Runtime, warnings: &mut Warnings) -> Result<(Event, bool)> {
    let refuse = |why: String| Error::usage(format!("the event {text:.200?}: {why}"));
    let mut words = Words(shlex::split(text).ok_or_else(|| refuse("a quote is not closed".into()))?);
    let follows = words.take_first(|word| word == "then").is_some();
    let time =
        words.take_first(|word| word.starts_with('@')).map(|word| duration(&word[1..])).transpose().map_err(refuse)?;
    words.take_first(|word| word == "kubectl");
    words.take_first(|word| word == "rollout");
    let verb = words.take_first(|_| true).unwrap_or_default();
    let Some((_, form)) = FORMS.iter().find(|(known, _)| *known == verb) else {
        let forms = FORMS.map(|(verb, form)| format!("{verb} {form}")).join("\n");
        return Err(refuse(format!(
            "expected an optional `then`, an optional time such as @5m, and then one of\n{forms}\n{NODES}"
        )));
    };
    let hint = if form.starts_with("NODES") { format!("\n{NODES}") } else { String::new() };
    let misread = |why: String| refuse(format!("{why}\nexpected [@TIME] {verb} {form}{hint}"));
    let own = words.value(&["-n", "--namespace"]).map_err(misread)?;
    let namespace = own.as_deref().unwrap_or(namespace);
    let action = match verb.as_str() {
        "scale" => words.scale(namespace).map_err(misread)?,
        "apply" => {
            let file = words.file().map_err(misread)?;
            let objects = input::read_event(Source::path(&file), namespace, runtime, warnings)?;
            Action::Apply(file, objects)
        }
        "usage" => Action::Use(Usage::read(&words.file().map_err(misread)?.into(), namespace, warnings)?),
        "load" => Event::load(&words.file().map_err(misread)?.into(), namespace, warnings)?.action,
        "add" => words.add().map_err(misread)?,
        "delete" => words.delete(namespace).map_err(misread)?,
        "restart" => words.restart(namespace).map_err(misread)?,
        _ => words.on_nodes(&verb).map_err(misread)?,
    };
    Ok((Event { time: time.unwrap_or_default(), action, text: text.to_owned() }, follows))
}

const NODES: &str = "where NODES is a name or -l SELECTOR";

fn duration(text: &str) -> Result<Time, String> {
    text.parse().map(Seconds::duration)
}

/// The words of an event that have not been understood yet.
struct Words(Vec<String>);

impl Words {
    fn take_first(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        self.0.first().is_some_and(|word| is_wanted(word)).then(|| self.0.remove(0))
    }

    /// `--name VALUE` or `--name=VALUE`.
    fn value(&mut self, names: &[&str]) -> Result<Option<String>, String> {
        let Some(at) = self.0.iter().position(|word| names.contains(&word.split('=').next().unwrap_or_default()))
        else {
            return Ok(None);
        };
        let word = self.0.remove(at);
        match word.split_once('=') {
            Some((_, value)) => Ok(Some(value.to_owned())),
            None if at < self.0.len() => Ok(Some(self.0.remove(at))),
            None => Err(format!("{word} needs a value")),
        }
    }

    fn flag(&mut self, name: &str) -> bool {
        let forms =
            |word: &mut String| word.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | "=true" | "=false"));
        self.0.extract_if(.., forms).last().is_some_and(|word| !word.ends_with("=false"))
    }

    /// The rest, once every flag that is known has been taken.
    fn rest(&mut self) -> Result<Vec<String>, String> {
        match self.0.iter().find(|word| word.starts_with('-')) {
            Some(flag) => Err(format!("unknown flag {flag}")),
            None => Ok(std::mem::take(&mut self.0)),
        }
    }

    fn file(&mut self) -> Result<String, String> {
        let flagged = self.value(&["-f", "--filename"])?;
        let [file] =
            <[String; 1]>::try_from([Vec::from_iter(flagged), self.rest()?].concat()).map_err(|_| "name one file")?;
        Ok(file)
    }

    fn scale(&mut self, namespace: &str) -> Result<Action, String> {
        let replicas = self.value(&["--replicas"])?.ok_or("--replicas is missing")?;
        let replicas = replicas.parse().map_err(|_| "--replicas must be a whole number that is not negative")?;
        match self.target(namespace)? {
            (Some(Kind::Workload(kind)), key) if kind.has_scale() => {
                Ok(Action::Scale(WorkloadKey { namespace: key.namespace, name: key.name, kind }, replicas))
            }
            _ => Err("the kind must be deployment, statefulset, replicaset or replicationcontroller".into()),
        }
    }

    /// `KIND/NAME` or `KIND NAME`.
    fn target(&mut self, namespace: &str) -> Result<(Option<Kind>, Key), String> {
        let target = self.rest()?.join("/");
        let (kind, name) = target.split_once('/').filter(|(_, name)| !name.contains('/')).ok_or("name one workload")?;
        Ok((Kind::from_word(kind), Key::new(&namespace.into(), &name.into())))
    }

    fn restart(&mut self, namespace: &str) -> Result<Action, String> {
        use WorkloadKind::*;
        let rolls = |kind| match kind {
            Deployment | StatefulSet | DaemonSet => true,
            ReplicaSet | ReplicationController | Job | CronJob => false,
        };
        match self.target(namespace)? {
            (Some(Kind::Workload(kind)), Key { namespace, name }) if rolls(kind) => {
                Ok(Action::Request(Request::Restart(WorkloadKey { namespace, name, kind })))
            }
            _ => Err("the kind must be deployment, statefulset or daemonset".into()),
        }
    }

    fn delete(&mut self, namespace: &str) -> Result<Action, String> {
        if self.0.first().is_some_and(|word| matches!(word.split('/').next(), Some("node" | "nodes"))) {
            return self.on_nodes("remove");
        }
        let (kind, key) = self.target(namespace)?;
        let kind = kind.ok_or("the kind must be a workload's, or pod, node, pdb, hpa, quota or nodepool")?;
        Ok(Action::Request(Request::Delete(kind, key)))
    }

    fn add(&mut self) -> Result<Action, String> {
        let count = self.value(&["--count"])?.map_or(Some(1), |text| text.parse().ok().filter(|count| *count > 0));
        let (count, zone) = (count.ok_or("--count must be a whole number above 0")?, self.value(&["--zone"])?);
        let [name] = <[String; 1]>::try_from(self.rest()?).map_err(|_| "name one node or type")?;
        let name = name.strip_prefix("node/").unwrap_or(&name).into();
        Ok(Action::Request(Request::Add(name, count, zone.map(Text::from))))
    }

    fn upgrade_flags(&mut self) -> Result<UpgradeFlags, String> {
        let mut portion = |name: &str| {
            let Some(text) = self.value(&[name])? else { return Ok(None) };
            let portion =
                text.strip_suffix('%').map_or(text.parse().map(Portion::Count), |it| it.parse().map(Portion::Percent));
            portion.map(Some).map_err(|_| format!("{name} must be a whole number, or a percentage such as 25%"))
        };
        let (max_surge, max_unavailable) = (portion("--max-surge")?, portion("--max-unavailable")?);
        Ok(UpgradeFlags {
            max_surge,
            max_unavailable,
            to: self.value(&["--to"])?.map(Text::from),
            force: self.flag("--force"),
        })
    }

    fn on_nodes(&mut self, verb: &str) -> Result<Action, String> {
        let selector = self.value(&["-l", "--selector"])?.map(|text| parse_selector(&text)).transpose()?;
        let selector = selector.or(self.flag("--all").then(Selector::default));
        self.flag("--overwrite");
        let flags = if verb == "drain" { self.drain_flags()? } else { DrainFlags::default() };
        let upgrade = if verb == "upgrade" { self.upgrade_flags()? } else { UpgradeFlags::default() };
        let mut words = self.rest()?;
        let is_edit = |word: &String| word.contains(['=', ':']) || word.ends_with('-');
        let edits: Vec<_> = words.extract_if(.., |word| matches!(verb, "taint" | "label") && is_edit(word)).collect();
        if words.len() > usize::from(selector.is_none()) && matches!(words[0].as_str(), "node" | "nodes") {
            words.remove(0);
        }
        let change = match verb {
            "taint" | "label" if edits.is_empty() => return Err(format!("no {verb} is given")),
            "taint" => taints(&edits)?,
            "label" => Change::Label(edits.iter().map(|edit| label(edit)).collect::<Result<_, _>>()?),
            "cordon" | "uncordon" => Change::Cordon(verb == "cordon"),
            "drain" => Change::Drain(flags),
            "upgrade" => Change::Upgrade(upgrade),
            "fail" => Change::Fail,
            "recover" => Change::Recover,
            _ => Change::Remove,
        };
        let names: Vec<Text> = words.iter().map(|word| word.strip_prefix("node/").unwrap_or(word).into()).collect();
        match (selector, names.is_empty()) {
            (Some(selector), true) => Ok(Action::On(Nodes::Selected(selector), change)),
            (None, false) => Ok(Action::On(Nodes::Named(names), change)),
            _ => Err("give either names or a selector".into()),
        }
    }

    fn drain_flags(&mut self) -> Result<DrainFlags, String> {
        let grace =
            self.value(&["--grace-period"])?.filter(|text| text != "-1").map(|text| duration(&text)).transpose()?;
        let timeout = self.value(&["--timeout"])?.map(|text| duration(&text)).transpose()?;
        Ok(DrainFlags {
            grace,
            timeout: timeout.filter(|time| !time.is_zero()),
            pods: self.value(&["--pod-selector"])?.map(|text| parse_selector(&text)).transpose()?.unwrap_or_default(),
            force: self.flag("--force"),
            ignore_daemon_sets: self.flag("--ignore-daemonsets"),
            delete_empty_dirs: self.flag("--delete-emptydir-data") | self.flag("--delete-local-data"),
            disable_eviction: self.flag("--disable-eviction"),
        })
    }
}

fn taints(edits: &[String]) -> Result<Change, String> {
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for edit in edits {
        let (key, value, effect) = taint_parts(edit.strip_suffix('-').unwrap_or(edit))?;
        if !edit.ends_with('-') {
            added.push(Taint {
                key: key.clone(),
                value: value.unwrap_or_default(),
                effect: effect.ok_or("the taint has no effect")?,
            });
        }
        removed.push((key, effect));
    }
    Ok(Change::Taint(removed, added))
}

fn label(edit: &str) -> Result<(Text, Option<Text>), String> {
    match taint_parts(edit.strip_suffix('-').filter(|_| !edit.contains('=')).unwrap_or(edit))? {
        (key, value, None) => Ok((key, value)),
        _ => Err("a label has no effect".into()),
    }
}

/// Refuses an event that names a node or a workload which is neither there nor brought by an earlier event.
pub(super) fn check(events: &[Event], snapshot: &Snapshot, mut may_launch: bool) -> Result<()> {
    let (mut nodes, mut workloads): (Vec<_>, Vec<_>) =
        (snapshot.nodes().map(|(_, node)| node).collect(), snapshot.workloads().collect());
    let mut relabelled = Vec::new();
    let each = events.iter().flat_map(|it| if let Action::Sequence(all) = &it.action { Some(all) } else { None });
    for Event { action, text, .. } in each.flatten() {
        let refuse = |what: String, meant: Option<&str>| {
            let hint = meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            Err(Error::usage(format!("the event {text:.200?}: there is no {what}{hint}")))
        };
        match action {
            // What is launched has no name or labels until then.
            Action::On(Nodes::Named(names), _) if may_launch && names.iter().any(|it| it.starts_with("new-")) => {}
            Action::On(Nodes::Named(names), _) => {
                let is_known =
                    |name: &str| snapshot.find_node(name).is_some() || nodes.iter().any(|it| it.name == name);
                if let Some(name) = names.iter().find(|name| !is_known(name)) {
                    let meant = likely(name, nodes.iter().map(|node| node.name.as_str()));
                    return refuse(format!("node {name} ({NODES})"), meant);
                }
            }
            Action::On(Nodes::Selected(selector), _) => {
                let may_change = may_launch || selector.requirements.iter().any(|it| relabelled.contains(&&it.key));
                if !may_change && !nodes.iter().any(|node| selector.matches(&node.labels)) {
                    return refuse(format!("node with the labels {selector}"), None);
                }
            }
            Action::Scale(key, _) if workloads.iter().all(|workload| workload.key != *key) => {
                let namesake = workloads.iter().find(|it| it.key.name == key.name).map(|it| it.key.to_string());
                return refuse(
                    format!("{key} (expected scale KIND/NAME --replicas N -n NAMESPACE)"),
                    namesake.as_deref(),
                );
            }
            Action::Apply(_, objects) => {
                nodes.extend(
                    objects.iter().filter_map(|it| if let Object::Node(node) = it { Some(node) } else { None }),
                );
                let applied =
                    objects.iter().filter_map(|it| if let Object::Workload(it) = it { Some(it) } else { None });
                workloads.extend(applied);
            }
            Action::Use(usage) => usage.check_nodes(|name| nodes.iter().any(|node| node.name == *name))?,
            Action::Scale(..) | Action::Request(_) | Action::Sequence(_) => {}
        }
        may_launch |= matches!(action, Action::Request(Request::Add(..)) | Action::On(_, Change::Upgrade(_)));
        if let Action::On(_, Change::Label(labels)) = action {
            relabelled.extend(labels.iter().map(|(key, _)| key));
        }
    }
    Ok(())
}
