//! ResourceQuotas: what a pod or a claim costs, and what a namespace has left.

use std::sync::Arc;

use super::{Qos, Rejection, defaults, object_count, qos};
use crate::cluster::Snapshot;
use crate::model::{
    Claim, Notation, Pod, PodName, PodSpec, PodTemplate, PodTerm, Quantity, Quota, Requirement, ResourceClaim, Text,
    is_extended, is_hugepages, names,
};

const ONE: Quantity = Quantity::from_units(1, Notation::Decimal);

/// One line of a quota.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QuotaUsage {
    pub namespace: Text,
    pub name: Text,
    pub resource: Text,
    pub used: Quantity,
    pub hard: Quantity,
}

/// Every line of every quota, by namespace and name.
pub(crate) fn quota_usage(snapshot: &Snapshot) -> Vec<QuotaUsage> {
    let mut namespaces: Vec<&Text> = snapshot.all::<Quota>().map(|quota| &quota.namespace).collect();
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces.into_iter().flat_map(|namespace| quota_usage_in(snapshot, namespace)).collect()
}

pub(crate) fn quota_usage_in(snapshot: &Snapshot, namespace: &Text) -> Vec<QuotaUsage> {
    Ledger::open(snapshot, namespace).map(|ledger| ledger.usage().collect()).unwrap_or_default()
}

/// The running usage of one namespace's quotas.
#[derive(Clone)]
pub(super) struct Ledger {
    accounts: Vec<Account>,
    /// The last template that was charged, for its replicas.
    last: Option<(Arc<PodTemplate>, Result<Bill, Rejection>)>,
    /// By pod, what the claims that were made for it cost. They go when it does.
    own_claims: ahash::AHashMap<PodName, Bill>,
}

#[derive(Clone)]
struct Account {
    quota: Arc<Quota>,
    /// In the order of `quota.hard`.
    used: Vec<Quantity>,
}

/// What one object costs, in the order of the accounts and their lines.
type Bill = Vec<Charge>;

#[derive(Clone)]
struct Charge {
    account: usize,
    line: usize,
    amount: Quantity,
    hard: Quantity,
}

impl Ledger {
    /// `None` if the namespace has no quota.
    pub fn open(snapshot: &Snapshot, namespace: &Text) -> Option<Self> {
        let mut quotas = snapshot.in_namespace::<Quota>(namespace).peekable();
        quotas.peek()?;
        Some(Self::count(snapshot, namespace, quotas.cloned()))
    }

    /// Adds the namespace's objects to what each quota knows to be used besides.
    pub fn count(snapshot: &Snapshot, namespace: &Text, quotas: impl IntoIterator<Item = Arc<Quota>>) -> Self {
        let account = |quota: Arc<Quota>| {
            let objects = |line: &str| match quota.scopes.is_empty() && !measures_pods(line) {
                true => object_count::counted(snapshot, namespace, line),
                false => Quantity::ZERO,
            };
            let used =
                quota.hard.names().map(|line| quota.used.get(line).unwrap_or_default() + objects(line)).collect();
            Account { quota, used }
        };
        let mut ledger =
            Self { accounts: quotas.into_iter().map(account).collect(), last: None, own_claims: Default::default() };
        let (mut billed, mut bill) = (None, Bill::new());
        for pod in
            snapshot.pods_in(namespace).into_iter().map(|id| snapshot.glance(id).like).filter(|pod| is_charged(pod))
        {
            let key = (Arc::as_ptr(&pod.template), pod.status.phase.is_finished());
            if billed.replace(key) != Some(key) {
                bill = ledger.pod_bill(pod.spec(), key.1);
            }
            add(&mut ledger.accounts, &bill);
        }
        for claim in snapshot.in_namespace::<Claim>(namespace).filter(|claim| claim.exists) {
            let bill = ledger.claim_bill(claim);
            add(&mut ledger.accounts, &bill);
        }
        for claim in snapshot.in_namespace::<ResourceClaim>(namespace).filter(|claim| claim.refusal.is_none()) {
            let bill = ledger.resource_claim_bill(claim);
            add(&mut ledger.accounts, &bill);
            ledger.note_owner(claim, bill);
        }
        ledger
    }

    pub fn charge_resource_claim(&mut self, claim: &ResourceClaim) -> Result<(), Rejection> {
        let bill = self.resource_claim_bill(claim);
        pay(&mut self.accounts, &bill).map(|()| self.note_owner(claim, bill))
    }

    fn resource_claim_bill(&self, claim: &ResourceClaim) -> Bill {
        let cost = |line: &str| match line.strip_suffix(names::DEVICES_OF_CLASS) {
            Some(class) => Some(Quantity::from_units(claim.spec.most_of(class), Notation::Decimal)),
            None => (line == "count/resourceclaims.resource.k8s.io").then_some(ONE),
        };
        self.bill(|_| false, cost)
    }

