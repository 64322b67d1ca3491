//! The public face of the engine: a [`Cluster`], and a file for each question that it answers.

mod audit;
mod autoscaled;
mod capacity;
mod catalog;
mod datasets;
mod editing;
pub mod events;
mod explain;
mod live;
#[cfg(test)]
mod new_rule_tests;
pub mod objects;
mod place;
mod planning;
mod policy;
mod reshape;
pub mod rows;
mod simulate;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use audit::AuditOptions;
pub use capacity::{GrowOptions, HeadroomOptions, ShrinkOptions, parse_share};
pub use catalog::CatalogOptions;
pub use editing::AddNodesOptions;
pub use place::PlaceOptions;
pub use planning::{CostOptions, DiffOptions, ForecastOptions};
pub use simulate::{SimulateOptions, SurviveOptions, parse_duration};

use crate::control::World;
use crate::error::{Error, Result, Warning, Warnings};
use crate::input::kinds::Kinds;
use crate::input::table::{Rename, TableSource};
use crate::input::{self, Source};
pub use crate::model::HelmAction;
use crate::model::{Basis, KubernetesVersion, Object, WorkloadKind};
use crate::options::options;
use crate::report::place::Timings;
use crate::report::{self, Rendering, Report, StagedFile, Table};
use crate::runtime::{Monitor, Runtime};

/// Nodes, pods, workloads and policies, as an API server would hold them.
///
/// A cluster never changes: each operation returns a new one, or a [`Report`] that has one. They share what they have
/// in common, so a clone is cheap and so is a loop of what-ifs. The seed, policy, threads and monitor are handed on.
#[derive(Clone, Default)]
#[must_use]
pub struct Cluster {
    world: World,
    runtime: Runtime,
    timings: Timings,
    /// The command's `-n`, which holds for events and tables too.
    namespace: Option<String>,
    /// The last load's [`LoadOptions::helm`], which holds for the releases that a question brings too.
    helm: Option<HelmAction>,
}

options! {
    /// How [`Cluster::apply_with`] reads, and what it reads besides manifests.
    pub struct LoadOptions {
        /// The namespace of objects that name none, in place of `default`.
        namespace: Option<String>,
        /// A table of nodes, which is applied before the manifests.
        node_table: Option<TableSource>,
        /// A table of pods, which is applied after the manifests.
        pod_table: Option<TableSource>,
        /// Other names for those tables' columns, each as `ours=theirs`, `ours=theirs:UNIT` or `ours=:VALUE`.
        columns: Vec<String>,
        /// Counts one run of each CronJob, from now on.
        cronjobs: bool,
        /// Which of Helm's hooks run. Unless it is given, a source that replaces a live workload is an upgrade.
        /// It also holds for the `apply` events and the `diff` of the cluster that this load returns.
        helm: Option<HelmAction>,
        /// Descriptions of the kinds that operators run, besides those that are built in. They hold from now on.
        kinds: Vec<Source>,
        /// The version to answer as from now on, in place of the newest that the nodes run, or else 1.34.
        kubernetes: Option<KubernetesVersion>,
        /// Kinds, such as `PyTorchJob`, each of whose objects is a gang although its manifest does not say so. They hold
        /// from now on.
        gang: Vec<String>,
    }
}

impl Cluster {
    /// A cluster with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn running(runtime: Runtime, namespace: Option<String>) -> Self {
        Self { runtime, namespace, ..Self::default() }
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Reads manifests or dumps in YAML or JSON, from files, folders or bytes.
    pub fn load(sources: impl IntoIterator<Item = impl Into<Source>>) -> Result<Self> {
        Self::new().apply(sources)
    }

    /// The cluster with more objects, which are merged into those of the same name as `kubectl apply` would. It places nothing.
    pub fn apply(&self, sources: impl IntoIterator<Item = impl Into<Source>>) -> Result<Self> {
        self.apply_with(sources, &LoadOptions::default())
    }

    /// As [`apply`](Self::apply), with options.
    pub fn apply_with(
        &self,
        sources: impl IntoIterator<Item = impl Into<Source>>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let (started, mut warnings) = (Instant::now(), Warnings::default());
        let objects = self.read(&sources.into_iter().map(Into::into).collect::<Vec<_>>(), options, &mut warnings)?;
        let kinds = Kinds::read(&options.kinds)?;
        let loading = started.elapsed();
        let mut cluster = self.changed(|world| {
            world.describing(kinds).with_gangs_of(&options.gang).apply_parts(objects, &self.runtime)
        })?;
        options.gang.iter().for_each(|kind| cluster.world.warn_if_unknown(kind));
        cluster.world.warnings.merge(&warnings);
        if options.cronjobs {
            cluster.world.run_cronjobs();
        }
        cluster.timings.loading += loading;
        cluster.helm = options.helm;
        let is_idle =
            options.cronjobs && cluster.world.snapshot.workloads().all(|it| it.key.kind != WorkloadKind::CronJob);
        Ok(cluster.idle_if(is_idle, "--cronjobs", "there is no CronJob so far"))
    }

