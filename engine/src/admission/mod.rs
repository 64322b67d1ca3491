//! What the API server does to a write: `write` merges and validates updates, and the rest admits new pods and claims
//! with defaults, classes, sidecars, validation, LimitRanges, the policies of namespaces, and quotas.
//!
//! Work is done once for each template, and once for each set of rules that templates share. What was shared on the
//! way in is shared on the way out.

mod classes;
mod defaults;
mod dump;
mod gates;
mod ledgers;
mod limit_range;
mod namespace;
mod object_count;
mod pod_security;
mod qos;
mod quota;
mod rejection;
mod sidecars;
mod validation;
mod write;

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

pub(crate) use classes::Mode;
pub(crate) use defaults::defaulted;
pub(crate) use dump::{complete_dump, with_usage};
pub(crate) use gates::warn_if_later;
pub(crate) use qos::{Qos, qos};
pub(crate) use quota::{QuotaUsage, quota_usage, quota_usage_in};
pub(crate) use rejection::Rejection;
pub(crate) use write::{Writes, abridged, admit_workload, is_applied_server_side, patched};

use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::{
    Claim, ClaimOrigin, Containers, LimitRange, Owner, Pod, PodRules, PodSpec, PodTemplate, Quota, ResourceClaim,
    StorageClass, Text, Workload,
};
use ledgers::Ledgers;
use namespace::NamespacePolicy;
use quota::Ledger;

type Verdict = Result<Arc<PodTemplate>, Rejection>;

/// Admits pods to one cluster. It remembers the classes, LimitRanges and quota usage that it meets, so make a new one
/// when those change by any other hand.
#[derive(Default)]
pub(crate) struct Admission {
    last: Option<Memo>,
    /// These two are keyed by the address of an `Arc` that the value keeps alive.
    templates: AHashMap<(usize, Mode), Memo>,
    rules: AHashMap<(usize, Mode), Settled>,
    /// Rules that were completed for one pod, by value, so that pods that end up alike share them again.
    completed: AHashSet<Arc<PodRules>>,
    namespaces: AHashMap<Text, Option<Arc<NamespacePolicy>>>,
    ledgers: Ledgers,
    warnings: Warnings,
}

/// A clone has the quota usage, which is what a transaction must put back, and works templates out afresh.
impl Clone for Admission {
    fn clone(&self) -> Self {
        Self { ledgers: self.ledgers.clone(), warnings: self.warnings.clone(), ..Self::default() }
    }

    /// Keeps the templates, so that pods from before and after a rollback share them.
    fn clone_from(&mut self, earlier: &Self) {
        self.ledgers.clone_from(&earlier.ledgers);
        self.warnings.clone_from(&earlier.warnings);
    }
}

struct Memo {
    source: Arc<PodTemplate>,
    mode: Mode,
    verdict: Verdict,
    /// It is a new pod's, in a namespace that has no policy.
    is_unpoliced: bool,
}

/// What follows from a pod's rules alone.
struct Settled {
    _source: Arc<PodRules>,
    rules: Arc<PodRules>,
    /// A class refused the pod, which comes before validation.
    refusal: Option<Box<Rejection>>,
    /// The pod's labels or containers still have to be folded into the rules.
    incomplete: bool,
    /// The rules are complete and pass validation.
    valid: bool,
    /// There is overhead that no RuntimeClass defines, which comes after validation.
    stray_overhead: bool,
}

/// A workload's template as its pods would be stored. If they would be refused, it only gets its defaults.
pub(crate) fn admitted(snapshot: &Snapshot, workload: &Workload) -> Arc<PodTemplate> {
    // The sidecars that live pods show are found by their owner.
    let owner = Some(Owner::new(workload.key.kind, workload.key.name.clone()).into());
    let (template, mut admission) =
        (Arc::new(PodTemplate { owner, ..PodTemplate::clone(&workload.template) }), Admission::new());
    admission.template(snapshot, &template, Mode::New).unwrap_or_else(|_| admission.running(snapshot, &template))
}

impl Admission {
    pub fn new() -> Self {
        Self::default()
    }

