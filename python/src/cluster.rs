//! A cluster, and each operation on it.

use std::path::PathBuf;

use podfit::*;
use pyo3::prelude::*;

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

/// Sets the options that `grow` and `shrink` share.
macro_rules! planned {
    ($options:expr, $catalog:expr, $terms:expr) => {{
        let ((catalog, prices, region, cloud, spot), (survive, remove, available, reserve, pack)) = ($catalog, $terms);
        let cloud = cloud.map(|name| name.parse::<Cloud>()).transpose()?;
        let options =
            $options.spot(spot).remove(remove).available(available).reserve(parse_share(&reserve)?).pack(pack);
        given!(options, catalog, prices, region, cloud, survive)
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
        node_table: Option<Rows>,
        pod_table: Option<Rows>,
        cronjobs: bool,
        helm: Option<String>,
        kinds: Vec<Manifests>,
        kubernetes: Option<String>,
    ) -> PyResult<Self> {
        let kinds = Vec::from_iter(kinds.into_iter().map(Source::from));
        let options = given!(LoadOptions::default().cronjobs(cronjobs).kinds(kinds), namespace, node_table, pod_table);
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

    fn repack(&self, run: Run) -> PyResult<Self> {
        run.on(&self.0, podfit::Cluster::repack).map(Self)
    }

    fn with_scheduler_alias(&self, run: Run, name: &str) -> PyResult<Self> {
        run.on(&self.0, |cluster| cluster.with_scheduler_alias(name)).map(Self)
    }

    fn simulate(
        &self,
        run: Run,
        events: Vec<String>,
        script: Option<PathBuf>,
        until: &str,
        startup: &str,
        ranking: &str,
    ) -> PyResult<Report> {
        let simulate = |cluster: &podfit::Cluster| {
            let options = SimulateOptions::default().until(parse_duration(until)?).startup(parse_duration(startup)?);
            cluster.simulate(events, &given!(options.eviction_ranking(ranking.parse::<EvictionRanking>()?), script))
        };
        run.on(&self.0, simulate).map(Report)
    }

    fn survive(&self, run: Run, by: &str, remove: bool, available: bool) -> PyResult<Report> {
        let options = SurviveOptions::default().remove(remove).available(available);
        run.on(&self.0, |cluster| cluster.survive(by, &options)).map(Report)
    }

    fn headroom(&self, run: Run, of: Vec<Manifests>, namespace: Option<String>) -> PyResult<Report> {
        run.on(&self.0, |cluster| cluster.headroom(of, &given!(HeadroomOptions::default(), namespace))).map(Report)
    }

    /// `fleet` has the most types, and whether zones are balanced.
    fn grow(&self, run: Run, catalog: Catalog, terms: Terms, fleet: (Option<usize>, bool)) -> PyResult<Report> {
        let (max_types, options) = (fleet.0, GrowOptions::default().balance_zones(fleet.1));
        run.on(&self.0, |cluster| cluster.grow(&given!(planned!(options, catalog, terms), max_types))).map(Report)
    }

    fn shrink(&self, run: Run, catalog: Catalog, terms: Terms, replace: bool) -> PyResult<Report> {
        let options = ShrinkOptions::default().replace(replace);
        run.on(&self.0, |cluster| cluster.shrink(&planned!(options, catalog, terms))).map(Report)
    }

    /// `scope` has the workloads and the rules, and `factors` those for requests and for limits.
    fn audit(
        &self,
        run: Run,
        scope: (Vec<String>, Vec<String>),
        fail_on: &str,
        usage: Option<Rows>,
        factors: (f64, f64),
    ) -> PyResult<Report> {
        let options =
            AuditOptions::default().workloads(scope.0).rules(scope.1).request_factor(factors.0).limit_factor(factors.1);
        run.on(&self.0, |cluster| cluster.audit(&given!(options.fail_on(fail_on.parse::<Severity>()?), usage)))
            .map(Report)
    }

    fn replay(&self, run: Run, keep_duration: bool, step: &str) -> PyResult<Report> {
        let options = ReplayOptions::default().keep_duration(keep_duration);
        run.on(&self.0, |cluster| cluster.replay(&options.step(parse_duration(step)?))).map(Report)
    }
}
