//! Apps: replicas of one template, with the objects that belong to them.

use std::num::NonZero;
use std::sync::Arc;

use super::Feature::*;
use super::*;

pub struct App {
    pub objects: Vec<Object>,
    pub pods: Vec<Pod>,
    /// Each pod waits for the one before it.
    pub ordered: bool,
}

impl Generator {
    pub fn app(&self, replicas: usize) -> App {
        let name = app_name(self.apps.replace(self.apps.get() + 1));
        let mut template = self.template(&name);
        let mut objects = Vec::from_iter(self.controller(&name, &mut template).map(|it| Object::Workload(it.into())));
        let is_daemon = self.uses(NamedNodes, 20);
        if is_daemon {
            template.spec.rules_mut().node_affinity.required = None;
        }
        if self.uses(Claims, 25) {
            template.spec.volumes = self.claimed_volumes(&template.namespace, &mut objects);
        } else if self.uses(Disks, 30) {
            template.spec.volumes = [self.disk()].into();
        } else if self.uses(Versions, 30) {
            template.spec.volumes = [Volume { name: "model".into(), source: VolumeSource::Image("db".into()) }].into();
        }
        let own = [self.uses(OwnLabels, 40), self.uses(OwnRequests, 50), self.uses(Claims, 30)];
        let template = Arc::new(template);
        let replica = |index: usize| {
            let mut pod = Pod::new(format!("{name}-{index}"), template.clone());
            if own[0] {
                Arc::make_mut(&mut pod.template).labels =
                    template.labels.with([label(&names::POD_INDEX, index.to_string())]);
            }
            if own[1] {
                let requests = [("cpu", self.within(1..=900) as i64), ("memory", (self.within(1..=2000) as i64) << 20)];
                Arc::make_mut(&mut pod.template).spec.containers_mut()[0].requests = amounts(requests);
            }
            if own[2] {
                Arc::make_mut(&mut pod.template).spec.volumes = self.claimed_volumes(&template.namespace, &mut objects);
            }
            pod.pinned_to = is_daemon.then(|| self.any_node());
            pod.status.exists = true;
            pod.status.nominate(self.uses(Nominations, 10).then(|| self.any_node()));
            pod
        };
        let pods = (0..replicas).map(replica).collect();
        App { objects, pods, ordered: self.uses(Waiting, 30) }
    }

    /// The pod on some node, in some phase of its life.
    pub fn running(&self, pod: Pod) -> Pod {
        let terminating = self.uses(Terminating, 15);
        let status = PodStatus {
            exists: true,
            phase: if self.uses(Terminating, 10) { Phase::Succeeded } else { Phase::Running },
            terminating,
            details: StatusDetails {
                preempted: terminating && self.chance(50),
                started: NonZero::new(self.below(4) as i64),
                ..StatusDetails::NONE
            }
            .into(),
            ..PodStatus::default()
        };
        Pod { node: Some(self.any_node()), pinned_to: None, status, ..pod }
    }

    pub fn pod_labels(&self, app: Option<&Text>) -> Labels {
        let app = label("app", app.cloned().unwrap_or_else(|| self.any_app()));
        [app].into_iter().chain(self.chance(70).then(|| label("tier", self.text(&TIERS)))).collect()
    }

    fn template(&self, app: &Text) -> PodTemplate {
        let mut rules = PodRules {
            node_selector: self.uses(NodeSelectors, 20).then(|| label("pool", self.text(&POOLS))).into_iter().collect(),
            node_affinity: self.node_affinity(),
            tolerations: self.several(0..=2, || self.toleration()).into(),
            pod_affinity: self.pod_terms(app, Affinity),
            pod_anti_affinity: self.pod_terms(app, AntiAffinity),
            spread: self.spread(app).into(),
            priority: Some(if self.has(Priorities) { self.pick(&[-5, 0, 0, 10, 1000, 2_000_000_000]) } else { 0 }),
            preemption_policy: self.uses(Priorities, 10).then_some(PreemptionPolicy::Never),
            scheduling_gates: self.uses(Waiting, 8).then(|| "gate".into()).into_iter().collect(),
            ..PodRules::default()
        };
        if self.uses(Profiles, 30) || self.uses(Waiting, 8) {
            rules.scheduler_name = SECOND_SCHEDULER.into();
        }
        if self.uses(Containers, 15) {
            rules.overhead = amounts([("cpu", 50), ("memory", 64 << 20)]);
        }
        if self.uses(Containers, 15) {
            rules.pod_requests = amounts(self.subset(70, [("cpu", 1200), ("memory", 3 << 30)]));
        }
        let roles = [ContainerRole::Init, ContainerRole::Sidecar, ContainerRole::Regular];
        let roles = self.subset(if self.has(Containers) { 25 } else { 0 }, roles).into_iter();
        let containers = roles.chain([ContainerRole::Regular]).map(|role| self.container(role)).collect();
        PodTemplate {
            namespace: self.any_namespace(),
            labels: if self.chance(96) { self.pod_labels(Some(app)) } else { Labels::default() },
            owner: None,
            spec: PodSpec { containers, volumes: List::default(), rules: rules.into() },
            details: None,
        }
    }

    fn container(&self, role: ContainerRole) -> Container {
        let mut requests = vec![
            ("cpu", self.pick(&[0, 10, 100, 100, 250, 500, 1000, 3000])),
            ("memory", self.pick(&[0, 32, 128, 500, 1024, 1024, 2048, 6144]) << 20),
        ];
        requests.retain(|_| !self.uses(Containers, 25));
        if self.has(OtherResources) {
            requests.extend(self.subset(15, [(GPU, 1), (HUGEPAGES, 256 << 20), ("ephemeral-storage", 12 << 30)]));
        }
        if self.uses(ExtremeNodes, 10) {
            requests.push(self.pick(&[("memory", (1 << 47) + 1), ("cpu", 1 << 31), ("memory", 1)]));
        }
        let port = || Port {
            container_port: 80,
            host_port: self.pick(&[80, 80, 443]),
            host_ip: self.text(&["", "0.0.0.0", "10.0.0.1", "10.0.0.2"]),
            protocol: self.pick(&[Protocol::Tcp, Protocol::Tcp, Protocol::Udp]),
        };
        let details = ContainerDetails {
            name: "main".into(),
            image: self.text(&["web:1", "db", "tiny:1", "elsewhere:5000/web"]),
            role,
            ports: self.uses(Ports, 30).then(port).into_iter().collect(),
            restarts_all: self.uses(Versions, 8),
            resizing: None,
        };
        Container { requests: amounts(requests), details: details.into(), ..Container::default() }
    }

    /// Gives the template an owner, which is sometimes absent from the cluster.
    fn controller(&self, app: &Text, template: &mut PodTemplate) -> Option<Workload> {
        let (kind, details) = match self.uses(Owners, 85).then(|| self.below(6))? {
            0 => (WorkloadKind::Job, WorkloadDetails::Job(Box::default())),
            1 => (WorkloadKind::StatefulSet, WorkloadDetails::StatefulSet(Box::default())),
            _ => (WorkloadKind::ReplicaSet, WorkloadDetails::Replicas(Default::default())),
        };
        let workload = Workload {
            manifest: None,
            extras: Rare::default(),
            key: WorkloadKey { namespace: template.namespace.clone(), name: app.clone(), kind },
            exists: true,
            created: None,
            owner: None,
            replicas: None,
            selector: selector("app", app.clone()),
            template: template.clone().into(),
            min_ready_seconds: 0,
            details,
        };
        template.owner = Some(Owner::new(kind, app.clone()).into());
        self.chance(90).then_some(workload)
    }
}
