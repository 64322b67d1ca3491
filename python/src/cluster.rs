//! A cluster, and each operation on it.

use std::path::PathBuf;

use podfit::*;
use pyo3::prelude::*;

use crate::live::Live;
use crate::report::{Report, warning};
use crate::run::{Run, briefly};
use crate::sources::{Manifests, Rows};
use crate::table::Table;

/// Sets each of the named options that is not `None`, and leaves the rest at the engine's defaults.
macro_rules! given {
    ($options:expr, $($name:ident),+) => {{
        let mut options = $options;
        $(if let Some(value) = $name {
            options = options.$name(value);
        })+
        options
    }};
}

/// The catalog, its prices, the region, the cloud, and whether spot nodes are bought.
type Catalog = (Option<Rows>, Option<Rows>, Option<String>, Option<String>, bool);
/// The label to survive with its `remove` and `available`, the reserve, and whether to pack.
type Terms = (Option<String>, bool, bool, String, bool);

/// The statistics, the factors for requests and for limits, the floors, and whether limits are kept.
type Sizing = ((String, String), (f64, f64), (String, String), bool);
/// The autoscaler, its groups' bounds, and a node's start-up time.
type Autoscaling = (Option<String>, Vec<String>, String);

fn catalog_options((types, prices, region, cloud, spot): Catalog) -> podfit::Result<CatalogOptions> {
    let cloud = cloud.map(|name| name.parse::<Cloud>()).transpose()?;
    Ok(given!(CatalogOptions::default().spot(spot), types, prices, region, cloud))
}

fn diff_options(fail_on: &str, catalog: Catalog) -> podfit::Result<DiffOptions> {
    Ok(DiffOptions::default().fail_on(fail_on.parse::<Severity>()?).catalog(catalog_options(catalog)?))
}

fn all<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

/// Sets the options that say where new nodes come from.
macro_rules! supplied {
    ($options:expr, $catalog:expr, $nodes:expr) => {{
        let ((catalog, prices, region, cloud, spot), (autoscaler, groups, startup)) = ($catalog, $nodes);
        let cloud = cloud.map(|name| name.parse::<Cloud>()).transpose()?;
        let autoscaler = autoscaler.map(|name| name.parse::<NodeAutoscaler>()).transpose()?;
        let options = $options.spot(spot).groups(groups).node_startup(parse_duration(&startup)?);
        given!(options, catalog, prices, region, cloud, autoscaler)
    }};
}

/// Sets the terms that `grow` and `shrink` share.
macro_rules! planned {
    ($options:expr, $terms:expr) => {{
        let (survive, remove, available, reserve, pack) = $terms;
        given!($options.remove(remove).available(available).reserve(parse_share(&reserve)?).pack(pack), survive)
    }};
}

#[pyclass(frozen, module = "podfit._native")]
pub struct Cluster(pub podfit::Cluster);

#[pymethods]
impl Cluster {
    #[new]
    fn new() -> Self {
        Self(podfit::Cluster::new())
    }

    #[allow(clippy::too_many_arguments, reason = "one for each keyword")]
    fn apply(
        &self,
        run: Run,
        sources: Vec<Manifests>,
        namespace: Option<String>,
        tables: (Option<Rows>, Option<Rows>, Vec<String>),
        cronjobs: bool,
        helm: Option<String>,
        kinds: Vec<Manifests>,
        kubernetes: Option<String>,
        gang: Vec<String>,
    ) -> PyResult<Self> {
        let kinds = Vec::from_iter(kinds.into_iter().map(Source::from));
        let (node_table, pod_table, columns) = tables;
        let options = LoadOptions::default().cronjobs(cronjobs).columns(columns).kinds(kinds).gang(gang);
        let options = given!(options, namespace, node_table, pod_table);
        run.on(&self.0, |cluster| {
            let helm = helm.map(|action| action.parse::<HelmAction>()).transpose()?;
            let kubernetes = kubernetes.map(|text| text.parse::<podfit::KubernetesVersion>()).transpose()?;
            cluster.apply_with(sources, &given!(options, helm, kubernetes))
        })
        .map(Self)
    }

    fn kubernetes(&self) -> String {
        self.0.kubernetes().to_string()
    }

    fn warnings(&self) -> Vec<(&str, &str)> {
        self.0.warnings().map(warning).collect()
    }

    fn nodes(&self, py: Python<'_>) -> PyResult<Table> {
        briefly(py, || Ok(Table(self.0.nodes())))
    }

    fn pods(&self, py: Python<'_>) -> PyResult<Table> {
        briefly(py, || Ok(Table(self.0.pods())))
    }