    fn note_owner(&mut self, claim: &ResourceClaim, bill: Bill) {
        if let Some((pod, _)) = claim.made_for.as_ref().filter(|_| !bill.is_empty()) {
            self.own_claims.entry(pod.clone()).or_default().extend(bill);
        }
    }

    pub fn charge_pod(&mut self, template: &Arc<PodTemplate>) -> Result<(), Rejection> {
        let last = self.last.take().filter(|(last, _)| Arc::ptr_eq(last, template)).unwrap_or_else(|| {
            let bill = self.check_sizes_are_stated(&template.spec).map(|()| self.pod_bill(&template.spec, false));
            (template.clone(), bill)
        });
        let (_, bill) = self.last.insert(last);
        pay(&mut self.accounts, bill.as_ref().map_err(Rejection::clone)?)
    }

    /// As many of `count` as fit, which it returns.
    pub fn charge_replicas(&mut self, template: &Arc<PodTemplate>, count: usize) -> usize {
        if count == 0 || self.charge_pod(template).is_err() {
            return 0;
        }
        let Some((_, Ok(bill))) = &self.last else { unreachable!("it has just been paid") };
        let fitting = |most: i128, it: &Charge| {
            let (room, each) = (it.hard.milli() - self.accounts[it.account].used[it.line].milli(), it.amount.milli());
            if most * each <= room { most } else { room / each }
        };
        let more = bill.iter().fold(count as i128 - 1, fitting).max(0);
        for Charge { account, line, amount, .. } in bill {
            let used = &mut self.accounts[*account].used[*line];
            *used = *used + Quantity::from_milli(amount.milli() * more, amount.notation());
        }
        1 + more as usize
    }

    pub fn charge_claim(&mut self, claim: &Claim) -> Result<(), Rejection> {
        let bill = self.claim_bill(claim);
        pay(&mut self.accounts, &bill)
    }

    pub fn release(&mut self, pod: &Pod) {
        if let Some(bill) = self.own_claims.remove(&pod.name) {
            self.refund(bill);
        }
        if is_charged(pod) {
            self.refund(self.pod_bill(pod.spec(), pod.status.phase.is_finished()));
        }
    }

    pub fn release_claim(&mut self, claim: &Claim) {
        self.refund(self.claim_bill(claim));
    }

    fn refund(&mut self, bill: Bill) {
        for charge in bill {
            let used = &mut self.accounts[charge.account].used[charge.line];
            *used = (*used - charge.amount).max(Quantity::ZERO);
        }
    }

    pub fn usage(&self) -> impl Iterator<Item = QuotaUsage> {
        self.accounts.iter().flat_map(|Account { quota, used }| {
            quota.hard.iter().zip(used).map(|((resource, hard), used)| QuotaUsage {
                namespace: quota.namespace.clone(),
                name: quota.name.clone(),
                resource: resource.clone(),
                used: *used,
                hard,
            })
        })
    }

    fn pod_bill(&self, spec: &PodSpec, finished: bool) -> Bill {
        let cost = |line: &str| if finished { (line == "count/pods").then_some(ONE) } else { pod_cost(spec, line) };
        self.bill(|scope| pod_is_in(scope, spec), cost)
    }

    fn claim_bill(&self, claim: &Claim) -> Bill {
        let is_in = |scope: &Requirement| {
            scope.key == "VolumeAttributesClass" && scope.accepts(claim.attributes_class.as_ref())
        };
        self.bill(is_in, |line| claim_cost(claim, line))
    }

    fn bill(&self, is_in: impl Fn(&Requirement) -> bool, cost: impl Fn(&str) -> Option<Quantity>) -> Bill {
        let mut bill = Bill::new();
        for (account, Account { quota, .. }) in self.accounts.iter().enumerate() {
            if quota.scopes.iter().all(&is_in) {
                bill.extend(quota.hard.iter().enumerate().filter_map(|(line, (name, hard))| {
                    Some(Charge { account, line, amount: cost(name).filter(|amount| !amount.is_zero())?, hard })
                }));
            }
        }
        bill
    }

    /// A quota on cpu or memory can only be enforced if every container says how much it takes.
    fn check_sizes_are_stated(&self, spec: &PodSpec) -> Result<(), Rejection> {
        if defaults::has_pod_resources(&spec.rules) {
            return Ok(());
        }
        for Account { quota, .. } in &self.accounts {
            if !quota.scopes.iter().all(|scope| pod_is_in(scope, spec)) {
                continue;
            }
            let missing: Vec<String> = quota.hard.names().filter_map(|line| unstated(spec, line)).collect();
            if !missing.is_empty() {
                let detail = format!("failed quota: {}: must specify {}", quota.name, missing.join("; "));
                return Err(Rejection::forbidden([detail]));
            }
        }
        Ok(())
    }
}