    /// The template as the API server would store it, or its refusal. Quota is left to [`Self::charge`].
    pub fn template(&mut self, snapshot: &Snapshot, source: &Arc<PodTemplate>, mode: Mode) -> Verdict {
        let key = (Arc::as_ptr(source).addr(), mode);
        // A bare pod's template has at most two holders, its pod and our caller, and will not come again.
        let shared = Arc::strong_count(source) > 2;
        let last = self.last.as_ref().filter(|last| Arc::ptr_eq(&last.source, source) && last.mode == mode);
        if let Some(memo) = last.or_else(|| shared.then(|| self.templates.get(&key)).flatten()) {
            return memo.verdict.clone();
        }
        if !shared && let Some(last) = self.like_last_ordinal(source, mode) {
            return Ok(Arc::new(
                source.with_spec(PodSpec { volumes: source.spec.volumes.clone(), ..last.spec.clone() }),
            ));
        }
        let verdict = self.admit(snapshot, source, mode).map(Arc::new);
        let is_unpoliced = mode == Mode::New && matches!(self.namespaces.get(&source.namespace), Some(None));
        let memo = || Memo { source: source.clone(), mode, verdict: verdict.clone(), is_unpoliced };
        if shared {
            self.templates.insert(key, memo());
        }
        self.last = Some(memo());
        verdict
    }

    /// Admits and charges the next pod of a StatefulSet in the template that it has. If it says no, nothing has changed,
    /// and the pod must go the usual way.
    #[inline]
    pub fn next_ordinal(&mut self, snapshot: &Snapshot, template: &mut Arc<PodTemplate>) -> bool {
        let Some(own) = Arc::get_mut(template) else { return false };
        let Some(last) = self.like_last_ordinal(own, Mode::New).cloned() else { return false };
        let is_charged = self.charge(snapshot, &last).is_ok();
        if is_charged {
            (own.spec.containers, own.spec.rules) = (last.spec.containers.clone(), last.spec.rules.clone());
        }
        is_charged
    }

    /// The last template that was admitted, if this one would get the same containers and rules. The pods of a
    /// StatefulSet each have a template, and come one after another. Only `matchLabelKeys` reads an ordinal.
    fn like_last_ordinal(&self, source: &PodTemplate, mode: Mode) -> Option<&Arc<PodTemplate>> {
        let Memo { source: last, verdict: Ok(admitted), .. } = self.last.as_ref().filter(|it| it.mode == mode)? else {
            return None;
        };
        let is_alike = source.differs_only_in_ordinal(last)
            && source.details == last.details
            && admitted.spec.containers.len() == source.spec.containers.len()
            && !defaults::is_incomplete(&source.spec.rules);
        is_alike.then_some(admitted)
    }

    /// The rules for a new pod's own template, if the last one differed only in size and got nothing else. Such a pod
    /// costs no quota.
    #[inline]
    pub fn rules_of_resized(&self, snapshot: &Snapshot, source: &Arc<PodTemplate>) -> Option<&Arc<PodRules>> {
        let Memo { source: last, verdict: Ok(admitted), .. } = self.last.as_ref().filter(|it| it.is_unpoliced)? else {
            return None;
        };
        let address = |it: &PodTemplate| it.details.as_ref().map(Arc::as_ptr);
        let is_alike = Arc::strong_count(source) == 1
            && Containers::ptr_eq(&last.spec.containers, &admitted.spec.containers)
            && address(source) == address(admitted)
            && !defaults::has_pod_resources(&source.spec.rules)
            && source.differs_only_in_size(last);
        let passes = || {
            let is_within_range = || limit_range::check_pod(snapshot, &source.namespace, &source.spec).is_ok();
            validation::sizes_pass(&source.spec) && (snapshot.count::<LimitRange>() == 0 || is_within_range())
        };
        (is_alike && snapshot.count::<Quota>() == 0 && passes()).then_some(&admitted.spec.rules)
    }

    /// The template of a pod that is written as already on a node.
    pub fn running(&mut self, snapshot: &Snapshot, source: &Arc<PodTemplate>) -> Arc<PodTemplate> {
        self.template(snapshot, source, Mode::Running).expect("nothing refuses a running pod")
    }

