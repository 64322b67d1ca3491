//! Device classes, slices and claims, in `resource.k8s.io/v1` and the betas before it.

use std::sync::Arc;

use super::decoder::{Decoder, Header};
use super::values::timestamp;
use crate::input::syntax::Value;
use crate::input::words::{EFFECTS, TOLERATION_OPERATORS, word_for};
use crate::model::*;

impl Decoder<'_> {
    pub(super) fn device_class(&mut self, header: &Header) -> DeviceClass {
        let spec = header.object.get("spec");
        DeviceClass {
            name: self.interner.text(header.name),
            selectors: self.device_selectors(header, spec),
            extended_resource: self.optional_text(spec.get("extendedResourceName")),
            created: timestamp(header.metadata.get("creationTimestamp")),
        }
    }

    fn device_selectors(&mut self, header: &Header, owner: Value) -> Vec<DeviceSelector> {
        let selector = |item: Value| {
            let expression = item.get("cel").get("expression").required().present()?;
            let selector = DeviceSelector::compile(expression.str()).inspect_err(|why| expression.fail(why)).ok()?;
            if let Some(function) = selector.lacking() {
                self.warn(header, expression, "device-selector", function, || {
                    format!("podfit does not evaluate {function}(), so a pod that needs this selector is not placed")
                });
            }
            Some(selector)
        };
        at_most(owner.get("selectors"), 32).filter_map(selector).collect()
    }

    /// Warns of the fields of features that podfit does not model.
    fn unmodelled(&mut self, header: &Header, owner: Value, fields: &[&str]) {
        for (field, value) in
            owner.entries().filter(|(field, it)| fields.contains(field) && it.scalar() != Some("false"))
        {
            self.warn(header, value, "device-feature", field, || {
                format!("{field} is not modelled: each device is taken to be whole, and independent of the others")
            });
        }
    }

    pub(super) fn resource_slice(&mut self, header: &Header) -> ResourceSlice {
        let spec = header.object.get("spec").required();
        let (pool, selector) = (spec.get("pool").required(), spec.get("nodeSelector"));
        self.unmodelled(header, spec, &["sharedCounters", "perDeviceNodeSelection"]);
        let terms = self.node_terms(selector);
        self.insist(selector, terms.iter().flat_map(|term| &term.expressions));
        let nodes = match (self.optional_text(spec.get("nodeName")), &terms[..], spec.get("allNodes").flag()) {
            (Some(name), [], false) => SliceNodes::Named(name),
            (None, [term], false) => SliceNodes::Selected(term.clone()),
            (None, [], true) => SliceNodes::All,
            (None, [], false) if spec.get("perDeviceNodeSelection").flag() => SliceNodes::Selected(NodeTerm::default()),
            _ => {
                spec.fail("expected exactly one of nodeName, allNodes and a nodeSelector with one term");
                SliceNodes::All
            }
        };
        let devices: Arc<[Device]> = at_most(spec.get("devices"), 128).map(|item| self.device(header, item)).collect();
        if let Some((_, it)) =
            devices.iter().enumerate().find(|(at, it)| devices[..*at].iter().any(|other| other.name == it.name))
        {
            spec.get("devices").fail(format_args!("Duplicate value: {:?}", it.name));
        }
        ResourceSlice {
            name: header.name.into(),
            driver: self.text(spec.get("driver").required()),
            pool: self.text(pool.get("name").required()),
            generation: pool.get("generation").int_in(0, i64::MAX).unwrap_or(0),
            slice_count: pool.get("resourceSliceCount").required().int_in(1, i64::MAX).unwrap_or(1),
            nodes,
            devices,
        }
    }

    fn device(&mut self, header: &Header, item: Value) -> Device {
        let body = item.get("basic").present().unwrap_or(item);
        self.unmodelled(header, body, &["consumesCounters", "allowMultipleAllocations", "bindingConditions"]);
        let attribute = |(key, value): (&str, Value)| Some((self.interner.text(key), self.attribute(value)?));
        let attributes = body.get("attributes").entries().filter_map(attribute).collect();
        let amount = |(key, value): (&str, Value)| {
            Some((
                self.interner.text(key),
                if value.is_map() { value.get("value").required() } else { value }.quantity()?,
            ))
        };
        let capacity = body.get("capacity").entries().filter_map(amount).collect();
        // A taint with any other effect only informs.
        let taint = |item: Value| {
            let effect = [Effect::NoSchedule, Effect::NoExecute]
                .into_iter()
                .find(|effect| item.get("effect").str() == word_for(EFFECTS, *effect))?;
            Some(Taint { key: self.text(item.get("key").required()), value: self.text(item.get("value")), effect })
        };
        let taints = body.get("taints").items().filter_map(taint).collect();
        Device { name: self.text(item.get("name").required()), attributes, capacity, taints }
    }

    fn attribute(&mut self, value: Value) -> Option<Attribute> {
        let mut entries = value.entries();
        match (entries.next(), entries.next()) {
            (Some(("int", it)), None) => it.i64().map(Attribute::Int),
            (Some(("bool", it)), None) => Some(Attribute::Bool(it.flag())),
            (Some(("string", it)), None) => Some(Attribute::String(self.text(it))),
            (Some(("version", it)), None) => {
                if semver::Version::parse(it.str()).is_err() {
                    it.expected("a version as semver.org defines it, such as 1.2.3");
                }
                Some(Attribute::Version(self.text(it)))
            }
            _ => {
                value.fail("expected exactly one of int, bool, string and version");
                None
            }
        }
    }

    pub(super) fn resource_claim_template(&mut self, header: &Header) -> ResourceClaimTemplate {
        let ((namespace, name), spec) = (self.key(header), header.object.get("spec").required().get("spec"));
        ResourceClaimTemplate { namespace, name, exists: header.exists, spec: self.device_claim(header, spec) }
    }

    pub(super) fn resource_claim(&mut self, header: &Header) -> ResourceClaim {
        let (status, entry) = (header.object.get("status"), self.text(header.annotation(names::POD_CLAIM_NAME)));
        let owner = self.owner(header.metadata).filter(|owner| owner.kind == "Pod");
        let consumer =
            |item: Value| Consumer { resource: self.text(item.get("resource")), name: item.get("name").str().into() };
        let reserved_for = status.get("reservedFor").items().map(consumer).collect();
        ResourceClaim {
            namespace: self.interner.text(header.namespace),
            name: header.name.into(),
            exists: header.exists,
            spec: self.device_claim(header, header.object.get("spec")),
            made_for: owner.map(|owner| (owner.name.as_str().into(), entry)),
            allocation: status.get("allocation").present().map(|it| Arc::new(self.allocation(it))),
            reserved_for,
            is_protected: header.metadata.get("finalizers").items().any(|it| it.str() == names::DELETE_PROTECTION),
            terminating: header.metadata.get("deletionTimestamp").is_present(),
            refusal: None,
        }
    }

    fn allocation(&mut self, allocation: Value) -> Allocation {
        let result = |item: Value| {
            let [request, driver, pool, device] =
                ["request", "driver", "pool", "device"].map(|field| self.text(item.get(field).required()));
            AllocatedDevice { request, driver, pool, device, admin_access: item.get("adminAccess").flag() }
        };
        let devices = allocation.get("devices").get("results").items().map(result).collect();
        let nodes = allocation.get("nodeSelector").present().map_or(AllocationNodes::All, |selector| {
            let terms = self.node_terms(selector);
            let name = terms.first().and_then(|term| term.fields.first()?.values.first()).cloned();
            let only = name.filter(|name| terms == [NodeTerm::named(name.clone())]);
            only.map_or(AllocationNodes::Selected(terms), AllocationNodes::Named)
        });
        Allocation { devices, nodes }
    }

    fn device_claim(&mut self, header: &Header, spec: Value) -> Arc<DeviceClaim> {
        let (devices, mut claim) = (spec.get("devices"), DeviceClaim::default());
        for item in at_most(devices.get("requests"), 32) {
            let (name, listed) = (self.text(item.get("name").required()), item.get("firstAvailable"));
            let is_first_available = listed.items().next().is_some();
            if claim.requests.iter().any(|earlier| earlier.name == name) {
                item.get("name").fail(format_args!("Duplicate value: {name:?}"));
            } else if is_first_available && item.get("exactly").is_present() {
                item.fail("exactly one of `exactly` or `firstAvailable` is required, but multiple fields are set");
            }
            let sub_requests = match is_first_available {
                true => at_most(listed, 8).map(|it| self.sub_request(header, it.get("name").required(), it)).collect(),
                false => {
                    vec![self.sub_request(header, item.get("name"), item.get("exactly").present().unwrap_or(item))]
                }
            };
            claim.requests.push(DeviceRequest { name, sub_requests, is_first_available, resource: None });
        }
        for item in at_most(devices.get("constraints"), 32) {
            let distinct = item.get("distinctAttribute").present();
            let attribute = distinct.unwrap_or_else(|| item.get("matchAttribute").required());
            if !attribute.str().contains('/') {
                attribute.fail("must include a domain");
            }
            let is_known = |name: &Value| claim.sub_requests().any(|(request, sub)| request.is_named(sub, name.str()));
            if let Some(name) = item.get("requests").items().find(|name| !is_known(name)) {
                name.fail("must be the name of a request in the claim or the name of a request and a subrequest separated by '/'");
            }
            let (requests, attribute) = (self.texts(item.get("requests")), self.text(attribute));
            claim.constraints.push(DeviceConstraint { requests, attribute, is_distinct: distinct.is_some() });
        }
        Arc::new(claim)
    }

    fn sub_request(&mut self, header: &Header, name: Value, body: Value) -> SubRequest {
        self.unmodelled(header, body, &["capacity"]);
        let is_all = body.get("allocationMode").word(&[("ExactCount", false), ("All", true)]) == Some(true);
        let toleration = |item: Value| Toleration {
            key: self.text(item.get("key")),
            operator: item.get("operator").word(TOLERATION_OPERATORS).unwrap_or_default(),
            value: self.text(item.get("value")),
            effect: item.get("effect").word(EFFECTS),
            seconds: item.get("tolerationSeconds").i64(),
        };
        let tolerations = body.get("tolerations").items().map(toleration).collect();
        SubRequest {
            name: self.text(name),
            class: self.text(body.get("deviceClassName").required()),
            selectors: self.device_selectors(header, body),
            count: (!is_all).then(|| body.get("count").count().unwrap_or(1).max(1)),
            admin_access: body.get("adminAccess").flag(),
            tolerations,
        }
    }

    /// A pod's `resourceClaims`, less those that its status says need no claim.
    pub(super) fn pod_resource_claims(&mut self, header: &Header, spec: Value) -> Vec<PodResourceClaim> {
        let (list, mut claims) = (spec.get("resourceClaims"), Vec::<PodResourceClaim>::new());
        for item in list.items() {
            let name = self.text(item.get("name").required());
            if claims.iter().any(|earlier| earlier.name == name) {
                self.defect(item.get("name"), format!("Duplicate value: {name:?}"));
            }
            let sources = ["resourceClaimName", "resourceClaimTemplateName"].map(|it| self.optional_text(item.get(it)));
            let why = match sources {
                [Some(_), Some(_)] => {
                    "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified"
                }
                [None, None] => "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`",
                [claim, template] => {
                    let (is_template, source) = (template.is_some(), claim.or(template).unwrap_or_default());
                    claims.push(PodResourceClaim { name, source, is_template });
                    continue;
                }
            };
            self.defect(item, format!("Invalid value: {name:?}: {why}"));
        }
        if !header.exists {
            self.check_container_claims(spec, list);
        }
        if !claims.is_empty() && header.kind == "Pod" {
            let statuses = header.object.get("status").get("resourceClaimStatuses").items();
            for status in statuses.filter(|it| !it.get("resourceClaimName").is_present()) {
                claims.retain(|claim| !claim.is_template || claim.name != status.get("name").str());
            }
        }
        claims
    }

    fn check_container_claims(&mut self, spec: Value, list: Value) {
        let containers = ["containers", "initContainers"].into_iter().flat_map(|field| spec.get(field).items());
        for used in containers.flat_map(|container| container.get("resources").get("claims").items()) {
            let (name, mut known) =
                (used.get("name").str(), Vec::from_iter(list.items().map(|it| it.get("name").str())));
            if !known.contains(&name) {
                known.sort_unstable();
                let known = if known.is_empty() { " which is empty".into() } else { format!(": {}", known.join(", ")) };
                self.defect(
                    used,
                    format!("Not found: {name:?}: must be one of the names in pod.spec.resourceClaims{known}"),
                );
            }
        }
    }
}

fn at_most(list: Value<'_>, most: usize) -> impl Iterator<Item = Value<'_>> {
    if list.items().nth(most).is_some() {
        list.fail(format_args!("Too many: {}: must have at most {most} items", list.items().count()));
    }
    list.items().take(most)
}