    fn read(&self, sources: &[Source], options: &LoadOptions, warnings: &mut Warnings) -> Result<Vec<Vec<Object>>> {
        let namespace = options.namespace.as_deref();
        let mut objects = input::read_parts(sources, namespace, &self.runtime, warnings)?;
        if options.helm.is_some_and(|action| !direct(objects.iter_mut().flatten(), action)) {
            warnings.raise("no-effect", "helm", || "--helm changes nothing: the files have no hooks".into());
        }
        let renames = options.columns.iter().map(|text| text.parse()).collect::<Result<Vec<Rename>>>()?;
        if let Some(nodes) = &options.node_table {
            objects.insert(0, crate::datasets::node_table(nodes, &renames, warnings)?);
        }
        if let Some(pods) = &options.pod_table {
            let read =
                objects.iter().flatten().filter_map(|it| if let Object::Node(node) = it { Some(node) } else { None });
            let nodes = self.world.snapshot.nodes().map(|(_, node)| node).chain(read);
            let sizes = nodes.filter_map(|node| node.allocatable.get("cpu").or(node.capacity.get("cpu")));
            let most_cores = sizes.max().unwrap_or_default().units();
            objects.push(crate::datasets::pod_table(pods, &renames, namespace, most_cores, warnings)?);
        }
        objects.extend(options.kubernetes.map(|version| vec![Object::Version(version, Basis::Chosen)]));
        renames.iter().try_for_each(Rename::require_used)?;
        Ok(objects)
    }

    /// The version of Kubernetes that it answers as.
    pub fn kubernetes(&self) -> KubernetesVersion {
        self.world.snapshot.kubernetes().version
    }

    /// Breaks ties between nodes by a seeded draw, or with `None` by name.
    pub fn with_seed(mut self, seed: impl Into<Option<u64>>) -> Self {
        self.runtime.seed = seed.into();
        self
    }

    /// Uses at most this many threads, or with 0 one for each core. No answer depends on it.
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.runtime.threads = threads;
        self
    }

    /// Tells `monitor` how long operations are getting on, and lets it stop them.
    pub fn with_monitor(mut self, monitor: Arc<dyn Monitor>) -> Self {
        self.runtime.monitor = Some(monitor);
        self
    }

    /// What is missing from the input so far, or not modelled.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.world.warnings.iter()
    }

    /// Each node, with what is requested of it.
    pub fn nodes(&self) -> Table {
        report::cluster::nodes(&self.world.snapshot)
    }

    /// Each pod. A workload's new pods are not there until they are placed.
    pub fn pods(&self) -> Table {
        report::cluster::pods(&self.world)
    }

    /// Each workload that no other owns, with its desired and ready replicas.
    pub fn workloads(&self) -> Table {
        report::cluster::workloads(&self.world.snapshot)
    }

    /// Each resource of each ResourceQuota, used against hard.
    pub fn quotas(&self) -> Table {
        report::cluster::quotas(&self.world.snapshot)
    }

    /// What it displays as, as an HTML fragment with every name escaped.
    pub fn to_html(&self) -> String {
        report::cluster::page(&self.world.snapshot).to_html()
    }

    /// Writes plain manifests that read back to the same cluster. They hold no environment values and no Secrets.
    pub fn write(&self, mut out: impl Write + Send) -> Result<()> {
        self.clone().into_manifests()(&mut out).map_err(|cause| Error::io("output", &cause))
    }

    /// As [`write`](Self::write), to a file that is replaced whole or not at all, and gzipped if it ends in `.gz`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        StagedFile::write(path.as_ref(), &self.runtime, self.clone().into_manifests())?.commit()
    }

    pub(crate) fn into_manifests(self) -> Rendering<'static> {
        Box::new(move |out| input::save(self.world.objects_on(&self.runtime), &self.runtime, out))
    }

    /// The cluster after `change`, whose time counts towards the next placement's.
    fn changed(&self, change: impl FnOnce(&World) -> Result<World>) -> Result<Self> {
        let started = Instant::now();
        let world = change(&self.world)?;
        let timings = Timings { placing: self.timings.placing + started.elapsed(), ..self.timings };
        Ok(Self { world, runtime: self.runtime.clone(), timings, namespace: self.namespace.clone(), helm: self.helm })
    }

    /// The cluster to ask about more objects, whose releases are given the action that the load named.
    fn directing<'a>(&self, objects: impl IntoIterator<Item = &'a mut Object>) -> Self {
        let mut cluster = self.clone();
        if self.helm.is_some_and(|action| direct(objects, action)) {
            cluster.world.warnings.withdraw_for("no-effect", "helm");
        }
        cluster
    }

    /// Hands this cluster's seed, threads and monitor on to the report's.
    fn finish(&self, mut report: Report) -> Report {
        report.runtime = self.runtime.clone();
        let warnings = self.policy_warnings(&report.world.snapshot);
        report.with_warnings(&warnings)
    }
}

/// Gives an action to each release that has none yet. Says whether there is any release.
fn direct<'a>(objects: impl IntoIterator<Item = &'a mut Object>, action: HelmAction) -> bool {
    let releases = objects.into_iter().filter_map(|it| if let Object::Release(it) = it { Some(it) } else { None });
    releases.map(|release| Arc::make_mut(release).action.get_or_insert(action)).count() > 0
}

impl std::str::FromStr for HelmAction {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "install" => Ok(Self::Install),
            "upgrade" => Ok(Self::Upgrade),
            _ => Err(Error::usage(format!("expected helm to be install or upgrade, found {text:.64?}"))),
        }
    }
}

impl Report {
    /// The cluster that the operation leaves.
    pub fn cluster(&self) -> Cluster {
        Cluster { world: self.world.clone(), runtime: self.runtime.clone(), ..Cluster::default() }
    }
}

/// What it holds, and how full it is.
impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        report::cluster::page(&self.world.snapshot).fmt(f)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snapshot = &self.world.snapshot;
        f.debug_struct("Cluster")
            .field("nodes", &snapshot.node_count())
            .field("pods", &snapshot.pod_count())
            .finish_non_exhaustive()
    }
}