    /// The same for a copy of a pod that was admitted once, which only its namespace can have turned against.
    pub fn copy(&mut self, snapshot: &Snapshot, mut template: Arc<PodTemplate>) -> Verdict {
        let Some(policy) = self.policy(snapshot, &template.namespace)? else { return Ok(template) };
        if let Some(rules) = policy.mutate(&template.spec)?.filter(|rules| *rules != *template.spec.rules) {
            Arc::make_mut(&mut template).spec.rules = intern(&mut self.completed, rules);
        }
        policy.check_security(&template, &mut self.warnings).map(|()| template)
    }

    /// The error is for a namespace that takes nothing new.
    fn policy(&mut self, snapshot: &Snapshot, namespace: &Text) -> Result<Option<Arc<NamespacePolicy>>, Rejection> {
        let open = || NamespacePolicy::of(snapshot, namespace, &mut self.warnings).map(Arc::new);
        match self.namespaces.entry(namespace.clone()).or_insert_with(open) {
            Some(policy) if policy.is_terminating => Err(Rejection::terminating(namespace)),
            policy => Ok(policy.clone()),
        }
    }

    pub fn open_ledgers(&mut self, snapshot: &Snapshot) {
        snapshot.all::<Quota>().for_each(|quota| _ = self.ledger(snapshot, &quota.namespace));
    }

    /// Has the namespace's usage counted afresh, after a change that no bill stands for.
    pub fn recount(&mut self, namespace: &str) {
        self.ledgers.close(namespace);
    }

    /// Charges one pod of an admitted template to its namespace's quotas, before the pod enters the cluster.
    pub fn charge(&mut self, snapshot: &Snapshot, template: &Arc<PodTemplate>) -> Result<(), Rejection> {
        self.ledger(snapshot, &template.namespace).map_or(Ok(()), |ledger| ledger.charge_pod(template))
    }

    /// The same for as many of `count` as the quotas allow, which it returns.
    pub fn charge_replicas(&mut self, snapshot: &Snapshot, template: &Arc<PodTemplate>, count: usize) -> usize {
        self.ledger(snapshot, &template.namespace).map_or(count, |ledger| ledger.charge_replicas(template, count))
    }

    /// Gives back what a pod that has left the cluster was charged.
    pub fn release(&mut self, pod: &Pod) {
        if let Some(ledger) = self.ledgers.get_mut(pod.namespace()) {
            ledger.release(pod);
        }
    }

    pub fn release_claim(&mut self, claim: &Claim) {
        if let Some(ledger) = self.ledgers.get_mut(&claim.namespace) {
            ledger.release_claim(claim);
        }
    }

    /// Gives a new claim the default class, checks its size and charges it.
    pub fn claim(&mut self, snapshot: &Snapshot, mut claim: Claim, origin: ClaimOrigin) -> Result<Claim, Rejection> {
        self.policy(snapshot, &claim.namespace).map_err(Rejection::of_claim)?;
        if claim.class.is_none() {
            claim.class = StorageClass::default_of(snapshot.all()).map(|class| class.name.clone());
        }
        limit_range::check_claim(snapshot, &claim).map_err(Rejection::of_claim)?;
        if let Some(ledger) = self.ledger(snapshot, &claim.namespace) {
            ledger.charge_claim(&claim).map_err(Rejection::of_claim)?;
        }
        Ok(Claim { exists: true, origin, ..claim })
    }

    /// Charges a claim that is about to be made for a pod.
    pub fn resource_claim(&mut self, snapshot: &Snapshot, claim: &ResourceClaim) -> Result<(), Rejection> {
        let charged = self.ledger(snapshot, &claim.namespace).map(|ledger| ledger.charge_resource_claim(claim));
        charged.unwrap_or(Ok(())).map_err(Rejection::of_resource_claim)
    }

    pub fn warnings(&self) -> &Warnings {
        &self.warnings
    }

    pub fn take_warnings(&mut self) -> Warnings {
        std::mem::take(&mut self.warnings)
    }

    /// Those of another that has admitted for it.
    pub fn add_warnings(&mut self, warnings: &Warnings) {
        self.warnings.merge(warnings);
    }

