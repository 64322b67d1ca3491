//! The benchmark clusters, made one object at a time.

use std::iter;
use std::sync::Arc;

use arcstr::literal;

use super::production;
use super::random::Random;
use super::scheduler_perf::CASES;
use crate::error::{Error, Result};
use crate::model::names::{CPU, DEFAULT_NAMESPACE, HOSTNAME, MEMORY, PODS, ZONE};
use crate::model::*;

crate::options::options! {
    /// The size of a generated cluster, and which of its kind it is.
    pub struct GenerateOptions {
        /// How many nodes. The default, 5,000, is the most that Kubernetes supports.
        nodes: usize = 5000,
        /// How many pods to place. Unless given it is 30 for each node, or as in scheduler_perf.
        pods: Option<usize>,
        /// The same seed gives the same cluster.
        seed: u64,
    }
}

/// Makes the next workload, or bare pod, given its index and the pods still to be made. Returns its pod count too.
type Maker = fn(&mut Random, u32, u32) -> (Object, u32);

/// Each with what makes its workloads on the common nodes, unless it has nodes of its own.
const BENCHMARKS: [(&str, Option<Maker>); 6] = [
    ("uniform", Some(uniform)),
    ("spread", Some(spread)),
    ("affinity", Some(affinity)),
    ("mixed", Some(mixed)),
    ("distinct", Some(distinct)),
    ("production", None),
];

pub fn benchmark_names() -> Vec<&'static str> {
    BENCHMARKS.iter().map(|(name, _)| *name).chain(CASES.iter().map(|case| case.name)).collect()
}

/// The nodes and then the workloads of the benchmark called `name`.
pub fn generate(name: &str, options: &GenerateOptions) -> Result<Box<dyn Iterator<Item = Object> + Send>> {
    if let Some(case) = CASES.iter().find(|case| case.name == name) {
        limits::NODES.check(options.nodes)?;
        let [running, measured] = case.counts(options.nodes);
        let measured = options.pods.unwrap_or(measured);
        limits::PODS.check(running.saturating_add(measured))?;
        return Ok(Box::new(production::objects(case.manifests(options.nodes, measured))));
    }
    let Some((_, make)) = BENCHMARKS.into_iter().find(|(known, _)| *known == name) else {
        let names = benchmark_names().join(", ");
        return Err(Error::usage(format!("no benchmark is called {name:?}; there are {names}")));
    };
    limits::NODES.check(options.nodes)?;
    let pods = options.pods.unwrap_or(30 * options.nodes);
    limits::PODS.check(pods)?;
    let Some(make) = make else { return Ok(Box::new(production::cluster(options.nodes, pods, options.seed))) };
    let (mut random, mut nodes) = (Random::new(options.seed), 0..options.nodes);
    let (mut index, mut left) = (0, pods as u32);
    Ok(Box::new(iter::from_fn(move || match nodes.next() {
        Some(index) => Some(Object::Node(Arc::new(node(&mut random, index)))),
        None if left == 0 => None,
        None => {
            let (object, count) = make(&mut random, index, left);
            (index, left) = (index + 1, left - count);
            Some(object)
        }
    })))
}

struct Pool {
    /// The share of the nodes in this pool and those before it.
    up_to: f64,
    name: Text,
    cores: i64,
    gigabytes: i64,
    gpus: i64,
    taint: Option<Effect>,
}

pub const GPU: Text = literal!("nvidia.com/gpu");
const POOL: Text = literal!("pool");
static POOLS: [Pool; 5] = [
    Pool { up_to: 0.45, name: literal!("general"), cores: 16, gigabytes: 64, gpus: 0, taint: None },
    Pool { up_to: 0.65, name: literal!("compute"), cores: 32, gigabytes: 64, gpus: 0, taint: None },
    Pool { up_to: 0.80, name: literal!("memory"), cores: 16, gigabytes: 128, gpus: 0, taint: None },
    Pool {
        up_to: 0.95,
        name: literal!("spot"),
        cores: 48,
        gigabytes: 192,
        gpus: 0,
        taint: Some(Effect::PreferNoSchedule),
    },
    Pool { up_to: 1.00, name: literal!("gpu"), cores: 64, gigabytes: 512, gpus: 8, taint: Some(Effect::NoSchedule) },
];

fn node(random: &mut Random, index: usize) -> Node {
    let roll = random.fraction();
    let pool = &POOLS[POOLS.partition_point(|pool| pool.up_to <= roll)];
    let name = arcstr::format!("node-{:08x}-{index}", random.word());
    // Nodes of one type differ a little in memory, as they do in real fleets.
    let kibibytes = pool.gigabytes * 1_000_000 - 4 * i64::from(random.between(0, 63));
    let size = resources([(CPU, pool.cores * 1000 - 110), (MEMORY, kibibytes << 10), (PODS, 110), (GPU, pool.gpus)]);
    let zone = arcstr::format!("zone-{}", index % 3);
    Node {
        labels: [(HOSTNAME, name.clone()), (ZONE, zone), (POOL, pool.name.clone())].into_iter().collect(),
        name,
        taints: Vec::from_iter(pool.taint.map(|effect| Taint { key: POOL, value: pool.name.clone(), effect })),
        capacity: size.clone(),
        allocatable: size,
        ..Node::default()
    }
}

