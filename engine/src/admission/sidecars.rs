//! The containers that mutating webhooks add to new pods: those that live pods show, or else a mesh's defaults.

use std::sync::Arc;

use arcstr::literal;

use crate::cluster::Snapshot;
use crate::error::Warnings;
use crate::model::*;

struct Mesh {
    name: &'static str,
    /// The init container that it adds by default, the one that it adds with a CNI plugin, and the proxy.
    containers: [&'static str; 3],
    /// Whether it is on or off for a pod, if anything says so.
    switch: fn(&PodTemplate, &Namespace) -> Option<bool>,
    /// The requests and then the limits of cpu and memory: the annotations that override them, and the defaults.
    overrides: [&'static str; 4],
    sizes: [&'static str; 4],
    /// Overrides on the namespace count, and each leaves the other sizes alone.
    overrides_merge: bool,
}

const MESHES: [Mesh; 2] = [
    Mesh {
        name: "Istio",
        containers: ["istio-init", "istio-validation", "istio-proxy"],
        switch: |pod, namespace| {
            const INJECT: &str = "sidecar.istio.io/inject";
            let own = pod.labels.get(INJECT).or(annotation(pod, INJECT)).map(Text::as_str);
            let is_asked =
                pod.labels.get(INJECT).is_some_and(|it| it == "true") || pod.labels.get("istio.io/rev").is_some();
            match namespace.labels.get("istio-injection") {
                _ if own == Some("false") || pod.spec.rules.host_network || pod.namespace == "kube-system" => {
                    Some(false)
                }
                Some(label) => Some(label == "enabled"),
                None => (is_asked || namespace.labels.get("istio.io/rev").is_some()).then_some(true),
            }
        },
        overrides: [
            "sidecar.istio.io/proxyCPU",
            "sidecar.istio.io/proxyMemory",
            "sidecar.istio.io/proxyCPULimit",
            "sidecar.istio.io/proxyMemoryLimit",
        ],
        sizes: ["100m", "128Mi", "2", "1Gi"],
        overrides_merge: false,
    },
    Mesh {
        name: "Linkerd",
        containers: ["linkerd-init", "linkerd-network-validator", "linkerd-proxy"],
        switch: |pod, namespace| {
            const INJECT: &str = "linkerd.io/inject";
            if pod.spec.rules.host_network || matches!(pod.namespace.as_str(), "kube-system" | "cert-manager") {
                return Some(false);
            }
            annotation(pod, INJECT).or(namespace.annotations.get(INJECT)).map(|it| it == "enabled" || it == "ingress")
        },
        overrides: [
            "config.linkerd.io/proxy-cpu-request",
            "config.linkerd.io/proxy-memory-request",
            "config.linkerd.io/proxy-cpu-limit",
            "config.linkerd.io/proxy-memory-limit",
        ],
        sizes: [""; 4],
        overrides_merge: true,
    },
];

fn annotation<'a>(pod: &'a PodTemplate, key: &str) -> Option<&'a Text> {
    pod.details.as_ref()?.annotations.get(key)
}

/// The template with what webhooks would add to it, if they would add anything.
#[inline]
pub(super) fn inject(snapshot: &Snapshot, source: &PodTemplate, warnings: &mut Warnings) -> Option<PodTemplate> {
    let absent = Namespace::default();
    let namespace = snapshot.find::<Namespace>("", &source.namespace).map_or(&absent, |it| it);
    let switches = MESHES.each_ref().map(|mesh| (mesh.switch)(source, namespace));
    let own = own_injection(snapshot, source);
    if own.is_none() && !switches.contains(&Some(true)) {
        return None;
    }
    let mut pod = source.clone();
    let mut warn = |name: &str, why: &dyn Fn() -> String| {
        warnings.raise("injected-sidecar", name, || format!("new pods get the container {name}, {}", why()));
    };
    if let Some(own) = own {
        let is_off = |name: &str| {
            MESHES.iter().zip(switches).any(|(mesh, it)| it == Some(false) && mesh.containers.contains(&name))
        };
        if let Some(name) = copy(own, &mut pod, |name| !is_off(name)) {
            warn(name, &|| format!("which live pods of {} have beyond their template", own.title()));
        }
    }
    for (mesh, _) in MESHES.iter().zip(switches).filter(|(_, switch)| *switch != Some(false)) {
        let proxy = mesh.containers[2];
        let has_proxy = |pod: &PodTemplate| pod.spec.containers.iter().any(|it| it.name == proxy);
        if (mesh.switch)(source, namespace).is_some() && !has_proxy(&pod) {
            let models = snapshot.in_namespace::<Injection>(&source.namespace).chain(snapshot.all());
            let mut models = models.filter(|it| it.names.iter().any(|name| name == proxy));
            let model = models.find(|it| mesh.overrides.iter().all(|key| annotation(&it.pod, key).is_none()));
            copy(model.map_or(&mesh.by_default(), |it| it), &mut pod, |name| mesh.containers.contains(&name));
            let size =
                || model.map_or("its default size".into(), |it| format!("the size that it has in {}", it.title()));
            warn(proxy, &|| {
                format!("as {} injects them in namespace {}, with {}", mesh.name, source.namespace, size())
            });
        }
        if !has_proxy(source) {
            mesh.resize(&mut pod, namespace);
        }
    }
    (pod.spec.containers.len() > source.spec.containers.len()).then_some(pod)
}

fn own_injection<'a>(snapshot: &'a Snapshot, pod: &PodTemplate) -> Option<&'a Injection> {
    let owner = pod.owner.as_deref().filter(|_| snapshot.count::<Injection>() > 0)?;
    let parent =
        snapshot.find_workload(&pod.namespace, owner.workload_kind()?, &owner.name).and_then(|it| it.owner.as_deref());
    let find = |owner: &Owner| snapshot.find::<Injection>(&pod.namespace, &Injection::id(&owner.kind, &owner.name));
    parent.and_then(find).or_else(|| find(owner)).map(|it| &**it)
}