    fn ledger(&mut self, snapshot: &Snapshot, namespace: &Text) -> Option<&mut Ledger> {
        (snapshot.count::<Quota>() > 0).then(|| self.ledgers.open(snapshot, namespace))?
    }

    fn admit(&mut self, snapshot: &Snapshot, source: &PodTemplate, mode: Mode) -> Result<PodTemplate, Rejection> {
        gates::check(snapshot, source, &mut self.warnings)
            .or_else(|why| if mode == Mode::New { Err(why) } else { Ok(()) })?;
        let (policy, injected) = match mode {
            Mode::New => {
                (self.policy(snapshot, &source.namespace)?, sidecars::inject(snapshot, source, &mut self.warnings))
            }
            Mode::Running => (None, None),
        };
        let source = injected.as_ref().unwrap_or(source);
        let containers = self.containers(snapshot, source, mode);
        let written = &source.spec.rules;
        let settled = (self.rules.entry((Arc::as_ptr(written).addr(), mode)))
            .or_insert_with(|| Settled::of(snapshot, written, mode, &mut self.warnings));
        if let Some(refusal) = &settled.refusal {
            return Err(Rejection::clone(refusal));
        }
        let rules = match settled.incomplete {
            true => intern(&mut self.completed, defaults::complete_rules(&settled.rules, source)),
            false => settled.rules.clone(),
        };
        let mut spec = PodSpec { containers, volumes: source.spec.volumes.clone(), rules };
        if let Some(rules) = policy.as_ref().map(|policy| policy.mutate(&spec)).transpose()?.flatten() {
            spec.rules = intern(&mut self.completed, rules);
        }
        if mode == Mode::New {
            validation::check(&spec, settled.valid)?;
            limit_range::check_pod(snapshot, &source.namespace, &spec)?;
            if settled.stray_overhead {
                return Err(Rejection::forbidden([classes::STRAY_OVERHEAD]));
            }
        }
        let admitted = source.with_spec(spec);
        policy.map_or(Ok(()), |policy| policy.check_security(&admitted, &mut self.warnings)).map(|()| admitted)
    }

    fn containers(&self, snapshot: &Snapshot, source: &PodTemplate, mode: Mode) -> Containers {
        // Pods that have the same containers mostly come one after another.
        if let Some(Memo { source: last, mode: last_mode, verdict: Ok(admitted), .. }) = &self.last
            && Containers::ptr_eq(&last.spec.containers, &source.spec.containers)
            && admitted.spec.containers.len() == source.spec.containers.len()
            && (&last.namespace, last.spec.rules.host_network, *last_mode)
                == (&source.namespace, source.spec.rules.host_network, mode)
        {
            return admitted.spec.containers.clone();
        }
        let mut containers = defaults::containers(&source.spec);
        if mode == Mode::New {
            limit_range::fill_defaults(snapshot, &source.namespace, &mut containers);
        }
        containers
    }
}

impl Settled {
    fn of(snapshot: &Snapshot, source: &Arc<PodRules>, mode: Mode, warnings: &mut Warnings) -> Self {
        let mut rules = PodRules::clone(source);
        gates::drop_fields(snapshot, &mut rules);
        let priority = classes::apply_priority(snapshot, &mut rules, mode, warnings);
        defaults::add_tolerations(&mut rules);
        let runtime = classes::apply_runtime(snapshot, &mut rules, mode, warnings);
        let incomplete = defaults::is_incomplete(&rules);
        Self {
            _source: source.clone(),
            refusal: priority
                .and(runtime)
                .err()
                .filter(|_| mode == Mode::New)
                .map(|why| Rejection::forbidden([why]).into()),
            incomplete,
            valid: !incomplete && validation::rules_pass(&rules),
            stray_overhead: classes::has_stray_overhead(snapshot, &rules),
            rules: Arc::new(rules),
        }
    }
}

fn intern(known: &mut AHashSet<Arc<PodRules>>, rules: PodRules) -> Arc<PodRules> {
    known.get(&rules).cloned().unwrap_or_else(|| {
        let rules = Arc::new(rules);
        known.insert(rules.clone());
        rules
    })
}