/// A pod that still waits for admission costs nothing.
fn is_charged(pod: &Pod) -> bool {
    (pod.status.exists || pod.node.is_some()) && !pod.status.overdue
}

fn add(accounts: &mut [Account], bill: &Bill) {
    for charge in bill {
        let used = &mut accounts[charge.account].used[charge.line];
        *used = *used + charge.amount;
    }
}

/// Adds the whole bill, or nothing if that would exceed a quota.
fn pay(accounts: &mut [Account], bill: &Bill) -> Result<(), Rejection> {
    let used = |charge: &Charge| accounts[charge.account].used[charge.line];
    let excess = bill.iter().filter(|charge| used(charge) + charge.amount > charge.hard);
    let Some(account) = excess.clone().next().map(|charge| charge.account) else {
        add(accounts, bill);
        return Ok(());
    };
    let quota = &accounts[account].quota;
    let lines: Vec<&Text> = quota.hard.names().collect();
    let list = |value: &dyn Fn(&Charge) -> Quantity| {
        let own = excess.clone().filter(|charge| charge.account == account);
        own.map(|charge| format!("{}={}", lines[charge.line], value(charge))).collect::<Vec<_>>().join(",")
    };
    Err(Rejection::forbidden([format!(
        "exceeded quota: {}, requested: {}, used: {}, limited: {}",
        quota.name,
        list(&|charge| charge.amount),
        list(&used),
        list(&|charge| charge.hard),
    )]))
}

fn pod_is_in(scope: &Requirement, spec: &PodSpec) -> bool {
    match scope.key.as_str() {
        "Terminating" => spec.rules.active_deadline_seconds.is_some(),
        "NotTerminating" => spec.rules.active_deadline_seconds.is_none(),
        "BestEffort" => qos(spec) == Qos::BestEffort,
        "NotBestEffort" => qos(spec) != Qos::BestEffort,
        "PriorityClass" => scope.accepts(spec.rules.priority_class.as_ref()),
        "CrossNamespacePodAffinity" => spec.rules.pod_terms().any(PodTerm::names_namespaces),
        _ => false,
    }
}

/// What a line of a quota measures of a pod.
enum Measure<'a> {
    Count,
    Request(&'a str),
    Limit(&'a str),
}

fn measure(line: &str) -> Option<Measure<'_>> {
    let is_basic = |name| matches!(name, "cpu" | "memory" | "ephemeral-storage");
    if let Some(name) = line.strip_prefix("requests.") {
        (is_basic(name) || is_hugepages(name) || is_extended(name)).then_some(Measure::Request(name))
    } else if let Some(name) = line.strip_prefix("limits.") {
        is_basic(name).then_some(Measure::Limit(name))
    } else if matches!(line, "pods" | "count/pods") {
        Some(Measure::Count)
    } else {
        (is_basic(line) || is_hugepages(line)).then_some(Measure::Request(line))
    }
}

/// Whether pods are charged to this line of a quota.
pub(super) fn measures_pods(line: &str) -> bool {
    measure(line).is_some()
}

fn pod_cost(spec: &PodSpec, line: &str) -> Option<Quantity> {
    match measure(line)? {
        Measure::Count => Some(ONE),
        Measure::Request(name) => spec.effective_request(name),
        Measure::Limit(name) => spec.effective_limit(name),
    }
}

/// `limits.cpu for: a,b`, if the line is about cpu or memory and some containers do not state it.
fn unstated(spec: &PodSpec, line: &str) -> Option<String> {
    let (name, is_limit) = match measure(line)? {
        Measure::Request(name @ ("cpu" | "memory")) => (name, false),
        Measure::Limit(name @ ("cpu" | "memory")) => (name, true),
        _ => return None,
    };
    let silent =
        spec.containers.iter().filter(|one| if is_limit { &one.limits } else { &one.requests }.get(name).is_none());
    silent.clone().next()?;
    let mut names: Vec<&str> = silent.map(|container| container.name.as_str()).collect();
    names.sort_unstable();
    Some(format!("{line} for: {}", names.join(",")))
}

fn claim_cost(claim: &Claim, line: &str) -> Option<Quantity> {
    let line = match line.split_once(".storageclass.storage.k8s.io/") {
        Some((class, line)) => (claim.class.as_deref() == Some(class)).then_some(line)?,
        None => line,
    };
    match line {
        "persistentvolumeclaims" | "count/persistentvolumeclaims" => Some(ONE),
        "requests.storage" => Some(claim.request),
        _ => None,
    }
}