/// Adds the injected containers that the pod lacks, each behind its neighbour in the model. Returns the last one's name.
fn copy<'a>(model: &'a Injection, pod: &mut PodTemplate, is_wanted: impl Fn(&str) -> bool) -> Option<&'a Text> {
    let (mut containers, mut last) = (pod.spec.containers.to_vec(), None);
    let is_regular = |it: &Container| it.role == ContainerRole::Regular;
    for (index, added) in model.pod.spec.containers.iter().enumerate() {
        if !model.names.contains(&added.name)
            || !is_wanted(&added.name)
            || containers.iter().any(|it| it.name == added.name)
        {
            continue;
        }
        let before = model.pod.spec.containers[..index].iter().rev().filter(|it| is_regular(it) == is_regular(added));
        let behind =
            before.filter_map(|it| containers.iter().position(|own| own.name == it.name && own.role == it.role)).next();
        let first = if is_regular(added) { containers.iter().filter(|it| !is_regular(it)).count() } else { 0 };
        let mut copy = added.clone();
        copy.resizing = None;
        containers.insert(behind.map_or(first, |it| it + 1), copy);
        let context = model.pod.details.as_ref().and_then(|it| it.security.of_container(&added.name));
        if let (Some(details), Some(context)) = (&mut pod.details, context) {
            Arc::make_mut(&mut Arc::make_mut(details).security).containers.push((added.name.clone(), context.clone()));
        }
        last = Some(&added.name);
    }
    pod.spec.containers = containers.into();
    last
}

impl Mesh {
    /// A native sidecar, behind an init container that sets up the network.
    fn by_default(&self) -> Injection {
        let [init, _, proxy] = self.containers.map(Text::from);
        let container = |name: &Text, role| {
            let mut container = Container::default();
            (container.name, container.image, container.role) = (name.clone(), name.clone(), role);
            set_sizes(&mut container, self.sizes.map(|size| size.parse().ok()));
            container
        };
        let mut pod = PodTemplate::default();
        pod.spec.containers =
            vec![container(&init, ContainerRole::Init), container(&proxy, ContainerRole::Sidecar)].into();
        let confined = SecurityContext {
            forbids_escalation: true,
            run_as_non_root: Some(true),
            drops_all_capabilities: true,
            ..SecurityContext::default()
        };
        let added_capabilities = vec![literal!("NET_ADMIN"), literal!("NET_RAW")];
        let containers =
            vec![(init.clone(), SecurityContext { added_capabilities, ..confined.clone() }), (proxy.clone(), confined)];
        let security = PodSecurity { containers, ..PodSecurity::default() };
        pod.details = Some(Arc::new(PodDetails { security: security.into(), ..PodDetails::default() }));
        Injection { id: Text::new(), pod: Arc::new(pod), names: vec![init, proxy] }
    }

    fn resize(&self, pod: &mut PodTemplate, namespace: &Namespace) {
        let inherited = |key: &str| namespace.annotations.get(key).filter(|_| self.overrides_merge);
        let sizes = self.overrides.map(|key| annotation(pod, key).or(inherited(key))?.parse::<Quantity>().ok());
        if sizes.iter().any(Option::is_some) {
            for container in
                pod.spec.containers_mut().iter_mut().filter(|it| self.containers.contains(&it.name.as_str()))
            {
                if !self.overrides_merge {
                    (container.requests, container.limits) = Default::default();
                }
                set_sizes(container, sizes);
            }
        }
    }
}

fn set_sizes(container: &mut Container, sizes: [Option<Quantity>; 4]) {
    for (index, size) in sizes.into_iter().enumerate() {
        let list = if index < 2 { &mut container.requests } else { &mut container.limits };
        size.into_iter().for_each(|size| list.set([names::CPU, names::MEMORY][index % 2].clone(), size));
    }
}