    fn workloads(&self, py: Python<'_>) -> PyResult<Table> {
        briefly(py, || Ok(Table(self.0.workloads())))
    }

    fn quotas(&self, py: Python<'_>) -> PyResult<Table> {
        briefly(py, || Ok(Table(self.0.quotas())))
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || Ok(self.0.to_string()))
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || Ok(self.0.to_html()))
    }

    fn manifests(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        briefly(py, || {
            let mut out = Vec::new();
            self.0.write(&mut out).map(|()| out)
        })
    }

    fn save(&self, run: Run, path: PathBuf) -> PyResult<()> {
        run.on(&self.0, |cluster| cluster.save(path))
    }

    fn live(&self, run: Run) -> PyResult<Live> {
        run.on(&self.0, podfit::Cluster::live).map(Live::new)
    }

    fn place(&self, run: Run, strict: bool) -> PyResult<Report> {
        run.on(&self.0, |cluster| cluster.place(&PlaceOptions::default().strict(strict))).map(Report)
    }

    fn explain(&self, run: Run, pod: &str) -> PyResult<Report> {
        run.on(&self.0, |cluster| cluster.explain(pod)).map(Report)
    }

    #[staticmethod]
    fn generate(run: Run, name: &str, nodes: usize, pods: Option<usize>, seed: u64) -> PyResult<Self> {
        let options = given!(GenerateOptions::default().nodes(nodes).seed(seed), pods);
        run.on(&podfit::Cluster::new(), |_| podfit::Cluster::generate(name, &options)).map(Self)
    }

    /// With `None`, to each autoscaler's maximum.
    fn scale(&self, run: Run, factor: Option<f64>) -> PyResult<Self> {
        run.on(&self.0, |cluster| factor.map_or_else(|| cluster.scale_to_hpa_max(), |it| cluster.scale(it))).map(Self)
    }

    fn with_requests(&self, run: Run, table: Rows) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.with_requests(table)).map(Self)
    }

    fn share_gpus(&self, run: Run) -> PyResult<Self> {
        run.on(&self.0, podfit::Cluster::share_gpus).map(Self)
    }

    fn with_vpa_requests(&self, run: Run) -> PyResult<Self> {
        run.on(&self.0, podfit::Cluster::with_vpa_requests).map(Self)
    }

    fn get(&self, py: Python<'_>, name: &str, namespace: Option<&str>) -> PyResult<String> {
        briefly(py, || self.0.get(name, namespace))
    }

    fn patch(&self, run: Run, name: &str, namespace: Option<&str>, patch: &str) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.patch(name, namespace, patch)).map(Self)
    }

    fn delete(&self, run: Run, name: &str, namespace: Option<&str>) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.delete(name, namespace)).map(Self)
    }

    fn with_replicas(&self, run: Run, workload: &str, namespace: Option<&str>, replicas: u32) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.with_replicas(workload, namespace, replicas)).map(Self)
    }

    fn scale_workload(&self, run: Run, workload: &str, namespace: Option<&str>, factor: f64) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.scale_workload(workload, namespace, factor)).map(Self)
    }

    fn add_nodes(&self, run: Run, like: &str, count: usize, zone: Option<String>, catalog: Catalog) -> PyResult<Self> {
        let options = given!(AddNodesOptions::default(), zone);
        run.on(&self.0, |cluster| cluster.add_nodes(like, count, &options.catalog(catalog_options(catalog)?))).map(Self)
    }

    fn repack(&self, run: Run) -> PyResult<Self> {
        run.on(&self.0, podfit::Cluster::repack).map(Self)
    }

    fn with_scheduler_alias(&self, run: Run, name: &str) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.with_scheduler_alias(name)).map(Self)
    }

    /// `inputs` has the events, a script and a load table. `rules` has the end, a pod's start-up time, the order of
    /// evictions, and whether downtime fails.
    fn simulate(
        &self,
        run: Run,
        inputs: (Vec<String>, Option<PathBuf>, Option<Rows>),
        rules: (String, String, String, bool),
        catalog: Catalog,
        nodes: Autoscaling,
    ) -> PyResult<Report> {
        let ((events, script, load), (until, startup, ranking, downtime)) = (inputs, rules);
        let simulate = |cluster: &podfit::Cluster| {
            let options = SimulateOptions::default().until(parse_duration(&until)?).startup(parse_duration(&startup)?);
            let options = options.eviction_ranking(ranking.parse::<EvictionRanking>()?).fail_on_downtime(downtime);
            cluster.simulate(events, &given!(supplied!(options, catalog, nodes), script, load))
        };
        run.on(&self.0, simulate).map(Report)
    }

    /// `loss` has `remove` and `available`.
    fn survive(
        &self,
        run: Run,
        by: &str,
        loss: (bool, bool),
        catalog: Catalog,
        nodes: Autoscaling,
    ) -> PyResult<Report> {
        let options = SurviveOptions::default().remove(loss.0).available(loss.1);
        run.on(&self.0, |cluster| cluster.survive(by, &supplied!(options, catalog, nodes))).map(Report)
    }

    fn headroom(&self, run: Run, of: Vec<Manifests>, namespace: Option<String>) -> PyResult<Report> {
        run.on(&self.0, |cluster| cluster.headroom(of, &given!(HeadroomOptions::default(), namespace))).map(Report)
    }

    /// `fleet` has the most types, and whether zones are balanced.
    fn grow(
        &self,
        run: Run,
        catalog: Catalog,
        terms: Terms,
        fleet: (Option<usize>, bool),
        nodes: Autoscaling,
    ) -> PyResult<Report> {
        let (max_types, options) = (fleet.0, GrowOptions::default().balance_zones(fleet.1));
        run.on(&self.0, |cluster| cluster.grow(&given!(planned!(supplied!(options, catalog, nodes), terms), max_types)))
            .map(Report)
    }

    fn shrink(&self, run: Run, catalog: Catalog, terms: Terms, replace: bool, nodes: Autoscaling) -> PyResult<Report> {
        let options = ShrinkOptions::default().replace(replace);
        run.on(&self.0, |cluster| cluster.shrink(&planned!(supplied!(options, catalog, nodes), terms))).map(Report)
    }

    /// `scope` has the workloads, the rules and the severity that fails.
    fn audit(
        &self,
        run: Run,
        scope: (Vec<String>, Vec<String>, String),
        usages: Vec<Rows>,
        sizing: Sizing,
        saving: (bool, Catalog),
    ) -> PyResult<Report> {
        let ((cpu, memory), (request_factor, limit_factor), (min_cpu, min_memory), keep_limits) = sizing;
        let options = AuditOptions::default().workloads(scope.0).rules(scope.1).usages(all::<_, TableSource>(usages));
        let options = options.cpu(cpu).memory(memory).request_factor(request_factor).limit_factor(limit_factor);
        let options = options.min_cpu(min_cpu).min_memory(min_memory).keep_limits(keep_limits).savings(saving.0);
        let audit = |cluster: &podfit::Cluster| {
            cluster.audit(&options.fail_on(scope.2.parse::<Severity>()?).catalog(catalog_options(saving.1)?))
        };
        run.on(&self.0, audit).map(Report)
    }

    /// `releases` has the base and the head.
    fn diff(
        &self,
        run: Run,
        releases: (Vec<Manifests>, Vec<Manifests>),
        namespace: Option<String>,
        fail_on: &str,
        catalog: Catalog,
    ) -> PyResult<Report> {
        let (base, head) = (all::<_, Source>(releases.0), releases.1);
        run.on(&self.0, |cluster| cluster.diff(head, &given!(diff_options(fail_on, catalog)?.base(base), namespace)))
            .map(Report)
    }

    fn compare(&self, run: Run, other: &Self, fail_on: &str, catalog: Catalog) -> PyResult<Report> {
        run.on(&self.0, |cluster| cluster.compare(&other.0, &diff_options(fail_on, catalog)?)).map(Report)
    }

    fn cost(&self, run: Run, catalog: Catalog, by: String, usages: Vec<Rows>) -> PyResult<Report> {
        let options = CostOptions::default().by(by).usages(all::<_, TableSource>(usages));
        run.on(&self.0, |cluster| cluster.cost(catalog_options(catalog)?, &options)).map(Report)
    }

    fn forecast(
        &self,
        run: Run,
        months: usize,
        growth: Vec<String>,
        catalog: Catalog,
        terms: Terms,
        balance_zones: bool,
    ) -> PyResult<Report> {
        let (survive, remove, available, reserve, pack) = terms;
        let options =
            ForecastOptions::default().balance_zones(balance_zones).remove(remove).available(available).pack(pack);
        let forecast = |cluster: &podfit::Cluster| {
            let options = options.reserve(parse_share(&reserve)?).catalog(catalog_options(catalog)?);
            cluster.forecast(months, growth, &given!(options, survive))
        };
        run.on(&self.0, forecast).map(Report)
    }

    fn replay(&self, run: Run, keep_duration: bool, step: &str, queue: &str, inflate: Option<f64>) -> PyResult<Report> {
        let options = given!(ReplayOptions::default().keep_duration(keep_duration), inflate);
        run.on(&self.0, |cluster| {
            cluster.replay(&options.step(parse_duration(step)?).queue(queue.parse::<QueueOrder>()?))
        })
        .map(Report)
    }
}