/// One Job of identical pods.
fn uniform(_: &mut Random, _: u32, pods: u32) -> (Object, u32) {
    let mut template = template(100, 500);
    template.spec.rules_mut().restart_policy = RestartPolicy::Never;
    let mut job = Workload::deployment(literal!("job"), pods, Selector::default(), template);
    (job.key.kind, job.details) = (WorkloadKind::Job, WorkloadDetails::Job(Box::default()));
    (Object::Workload(Arc::new(job)), pods)
}

/// Deployments of 100 with a hard zone spread and a soft host spread.
fn spread(random: &mut Random, index: u32, left: u32) -> (Object, u32) {
    let mut template = usual_template(random);
    spread_out(template.spec.rules_mut(), index);
    deployment(index, left.min(100), template)
}

/// Deployments of 100, one pod to a host, each drawn to the zones of an earlier one.
fn affinity(random: &mut Random, index: u32, left: u32) -> (Object, u32) {
    let mut template = usual_template(random);
    befriend(template.spec.rules_mut(), index, random.between(0, index));
    deployment(index, left.min(100), template)
}

/// Many small Deployments and a few large ones, with the rules of a shared cluster.
fn mixed(random: &mut Random, index: u32, left: u32) -> (Object, u32) {
    let replicas = left.min(1000).min((2.0 * random.pareto(1.1)) as u32);
    let mut template = usual_template(random);
    let rules = template.spec.rules_mut();
    match random.fraction() {
        ..0.25 => spread_out(rules, index),
        0.25..0.40 => befriend(rules, index, random.between(0, index)),
        0.40..0.55 => rules.pod_anti_affinity.preferred.push(Weighted { weight: 100, term: term(index, HOSTNAME) }),
        0.55..0.65 => {
            let expressions = vec![Requirement::equal(POOL, literal!("compute"))];
            rules.node_affinity.preferred.push(Weighted { weight: 80, term: NodeTerm { expressions, fields: vec![] } });
        }
        _ => {}
    }
    let toleration = |value| Toleration { key: POOL, value, ..Toleration::default() };
    if random.fraction() < 0.02 {
        rules.node_selector = [(POOL, literal!("gpu"))].into_iter().collect();
        rules.tolerations.push(toleration(literal!("gpu")));
        template.spec.containers_mut()[0].limits = resources([(GPU, 1)]);
    } else if random.fraction() < 0.3 {
        rules.tolerations.push(toleration(literal!("spot")));
    }
    deployment(index, replicas, template)
}

/// Bare pods that nearly all ask for different amounts, so that no cache helps.
fn distinct(random: &mut Random, index: u32, _: u32) -> (Object, u32) {
    let template = template(random.between(10, 1000), random.between(32, 3000));
    (Object::Pod(Pod::ready(format!("pod-{index}"), Arc::new(template))), 1)
}

fn resources<const N: usize>(amounts: [(Text, i64); N]) -> ResourceList {
    let stated = amounts.into_iter().filter(|(_, amount)| *amount > 0);
    stated.map(|(name, amount)| (name.clone(), quantity_of(&name, amount))).collect()
}

fn template(millicores: u32, mebibytes: u32) -> PodTemplate {
    let requests = resources([(CPU, millicores.into()), (MEMORY, i64::from(mebibytes) << 20)]);
    let spec = PodSpec { containers: vec![Container::requesting(&requests)].into(), ..PodSpec::default() };
    PodTemplate { namespace: DEFAULT_NAMESPACE, spec, details: Some(Arc::default()), ..PodTemplate::default() }
}

fn usual_template(random: &mut Random) -> PodTemplate {
    template(random.choice(&[50, 100, 250, 500, 750, 1500]), random.choice(&[128, 512, 1024, 2048, 4096]))
}

fn app(index: u32) -> Labels {
    [(literal!("app"), arcstr::format!("app-{index}"))].into_iter().collect()
}

fn deployment(index: u32, replicas: u32, template: PodTemplate) -> (Object, u32) {
    let template = PodTemplate { labels: app(index), ..template };
    let selector = Selector::from_labels(&template.labels);
    let workload = Workload::deployment(arcstr::format!("app-{index}"), replicas, selector, template);
    (Object::Workload(Arc::new(workload)), replicas)
}

fn term(index: u32, topology_key: Text) -> PodTerm {
    PodTerm { selector: Some(Selector::from_labels(&app(index))), topology_key, ..PodTerm::default() }
}

fn spread_out(rules: &mut PodRules, index: u32) {
    let selector = Some(Selector::from_labels(&app(index)));
    let constraint = |key, hard| SpreadConstraint { selector: selector.clone(), ..SpreadConstraint::new(key, 1, hard) };
    rules.spread = [constraint(ZONE, true), constraint(HOSTNAME, false)].into();
}

fn befriend(rules: &mut PodRules, index: u32, friend: u32) {
    rules.pod_anti_affinity.required.push(term(index, HOSTNAME));
    rules.pod_affinity.preferred.push(Weighted { weight: 50, term: term(friend, ZONE) });
}
